"""Numbered places in NumPy arrays, so that many parked lanes can be tested at once."""

from typing import Generic, TypeVar

import numpy as np

from moorage.core.columns.rows import Array

_Item = TypeVar("_Item")


class Slots(Generic[_Item]):
    """Gives each item an index into the last axis of its `arrays`, and grows them as needed."""

    def __init__(self) -> None:
        self.items: dict[int, _Item] = {}
        self.arrays: dict[str, Array] = {}
        self.length = 0
        self._free: list[int] = []

    def take(self, item: _Item) -> int:
        if not self._free:
            more = max(self.length // 2, 16)
            self._free += reversed(range(self.length, self.length + more))
            self.length += more
            for name, array in self.arrays.items():
                self.arrays[name] = np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, more)])
        slot = self._free.pop()
        self.items[slot] = item
        return slot

    def give_back(self, slot: int) -> None:
        del self.items[slot]
        self._free.append(slot)
