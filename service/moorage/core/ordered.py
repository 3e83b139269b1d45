"""A set of pods that is worked through in order, over as many cycles as that takes."""

from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from typing import Generic, TypeVar

Rank = TypeVar("Rank", int, tuple[int, int])


class OrderedKeys(Generic[Rank]):
    """Sorting 150,000 pods afresh would use up the time of every cycle, so a heap is kept."""

    def __init__(self) -> None:
        self._unsorted: dict[str, Rank] = {}  # most leave before anyone asks for their order
        self._sorted: dict[str, Rank] = {}
        self._heap: list[tuple[Rank, str]] = []  # those that left linger

    def __bool__(self) -> bool:
        return bool(self._unsorted or self._sorted)

    def add(self, key: str, rank: Rank) -> None:
        if self._sorted.get(key) != rank:
            self._sorted.pop(key, None)
            self._unsorted[key] = rank

    def discard(self, key: str) -> None:
        if self._unsorted.pop(key, None) is None:
            self._sorted.pop(key, None)

    def in_order(self) -> Iterator[str]:
        """Lowest rank first. A key stays until it is discarded, and one added meanwhile waits."""
        if len(self._heap) > 2 * len(self._sorted):
            self._heap = [(rank, key) for key, rank in self._sorted.items()]
            heapify(self._heap)
        for key, rank in self._unsorted.items():
            heappush(self._heap, (rank, key))
        self._sorted.update(self._unsorted)
        self._unsorted = {}
        while self._heap:
            rank, key = heappop(self._heap)
            if self._sorted.get(key) == rank:
                self._unsorted[key] = self._sorted.pop(key)
                yield key
