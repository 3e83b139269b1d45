"""Lanes that can do nothing, and the test of which of them a change may help.

A lane wakes when a topic that it watches is stirred, or when a node is eased on which it has hope
and would now find room. The second test runs on all parked lanes at once: a matrix holds a bit of
hope for each node and lane, and a column for each resource holds what the lanes need. Waking too
often costs only time; never waking too seldom is what keeps the queue exact.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from moorage.core.changes import Topic
from moorage.core.cluster import Cluster
from moorage.core.evictable import Evictables
from moorage.core.queue import Lane
from moorage.core.rows import Array, Column, highest

NO_EVICTIONS = -(2**40)  # below every priority


class Wish(NamedTuple):
    """What a parked lane is waiting for."""

    topics: Iterable[Topic]
    hope: Array | None = None  # by row; None if no change on a node can help
    needs: Sequence[tuple[str, int]] = ()
    evicts_below: int = NO_EVICTIONS
    holder_turn: int | None = None  # if it holds a reservation


class _Spot(NamedTuple):
    slot: int | None
    topics: frozenset[Topic]
    holder_turn: int | None


class _Level:
    """The lanes that may evict below one priority, and no more than any of them needs."""

    def __init__(self, needs: Iterable[tuple[str, int]]) -> None:
        self.lanes = 0
        self.least = dict(needs)

    def add(self, needs: dict[str, int]) -> None:
        self.lanes += 1
        self.least = {name: min(n, needs[name]) for name, n in self.least.items() if name in needs}


class Parking:
    ROWS_AT_ONCE = 256

    def __init__(self, cluster: Cluster, evictables: Evictables) -> None:
        self._cluster, self._evictables = cluster, evictables
        self._spots: dict[Lane, _Spot] = {}
        self._watchers = cluster.changes.watchers
        self._lay_out()
        cluster.queue.on_emptied = self._release

    def _lay_out(self) -> None:
        nodes = self._cluster.nodes
        self._layout = nodes.layout
        self._lanes: dict[int, Lane] = {}
        self._levels: dict[int, _Level] = {}
        self._free: list[int] = []
        self._hope = np.zeros(((nodes.size + 7) // 8, 0), np.uint8)  # a byte holds eight nodes
        self._in_use = np.zeros(0, np.uint8)
        self._evicts_below = np.zeros(0, np.int64)
        self._needs: dict[str, Array] = {}

    def park(self, lane: Lane, wish: Wish) -> None:
        if self._layout != self._cluster.nodes.layout:
            self.wake_all()
        lane.parked, lane.queued_at = True, None
        slot = None if wish.hope is None else self._store(lane, wish.hope, wish)
        self._spots[lane] = spot = _Spot(slot, frozenset(wish.topics), wish.holder_turn)
        for topic in spot.topics:
            self._watchers.setdefault(topic, {})[lane] = None
        self._cluster.changes.listening = True

    def wake(self, lane: Lane) -> None:
        if lane.parked:
            self._release(lane)
            self._cluster.queue.enqueue(lane)

    def wake_all(self) -> None:
        for lane in list(self._spots):
            self.wake(lane)
        self._lay_out()

    def wake_helped(self) -> None:
        cluster, changes = self._cluster, self._cluster.changes
        if self._layout != cluster.nodes.layout:
            self.wake_all()
            return
        for gang in filter(None, map(cluster.gangs.by_key.get, changes.gangs)):
            for pod in filter(None, map(cluster.reserved.get, gang.reserved)):
                if pod.reservation:
                    cluster.announce(pod, cluster.nodes.hosts[pod.reservation.node], eased=True)
        woken = [
            lane
            for topic, seen_from in changes.stirred.items()
            for lane in self._watchers.get(topic, ())
            if (turn := self._spots[lane].holder_turn) is None or turn >= seen_from
        ]
        by_row = cluster.nodes.by_row
        for host in changes.described:
            self._hope[host.row >> 3] |= self._in_use << (host.row & 7)
        rows = [host.row for host in changes.eased if by_row[host.row] is host]
        for level in self._levels if rows else ():
            woken += self._finding_room(level, rows)
        changes.clear()
        for lane in woken:
            self.wake(lane)

    def _finding_room(self, level: int, rows: list[int]) -> Iterator[Lane]:
        nodes, evictable = self._cluster.nodes, self._evictables.below(level)

        def room(name: str) -> Column:
            return evictable.room(name) if evictable else nodes.resource(name).free

        for name, least in self._levels[level].least.items():
            cells = room(name).cells
            rows = [row for row in rows if cells[row] >= least]
        for start in range(0, len(rows), self.ROWS_AT_ONCE):
            some = np.array(rows[start : start + self.ROWS_AT_ONCE])
            hope = self._hope[some >> 3]
            hope &= (1 << (some & 7)).astype(np.uint8)[:, None]
            slots = (hope.any(axis=0) & (self._evicts_below == level)).nonzero()[0]
            tests = []
            for name, needs in self._needs.items():
                rooms = np.maximum(room(name).array[some], 0)
                slots = slots[needs[slots] <= highest(rooms)]
                tests.append((needs, rooms))
            fits = hope[:, slots] > 0
            for needs, rooms in tests if len(slots) else ():
                fits &= rooms[:, None] >= needs[slots]
            yield from map(self._lanes.__getitem__, slots[fits.any(axis=0)].tolist())

    def _store(self, lane: Lane, hope: Array, wish: Wish) -> int:
        if not self._free:
            self._grow()
        slot = self._free.pop()
        self._lanes[slot] = lane
        self._in_use[slot] = 1
        self._hope[:, slot] = np.packbits(hope, bitorder="little")
        self._evicts_below[slot] = wish.evicts_below
        self._levels.setdefault(wish.evicts_below, _Level(wish.needs)).add(dict(wish.needs))
        for name, amount in wish.needs:
            if name not in self._needs:
                self._needs[name] = np.zeros(len(self._in_use), np.int64)
            self._needs[name][slot] = amount
        return slot

    def _release(self, lane: Lane) -> None:
        lane.parked = False
        slot, topics, _ = self._spots.pop(lane)
        for topic in topics:
            del self._watchers[topic][lane]
            if not self._watchers[topic]:
                del self._watchers[topic]
        if slot is not None:
            del self._lanes[slot]
            level = self._evicts_below.item(slot)
            self._levels[level].lanes -= 1
            if not self._levels[level].lanes:
                del self._levels[level]
            self._in_use[slot] = self._hope[:, slot] = 0
            for needs in self._needs.values():
                needs[slot] = 0
            self._free.append(slot)
        if not self._spots:
            self._cluster.changes.listening = False
            self._cluster.changes.clear()

    def _grow(self) -> None:
        size = len(self._in_use)
        more = max(size // 2, 16)
        self._free += reversed(range(size, size + more))
        self._hope = np.pad(self._hope, ((0, 0), (0, more)))
        self._in_use = np.pad(self._in_use, (0, more))
        self._evicts_below = np.pad(self._evicts_below, (0, more))
        self._needs = {name: np.pad(a, (0, more)) for name, a in self._needs.items() if a.any()}
