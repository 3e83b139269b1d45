"""The nodes whose filters might pass a pod, once any of the pods that can end have ended.

Without this, a unit that waits for something other than room would try every prefix for a hold.
"""

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.plugins.base import Filter
from moorage.core.pods.pod import Pod
from moorage.core.scheduling.attraction import affinity_filters
from moorage.core.scheduling.room import Replicas
from moorage.core.scheduling.unit import Unit
from moorage.core.state.cluster import Cluster
from moorage.core.state.transaction import Transaction


def ever_passing(group: Replicas, unit: Unit) -> Array:
    context, cluster, mask = group.first, group.first.cluster, group.eligible
    for each in context.topology_filters:
        # No pod's going helps one that is drawn to others, unless it may then be the first.
        is_drawn = [each] == affinity_filters(context) and not _counts(cluster, each, context.pod)
        if not (_any_coming(each, unit) or (not is_drawn and _any_going(cluster, each))):
            mask = mask & each.passes(cluster.nodes.all)
    for each in context.node_filters:
        refused = mask & np.logical_not(each.passes(cluster.nodes.all))
        for node in () if each.helped_by else cluster.nodes.at(refused):
            with Transaction(cluster) as transaction:
                transaction.assume(list(filter(_can_go, node.pods.values())))
                refused[node.row] = not each.passes(node)
        mask = mask if each.helped_by else mask & ~refused
    return mask


def rests_on_order_of_ends(group: Replicas, unit: Unit) -> bool:
    """Whether a prefix could fail for a pod that it takes away, and a longer one too."""
    context, cluster = group.first, group.first.cluster
    is_spread = any(each.hard for each in context.pod_class.entry.shape.spreads)
    filters = context.topology_filters if is_spread else affinity_filters(context)
    return any(_any_going(cluster, f) for f in filters) and bool(ever_passing(group, unit).any())


def _any_coming(each: Filter, unit: Unit) -> bool:
    cluster, members = unit.reservations.cluster, [one.pod for one in unit.members if unit.gang]
    coming = *members, *cluster.reserved.values(), *cluster.holds.pods()
    return any(_counts(cluster, each, pod) for pod in coming)


def _any_going(cluster: Cluster, each: Filter) -> bool:
    rows = (one.row for key in each.watches for one in cluster.occupancy.nodes_in(key))
    nodes = filter(None, map(cluster.nodes.by_row.__getitem__, rows))
    pods = (pod for node in nodes for pod in node.pods.values())
    return any(_can_go(pod) and _counts(cluster, each, pod) for pod in pods)


def _counts(cluster: Cluster, each: Filter, pod: Pod) -> bool:
    return not cluster.occupancy.touched_by(pod).keys().isdisjoint(each.watches)


def _can_go(pod: Pod) -> bool:
    return pod.evicting or pod.end_us is not None
