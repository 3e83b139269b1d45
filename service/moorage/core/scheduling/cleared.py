"""The room that each node has for a hold: soon, and once every pod that can end has ended.

Either way the marked victims are gone, and all reservations and holds are taken up.
"""

from collections.abc import Hashable, Iterable

import numpy as np

from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Array
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Pod
from moorage.core.policy.precedence import Precedence
from moorage.wire.quantity import LARGEST


class ClearedRoom(RowMemo):
    """Call `refresh` before reading, outside any transaction and after that of the holds."""

    def __init__(self, precedence: Precedence) -> None:
        super().__init__()
        self._nodes, self._holds = precedence.cluster.nodes, precedence.holds
        self._columns: dict[str, Array] = {}  # by resource: a line for each of the two
        self._staying: dict[int, frozenset[Hashable]] = {}
        self._layout = -1
        self.has_grown = False  # something that would have stayed has gone; its reader resets it

    def refresh(self) -> None:
        nodes = self._nodes
        rows = self.changed_rows(nodes)
        if rows is None:
            self._columns = {}
        # The trials of one turn can overflow the journal. If that alone counted as growth, the
        # unit would be due again after each of its turns, for ever.
        if nodes.layout != self._layout:
            self._layout, self._staying, self.has_grown = nodes.layout, {}, True
        for row in range(len(nodes.by_row)) if rows is None else rows:
            node, before = nodes.by_row[row], self._staying.pop(row, frozenset())
            staying = [*self.coming(node), *self._lasting(node)] if node else []
            if now := frozenset([(pod.key, pod.template) for pod in staying]):
                self._staying[row] = now
            self.has_grown |= not before <= now
            for name, column in self._columns.items():
                self._fill_in(name, column, row)

    def soon(self, name: str) -> Array:
        soon: Array = self._column(name)[0]
        return soon

    def cleared(self, name: str) -> Array:
        cleared: Array = self._column(name)[1]
        return cleared

    def soon_on(self, node: NodeInfo, name: str) -> int:
        """Unlike the column, this tells by how much the node would be overcommitted."""
        return node.room(name) + _sum(node.evicting.values(), name) - _sum(self.coming(node), name)

    def _column(self, name: str) -> Array:
        if name not in self._nodes.resources:
            return np.zeros((2, self._nodes.size), np.int64)
        if name not in self._columns:
            column = self._columns[name] = np.zeros((2, self._nodes.size), np.int64)
            for row in self._nodes.resources[name].allocatable.array.nonzero()[0].tolist():
                self._fill_in(name, column, row)
        return self._columns[name]

    def _fill_in(self, name: str, column: Array, row: int) -> None:
        node, soon, cleared = self._nodes.by_row[row], 0, 0
        if node and (allocatable := node.allocatable.get(name)):
            soon = self.soon_on(node, name)
            cleared = allocatable - _sum([*self.coming(node), *self._lasting(node)], name)
        column[0, row], column[1, row] = min(max(soon, 0), LARGEST), max(cleared, 0)

    def coming(self, node: NodeInfo) -> list[Pod]:
        """The pods that have reserved the node, or hold it."""
        holds = self._holds.by_node.get(node.name, ())
        return [*node.reserved.values(), *[pod for h in holds for pod in h.by_node[node.name]]]

    def _lasting(self, node: NodeInfo) -> list[Pod]:
        return [pod for pod in node.pods.values() if pod.end_us is None and not pod.evicting]


def _sum(pods: Iterable[Pod], name: str) -> int:
    return sum([pod.template.requests.amounts.get(name, 0) for pod in pods])
