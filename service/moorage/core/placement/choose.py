"""Choosing a node for a pod: its class's cached totals, with all that is not cached on top."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

import numpy as np

from moorage.core.cache.classes import PodClass
from moorage.core.cache.compiled import CompiledShape
from moorage.core.cache.evaluate import passing
from moorage.core.cache.pipeline import adding
from moorage.core.columns.rows import Array, Feasible, Values, first_of_best
from moorage.core.model.clock import NEVER_US
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.masks import named
from moorage.core.placement.beside_reservations import fits_now, hold_test, room_beside_reservations
from moorage.core.placement.context import PodContext
from moorage.core.plugins.base import Filter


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
    if context.over_limit:
        return None
    if pod.required_node and context.pod_class.pipeline.honours_required_node:
        node = nodes.by_name.get(pod.required_node)
        return node if node and fits_now(context, node) else None

    filters = shape.topology_filters + context.pod_filters()
    room = partial(room_beside_reservations, context) if context.reservations.reserved else None
    best = best_of_class(context.pod_class, shape, filters, room)
    if best and context.reservations.heeds_holds:
        if best.name not in avoided and hold_test(context).allows(best):
            return best
        return best_of(context, final_totals(context) * _unheld(context), avoided)
    if avoided and best and best.name in avoided:
        # Relative scores still range over all the feasible nodes, as an explanation shows them.
        row = first_of_best(final_totals(context) * ~named(nodes, avoided))
        return best if row < 0 else nodes.by_row[row]
    return best


def best_of(
    context: PodContext, totals: Array, avoided: Collection[str], ranks: Array | None = None
) -> NodeInfo | None:
    """By these `final_totals`, the best that holds allow, of the lowest rank that has any."""
    nodes = context.cluster.nodes
    test = hold_test(context) if context.reservations.heeds_holds else None
    for left in [totals * ~named(nodes, avoided), totals] if avoided else [totals]:
        rows = left.nonzero()[0]
        for node in filter(None, map(nodes.by_row.__getitem__, _best_first(rows, totals, ranks))):
            if test is None or test.allows(node):
                return node
            if test.refuses_everywhere():
                return None
    return None


def _unheld(context: PodContext) -> Values:
    """All but some nodes that a hold is sure to refuse, which spares testing each of those."""
    pod, nodes = context.pod, context.cluster.nodes
    has_own_terms = pod.gang or pod.reservation or pod.hold or pod.start_us is not None
    if has_own_terms or context.cluster.transactions:
        return True
    held_rows, rows = context.reservations.precedence.held_rows, np.arange(nodes.size)
    unheld = nodes.present.array
    for name, amount in context.size.needs:
        kept = held_rows.kept(name, rows, context.level, pod.run_time_us or NEVER_US)
        unheld = unheld & (nodes.resource(name).free.array - amount >= kept)
    return unheld


def _best_first(rows: Array, totals: Array, ranks: Array | None) -> Iterator[int]:
    """The first nearly always will do, so the rest are sorted only if they are asked for."""
    if len(rows):
        first = rows if ranks is None else rows[ranks[rows] == ranks[rows].min()]
        yield first.item(totals[first].argmax())
        keys = [-totals[rows]] if ranks is None else [-totals[rows], ranks[rows]]
        yield from rows[np.lexsort(keys)][1:].tolist()


def best_of_class(
    pod_class: PodClass,
    shape: CompiledShape,
    filters: list[Filter],
    room: Callable[[], Array] | None = None,
) -> NodeInfo | None:
    """The class's best node of those that also pass `filters`, and are in the mask `room()`."""
    nodes = pod_class.cache.nodes
    if not (pod_class.worth_caching or filters or room or shape.relative_scores):
        found = pod_class.best_at_first_use(shape)
        if found is not None:
            return None if found < 0 else nodes.by_row[found]
    totals, row = pod_class.totals(shape)
    best = None if row < 0 else nodes.by_row[row]
    if best is None:
        return None
    # If the best node passes and nothing can displace it, the others need not be asked.
    if filters and (shape.relative_scores or room or not passing(filters, best)):
        passed = passing(filters, nodes.all)
        if passed is not True:
            totals = totals * np.asarray(passed, bool)
            row = first_of_best(totals)
    if room and row >= 0:
        totals = totals * room()
        row = first_of_best(totals)
    if shape.relative_scores and row >= 0:
        row = shape.contenders.best(totals)
    return None if row < 0 else nodes.by_row[row]


def final_totals(context: PodContext) -> Array:
    """For every row, all the scores added up, or 0 if the pod does not fit there."""
    shape, nodes = context.shape, context.cluster.nodes
    passed = passing(shape.topology_filters + context.pod_filters(), nodes.all)
    totals = context.pod_class.totals(shape)[0] * passed
    if context.reservations.reserved:
        totals = totals * room_beside_reservations(context)
    if context.over_limit:
        totals = np.zeros_like(totals)
    final: Array = totals.astype(float)
    if shape.relative_scores and totals.any():
        rows = Feasible(totals)
        final[rows.positions] = adding(shape.relative_scores, rows, final[rows.positions])
    return final
