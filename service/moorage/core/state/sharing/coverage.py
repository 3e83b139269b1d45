"""Which of a leaf's units are covered by its entitlement, and which are borrowing.

By the definition, all are walked in order after every change. But those before the first that does
not fit are all covered, so only that *edge* is moved, and only those after it are walked.
While the entitlement covers the leaf's whole demand, new units are not even put in order.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from itertools import islice
from operator import attrgetter

from moorage.core.model.requests import Amounts
from moorage.core.state.sharing.amounts import Pairs, add, add_under
from moorage.core.state.sharing.units import RunningUnit, WalkKey

_key = attrgetter("key")


class Walk:
    """The preemptible units of one leaf that request a counted resource."""

    def __init__(self) -> None:
        self._units: list[RunningUnit] = []
        self._unsorted: dict[RunningUnit, None] = {}
        self._edge = 0
        self._before_edge: Amounts = {}
        self._sizes_after_edge = Counter[Pairs]()
        self._covered_after_edge: dict[RunningUnit, None] = {}
        self._in_doubt: dict[RunningUnit, None] = {}  # they are new, or have crossed the edge
        self._covered: dict[int, Amounts] = {}  # by priority
        self.room: Amounts = {}  # the entitlement's floor, less the non-preemptible units
        self.guarded: Amounts = {}  # what those took when `room` was set
        # Each comparison since they were cleared holds for any `room` from the one to the other.
        self.least: Amounts = {}
        self.beyond: Amounts = {}

    @property
    def has_borrowers(self) -> bool:
        return self._edge < len(self._units)

    def add(self, unit: RunningUnit) -> None:
        """It counts as covered until `settle` has been called."""
        self._unsorted[unit] = None

    def remove(self, unit: RunningUnit) -> None:
        if unit in self._unsorted:
            del self._unsorted[unit]
            return
        index = bisect_left(self._units, unit.key, key=_key)
        del self._units[index]
        if not unit.borrowing:
            add_under(self._covered, unit.priority, unit.counted, -1)
        self._covered_after_edge.pop(unit, None)
        self._in_doubt.pop(unit, None)
        if index < self._edge:
            self._edge -= 1
            add(self._before_edge, unit.counted, -1)
        else:
            self._forget_size(unit)

    def settle(self) -> list[RunningUnit]:
        """Returns the units whose `borrowing` the caller has to turn over."""
        self._sort()
        room, units, used = self.room, self._units, self._before_edge
        while not self.fits(used.items(), room):
            self._edge -= 1
            unit = units[self._edge]
            add(used, unit.counted, -1)
            self._sizes_after_edge[unit.counted] += 1
            self._in_doubt[unit] = None
        if self._edge == len(units) and not (self._in_doubt or self._covered_after_edge):
            return []
        left = {name: amount - used.get(name, 0) for name, amount in room.items()}
        covered: dict[RunningUnit, None] = {}
        while self._edge < len(units) and self.fits((unit := units[self._edge]).counted, left):
            self._edge += 1
            add(used, unit.counted)
            add(left, unit.counted, -1)
            self._forget_size(unit)
            covered[unit] = None
        in_doubt, self._in_doubt = self._in_doubt | self._covered_after_edge, {}
        self._covered_after_edge = self._walk_past_edge(left)
        covered |= self._covered_after_edge
        turned = [unit for unit in in_doubt | covered if unit.borrowing == (unit in covered)]
        for unit in turned:
            add_under(self._covered, unit.priority, unit.counted, 1 if unit.borrowing else -1)
        return turned

    def left_for(self, priority: int, key: WalkKey | None) -> Amounts:
        """What a unit would find left: after all of its priority, or else at that key."""
        self._sort()
        left = self.room.copy()
        for other, amounts in self._covered.items():
            if other >= priority:
                add(left, amounts.items(), -1)
        if key is not None:
            for index in range(bisect_left(self._units, key, key=_key), len(self._units)):
                if (unit := self._units[index]).priority != priority:
                    break
                if not unit.borrowing:
                    add(left, unit.counted)
        return left

    def fits(self, wanted: Collection[tuple[str, int]], left: Amounts) -> bool:
        """`left` is what some units leave of `room`."""
        room = self.room
        for name, amount in wanted:
            if (lack := amount - left.get(name, 0)) > 0:
                enough = room.get(name, 0) + lack
                self.beyond[name] = min(enough, self.beyond.get(name, enough))
                return False
        for name, amount in wanted:
            enough = room[name] + amount - left[name]
            self.least[name] = max(enough, self.least.get(name, enough))
        return True

    def _sort(self) -> None:
        units = self._units
        for unit in sorted(self._unsorted, key=_key) if self._unsorted else ():
            is_last = not units or units[-1].key < unit.key
            index = len(units) if is_last else bisect_left(units, unit.key, key=_key)
            units.insert(index, unit)
            add_under(self._covered, unit.priority, unit.counted, 1)
            if index <= self._edge:
                self._edge += 1
                add(self._before_edge, unit.counted)
            else:
                self._sizes_after_edge[unit.counted] += 1
                self._in_doubt[unit] = None
        self._unsorted.clear()

    def _walk_past_edge(self, left: Amounts) -> dict[RunningUnit, None]:
        covered: dict[RunningUnit, None] = {}
        sizes = [each for each in self._sizes_after_edge if self.fits(each, left)]
        if not sizes:
            return covered
        edge = self._units[self._edge].key
        for unit in islice(self._units, self._edge, None):
            first = unit.minimum
            if self.fits(unit.counted, left) and not (
                first and _is_walked(first) and first.key >= edge and first not in covered
            ):
                covered[unit] = None
                add(left, unit.counted, -1)
                if not (sizes := [each for each in sizes if self.fits(each, left)]):
                    break
        return covered

    def _forget_size(self, unit: RunningUnit) -> None:
        self._sizes_after_edge[unit.counted] -= 1
        if not self._sizes_after_edge[unit.counted]:
            del self._sizes_after_edge[unit.counted]


def _is_walked(unit: RunningUnit) -> bool:
    return bool(unit.counted) and not unit.non_preemptible
