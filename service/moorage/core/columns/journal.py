"""The list of changed rows, from which a cached result learns what to work out again."""

import numpy as np

from moorage.core.columns.rows import Array, Column


class Journal:
    """The latest rows that changed, in order. A cached result remembers its `position` here."""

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

    def unchanged(self, position: int, values: Array | None) -> dict[int, int]:
        """By row, those of the values, worked out at that position, that still hold."""
        changed = self.since(position)
        if values is None or changed is None:
            return {}
        return {row: value for row, value in enumerate(values.tolist()) if row not in changed}

    def forget(self) -> None:
        """Make every reader start over, because the rows have been renumbered."""
        self.position += 1
        self._start = self.position
