"""Where a pod still fits once the reservations that count against it are taken up."""

import numpy as np

from moorage.core.cache.evaluate import passing
from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Array
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.context import PodContext
from moorage.core.placement.memos import memo_for
from moorage.core.state.transaction import Transaction


def fits_now(context: PodContext, node: NodeInfo) -> bool:
    """Both as things are, and with the reservations that count against the pod taken up."""
    if not context.fits(node):
        return False
    reservations = context.reservations
    if not reservations.reserved:
        return True
    reserved = reservations.on(node) + reservations.on_other_nodes(context.watches)
    if not reserved:
        return True
    with Transaction(context.cluster) as transaction:
        transaction.assume(reserved)
        return context.fits(node)


def room_beside_reservations(context: PodContext) -> Array:
    """The nodes on which the pod would still fit with the reservations taken up."""
    mask = memo_for(context, _RoomBesideReservations).refresh(context)
    if elsewhere := context.reservations.on_other_nodes(context.watches):
        with Transaction(context.cluster) as transaction:
            transaction.assume(elsewhere)
            mask = mask & passing(context.topology_filters, context.cluster.nodes.all)
    return mask


class _RoomBesideReservations(RowMemo):
    """That mask, as far as each node's own reservations and the NODE_PODS filters decide it."""

    def refresh(self, context: PodContext) -> Array:
        cluster, nodes, reservations = context.cluster, context.cluster.nodes, context.reservations
        rows = self.changed_rows(nodes, reservations.precedence.version)
        if rows is None:
            self._mask = np.ones(nodes.size, bool)
            names = {pod.reservation.node for pod in cluster.reserved.values() if pod.reservation}
            rows = {nodes.by_name[name].row for name in names}
        filters = context.size.filters + context.node_filters
        for node in filter(None, map(nodes.by_row.__getitem__, rows)):
            self._mask[node.row] = True
            if reserved := reservations.on(node):
                with Transaction(cluster) as transaction:
                    transaction.assume(reserved)
                    self._mask[node.row] = passing(filters, node)
        return self._mask
