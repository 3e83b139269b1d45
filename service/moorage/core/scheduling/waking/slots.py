"""Numbered places in NumPy arrays, so that many parked lanes can be tested at once."""

from typing import Generic, TypeVar

import numpy as np

from moorage.core.columns.rows import Array, Values, lowest

_Item = TypeVar("_Item")
_LOW_BITS = 62  # a place in the queue is too large for one int64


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
                added = np.zeros((*array.shape[:-1], more), array.dtype)
                self.arrays[name] = np.concatenate([array, added], axis=-1)
        slot = self._free.pop()
        self.items[slot] = item
        return slot

    def give_back(self, slot: int) -> None:
        del self.items[slot]
        self._free.append(slot)


class QueueSlots(Slots[_Item]):
    """Each item has a place in the queue, and may be *due*: a change may have helped it."""

    def __init__(self) -> None:
        super().__init__()
        self.arrays.update({name: np.zeros(0, bool) for name in ("used", "due")})
        self.arrays.update({name: np.zeros(0, np.int64) for name in ("high", "low")})
        self._first: tuple[int, int] | None = None

    def add(self, item: _Item, place: int) -> int:
        slot = self.take(item)
        self.arrays["used"][slot] = True
        self.move(slot, place)
        return slot

    def move(self, slot: int, place: int) -> None:
        self.arrays["high"][slot], self.arrays["low"][slot] = divmod(place, 1 << _LOW_BITS)
        if self.arrays["due"][slot]:
            self._first = None

    def give_back(self, slot: int) -> None:
        if self.arrays["due"][slot]:
            self._first = None
        self.arrays["used"][slot] = self.arrays["due"][slot] = False
        super().give_back(slot)

    def make_due(self, mask: Values) -> None:
        self.arrays["due"] |= self.arrays["used"] & mask
        self._first = None

    def keep_due(self, mask: Values, slots: Array | int | slice = slice(None)) -> None:
        """Of those slots, only the ones in the mask stay due."""
        self.arrays["due"][slots] &= mask
        self._first = None

    def first_due(self) -> tuple[int, int] | None:
        """Its place and its slot."""
        if self._first is None and len(due := self.arrays["due"].nonzero()[0]):
            slot = self.first_of(due)
            self._first = self.place_of(slot), slot
        return self._first

    def first_of(self, slots: Array) -> int:
        highs = self.arrays["high"][slots]
        slots = slots[highs == lowest(highs)]
        first: int = slots.item(self.arrays["low"][slots].argmin())
        return first

    def place_of(self, slot: int) -> int:
        place: int = (self.arrays["high"].item(slot) << _LOW_BITS) + self.arrays["low"].item(slot)
        return place
