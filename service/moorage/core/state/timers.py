"""Everything that happens by the passing of time alone, in one heap."""

from collections.abc import Iterator
from enum import IntEnum, auto
from heapq import heappop, heappush


class TimerKind(IntEnum):
    BACKOFF = auto()  # the next of a pod's back-offs ends; the key is the pod's
    FAILED_BIND = auto()  # the oldest that counts against a node lapses; the key is the node's name
    MIN_RUNTIME = auto()  # a unit's is over; the key is its first pod's
    MAY_HOLD = auto()  # a pod has waited for long enough
    PATIENCE = auto()  # a hold's is over; the key is the name of its leaf
    DEMAND = auto()  # a leaf's is remembered no longer


class Timers:
    """At most one time for each kind and key. They follow from the state, and are not stored."""

    def __init__(self) -> None:
        self._times_us: dict[tuple[TimerKind, str], int] = {}
        # An entry that disagrees with `_times_us` has been cancelled or moved, and is skipped.
        self._heap: list[tuple[int, TimerKind, str]] = []

    def set(self, kind: TimerKind, key: str, time_us: int | None) -> None:
        """None cancels the timer."""
        if time_us is None:
            self._times_us.pop((kind, key), None)
        elif self._times_us.get((kind, key)) != time_us:
            self._times_us[kind, key] = time_us
            heappush(self._heap, (time_us, kind, key))
            if len(self._heap) > 2 * len(self._times_us) + 64:
                self._heap = sorted((time, *timer) for timer, time in self._times_us.items())

    def next_us(self) -> int | None:
        while self._heap:
            time_us, kind, key = self._heap[0]
            if self._times_us.get((kind, key)) == time_us:
                return time_us
            heappop(self._heap)
        return None

    def take_due(self, now_us: int) -> Iterator[tuple[TimerKind, str]]:
        while (time_us := self.next_us()) is not None and time_us <= now_us:
            _, kind, key = heappop(self._heap)
            del self._times_us[kind, key]
            yield kind, key
