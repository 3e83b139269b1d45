"""Each gang's members and minimum."""

from collections import Counter
from collections.abc import Container

from moorage.core.pods.pod import FailedStarts, Pod
from moorage.core.state.changes import Changes, gang_wake_key
from moorage.wire.objects import PodGroupSpec
from moorage.wire.sharing import GangTopology


class Gang:
    """The members of one PodGroup that are bound or waiting."""

    def __init__(self) -> None:
        self.bound = 0  # those that count toward the minimum
        self.lost = 0  # bound too, but being deleted or on a node that is not known
        self.waiting: dict[str, int] = {}  # each member's `order`, by its key
        self.reserved: set[str] = set()  # the waiting members that have a reservation
        self.members: dict[str, None] = {}  # the keys of all of those
        self.implied = Counter[tuple[int, str, str]]()  # what they state in place of a PodGroup
        self._first: str | None = None

    @property
    def first(self) -> str:
        """The key of the waiting member that comes first."""
        if self._first is None:
            self._first = min(self.waiting, key=self.waiting.__getitem__)
        return self._first

    def index_waiting(self, pod: Pod, present: bool) -> None:
        if pod.key == self._first:
            self._first = None
        elif present and self._first and pod.order < self.waiting[self._first]:
            self._first = pod.key
        if present:
            self.waiting[pod.key] = pod.order
            if pod.reservation:
                self.reserved.add(pod.key)
        else:
            del self.waiting[pod.key]
            self.reserved.discard(pod.key)


class Gangs:
    """Every gang that has a member, and the minimum of every PodGroup. Either may come first."""

    def __init__(self, pods: dict[str, Pod], nodes: Container[str], changes: Changes) -> None:
        self._pods, self._nodes, self._changes = pods, nodes, changes
        self._declared: dict[str, PodGroupSpec] = {}
        self.specs: dict[str, PodGroupSpec] = {}  # those, and the ones that members imply
        self.minimums: dict[str, int] = {}
        self._leaving: dict[str, int] = {}  # how many marked members no longer count
        # The gangs whose spec or successes have changed. It is kept only for the `Ledger`.
        self.changed: dict[str, None] | None = None
        self.by_key: dict[str, Gang] = {}
        self.succeeded: dict[str, int] = {}  # how many members have, with those that have expired
        self.expired_successes: dict[str, int] = {}
        self.failed_starts: dict[str, FailedStarts] = {}
        self.version = 0  # changes whenever a gang with reservations may have moved in the queue

    def below_minimum(self, key: str) -> Gang | None:
        """The gang, if so few of its members count that the rest have to be tried together."""
        gang = self.by_key.get(key)
        return gang if gang and gang.bound < self.to_be_bound(key) else None

    def to_be_bound(self, key: str) -> int:
        """What `Gang.bound` has to reach: the minimum, less the members that have succeeded."""
        return self.minimums.get(key, 0) - self.succeeded.get(key, 0) + self._leaving.get(key, 0)

    def set_leaving(self, key: str, count: int) -> None:
        if count != self._leaving.get(key, 0):
            before = self.below_minimum(key)
            self._leaving[key] = count
            if not count:
                del self._leaving[key]
            self._need_changed(key, before)

    def declare(self, key: str, spec: PodGroupSpec | None) -> None:
        self._declared.pop(key, None)
        if spec is not None:
            self._declared[key] = spec
        self.follow_spec(key)

    def follow_spec(self, key: str) -> None:
        """Where members imply different ones, the order of their arrival must not decide."""
        spec, gang, before = self._declared.get(key), self.by_key.get(key), self.below_minimum(key)
        if spec is None and gang and gang.implied:
            size, required, preferred = max(gang.implied)
            topology = GangTopology(required, preferred) if required or preferred else None
            spec = PodGroupSpec(min_member=size, topology=topology)
        if spec == self.specs.get(key):
            return
        if spec is None:
            del self.specs[key], self.minimums[key]
        else:
            self.specs[key], self.minimums[key] = spec, spec.minimum or 0
        self._note_change(key, before)

    def count_succeeded(self, key: str, change: int) -> None:
        before = self.below_minimum(key)
        if count := self.succeeded.pop(key, 0) + change:
            self.succeeded[key] = count
        self._note_change(key, before)

    def keep_successes(self, key: str, count: int) -> None:
        """Members whose records are dropped go on counting, for as long as the PodGroup lasts."""
        if key in self._declared:
            self.expired_successes[key] = self.expired_successes.get(key, 0) + count
            self.count_succeeded(key, count)

    def forget_successes(self, key: str) -> None:
        if count := self.expired_successes.pop(key, 0):
            self.count_succeeded(key, -count)

    def set_failed_starts(self, key: str, failed_starts: FailedStarts) -> None:
        self.failed_starts[key] = failed_starts
        self._changes.notify(gang_wake_key(key))

    def forget_failures_if_empty(self, key: str) -> None:
        """A gang whose members have all gone starts afresh, as a new pod does."""
        if key not in self.by_key:
            self.failed_starts.pop(key, None)

    def index(self, pod: Pod, present: bool) -> None:
        key, crossed_minimum = pod.gang, False
        gang = self.by_key.get(key) or self.by_key.setdefault(key, Gang())
        if present:
            gang.members[pod.key] = None
        else:
            del gang.members[pod.key]
        if pod.foreign and pod.foreign.group:
            gang.implied += Counter({pod.foreign.group: 1 if present else -1})
        if pod.node and (pod.terminating or pod.node not in self._nodes):
            gang.lost += 1 if present else -1
        elif pod.node:
            before = gang.bound
            gang.bound += 1 if present else -1
            crossed_minimum = max(before, gang.bound) == self.to_be_bound(key)
        else:
            gang.index_waiting(pod, present)
        if crossed_minimum or gang.reserved or self._changes.listening:
            self._changed(key, gang, crossed_minimum)
        if not (gang.bound or gang.lost or gang.waiting):
            del self.by_key[key]

    def _note_change(self, key: str, was_below_minimum: Gang | None) -> None:
        if self.changed is not None:
            self.changed[key] = None
        self._need_changed(key, was_below_minimum)

    def _need_changed(self, key: str, was_below_minimum: Gang | None) -> None:
        if gang := self.by_key.get(key):
            self._changed(
                key, gang, crossed_minimum=self.below_minimum(key) is not was_below_minimum
            )

    def _changed(self, key: str, gang: Gang, crossed_minimum: bool) -> None:
        self._changes.notify(gang_wake_key(key))
        if crossed_minimum:  # the waiting members were tried together and now go singly, or back
            for member in gang.waiting:
                self._changes.requeue(self._pods[member])
        if gang.reserved:
            self.version += 1
            self._changes.gang_moved(key)
