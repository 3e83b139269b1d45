"""Storage objects: passing the change of one on to the pods and counts that rest on it."""

from collections.abc import Iterable

from moorage.core.state.changes import STORAGE_CLASSES, claim_wake_key, free_volumes_wake_key
from moorage.core.state.cluster import Cluster
from moorage.core.state.storage import asks_for_default_class, storage_class_of
from moorage.core.state.storage_topology import forget_rows_of
from moorage.core.state.volume_attachments import VolumeAttachments
from moorage.wire import objects as wire


class StorageEvents:
    """In each method, None stands for an object that has been deleted."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._storage = cluster, cluster.storage
        self.attachments = VolumeAttachments(cluster)

    def claim(
        self, key: str, claim: wire.PersistentVolumeClaim | None, early_rules: bool = False
    ) -> None:
        cluster, storage = self._cluster, self._storage
        volumes = {storage.volume_name(key)}
        with cluster.reindexing(cluster.claim_users.get(key, ())):
            if claim and storage.is_given_back(claim) and not early_rules:
                storage.assume(key, None)
            storage.set_claim(key, claim)
        cluster.changes.notify(claim_wake_key(key))
        for volume in filter(None, map(storage.volumes.get, volumes ^ {storage.volume_name(key)})):
            cluster.changes.notify(free_volumes_wake_key(storage_class_of(volume)))

    def volume(self, name: str, volume: wire.PersistentVolume | None) -> None:
        cluster, storage = self._cluster, self._storage
        for each in filter(None, (storage.volumes.get(name), volume)):
            forget_rows_of(cluster.nodes, each)
            cluster.changes.notify(free_volumes_wake_key(storage_class_of(each)))
        with (
            cluster.reindexing(self._users_of(storage.claims_on.get(name, ()))),
            self.attachments.recounting(self.attachments.of_volume.get(name, ())),
        ):
            storage.set_volume(name, volume)

    def storage_class(self, name: str, storage_class: wire.StorageClass | None) -> None:
        cluster, storage = self._cluster, self._storage
        if old := storage.classes.get(name):
            forget_rows_of(cluster.nodes, old)
        claims = [
            key
            for key, claim in storage.claims.items()
            if storage_class_of(claim) == name and storage.volume_name(key) not in storage.volumes
        ]
        had_default = bool(storage.default_class)
        with cluster.reindexing(self._users_of(claims)):
            storage.set_class(name, storage_class)
        if storage.default_class and not had_default:
            for claim in list(filter(asks_for_default_class, storage.claims.values())):
                self.claim(claim.key, claim)
        cluster.changes.notify(STORAGE_CLASSES)

    def csi_node(self, name: str, csi_node: wire.CSINode | None) -> None:
        cluster = self._cluster
        self._storage.set_csi_node(name, csi_node)
        if node := cluster.nodes.by_name.get(name):
            cluster.nodes.changed(node)
            cluster.changes.node_changed(node)

    def csi_driver(self, name: str, driver: wire.CSIDriver | None) -> None:
        self._storage.capacities.drivers.discard(name)
        if driver and driver.spec.storage_capacity:
            self._storage.capacities.drivers.add(name)
        self._cluster.changes.notify(STORAGE_CLASSES)

    def capacity(self, old: wire.AnyObject | None, new: wire.CSIStorageCapacity | None) -> None:
        cluster, capacities = self._cluster, self._storage.capacities
        if isinstance(old, wire.CSIStorageCapacity):
            capacities.remove(old)
            forget_rows_of(cluster.nodes, old)
            cluster.changes.notify(free_volumes_wake_key(old.storage_class_name))
        if new:
            capacities.add(new)
            cluster.changes.notify(free_volumes_wake_key(new.storage_class_name))

    def node_came_or_went(self, name: str, is_gone: bool) -> None:
        self._storage.set_gone(name, is_gone)
        for key in self._storage.promised_to.get(name, ()):
            self._cluster.changes.notify(claim_wake_key(key))

    def _users_of(self, claims: Iterable[str]) -> set[str]:
        return {key for claim in claims for key in self._cluster.claim_users.get(claim, ())}
