"""Which pods a numbered resource's mix learns from, and what follows when the mix is renewed."""

from collections.abc import Iterable
from operator import attrgetter

from moorage.core.pods.pod import Pod
from moorage.core.state.cluster import Cluster
from moorage.core.state.pod_mix import PodMix


def learn_from(cluster: Cluster, pod: Pod, resources: Iterable[str]) -> None:
    """Count a pod, which has arrived, in the mixes of these numbered resources."""
    for name in resources:
        mix = cluster.pod_mixes.get(name) or cluster.pod_mixes.setdefault(name, PodMix())
        if mix.learn(pod, name):
            cluster.nodes.memo.expire()
            # The search for a gang's arrangement goes by scores, so it may now find one.
            for waiting in map(cluster.pods.__getitem__, cluster.waiting):
                if waiting.gang:
                    cluster.changes.requeue(waiting)


def follow_numbered(cluster: Cluster, before: frozenset[str], numbered: frozenset[str]) -> None:
    """A newly numbered resource's mix starts from the pods that are there."""
    for name in before - numbered:
        cluster.pod_mixes.pop(name, None)
    if new := numbered - before:
        asking = [p for p in cluster.pods.values() if p.template.devices and not p.finished]
        for pod in sorted(asking, key=attrgetter("arrival")):
            learn_from(cluster, pod, [name for name in pod.template.devices if name in new])
