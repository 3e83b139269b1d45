"""Lanes that can do nothing, and the test of which of them a change may help.

A lane wakes when a topic that it watches is stirred, or when a node is eased on which it has hope
and would now find room. The second test runs on all parked lanes at once: a matrix holds a bit of
hope for each node and lane, and a column for each resource holds what the lanes need. Waking too
often costs only time; never waking too seldom is what keeps the queue exact.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from moorage.core.changes import Topic
from moorage.core.cluster import Cluster
from moorage.core.evictable import Evictables
from moorage.core.queue import Lane
from moorage.core.rows import Array, highest

NO_EVICTIONS = -(2**40)  # below every priority


class Wish(NamedTuple):
    """What a parked lane is waiting for."""

    topics: Iterable[Topic]
    hope: Array | None = None  # by row; None if no change on a node can help
    needs: Iterable[tuple[str, int]] = ()
    evicts_below: int = NO_EVICTIONS
    holder_turn: int | None = None  # if it holds a reservation


class _Spot(NamedTuple):
    slot: int | None
    topics: frozenset[Topic]
    holder_turn: int | None


class Parking:
    ROWS_AT_ONCE = 256

    def __init__(self, cluster: Cluster, evictables: Evictables) -> None:
        self._cluster, self._evictables = cluster, evictables
        self._spots: dict[Lane, _Spot] = {}
        self._watchers: dict[Topic, dict[Lane, None]] = {}
        self._lay_out()
        cluster.queue.on_emptied = self._release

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
        for gang in filter(None, map(cluster.gangs.get, changes.gangs)):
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
        for start in range(0, len(rows), self.ROWS_AT_ONCE):
            woken += self._finding_room(np.array(rows[start : start + self.ROWS_AT_ONCE]))
        changes.clear()
        for lane in woken:
            self.wake(lane)

    def _finding_room(self, rows: Array) -> list[Lane]:
        hope = self._hope[rows >> 3]
        hope &= (1 << (rows & 7)).astype(np.uint8)[:, None]
        slots = np.bitwise_or.reduce(hope).nonzero()[0]
        levels = self._evicts_below[slots]
        found: list[Lane] = []
        for level in np.unique(levels).tolist() if len(slots) else ():
            alike = slots[levels == level]
            evictable = self._evictables.below(level)
            tests = []
            for name, needs in self._needs.items():
                column = (
                    evictable.room(name) if evictable else self._cluster.nodes.resource(name).free
                )
                room = np.maximum(column.array[rows], 0)
                alike = alike[needs[alike] <= highest(room)]
                tests.append((needs, room))
            fits = hope[:, alike] > 0
            for needs, room in tests if len(alike) else ():
                fits &= room[:, None] >= needs[alike]
            found += [self._lanes[slot] for slot in alike[fits.any(axis=0)].tolist()]
        return found

    def _store(self, lane: Lane, hope: Array, wish: Wish) -> int:
        if not self._free:
            self._grow()
        slot = self._free.pop()
        self._lanes[slot] = lane
        self._in_use[slot] = 1
        self._hope[:, slot] = np.packbits(hope, bitorder="little")
        self._evicts_below[slot] = wish.evicts_below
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

    def _lay_out(self) -> None:
        nodes = self._cluster.nodes
        self._layout = nodes.layout
        self._lanes: dict[int, Lane] = {}
        self._free: list[int] = []
        self._hope = np.zeros(((nodes.size + 7) // 8, 0), np.uint8)  # a byte holds eight nodes
        self._in_use = np.zeros(0, np.uint8)
        self._evicts_below = np.zeros(0, np.int64)
        self._needs: dict[str, Array] = {}
