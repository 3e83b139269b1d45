"""Which holders have to check their reservations again, after pods moved on other nodes.

A reservation stands or falls by the counts after evictions. Most moves leave those as they were: a
victim leaves, or an earlier holder binds in the domain that it reserved. Others are soon made good,
as when a displaced holder reserves the room that the first has left. So what each holder's counts
have gained and lost is added up, and it is woken only if something is left when its turn comes.

That needs an order that stays as it is. So a queued holder is here only while every reservation is
a covered one of its own leaf, and any other that comes makes it due.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.model.requests import PODS
from moorage.core.policy.reservations import Reservations
from moorage.core.scheduling.lane import Lane
from moorage.core.scheduling.waking.topologies import Topology
from moorage.core.state.changes import NODES, Changes, Move, Notes, WakeKey

_place = attrgetter("place")


class Holder(NamedTuple):
    """A parked lane that has reservations, and the counts that those rest on."""

    place: int
    lane: Lane
    reservations: Reservations
    counts: frozenset[WakeKey]
    topology: Topology | None  # the domains in which it reads them, if that is known

    @property
    def alike(self) -> Hashable:
        return self.topology, self.lane.leaf


def has_lasting_order(lane: Lane, reservations: Reservations) -> bool:
    leaf, cluster = lane.leaf, reservations.cluster
    if leaf is None:
        return True
    is_alone = leaf.reserved.get(PODS) == len(cluster.reserved) and not reservations.head.gang
    return is_alone and not cluster.ledger.books.walk_of(leaf).has_borrowers


class _Readers:
    """The holders that read one count in the same domains, in queue order."""

    MOST_DIFFERENCES = 32

    def __init__(self, first: Holder) -> None:
        self._topology, self.leaf = first.topology, first.lane.leaf
        self._units = first.reservations.cluster.ledger.units
        self.holders: list[Holder] = []
        # By a domain and a kind of pod: how many more each holder sees than when it was parked.
        self._differences: dict[Hashable, Array] = {}

    def add(self, holder: Holder) -> None:
        index = bisect_left(self.holders, holder.place, key=_place)
        self.holders.insert(index, holder)
        for like, amounts in self._differences.items():
            self._differences[like] = np.insert(amounts, index, 0)

    def remove(self, holder: Holder) -> None:
        index = self._index(holder)
        del self.holders[index]
        for like, amounts in self._differences.items():
            self._differences[like] = np.delete(amounts, index)

    def is_due(self, holder: Holder) -> bool:
        return any(amounts[self._index(holder)] for amounts in self._differences.values())

    def first_due(self) -> Holder | None:
        self._differences = {like: each for like, each in self._differences.items() if each.any()}
        firsts = [(each != 0).argmax() for each in self._differences.values()]
        return self.holders[int(min(firsts))] if firsts else None

    def follow(self, moves: list[Move] | None) -> None:
        for move in moves or ():
            pod, node, sign = move
            if (pod.reservation and not self._has_its_own_place(move)) or len(
                self._differences
            ) > self.MOST_DIFFERENCES:
                moves = None
                break
            if sign and (first := self._first_to_see(move)) < len(self.holders):
                like = (
                    self._topology.domains_of(node) if self._topology else node,
                    pod.template.rules,
                )
                if like not in self._differences:
                    self._differences[like] = np.zeros(len(self.holders), np.int32)
                self._differences[like][first:] += sign
        if moves is None:
            self._differences = {None: np.ones(len(self.holders), np.int32)}

    def _has_its_own_place(self, move: Move) -> bool:
        """A gang's reservations have the place of its first member, which may be another by now."""
        if move.pod.gang:
            return False
        if self.leaf is None or move.sign < 0:
            return True
        unit = self._units.get(move.pod.key)
        return bool(move.sign and unit and unit.leaf is self.leaf and not unit.borrowing)

    def _first_to_see(self, move: Move) -> int:
        if not move.pod.reservation:
            return 0
        if self.leaf:
            return bisect_right(self.holders, move.pod.order, key=_place)
        return bisect_left(self.holders, True, key=lambda each: each.reservations.counts(move.pod))

    def _index(self, holder: Holder) -> int:
        return self.holders.index(holder, bisect_left(self.holders, holder.place, key=_place))


class Holders:
    """All the parked holders whose filters count pods on other nodes."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._by_key: dict[WakeKey, dict[Hashable, _Readers]] = {}
        self.due: dict[_Readers, None] = {}

    def add(self, holder: Holder) -> None:
        for key in holder.counts:
            self._by_key.setdefault(key, {}).setdefault(holder.alike, _Readers(holder)).add(holder)
            self._changes.watch(key)

    def remove(self, holder: Holder) -> None:
        for key, readers in zip(holder.counts, self._readers(holder), strict=True):
            readers.remove(holder)
            if not readers.holders:
                del self._by_key[key][holder.alike]
                if not self._by_key[key]:
                    del self._by_key[key]
            self._changes.unwatch(key)

    def is_due(self, holder: Holder) -> bool:
        return any(readers.is_due(holder) for readers in self._readers(holder))

    def follow(self, notes: Notes) -> None:
        for key, moves in notes.notified.items():
            for readers in self._by_key[key].values() if key in self._by_key else ():
                # If nodes have changed too, a move's domain may no longer be that of its node.
                readers.follow(None if NODES in notes.notified else moves)
                self.due[readers] = None

    def first_helped(self, before: float) -> Lane | None:
        """A holder whose counts differ, if one comes before that place or is queued."""
        for readers in list(self.due):
            if (first := readers.first_due()) is None:
                del self.due[readers]
            elif readers.leaf or first.place < before:
                return first.lane
        return None

    def _readers(self, holder: Holder) -> Iterable[_Readers]:
        return [self._by_key[key][holder.alike] for key in holder.counts]
