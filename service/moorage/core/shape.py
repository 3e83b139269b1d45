"""All that plugins may read of a pod, but for how much it needs and what is its own."""

from typing import NamedTuple

from moorage.core.cluster import Cluster
from moorage.core.nodes import HOSTNAME
from moorage.core.pod import Pod
from moorage.core.selections import Role, Selection
from moorage.core.selectors import EVERYTHING, Matcher, Selector
from moorage.core.template import Rules, Spread
from moorage.wire.config import Profile
from moorage.wire.objects import ReplicaSet, ReplicationController, StatefulSet
from moorage.wire.rules import SpreadConstraint

_SYSTEM_SPREAD = (
    SpreadConstraint(3, HOSTNAME, "ScheduleAnyway"),
    SpreadConstraint(5, "topology.kubernetes.io/zone", "ScheduleAnyway"),
)


class Owner(NamedTuple):
    """The selector of a pod's controller, which default spreading reads."""

    selector: Selector
    selects_pod: bool


def owner_of(cluster: Cluster, pod: Pod) -> Owner | None:
    kind, key = pod.controller or ("", "")
    found = cluster.objects[kind].get(key) if kind else None
    if not isinstance(found, ReplicaSet | StatefulSet | ReplicationController):
        return None
    # Kept until the controller changes, as its selector may be far larger than any of its pods.
    if (kind, key) not in cluster.controller_selectors:
        selector = Selector.of(found.spec.selector or {})
        cluster.controller_selectors[kind, key] = selector, Matcher(selector)
    selector, matcher = cluster.controller_selectors[kind, key]
    return Owner(selector, matcher.matches(pod.labels))


class Shape:
    def __init__(
        self,
        cluster: Cluster,
        profile: Profile,
        rules: Rules,
        selections: tuple[Selection, ...],
        owner: Owner | None,
        pin: str,
    ) -> None:
        self.profile = profile
        self.rules = rules
        self.selections = selections  # those that the pod is in
        self.pin = pin  # set only where a pin cannot simply be laid over the class's answer
        self.spreads = rules.spreads
        self.spreads_by_system_default = False
        self._selected_by_default = owner is None or owner.selects_pod
        if not rules.spreads:
            self._spread_by_default(cluster, owner)

    def counts_itself(self, spread: Spread) -> bool:
        if not self.rules.spreads:
            return self._selected_by_default
        return spread.selector == EVERYTHING or spread.selection in self.selections

    @property
    def reads_pin(self) -> bool:
        """Spreading leaves out the nodes that a pod cannot use, and a pin is part of that."""
        filtered = "NodeAffinity" in self.profile.filters
        return any(each.hard or not filtered for each in self.spreads)

    def _spread_by_default(self, cluster: Cluster, owner: Owner | None) -> None:
        services = [each.selector for each in self.selections if each.query.role is Role.SERVICE]
        selector = Selector.all_of([owner.selector, *services] if owner else services)
        if selector == EVERYTHING:
            return
        arguments = self.profile.spread
        self.spreads_by_system_default = system = arguments.defaulting_type == "System"
        self.spreads = tuple(
            Spread.of(each, selector, self.rules.namespace, cluster.selections)
            for each in (_SYSTEM_SPREAD if system else arguments.default_constraints)
        )
