"""What an API server would fill in, and the parts of a spec that differ between replicas."""

from msgspec.structs import replace

from moorage.core.pods.additions import Additions
from moorage.core.pods.pod import DEFAULT_POLICY, VolumeClaim
from moorage.wire.objects import LimitRange, PriorityClass
from moorage.wire.pods import PodSpec
from moorage.wire.rules import Affinity
from moorage.wire.volumes import Volume

_NO_CLAIMS: tuple[VolumeClaim, ...] = ()
_BUILT_IN = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class Admission:
    """The PriorityClasses and the LimitRanges, which fill in what a pod leaves out."""

    def __init__(self) -> None:
        self._classes: dict[str, PriorityClass] = {}
        self._default: PriorityClass | None = None
        self._limit_ranges: dict[str, dict[str, LimitRange]] = {}  # by namespace and name
        self.defaults: dict[str, Additions] = {}  # by namespace

    def set_limit_range(self, key: str, new: LimitRange | None) -> None:
        """Of several defaults for one resource, that of the first LimitRange by name counts."""
        namespace, _, name = key.partition("/")
        ranges = self._limit_ranges.pop(namespace, {})
        ranges.pop(name, None)
        if new:
            ranges[name] = new
        if ranges:
            self._limit_ranges[namespace] = ranges
        defaults = Additions()
        for each in sorted(ranges, reverse=True):
            for limit in ranges[each].spec.limits:
                defaults.default_limits.update(limit.max | limit.default)
                for amounts in limit.amounts.values():
                    defaults.default_requests.update(amounts)
        self.defaults.pop(namespace, None)
        if defaults.default_requests:
            self.defaults[namespace] = defaults

    def set_priority_class(self, name: str, new: PriorityClass | None) -> None:
        old = self._classes.pop(name, None)
        if new:
            self._classes[name] = new
        if any(each and each.global_default for each in (old, new)):
            defaults = (each for each in self._classes.values() if each.global_default)
            self._default = min(defaults, key=lambda each: (each.value, each.key), default=None)

    def given_by(self, class_name: str) -> tuple[int, str] | None:
        """All that pods take from the PriorityClass, or for "" from the default one."""
        found = self._classes.get(class_name) if class_name else self._default
        return (found.value, found.preemption_policy) if found else None

    def priority_of(self, spec: PodSpec, annotated_policy: str) -> tuple[int, str, bool]:
        """The priority, the policy, and whether the class that they need is known."""
        priority, name = spec.priority, spec.priority_class_name
        found = self._classes.get(name) if name or priority is not None else self._default
        if priority is None:
            priority = found.value if found else _BUILT_IN.get(name) if name else 0
        policy = annotated_policy or spec.preemption_policy or (found and found.preemption_policy)
        policy = "Never" if policy == "PreemptNever" else policy or DEFAULT_POLICY
        return priority or 0, policy, priority is not None


def split_per_pod(spec: PodSpec, name: str) -> tuple[PodSpec, str, tuple[VolumeClaim, ...]]:
    """The spec that replicas share, and then the values that were taken out of it for `Pod`."""
    required_node, claims = "", _NO_CLAIMS
    if (
        spec.node_name
        or spec.scheduling_group
        or spec.restart_policy
        or spec.active_deadline_seconds
        or spec.resource_claims
    ):
        spec = replace(
            spec,
            node_name="",
            scheduling_group=None,
            restart_policy="",
            active_deadline_seconds=None,
            resource_claims=(),
        )
    if spec.volumes:
        claims = tuple(dict.fromkeys(filter(None, (_claim(each, name) for each in spec.volumes))))
        inline = (v for v in spec.volumes if not (v.persistent_volume_claim or v.ephemeral))
        spec = replace(spec, volumes=tuple(replace(volume, name="") for volume in inline))
    if spec.affinity and spec.affinity.node_affinity:
        affinity, required_node = _split_required_node(spec.affinity)
        spec = replace(spec, affinity=affinity) if required_node else spec
    return spec, required_node, claims


def _claim(volume: Volume, pod_name: str) -> VolumeClaim | None:
    if volume.persistent_volume_claim:
        return VolumeClaim(volume.persistent_volume_claim.claim_name, ephemeral=False)
    return VolumeClaim(f"{pod_name}-{volume.name}", ephemeral=True) if volume.ephemeral else None


def _split_required_node(affinity: Affinity) -> tuple[Affinity, str]:
    """A DaemonSet's pods differ only in the one node that each names."""
    nodes = affinity.node_affinity
    if not nodes or not nodes.required or len(nodes.required.node_selector_terms) != 1:
        return affinity, ""
    (term,) = nodes.required.node_selector_terms
    if len(term.match_fields) != 1:
        return affinity, ""
    (field,) = term.match_fields
    if field.operator != "In" or len(field.values) != 1 or not field.values[0]:
        return affinity, ""
    rest = None
    if term.match_expressions:
        rest = replace(nodes.required, node_selector_terms=(replace(term, match_fields=()),))
    return replace(affinity, node_affinity=replace(nodes, required=rest)), field.values[0]
