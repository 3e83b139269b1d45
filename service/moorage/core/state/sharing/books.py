"""Entering pods and units in their queues' sums, and taking them out again."""

from collections.abc import Container

import msgspec

from moorage.core.model.clock import LATEST_US
from moorage.core.model.requests import Amounts
from moorage.core.pods.pod import Pod
from moorage.core.state.sharing.amounts import Pairs, add, tally
from moorage.core.state.sharing.coverage import Walk
from moorage.core.state.sharing.entitlements import ALL_RESOURCES
from moorage.core.state.sharing.holds import Ends
from moorage.core.state.sharing.pool import Pool
from moorage.core.state.sharing.queue import Queue
from moorage.core.state.sharing.units import RunningUnit, counted_part, running_unit
from moorage.core.state.timers import TimerKind, Timers


class Entry(msgspec.Struct, gc=False):
    """How one pod is entered, so that it can be taken out in the same way."""

    pod: Pod
    name: str  # of the queue that it names
    leaf: Queue | None
    is_on_a_node: bool = False  # bound to one that is known
    asks: bool = False  # it waits, and is demand without being usage
    unit: RunningUnit | None = None  # only the entry of a unit's first pod has it


class Books:
    """Only pods that name a queue, are in a gang or hold a pool resource are entered.

    If holds are on, all are.
    """

    MOST_MOVES = 10_000

    def __init__(self, timers: Timers, pool: Pool) -> None:
        self._timers, self.pool = timers, pool
        self.counted: Container[str] = ALL_RESOURCES
        self._last_counted: tuple[Amounts, Container[str], Pairs] = {}, self.counted, ()
        self.entries: dict[str, Entry] = {}
        self.by_name: dict[str, dict[str, None]] = {}
        self.units: dict[str, RunningUnit] = {}  # by pod, unless it is simply outside
        self.indivisible = 0  # how many minimums are bound
        self.walks: dict[Queue, Walk] = {}
        self.lenders: dict[Queue, None] = {}  # the leaves that have something reclaimable
        self.reservers: dict[Queue, None] = {}  # those that have a reserved unit
        self.ends: Ends | None = None  # kept only while holds are on
        # The unmarked bound pods that came (1) or went (-1) under a limit, for those who hold.
        self.moves: list[tuple[Pod, Queue | None, int]] | None = None  # None if some were lost
        # The leaves that have changed, each with whether a waiting unit may now be covered.
        self.changed: dict[Queue, bool] = {}

    def __del__(self) -> None:
        # A minimum and its further members lead to each other, unseen by the garbage collector.
        for unit in self.units.values() if self.indivisible else ():
            unit.further = None

    def enter(self, entry: Entry, now_us: int) -> None:
        key = entry.pod.key
        self.entries[key] = entry
        if entry.name:
            self.by_name.setdefault(entry.name, {})[key] = None
        self._count_pod(entry, 1)
        if unit := entry.unit:
            for each in unit.pods:
                self.units[each] = unit
            self._enter_unit(unit, key, now_us)
            if unit.leaf:
                add(unit.leaf.asked, unit.amounts.items())

    def bind(self, entry: Entry, pod: Pod, leaf: Queue, now_us: int) -> None:
        """A shortcut for a lone pod that asked and now runs, which leaves the demand as it was."""
        leaf.waiting -= 1
        entry.pod, entry.is_on_a_node, entry.asks = pod, True, False
        entry.unit = self.units[pod.key] = running_unit([pod], leaf, pod.priority)
        self._enter_unit(entry.unit, pod.key, now_us)
        self.changed.setdefault(leaf, False)

    def withdraw(self, key: str) -> Entry | None:
        entry = self.entries.pop(key, None)
        if entry is None:
            return None
        if entry.name:
            del self.by_name[entry.name][key]
            if not self.by_name[entry.name]:
                del self.by_name[entry.name]
        self._count_pod(entry, -1)
        if unit := entry.unit:
            for each in unit.pods:
                del self.units[each]
            if unit.protected_until_us:
                self._timers.set(TimerKind.MIN_RUNTIME, key, None)
            self._count_unit(unit, key, -1)
            if unit.leaf:
                add(unit.leaf.asked, unit.amounts.items(), -1)
        return entry

    def amend(self, entry: Entry, pod: Pod, now_us: int) -> RunningUnit | None:
        """For a bound pod that differs in its times at most. Returns its unit if that changed."""
        if entry.pod.end_us == pod.end_us and entry.pod.earlier_ends == pod.earlier_ends:
            entry.pod = pod
        else:
            self._count_pod(entry, -1)
            entry.pod = pod
            self._count_pod(entry, 1)
        unit = self.units.get(pod.key)
        if unit is None:
            return None
        unit.pods[pod.key], before = pod, (unit.age, unit.is_exposed)
        if pod.gang:
            unit.age = min([each.age for each in unit.pods.values()])
        if unit.leaf and unit.leaf.min_runtime_us:
            self._count_exposed(unit, unit.leaf, -1)
            was_protected = bool(unit.protected_until_us)
            self._protect(unit, unit.leaf, now_us)
            self._count_exposed(unit, unit.leaf, 1)
            if was_protected != bool(unit.protected_until_us):
                self.changed.setdefault(unit.leaf, False)
                return unit
        return unit if before != (unit.age, unit.is_exposed) else None

    def walk_of(self, leaf: Queue) -> Walk:
        return self.walks.get(leaf) or self.walks.setdefault(leaf, Walk())

    def turn_over(self, unit: RunningUnit, leaf: Queue) -> None:
        """From covered to borrowing, or back."""
        self._count_exposed(unit, leaf, -1)
        unit.borrowing = not unit.borrowing
        self._count_exposed(unit, leaf, 1)

    def _enter_unit(self, unit: RunningUnit, key: str, now_us: int) -> None:
        if unit.leaf:
            last = self._last_counted  # replicas come in runs
            if last[0] is not unit.amounts or last[1] is not self.counted:
                last = unit.amounts, self.counted, counted_part(unit.amounts, self.counted)
            self._last_counted, unit.counted = last, last[2]
            if unit.leaf.min_runtime_us:
                self._protect(unit, unit.leaf, now_us)
        self._count_unit(unit, key, 1)

    def _protect(self, unit: RunningUnit, leaf: Queue, now_us: int) -> None:
        if unit.is_bound:
            start_us = min([pod.started_us for pod in unit.pods.values()])
            until_us = min(start_us + leaf.min_runtime_us, LATEST_US)
            unit.protected_until_us = until_us if until_us > now_us else 0
            key = next(iter(unit.pods))
            self._timers.set(TimerKind.MIN_RUNTIME, key, unit.protected_until_us or None)

    def _count_pod(self, entry: Entry, sign: int) -> None:
        pod, leaf = entry.pod, entry.leaf
        if self.ends and entry.is_on_a_node and not pod.evicting:
            self.ends.index(pod, sign > 0)
            if self.moves is not None and (pod.template.pooled or (leaf and leaf.limited)):
                self.moves.append((pod, leaf, sign))
                if len(self.moves) > self.MOST_MOVES:
                    self.moves = None
        if leaf is None:
            return
        self.changed.setdefault(leaf, False)
        leaf.is_demand_stale = True
        amounts = pod.template.requests.amounts.items()
        if pod.waiting:
            leaf.waiting += sign
            if entry.asks:
                add(leaf.asked, amounts, sign)
        elif entry.is_on_a_node and pod.evicting:
            for queue in leaf.chain:
                add(queue.marked, amounts, sign)
        elif entry.is_on_a_node and self.ends:
            for queue in leaf.chain if pod.end_us is None else ():
                add(queue.lasting, amounts, sign)

    def _count_unit(self, unit: RunningUnit, key: str, sign: int) -> None:
        if unit.further is not None:
            self.indivisible += sign
        elif unit.minimum and unit.is_bound and unit.minimum.further is not None:
            if sign > 0:
                unit.minimum.further[key] = unit
            else:
                del unit.minimum.further[key]
        if self.pool.limit:
            self.pool.count_unit(unit, sign)
        leaf, amounts = unit.leaf, unit.amounts.items()
        if leaf is None:
            return
        if sign < 0:
            self.changed[leaf] = True
        for queue in leaf.chain:
            add(queue.usage, amounts, sign)
            if not unit.is_bound:
                add(queue.reserved, amounts, sign)
        if not unit.is_bound:
            tally(leaf.reserving, unit.priority, sign)
            self.reservers[leaf] = None
            if not leaf.reserving:
                del self.reservers[leaf]
        if unit.non_preemptible:
            add(leaf.non_preemptible, amounts, sign)
        elif unit.counted:
            walk = self.walks.get(leaf) or self.walk_of(leaf)
            (walk.add if sign > 0 else walk.remove)(unit)
        self._count_exposed(unit, leaf, sign)

    def _count_exposed(self, unit: RunningUnit, leaf: Queue, sign: int) -> None:
        if not unit.is_exposed:
            return
        tally(leaf.exposed, unit.priority, sign)
        if unit.borrowing:
            for queue in leaf.chain:
                add(queue.reclaimable, unit.amounts.items(), sign)
            if self.pool.limit:
                self.pool.count_reclaimable(unit, sign)
            if leaf.reclaimable:
                self.lenders[leaf] = None
            else:
                del self.lenders[leaf]
