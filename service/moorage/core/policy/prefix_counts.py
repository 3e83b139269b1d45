"""What the pods that a hold waits for add to the counts that its holder's filters read."""

from collections.abc import Callable, Iterable

import numpy as np

from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.counts import NodeCounts
from moorage.core.columns.rows import Array
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Pod
from moorage.core.state.changes import WakeKey
from moorage.core.state.cluster import Cluster

_Added = dict[WakeKey, int]


class PrefixCounts(RowMemo):
    """With these, a holder is tested without moving every pod that it watches."""

    def __init__(self, cluster: Cluster, watches: frozenset[WakeKey]) -> None:
        super().__init__()
        self._cluster, self.watches = cluster, watches
        self._going: dict[NodeCounts, Array] = {}
        self._staying: dict[int, _Added] = {}  # by row, with the pods that are coming

    def refresh(
        self, is_going: Callable[[Pod], bool], held: Callable[[NodeInfo], Iterable[Pod]]
    ) -> bool:
        """Whether the counts will be other than they would have been, once the prefix has gone."""
        nodes = self._cluster.nodes
        rows = self.changed_rows(nodes)
        has_changed = rows is None
        if rows is None:
            counts = [each for each in self.watches if isinstance(each, NodeCounts)]
            self._going = {each: np.zeros(nodes.size, np.int64) for each in counts}
            self._staying = {}
        counting = [self._cluster.occupancy.nodes_in(key) for key in self.watches]
        for row in range(len(nodes.by_row)) if rows is None else rows:
            going, staying = list[Pod](), list[Pod]()
            if node := nodes.by_row[row]:
                staying += [*node.reserved.values(), *held(node)]
                for pod in node.pods.values() if any(node in each for each in counting) else ():
                    (going if is_going(pod) else staying).append(pod)
            gone, added = self._added_by(going), self._added_by(staying)
            for key, column in self._going.items():
                column[row] = gone.get(key, 0)
            has_changed |= self._staying.pop(row, {}) != added
            if added:
                self._staying[row] = added
        return has_changed

    def going(self, but: Iterable[Pod]) -> dict[NodeCounts, Array]:
        """By row. `but` are pods of the prefix that have been taken off their nodes already."""
        going = {key: column.copy() for key, column in self._going.items()}
        for pod in but:
            for key, amount in self._added_by([pod]).items():
                if isinstance(key, NodeCounts):
                    going[key][self._cluster.nodes.by_name[pod.node].row] -= amount
        return going

    def _added_by(self, pods: list[Pod]) -> _Added:
        added: _Added = {}
        for pod in pods:
            for key, amount in self._cluster.occupancy.touched_by(pod).items():
                if key in self.watches:
                    added[key] = added.get(key, 0) + amount
        return added
