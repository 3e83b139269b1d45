"""Where a pod still fits once the reservations that count against it are taken up."""

import numpy as np

from moorage.core.cache.evaluate import passing
from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Array, Values
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.beside_holds import HoldTest
from moorage.core.placement.context import PodContext
from moorage.core.placement.memos import memo_for
from moorage.core.plugins.base import Filter, Scope
from moorage.core.state.transaction import Transaction


def fits_now(context: PodContext, node: NodeInfo) -> bool:
    """Both as things are, and with the reservations that count against the pod taken up."""
    if not context.may_take(node):
        return False
    reservations = context.reservations
    if reservations.heeds_holds and not hold_test(context).allows(node):
        return False
    if not reservations.reserved:
        return True
    reserved = reservations.on(node)
    if not (reserved or context.watches):
        return True
    with Transaction(context.cluster) as transaction:
        transaction.assume(reserved)
        reservations.assume_watched(
            transaction, context.watches, after_evictions=False, but_on=[node]
        )
        return context.fits(node)


def hold_test(context: PodContext) -> HoldTest:
    return HoldTest(context, may_backfill=not context.reservations.victims_are_gone)


def room_beside_reservations(context: PodContext) -> Array:
    """Of the nodes on which the pod fits, those where it still would with them taken up."""
    mask = memo_for(context, _RoomBesideReservations).refresh(context)
    if context.watches:
        with Transaction(context.cluster) as transaction:
            if context.reservations.assume_watched(
                transaction, context.watches, after_evictions=False
            ):
                mask = mask & passing(context.topology_filters, context.cluster.nodes.all)
    return mask


def passes_beside_reservations(context: PodContext, each: Filter, asked: Array) -> Values:
    """One filter's verdict with the reservations taken up. It holds for the rows of that mask."""
    nodes, reservations = context.cluster.nodes, context.reservations
    for room_filter, (name, amount) in zip(context.size.filters, context.size.needs, strict=True):
        if each is room_filter:
            return nodes.resource(name).free.array - reservations.taken(name) >= amount
    with Transaction(context.cluster) as transaction:
        if each.scope is Scope.TOPOLOGY:
            reservations.assume_watched(transaction, frozenset(each.watches), after_evictions=False)
        elif each.scope is Scope.NODE_PODS:
            for node in nodes.at(asked & reservations.reserved_rows()):
                transaction.assume(reservations.on(node))
        return each.passes(nodes.all)


class _RoomBesideReservations(RowMemo):
    """That mask, as far as each node's own reservations and the NODE_PODS filters decide it."""

    FEW_ROWS = 8  # up to this many are quicker one at a time
    _mask: Array

    def refresh(self, context: PodContext) -> Array:
        cluster, nodes, reservations = context.cluster, context.cluster.nodes, context.reservations
        filters = context.size.filters + context.node_filters
        rows = self.changed_rows(nodes, reservations.precedence.version)
        if rows is None or len(rows) > 4 * self.FEW_ROWS:
            self._mask = nodes.present.array & passing(filters, nodes.all)
            if np.count_nonzero(self._mask) <= self.FEW_ROWS:
                rows = set(self._mask.nonzero()[0].tolist())
            else:
                rows = set()
                for each in filters:
                    self._mask &= passes_beside_reservations(context, each, self._mask)
        for node in filter(None, map(nodes.by_row.__getitem__, rows)):
            self._mask[node.row] = True
            if reserved := reservations.on(node):
                with Transaction(cluster) as transaction:
                    transaction.assume(reserved)
                    self._mask[node.row] = passing(filters, node)
        return self._mask
