"""Resource claims, device classes and slices, and the devices that our binds have given out."""

from collections.abc import Mapping
from typing import NamedTuple

from moorage.core.model.names import same_uid
from moorage.core.nodes.table import NodeTable
from moorage.core.pods.pod import Pod
from moorage.core.state.changes import ANYTHING, Changes
from moorage.wire.decisions import AllocatedClaim
from moorage.wire.objects import DeviceClass, ResourceClaim, ResourceSlice


class AssumedClaim(NamedTuple):
    """What a bind gave a claim. It holds until the claim says otherwise, or has no bound user."""

    allocated: AllocatedClaim
    pod: str  # whose bind named it, or "" once that pod has left and the next bind has to


class ResourceClaims:
    """In each `set_` method, None stands for an object that has been deleted."""

    def __init__(self, nodes: NodeTable, pods: Mapping[str, Pod], changes: Changes) -> None:
        self._nodes, self._pods, self._changes = nodes, pods, changes
        self.assumed: dict[str, AssumedClaim] = {}  # a snapshot stores it
        self.claims: dict[str, ResourceClaim] = {}
        self.classes: dict[str, DeviceClass] = {}
        self.slices: dict[str, ResourceSlice] = {}
        self.users: dict[str, set[str]] = {}  # by claim: the unfinished pods that name it

    def set_class(self, name: str, new: DeviceClass | None) -> None:
        self.classes.pop(name, None)
        if new:
            self.classes[name] = new
        self._changes.notify(ANYTHING)

    def set_slice(self, name: str, new: ResourceSlice | None) -> None:
        self.slices.pop(name, None)
        if new:
            self.slices[name] = new
        self._changes.notify(ANYTHING)

    def set_claim(self, key: str, new: ResourceClaim | None) -> None:
        old = self.claims.pop(key, None)
        if new:
            self.claims[key] = new
        is_same = new and (not old or same_uid(old.metadata.uid, new.metadata.uid))
        if not is_same or (new and new.status.allocation):
            self.assumed.pop(key, None)
        self._changes.notify(ANYTHING)

    def node_changed(self, name: str) -> None:
        """The node has been added, changed or deleted."""

    def assume(self, key: str, assumed: AssumedClaim | None, is_trial: bool = False) -> None:
        """A trial is part of a transaction, so it wakes no pod."""
        self.assumed.pop(key, None)
        if assumed:
            self.assumed[key] = assumed
        if not is_trial:
            self._changes.notify(ANYTHING)

    def index_user(self, pod: Pod, present: bool) -> None:
        for key in pod.resource_claim_keys:
            users = self.users.setdefault(key, set())
            (users.add if present else users.discard)(pod.key)
            if not users:
                del self.users[key]

    def release_for(self, old: Pod) -> None:
        """The pod was on a node, and its record has just been replaced."""
        for key in old.resource_claim_keys:
            if assumed := self.assumed.get(key):
                bound = [each for each in self.users.get(key, ()) if self._pods[each].node]
                if not bound:
                    self.assume(key, None)
                elif assumed.pod and assumed.pod not in bound:
                    self.assume(key, assumed._replace(pod=""))

    def unallocated(self, pod: Pod) -> list[str]:
        """The keys of those whose devices the first pod to be bound with them will choose."""
        claims = filter(None, map(self.claims.get, pod.resource_claim_keys))
        return [c.key for c in claims if not (c.status.allocation or c.key in self.assumed)]
