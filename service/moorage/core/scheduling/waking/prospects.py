"""Whether some arrangement of a blocked gang could exist, as far as upper bounds can tell.

The search for an arrangement is not complete, and goes by scores. So unless a bound rules the gang
out, any pod that comes to one of its nodes may lead the search to one.
"""

from collections.abc import Sequence

import numpy as np

from moorage.core.cache.evaluate import passing
from moorage.core.columns.rows import Array
from moorage.core.placement.reclaimable import Reclaimable
from moorage.core.scheduling.room import Replicas, Room, free_room
from moorage.core.scheduling.search import may_fit
from moorage.core.scheduling.unit import Unit


def may_be_arranged(unit: Unit, groups: Sequence[Replicas], victims: Reclaimable | None) -> bool:
    """False holds until room is freed or a watched count changes. This narrows the groups' masks.

    `victims` is None if the gang cannot evict.
    """
    room = (lambda name: victims.room(name).array) if victims else free_room(unit)
    all_nodes = unit.reservations.cluster.nodes.all
    for each in groups:
        lasting = [f for f in each.first.node_filters if not f.helped_by]
        if (passed := passing(lasting, all_nodes)) is not True:
            each.eligible = each.eligible & (
                passed | victims.has_victim.array if victims else passed
            )
    if not may_fit(unit, groups, room):
        return False
    copies = [_copies(each, room) for each in groups]
    spare, everyone = sum(len(each.keys) for each in groups) - unit.needed, np.sum(copies, 0)
    return all(
        _most_by_topology(each, own, everyone, evicts=bool(victims)) >= len(each.keys) - spare
        for each, own in zip(groups, copies, strict=True)
    )


def _copies(group: Replicas, room: Room) -> Array:
    most = 1 if group.first.exclusive_in else len(group.keys)
    copies: Array = np.minimum(group.copies(room), most) * group.eligible
    return copies


def _most_by_topology(group: Replicas, own: Array, everyone: Array, evicts: bool) -> float:
    context, most = group.first, np.inf
    if evicts and context.reservations.on_other_nodes(context.watches):
        return most  # they count after evictions, and the filters' bounds leave them out
    for each in context.topology_filters:
        if each.most_by_domain and each.domains:
            (domains,) = each.domains()
            codes = domains.codes.array
            if not own[domains.counted_in.array != codes].any():
                limits = each.most_by_domain(everyone, evicts)
                most = min(most, np.minimum(np.bincount(codes, own, domains.length), limits).sum())
    return most
