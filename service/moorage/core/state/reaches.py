"""Which nodes lie within each of many reaches, kept up to date as either changes."""

from array import array

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.model.label_indexes import SelectorIndex
from moorage.core.model.selectors import Selector
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.state.storage_topology import Reach, nodes_within


class Reaches:
    """Numbers the distinct reaches in use, and keeps a *pair* for each node within each.

    The volumes of one node or of one zone share a reach, so there are about as many pairs as nodes.
    """

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._numbers: dict[Reach, int] = {}
        self.by_number: list[Reach] = []
        self._uses: list[int] = []
        self._spare_numbers: list[int] = []
        self._selectors: SelectorIndex[tuple[Selector, int]] = SelectorIndex()
        self._pairs = array("i")  # a reach's number and then a row, for each
        self._layout, self._by_row = nodes.layout, nodes.by_row

    def use(self, reach: Reach) -> int:
        """The reach's number, which stands for it until each use has been released."""
        number = self._numbers.get(reach)
        if number is None:
            if not self._spare_numbers:
                self._spare_numbers.append(len(self._uses))
                self._uses.append(0)
                self.by_number.append(reach)
            number = self._numbers[reach] = self._spare_numbers.pop()
            self.by_number[number] = reach
            for selector in reach:
                self._selectors.add(selector, (selector, number))
            for row in nodes_within(self._nodes, reach).nonzero()[0].tolist():
                self._pairs.extend((number, row))
        self._uses[number] += 1
        return number

    def release(self, number: int) -> None:
        self._uses[number] -= 1
        if not self._uses[number]:
            reach, self.by_number[number] = self.by_number[number], frozenset()
            del self._numbers[reach]
            self._spare_numbers.append(number)
            for selector in reach:
                self._selectors.remove(selector, (selector, number))
            numbers, rows = self.pairs()
            self._set_pairs(numbers[numbers != number], rows[numbers != number])

    def pairs(self) -> tuple[Array, Array]:
        """The number of each pair's reach, and its row."""
        both = np.array(self._pairs, np.intp)
        return both[::2], both[1::2]

    def follow(self, old_row: int | None, node: NodeInfo | None) -> bool:
        """Take in a node's arrival, change or deletion. Returns whether its reaches are others."""
        old_by_row, self._by_row = self._by_row, self._nodes.by_row
        old_layout, self._layout = self._layout, self._nodes.layout
        if not self._numbers:
            return False
        numbers, rows = self.pairs()
        its_own = rows == old_row if old_row is not None else np.zeros(len(rows), bool)
        before, after = set(numbers[its_own].tolist()), self._around(node) if node else set()
        numbers, rows = numbers[~its_own], rows[~its_own]
        if old_layout != self._layout:
            rows = np.array([each.row if each else -1 for each in old_by_row], np.intp)[rows]
        self._set_pairs(numbers, rows)
        if node:
            self._pairs.extend([each for number in sorted(after) for each in (number, node.row)])
        return before != after

    def contents(self) -> object:
        """For audits: all that it holds, without the numbers and rows that depend on the past."""
        numbers, rows = (each.tolist() for each in self.pairs())
        nodes = [self._nodes.by_row[row] for row in rows]
        pairs = {(self.by_number[n], node) for n, node in zip(numbers, nodes, strict=True)}
        uses = {reach: self._uses[number] for reach, number in self._numbers.items()}
        return uses, len(rows), {(reach, node and node.name) for reach, node in pairs}

    def _around(self, node: NodeInfo) -> set[int]:
        candidates = self._selectors.candidates(node.labels)
        return {number for selector, number in candidates if selector.matches(node.labels)}

    def _set_pairs(self, numbers: Array, rows: Array) -> None:
        self._pairs = array("i", np.column_stack((numbers, rows)).astype(np.intc).tobytes())
