"""What has to change before a blocked unit is worth trying again.

Waking too often costs only time. Waking too seldom would change decisions, so each condition here
has to cover every change that could help.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence

import msgspec
import numpy as np

from moorage.core.cache.evaluate import passing
from moorage.core.columns.rows import Array, Values
from moorage.core.placement.context import PodContext
from moorage.core.placement.reclaimable import Reclaimable, Reclaimables
from moorage.core.policy.precedence import Level
from moorage.core.scheduling.unit import Unit, alike_key
from moorage.core.state.changes import ANYTHING, WakeKey, gang_wake_key, resource_wake_key
from moorage.wire.quantity import LARGEST


class WakeCondition(msgspec.Struct):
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
    keys, by_likeness = set(blocked_by), dict[Hashable, list[PodContext]]()
    for member in unit.members:
        likeness = alike_key(precedence, member.pod, member.pod_class)
        by_likeness.setdefault(likeness, []).append(member)
        if reservation := member.pod.reservation:
            keys.add(nodes.by_name[reservation.node])
    groups = []  # each a list of members that are alike, and that room could help
    for alike in by_likeness.values():
        reservations.cluster.in_hand = alike[0].pod
        keys.update(alike[0].wake_keys())
        if _room_could_help(alike[0], keys):
            groups.append(alike)
    if not groups:
        return WakeCondition(keys)

    first = groups[0][0]
    candidates, needs = _big_enough(first), first.size.needs
    for alike in groups[1:]:
        candidates = candidates | _big_enough(alike[0])
        its_needs = dict(alike[0].size.needs)
        needs = [(name, min(amount, its_needs.get(name, 0))) for name, amount in needs]
    # Members are placed greedily. Unless they are all alike and pay no heed to each other, any
    # change that moves a score may lead to a placement in which enough of them fit.
    only_room_counts = len(groups) == 1 and not (first.watches or first.pod_class.per_pod_plugins)
    if unit.gang and not only_room_counts and _might_fit(unit, groups, reclaimables):
        keys.add(ANYTHING)
    if reservations.is_holder:  # it evicts no more for as long as its reservations stand
        return WakeCondition(
            keys, candidates, needs, holder_place=precedence.order(reservations.head)
        )
    level = precedence.highest([alike[0].level for alike in groups if alike[0].may_preempt])
    if not unit.gang and first.watches:
        candidates = candidates & _open_to_topology(first, reclaimables.of(level))
    return WakeCondition(keys, candidates, needs, level)


def _room_could_help(context: PodContext, keys: set[WakeKey]) -> bool:
    """If it could not because no node offers some resource, this adds that resource's key."""
    could_help = not context.blocker
    for name, amount in context.size.needs:
        if name not in context.cluster.nodes.resources:
            keys.add(resource_wake_key(name))
            could_help = False
        elif amount > LARGEST:
            could_help = False
    return could_help


def _big_enough(context: PodContext) -> Array:
    """The nodes that could take the pod if they were empty."""
    nodes = context.cluster.nodes
    mask: Array = context.eligible(nodes.all)
    for name, amount in context.size.needs:
        mask = mask & (nodes.resource(name).allocatable.array >= amount)
    return mask


def _open_to_topology(context: PodContext, reclaimable: Reclaimable | None) -> Values:
    """Until a watched count changes, only an eviction can lift a TOPOLOGY filter's refusal."""
    if context.reservations.after_evictions_on_other_nodes(context.watches):
        return True
    passed = passing(context.topology_filters, context.cluster.nodes.all)
    return passed | reclaimable.has_victim.array if reclaimable else passed


def _might_fit(
    unit: Unit, groups: Collection[list[PodContext]], reclaimables: Reclaimables
) -> bool:
    """False if the nodes lack room for enough members, even when each group has them to itself."""
    cluster, precedence = unit.reservations.cluster, unit.reservations.precedence
    reclaimable = reclaimables.of(precedence.highest(alike[0].level for alike in groups))
    places = 0.0
    for alike in groups:
        fitting = _big_enough(alike[0]) * float(len(alike))
        for name, amount in alike[0].size.needs:
            room = reclaimable.room(name) if reclaimable else cluster.nodes.resource(name).free
            fitting = np.minimum(fitting, np.maximum(room.array, 0) // amount)
        places += min(len(alike), fitting.sum())
    return places >= unit.needed or bool(cluster.evicting)
