"""Whether reservations would let a unit start, once the victims have gone."""

from collections.abc import Mapping

from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.context import PodContext
from moorage.core.pods.pod import Pod
from moorage.core.policy.reservations import Reservations
from moorage.core.scheduling.placer import place_on_given_nodes
from moorage.core.scheduling.unit import Unit
from moorage.core.state.changes import WakeKey
from moorage.core.state.transaction import Transaction


def would_start(unit: Unit, names: Mapping[str, str], victims: list[Pod]) -> bool:
    """`names` gives a node by a member's key, and `victims` go as well as those already named.

    The victims have to be on those nodes.
    """
    cluster, reservations = unit.reservations.cluster, unit.reservations.as_holder()
    members = unit.on_nodes(names)
    if len(members) < max(unit.needed, len(names)):
        return False
    first = members[0][0]
    if not (unit.gang or victims or first.topology_filters or first.node_filters):
        return _has_room_after_evictions(*members[0], reservations)
    watches: frozenset[WakeKey] = frozenset()
    for member, _ in members:
        if not member.watches <= watches:
            watches |= member.watches
    nodes = dict.fromkeys(node for _, node in members)
    with Transaction(cluster) as transaction:
        transaction.assume(victims)
        reservations.assume_watched(transaction, watches, after_evictions=True, but_on=nodes)
        for node in nodes:
            transaction.assume(reservations.after_evictions_on(node))
        if not unit.gang:
            ((context, node),) = members
            return not context.blocker and context.fits(node)
        placed = place_on_given_nodes(transaction, reservations, members, PodContext.fits)
    return len(placed) == len(members)


def _has_room_after_evictions(
    context: PodContext, node: NodeInfo, reservations: Reservations
) -> bool:
    if context.blocker or not context.eligible(node):
        return False
    return not reservations.shortage_after_evictions(node, context.size.needs)
