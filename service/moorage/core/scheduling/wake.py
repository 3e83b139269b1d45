"""What has to change before a blocked unit is worth trying again.

Waking too often costs only time. Waking too seldom would change decisions, so each condition here
has to cover every change that could help.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from moorage.core.cache.evaluate import passing
from moorage.core.columns.rows import Array, Values
from moorage.core.placement.context import PodContext
from moorage.core.placement.reclaimable import Reclaimable, Reclaimables
from moorage.core.policy.precedence import Level
from moorage.core.scheduling.unit import Unit, alike_key
from moorage.core.state.changes import ANYTHING, WakeKey, gang_wake_key, resource_wake_key
from moorage.wire.quantity import LARGEST


class WakeCondition(NamedTuple):
    """The unit wakes if a key is notified, or if it may find room on a candidate node."""

    keys: Iterable[WakeKey]
    candidate_nodes: Array | None = None  # a mask; None if no room on any node can help
    needs: Sequence[tuple[str, int]] = ()  # the least room that could be of use to it
    level: Level | None = None  # set if room that it could gain by evicting counts too
    holder_place: int | None = None  # its place in the queue, if it has a reservation


def wake_condition(
    unit: Unit, reclaimables: Reclaimables, blocked_by: Iterable[WakeKey]
) -> WakeCondition:
    reservations, nodes = unit.reservations, unit.reservations.cluster.nodes
    precedence = reservations.precedence
    if len(unit.members) < unit.needed:
        return WakeCondition([gang_wake_key(unit.gang)])
    keys = {*blocked_by, *(nodes.by_name[name] for name in unit.reserved_nodes().values())}
    kinds: dict[Hashable, list[PodContext]] = {}  # the members that room could help, by likeness
    for context in unit.members:
        keys.update(context.wake_keys())
        needs = context.size.needs
        unoffered = [name for name, _ in needs if name not in nodes.resources]
        keys.update(map(resource_wake_key, unoffered))
        if not (context.blocker or unoffered or any(amount > LARGEST for _, amount in needs)):
            kinds.setdefault(alike_key(precedence, context.pod, context.pod_class), []).append(
                context
            )
    if not kinds:
        return WakeCondition(keys)

    examples = [alike[0] for alike in kinds.values()]
    candidates = reduce(or_, map(_big_enough, examples))
    # Members are placed greedily. Unless they are all alike and pay no heed to each other, any
    # change that moves a score may lead to a placement in which enough of them fit.
    only_room_counts = len(examples) == 1 and not (
        examples[0].watches or examples[0].pod_class.per_pod_plugins
    )
    if unit.gang and not only_room_counts and _might_fit(unit, kinds.values(), reclaimables):
        keys.add(ANYTHING)
    if reservations.is_holder:  # it evicts no more for as long as its reservations stand
        place = precedence.order(reservations.head)
        return WakeCondition(keys, candidates, _least_needs(examples), holder_place=place)
    level = precedence.highest(each.level for each in examples if each.may_preempt)
    if not unit.gang and examples[0].watches:
        candidates = candidates & _open_to_topology(examples[0], reclaimables.of(level))
    return WakeCondition(keys, candidates, _least_needs(examples), level)


def _big_enough(context: PodContext) -> Array:
    """The nodes that could take the pod if they were empty."""
    nodes = context.cluster.nodes
    mask: Array = context.eligible(nodes.all)
    for name, amount in context.size.needs:
        mask = mask & (nodes.resource(name).allocatable.array >= amount)
    return mask


def _least_needs(examples: list[PodContext]) -> list[tuple[str, int]]:
    needs = [dict(each.size.needs) for each in examples]
    return [(name, min(each.get(name, 0) for each in needs)) for name in needs[0]]


def _open_to_topology(context: PodContext, reclaimable: Reclaimable | None) -> Values:
    """Until a watched count changes, only an eviction can lift a TOPOLOGY filter's refusal."""
    if context.reservations.after_evictions_on_other_nodes(context.watches):
        return True
    passed = passing(context.topology_filters, context.cluster.nodes.all)
    return passed | reclaimable.has_victim.array if reclaimable else passed


def _might_fit(unit: Unit, kinds: Collection[list[PodContext]], reclaimables: Reclaimables) -> bool:
    """False if the nodes lack room for enough members, even when each kind has them to itself."""
    cluster, precedence = unit.reservations.cluster, unit.reservations.precedence
    reclaimable = reclaimables.of(precedence.highest(alike[0].level for alike in kinds))
    places = 0.0
    for alike in kinds:
        fitting = _big_enough(alike[0]) * float(len(alike))
        for name, amount in alike[0].size.needs:
            room = reclaimable.room(name) if reclaimable else cluster.nodes.resource(name).free
            fitting = np.minimum(fitting, np.maximum(room.array, 0) // amount)
        places += min(len(alike), fitting.sum())
    return places >= unit.needed or bool(cluster.evicting)
