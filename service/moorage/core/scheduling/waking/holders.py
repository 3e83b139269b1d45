"""Which holders have to check their reservations again, after pods moved on other nodes.

A reservation stands or falls by the state after evictions. The commonest moves leave that state as
it was: a victim leaves, or an earlier holder binds on the node that it reserved.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from moorage.core.policy.reservations import Reservations
from moorage.core.scheduling.pending import Lane
from moorage.core.state.changes import Changes, Move, WakeKey


class Holder(NamedTuple):
    place: int  # in the queue, which no two share
    lane: Lane
    reservations: Reservations


class Holders:
    """For each count of pods that a TOPOLOGY filter watches, its holders in queue order."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._by_key: dict[WakeKey, list[Holder]] = {}

    def add(self, holder: Holder, keys: Iterable[WakeKey]) -> None:
        for key in keys:
            insort(self._by_key.setdefault(key, []), holder, key=_place)
            self._changes.watch(key)

    def remove(self, holder: Holder, keys: Iterable[WakeKey]) -> None:
        for key in keys:
            holders = self._by_key[key]
            del holders[holders.index(holder, bisect_left(holders, holder.place, key=_place))]
            if not holders:
                del self._by_key[key]
            self._changes.unwatch(key)

    def concerned(self, key: WakeKey, moves: list[Move] | None) -> Iterator[Lane]:
        """Those for whom the moves do not cancel out."""
        holders = self._by_key.get(key)
        if not holders:
            return
        # The place of a gang's reservations goes by its first member, which may be another by now.
        if moves is None or any(each.pod.gang and each.pod.reservation for each in moves):
            yield from (each.lane for each in holders)
            return
        seen_from: dict[int, list[Move]] = {}
        for move in moves:
            seen_from.setdefault(_first_to_see(holders, move), []).append(move)
        starts, net = sorted(seen_from), Counter[Hashable]()
        for start, end in zip(starts, [*starts[1:], len(holders)], strict=True):
            for pod, node, sign in seen_from[start]:
                like = node, pod.template.rules
                net[like] += sign
                if not net[like]:
                    del net[like]
            if net:
                yield from (each.lane for each in holders[start:end])


def _first_to_see(holders: list[Holder], move: Move) -> int:
    if not move.pod.reservation:
        return 0
    return bisect_left(holders, True, key=lambda each: each.reservations.counts(move.pod))


def _place(holder: Holder) -> int:
    return holder.place
