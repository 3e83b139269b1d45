"""What follows when a resource becomes numbered or the pool's, or ceases to be."""

from msgspec.structs import replace

from moorage.core.model.resource_kinds import ResourceKinds
from moorage.core.state.cluster import Cluster
from moorage.core.state.device_numbers import with_devices
from moorage.core.state.mix_learning import follow_numbered
from moorage.wire import objects as wire


def follow_resource_kinds(cluster: Cluster) -> None:
    """After a change to the configuration or to a PoolResource."""
    stored = cluster.objects["PoolResource"]
    pooled = frozenset(stored)
    kinds = ResourceKinds(frozenset(cluster.config.devices.numbered) - pooled, pooled)
    before = cluster.nodes.kinds
    if kinds != before:
        cluster.ledger.change_kinds(before, kinds)
    cluster.ledger.pool.set_limit(
        {
            name: kinds.units(name, each.spec.capacity or 0)
            for name, each in sorted(stored.items())
            if isinstance(each, wire.PoolResource)
        }
    )
    if kinds != before:
        _count_again(cluster, kinds, (before.numbered ^ kinds.numbered) | (before.pooled ^ pooled))
        follow_numbered(cluster, before.numbered, kinds.numbered)


def _count_again(cluster: Cluster, kinds: ResourceKinds, changed: frozenset[str]) -> None:
    for node in cluster.nodes.change_kinds(kinds):
        cluster.changes.node_changed(node)
    cluster.templates.change_kinds(kinds, changed)
    asking = [
        p for p in cluster.pods.values() if not changed.isdisjoint(p.template.requests.amounts)
    ]
    # A pod whose devices have to be guessed must not take those that another is known to have.
    asking.sort(key=lambda pod: (not (pod.bind_devices or pod.annotated_devices), pod.bound_order))
    for pod in asking:
        template = cluster.templates.of(pod, pod.template.written, pod.template.additions)
        cluster.put(pod, with_devices(cluster, replace(pod, template=template)))
