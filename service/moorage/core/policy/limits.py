"""Why a pod has to wait whatever the nodes are like. Every turn asks this, however short."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from moorage.core.pods.pod import NON_PREEMPTIBLE, Pod
from moorage.core.policy.reservations import Reservations
from moorage.core.state.changes import (
    WakeKey,
    gang_wake_key,
    guarantee_wake_key,
    pool_wake_key,
    quota_wake_key,
)
from moorage.core.state.cluster import Cluster
from moorage.core.state.sharing.queue import Queue
from moorage.core.state.sharing.waiting import joint_unit, total_of, unreserved_of
from moorage.wire.quantity import Quantity


class Excess(NamedTuple):
    """More of a resource is wanted than a limit leaves. Only its key can change what is left."""

    key: WakeKey
    resource: str
    wanted: int
    # Of the units that have no reservation and are equal in all but `wanted`, no later has more.
    left: Callable[[], int]
    evicts: bool = False


def blocker(
    cluster: Cluster, pod: Pod, pre_filter_failure: str, reservations: Reservations | None
) -> str:
    """The first such reason, or "". A pod that is on a node already is within its quota.

    `reservations` may be None only while the cluster has none.
    """
    spec = pod.template.spec
    if not pod.priority_known:
        return f'priorityclass "{spec.priority_class_name}" not found'
    if pod.template.conflict:
        return pod.template.conflict
    if pod.gang and pod.gang not in cluster.gangs.minimums:
        return f'podgroup "{pod.gang.partition("/")[2]}" not found'
    assigned = cluster.ledger.assignments.get(pod.key)
    if assigned and assigned.blocker:
        return assigned.blocker
    if pre_filter_failure:
        return pre_filter_failure
    leaf = assigned.leaf if assigned and (pod.gang or pod.policy in NON_PREEMPTIBLE) else None
    if leaf and (problem := _beyond_guarantee(cluster, pod, leaf)):
        return problem
    if pod.policy in NON_PREEMPTIBLE and not pod.node:
        return _over_quota(cluster, pod, reservations)
    return ""


def limit_wake_keys(cluster: Cluster, pod: Pod) -> Iterator[WakeKey]:
    """What can change `blocker`'s own reasons, or what the pool leaves, for the same record."""
    yield from map(pool_wake_key, pod.template.pooled)
    if pod.gang:
        yield gang_wake_key(pod.gang)
    if pod.non_preemptible and _quota_of(cluster, pod.namespace):
        yield quota_wake_key(pod.namespace)
    assigned = cluster.ledger.assignments.get(pod.key)
    if assigned and assigned.leaf and _needs_guarantee(cluster, pod):
        yield guarantee_wake_key(assigned.leaf.name)


def excess_of(
    cluster: Cluster, pods: Sequence[Pod], needed: int, reservations: Reservations | None
) -> Excess | None:
    """The first limit that any `needed` of these pods would pass. They share a namespace."""
    namespace = pods[0].namespace
    for name in sorted(_quota_of(cluster, namespace)):
        asked = [pod.template.requests.amounts.get(name, 0) * pod.non_preemptible for pod in pods]
        left = partial(_quota_left, cluster, namespace, name, reservations)
        if (wanted := sum(sorted(asked)[:needed])) and wanted > left():
            return Excess(quota_wake_key(namespace), name, wanted, left)
    return None


def pool_excess_of(pods: Sequence[Pod], needed: int, reservations: Reservations) -> Excess | None:
    """The same of a pool resource, whomever they evicted. They are outside, and are no holder."""
    evicts = any(pod.may_preempt for pod in pods)
    for name in sorted({name for pod in pods for name in pod.template.pooled}):
        wanted = sum(sorted([pod.template.pooled.get(name, 0) for pod in pods])[:needed])
        left = partial(_pool_left, name, reservations, evicts)
        if wanted and wanted > left():
            return Excess(pool_wake_key(name), name, wanted, left, evicts)
    return None


def _pool_left(name: str, reservations: Reservations, evicts: bool) -> int:
    pool, level = reservations.cluster.ledger.pool, reservations.level
    left = pool.limit.get(name, 0) - reservations.limit_taken(pool, name)
    if evicts and reservations.precedence.is_critical(level):
        return left
    left -= pool.usage.get(name, 0) - pool.reserved.get(name, 0)
    if not evicts:
        return left - pool.marked.get(name, 0)
    overcomes = partial(reservations.precedence.overcomes, level)
    return left + sum([held.get(name, 0) for p, held in pool.preemptible.items() if overcomes(p)])


def _needs_guarantee(cluster: Cluster, pod: Pod) -> bool:
    gang = joint_unit(cluster.ledger, pod) if pod.gang else None
    return (gang or pod).non_preemptible and not pod.node


def _beyond_guarantee(cluster: Cluster, pod: Pod, leaf: Queue) -> str:
    """Nobody could reclaim what a non-preemptible unit borrowed, so it may not borrow."""
    if not _needs_guarantee(cluster, pod):
        return ""
    ledger = cluster.ledger
    total, unreserved = total_of(ledger, pod), unreserved_of(ledger, pod)
    for name in sorted(filter(ledger.books.counted.__contains__, total)):
        with_it = leaf.non_preemptible.get(name, 0) + unreserved.get(name, 0)
        if with_it > (guarantee := leaf.guarantee.get(name, 0)):
            amounts = guarantee, max(with_it - total[name], 0), total[name]
            allowed, taken, asked = (cluster.nodes.kinds.text(name, each) for each in amounts)
            return (
                f'non-preemptible pods of queue "{leaf.name}" may take only its guarantee of '
                f"{allowed} {name}: {taken} in use, {asked} more asked"
            )
    return ""


def _over_quota(cluster: Cluster, pod: Pod, reservations: Reservations | None) -> str:
    excess = excess_of(cluster, [pod], 1, reservations)
    if excess is None:
        return ""
    name, limit = excess.resource, _limit(cluster, pod.namespace, excess.resource)
    amounts = limit, limit - excess.left(), excess.wanted
    allowed, taken, asked = (cluster.nodes.kinds.text(name, each) for each in amounts)
    return (
        f"nonPreemptibleQuota of namespace {pod.namespace} allows {allowed} {name}: "
        f"{taken} in use, {asked} more asked"
    )


def _quota_left(
    cluster: Cluster, namespace: str, name: str, reservations: Reservations | None
) -> int:
    used = cluster.non_preemptible_use.get(namespace)
    reserved = reservations.quota_taken(namespace, name) if reservations else 0
    return _limit(cluster, namespace, name) - (used[name] if used else 0) - reserved


def _limit(cluster: Cluster, namespace: str, name: str) -> int:
    return cluster.nodes.kinds.units(name, _quota_of(cluster, namespace)[name])


def _quota_of(cluster: Cluster, namespace: str) -> Mapping[str, Quantity]:
    quotas = cluster.config.preemption.non_preemptible_quota
    return quotas.get(namespace, quotas.get("*")) or {}
