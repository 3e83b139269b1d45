"""A profile: which filters and scores run, in what order and with what weights."""

from contextlib import suppress

from . import affinity, devices, nodes, packing, resource_claims, resources, spread, volumes
from .allocator import Refused
from .reading import REQUIRED, dig
from .records import Given

FILTERS = {
    "NodeUnschedulable": nodes.cordon,
    "TaintToleration": nodes.taints,
    "NodeAffinity": nodes.affinity,
    "NodePorts": nodes.ports,
    "NodeResourcesFit": resources.fit,
    "VolumeRestrictions": volumes.restrictions,
    "NodeVolumeLimits": volumes.limits,
    "VolumeBinding": volumes.binding,
    "VolumeZone": volumes.zones,
    "PodTopologySpread": spread.skew,
    "InterPodAffinity": affinity.between_pods,
}
STATIC = ("NodeUnschedulable", "TaintToleration", "NodeAffinity", "VolumeBinding", "VolumeZone")
REFUSALS = {
    "NodeAffinity": lambda pod, _: (
        nodes.named_nodes(pod) == set() and "pod affinity terms conflict"
    ),
    "VolumeRestrictions": volumes.missing_claim,
    "VolumeBinding": volumes.unusable_claim,
    "VolumeZone": volumes.missing_volume,
}
SCORES = {
    "TaintToleration": nodes.taint_scores,
    "NodeAffinity": nodes.affinity_scores,
    "NodeResourcesFit": resources.fit_scores,
    "PodTopologySpread": spread.scores,
    "InterPodAffinity": affinity.scores,
    "NodeResourcesBalancedAllocation": resources.balance_scores,
    "ImageLocality": nodes.image_scores,
    "LeastRequested": resources.least_requested_scores,
    "ResourceLimits": resources.limit_scores,
    "Fragmentation": packing.scores,
}
OTHERS = ("SchedulingGates", "DefaultPreemption", "NodeResourcesBalancedAllocation")
OTHERS += ("ImageLocality", "DynamicResources")
DEFAULT_WEIGHTS = dict.fromkeys((*FILTERS, *OTHERS), 1) | {
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
}


def unsettled_claims(pod, world):
    """Of either kind: those whose place the first pod to be bound with them will choose."""
    wanting = resource_claims.unallocated(pod, world).values()
    return volumes.unsettled_claims(pod, world) | {
        ("ResourceClaim", *resource_claims.key_of(each)) for each in wanting
    }


def changes(profile, point):
    enabled = dig(profile, "plugins", point, "enabled", default=[])
    disabled = [each["name"] for each in dig(profile, "plugins", point, "disabled", default=[])]
    return {each["name"]: each.get("weight") or 1 for each in enabled}, disabled


def surviving(weights, disabled):
    return {name: n for name, n in weights.items() if name not in disabled and "*" not in disabled}


def plugins_at(profile, point):
    """Name to weight, in running order: those enabled anew at the point itself come first."""
    enabled, disabled = changes(profile, "multiPoint")
    everywhere = surviving(DEFAULT_WEIGHTS, disabled) | enabled
    enabled, disabled = changes(profile, point)
    inherited = surviving(everywhere, disabled)
    return {name: 0 for name in enabled if name in inherited} | inherited | enabled


class Profile:
    def __init__(self, profile, config):
        self.filters = [name for name in plugins_at(profile, "filter") if name in FILTERS]
        self.pre_filters = [*plugins_at(profile, "preFilter"), *self.filters]
        self.weights = {n: w for n, w in plugins_at(profile, "score").items() if n in SCORES}
        self.allocates_claims = "DynamicResources" in plugins_at(profile, "filter")
        self.preempts = "DefaultPreemption" in plugins_at(profile, "postFilter")
        self.honours_gates = "SchedulingGates" in plugins_at(profile, "preEnqueue")
        self.args = {name: {} for name in FILTERS | SCORES}
        self.args |= {each["name"]: dict(each["args"]) for each in profile.get("pluginConfig", [])}
        self.args["InterPodAffinity"]["antiAffinityMatch"] = config.get("antiAffinityMatch")

    def refusal(self, pod, world):
        """A reason that holds for every node, if there is one."""
        checks = [check for name, check in REFUSALS.items() if name in self.pre_filters]
        if self._has_claims(pod):
            checks = [resource_claims.not_ready, *checks, resource_claims.refusal]
        return next(filter(None, (check(pod, world) for check in checks)), None)

    def _has_claims(self, pod):
        return self.allocates_claims and pod.claims

    def _claims_failure(self, pod, node, world):
        is_up_to_the_node = self._has_claims(pod) and not self.refusal(pod, world)
        return resource_claims.fit(pod, node, world) if is_up_to_the_node else []

    def failures(self, pod, node, world):
        """The reasons of the first filter that refuses the node."""
        if reason := self.refusal(pod, world):
            return [reason]
        return (
            self._first_failure(self.filters, pod, node, world)
            or devices.fit(pod, node, world)
            or self._claims_failure(pod, node, world)
        )

    def could_ever_take(self, pod, node, world):
        """Whether the node passes the rules that look at no other pod."""
        rules = []
        if "InterPodAffinity" in self.filters:
            rules += affinity.terms_of(pod, "podAffinity", REQUIRED)
        if "PodTopologySpread" in self.filters:
            rules += spread.rules_of(pod, world, self.args["PodTopologySpread"], "DoNotSchedule")
        static = [name for name in self.filters if name in STATIC]
        return spread.has_keys(node, rules) and not (
            self._first_failure(static, pod, node, world) or self._claims_failure(pod, node, world)
        )

    def _first_failure(self, filters, pod, node, world):
        if node.name in pod.failed_on and world.now < pod.failed_on[node.name].until:
            return ["node(s) recently failed to start the pod"]
        named = nodes.named_nodes(pod)
        if "NodeAffinity" in self.pre_filters and named and node.name not in named:
            return ["node(s) didn't satisfy plugin(s) [NodeAffinity]"]
        for name in filters:
            if reasons := FILTERS[name](pod, node, world, self.args[name]):
                return reasons
        return []

    def scores(self, pod, feasible, world):
        """Each node's weighted score from each plugin."""
        table = {node: {} for node in feasible}
        for name, weight in self.weights.items() if feasible else ():
            found = SCORES[name](pod, feasible, world, self.args[name])
            for node, score in zip(feasible, found, strict=True):
                table[node][name] = score * weight
        return table

    def best(self, pod, feasible, world, avoided):
        """The highest total, and among equals the node added first."""
        table = self.scores(pod, feasible, world)

        def merit(node):
            return node.name not in avoided, sum(table[node].values())

        return max(feasible, key=merit, default=None)

    def choices(self, pod, node, world):
        """The devices that the pod could have, the best first."""
        found = devices.choices(pod, node, world)
        return (
            packing.best_first(found, pod, node, world)
            if "Fragmentation" in self.weights
            else found
        )

    def given(self, pod, node, world):
        """Claims that cannot be met there get nothing."""
        chosen = volumes.choose(pod, node, world) if "VolumeBinding" in self.filters else {}
        claims = []
        if self._has_claims(pod) and not self.refusal(pod, world):
            with suppress(Refused):
                claims = resource_claims.given_on(node, pod, world)
        return Given(chosen if isinstance(chosen, dict) else {}, claims=claims)
