"""Keeps two pods from one disk that they cannot share, or from one ReadWriteOncePod claim."""

from collections.abc import Iterable, Iterator

from moorage.core.changes import claim_topic
from moorage.core.plugins.base import Check, Plugin, Reach, Refused
from moorage.core.plugins.node_ports import exclusion
from moorage.core.pod import Claim, Pod
from moorage.core.shape import Shape
from moorage.core.storage import Storage
from moorage.wire.objects import PersistentVolumeClaim

_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)


def find_claim(storage: Storage, pod: Pod, claim: Claim) -> PersistentVolumeClaim:
    found = storage.claims.get(pod.claim_key(claim.name))
    if found:
        return found
    named = f'persistentvolumeclaim "{claim.name}"'
    if claim.ephemeral:
        raise Refused(f"waiting for ephemeral volume controller to create the {named}")
    raise Refused(f"{named} not found")


def named_claims(storage: Storage, pod: Pod) -> Iterator[PersistentVolumeClaim]:
    """The claims that the pod names itself, as opposed to those of its ephemeral volumes."""
    return (find_claim(storage, pod, claim) for claim in pod.claims if not claim.ephemeral)


class VolumeRestrictions(Plugin):
    def checks(self, shape: Shape) -> Iterable[Check]:
        holders = self.cluster.occupancy.holders
        return exclusion("node(s) had no available disk", shape.rules.disks, holders)

    def own_checks(self, pod: Pod) -> Iterable[Check]:
        holders = self.cluster.occupancy.holders
        single = tuple(
            claim_topic(claim.key)
            for claim in named_claims(self.cluster.storage, pod)
            if "ReadWriteOncePod" in claim.spec.access_modes
        )
        if not single:
            return ()
        return [Check(_IN_USE, Reach.DOMAIN, lambda rows: not any(map(holders.of, single)), single)]
