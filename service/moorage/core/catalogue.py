"""Objects other than pods: storing each, and passing its change on to what rests on it."""

from moorage.core.changes import (
    BUDGETS,
    NODES,
    STORAGE_CLASSES,
    claim_topic,
    free_volumes_topic,
)
from moorage.core.cluster import Cluster
from moorage.core.lifecycle import Lifecycle
from moorage.core.nodes import allocatable_of
from moorage.core.selections import Role, query_in
from moorage.core.selectors import Selector
from moorage.core.storage import class_of
from moorage.core.storage_topology import forget_rows_of
from moorage.wire import objects as wire
from moorage.wire.errors import InvalidEvent

MAX_RESOURCES = 1024


class Catalogue:
    def __init__(self, cluster: Cluster, lifecycle: Lifecycle) -> None:
        self._cluster, self._lifecycle = cluster, lifecycle

    def store(self, new: wire.AnyObject) -> None:
        stored, key = self._cluster.objects[new.kind], new.key
        old = stored.get(key)
        if old != new:
            self._change(key, new, old, exists=True)

    def delete(self, kind: str, key: str) -> None:
        old = self._cluster.objects[kind][key]
        self._change(key, old, old, exists=False)

    def _change(
        self, key: str, subject: wire.AnyObject, old: wire.AnyObject | None, exists: bool
    ) -> None:
        cluster = self._cluster
        if exists:
            cluster.objects[subject.kind][key] = subject
        else:
            del cluster.objects[subject.kind][key]
        match subject:
            case wire.Node():
                self._node(key, subject if exists else None)
            case wire.Namespace():
                self._namespace(key, subject.metadata.labels if exists else {})
            case wire.PriorityClass():
                cluster.priorities.set(key, subject if exists else None)
                self._lifecycle.review(lambda pod: not (pod.node and pod.ranked))
            case wire.RuntimeClass():
                self._lifecycle.review(lambda pod: pod.template.spec.runtime_class_name == key)
            case wire.PodDisruptionBudget():
                self._budget(key, subject if exists else None)
            case wire.PodGroup():
                cluster.gangs.set_minimum(key, subject.spec.min_member if exists else None)
            case wire.Service():
                self._service(key, subject.spec.selector if exists else {})
            case wire.ReplicaSet() | wire.StatefulSet() | wire.ReplicationController():
                if not exists or getattr(old, "spec", None) != subject.spec:
                    self._controller(subject.kind, key)
            case wire.PersistentVolumeClaim():
                self._claim(key, subject if exists else None)
            case wire.PersistentVolume():
                forget_rows_of(cluster.nodes, subject)
                self._volume(key, subject if exists else None)
            case wire.StorageClass():
                forget_rows_of(cluster.nodes, subject)
                self._storage_class(key, subject if exists else None)
            case wire.CSINode():
                self._csi_node(key, subject if exists else None)

    def check_resources(self, node: wire.Node) -> None:
        """Each resource is a set of columns over all the nodes."""
        if len(self._cluster.nodes.resources.keys() | allocatable_of(node)) > MAX_RESOURCES:
            raise InvalidEvent(
                f"status.allocatable: the nodes would offer more than {MAX_RESOURCES} kinds of "
                "resource; use one name for one kind on every node",
                node.kind,
                node.key,
                {"object": {"kind": node.kind, "metadata": {"name": node.key}}},
            )

    def _node(self, name: str, node: wire.Node | None) -> None:
        cluster, nodes = self._cluster, self._cluster.nodes
        host = nodes.hosts.get(name)
        if node and host:
            nodes.update(host, node)
        elif node:
            with cluster.recounting(cluster.stranded.get(name, ())):
                host = nodes.add(node)
        elif host:
            with cluster.recounting([*host.pods, *host.reserved]):
                nodes.remove(host)
            cluster.changes.stir(NODES)
            cluster.changes.stir(host)
        if node and host:
            cluster.changes.describe(host)

    def _namespace(self, name: str, labels: dict[str, str]) -> None:
        cluster, selections = self._cluster, self._cluster.selections
        if selections.relabels_namespace(name, labels):
            pods = cluster.pods.values() if selections.selects_namespaces() else ()
            with cluster.recounting([pod.key for pod in pods if pod.namespace == name]):
                selections.label_namespace(name, labels)

    def _budget(self, key: str, budget: wire.PodDisruptionBudget | None) -> None:
        self._cluster.budgets.set(key, budget)
        self._cluster.changes.stir(BUDGETS)

    def _service(self, key: str, selector: dict[str, str]) -> None:
        cluster = self._cluster
        query = query_in(key.partition("/")[0], Selector.of(selector), Role.SERVICE, key)
        if key in cluster.services and cluster.services[key].query != query:
            cluster.selections.drop(cluster.services.pop(key))
        if selector:
            cluster.services[key] = cluster.selections.get(query)

    def _controller(self, kind: str, key: str) -> None:
        self._cluster.controller_selectors.pop((kind, key), None)
        for pod in map(self._cluster.pods.__getitem__, self._cluster.waiting):
            if pod.controller == (kind, key):
                self._cluster.refile(pod)

    def _claim(self, key: str, claim: wire.PersistentVolumeClaim | None) -> None:
        cluster, storage = self._cluster, self._cluster.storage
        volumes = {storage.volume_name(key)}
        with cluster.recounting(cluster.claim_users.get(key, ())):
            storage.set_claim(key, claim)
        cluster.changes.stir(claim_topic(key))
        for volume in filter(None, map(storage.volumes.get, volumes ^ {storage.volume_name(key)})):
            cluster.changes.stir(free_volumes_topic(class_of(volume)))

    def _volume(self, name: str, volume: wire.PersistentVolume | None) -> None:
        cluster, storage = self._cluster, self._cluster.storage
        for each in filter(None, (storage.volumes.get(name), volume)):
            cluster.changes.stir(free_volumes_topic(class_of(each)))
        claims = storage.claims_on.get(name, ())
        with cluster.recounting(
            {key for claim in claims for key in cluster.claim_users.get(claim, ())}
        ):
            storage.set_volume(name, volume)

    def _storage_class(self, name: str, storage_class: wire.StorageClass | None) -> None:
        cluster, storage = self._cluster, self._cluster.storage
        claims = [
            key
            for key, claim in storage.claims.items()
            if class_of(claim) == name and storage.volume_name(key) not in storage.volumes
        ]
        with cluster.recounting(
            {key for claim in claims for key in cluster.claim_users.get(claim, ())}
        ):
            storage.classes.pop(name, None)
            if storage_class:
                storage.classes[name] = storage_class
        cluster.changes.stir(STORAGE_CLASSES)

    def _csi_node(self, name: str, csi_node: wire.CSINode | None) -> None:
        cluster = self._cluster
        cluster.storage.csi_nodes.pop(name, None)
        if csi_node:
            cluster.storage.csi_nodes[name] = csi_node
        if host := cluster.nodes.hosts.get(name):
            cluster.nodes.changed(host)
            cluster.changes.describe(host)
