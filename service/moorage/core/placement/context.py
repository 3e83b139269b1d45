"""One pod, made ready to be judged against the nodes."""

from collections.abc import Hashable

from moorage.core.cache.classes import PodClass
from moorage.core.cache.evaluate import passing
from moorage.core.cache.pipeline import Stage, of_scope
from moorage.core.columns.rows import Rows, Values
from moorage.core.nodes.info import NodeInfo
from moorage.core.plugins.base import Filter, PreFilterFailed, Scope
from moorage.core.pods.pod import Allocation, Pod
from moorage.core.policy.levels import Level
from moorage.core.policy.limits import blocker
from moorage.core.policy.queue_limits import overruns
from moorage.core.policy.reservations import Reservations

_NO_STAGES: list[Stage[Filter]] = []


class PodContext:
    """A pod's filters and scores: those of its class, and those for this pod alone.

    It also holds the reservations that the pod has to respect, and `blocker`: the reason, if any,
    for which no node will do. `over_limit` is such a reason that evictions could lift. It is made
    afresh for each turn, and inside a transaction again after each pod that is placed, since that
    may have taken a volume or some of a limit.
    """

    __slots__ = (
        "blocker",
        "cluster",
        "over_limit",
        "per_pod_stages",
        "pod",
        "pod_class",
        "reservations",
        "shape",
        "size",
        "topology_filters",
        "watches",
    )

    def __init__(self, pod: Pod, pod_class: PodClass, reservations: Reservations) -> None:
        self.pod, self.pod_class, self.reservations = pod, pod_class, reservations
        self.cluster = reservations.cluster
        self.cluster.in_hand = pod
        shape, self.size = pod_class.compiled()
        self.shape = shape
        self.topology_filters, self.watches = shape.topology_filters, shape.watches
        self.per_pod_stages = _NO_STAGES
        failure = shape.pre_filter_failure
        if pod_class.per_pod_plugins and not failure:
            failure = self._add_pod_filters()
        if failure:
            reasons = (plugin.not_ready(pod) for plugin in pod_class.per_pod_plugins)
            failure = next(filter(None, reasons), failure)
        self.blocker = blocker(self.cluster, pod, failure, reservations)
        self.over_limit = ""
        if self.cluster.ledger.is_used and not pod.node:
            limits, asked = reservations.precedence.limits(pod), pod.template.requests.amounts
            are_gone = reservations.victims_are_gone
            if limits and (passed := overruns(self.cluster, limits, asked, reservations, are_gone)):
                self.over_limit = passed[0].reason(self.cluster.nodes.kinds)

    @property
    def level(self) -> Level:
        return self.reservations.precedence.level(self.pod)

    @property
    def may_preempt(self) -> bool:
        allowed = self.pod.may_preempt and self.pod_class.pipeline.profile.preempts
        return allowed and not self.cluster.failed_starts_of(self.pod).bar_preemption

    @property
    def node_filters(self) -> list[Filter]:
        """The NODE_PODS filters, other than those for room."""
        return self.shape.node_filters + of_scope(Scope.NODE_PODS, self.per_pod_stages)

    @property
    def exclusive_in(self) -> Hashable:
        """Something of which a node has one, and which this pod takes; or None."""
        return next(filter(None, [each.exclusive_in for each in self.shape.node_filters]), None)

    def pod_filters(self) -> list[Filter]:
        return [each for _, filters in self.per_pod_stages for each in filters]

    def stages(self) -> list[list[Filter]]:
        """All the filters, grouped by plugin, in the order in which a node gives its reasons."""
        stages = sorted(self.shape.stages + self.size.stages + self.per_pod_stages, key=_place)
        pre_filters = [[each] for _, filters in stages for each in filters if each.pre_filter]
        return pre_filters + [[f for f in filters if not f.pre_filter] for _, filters in stages]

    def eligible(self, rows: Rows) -> Values:
        """Whether the rows pass the STATIC filters, which no eviction can change."""
        eligible = rows.read(self.shape.eligible)
        if self.per_pod_stages:
            return eligible & passing(of_scope(Scope.STATIC, self.per_pod_stages), rows)
        return eligible

    def fits(self, node: NodeInfo) -> bool:
        """This asks every filter and not the cache, so it sees any transaction."""
        shape = self.shape
        filters = self.size.filters + shape.node_filters + shape.topology_filters
        return bool(node.read(shape.eligible) and passing(filters + self.pod_filters(), node))

    def may_take(self, node: NodeInfo) -> bool:
        """The same, and nothing keeps the pod off all nodes."""
        return not (self.blocker or self.over_limit) and self.fits(node)

    def allocate(self, node: NodeInfo) -> Allocation:
        return self.pod_class.pipeline.allocate(self.pod_class.per_pod_plugins, self.pod, node)

    def _add_pod_filters(self) -> str:
        """Returns the reason of a `PreFilterFailed`, or ""."""
        try:
            self.per_pod_stages = self.pod_class.pipeline.pod_filters(
                self.pod_class.per_pod_plugins, self.pod
            )
        except PreFilterFailed as failure:
            return failure.reason
        if topology := of_scope(Scope.TOPOLOGY, self.per_pod_stages):
            self.topology_filters = self.topology_filters + topology
            self.watches = self.watches.union(*(each.watches for each in topology))
        return ""


def _place(stage: Stage[Filter]) -> int:
    return stage[0]
