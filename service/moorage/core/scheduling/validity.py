"""Whether reservations would let a unit start, once the victims have gone."""

from collections.abc import Mapping

from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.context import PodContext
from moorage.core.placement.given_nodes import place_on_given_nodes
from moorage.core.pods.pod import Pod
from moorage.core.policy.reservations import Reservations
from moorage.core.scheduling.unit import Unit
from moorage.core.state.changes import WakeKey
from moorage.core.state.transaction import Transaction


def would_start(
    unit: Unit, names: Mapping[str, str], victims: list[Pod], as_holder: bool = True
) -> bool:
    """`names` gives a node by a member's key, and `victims` go as well as those already named.

    Unless `as_holder`, the reservations count that do so before the unit has these.
    """
    cluster = unit.reservations.cluster
    reservations = unit.reservations.as_holder() if as_holder else unit.reservations
    members = unit.on_nodes(names)
    if len(members) < max(unit.needed, len(names)):
        return False
    if unit.domains and not unit.domains.allow([node for _, node in members]):
        return False
    first = members[0][0]
    # What blocks a pod, and which limits it passes, may be otherwise on its own node.
    is_limited = cluster.ledger.is_used and (first.pod.non_preemptible or unit.limits)
    if not (is_limited or unit.gang or victims or first.topology_filters or first.node_filters):
        return _has_room_after_evictions(*members[0], reservations)
    watches: frozenset[WakeKey] = frozenset()
    for member, _ in members:
        if not member.watches <= watches:
            watches |= member.watches
    nodes = dict.fromkeys(node for _, node in members)
    with Transaction(cluster) as transaction:
        transaction.evict(victims)
        reservations.assume_watched(transaction, watches, after_evictions=True, but_on=nodes)
        for node in nodes:
            transaction.assume(reservations.after_evictions_on(node))
        if not (unit.gang or is_limited):
            ((context, node),) = members
            return not context.blocker and context.fits(node)
        given = [(each.pod, each.pod_class, node) for each, node in members]
        reservations = reservations.after_evictions()
        placed = place_on_given_nodes(transaction, reservations, given, PodContext.may_take)
    return len(placed) == len(members)


def _has_room_after_evictions(
    context: PodContext, node: NodeInfo, reservations: Reservations
) -> bool:
    if context.blocker or not context.eligible(node):
        return False
    return not reservations.shortage_after_evictions(node, context.size.needs)
