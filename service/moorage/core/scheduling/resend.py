"""Sending again the decisions that a sync shows the orchestrator may have missed."""

from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Allocation, Pod, Reservation
from moorage.core.policy.precedence import Precedence
from moorage.core.scheduling.decisions import DecisionWriter
from moorage.core.state.cluster import Cluster


def resend(precedence: Precedence, pod: Pod, out: DecisionWriter) -> None:
    cluster = precedence.cluster
    if pod.node:
        out.bind(pod, pod.node, Allocation(pod.assumed_volumes and dict(pod.assumed_volumes)))
    elif pod.reservation and pod.key in cluster.reserved:
        node = cluster.nodes.by_name[pod.reservation.node]
        victims = _remaining_victims(cluster, pod.key, pod.reservation, node)
        elsewhere = filter(None, map(cluster.evicting.get, pod.reservation.elsewhere))
        victims += [each for each in elsewhere if each.bound_order in pod.reservation.victims]
        out.preempt(pod, node.name, sorted(victims, key=precedence.importance))
    elif pod.hold and pod.hold.node in cluster.nodes.by_name:
        out.hold_again(pod, pod.hold)


def _remaining_victims(
    cluster: Cluster, key: str, reservation: Reservation, node: NodeInfo
) -> list[Pod]:
    """The pod's own victims, and any on its node whose preemptor has gone, as it may need them."""
    holders = cluster.reserved if cluster.ledger.is_used and node.evicting else node.reserved
    of_others = {
        order
        for other in holders.values()
        if other.reservation and other.key != key
        for order in other.reservation.victims
    }
    return [
        each
        for each in node.evicting.values()
        if each.bound_order in reservation.victims or each.bound_order not in of_others
    ]
