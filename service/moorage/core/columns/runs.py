"""Arithmetic on arrays that have an entry for each pod, with each node's pods side by side."""

import struct
from collections.abc import Collection

import numpy as np

from moorage.core.columns.rows import Array

_SAFE_TO_ADD = 2**42  # two million of these still fit in 64 bits


def integers(values: Collection[int]) -> Array:
    """`struct` converts them in half the time that NumPy takes."""
    return np.frombuffer(struct.pack(f"{len(values)}q", *values), np.int64)


def flags(values: list[bool]) -> Array:
    return np.frombuffer(bytes(values), bool)


def exact_array(amounts: Collection[int]) -> Array:
    """An array whose sums cannot overflow: of Python's own integers, if any is huge."""
    try:
        array = integers(amounts)
        if array.min(initial=0) > -_SAFE_TO_ADD and array.max(initial=0) < _SAFE_TO_ADD:
            return array
    except struct.error:
        pass
    return np.fromiter(amounts, object, len(amounts))


class Runs:
    """The runs of equal `keys`. A method takes a value for each entry, unless it says otherwise."""

    def __init__(self, keys: Array) -> None:
        is_edge = np.ones(len(keys) + 1, bool)
        is_edge[1:-1] = keys[1:] != keys[:-1]
        edges = is_edge.nonzero()[0]
        self.starts, self.ends = edges[:-1], edges[1:]
        self.lengths = self.ends - self.starts
        self.keys = keys[self.starts]

    def spread(self, by_run: Array) -> Array:
        """For each entry, the value of its run."""
        return by_run.repeat(self.lengths)

    def sums(self, values: Array) -> Array:
        totals = np.zeros(len(values) + 1, np.result_type(values, np.int64))
        values.cumsum(out=totals[1:])  # a difference is exact even if these wrap around
        return totals[self.ends] - totals[self.starts]

    def running_sums(self, values: Array) -> Array:
        """For each entry, its value plus those before it in its run."""
        totals = values.cumsum()
        running: Array = totals - self.spread(totals[self.starts] - values[self.starts])
        return running

    def highest(self, values: Array) -> Array:
        highest: Array = np.maximum.reduceat(values, self.starts)
        return highest

    def first(self, mask: Array) -> Array:
        """For each run, the position of its first true entry, or else its end."""
        found = np.append(mask.nonzero()[0], len(mask))
        first: Array = np.minimum(found[found.searchsorted(self.starts)], self.ends)
        return first
