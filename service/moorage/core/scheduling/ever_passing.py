"""The nodes whose filters might pass a pod, once any of the pods that can end have ended.

Without this, a unit that waits for something other than room would try every prefix for a hold.
"""

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.plugins.base import Filter
from moorage.core.pods.pod import Pod
from moorage.core.scheduling.room import Replicas
from moorage.core.scheduling.unit import Unit
from moorage.core.state.cluster import Cluster
from moorage.core.state.transaction import Transaction


def ever_passing(group: Replicas, unit: Unit) -> Array:
    context, cluster, mask = group.first, group.first.cluster, group.eligible
    for each in context.topology_filters:
        if not _may_change(cluster, each, unit):
            mask = mask & each.passes(cluster.nodes.all)
    for each in context.node_filters:
        refused = mask & np.logical_not(each.passes(cluster.nodes.all))
        for node in () if each.helped_by else cluster.nodes.at(refused):
            with Transaction(cluster) as transaction:
                transaction.assume(list(filter(_can_go, node.pods.values())))
                refused[node.row] = not each.passes(node)
        mask = mask if each.helped_by else mask & ~refused
    return mask


def _may_change(cluster: Cluster, each: Filter, unit: Unit) -> bool:
    def is_watched(pod: Pod) -> bool:
        return not cluster.occupancy.touched_by(pod).keys().isdisjoint(each.watches)

    rows = (one.row for key in each.watches for one in cluster.occupancy.nodes_in(key))
    nodes = filter(None, map(cluster.nodes.by_row.__getitem__, rows))
    coming = *[one.pod for one in unit.members], *cluster.reserved.values(), *cluster.holds.pods()
    return any(map(is_watched, coming)) or any(
        _can_go(pod) and is_watched(pod) for node in nodes for pod in node.pods.values()
    )


def _can_go(pod: Pod) -> bool:
    return pod.evicting or pod.end_us is not None
