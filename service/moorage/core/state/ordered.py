"""A set of pods that is worked through in order, over as many cycles as that takes."""

from collections.abc import Callable, Iterator, Mapping
from heapq import heapify, heappop, heappush
from typing import Generic, TypeVar

from moorage.core.pods.pod import Pod

Rank = TypeVar("Rank", int, tuple[int, int])


class OrderedKeys(Generic[Rank]):
    """Sorting 150,000 pods afresh would use up the time of every cycle, so a heap is kept.

    A pod's rank must not change between its `add` and its `discard`.
    """

    def __init__(self, pods: Mapping[str, Pod], rank_of: Callable[[Pod], Rank]) -> None:
        self._pods = pods
        self._rank_of: Callable[[Pod], Rank] = rank_of
        self._unsorted: set[str] = set()  # most leave before anyone asks for their order
        self._sorted: dict[str, Rank] = {}
        self._heap: list[tuple[Rank, str]] = []  # entries of keys that have left are skipped

    def __len__(self) -> int:
        return len(self._unsorted) + len(self._sorted)

    def add(self, key: str) -> None:
        if key not in self._sorted:
            self._unsorted.add(key)

    def discard(self, key: str) -> None:
        if key in self._sorted:
            del self._sorted[key]
        else:
            self._unsorted.discard(key)

    def ranks(self) -> dict[str, Rank]:
        return {key: self._rank_of(self._pods[key]) for key in self._unsorted} | self._sorted

    def in_order(self) -> Iterator[str]:
        """Lowest rank first. A key stays until it is discarded, and one added meanwhile waits."""
        if len(self._heap) > 2 * len(self._sorted):
            self._heap = [(rank, key) for key, rank in self._sorted.items()]
            heapify(self._heap)
        for key in self._unsorted:
            self._sorted[key] = rank = self._rank_of(self._pods[key])
            heappush(self._heap, (rank, key))
        self._unsorted = set()
        while self._heap:
            rank, key = heappop(self._heap)
            if self._sorted.get(key) == rank:
                del self._sorted[key]
                self._unsorted.add(key)
                yield key
