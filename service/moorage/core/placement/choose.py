"""Choosing a node for a pod: its class's cached totals, with all that is not cached on top."""

from collections.abc import Collection

from moorage.core.cache.compiled import CompiledShape
from moorage.core.cache.evaluate import adding, passing
from moorage.core.columns.rows import Array, Feasible
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.masks import named
from moorage.core.nodes.table import NodeTable
from moorage.core.placement.beside_reservations import fits_now, room_beside_reservations
from moorage.core.placement.context import PodContext


def intended_or_best_node(context: PodContext, avoided: Collection[str]) -> NodeInfo | None:
    """The intended node is tried first, though not before a node that need not be avoided."""
    node = context.cluster.nodes.by_name.get(context.pod.intended_node)
    if node is None or not fits_now(context, node):
        return best_node(context, avoided)
    best = best_node(context, avoided) if node.name in avoided else None
    return best if best and best.name not in avoided else node


def best_node(context: PodContext, avoided: Collection[str]) -> NodeInfo | None:
    """The node with the highest score of those on which the pod fits. Of equals, the oldest.

    A node that is named in `avoided` is chosen only if the pod fits on no other.
    """
    pod, shape, nodes = context.pod, context.shape, context.cluster.nodes
    if pod.required_node and context.pod_class.pipeline.honours_required_node:
        node = nodes.by_name.get(pod.required_node)
        return node if node and fits_now(context, node) else None

    totals = context.pod_class.totals(shape, context.size)
    best = _first_of_best(nodes, totals)
    if best is None:
        return None
    reserved = context.reservations.reserved
    if shape.topology_filters or context.per_pod_stages:
        filters = shape.topology_filters + context.pod_filters()
        # If the best node passes and nothing can displace it, the others need not be asked.
        if shape.relative_scores or reserved or avoided or not passing(filters, best):
            passed = passing(filters, nodes.all)
            totals = totals if passed is True else totals * passed
            best = _first_of_best(nodes, totals)
    if reserved and best:
        totals = totals * room_beside_reservations(context)
        best = _first_of_best(nodes, totals)
    if shape.relative_scores and best:
        best = nodes.by_row[_best_with_relative_scores(shape, totals)]
    if avoided and best and best.name in avoided:
        # Relative scores still range over all the feasible nodes, as an explanation shows them.
        return _first_of_best(nodes, final_totals(context) * ~named(nodes, avoided)) or best
    return best


def final_totals(context: PodContext) -> Array:
    """For every row, all the scores added up, or 0 if the pod does not fit there."""
    shape, nodes = context.shape, context.cluster.nodes
    passed = passing(shape.topology_filters + context.pod_filters(), nodes.all)
    totals = context.pod_class.totals(shape, context.size) * passed
    if context.reservations.reserved:
        totals = totals * room_beside_reservations(context)
    final: Array = totals.astype(float)
    if shape.relative_scores and totals.any():
        rows = Feasible(totals)
        final[rows.positions] = adding(shape.relative_scores, rows, final[rows.positions])
    return final


def _first_of_best(nodes: NodeTable, totals: Array) -> NodeInfo | None:
    row = totals.argmax()
    return nodes.by_row[row] if totals[row] else None


def _best_with_relative_scores(shape: CompiledShape, totals: Array) -> int:
    rows = shape.contenders.among(totals)
    if len(rows.positions) == 1:
        return int(rows.positions[0])
    finished = adding(shape.relative_scores, rows, totals[rows.positions].astype(float))
    return int(rows.positions[finished.argmax()])
