"""Why a pod has to wait whatever the nodes are like. `PodContext` asks this for every pod."""

from collections import Counter
from collections.abc import Iterator

from moorage.core.pods.pod import NON_PREEMPTIBLE, Pod
from moorage.core.policy.reservations import Reservations
from moorage.core.state.changes import WakeKey, gang_wake_key, quota_wake_key
from moorage.wire.quantity import format_amount, in_units, thousandths


def blocker(pod: Pod, reservations: Reservations, pre_filter_failure: str) -> str:
    """The first such reason, or "". A pod that is on a node already is within its quota."""
    spec = pod.template.spec
    if not pod.priority_known:
        return f'priorityclass "{spec.priority_class_name}" not found'
    if pod.template.conflict:
        return pod.template.conflict
    if spec.resource_claims:
        return "pod has resourceClaims, which Moorage cannot place"
    if pod.gang and pod.gang not in reservations.cluster.gangs.minimums:
        return f'podgroup "{pod.gang.partition("/")[2]}" not found'
    if pre_filter_failure:
        return pre_filter_failure
    return _over_quota(pod, reservations) if pod.policy in NON_PREEMPTIBLE and not pod.node else ""


def limit_wake_keys(pod: Pod) -> Iterator[WakeKey]:
    """What can change `blocker`'s own reasons while the pod's record stays the same."""
    if pod.gang:
        yield gang_wake_key(pod.gang)
    if pod.non_preemptible:
        yield quota_wake_key(pod.namespace)


def _over_quota(pod: Pod, reservations: Reservations) -> str:
    cluster = reservations.cluster
    quotas = cluster.config.preemption.non_preemptible_quota
    quota = quotas.get(pod.namespace, quotas.get("*"))
    if not quota:
        return ""
    used = Counter(cluster.non_preemptible_use.get(pod.namespace))
    for name in sorted(quota):
        limit = in_units(name, thousandths(quota[name]))
        wanted = pod.template.requests.amounts.get(name, 0)
        if wanted:
            used[name] += reservations.quota_taken(pod.namespace, name)
        if wanted and used[name] + wanted > limit:
            allowed, taken, asked = (format_amount(name, n) for n in (limit, used[name], wanted))
            return (
                f"nonPreemptibleQuota of namespace {pod.namespace} allows {allowed} {name}: "
                f"{taken} in use, {asked} more asked"
            )
    return ""
