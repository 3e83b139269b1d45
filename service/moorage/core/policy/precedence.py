"""Who outranks whom.

Elsewhere in the core, priorities are compared only through `Pod.order`, which sorts reports and
resends, and picks a gang's first member.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from typing import NewType

import numpy as np

from moorage.core.columns.rows import Array, Values
from moorage.core.columns.runs import flags, integers
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import NON_PREEMPTIBLE, Pod
from moorage.core.policy.under_way import UnderWay
from moorage.core.state.cluster import Cluster

# All that decides whom a pod outranks. Caches are keyed by it, and only this module looks inside.
Level = NewType("Level", int)
_OUT_OF_REACH = 2**31  # above every priority


class Precedence:
    """The order of turns, who may evict whom, whose reservation counts, and who is spared first.

    A method that takes `Values` answers for one pod given numbers, and for many given arrays.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.under_way = UnderWay(cluster, self)
        self._bound_priorities: list[int] = []  # in order, as of that position in the journal
        self._sorted_at = -1

    @property
    def version(self) -> int:
        """It changes when `reservation_counts` may answer otherwise for an unchanged node."""
        return self.cluster.gangs.version

    def order(self, pod: Pod) -> int:
        """The pod's place in the queue. Lower goes first."""
        return pod.order

    def head(self, pod: Pod) -> Pod:
        """The pod whose place in the queue is that of this pod's unit."""
        return (self.gang_head(pod.gang) or pod) if pod.gang else pod

    def gang_head(self, key: str) -> Pod | None:
        """None unless the gang's waiting members take their turn together."""
        gang = self.cluster.gangs.below_minimum(key)
        return self.cluster.pods[gang.first] if gang and gang.waiting else None

    def level(self, pod: Pod) -> Level:
        return Level(pod.priority)

    def highest(self, levels: Iterable[Level]) -> Level | None:
        """A level that outranks every pod that any of these does."""
        return max(levels, default=None)

    def outranks(self, level: Level, other: Pod) -> bool:
        return level > other.priority

    def outranks_any(self, level: Level) -> bool:
        """Whether it outranks some pod on some node."""
        priorities = self._priorities_in_use()
        return bool(priorities) and level > priorities[0]

    def lowest_alike(self, level: Level) -> Level:
        """The lowest level that outranks the same bound pods. This one has to outrank some."""
        priorities = self._priorities_in_use()
        return Level(priorities[bisect_left(priorities, level) - 1] + 1)

    def is_critical(self, level: Level) -> bool:
        """Whether it may evict non-preemptible pods, when nothing else will do."""
        return level >= self.cluster.config.preemption.critical_priority

    def shields(self, pods: Iterable[Pod], override: bool) -> list[int]:
        """For each pod, what a level has to overcome to evict it.

        `override` allows non-preemptible victims.
        """
        return [
            pod.priority
            if pod.node  # as opposed to a pod that a transaction has put there
            and pod.priority_known
            and not pod.evicting
            and (override or pod.policy not in NON_PREEMPTIBLE)
            and not (pod.eviction_backoff and pod.eviction_backoff.until_us)
            else _OUT_OF_REACH
            for pod in pods
        ]

    def overcomes(self, level: Level, shield: Values) -> Values:
        return level > shield

    def evictable(self, level: Level, pods: Collection[Pod], override: bool) -> list[Pod]:
        shielded, overcomes = zip(pods, self.shields(pods, override), strict=True), self.overcomes
        return [pod for pod, shield in shielded if overcomes(level, shield)]

    def awaits_victim(self, level: Level, node: NodeInfo) -> bool:
        """Whether a pod that it outranks is already on its way off the node."""
        return any(self.outranks(level, other) for other in node.evicting.values())

    def reservation_counts(self, holder: Pod, head: Pod, is_holder: bool) -> bool:
        """Whether `holder`'s reservation takes room from the unit of `head`."""
        standing = self.standing(self.head(holder) if holder.gang else holder)
        return bool(self.standing_counts(standing, head, is_holder))

    def standing(self, head: Pod) -> tuple[int, int]:
        """All that decides against whom a unit's reservations count: its place and its level."""
        return self.order(head), self.level(head)

    def standing_counts(
        self, standing: tuple[Values, Values], head: Pod, is_holder: bool
    ) -> Values:
        """Whether a reservation of that `standing` takes room from the unit of `head`.

        It does unless the unit outranks it. But if the unit `is_holder` of a reservation too, only
        the earlier of the two counts, or else each could keep the other waiting.
        """
        place, level = standing
        return place < self.order(head) if is_holder else level >= self.level(head)

    def importance(self, pod: Pod) -> tuple[int, tuple[int, int], int]:
        """Sorts possible victims, with the one to be spared first at the front."""
        return -pod.priority, pod.age, pod.bound_order

    def importances(self, pods: Sequence[Pod]) -> list[Array]:
        """The `importance` of many pods, as an array for each of its four numbers."""
        # Asking each pod for its `age` would take three times as long.
        orders = integers([pod.bound_order for pod in pods])
        unstarted = flags([pod.start_us is None for pod in pods])
        since = np.where(unstarted, orders, integers([pod.start_us or 0 for pod in pods]))
        return [
            -integers([pod.priority for pod in pods]),
            unstarted.astype(np.int64),
            since,
            orders,
        ]

    def cost(self, victims: Sequence[Pod]) -> tuple[int, ...]:
        """Sorts nodes by their victims, the cheapest first. They come in order of `importance`."""
        if not victims:
            return ()
        top, total = victims[0], sum([pod.priority for pod in victims])
        return self.cost_of(top.priority, top.age, total, len(victims))

    def cost_of(
        self, top_priority: Values, top_age: Sequence[Values], total: Values, count: Values
    ) -> tuple[Values, ...]:
        """`cost`, from the first victim, the sum of the victims' priorities and their number."""
        # Each priority is shifted above zero, so that one more victim never lowers the sum.
        return top_priority, total + (count << 31), count, -top_age[0], -top_age[1]

    def _priorities_in_use(self) -> list[int]:
        position = self.cluster.nodes.journal.position
        if position != self._sorted_at:
            self._sorted_at = position
            self._bound_priorities = sorted(self.cluster.bound_by_priority)
        return self._bound_priorities
