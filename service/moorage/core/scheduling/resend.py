"""Sending again the decisions that a sync shows the orchestrator may have missed."""

from operator import attrgetter

from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.victims import fits_in_a_record
from moorage.core.pods.pod import Allocation, Pod
from moorage.core.policy.precedence import Precedence
from moorage.core.scheduling.decisions import DecisionWriter
from moorage.core.state.cluster import Cluster


def resend(precedence: Precedence, pod: Pod, out: DecisionWriter) -> None:
    cluster = precedence.cluster
    if pod.node:
        volumes, devices = pod.assumed_volumes, pod.devices
        given = Allocation(
            volumes and dict(volumes), devices and dict(devices), pod.allocated_claims
        )
        out.bind(pod, pod.node, given)
    elif pod.reservation and pod.key in cluster.reserved:
        node = cluster.nodes.by_name[pod.reservation.node]
        marked = [*node.evicting.values(), *map(cluster.evicting.get, pod.reservation.elsewhere)]
        own = [each for each in marked if each and each.bound_order in pod.reservation.victims]
        orphans = _orphans(cluster, node)
        while orphans and not fits_in_a_record([*own, *orphans], cluster.ledger):
            del orphans[len(orphans) // 2 :]
        victims = [*own, *orphans]
        out.preempt(pod, node.name, sorted(victims, key=precedence.importance))
    elif pod.hold and pod.hold.node in cluster.nodes.by_name:
        out.hold_again(pod, pod.hold)


def _orphans(cluster: Cluster, node: NodeInfo) -> list[Pod]:
    """The victims on the node whose preemptor has gone. Whoever reserved it may need them."""
    holders = cluster.reserved if cluster.ledger.is_used and node.evicting else node.reserved
    named = {
        order for each in holders.values() if each.reservation for order in each.reservation.victims
    }
    orphans = [each for each in node.evicting.values() if each.bound_order not in named]
    return sorted(orphans, key=attrgetter("bound_order"))
