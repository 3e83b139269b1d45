"""Who outranks whom.

Elsewhere in the core, priorities are compared only through `Pod.order`, which sorts reports and
resends, and picks a gang's first member.
"""

from collections.abc import Iterable, Sequence
from typing import NewType

from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Pod
from moorage.core.state.cluster import Cluster

# All that decides whom a pod outranks. Caches are keyed by it, and only this module looks inside.
Level = NewType("Level", int)


class Precedence:
    """The order of turns, who may evict whom, whose reservation counts, and who is spared first."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @property
    def version(self) -> int:
        """It changes when `reservation_counts` may answer otherwise for an unchanged node."""
        return self.cluster.gangs.version

    def order(self, pod: Pod) -> int:
        """The pod's place in the queue. Lower goes first."""
        return pod.order

    def head(self, pod: Pod) -> Pod:
        """The pod whose place in the queue is that of this pod's unit."""
        gang = self.cluster.gangs.below_minimum(pod.gang) if pod.gang else None
        return self.cluster.pods[gang.first] if gang and gang.waiting else pod

    def level(self, pod: Pod) -> Level:
        return Level(pod.priority)

    def highest(self, levels: Iterable[Level]) -> Level | None:
        """A level that outranks every pod that any of these does."""
        return max(levels, default=None)

    def outranks(self, level: Level, other: Pod) -> bool:
        return level > other.priority

    def outranks_any(self, level: Level) -> bool:
        """Whether it outranks some pod on some node."""
        return level > min(self.cluster.bound_by_priority, default=level)

    def is_critical(self, level: Level) -> bool:
        """Whether it may evict non-preemptible pods, when nothing else will do."""
        return level >= self.cluster.config.preemption.critical_priority

    def may_evict(self, level: Level, other: Pod, override: bool) -> bool:
        """`override` allows non-preemptible victims."""
        return (
            self.outranks(level, other)
            and bool(other.node)  # as opposed to a pod that a transaction has put there
            and other.priority_known
            and not other.evicting
            and (override or not other.non_preemptible)
            and not (other.eviction_backoff and other.eviction_backoff.until_us)
        )

    def awaits_victim(self, level: Level, node: NodeInfo) -> bool:
        """Whether a pod that it outranks is already on its way off the node."""
        return any(self.outranks(level, other) for other in node.evicting.values())

    def reservation_counts(self, holder: Pod, head: Pod, is_holder: bool) -> bool:
        """Whether `holder`'s reservation takes room from the unit of `head`.

        It does unless the unit outranks it. But if the unit `is_holder` of a reservation too, only
        the earlier of the two counts, or else each could keep the other waiting.
        """
        if holder.gang:
            holder = self.head(holder)
        if is_holder:
            return self.order(holder) < self.order(head)
        return not self.outranks(self.level(head), holder)

    def earliest_place(self, holders: Iterable[Pod]) -> int:
        """The reservations of these lone pods count against no holder before this place."""
        return min(map(self.order, holders))

    def importance(self, pod: Pod) -> tuple[int, tuple[int, int], int]:
        """Sorts possible victims, with the one to be spared first at the front."""
        return -pod.priority, pod.age, pod.bound_order

    def cost(self, victims: Sequence[Pod]) -> tuple[int, ...]:
        """Sorts nodes by their victims, the cheapest first. They come in order of `importance`."""
        if not victims:
            return ()
        top = victims[0]
        # Each priority is shifted above zero, so that one more victim never lowers the sum.
        total = sum([pod.priority for pod in victims]) + (len(victims) << 31)
        return top.priority, total, len(victims), -top.age[0], -top.age[1]
