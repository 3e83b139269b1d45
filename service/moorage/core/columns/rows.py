"""Columns over the nodes, and the rows of them that a plugin is asked about.

A plugin writes its arithmetic once, against `Rows`. For many rows it runs on NumPy arrays. For one
row it runs on plain numbers, which is ten times quicker than NumPy on an array of one.
"""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# An array with an entry for each row asked about, or one number that stands for all of them.
Values = Any


class Column:
    """One value for each node. `cells` is the same memory, for quick single reads and writes."""

    __slots__ = ("array", "cells", "follows_pods")

    def __init__(self, array: Array, follows_pods: bool = False) -> None:
        self.array = array
        self.follows_pods = follows_pods  # it is written to as pods come and go
        self.cells: Any = array.data


class Rows:
    """Some of the nodes. `read` gives a column's values for them, and plain operators work on that.

    Use `&`, `|` and `==` on the values. They may be arrays, on which `and`, `not` and `if` fail,
    or plain bools, for which `~` is wrong. A *mask*, by contrast, is always a whole array.
    """

    __slots__ = ("size",)

    size: int  # of the whole table
    # These two constants are in the form that `minimum` and `maximum` are quickest with.
    zero: Values = np.array(0.0)
    one: Values = np.array(1.0)

    floor: Callable[[Values], Values] = staticmethod(np.floor)
    sqrt: Callable[[Values], Values] = staticmethod(np.sqrt)
    minimum: Callable[[Values, Values], Values] = staticmethod(np.minimum)
    maximum: Callable[[Values, Values], Values] = staticmethod(np.maximum)

    def read(self, column: Column) -> Values:
        raise NotImplementedError

    def look_up(self, table: Column, positions: Values) -> Values:
        return table.array.take(positions.astype(np.intp, copy=False), mode="clip")

    def outside(self, nodes: Collection["OneRow"]) -> Values:
        """True for the rows of all nodes but these."""
        mask = np.ones(self.size, bool)
        mask[[node.row for node in nodes]] = False
        return self.read(Column(mask))


class AllRows(Rows):
    """The whole table, spare rows included."""

    def __init__(self, size: int) -> None:
        self.size, self.zero, self.one = size, np.zeros(size), np.ones(size)

    def read(self, column: Column) -> Values:
        return column.array


class SomeRows(Rows):
    """The rows at the given positions."""

    __slots__ = ("positions",)

    def __init__(self, size: int, positions: Array) -> None:
        self.size, self.positions = size, positions

    def read(self, column: Column) -> Values:
        return column.array[self.positions]


class Feasible(SomeRows):
    """The feasible rows, or enough of them to show all that sets one apart from another."""

    __slots__ = ("mask",)

    rint: Callable[[Values], Values] = staticmethod(np.rint)
    # This is for one number only, because the last bit of np.log differs between processors.
    log: Callable[[Values], Values] = staticmethod(math.log)
    lowest: Callable[[Values], Values] = staticmethod(lambda values: lowest(values))
    highest: Callable[[Values], Values] = staticmethod(lambda values: highest(values))

    def __init__(self, mask: Array, positions: Array | None = None) -> None:
        self.mask = mask  # over the whole table: not zero for each feasible row
        self.size = len(mask)
        self.positions = mask.nonzero()[0] if positions is None else positions

    def count(self) -> Values:
        """How many rows are feasible, shown or not."""
        return np.count_nonzero(self.mask)

    def distinct(self, codes: Values) -> Values:
        return np.count_nonzero(np.bincount(codes))

    def within(self, column: Column) -> "Feasible":
        return Feasible(self.mask * column.array, self.positions[self.read(column)])


class OneRow(Rows):
    """A single node, whose values are plain numbers."""

    __slots__ = ("row",)

    row: int

    zero, one = 0.0, 1.0

    floor = staticmethod(math.floor)
    sqrt = staticmethod(math.sqrt)
    minimum = staticmethod(lambda a, b: a if a < b else b)
    maximum = staticmethod(lambda a, b: a if a > b else b)

    def read(self, column: Column) -> Values:
        return column.cells[self.row]

    def look_up(self, table: Column, positions: Values) -> Values:
        return table.cells[positions]

    def outside(self, nodes: Collection["OneRow"]) -> Values:
        return self not in nodes


def first_of_best(totals: Array) -> int:
    """The first row with the highest total, or -1 if that is 0."""
    row = int(totals.argmax())
    return row if totals[row] else -1


def highest(values: Array) -> Any:
    """`values.max()`, at a third of the cost for arrays of this size."""
    return values.item(values.argmax())


def lowest(values: Array) -> Any:
    return values.item(values.argmin())
