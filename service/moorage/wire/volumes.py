"""The parts of pods and of storage objects that describe volumes."""

from typing import Annotated

from msgspec import field

from moorage.wire.fields import (
    FEW,
    MANY,
    Amounts,
    Count,
    Name,
    ShortName,
    Text,
    Wire,
    check_amounts,
    check_choice,
)
from moorage.wire.rules import LabelSelector, NodeSelector

ACCESS_MODES = ("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")


def _check_access_modes(modes: tuple[str, ...]) -> None:
    for mode in modes:
        check_choice("accessModes", mode, ACCESS_MODES)


class ClaimSource(Wire):
    claim_name: Name


class EphemeralSource(Wire):
    """The claim is named after the pod and the volume; its template is not read."""


class GceDisk(Wire):
    pd_name: Text
    read_only: bool = False


class VolumeById(Wire):
    volume_id: Text = field(name="volumeID")


class AzureDisk(Wire):
    disk_uri: Text = field(name="diskURI")


class IscsiDisk(Wire):
    iqn: Text
    read_only: bool = False


class RbdDisk(Wire):
    image: Text
    monitors: Annotated[tuple[Text, ...], FEW] = ()
    pool: Text = "rbd"
    read_only: bool = False


class CsiVolume(Wire):
    driver: Name
    volume_handle: Text = ""


class InTreeDisks(Wire):
    """The attachable disks that both a pod and a PersistentVolume can name."""

    aws_elastic_block_store: VolumeById | None = None
    gce_persistent_disk: GceDisk | None = None
    azure_disk: AzureDisk | None = None
    cinder: VolumeById | None = None
    portworx_volume: VolumeById | None = None


class Volume(InTreeDisks):
    name: Name = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    iscsi: IscsiDisk | None = None
    rbd: RbdDisk | None = None


class ClaimReference(Wire):
    name: Name = ""
    namespace: ShortName = "default"
    uid: ShortName = ""


class VolumeAffinity(Wire):
    required: NodeSelector | None = None


class VolumeSpec(InTreeDisks):
    capacity: Amounts = field(default_factory=dict)
    access_modes: Annotated[tuple[str, ...], FEW] = ()
    storage_class_name: Name = ""
    volume_mode: ShortName = "Filesystem"
    volume_attributes_class_name: Name = ""
    claim_ref: ClaimReference | None = None
    node_affinity: VolumeAffinity | None = None
    csi: CsiVolume | None = None

    def __post_init__(self) -> None:
        check_amounts("capacity", self.capacity)
        _check_access_modes(self.access_modes)


class ClaimResources(Wire):
    requests: Amounts = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_amounts("requests", self.requests)


class ClaimSpec(Wire):
    access_modes: Annotated[tuple[str, ...], FEW] = ()
    resources: ClaimResources | None = None
    selector: LabelSelector | None = None
    storage_class_name: Name | None = None  # None asks for the default class, and "" for none
    volume_mode: ShortName = "Filesystem"
    volume_attributes_class_name: Name = ""
    volume_name: Name = ""

    def __post_init__(self) -> None:
        _check_access_modes(self.access_modes)


class StorageStatus(Wire):
    phase: ShortName = ""


class TopologyRequirement(Wire):
    key: Text
    values: Annotated[tuple[Text, ...], MANY] = ()


class TopologyTerm(Wire):
    match_label_expressions: Annotated[tuple[TopologyRequirement, ...], FEW] = ()


class AttachLimit(Wire):
    count: Count | None = None


class NodeDriver(Wire):
    name: Name
    allocatable: AttachLimit | None = None


class CsiNodeSpec(Wire):
    drivers: Annotated[tuple[NodeDriver, ...], FEW] = ()


class CsiDriverSpec(Wire):
    storage_capacity: bool = False


class AttachmentSource(Wire):
    persistent_volume_name: Name = ""


class AttachmentSpec(Wire):
    attacher: Name = ""
    node_name: Name = ""
    source: AttachmentSource = field(default_factory=AttachmentSource)
