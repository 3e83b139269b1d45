"""Claims, volumes and storage classes, and the choices that our binds have made among them."""

from collections.abc import Iterator
from typing import NamedTuple

from moorage.core.pods.pod import Pod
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


def storage_class_of(each: PersistentVolume | PersistentVolumeClaim) -> str:
    annotations = each.metadata.annotations
    if annotations and annotations.storage_class is not None:
        return annotations.storage_class
    return each.spec.storage_class_name


def is_bound(claim: PersistentVolumeClaim) -> bool:
    annotations = claim.metadata.annotations
    return bool(claim.spec.volume_name and annotations and annotations.bind_completed is not None)


class Storage:
    """The storage objects by name, and which volume each claim has or is assumed to have."""

    def __init__(self) -> None:
        self.claims: dict[str, PersistentVolumeClaim] = {}
        self.volumes: dict[str, PersistentVolume] = {}
        self.classes: dict[str, StorageClass] = {}
        self.csi_nodes: dict[str, CSINode] = {}
        self.assumed_volumes: dict[str, AssumedVolume] = {}
        self.volumes_of_class: dict[str, dict[str, PersistentVolume]] = {}
        self.claims_on: dict[str, set[str]] = {}  # by volume: the claims that name or were given it

    def volume_name(self, claim_key: str) -> str:
        if (claim := self.claims.get(claim_key)) and claim.spec.volume_name:
            return claim.spec.volume_name
        return self.assumed_volumes[claim_key].volume if claim_key in self.assumed_volumes else ""

    def has_volume(self, claim: PersistentVolumeClaim) -> bool:
        return is_bound(claim) or bool(not claim.spec.volume_name and self.volume_name(claim.key))

    def promised_node(self, claim: PersistentVolumeClaim) -> str:
        annotations, assumed = claim.metadata.annotations, self.assumed_volumes.get(claim.key)
        return (annotations and annotations.selected_node) or (assumed.node if assumed else "")

    def waits_for_consumer(self, claim: PersistentVolumeClaim) -> bool:
        found = self.classes.get(storage_class_of(claim))
        delayed = found is not None and found.volume_binding_mode == "WaitForFirstConsumer"
        return delayed and not claim.spec.volume_name

    def set_claim(self, key: str, new: PersistentVolumeClaim | None) -> None:
        self._unlink(key)
        old = self.claims.pop(key, None)
        if new:
            self.claims[key] = new
        uids = {each.metadata.uid for each in (old, new) if each and each.metadata.uid}
        if new is None or is_bound(new) or len(uids) > 1:
            self.assumed_volumes.pop(key, None)
        self._link(key)

    def set_volume(self, name: str, new: PersistentVolume | None) -> None:
        if old := self.volumes.pop(name, None):
            del self.volumes_of_class[storage_class_of(old)][name]
            if not self.volumes_of_class[storage_class_of(old)]:
                del self.volumes_of_class[storage_class_of(old)]
        if new:
            self.volumes[name] = self.volumes_of_class.setdefault(storage_class_of(new), {})[
                name
            ] = new

    def set_class(self, name: str, new: StorageClass | None) -> None:
        self.classes.pop(name, None)
        if new:
            self.classes[name] = new

    def set_csi_node(self, name: str, new: CSINode | None) -> None:
        self.csi_nodes.pop(name, None)
        if new:
            self.csi_nodes[name] = new

    def assume(self, key: str, assumed: AssumedVolume | None) -> None:
        self._unlink(key)
        self.assumed_volumes.pop(key, None)
        if assumed:
            self.assumed_volumes[key] = assumed
        self._link(key)

    def attachments(self, pod: Pod) -> frozenset[Attachment]:
        found = {each for volume in pod.template.spec.volumes for each in _in_tree(volume)}
        for claim in pod.volume_claims:
            found.update(self._behind(pod.claim_key(claim.name)))
        return frozenset(found)

    def _behind(self, key: str) -> Iterator[Attachment]:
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

    def _link(self, key: str) -> None:
        if volume := self.volume_name(key):
            self.claims_on.setdefault(volume, set()).add(key)

    def _unlink(self, key: str) -> None:
        if volume := self.volume_name(key):
            self.claims_on[volume].remove(key)
            if not self.claims_on[volume]:
                del self.claims_on[volume]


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
