"""Why a pod has to wait whatever the nodes are like. Every turn asks this, however short."""

from collections import Counter
from collections.abc import Iterator

from moorage.core.pods.pod import NON_PREEMPTIBLE, Pod
from moorage.core.policy.reservations import Reservations
from moorage.core.state.changes import WakeKey, gang_wake_key, quota_wake_key
from moorage.core.state.cluster import Cluster
from moorage.wire.quantity import format_amount, in_units, thousandths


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
    if spec.resource_claims:
        return "pod has resourceClaims, which Moorage cannot place"
    if pod.gang and pod.gang not in cluster.gangs.minimums:
        return f'podgroup "{pod.gang.partition("/")[2]}" not found'
    if pre_filter_failure:
        return pre_filter_failure
    if pod.policy in NON_PREEMPTIBLE and not pod.node:
        return _over_quota(cluster, pod, reservations)
    return ""


def limit_wake_keys(pod: Pod) -> Iterator[WakeKey]:
    """What can change `blocker`'s own reasons while the pod's record stays the same."""
    if pod.gang:
        yield gang_wake_key(pod.gang)
    if pod.non_preemptible:
        yield quota_wake_key(pod.namespace)


def _over_quota(cluster: Cluster, pod: Pod, reservations: Reservations | None) -> str:
    quotas = cluster.config.preemption.non_preemptible_quota
    quota = quotas.get(pod.namespace, quotas.get("*"))
    if not quota:
        return ""
    used = Counter(cluster.non_preemptible_use.get(pod.namespace))
    for other in cluster.reserved.values():
        if not (reservations and other.non_preemptible and other.namespace == pod.namespace):
            continue
        # Unlike room, reserved quota is kept even from pods that outrank its holder.
        if reservations.counts(other) if reservations.is_holder else not reservations.is_own(other):
            used.update(other.template.requests.amounts)
    for name in sorted(quota):
        limit = in_units(name, thousandths(quota[name]))
        wanted = pod.template.requests.amounts.get(name, 0)
        if wanted and used[name] + wanted > limit:
            allowed, taken, asked = (format_amount(name, n) for n in (limit, used[name], wanted))
            return (
                f"nonPreemptibleQuota of namespace {pod.namespace} allows {allowed} {name}: "
                f"{taken} in use, {asked} more asked"
            )
    return ""
