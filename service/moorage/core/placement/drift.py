"""For audits: whether the arrays that preemption keeps are as they would be if built afresh."""

import numpy as np

from moorage.core.placement.bound_pods import BoundPods
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.policy.levels import Contender
from moorage.core.policy.precedence import Precedence


def drifted(precedence: Precedence, reclaimables: Reclaimables) -> list[str]:
    """The names of those that are not."""
    afresh = Precedence(precedence.cluster)
    kept, rebuilt = _contents(precedence, reclaimables), _contents(afresh, Reclaimables(afresh))
    return [name for name in kept if kept[name] != rebuilt[name]]


def _contents(precedence: Precedence, reclaimables: Reclaimables) -> dict[str, object]:
    return {
        "the preemptions under way": _under_way(precedence),
        "the bound pods": _bound_pods(reclaimables.bound_pods),
        "the reclaimable room": _room(precedence, reclaimables),
    }


def _under_way(precedence: Precedence) -> object:
    cluster, under_way = precedence.cluster, precedence.under_way
    under_way.refresh()
    found: dict[object, object] = {}
    for pod in (*cluster.reserved.values(), *cluster.evicting.values()):
        counting = under_way.counting_against(
            Contender(pod, pod.order, pod.priority, bool(pod.reservation), False), None
        )
        found[pod.key] = {each.key for each in under_way.pods[counting]}
        for key in (*cluster.occupancy.touched_by(pod), *pod.template.requests.amounts):
            slots, amounts = under_way.listed_under(key)
            found["listed", key] = sorted(zip(under_way.rows[slots], amounts, strict=True))
    return found


def _bound_pods(pods: BoundPods) -> object:
    pods.refresh()
    columns = [pods.rows, *pods.importance, pods.evicting(), pods.amounts("cpu")]
    columns += [pods.exposures(), pods.unit_sizes(), pods.evictable(2**31 - 1, False)]
    order = np.argsort(pods.rows, kind="stable")
    return [each[order].tolist() for each in columns], pods.awaits_victim.tolist()


def _room(precedence: Precedence, reclaimables: Reclaimables) -> object:
    cluster = precedence.cluster
    present, found = cluster.nodes.present.array, {}
    for level in {precedence.level(cluster.pods[key]) for key in cluster.waiting}:
        if reclaimable := reclaimables.of(level):
            columns = [reclaimable.has_victim, *map(reclaimable.room, cluster.nodes.resources)]
            found[level] = [each.array[present].tolist() for each in columns]
    return found
