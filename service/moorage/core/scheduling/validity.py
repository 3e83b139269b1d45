"""Whether reservations would let a unit start, once the victims have gone."""

from collections.abc import Mapping

from moorage.core.placement.context import PodContext
from moorage.core.pods.pod import Pod
from moorage.core.scheduling.placer import place_on_given_nodes
from moorage.core.scheduling.unit import Unit
from moorage.core.state.changes import WakeKey
from moorage.core.state.transaction import Transaction


def would_start(unit: Unit, names: Mapping[str, str], victims: list[Pod]) -> bool:
    """`names` gives a node by a member's key, and `victims` go as well as those already named."""
    cluster, reservations = unit.reservations.cluster, unit.reservations.as_holder()
    members = unit.on_nodes(names)
    if len(members) < max(unit.needed, len(names)):
        return False
    watches: frozenset[WakeKey] = frozenset()
    for member, _ in members:
        if not member.watches <= watches:
            watches |= member.watches
    with Transaction(cluster) as transaction:
        transaction.assume(victims + reservations.after_evictions_on_other_nodes(watches))
        for node in dict.fromkeys(node for _, node in members):
            transaction.assume(reservations.after_evictions_on(node))
        if not unit.gang:
            ((context, node),) = members
            return not context.blocker and context.fits(node)
        placed = place_on_given_nodes(transaction, reservations, members, PodContext.fits)
    return len(placed) == len(members)


def awaits_nominated_room(unit: Unit) -> bool:
    """Whether pods that are already leaving will make its room on the nodes it is nominated for."""
    pods = [each.pod for each in unit.members]
    names = {pod.key: pod.nominated_node for pod in pods if pod.nominated_node}
    nodes = dict.fromkeys(node for _, node in unit.on_nodes(names))
    leaving = [
        pod for node in nodes for pod in node.pods.values() if pod.terminating or pod.evicting
    ]
    return bool(leaving) and would_start(unit, names, leaving)
