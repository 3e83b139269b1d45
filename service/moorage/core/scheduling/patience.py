"""When a unit that could preempt waits instead, since its victims would go in vain."""

from moorage.core.scheduling.fit import placements
from moorage.core.scheduling.unit import Unit
from moorage.core.scheduling.validity import would_start
from moorage.core.state.transaction import Transaction


def awaits_nominated_room(unit: Unit) -> bool:
    """Whether pods that are already leaving will make its room on the nodes it is nominated for."""
    names = {m.pod.key: m.pod.nominated_node for m in unit.members if m.pod.nominated_node}
    if not names:
        return False
    nodes = dict.fromkeys(node for _, node in unit.on_nodes(names))
    leaving = [
        pod for node in nodes for pod in node.pods.values() if pod.terminating or pod.evicting
    ]
    if not (leaving and unit.gang):
        return bool(leaving) and would_start(unit, names, leaving)
    with Transaction(unit.reservations.cluster, journalled=True) as transaction:
        transaction.evict(leaving)
        return bool(placements(unit))


def awaits_shared_claim(unit: Unit) -> bool:
    """Whether a pod with a reservation will choose the place of one of the unit's claims."""
    reservations, cluster = unit.reservations, unit.reservations.cluster
    claims = [cluster.unsettled_claims(each.pod) for each in unit.members if each.pod.has_claims]
    users = {key for each in claims for keys in each.values() for key in keys}
    return any(map(reservations.counts, filter(None, map(cluster.reserved.get, users))))
