"""Who outranks whom.

Elsewhere in the core, priorities are compared only through `Pod.order`, which sorts reports and
resends, and picks a gang's first member. The ledger has to be settled for any question about a
queued pod.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from moorage.core.columns.rows import Array, Values
from moorage.core.columns.runs import flags, integers
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import NON_PREEMPTIBLE, Pod
from moorage.core.policy.held_rows import HeldRows
from moorage.core.policy.holds import StandingHolds
from moorage.core.policy.levels import ANY_LEAF, Contender, Level, QueuedLevel, Standing, outranks
from moorage.core.policy.under_way import UnderWay
from moorage.core.state.cluster import Cluster
from moorage.core.state.sharing.amounts import Load
from moorage.core.state.sharing.queue import OUTSIDE, Limits, Queue
from moorage.core.state.sharing.units import RunningUnit
from moorage.core.state.sharing.waiting import ask_of, is_covered, load_with

_OUT_OF_REACH = 2**31  # above every priority
# For the leaves of a queued unit's possible victims, by number: their places by rising load.
LoadRanks = Mapping[int, int]


class Precedence:
    """The order of turns, who may evict whom, whose reservation counts, and who is spared first.

    A method that takes `Values` answers for one pod given numbers, and for many given arrays.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self._ledger = cluster, cluster.ledger
        self._assignments, self._units = cluster.ledger.assignments, cluster.ledger.units
        self.under_way = UnderWay(cluster, self)
        self.holds = StandingHolds(cluster)
        self.held_rows = HeldRows(cluster, self.holds)
        self._bound_priorities: list[int] = []  # in order, as of that position in the journal
        self._sorted_at = -1
        self._last_level: tuple[Pod, int, QueuedLevel] | None = None  # a turn asks many times
        self._last_ranks: tuple[object, LoadRanks] | None = None

    @property
    def version(self) -> int:
        """It changes when other reservations on an unchanged node may count against a level."""
        return self.cluster.gangs.version

    def order(self, pod: Pod) -> int:
        """The pod's place among those that are outside, or in its leaf. Lower goes first."""
        assigned = self._assignments.get(pod.key)
        return pod.order if assigned is None else pod.order_at(assigned.priority)

    def leaf(self, pod: Pod) -> Queue | None:
        """Of a pod that waits."""
        assigned = self._assignments.get(pod.key)
        return assigned.leaf if assigned else None

    def limits(self, pod: Pod) -> Limits:
        """Of a pod that waits."""
        return self._ledger.limits_over(pod, self.leaf(pod))

    def is_in_party(self, pod: Pod) -> bool:
        """Whether it takes its turn together with the other members of its gang."""
        if not self.cluster.gangs.below_minimum(pod.gang):
            return False
        assigned = self._assignments.get(pod.key)
        return not (assigned and assigned.blocker)

    def party(self, gang: str) -> Collection[str]:
        """The keys of the members that do so, if the gang is below its minimum."""
        units = self._ledger.gangs.get(gang)
        return units.party if units else self.cluster.gangs.by_key[gang].waiting

    def head(self, pod: Pod) -> Pod:
        """The pod whose place in the queue is that of this pod's unit."""
        return (self.gang_head(pod.gang) or pod) if pod.gang and self.is_in_party(pod) else pod

    def gang_head(self, key: str) -> Pod | None:
        """None unless the gang's waiting members take their turn together."""
        gang = self.cluster.gangs.below_minimum(key)
        if gang and (units := self._ledger.gangs.get(key)):
            return self.cluster.pods[next(iter(units.party))] if units.party else None
        return self.cluster.pods[gang.first] if gang and gang.waiting else None

    def level(self, pod: Pod) -> Level:
        """Of a pod that waits."""
        assigned = self._assignments.get(pod.key)
        if assigned is None:
            return pod.priority
        if assigned.leaf is None:
            return assigned.priority
        last, version = self._last_level, self._ledger.version
        if last and last[0] is pod and last[1] == version:
            return last[2]
        ask = ask_of(self._ledger, pod, assigned.priority)
        covered = is_covered(self._ledger, assigned.leaf, ask)
        level = QueuedLevel(
            assigned.leaf.number, ask.priority, covered, covered and bool(ask.counted)
        )
        self._last_level = pod, version, level
        return level

    def highest(self, levels: Iterable[Level]) -> Level | None:
        """A level that outranks every pod that any of these does. They are of one unit."""
        return max(levels, default=None)

    def widest(self) -> Level:
        """A level that may evict every pod that any may."""
        return _OUT_OF_REACH

    def outranks_any(self, level: Level) -> bool:
        """Whether it outranks some pod on some node. For a queued level it may err toward yes."""
        if isinstance(level, QueuedLevel):
            return bool(
                self.cluster.evicting
                or (level.reclaims and self._ledger.books.lenders)
                or self.has_victims_in_own_leaf(level)
            )
        priorities = self._priorities_in_use()
        return bool(priorities) and level > priorities[0]

    def has_victims_in_own_leaf(self, level: QueuedLevel) -> bool:
        leaf = self._ledger.tree.by_number.get(level.leaf)
        if leaf is None or not (level.covered or leaf.reclaimable):
            return False
        return level.priority > min(leaf.exposed, default=level.priority)

    def lowest_alike(self, level: Level) -> Level:
        """The lowest level that outranks the same bound pods. This one has to outrank some."""
        if isinstance(level, QueuedLevel):
            leaf = self._ledger.tree.by_number.get(level.leaf)
            if self.has_victims_in_own_leaf(level) or (
                level.reclaims and leaf and leaf.reclaimable
            ):
                return level
            return QueuedLevel(ANY_LEAF, 0, level.reclaims, level.reclaims)
        priorities = self._priorities_in_use()
        return priorities[bisect_left(priorities, level) - 1] + 1

    def is_critical(self, level: Level) -> bool:
        """Whether it may evict non-preemptible pods, when nothing else will do."""
        least = self.cluster.config.preemption.critical_priority
        return not isinstance(level, QueuedLevel) and level >= least

    def shields(self, pods: Collection[Pod], override: bool) -> list[int]:
        """For each pod, the priority that a level has to pass to evict it, if any can.

        `override` allows non-preemptible victims.
        """
        shields = [
            pod.priority
            if pod.node  # as opposed to a pod that a transaction has put there
            and pod.priority_known
            and not pod.evicting
            and (override or pod.policy not in NON_PREEMPTIBLE)
            and not (pod.eviction_backoff and pod.eviction_backoff.until_us)
            else _OUT_OF_REACH
            for pod in pods
        ]
        for index, unit in self._indivisible_among(pods):
            is_shielded = unit.is_spared or (unit.takes_non_preemptible and not override)
            shields[index] = _OUT_OF_REACH if is_shielded else unit.priority
        return shields

    def exposures(self, pods: Iterable[Pod]) -> list[int]:
        """For each pod that a queued one might evict, twice its leaf plus 1 if it is borrowing."""
        return [
            2 * unit.leaf.number + unit.borrowing if unit and unit.leaf and unit.is_exposed else 0
            for unit in map(self._units.get, [pod.key for pod in pods])
        ]

    def overcomes(self, level: Level, shield: Values, exposure: Values = 0) -> Values:
        """A queued level needs the `exposure`."""
        if isinstance(level, QueuedLevel):
            is_borrowing = exposure & 1 == 1
            return (shield < _OUT_OF_REACH) & outranks(level, exposure >> 1, shield, is_borrowing)
        return level > shield

    def evictable(self, level: Level, pods: Collection[Pod], override: bool) -> list[Pod]:
        """With the further members of gangs that are too new to be evicted but with the rest."""
        shields = self.shields(pods, override)
        if not isinstance(level, QueuedLevel):
            return [pod for pod, shield in zip(pods, shields, strict=True) if level > shield]
        each = zip(pods, shields, self.exposures(pods), strict=True)
        return [pod for pod, shield, exposure in each if self.overcomes(level, shield, exposure)]

    def outranks_marked(self, level: Level, pod: Pod) -> bool:
        if not isinstance(level, QueuedLevel):
            return level > pod.priority
        leaf = self._ledger.leaf_of(pod)
        return bool(leaf and outranks(level, leaf.number, pod.priority, True))

    def awaits_victim(self, level: Level, node: NodeInfo) -> bool:
        """Whether a pod that it outranks is already on its way off the node."""
        return any(self.outranks_marked(level, other) for other in node.evicting.values())

    def standing(self, head: Pod) -> Standing:
        """All that decides against whom a waiting unit's reservations or hold count."""
        level = self.level(head)
        if isinstance(level, QueuedLevel):
            return Standing(self.order(head), level.priority, level.leaf, not level.covered)
        return Standing(self.order(head), level, OUTSIDE, False)

    def standing_counts(self, standing: Standing, unit: Contender) -> Values:
        """Whether a reservation of that `standing` takes room from the unit.

        It does unless the unit outranks it. But if the unit `is_holder` of a reservation too, only
        the earlier of the two counts, or else each could keep the other waiting. The order of
        queued units keeps changing, so one of theirs is passed over only `on_own_nodes`.
        """
        place, priority, leaf, borrowing = standing
        head, own_place, level, is_holder, on_own_nodes = unit
        if not (self._ledger.is_used or isinstance(level, QueuedLevel)):
            return place < own_place if is_holder else priority >= level
        if is_holder and on_own_nodes:
            return self._is_earlier(standing, head, own_place, level)
        stands = outranks(level, leaf, priority, borrowing) ^ True
        if is_holder and not isinstance(level, QueuedLevel):
            return stands & ((leaf != OUTSIDE) | (place < own_place))
        return stands

    def load_ranks(self, head: Pod) -> LoadRanks | None:
        """None for a unit that is outside, to which loads do not matter."""
        leaf, ledger = self.leaf(head), self._ledger
        if leaf is None:
            return None
        if self._last_ranks is None or self._last_ranks[0] != (head.key, ledger.version):
            loads: dict[int, Load] = {e.number: ledger.load_of(e) for e in ledger.books.lenders}
            loads[leaf.number] = load_with(ledger, leaf, head)
            places = {load: place for place, load in enumerate(sorted(set(loads.values())))}
            ranks = {number: places[load] for number, load in loads.items()}
            self._last_ranks = (head.key, ledger.version), ranks
        return self._last_ranks[1]

    def importance(self, pod: Pod) -> tuple[int, tuple[int, int], int]:
        """Sorts possible victims, with the one to be spared first at the front."""
        if pod.gang and (unit := self._units.get(pod.key)):
            return -unit.priority, unit.age, pod.bound_order
        return -pod.priority, pod.age, pod.bound_order

    def importances(self, pods: Sequence[Pod]) -> list[Array]:
        """The `importance` of many pods, as an array for each of its four numbers."""
        # Asking each pod for its `age` would take three times as long.
        orders = integers([pod.bound_order for pod in pods])
        unstarted = flags([pod.start_us is None for pod in pods])
        since = np.where(unstarted, orders, integers([pod.start_us or 0 for pod in pods]))
        priorities, ages = -integers([pod.priority for pod in pods]), unstarted.astype(np.int64)
        for index, unit in self._indivisible_among(pods):
            priorities[index], (ages[index], since[index]) = -unit.priority, unit.age
        return [priorities, ages, since, orders]

    def cost(self, victims: Sequence[Pod], ranks: LoadRanks | None = None) -> tuple[int, ...]:
        """Sorts nodes by their victims, the cheapest first. They come in order of `importance`."""
        if not victims:
            return ()
        top, total = victims[0], sum([pod.priority for pod in victims])
        if not self._units:
            return self.cost_of(0, top.priority, top.age, total, len(victims))
        for index, unit in self._indivisible_among(victims):
            total += unit.priority - victims[index].priority
        least = min([ranks[each >> 1] for each in self.exposures(victims)]) if ranks else 0
        negated, age, _ = self.importance(top)
        return self.cost_of(least, -negated, age, total, len(victims))

    def cost_of(
        self, least_load: Values, top: Values, age: Sequence[Values], total: Values, count: Values
    ) -> tuple[Values, ...]:
        """`cost`, from the rank of the least load among the victims' leaves, the first victim's
        priority and age, the sum of the victims' priorities, and their number."""
        # Each priority is shifted above zero, so that one more victim never lowers the sum.
        return -least_load, top, total + (count << 31), count, -age[0], -age[1]

    def _indivisible_among(self, pods: Iterable[Pod]) -> list[tuple[int, RunningUnit]]:
        """Those that are bound and have their unit's priority and age, by index."""
        if not self._ledger.books.indivisible:
            return []
        found = [(at, self._units.get(pod.key)) for at, pod in enumerate(pods) if pod.gang]
        return [(index, unit) for index, unit in found if unit and unit.is_indivisible]

    def _is_earlier(self, standing: Standing, head: Pod, own_place: int, level: Level) -> Values:
        place, _, leaf, borrowing = standing
        is_ahead = place < own_place
        if not isinstance(level, QueuedLevel):
            return is_ahead & (leaf == OUTSIDE)
        queues = self._ledger.tree.by_number
        own = load_with(self._ledger, queues[level.leaf], head)

        def compared(number: int) -> int:
            other = queues.get(number) if number != level.leaf else None
            load = self._ledger.load_of(other) if other and other.is_leaf else own
            return (load > own) - (load < own)

        if isinstance(leaf, np.ndarray):
            numbers, inverse = np.unique(leaf, return_inverse=True)
            by_load: Values = integers(list(map(compared, numbers.tolist())))[inverse]
        else:
            by_load = compared(leaf)
        is_less_loaded = (by_load < 0) | ((by_load == 0) & is_ahead)
        is_alike = borrowing != level.covered
        return (
            (leaf == OUTSIDE) | (is_alike & is_less_loaded) | ((borrowing | level.covered) ^ True)
        )

    def _priorities_in_use(self) -> list[int]:
        position = self.cluster.nodes.journal.position
        if position != self._sorted_at:
            self._sorted_at = position
            self._bound_priorities = sorted(self.cluster.bound_by_priority)
        return self._bound_priorities
