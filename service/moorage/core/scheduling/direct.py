"""The commonest turn: a lone pod that only its class speaks for, and that fits as things are."""

from moorage.core.cache.classes import PodClass
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.choose import best_of_class
from moorage.core.pods.pod import Pod
from moorage.core.policy.limits import blocker
from moorage.core.policy.queue_limits import overruns
from moorage.core.state.cluster import Cluster
from moorage.core.state.sharing.queue import Queue


def direct_node(
    cluster: Cluster, pod: Pod, pod_class: PodClass, leaf: Queue | None
) -> NodeInfo | None:
    """The node that a whole turn would bind the pod to, or None if it takes one to tell."""
    cluster.in_hand = pod
    # A reservation of the pod's own is among the cluster's.
    if cluster.reserved or cluster.holds.by_leaf or pod_class.per_pod_plugins:
        return None
    if pod.gang or pod.nominated_node or pod.required_node:
        return None
    shape = pod_class.shape()
    if blocker(cluster, pod, shape.pre_filter_failure, None):
        return None
    if (pod.template.pooled or (leaf and leaf.limited)) and overruns(
        cluster, cluster.ledger.limits_over(pod, leaf), pod.template.requests.amounts, None, False
    ):
        return None
    node = best_of_class(pod_class, shape, shape.topology_filters)
    return None if node is None or node.name in cluster.suspects.names else node
