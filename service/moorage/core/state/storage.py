"""Claims, volumes and storage classes, and the choices that our binds have made among them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from moorage.core.nodes.table import NodeTable
from moorage.core.pods.pod import Pod
from moorage.core.state.attach_limits import AttachLimits
from moorage.core.state.capacities import Capacities
from moorage.core.state.demands import Demands
from moorage.core.state.free_volumes import FreeVolumes
from moorage.core.state.key_index import index_key
from moorage.core.state.reaches import Reaches
from moorage.core.state.storage_terms import (
    asks_for_default_class,
    is_bound,
    is_default,
    selected_node,
    storage_class_of,
)
from moorage.wire.objects import CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass
from moorage.wire.volumes import InTreeDisks

_EBS, _GCE, _AZURE = "ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com"
_CINDER, _PORTWORX = "cinder.csi.openstack.org", "pxd.portworx.com"
# In-tree disks count against the limit of the CSI driver that has taken them over.
_DRIVER_OF_PROVISIONER = {
    "kubernetes.io/aws-ebs": _EBS,
    "kubernetes.io/gce-pd": _GCE,
    "kubernetes.io/azure-disk": _AZURE,
    "kubernetes.io/cinder": _CINDER,
    "kubernetes.io/portworx-volume": _PORTWORX,
}


class Attachment(NamedTuple):
    driver: str
    handle: str


class AssumedVolume(NamedTuple):
    """What a bind chose for a claim, in force until the claim itself says otherwise."""

    volume: str  # or "" for "provision on that node"
    node: str


class Storage:
    """The storage objects by name, and which volume each claim has or is assumed to have."""

    RECENT_DELETIONS = 5000

    def __init__(self, nodes: NodeTable) -> None:
        # A snapshot stores these three.
        self.assumed_volumes: dict[str, AssumedVolume] = {}
        self.given_classes: dict[str, str] = {}  # by claim: the default class, as it was then
        self.gone_nodes: dict[str, None] = {}  # those that were deleted, the latest last

        self.claims: dict[str, PersistentVolumeClaim] = {}  # with their given classes
        self.volumes: dict[str, PersistentVolume] = {}
        self.classes: dict[str, StorageClass] = {}
        self.csi_nodes: dict[str, CSINode] = {}
        self.default_class = ""
        self.claims_on: dict[str, set[str]] = {}  # by volume: the claims that name or were given it
        self.promised_to: dict[str, set[str]] = {}  # by node: the claims to be provisioned there
        self.volumeless: dict[str, set[str]] = {}  # by class: the claims with no known volume
        self.classless: set[str] = set()  # the claims that wait for there to be a default class
        self.demands = Demands()
        self.reaches = Reaches(nodes)
        self.free_volumes = FreeVolumes(self.volumes, self.claims_on, self.reaches)
        self.capacities = Capacities(self.reaches)
        self.attach_limits = AttachLimits(nodes, self.csi_nodes)

    def volume_name(self, claim_key: str) -> str:
        if (claim := self.claims.get(claim_key)) and claim.spec.volume_name:
            return claim.spec.volume_name
        return self.assumed_volumes[claim_key].volume if claim_key in self.assumed_volumes else ""

    def has_volume(self, claim: PersistentVolumeClaim) -> bool:
        return is_bound(claim) or bool(not claim.spec.volume_name and self.volume_name(claim.key))

    def promised_node(self, claim: PersistentVolumeClaim) -> str:
        """A node that has yet to arrive keeps its claims, but one that is gone does not."""
        return next((name for name in self._promises(claim.key) if name not in self.gone_nodes), "")

    def unsettled_claims(self, pod: Pod) -> list[str]:
        """The keys of those whose place the first pod to be bound with them will choose."""
        claims = filter(None, [self.claims.get(pod.claim_key(c.name)) for c in pod.volume_claims])
        return [c.key for c in claims if not (self.volume_name(c.key) or self.promised_node(c))]

    def waits_for_consumer(self, claim: PersistentVolumeClaim) -> bool:
        found = self.classes.get(storage_class_of(claim))
        delayed = found is not None and found.volume_binding_mode == "WaitForFirstConsumer"
        return delayed and not claim.spec.volume_name

    def set_claim(self, key: str, new: PersistentVolumeClaim | None) -> None:
        with self._relinking(key):
            old = self.claims.pop(key, None)
            uids = {each.metadata.uid for each in (old, new) if each and each.metadata.uid}
            if new is None or is_bound(new) or len(uids) > 1:
                self.assumed_volumes.pop(key, None)
            before = self.given_classes.pop(key, "")
            given = before if before and len(uids) < 2 else self.default_class
            if given and new and asks_for_default_class(new):
                self.given_classes[key] = given
                new = replace(new, spec=replace(new.spec, storage_class_name=given))
            self.classless.discard(key)
            if old and not old.spec.volume_name:
                self.demands.remove(old)
            if new:
                self.claims[key] = new
                if not new.spec.volume_name:
                    self.demands.add(new)
                if asks_for_default_class(new):
                    self.classless.add(key)

    def is_given_back(self, new: PersistentVolumeClaim) -> bool:
        """A provisioner that cannot serve the selected node removes the annotation."""
        before = selected_node(self.claims.get(new.key))
        return not selected_node(new) and self.assumed_volumes.get(new.key) == ("", before)

    def set_volume(self, name: str, new: PersistentVolume | None) -> None:
        old = self.volumes.pop(name, None)
        if old:
            self.free_volumes.index(old, present=False)
        if new:
            self.volumes[name] = new
            self.free_volumes.index(new, present=True)
        if not (old and new):
            for key in self.claims_on.get(name, ()):
                self._index_volumeless(key, present=new is None)

    def set_class(self, name: str, new: StorageClass | None) -> None:
        """Of several default classes, the one that was added last counts."""
        if new:
            self.classes[name] = new
        else:
            del self.classes[name]
        if name == self.default_class or (new and is_default(new)):
            defaults = (key for key, each in reversed(self.classes.items()) if is_default(each))
            self.default_class = next(defaults, "")

    def set_csi_node(self, name: str, new: CSINode | None) -> None:
        self.csi_nodes.pop(name, None)
        if new:
            self.csi_nodes[name] = new
        self.attach_limits.follow(name)

    def set_gone(self, node: str, is_gone: bool) -> None:
        """Recent deletions are kept even with no claim promised, since its event may be late."""
        self.gone_nodes.pop(node, None)
        if is_gone:
            self.gone_nodes[node] = None
        if len(self.gone_nodes) > 2 * self.RECENT_DELETIONS + len(self.promised_to):
            for name in list(self.gone_nodes)[: -self.RECENT_DELETIONS]:
                if name not in self.promised_to:
                    del self.gone_nodes[name]

    def assume(self, key: str, assumed: AssumedVolume | None) -> None:
        with self._relinking(key):
            self.assumed_volumes.pop(key, None)
            if assumed:
                self.assumed_volumes[key] = assumed

    def attachments(self, pod: Pod) -> frozenset[Attachment]:
        found = {each for volume in pod.template.spec.volumes for each in _in_tree(volume)}
        for claim in pod.volume_claims:
            found.update(self.attachments_of(pod.claim_key(claim.name)))
        return frozenset(found)

    def attachments_of(self, key: str) -> Iterator[Attachment]:
        if key not in self.claims:
            return
        if volume := self.volumes.get(self.volume_name(key)):
            if volume.spec.csi:
                yield Attachment(
                    volume.spec.csi.driver, volume.spec.csi.volume_handle or volume.key
                )
            yield from _in_tree(volume.spec)
        elif storage_class := self.classes.get(storage_class_of(self.claims[key])):
            # The volume is yet to be made; until then the claim stands for it.
            provisioner = storage_class.provisioner
            yield Attachment(_DRIVER_OF_PROVISIONER.get(provisioner, provisioner), f"\0{key}")

    def _promises(self, key: str) -> list[str]:
        assumed = self.assumed_volumes.get(key)
        names = selected_node(self.claims.get(key)), assumed.node if assumed else ""
        return [name for name in dict.fromkeys(names) if name]

    @contextmanager
    def _relinking(self, key: str) -> Iterator[None]:
        self._link(key, False)
        yield
        self._link(key, True)

    def _link(self, key: str, present: bool) -> None:
        if volume := self.volume_name(key):
            index_key(self.claims_on, volume, key, present)
            self.free_volumes.claims_changed(volume)
        else:
            for node in self._promises(key):
                index_key(self.promised_to, node, key, present)
        if volume not in self.volumes:
            self._index_volumeless(key, present)

    def _index_volumeless(self, key: str, present: bool) -> None:
        if claim := self.claims.get(key):
            index_key(self.volumeless, storage_class_of(claim), key, present)


def _in_tree(source: InTreeDisks) -> Iterator[Attachment]:
    if ebs := source.aws_elastic_block_store:
        yield Attachment(_EBS, ebs.volume_id.rpartition("/")[2])  # also written aws://zone/id
    if source.gce_persistent_disk:
        yield Attachment(_GCE, source.gce_persistent_disk.pd_name)
    if source.azure_disk:
        yield Attachment(_AZURE, source.azure_disk.disk_uri)
    if source.cinder:
        yield Attachment(_CINDER, source.cinder.volume_id)
    if source.portworx_volume:
        yield Attachment(_PORTWORX, source.portworx_volume.volume_id)
