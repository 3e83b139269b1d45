"""The lanes that are blocked, and the test of which of them a change may have helped.

A lane wakes when one of its keys is notified, or when room is freed on one of its candidate nodes
and may now be enough. The second test runs on all parked lanes at once. Each lane has a *slot*: a
column in a matrix with a bit for each candidate node, and an entry in an array for each resource.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from moorage.core.columns.rows import Array, Column, highest
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.policy.precedence import Level, Precedence
from moorage.core.scheduling.pending import Lane, Pending
from moorage.core.scheduling.wake import WakeCondition
from moorage.core.state.changes import Notes, WakeKey


class _Parked(NamedTuple):
    slot: int | None  # None if the lane has no candidate nodes
    keys: frozenset[WakeKey]
    level: Level | None
    holder_place: int | None


class _Group:
    """The parked lanes of one level, with amounts that none of them needs less than."""

    def __init__(self, number: int, needs: Iterable[tuple[str, int]]) -> None:
        self.number, self.lanes = number, 0
        self.least = dict(needs)

    def add(self, needs: dict[str, int]) -> None:
        self.lanes += 1
        self.least = {name: min(n, needs[name]) for name, n in self.least.items() if name in needs}


class Parking:
    """Keeps blocked lanes out of `Pending`'s heap until their `WakeCondition` is met."""

    ROWS_AT_ONCE = 256

    def __init__(
        self, precedence: Precedence, pending: Pending, reclaimables: Reclaimables
    ) -> None:
        self._precedence, self._pending, self._reclaimables = precedence, pending, reclaimables
        self._nodes, self._changes = precedence.cluster.nodes, precedence.cluster.changes
        self._parked: dict[Lane, _Parked] = {}
        self._watchers: dict[WakeKey, dict[Lane, None]] = {}
        self._group_numbers = count()
        self._lay_out()

    def park(self, lane: Lane, until: WakeCondition) -> None:
        if self._layout != self._nodes.layout:
            self._wake_all()
        lane.parked, lane.queued_at = True, None
        candidates, keys = until.candidate_nodes, frozenset(until.keys)
        slot = None if candidates is None else self._take_slot(lane, candidates, until)
        self._parked[lane] = _Parked(slot, keys, until.level, until.holder_place)
        for key in keys:
            self._watchers.setdefault(key, {})[lane] = None
            self._changes.watch(key)
        self._changes.listen(True)

    def wake(self, lane: Lane) -> None:
        if lane.parked:
            self.release(lane)
            self._pending.enqueue(lane)

    def wake_helped(self, notes: Notes) -> None:
        if self._layout != self._nodes.layout:  # the masks are by rows that have been renumbered
            self._wake_all()
            return
        woken: list[Lane] = []
        for key in notes.notified:
            woken += self._watchers.get(key, ())
        for node in notes.changed_nodes:  # it may have become a candidate for any lane
            self._candidates[node.row >> 3] |= self._in_use << (node.row & 7)
        rows = [node.row for node in notes.freed_nodes | notes.nodes_to_evict_on]
        if rows:
            for level in self._groups:
                woken += self._finding_room(level, rows)
        for lane in woken:
            self.wake(lane)

    def release(self, lane: Lane) -> None:
        """Forget a parked lane, without putting it back in the queue."""
        lane.parked = False
        slot, keys, level, _ = self._parked.pop(lane)
        for key in keys:
            del self._watchers[key][lane]
            if not self._watchers[key]:
                del self._watchers[key]
                self._changes.unwatch(key)
        if slot is not None:
            del self._lanes[slot]
            self._groups[level].lanes -= 1
            if not self._groups[level].lanes:
                del self._groups[level]
            self._in_use[slot] = self._candidates[:, slot] = 0
            for needs in self._needs.values():
                needs[slot] = 0
            self._free_slots.append(slot)
        if not self._parked:
            self._changes.listen(False)

    def _wake_all(self) -> None:
        for lane in list(self._parked):
            self.wake(lane)
        self._lay_out()

    def _lay_out(self) -> None:
        self._layout = self._nodes.layout
        self._groups: dict[Level | None, _Group] = {}
        self._free_slots: list[int] = []
        # The rest is by slot. A byte of `_candidates` holds the bits of eight nodes.
        self._lanes: dict[int, Lane] = {}
        self._candidates = np.zeros(((self._nodes.size + 7) // 8, 0), np.uint8)
        self._in_use = np.zeros(0, np.uint8)
        self._group_of = np.zeros(0, np.int64)
        self._needs: dict[str, Array] = {}

    def _finding_room(self, level: Level | None, rows: list[int]) -> Iterator[Lane]:
        """The lanes of that level for which one of the rows is a candidate and has room."""
        group, reclaimable = self._groups[level], self._reclaimables.of(level)

        def room(name: str) -> Column:
            return reclaimable.room(name) if reclaimable else self._nodes.resource(name).free

        for name, least in group.least.items():
            cells = room(name).cells
            rows = [row for row in rows if max(cells[row], 0) >= least]
        for start in range(0, len(rows), self.ROWS_AT_ONCE):
            some = np.array(rows[start : start + self.ROWS_AT_ONCE])
            candidates = self._candidates[some >> 3]
            candidates &= (1 << (some & 7)).astype(np.uint8)[:, None]
            slots = (candidates.any(axis=0) & (self._group_of == group.number)).nonzero()[0]
            tests = []
            for name, needs in self._needs.items():
                rooms = np.maximum(room(name).array[some], 0)
                slots = slots[needs[slots] <= highest(rooms)]
                tests.append((needs, rooms))
            if not len(slots):
                continue
            fits = candidates[:, slots] > 0
            for needs, rooms in tests:
                fits &= rooms[:, None] >= needs[slots]
            yield from map(self._lanes.__getitem__, slots[fits.any(axis=0)].tolist())

    def _take_slot(self, lane: Lane, candidates: Array, until: WakeCondition) -> int:
        if not self._free_slots:
            self._grow()
        slot = self._free_slots.pop()
        self._lanes[slot] = lane
        self._in_use[slot] = 1
        self._candidates[:, slot] = np.packbits(candidates, bitorder="little")
        if until.level not in self._groups:
            self._groups[until.level] = _Group(next(self._group_numbers), until.needs)
        group = self._groups[until.level]
        group.add(dict(until.needs))
        self._group_of[slot] = group.number
        for name, amount in until.needs:
            if name not in self._needs:
                self._needs[name] = np.zeros(len(self._in_use), np.int64)
            self._needs[name][slot] = amount
        return slot

    def _grow(self) -> None:
        size = len(self._in_use)
        more = max(size // 2, 16)
        self._free_slots += reversed(range(size, size + more))
        self._candidates = np.pad(self._candidates, ((0, 0), (0, more)))
        self._in_use = np.pad(self._in_use, (0, more))
        self._group_of = np.pad(self._group_of, (0, more))
        self._needs = {name: np.pad(a, (0, more)) for name, a in self._needs.items() if a.any()}
