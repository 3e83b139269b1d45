"""Resource claims, device classes and slices, and the devices that our binds have given out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from moorage.core.model.names import same_uid
from moorage.core.nodes.table import NodeTable
from moorage.core.pods.pod import Pod
from moorage.core.state.changes import ANYTHING, Changes, WakeKey
from moorage.core.state.claims.cache import OutcomeCache, Specs
from moorage.core.state.claims.outcomes import Outcomes
from moorage.core.state.claims.slices import Inventory
from moorage.core.state.key_index import index_key
from moorage.wire.decisions import AllocatedClaim
from moorage.wire.objects import DeviceClass, ResourceClaim, ResourceSlice
from moorage.wire.resource_claims import AllocatedDevice, ClaimConsumer

MAX_CLAIM_USERS = 256
DEVICES_OFFERED = "devices offered"  # one has been freed, or a slice has changed
DEVICES_TAKEN = "devices taken"
# What binds gave to claims since deleted: by claim, and then by each pod that was then on a node.
Kept = dict[str, dict[str, tuple[AllocatedDevice, ...]]]


def resource_claim_wake_key(key: str) -> WakeKey:
    return ("resource claim", key)


def device_class_wake_key(name: str) -> WakeKey:
    return ("device class", name)


class AssumedClaim(NamedTuple):
    """What a bind gave a claim. It holds until the claim says otherwise, or has no bound user."""

    allocated: AllocatedClaim
    pod: str  # whose bind named it, or "" once that pod has left and the next bind has to


class ResourceClaims:
    """In each `set_` method, None stands for an object that has been deleted."""

    def __init__(self, nodes: NodeTable, pods: Mapping[str, Pod], changes: Changes) -> None:
        self._nodes, self._pods, self._changes = nodes, pods, changes
        self.assumed: dict[str, AssumedClaim] = {}  # a snapshot stores this and the next
        self.kept: Kept = {}
        self.claims: dict[str, ResourceClaim] = {}
        self.classes: dict[str, DeviceClass] = {}
        self.users: dict[str, set[str]] = {}  # by claim: the unfinished pods that name it
        self._bound_users: dict[str, set[str]] = {}
        self._trial_users: dict[str, set[str]] = {}  # those that a transaction has placed
        self._inventory = Inventory(nodes)
        self._outcomes = OutcomeCache(self.classes, self._inventory, nodes, self._awaited)

    def set_class(self, name: str, new: DeviceClass | None) -> None:
        old = self.classes.pop(name, None)
        if new:
            self.classes[name] = new
        if not (old and new and old.spec == new.spec):
            self._outcomes.forget_class(name)
            self._changes.notify(device_class_wake_key(name))

    def set_slice(self, name: str, new: ResourceSlice | None) -> None:
        old, spec = self._inventory.slices.get(name), new.spec if new else None
        if (old and old.spec) != spec:
            self._inventory.set_slice(name, spec)
            self._changes.notify(DEVICES_OFFERED)

    def set_claim(self, key: str, new: ResourceClaim | None) -> None:
        old = self.claims.pop(key, None)
        if new:
            self.claims[key] = new
        is_same = new and (not old or same_uid(old.metadata.uid, new.metadata.uid))
        if not is_same and (assumed := self.assumed.get(key)):
            for user in sorted(self._bound_users.get(key, ())):
                self.keep(key, user, assumed.allocated.devices)
        self._exchange(_devices_of(old), _devices_of(new))
        if key in self.assumed and (not is_same or (new and new.status.allocation)):
            self.assume(key, None)
        if key in self.users:
            self._claim_changed(key)
            before, after = ({*map(_identity, _consumers(each))} for each in (old, new))
            namespace = key.partition("/")[0]
            names = sorted({f"{namespace}/{name}" for _, name, _ in before ^ after})
            self._requeue(name for name in names if name in self.users[key])

    def node_changed(self, name: str) -> None:
        """The node has been added, changed or deleted."""
        self._inventory.follow_node(name)

    def assume(self, key: str, assumed: AssumedClaim | None, is_trial: bool = False) -> None:
        """A trial is part of a transaction, so it wakes no pod."""
        old = self.assumed.pop(key, None)
        if assumed:
            self.assumed[key] = assumed
        before, after = (each.allocated.devices if each else () for each in (old, assumed))
        self._exchange(before, after, is_trial)
        if not is_trial:
            self._claim_changed(key)

    def keep(self, key: str, user: str, devices: Sequence[AllocatedDevice]) -> None:
        """A pod goes on using its devices, whatever becomes of the claim."""
        before = self.kept.get(key, {}).get(user, ())
        if more := [each for each in devices if not (each.admin_access or each in before)]:
            self.kept.setdefault(key, {})[user] = *before, *more
            self._inventory.hold(more, 1)

    def index_user(self, pod: Pod, present: bool) -> None:
        for key in pod.resource_claim_keys:
            index_key(self.users, key, pod.key, present)
            if len(users := self.users.get(key, ())) == 1 + present:
                self._requeue(each for each in users if each != pod.key)
            if pod.node:
                index_key(self._bound_users, key, pod.key, present)
                if self._most_users(key) >= MAX_CLAIM_USERS - 1:
                    self._changes.notify(resource_claim_wake_key(key))

    def index_trial_user(self, pod: Pod, present: bool) -> None:
        for key in pod.resource_claim_keys:
            index_key(self._trial_users, key, pod.key, present)

    def release_for(self, old: Pod) -> None:
        """The pod was on a node, and its record has just been replaced."""
        for key in old.resource_claim_keys:
            kept = self.kept.get(key, {})
            if old.key in kept and old.key not in self._bound_users.get(key, ()):
                self._exchange(kept.pop(old.key), ())
                if not kept:
                    del self.kept[key]
            if assumed := self.assumed.get(key):
                if key not in self._bound_users:
                    self.assume(key, None)
                elif assumed.pod and assumed.pod not in self._bound_users[key]:
                    self.assume(key, assumed._replace(pod=""))

    def unallocated(self, pod: Pod) -> list[str]:
        """The keys of those whose devices the first pod to be bound with them will choose."""
        keys = pod.resource_claim_keys
        return [key for key in keys if key in self.claims and not self.is_allocated(key)]

    def is_allocated(self, key: str) -> bool:
        return bool(self.claims[key].status.allocation or key in self.assumed)

    def has_bound_users(self, key: str) -> bool:
        return key in self._bound_users

    def is_reserved_for(self, key: str, pod: Pod) -> bool:
        return any(_stands_for(each, pod) for each in self.claims[key].status.reserved_for)

    def is_full_without(self, key: str, pod: Pod) -> bool:
        """Its users are those that it lists, and those that are bound and not yet listed."""
        if self._most_users(key) < MAX_CLAIM_USERS:
            return False
        placed = {*self._bound_users.get(key, ()), *self._trial_users.get(key, ())}
        if pod.key in placed or self.is_reserved_for(key, pod):
            return False
        count = len(placed)
        for each in self.claims[key].status.reserved_for:
            name = pod.claim_key(each.name)
            count += not (name in placed and _stands_for(each, self._pods.get(name, pod)))
        return count >= MAX_CLAIM_USERS

    def is_idle_but_for(self, key: str, pod: Pod) -> bool:
        """Whether its status has an allocation that could be cleared with no harm to others."""
        status = self.claims[key].status
        if not status.allocation or key in self._bound_users:
            return False
        return all(_stands_for(each, pod) for each in status.reserved_for)

    def outcomes_of(self, specs: Specs) -> Outcomes:
        """For claims that are to be allocated together."""
        return self._outcomes.get(specs)

    def _awaited(self) -> Iterator[Specs]:
        wanting = [key for key in self.users if key in self.claims and not self.is_allocated(key)]
        for user in {user for key in wanting for user in self.users[key]}:
            yield [self.claims[key].spec for key in self.unallocated(self._pods[user])]

    def _exchange(
        self, old: Sequence[AllocatedDevice], new: Sequence[AllocatedDevice], is_trial: bool = False
    ) -> None:
        any_taken = new and self._inventory.hold(new, 1)
        any_freed = old and self._inventory.hold(old, -1)
        if not is_trial:
            self._changes.notify(DEVICES_TAKEN if any_taken else ANYTHING)
            if any_freed:
                self._changes.notify(DEVICES_OFFERED)

    def _claim_changed(self, key: str) -> None:
        self._changes.notify(resource_claim_wake_key(key))
        if len(users := self.users.get(key, ())) == 1:
            self._requeue(users)

    def _requeue(self, keys: Iterable[str]) -> None:
        """A pod's lane goes by the state of the claims that it alone uses, and by who is listed."""
        for key in keys:
            self._changes.requeue(self._pods[key])

    def _most_users(self, key: str) -> int:
        placed = len(self._bound_users.get(key, ())) + len(self._trial_users.get(key, ()))
        return placed + len(_consumers(self.claims.get(key)))


def _devices_of(claim: ResourceClaim | None) -> Sequence[AllocatedDevice]:
    return claim.status.allocation.devices.results if claim and claim.status.allocation else ()


def _consumers(claim: ResourceClaim | None) -> Sequence[ClaimConsumer]:
    return claim.status.reserved_for if claim else ()


def _identity(consumer: ClaimConsumer) -> tuple[str, str, str]:
    return consumer.resource, consumer.name, consumer.uid


def _stands_for(consumer: ClaimConsumer, pod: Pod) -> bool:
    is_named = consumer.resource in ("pods", "") and pod.claim_key(consumer.name) == pod.key
    return is_named and same_uid(consumer.uid, pod.uid)
