"""Parked lanes whose order keeps changing, as that of queued lanes does.

Each lane's leaf, coverage and place are kept in arrays, from which the first due one is found.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.model.requests import Amounts
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.pods.pod import Pod
from moorage.core.policy.levels import Turn, turn_of
from moorage.core.policy.precedence import Precedence
from moorage.core.policy.queue_limits import Overrun
from moorage.core.scheduling.lane import Lane
from moorage.core.scheduling.waking.waiters import Waiters
from moorage.core.scheduling.waking.wanted import RoomWanted
from moorage.core.state.sharing.estimates import CLOSE_RANKS
from moorage.core.state.sharing.queue import OUTSIDE, Limits, Queue
from moorage.core.state.sharing.units import Ask
from moorage.core.state.sharing.waiting import ask_of, is_covered, total_of
from moorage.wire.quantity import LARGEST

_TOP_BIT, _CLOSE = np.uint64(63), np.uint64(CLOSE_RANKS)


class _Asking(NamedTuple):
    leaf: Queue
    ask: Ask
    total: Amounts


class FairWaiters(Waiters[Lane]):
    """A subclass says what makes a lane due, and how it is tested."""

    def __init__(self, precedence: Precedence, reclaimables: Reclaimables) -> None:
        cluster = precedence.cluster
        super().__init__(cluster.nodes, cluster.changes, reclaimables)
        self._precedence, self._cluster, self._ledger = precedence, cluster, cluster.ledger
        self._arrays.update(leaf=np.zeros(0, np.intp), borrowing=np.zeros(0, bool))
        self._asking: dict[int, _Asking] = {}  # by slot, for the queued lanes
        self._by_leaf: dict[Queue, dict[Ask, dict[int, None]]] = {}  # the same slots
        self._totals: dict[str, Array] = {}  # by slot, for the resources that limits have refused
        self._leaf_count = 1  # more than the number of any of their leaves

    def add(self, owner: Lane, wanted: RoomWanted, place: int) -> int:
        slot, leaf, pod = super().add(owner, wanted, place), owner.leaf, wanted.reservations.head
        self._arrays["leaf"][slot] = self._arrays["borrowing"][slot] = 0
        if leaf:
            ask = ask_of(self._ledger, pod, self._ledger.assignments[pod.key].priority)
            self._asking[slot] = _Asking(leaf, ask, total := total_of(self._ledger, pod))
            self._by_leaf.setdefault(leaf, {}).setdefault(ask, {})[slot] = None
            self._arrays["leaf"][slot] = leaf.number
            self._arrays["borrowing"][slot] = not is_covered(self._ledger, leaf, ask)
            self._leaf_count = max(self._leaf_count, leaf.number + 1)
            self._note_leaf(leaf)
            for name, column in self._totals.items():
                if slot < len(column):
                    column[slot] = min(total.get(name, 0), LARGEST)
        return slot

    def remove(self, slot: int) -> None:
        super().remove(slot)
        if asking := self._asking.pop(slot, None):
            by_ask = self._by_leaf[asking.leaf]
            del by_ask[asking.ask][slot]
            if not by_ask[asking.ask]:
                del by_ask[asking.ask]
                if not by_ask:
                    del self._by_leaf[asking.leaf]

    def follow_leaves(self, leaves: Iterable[Queue]) -> None:
        """They have just been settled."""
        is_borrowing = self._arrays["borrowing"].data
        for leaf in filter(self._by_leaf.__contains__, leaves):
            self._note_leaf(leaf)
            left_at: dict[int, Amounts] = {}
            for ask, slots in self._by_leaf[leaf].items():
                covered = is_covered(self._ledger, leaf, ask, left_at)
                for slot in slots:
                    if is_borrowing[slot] != covered:
                        break
                    is_borrowing[slot] = not covered
                    self._turned_over(slot, covered)

    def first_to_act(self, before: Turn | None) -> tuple[Turn, Lane] | None:
        """The first due one that may act, if it comes before that turn. It stays due."""
        while (slot := self._first_due()) is not None:
            lane, asking = self._slots.items[slot][0], self._asking.get(slot)
            if (place := lane.first()) != self._slots.place_of(slot):  # its first pod has left
                self._slots.move(slot, place)
                continue
            is_borrowing = self._arrays["borrowing"].item(slot)
            turn = turn_of(self._ledger, asking.leaf if asking else None, is_borrowing, place)
            if before and not turn < before:
                return None
            if self._may_act(slot, self._cluster.pods[lane.pods[place]]):
                return turn, lane
            self._slots.keep_due(False, slot)
        self._rest()
        return None

    def _note_leaf(self, leaf: Queue) -> None:
        """It has been settled, or has a new lane here."""

    def _turned_over(self, slot: int, covered: bool) -> None:
        """The lane was borrowing and is covered, or the reverse."""

    def _may_act(self, slot: int, pod: Pod) -> bool:
        """If it may not, this also rules out such other lanes as that shows to have no chance."""
        raise NotImplementedError

    def _first_due(self) -> int | None:
        arrays = self._arrays
        due = arrays["due"].nonzero()[0]
        if len(due) > 1:
            ranks = self._ledger.estimates.ranks().take(arrays["leaf"].take(due))
            ranks |= arrays["borrowing"].take(due).astype(np.uint64) << _TOP_BIT
            due = due.take((ranks <= ranks[ranks.argmin()] + _CLOSE).nonzero()[0])
        if len(due) > 1 and ((leaves := arrays["leaf"].take(due)) != leaves[0]).any():
            due = due.take(self._least_loaded(leaves).nonzero()[0])
        return None if not len(due) else due.item() if len(due) == 1 else self._slots.first_of(due)

    def _least_loaded(self, leaves: Array) -> Array:
        """A mask of those numbers. Many leaves may tie, so only one of each kind is asked."""
        ledger = self._ledger
        kinds = ledger.estimates.kinds.take(leaves)
        is_first: Array = kinds == kinds[0]
        if is_first.all():
            return is_first
        _, firsts, inverse = np.unique(kinds, return_index=True, return_inverse=True)
        loads = [ledger.load_of(ledger.tree.by_number[each]) for each in leaves[firsts].tolist()]
        is_least: Array = np.array(list(map(min(loads).__eq__, loads)))[inverse]
        return is_least

    def _limits_of(self, asking: _Asking) -> Limits:
        pool, limited = self._ledger.pool, asking.leaf.limited
        return limited if pool.limit.keys().isdisjoint(asking.total) else (*limited, pool)

    def _under(self, queues: Iterable[Queue]) -> Array:
        """A mask of the slots of the lanes in or below any of them."""
        is_under = np.zeros(self._leaf_count, bool)
        for queue in queues:
            numbers = self._ledger.tree.leaves_under(queue)
            is_under[numbers[: numbers.searchsorted(len(is_under))]] = True
        under: Array = is_under.take(self._arrays["leaf"])
        return under

    def _passing_too(self, overrun: Overrun) -> Array:
        """A mask of the slots of the lanes that ask for more than that limit leaves."""
        name, length = overrun.resource, self._slots.length
        if len(self._totals.get(name, ())) < length:
            if len(self._totals) >= self.MOST_RESOURCES:
                self._totals.clear()
            column = self._totals[name] = np.zeros(length, np.int64)
            column[list(self._asking)] = [
                min(each.total.get(name, 0), LARGEST) for each in self._asking.values()
            ]
        is_more = self._totals[name] > min(max(overrun.left, 0), LARGEST)
        is_pool = overrun.queue is self._ledger.pool
        passing: Array = is_more & (
            self._arrays["leaf"] != OUTSIDE if is_pool else self._under([overrun.queue])
        )
        return passing
