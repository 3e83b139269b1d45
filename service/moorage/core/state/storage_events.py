"""Storage objects: passing the change of one on to the pods and counts that rest on it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter

from moorage.core.state.capacities import largest_volume
from moorage.core.state.changes import (
    ANYTHING,
    OBJECTS,
    STORAGE_CLASSES,
    WakeKey,
    free_volumes_wake_key,
)
from moorage.core.state.cluster import Cluster
from moorage.core.state.storage import AssumedVolume
from moorage.core.state.storage_terms import kept_for, storage_class_of
from moorage.core.state.storage_topology import forget_nodes_of
from moorage.core.state.volume_attachments import VolumeAttachments
from moorage.wire import objects as wire

_class_rules = attrgetter("provisioner", "volume_binding_mode", "allowed_topologies")
_capacity_place = attrgetter("storage_class_name", "node_topology")


def claim_state_wake_key(key: str) -> WakeKey:
    """For a change to the claim, to its volume, or to one that is kept for it."""
    return ("claim", key)


def storage_class_wake_key(name: str) -> WakeKey:
    return (STORAGE_CLASSES, name)


def capacity_wake_key(storage_class: str) -> WakeKey:
    """For a node on which the class can provision more than before."""
    return ("capacity", storage_class)


class StorageEvents:
    """In each method, None stands for an object that has been deleted."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._storage = cluster, cluster.storage
        self.attachments = VolumeAttachments(cluster)

    def claim(
        self, key: str, claim: wire.PersistentVolumeClaim | None, early_rules: bool = False
    ) -> None:
        storage = self._storage
        with self._changing_claims([key]):
            if claim and storage.is_given_back(claim) and not early_rules:
                storage.assume(key, None)
            storage.set_claim(key, claim)

    def assume(self, key: str, assumed: AssumedVolume | None) -> None:
        with self._changing_claims([key]):
            self._storage.assume(key, assumed)

    def volume(self, name: str, volume: wire.PersistentVolume | None) -> None:
        storage = self._storage
        if old := storage.volumes.get(name):
            forget_nodes_of(self._cluster.nodes, old)
            self._volume_changed(old)
        with (
            self._changing_claims(storage.claims_on.get(name, ())),
            self.attachments.recounting(self.attachments.of_volume.get(name, ())),
        ):
            storage.set_volume(name, volume)
        if volume:
            self._offer(volume)

    def storage_class(self, name: str, new: wire.StorageClass | None) -> None:
        cluster, storage = self._cluster, self._storage
        if old := storage.classes.get(name):
            forget_nodes_of(cluster.nodes, old)
        same_driver = old and new and old.provisioner == new.provisioner
        had_default = bool(storage.default_class)
        with self._changing_claims(() if same_driver else storage.volumeless.get(name, ())):
            storage.set_class(name, new)
        if storage.default_class and not had_default:
            for key in sorted(storage.classless):
                self.claim(key, storage.claims[key])
        is_same = old and new and _class_rules(old) == _class_rules(new)
        cluster.changes.notify(ANYTHING if is_same else storage_class_wake_key(name))

    def csi_node(self, name: str, csi_node: wire.CSINode | None) -> None:
        cluster, old = self._cluster, self._storage.csi_nodes.get(name)
        self._storage.set_csi_node(name, csi_node)
        cluster.changes.notify(ANYTHING)
        node = cluster.nodes.by_name.get(name)
        if node and not (old and csi_node and old.spec == csi_node.spec):
            cluster.nodes.journal.append(node.row)
            cluster.changes.room_freed(node)
            cluster.changes.notify(node)
            cluster.changes.notify(OBJECTS)

    def csi_driver(self, name: str, driver: wire.CSIDriver | None) -> None:
        changes, drivers = self._cluster.changes, self._storage.capacities.drivers
        if (name in drivers) != bool(driver and driver.spec.storage_capacity):
            drivers ^= {name}
            changes.notify(ANYTHING)
            for key, each in self._storage.classes.items():
                if each.provisioner == name:
                    changes.notify(storage_class_wake_key(key))

    def capacity(self, old: wire.AnyObject | None, new: wire.CSIStorageCapacity | None) -> None:
        changes, storage = self._cluster.changes, self._storage
        covered = -1  # the largest size for which it is no news
        if isinstance(old, wire.CSIStorageCapacity):
            storage.capacities.remove(old)
            changes.notify(free_volumes_wake_key(old.storage_class_name))
            if new and _capacity_place(old) == _capacity_place(new):
                covered = largest_volume(old)
        if new:
            storage.capacities.add(new)
            name = new.storage_class_name
            changes.notify(free_volumes_wake_key(name))
            if largest_volume(new) > covered:
                changes.notify(capacity_wake_key(name))

    @contextmanager
    def changing_node(self, name: str) -> Iterator[None]:
        by_name = self._cluster.nodes.by_name
        old_row = by_name[name].row if name in by_name else None
        yield
        node = by_name.get(name)
        self._storage.attach_limits.follow(name)
        if self._storage.reaches.follow(old_row, node) and node and old_row is not None:
            self._cluster.changes.node_changed(node)

    def node_came_or_went(self, name: str, is_gone: bool) -> None:
        self._storage.set_gone(name, is_gone)
        for key in self._storage.promised_to.get(name, ()):
            self._cluster.changes.notify(claim_state_wake_key(key))

    @contextmanager
    def _changing_claims(self, keys: Iterable[str]) -> Iterator[None]:
        """The pods that use them are counted again only if what they attach is then different."""
        cluster, storage = self._cluster, self._storage
        before = [(k, storage.volume_name(k), {*storage.attachments_of(k)}) for k in sorted(keys)]
        yield
        users: set[str] = set()
        for key, volume_name, attachments in before:
            cluster.changes.notify(claim_state_wake_key(key))
            if attachments != {*storage.attachments_of(key)}:
                users.update(cluster.claim_users.get(key, ()))
            for name in sorted({volume_name} ^ {storage.volume_name(key)}):
                if name in storage.volumes:
                    self._offer(storage.volumes[name])
        placed = [key for key in users if cluster.pods[key].node or key in cluster.reserved]
        with cluster.reindexing(sorted(placed)):
            pass  # `Occupancy` remembers what it counted for each pod

    def _offer(self, volume: wire.PersistentVolume) -> None:
        """The volume is new or different, or a claim has taken it or let it go."""
        changes, storage = self._cluster.changes, self._storage
        self._volume_changed(volume)
        if changes.listening and storage.free_volumes.is_on_offer(volume):
            for demand in storage.demands.met_by(volume):
                changes.notify(demand)

    def _volume_changed(self, volume: wire.PersistentVolume) -> None:
        changes = self._cluster.changes
        if claim_key := kept_for(volume):
            changes.notify(claim_state_wake_key(claim_key))
        else:
            changes.notify(free_volumes_wake_key(storage_class_of(volume)))
