"""The few feasible nodes among which the relative scores have to be worked out.

Relative scores read little of a node: its zone, say, and how many of some pods it holds. So the
nodes fall into a few cells, in each of which all score alike, but for those that hold such pods.
Only the best of a cell, by the cached scores, can win; and with the exceptions these show every
value that there is, so the scores' ranges come out as over all the feasible nodes.
"""

from typing import Any

import numpy as np

from moorage.core.cache.pipeline import Weighted, adding
from moorage.core.columns.counts import NodeCounts
from moorage.core.columns.recording import RecordedFeasible, record
from moorage.core.columns.rows import Array, Column, Feasible
from moorage.core.nodes.table import NodeTable
from moorage.core.plugins.base import RelativeScore


class Contenders:
    """Picks those nodes for one shape, by all that its relative scores read, and scores them."""

    # Past these limits, scoring every feasible node is quicker.
    MOST_CELLS = 24
    MOST_EXCEPTIONS = 400

    def __init__(
        self, nodes: NodeTable, scores: list[Weighted[RelativeScore]], total_type: Any
    ) -> None:
        self._scores, self._record = scores, None
        if total_type == np.uint16 and all(score.recordable for _, _, score in scores):
            self._record = record(lambda: adding(scores, RecordedFeasible(), 0.0))
            nodes.memo.charge(self._record.nbytes if self._record else 0)
        reads = {each for _, _, score in scores for each in score.reads}
        columns = frozenset(each for each in reads if isinstance(each, Column))
        self._counts = [each.by_node for each in reads if isinstance(each, NodeCounts)]
        self._cells = nodes.memo.get(
            (columns, total_type), lambda: _cells(nodes, columns, total_type)
        )

    def best(self, totals: Array) -> int:
        """The first row whose total is highest with the relative scores, or -1 if all are 0."""
        cells = self._cells if sum(map(len, self._counts)) <= self.MOST_EXCEPTIONS else None
        counts = () if cells is None else self._counts
        exceptions = [node.row for each in counts for node in each]
        if self._record:
            return self._record.choose(totals, cells, exceptions)
        rows = Feasible(totals) if cells is None else _among(totals, cells, set(exceptions))
        if len(rows.positions) <= 1:
            return int(rows.positions[0]) if len(rows.positions) else -1
        finished = adding(self._scores, rows, totals[rows.positions].astype(float))
        return int(rows.positions[finished.argmax()])


def _among(totals: Array, cells: Array, exceptions: set[int]) -> Feasible:
    in_cells = cells * totals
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
