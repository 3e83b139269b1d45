"""The nodes that refuse a shape whoever is evicted, such as those that hold one of its replicas.

No arithmetic shows that, only a search. But it holds for every size, so it is searched for once.
"""

import numpy as np

from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Array
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.context import PodContext


class Refusals(RowMemo):
    """What the NODE_PODS filters of one shape have said, with all gone that one level may evict.

    It is kept if all of the node's reservations counted, or none, and is used where the same holds.
    """

    def refresh(self, context: PodContext) -> None:
        nodes = context.cluster.nodes
        rows = self.changed_rows(nodes, context.shape.stamp)
        if rows is None:
            self._beside_all, self._beside_none = np.zeros((2, nodes.size), bool)
        for row in rows or ():
            self._beside_all[row] = self._beside_none[row] = False

    def note(self, context: PodContext, node: NodeInfo) -> None:
        counting = len(context.reservations.on(node))
        if not counting:
            self._beside_none[node.row] = True
        elif counting == len(node.reserved):
            self._beside_all[node.row] = True

    def known(self, context: PodContext) -> Array:
        """A mask of the nodes that are known to refuse the pod."""
        reservations = context.reservations
        some_count, some_do_not = reservations.reserved_rows(), reservations.ignored_rows()
        return np.where(some_count, self._beside_all & ~some_do_not, self._beside_none)
