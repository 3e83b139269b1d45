"""The order of the queued lanes: covered before borrowing, then the least load, then by place.

A decision changes one leaf's load, so each leaf keeps its own lanes in order, and the leaves are in
a heap by their first.
"""

from collections.abc import Mapping
from heapq import heappop, heappush, heapreplace
from itertools import count
from typing import Final

from moorage.core.policy.levels import QueuedLevel, Turn, turn_of
from moorage.core.policy.precedence import Precedence
from moorage.core.scheduling.lane import Lane, LaneHeap, first_in, without_stale
from moorage.core.state.sharing.amounts import Ratio
from moorage.core.state.sharing.queue import Queue


class _Lanes:
    """Those of one leaf that are not parked."""

    __slots__ = ("borrowing", "entry", "longest", "untested")

    def __init__(self) -> None:
        self.untested: LaneHeap = []
        self.borrowing: LaneHeap = []  # they stay so until the leaf has more left
        self.entry: _Entry | None = None  # its valid one in the heap of leaves
        self.longest = 64  # beyond this many entries, the stale ones are dropped


# It begins with the parts of the turn, since nested tuples take twice as long to compare.
_Entry = tuple[int, float, Ratio, int, int, _Lanes, tuple[Turn, Lane, str]]
_LANES: Final = 5
_NEXT: Final = 6


class Leaves:
    """The ledger has to be settled, and followed here, before `next` is called."""

    def __init__(self, precedence: Precedence) -> None:
        self._precedence, self._cluster = precedence, precedence.cluster
        self._by_leaf: dict[Queue, _Lanes] = {}
        self._heap: list[_Entry] = []
        self._numbers, self._moves = count(), 0
        self.changed: dict[Queue, None] = {}

    def enqueue(self, lane: Lane, leaf: Queue, place: int) -> None:
        lanes = self._by_leaf.get(leaf) or self._by_leaf.setdefault(leaf, _Lanes())
        heappush(lanes.untested, (place, lane.number, lane))
        if len(lanes.untested) + len(lanes.borrowing) > lanes.longest:
            lanes.untested, lanes.borrowing = without_stale(lanes.untested + lanes.borrowing), []
            lanes.longest = 2 * len(lanes.untested) + 64
        self.changed[leaf] = None

    def follow(self, settled: Mapping[str, bool]) -> None:
        """By name, the leaves that have changed, each with whether more may be covered now."""
        ledger = self._cluster.ledger
        by_name = ledger.tree.by_name
        if self._moves != ledger.moves:  # any load may be another
            self._moves = ledger.moves
            settled = {leaf.name: True for leaf in self._by_leaf if leaf.name in by_name}
        for name, is_eased in settled.items() if self._by_leaf else ():
            if lanes := self._by_leaf.get(leaf := by_name[name]):
                self.changed[leaf] = None
                while is_eased and lanes.borrowing:
                    heappush(lanes.untested, lanes.borrowing.pop())

    def next(self) -> tuple[Turn, Lane, str] | None:
        heap = self._heap
        while self.changed:
            self._enter(self.changed.popitem()[0])
        while heap and heap[0][_LANES].entry is not heap[0]:
            heappop(heap)
        if len(heap) > 2 * len(self._by_leaf) + 64:
            heap[:] = sorted(each.entry for each in self._by_leaf.values() if each.entry)
        return heap[0][_NEXT] if heap else None

    def _enter(self, leaf: Queue) -> None:
        lanes = self._by_leaf.get(leaf)
        if lanes is None:
            return
        ledger = self._cluster.ledger
        while first := first_in(lanes.untested):
            # A gang that is short of members is no demand.
            if leaf.refreshed_at == ledger.moves and leaf.is_content and first[0].pod_class:
                break
            level = self._precedence.level(self._cluster.pods[first[1]])
            if isinstance(level, QueuedLevel) and level.covered:
                break
            heappush(lanes.borrowing, heappop(lanes.untested))
        chosen = first or first_in(lanes.borrowing)
        if chosen is None:
            lanes.entry = None
            del self._by_leaf[leaf]
            return
        # `first_in` has left the lane at the top, with its place.
        place = (lanes.untested if first else lanes.borrowing)[0][0]
        turn = turn_of(ledger, leaf, first is None, place)
        # Most often the leaf has just had a turn, and its old entry is still the first.
        is_first = self._heap and self._heap[0] is lanes.entry
        lanes.entry = *turn, next(self._numbers), lanes, (turn, *chosen)
        (heapreplace if is_first else heappush)(self._heap, lanes.entry)
