"""Whether some arrangement of a blocked gang could exist, as far as upper bounds can tell.

The search for an arrangement is not complete, and goes by scores. So unless a bound rules the gang
out, any pod that comes to one of its nodes may lead the search to one.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from moorage.core.cache.evaluate import passing
from moorage.core.columns.rows import Array, Values
from moorage.core.placement.context import PodContext
from moorage.core.placement.reclaimable import Reclaimable
from moorage.core.scheduling.room import Replicas, Room, free_room
from moorage.core.scheduling.search import may_fit
from moorage.core.scheduling.unit import Unit


def helpful_nodes(unit: Unit, groups: Sequence[Replicas], victims: Reclaimable | None) -> Values:
    """None if no bound rules the gang out. Otherwise the nodes where more room could lift that one.

    That holds until a watched count changes. `victims` is None if the gang cannot evict. This
    narrows the groups' masks.
    """
    room = (lambda name: victims.room(name).array) if victims else free_room(unit)
    for each in groups:
        each.eligible = each.eligible & unrefused_by_node_pods(each.first, victims)
    if not may_fit(unit, groups, room):
        return True
    copies = [_copies(each, room) for each in groups]
    spare, everyone = sum(len(each.keys) for each in groups) - unit.needed, np.sum(copies, 0)
    for each, own in zip(groups, copies, strict=True):
        for codes, limits in _limits_by_domain(each, everyone, evicts=bool(victims)):
            places = np.bincount(codes, own, len(limits))
            if np.minimum(places, limits).sum() < len(each.keys) - spare:
                return (places < limits)[codes]
    return None


def unrefused_by_node_pods(context: PodContext, victims: Reclaimable | None) -> Values:
    """All but the nodes that refuse the pod until one leaves, and have none that it could evict."""
    lasting = [each for each in context.node_filters if not each.helped_by]
    passed = passing(lasting, context.cluster.nodes.all)
    return passed | victims.has_victim.array if victims and passed is not True else passed


def _copies(group: Replicas, room: Room) -> Array:
    most = 1 if group.first.exclusive_in else len(group.keys)
    copies: Array = np.minimum(group.copies(room), most) * group.eligible
    return copies


def _limits_by_domain(
    group: Replicas, everyone: Array, evicts: bool
) -> Iterator[tuple[Array, Array]]:
    """For each filter with a bound: the nodes' domains, and how many of the group each may take."""
    context = group.first
    if evicts and context.reservations.on_other_nodes(context.watches):
        return  # they count after evictions, and the filters' bounds leave them out
    for each in context.topology_filters:
        if each.most_by_domain and each.domains:
            (domains,) = each.domains()
            codes = domains.codes.array
            if not group.eligible[domains.counted_in.array != codes].any():
                limits = each.most_by_domain(everyone, evicts)
                yield codes, np.broadcast_to(limits, domains.length)
