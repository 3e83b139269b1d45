"""Reporting a waiting pod again, so that its `unschedulable` can ask for a claim to be cleared.

A pod is otherwise reported once, but `deallocate` names one claim, and only one that is idle.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from moorage.core.state.cluster import Cluster


def report_again(cluster: Cluster, pod_keys: Iterable[str]) -> None:
    """Those of these pods that wait, and have an idle claim."""
    store = cluster.resource_claims
    for pod in filter(None, map(cluster.pods.get, sorted(pod_keys))):
        if pod.waiting and pod.reported and not (pod.reservation or pod.hold):
            known = [key for key in pod.resource_claim_keys if key in store.claims]
            if any(store.is_idle_but_for(key, pod) for key in known):
                cluster.put(pod, replace(pod, reported=False))


def report_users_again(cluster: Cluster, claim_keys: Iterable[str]) -> None:
    users = cluster.resource_claims.users
    report_again(cluster, {user for key in claim_keys for user in users.get(key, ())})
