"""The parked lanes that wait for some of a limit, such as a quota, to be given back."""

from collections.abc import Hashable
from typing import Generic, TypeVar

import numpy as np

from moorage.core.policy.limits import Excess
from moorage.core.scheduling.waking.slots import QueueSlots
from moorage.core.scheduling.waking.watchers import Watchers
from moorage.core.state.changes import Changes, Notes
from moorage.wire.quantity import LARGEST

_Owner = TypeVar("_Owner")


class Limited(Generic[_Owner]):
    """Like `Waiters`, it makes lanes due, and tests them only when the first one's turn comes."""

    def __init__(self, changes: Changes) -> None:
        self._by_limit: dict[Hashable, QueueSlots[tuple[_Owner, Excess]]] = {}
        self._watchers = Watchers[Hashable](changes)
        self.due: dict[Hashable, None] = {}  # the limits that have a due lane

    def add(self, owner: _Owner, excess: Excess, place: int) -> int:
        slots = self._by_limit.get(limit := _limit_of(excess))
        if slots is None:
            slots = self._by_limit[limit] = QueueSlots()
            slots.arrays["wanted"] = np.zeros(0, np.int64)
            self._watchers.add(limit, [excess.key])
        slot = slots.add((owner, excess), place)
        slots.arrays["wanted"][slot] = min(excess.wanted, LARGEST)
        return slot

    def remove(self, excess: Excess, slot: int) -> None:
        slots = self._by_limit[limit := _limit_of(excess)]
        slots.give_back(slot)
        if not slots.items:
            del self._by_limit[limit]
            self.due.pop(limit, None)
            self._watchers.remove(limit, [excess.key])

    def is_due(self, excess: Excess, slot: int) -> bool:
        return bool(self._by_limit[_limit_of(excess)].arrays["due"][slot])

    def follow(self, notes: Notes) -> None:
        for key in notes.notified:
            for limit in self._watchers.of(key):
                self._by_limit[limit].make_due(True)
                self.due[limit] = None

    def first_helped(self, before: float) -> _Owner | None:
        """A due one that is within its limit now, if one comes before that place."""
        for limit in list(self.due):
            slots = self._by_limit[limit]
            while (first := slots.first_due()) and first[0] < before:
                owner, excess = slots.items[first[1]]
                if excess.wanted <= (left := excess.left()):
                    return owner
                slots.keep_due(slots.arrays["wanted"] <= min(max(left, 0), LARGEST))
                slots.keep_due(False, first[1])
            if not first:
                del self.due[limit]
        return None


def _limit_of(excess: Excess) -> Hashable:
    return excess.key, excess.resource, excess.evicts
