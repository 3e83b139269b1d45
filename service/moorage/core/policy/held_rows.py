"""The holds as arrays, by row and by leaf, so that a thousand cost no more than a few."""

import numpy as np

from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Array
from moorage.core.model.clock import NEVER_US
from moorage.core.nodes.info import NodeInfo
from moorage.core.policy.holds import StandingHolds
from moorage.core.policy.levels import Level, outranks
from moorage.core.state.cluster import Cluster
from moorage.core.state.sharing.queue import OUTSIDE
from moorage.wire.quantity import LARGEST

NO_HOLD = 2**31  # in the place of a priority


class HeldRows(RowMemo):
    """Of several holds on a node it has only the last, so it can only rule nodes out.

    Read it outside any transaction, and once the holds know their standings.
    """

    def __init__(self, cluster: Cluster, holds: StandingHolds) -> None:
        super().__init__()
        self._cluster, self._holds = cluster, holds
        self._priorities = np.full(1, NO_HOLD)  # by the number of a leaf

    def priorities(self, count: int) -> Array:
        """For the leaves with numbers below that, the priority of each one's hold."""
        self._refresh()
        if len(self._priorities) < count:
            self._priorities = np.pad(self._priorities, (0, count), constant_values=NO_HOLD)
        return self._priorities[:count]

    def kept(self, name: str, rows: Array, level: Level, run_time_us: int) -> Array:
        """How much of each row's room a hold keeps from such a unit, perhaps more than it has."""
        self._refresh()
        if name not in self._kept:
            return np.zeros(len(rows), np.int64)
        leaf, priority, borrowing, until_us = self._terms.take(rows, 1)
        is_passed = outranks(level, leaf, priority, borrowing > 0)
        is_passed |= until_us >= min(self._cluster.now_us + run_time_us, NEVER_US)
        kept: Array = self._kept[name].take(rows) * ~is_passed
        return kept

    def _refresh(self) -> None:
        nodes, holds, tree = self._cluster.nodes, self._holds, self._cluster.ledger.tree
        rows = self.changed_rows(nodes, (nodes.memo.version, tree.version))
        leaves, holds.changed = holds.changed, {}
        if rows is None:
            self._kept: dict[str, Array] = {}
            self._terms = np.zeros((4, nodes.size), np.int64)
            self._priorities, leaves = (
                np.full(max(tree.by_number) + 1, NO_HOLD),
                dict.fromkeys(holds.by_leaf),
            )
        changed = set(filter(None, map(nodes.by_row.__getitem__, rows or ())))
        for name in leaves:
            hold, leaf = holds.by_leaf.get(name), tree.by_name.get(name)
            if leaf or not name:
                priority = hold.standing.priority if hold and hold.standing else NO_HOLD
                self._priorities[leaf.number if leaf else OUTSIDE] = priority
            changed.update(holds.nodes_of(hold) if hold else ())
        for node in changed:
            self._update(node)

    def _update(self, node: NodeInfo) -> None:
        for column in self._kept.values():
            column[node.row] = 0
        holds = self._holds.by_node.get(node.name)
        if not (holds and (standing := holds[-1].standing)):
            return
        until_us = holds[-1].terms.until_us
        terms = standing.leaf, standing.priority, standing.borrowing
        self._terms[:, node.row] = *terms, -1 if until_us is None else until_us
        for name, spare in self._holds.spare_for_others(holds[-1], node).items():
            if name not in self._kept:
                self._kept[name] = np.zeros(self._cluster.nodes.size, np.int64)
            self._kept[name][node.row] = min(max(node.room(name) - spare, 0), LARGEST)
