"""Figures over the columns of a chart. A column keeps the highest value of its stretch of log."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from moorage.core.load_views import Load
from moorage.replay.history import Moment

Owner = str | None  # a queue, "" for the pool's resources, or None for its counts
Key = tuple[Owner, str]
WAITING: Key = (None, "waiting")
PREEMPTIONS: Key = (None, "preemptions")


class Peak(NamedTuple):
    value: float
    out_of: float | None
    moment: Moment | None  # when it was first reached; None is the end of the column


class Lanes:
    """One list of peaks for each key. The last column is open until it is closed."""

    def __init__(self) -> None:
        self._closed: dict[Key, list[Peak | None]] = {}
        self._open: dict[Key, Peak] = {}
        self._count = 0

    def note(self, key: Key, load: Load, moment: Moment) -> None:
        known = self._open.get(key)
        if known is None or load.used > known.value:
            self._open[key] = Peak(*load, moment)

    def count_preemption(self, moment: Moment) -> None:
        count, _, first = self._open.get(PREEMPTIONS, Peak(0, None, moment))
        self._open[PREEMPTIONS] = Peak(count + 1, None, first)

    def close(self, at_end: Iterable[tuple[Key, Load]]) -> None:
        last = self._last_column(at_end)
        for key in last.keys() | self._closed.keys():
            peaks = self._closed.get(key) or self._closed.setdefault(key, [None] * self._count)
            peak = last.get(key)
            # A thousand idle queues would otherwise each have a new tuple in every column.
            peaks.append(peaks[-1] if peaks and peaks[-1] == peak else peak)
        self._open, self._count = {}, self._count + 1

    def halve(self, ends: Sequence[Moment]) -> None:
        """Join the columns in pairs. There has to be an even number, with these ends."""
        for key, peaks in self._closed.items():
            pairs = zip(peaks[::2], peaks[1::2], ends[::2], strict=True)
            self._closed[key] = [_joined(key, *each) for each in pairs]
        self._count //= 2

    def drop(self, count: int) -> None:
        """The first so many columns, and each key that has nothing in the others."""
        kept = ((key, peaks[count:]) for key, peaks in self._closed.items())
        self._closed = {key: peaks for key, peaks in kept if any(peaks)}
        self._count -= count

    def of(
        self, owner: Owner, at_end: Iterable[tuple[Key, Load]] | None
    ) -> dict[str, list[Peak | None]]:
        """By the second part of the key. With `at_end`, the open column is included."""
        last = {} if at_end is None else self._last_column(at_end)
        return {
            key[1]: self._closed.get(key, [None] * self._count)
            + ([] if at_end is None else [last.get(key)])
            for key in last.keys() | self._closed.keys()
            if key[0] == owner
        }

    def _last_column(self, at_end: Iterable[tuple[Key, Load]]) -> dict[Key, Peak]:
        column = dict(self._open)
        for key, load in at_end:
            noted, before = column.get(key), self._closed.get(key, [None])[-1]
            is_steady = noted and before and noted[:2] == before[:2] == load
            if not noted or load.used > noted.value or is_steady:
                column[key] = Peak(*load, None)
        return column


def _joined(key: Key, earlier: Peak | None, later: Peak | None, middle: Moment) -> Peak | None:
    if earlier and later and key == PREEMPTIONS:
        return earlier._replace(value=earlier.value + later.value)
    if not earlier or earlier is later or (later and later.value > earlier.value):
        return later
    return earlier._replace(moment=earlier.moment or middle)
