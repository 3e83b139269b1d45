"""What a claim asks for and what a volume offers, as their objects state it."""

from typing import NamedTuple

from moorage.core.model.selectors import EVERYTHING, Selector
from moorage.wire.objects import PersistentVolume, PersistentVolumeClaim, StorageClass
from moorage.wire.quantity import thousandths
from moorage.wire.volumes import ACCESS_MODES


class VolumeKind(NamedTuple):
    """A claim and its volume have to be equal in this."""

    storage_class: str
    volume_mode: str
    attributes_class: str


class Demand(NamedTuple):
    """All that a claim asks of a volume, but for its size."""

    kind: VolumeKind
    access_modes: int
    selector: Selector

    @classmethod
    def of(cls, claim: PersistentVolumeClaim) -> "Demand":
        selector = Selector.of(claim.spec.selector) if claim.spec.selector else EVERYTHING
        return cls(kind_of(claim), access_modes_of(claim), selector)


def kind_of(each: PersistentVolume | PersistentVolumeClaim) -> VolumeKind:
    spec = each.spec
    return VolumeKind(storage_class_of(each), spec.volume_mode, spec.volume_attributes_class_name)


def access_modes_of(each: PersistentVolume | PersistentVolumeClaim) -> int:
    """A bit for each."""
    return sum([1 << ACCESS_MODES.index(mode) for mode in set(each.spec.access_modes)])


def size_of(each: PersistentVolume | PersistentVolumeClaim) -> int:
    """In thousandths of a byte."""
    if isinstance(each, PersistentVolume):
        return thousandths(each.spec.capacity.get("storage", 0))
    return thousandths(each.spec.resources.requests.get("storage", 0)) if each.spec.resources else 0


def kept_for(volume: PersistentVolume) -> str:
    """The key of the claim that it names, if any."""
    reference = volume.spec.claim_ref
    return f"{reference.namespace}/{reference.name}" if reference else ""


def storage_class_of(each: PersistentVolume | PersistentVolumeClaim) -> str:
    annotations = each.metadata.annotations
    if annotations and annotations.storage_class is not None:
        return annotations.storage_class
    return each.spec.storage_class_name or ""


def asks_for_default_class(claim: PersistentVolumeClaim) -> bool:
    annotations = claim.metadata.annotations
    is_annotated = annotations is not None and annotations.storage_class is not None
    return claim.spec.storage_class_name is None and not (is_annotated or claim.spec.volume_name)


def is_default(storage_class: StorageClass) -> bool:
    notes = storage_class.metadata.annotations
    return notes is not None and "true" in (notes.is_default, notes.is_default_beta)


def selected_node(claim: PersistentVolumeClaim | None) -> str:
    return claim.metadata.annotations.selected_node if claim and claim.metadata.annotations else ""


def is_bound(claim: PersistentVolumeClaim) -> bool:
    annotations = claim.metadata.annotations
    return bool(claim.spec.volume_name and annotations and annotations.bind_completed is not None)
