"""The commonest turn: a lone pod that only its class speaks for, and that fits as things are."""

from moorage.core.cache.classes import PodClass
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Pod
from moorage.core.state.cluster import Cluster


def direct_node(cluster: Cluster, pod: Pod, pod_class: PodClass) -> NodeInfo | None:
    """The node that a whole turn would bind the pod to, or None if it takes one to tell."""
    return None
