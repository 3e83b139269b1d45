"""Columns over the nodes, and the rows of them that a plugin is asked about.

A plugin writes its arithmetic once, against `Rows`. For many rows it runs on NumPy arrays. For one
row it runs on plain numbers, which is ten times quicker than NumPy on an array of one.
"""

import math
from collections.abc import Callable, Collection
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# An array with an entry for each row asked about, or one number that stands for all of them.
Values = Any


class Column:
    """One value for each node. `cells` is the same memory, for quick single reads and writes."""

    __slots__ = ("array", "cells")

    def __init__(self, array: Array) -> None:
        self.array = array
        self.cells: Any = array.data


class HasRow(Protocol):
    row: int


class Rows:
    """All rows of the node table, spare ones included."""

    __slots__ = ("size",)

    floor: Callable[[Values], Values] = staticmethod(np.floor)
    sqrt: Callable[[Values], Values] = staticmethod(np.sqrt)
    minimum: Callable[[Values, Values], Values] = staticmethod(np.minimum)
    maximum: Callable[[Values, Values], Values] = staticmethod(np.maximum)

    def __init__(self, size: int) -> None:
        self.size = size

    def read(self, column: Column) -> Values:
        return column.array

    def look_up(self, table: Column, positions: Values) -> Values:
        return table.array.take(np.asarray(positions, np.intp), mode="clip")

    def outside(self, hosts: Collection[HasRow]) -> Values:
        """True for the rows of all nodes but these."""
        mask = np.ones(self.size, bool)
        mask[[host.row for host in hosts]] = False
        return self.read(Column(mask))


class SomeRows(Rows):
    __slots__ = ("positions",)

    def __init__(self, size: int, positions: Array) -> None:
        self.size = size
        self.positions = positions

    def read(self, column: Column) -> Values:
        # Positions are always in range; "clip" only spares the slower checked loop.
        return column.array.take(self.positions, mode="clip")


class OneRow(Rows):
    __slots__ = ("row",)

    row: int

    floor = staticmethod(math.floor)
    sqrt = staticmethod(math.sqrt)
    minimum = staticmethod(lambda a, b: a if a < b else b)
    maximum = staticmethod(lambda a, b: a if a > b else b)

    def read(self, column: Column) -> Values:
        return column.cells[self.row]

    def look_up(self, table: Column, positions: Values) -> Values:
        return table.cells[positions]

    def outside(self, hosts: Collection[HasRow]) -> Values:
        return self not in hosts


def highest(values: Array) -> Any:
    """`values.max()`, at a third of the cost for arrays of this size."""
    return values.item(values.argmax())


def lowest(values: Array) -> Any:
    return values.item(values.argmin())


class Journal:
    """The rows that changed, in order. A cached result remembers its `position` here."""

    LENGTH = 1 << 16

    def __init__(self) -> None:
        self._rows = Column(np.zeros(self.LENGTH, np.intp))
        self._start = 0
        self.position = 0

    def append(self, row: int) -> None:
        used = self.position - self._start
        if used == self.LENGTH:
            used //= 2
            self._rows.array[:used] = self._rows.array[-used:]
            self._start = self.position - used
        self._rows.cells[used] = row
        self.position += 1

    def since(self, position: int) -> memoryview | None:
        """The rows changed since then, or None if every row has to be taken as changed."""
        start = self._start
        if position < start:
            return None
        rows: memoryview = self._rows.cells[position - start : self.position - start]
        return rows

    def forget(self) -> None:
        self.position += 1
        self._start = self.position
