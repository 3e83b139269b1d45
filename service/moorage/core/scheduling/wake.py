"""What has to change before a blocked unit is worth trying again.

Waking too often costs only time. Waking too seldom would change decisions, so each condition here
has to cover every change that could help.
"""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from moorage.core.cache.evaluate import passing
from moorage.core.columns.rows import Array, Values
from moorage.core.placement.context import PodContext
from moorage.core.placement.reclaimable import Reclaimable, Reclaimables
from moorage.core.policy.limits import limit_wake_keys
from moorage.core.policy.precedence import Level
from moorage.core.scheduling.room import reclaimable_room, replicas_in, room_if_empty
from moorage.core.scheduling.search import may_fit, order_matters
from moorage.core.scheduling.unit import Unit
from moorage.core.state.changes import ANYTHING, NODES, WakeKey, gang_wake_key, resource_wake_key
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
    keys, groups = set(blocked_by), []  # the groups are those that room could help
    for member in unit.members:
        if reservation := member.pod.reservation:
            keys.add(nodes.by_name[reservation.node])
            if member.shape.node_filters:  # another node may join a domain that had only this one
                keys.add(NODES)
    for group in replicas_in(unit):
        reservations.cluster.in_hand = group.first.pod
        keys.update(_wake_keys(group.first))
        if _room_could_help(group.first, keys):
            groups.append(group)
    if not groups:
        return WakeCondition(keys)

    first, if_empty = groups[0].first, room_if_empty(unit)
    candidates, needs = groups[0].candidates(if_empty), groups[0].needs
    for group in groups[1:]:
        candidates = candidates | group.candidates(if_empty)
        its_needs = dict(group.needs)
        needs = [(name, min(amount, its_needs.get(name, 0))) for name, amount in needs]
    # The search for an arrangement is not complete. So any change that moves a score may lead it
    # to one, unless the nodes plainly lack the room.
    if unit.gang and order_matters(groups):
        room = reclaimable_room(unit, reclaimables, unit.highest_level())
        if reservations.cluster.evicting or may_fit(unit, groups, room):
            keys.add(ANYTHING)
    if reservations.is_holder:  # it evicts no more for as long as its reservations stand
        return WakeCondition(
            keys, candidates, needs, holder_place=precedence.order(reservations.head)
        )
    level = precedence.highest([each.first.level for each in groups if each.first.may_preempt])
    if not unit.gang and first.watches:
        candidates = candidates & _open_to_topology(first, reclaimables.of(level))
    return WakeCondition(keys, candidates, needs, level)


def _wake_keys(context: PodContext) -> Iterator[WakeKey]:
    """What can change the answer for the pod, other than a node changing or gaining room."""
    if context.watches:
        yield NODES
        yield from context.watches
    for each in context.node_filters:
        yield from each.helped_by
    yield from limit_wake_keys(context.pod)
    for plugin in context.pod_class.per_pod_plugins:
        yield from plugin.wake_keys(context.pod, context.cluster.storage)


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


def _open_to_topology(context: PodContext, reclaimable: Reclaimable | None) -> Values:
    """Until a watched count changes, only an eviction can lift a TOPOLOGY filter's refusal."""
    if context.reservations.after_evictions_on_other_nodes(context.watches):
        return True
    passed = passing(context.topology_filters, context.cluster.nodes.all)
    return passed | reclaimable.has_victim.array if reclaimable else passed
