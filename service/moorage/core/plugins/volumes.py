"""What the plugins for volumes have in common."""

from collections.abc import Hashable, Iterator
from typing import ClassVar

from moorage.core.plugins.base import Plugin, PreFilterFailed
from moorage.core.pods.pod import Pod, VolumeClaim
from moorage.core.state.changes import WakeKey
from moorage.core.state.storage import Storage
from moorage.core.state.storage_events import claim_state_wake_key, storage_class_wake_key
from moorage.core.state.storage_terms import storage_class_of
from moorage.wire.objects import PersistentVolumeClaim


class VolumePlugin(Plugin):
    """A plugin whose `pod_filters` read the pod's claims, and the volumes behind them."""

    applies_if_set: ClassVar[tuple[str, ...]] = ("volume_claims",)

    def likeness(self, pod: Pod) -> Hashable:
        """An ephemeral claim has to be the pod's own, and a gang's search places each by itself."""
        is_unique = pod.gang or any(claim.ephemeral for claim in pod.volume_claims)
        return pod.key if is_unique else pod.volume_claims

    def wake_keys(self, pod: Pod) -> Iterator[WakeKey]:
        storage = self.storage
        for key in (pod.claim_key(claim.name) for claim in pod.volume_claims):
            yield claim_state_wake_key(key)
            if key in storage.claims and storage.volume_name(key) not in storage.volumes:
                yield storage_class_wake_key(storage_class_of(storage.claims[key]))


def find_claim(storage: Storage, pod: Pod, claim: VolumeClaim) -> PersistentVolumeClaim:
    found = storage.claims.get(pod.claim_key(claim.name))
    if found:
        return found
    named = f'persistentvolumeclaim "{claim.name}"'
    if claim.ephemeral:
        raise PreFilterFailed(f"waiting for ephemeral volume controller to create the {named}")
    raise PreFilterFailed(f"{named} not found")


def named_claims(storage: Storage, pod: Pod) -> Iterator[PersistentVolumeClaim]:
    """The claims that the pod names itself, as opposed to those of its ephemeral volumes."""
    return (find_claim(storage, pod, claim) for claim in pod.volume_claims if not claim.ephemeral)
