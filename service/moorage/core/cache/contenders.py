"""The few feasible nodes among which the relative scores have to be worked out.

Relative scores read little of a node: its zone, say, and how many of some pods it holds. So the
nodes fall into a few cells, in each of which all score alike, but for those that hold such pods.
Only the best of a cell, by the cached scores, can win; and with the exceptions these show every
value that there is, so the scores' ranges come out as over all the feasible nodes.
"""

from typing import Any

import numpy as np

from moorage.core.columns.counts import NodeCounts
from moorage.core.columns.rows import Array, Column, Feasible
from moorage.core.nodes.table import NodeTable


class Contenders:
    """Picks those nodes for one shape, given all that its relative scores read."""

    # Past these limits, scoring every feasible node is quicker.
    MOST_CELLS = 24
    MOST_EXCEPTIONS = 400

    def __init__(self, nodes: NodeTable, reads: set[Column | NodeCounts], total_type: Any) -> None:
        columns = frozenset(each for each in reads if isinstance(each, Column))
        self._counts = [each.by_node for each in reads if isinstance(each, NodeCounts)]
        self._cells = nodes.memo.get(
            (columns, total_type), lambda: _cells(nodes, columns, total_type)
        )

    def among(self, totals: Array) -> Feasible:
        if self._cells is None or sum(map(len, self._counts)) > self.MOST_EXCEPTIONS:
            return Feasible(totals)
        exceptions = {node.row for counts in self._counts for node in counts}
        in_cells = self._cells * totals
        # A cell with no feasible node gives row 0, which does no harm even if it is feasible.
        best = in_cells.argmax(1).tolist()
        if not exceptions.isdisjoint(best):
            in_cells[:, list(exceptions)] = 0
            best = in_cells.argmax(1).tolist()
        rows = sorted(filter(totals.data.__getitem__, exceptions.union(best)))
        return Feasible(totals, np.fromiter(rows, np.intp, len(rows)))


def _cells(nodes: NodeTable, columns: frozenset[Column], total_type: Any) -> Array | None:
    """For each cell, 1 in the rows of its nodes. None if cells would not last, or would not pay."""
    if any(column.follows_pods for column in columns):
        return None
    codes = np.zeros(nodes.size, np.intp)
    for column in columns:
        values = np.unique(column.array, return_inverse=True)[1]
        codes = np.unique(codes * nodes.size + values, return_inverse=True)[1]
    cells = np.unique(codes[nodes.present.array])
    if len(cells) > Contenders.MOST_CELLS:
        return None
    members: Array = (codes == cells[:, None]).astype(total_type)
    return members
