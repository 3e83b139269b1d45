"""The pods and objects that Moorage knows, and the one place where their indexes are kept."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter

from msgspec.structs import replace

from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.pods.admission import Admission
from moorage.core.pods.fields import SPEC_FIELDS
from moorage.core.pods.pod import NO_FAILED_STARTS, NON_PREEMPTIBLE, FailedStarts, HeldRoom, Pod
from moorage.core.state.attempt_journal import AttemptJournal
from moorage.core.state.attempts import PastAttempts
from moorage.core.state.budgets import Budgets
from moorage.core.state.changes import (
    ANY_POD,
    ANYTHING,
    BUDGETS,
    LOWEST_PRIORITY,
    Changes,
    Move,
    Notes,
    budget_wake_key,
    pool_wake_key,
    quota_wake_key,
)
from moorage.core.state.claims.store import ResourceClaims
from moorage.core.state.controllers import Controllers
from moorage.core.state.dependents import Dependents
from moorage.core.state.gangs import Gangs
from moorage.core.state.key_index import index_key
from moorage.core.state.occupancy import Occupancy, attached
from moorage.core.state.open_transactions import OpenTransactions
from moorage.core.state.ordered import OrderedKeys
from moorage.core.state.pod_mix import PodMix
from moorage.core.state.pod_sets import PodSets
from moorage.core.state.sharing.holds import Holds, patience_end_us
from moorage.core.state.sharing.ledger import Ledger
from moorage.core.state.storage import Storage
from moorage.core.state.suspects import SuspectNodes
from moorage.core.state.templates import Templates
from moorage.core.state.timers import TimerKind, Timers
from moorage.wire.config import Config, Profile
from moorage.wire.objects import KINDS, AnyObject
from moorage.wire.sharing import QUEUE_LABEL

# While these stay the same, a bound pod takes up the same room and counts in the same places.
_footprint = attrgetter(
    *SPEC_FIELDS, "node", "priority", "policy", "priority_known", "foreign", "devices"
)


class Cluster:
    """The records of one pool, and every index over them.

    A pod's record is replaced through `put`, which takes the old one out of each index and enters
    the new one. `core/audit.py` checks the indexes against ones that are built from nothing.
    """

    # Python 3.11 finds attributes and methods more slowly once an instance's dict has 30 keys.
    __slots__ = (
        "__weakref__",
        "admission",
        "attempt_journal",
        "bindings",
        "bound_by_priority",
        "budgets",
        "changed_pods",
        "changes",
        "claim_users",
        "config",
        "controllers",
        "dependents",
        "evicting",
        "gangs",
        "held",
        "holds",
        "in_hand",
        "ledger",
        "nodes",
        "non_preemptible_use",
        "now_us",
        "objects",
        "occupancy",
        "on_unknown_node",
        "past_attempts",
        "pod_mixes",
        "pod_sets",
        "pods",
        "profiles",
        "reserved",
        "resource_claims",
        "storage",
        "suspects",
        "templates",
        "timers",
        "to_resend",
        "transactions",
        "unreported",
        "waiting",
    )

    def __init__(self) -> None:
        # A snapshot stores these, with what `storage`, `resource_claims`, `budgets`, `gangs`,
        # `past_attempts`, `suspects` and `ledger` remember of earlier events.
        self.config = Config()
        self.now_us = 0
        self.bindings = 0  # how many there have been, which gives each its order
        self.pods: dict[str, Pod] = {}
        self.objects: dict[str, dict[str, AnyObject]] = {k: {} for k in KINDS if k != "Pod"}
        self.pod_mixes: dict[str, PodMix] = {}  # by numbered resource

        # These belong to the work in hand.
        self.changes = Changes()
        self.transactions = OpenTransactions()
        self.in_hand: Pod | None = None  # the last pod that was looked at, to blame for a fault
        # By key: each new record, or None if the pod is gone. It is kept only for a `PodFollower`.
        self.changed_pods: dict[str, Pod | None] | None = None
        self.attempt_journal: AttemptJournal | None = None  # kept only for the SQL tables

        # The rest follows from what is stored.
        self.profiles: dict[str, Profile] = {}
        self.nodes = NodeTable()
        self.storage = Storage(self.nodes)
        self.resource_claims = ResourceClaims(self.nodes, self.pods, self.changes)
        self.admission = Admission()
        self.controllers = Controllers()
        self.pod_sets = PodSets(self.pods, self.nodes.by_name, self.changes, self.transactions)
        self.templates = Templates(self.pod_sets)
        self.occupancy = Occupancy(self.nodes, self.pod_sets, self.storage)
        self.budgets = Budgets(self.pods, self.nodes.by_name, self.pod_sets)
        self.gangs = Gangs(self.pods, self.nodes.by_name, self.changes)
        self.timers = Timers()
        self.ledger = Ledger(
            self.pods, self.objects, self.nodes, self.gangs, self.changes, self.timers
        )
        self.holds = Holds(self.changes)
        self.past_attempts = PastAttempts(self.pods)
        self.suspects = SuspectNodes(self.timers, self.changes)
        self.waiting: dict[str, None] = {}
        self.held: dict[str, None] = {}  # on no node, and neither waiting nor finished
        self.dependents = Dependents()
        self.unreported: OrderedKeys[int] = OrderedKeys(self.pods, attrgetter("order"))
        self.to_resend = OrderedKeys(self.pods, _resend_order)
        self.claim_users: dict[str, set[str]] = {}
        # A pod that is bound to an unknown node, or has reserved one, is listed under its name. It
        # counts in none of the indexes that follow until that node appears.
        self.on_unknown_node: dict[str, set[str]] = {}
        self.reserved: dict[str, Pod] = {}
        self.evicting: dict[str, Pod] = {}
        self.bound_by_priority: dict[int, int] = {}
        self.non_preemptible_use: dict[str, Counter[str]] = {}  # by namespace

    def configure(self, config: Config) -> None:
        self.config = config
        self.profiles = {each.scheduler_name: each for each in config.profiles}
        self.templates.models.clear()
        self.ledger.configure(config)
        for leaf in self.holds.by_leaf:
            self._time_patience(leaf)

    def follow_pods(self, changed: dict[str, Pod | None] | None) -> None:
        self.changed_pods = self.ledger.roster.changed_pods = changed

    def profile_for(self, scheduler_name: str) -> Profile | None:
        return self.profiles.get(scheduler_name) if self.profiles else self.config.fallback

    def put(self, old: Pod | None, new: Pod | None) -> None:
        """Replace a pod's record. `old` is the current one; None on either side is no pod."""
        if self.transactions:
            self.transactions.refuse_any("changing a pod")
        if self.attempt_journal is not None:
            self.attempt_journal.see(old, new, self.now_us)
        if (
            old is not None
            and new is not None
            and old.labels is new.labels
            and old.terminating is new.terminating
            and not (old.finished or new.finished)
        ):  # the pod stays in the same sets, so those need not be worked out again
            if old.node and _footprint(old) == _footprint(new):
                self._put_in_place(old, new)
            else:
                self._withdraw(old)
                self._store(new)
                self._enter(new)
        else:
            self._put_anew(old, new)
        if new is not None and (new.bind_backoffs or new.eviction_backoff):
            self.timers.set(TimerKind.BACKOFF, new.key, new.next_backoff_end_us)
        if old is not None and old.resource_claims and old.node:
            self.resource_claims.release_for(old)
        if old is not None and old.gang:
            self.gangs.forget_failures_if_empty(old.gang)
            if old.foreign:
                self.gangs.follow_spec(old.gang)
        if new is not None and (QUEUE_LABEL in new.labels or new.foreign):
            self._note_sharing(new)

    def add_waiting(self, pod: Pod, model: Pod | None = None) -> None:
        """A shortcut of `put` for a new pod that waits, and has no gang and no claims."""
        key = pod.key
        self._store(pod)
        self.pod_sets.add(pod)
        self.waiting[key], self.changes.entered[key] = None, model
        self.unreported.add(key)
        if QUEUE_LABEL in pod.labels:
            self.ledger.use()
        if pod.controller or pod.template.names_a_class:
            self.dependents.index(pod, True)
        if self.budgets.by_key:
            self._count_in_budgets(pod, 1)

    def bind(self, old: Pod, new: Pod) -> None:
        """A shortcut of `put` for a bind of a pod that waits."""
        is_plain = old.waiting and not (
            old.reservation or old.hold or old.gang or old.volume_claims or old.resource_claims
        )
        if not is_plain or self.transactions:
            self.put(old, new)
            return
        key = old.key
        del self.waiting[key]
        self.unreported.discard(key)
        self.changes.stopped_waiting(key)
        if old.controller or old.template.names_a_class:
            self.dependents.index(old, False)
            self.dependents.index(new, True)
        self._store(new)
        self._index_bound(new, 1)
        if self.budgets.by_key:
            self._count_in_budgets(new, 1)

    def mark_victim(self, pod: Pod, charged_budgets: tuple[str, ...]) -> None:
        """A shortcut of `put` for a bound pod that is named as a victim."""
        self._put_in_place(pod, replace(pod, evicting=True, charged_budgets=charged_budgets))

    def failed_starts_of(self, pod: Pod) -> FailedStarts:
        found = self.gangs.failed_starts.get(pod.gang) if pod.gang else pod.failed_starts
        return found or NO_FAILED_STARTS

    def unsettled_claims(self, pod: Pod) -> dict[Hashable, Collection[str]]:
        """Those whose place the first pod to be bound with them will choose, with their users."""
        found: dict[Hashable, Collection[str]] = {}
        for key in self.storage.unsettled_claims(pod) if pod.volume_claims else ():
            found["volume", key] = self.claim_users.get(key, ())
        for key in self.resource_claims.unallocated(pod) if pod.resource_claims else ():
            found["resource", key] = self.resource_claims.users.get(key, ())
        return found

    def mark_reported(self, pod: Pod) -> None:
        """For a pod with no reservation. Unlike `put`, this leaves it parked."""
        self._store(replace(pod, reported=True), is_news=False)
        self.unreported.discard(pod.key)

    @contextmanager
    def reindexing(self, keys: Iterable[str]) -> Iterator[None]:
        """Take pods out of every index while something that their entries rest on changes."""
        pods = [pod for pod in map(self.pods.__getitem__, keys) if not pod.finished]
        for pod in pods:
            self._withdraw(pod)
            self.pod_sets.remove(pod)
        yield
        for pod in pods:
            self.pod_sets.add(pod)
            self._enter(pod)
            if self.ledger.is_used:
                self.ledger.touched[pod.key] = None

    @contextmanager
    def renaming(self, keys: Iterable[str]) -> Iterator[None]:
        """These pods may name other queues afterwards. One that is bound keeps any name it had."""
        ledger, pods = self.ledger, [self.pods[key] for key in keys]
        names = [pod.node and ledger.names.name_of(pod) for pod in pods]
        yield
        if self.changed_pods is not None:
            self.changed_pods.update((pod.key, self.pods[pod.key]) for pod in pods)
        for pod, name in zip(pods, names, strict=True):
            if name and not pod.finished and name != ledger.names.name_of(pod):
                self.put(self.pods[pod.key], replace(self.pods[pod.key], queue=name))
            if ledger.is_used:
                ledger.touched[pod.key] = None

    def take_notes(self) -> Notes:
        """What has happened that may help a parked pod, since this was last called."""
        # A gang's members change one at a time, so its reservations are gone through only now.
        moved = list(self.changes.notes.moved_gangs) if self.changes.notes else []
        for gang in filter(None, map(self.gangs.by_key.get, moved)):
            for pod in filter(None, map(self.reserved.get, gang.reserved)):
                if pod.reservation:
                    node = self.nodes.by_name[pod.reservation.node]
                    self.changes.room_freed(node)
                    self._pod_moved(pod, node, 0)
        shifted = list(self.changes.notes.shifted_pods) if self.changes.notes else []
        for pod in filter(None, map(self.pods.get, shifted)):
            if (pod.node or pod.reservation) and not pod.finished:
                self._pod_shifted(pod, self.nodes.by_name.get(pod.node or pod.intended_node))
        return self.changes.take_notes()

    def count_non_preemptible(self, pod: Pod, sign: int) -> None:
        use = self.non_preemptible_use.setdefault(pod.namespace, Counter())
        # Counter's own operators would go through every resource that the namespace uses.
        for name, amount in pod.template.requests.amounts.items():
            use[name] += sign * amount
            if not use[name]:
                del use[name]
        if not use:
            del self.non_preemptible_use[pod.namespace]

    def _note_sharing(self, pod: Pod) -> None:
        implies_a_group = pod.gang and pod.foreign and pod.foreign.group
        if implies_a_group:
            self.gangs.follow_spec(pod.gang)
        if implies_a_group or QUEUE_LABEL in pod.labels:
            self.ledger.use()

    def _pod_shifted(self, pod: Pod, node: NodeInfo | None) -> None:
        if node:
            (self.changes.victims_changed if pod.node else self.changes.room_freed)(node)
            self._pod_moved(pod, node, 0)

    def _store(self, pod: Pod, is_news: bool = True) -> None:
        self.pods[pod.key] = pod
        if self.ledger.is_used and is_news:
            self.ledger.touched[pod.key] = None
        if self.changed_pods is not None:
            self.changed_pods[pod.key] = pod

    def _put_anew(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None:
            if old.bind_backoffs or old.eviction_backoff:
                self.timers.set(TimerKind.BACKOFF, old.key, None)
            if old.finished:
                self._index_finished(old, False)
            else:
                self._withdraw(old)
                self.pod_sets.remove(old)
            if new is None:
                del self.pods[old.key]
                if self.ledger.is_used:
                    self.ledger.touched[old.key] = None
                if self.changed_pods is not None:
                    self.changed_pods[old.key] = None
        if new is not None:
            self._store(new)
            if new.finished:
                self._index_finished(new, True)
            else:
                self.pod_sets.add(new)
                self._enter(new)

    def _enter(self, pod: Pod) -> None:
        key = pod.key
        if pod.node:
            self._index_bound(pod, 1)
        elif pod.waiting:
            self.waiting[key] = None
            self.changes.entered[key] = None
            if pod.reservation:
                self._index_reservation(pod, pod.reservation.node, True)
            elif pod.hold:
                self._index_hold(pod, pod.hold, True)
            elif not pod.reported:
                self.unreported.add(key)
        else:
            self.held[key] = None
        self._index_extras(pod, True)

    def _withdraw(self, pod: Pod) -> None:
        key = pod.key
        if pod.node:
            self._index_bound(pod, -1)
        elif pod.waiting:
            del self.waiting[key]
            self.unreported.discard(key)
            self.changes.stopped_waiting(key)
            if pod.reservation:
                self._index_reservation(pod, pod.reservation.node, False)
            elif pod.hold:
                self._index_hold(pod, pod.hold, False)
        else:
            del self.held[key]
        self._index_extras(pod, False)

    def _index_finished(self, pod: Pod, present: bool) -> None:
        if present:
            self.past_attempts.finished.add(pod.key)
        else:
            self.past_attempts.finished.discard(pod.key)
        if pod.gang and pod.succeeded:
            self.gangs.count_succeeded(pod.gang, 1 if present else -1)

    def _index_bound(self, pod: Pod, sign: int) -> None:
        node = self.nodes.by_name.get(pod.node)
        if node is None:
            index_key(self.on_unknown_node, pod.node, pod.key, sign > 0)
            return
        self.occupancy.count(pod, node, sign)
        self.nodes.journal.append(node.row)
        by_priority = self.bound_by_priority
        if count := by_priority.get(pod.priority, 0) + sign:
            by_priority[pod.priority] = count
        else:
            del by_priority[pod.priority]
        if pod.evicting:
            self._index_evicting(pod, node, sign > 0)
        if pod.policy in NON_PREEMPTIBLE:
            self.count_non_preemptible(pod, sign)
        if pod.template.pooled:
            self.ledger.pool.count_pod(pod, sign)
        if self.changes.listening:
            if sign < 0:
                self.changes.room_freed(node)
            elif self.evicting or self.reserved:
                # While a preemption is under way, even a pod that arrives can help a parked one,
                # which may evict only on a node where it finds a victim.
                self.changes.victims_changed(node)
            if count == max(sign, 0) and pod.priority <= min(by_priority, default=pod.priority):
                self.changes.notify(LOWEST_PRIORITY)
            self._pod_moved(pod, node, 0 if pod.evicting else sign)

    def _put_in_place(self, old: Pod, new: Pod) -> None:
        """A shortcut of `put` for a bound pod, which leaves the node's counts as they are."""
        self._store(new)
        self._index_resend(new, new.needs_resend)
        if self.budgets.by_key:
            self._count_in_budgets(old, -1)
            self._count_in_budgets(new, 1)
        if node := self.nodes.by_name.get(new.node):
            node.pods[new.key] = new
            self._index_evicting(new, node, new.evicting)
            self.nodes.journal.append(node.row)
            if new.template.pooled:
                self.ledger.pool.count_pod(old, -1)
                self.ledger.pool.count_pod(new, 1)
                for name in new.template.pooled if old.end_us != new.end_us else ():
                    self.changes.notify(pool_wake_key(name))
            if not self.changes.listening:
                return
            if old.evicting == new.evicting and old.eviction_backoff == new.eviction_backoff:
                self.changes.notify(node)
                self.changes.notify(ANY_POD, Move(new, node, 0))
            else:
                self.changes.victims_changed(node)
                self._pod_moved(new, node, old.evicting - new.evicting)

    def _index_evicting(self, pod: Pod, node: NodeInfo, present: bool) -> None:
        if present:
            node.evicting[pod.key] = self.evicting[pod.key] = pod
        elif node.evicting.pop(pod.key, None):
            del self.evicting[pod.key]

    def _index_reservation(self, pod: Pod, name: str, present: bool) -> None:
        node = self.nodes.by_name.get(name)
        if node is None:
            index_key(self.on_unknown_node, name, pod.key, present)
            return
        if present:
            node.reserved[pod.key] = self.reserved[pod.key] = pod
        else:
            del node.reserved[pod.key], self.reserved[pod.key]
        if pod.template.pooled:
            self.ledger.pool.count_pod(pod, 1 if present else -1)
        self.nodes.journal.append(node.row)
        if self.changes.listening:
            if present:
                # Even a new reservation can help a parked pod. That pod may have needed no victim
                # here, only time; with less room it needs one, and so may evict.
                self.changes.victims_changed(node)
            else:
                self.changes.room_freed(node)
            self._pod_moved(pod, node, 1 if present else -1)

    def _index_hold(self, pod: Pod, hold: HeldRoom, present: bool) -> None:
        self.holds.index(pod, hold.queue, present)
        self._time_patience(hold.queue)
        if node := self.nodes.by_name.get(hold.node):
            self.nodes.journal.append(node.row)

    def _time_patience(self, leaf: str) -> None:
        hold, end_us = self.holds.of(leaf), None
        if hold and (end_us := patience_end_us(hold, self.config)) <= self.now_us:
            end_us = None
        self.timers.set(TimerKind.PATIENCE, leaf, end_us)

    def _index_extras(self, pod: Pod, present: bool) -> None:
        """Owners, classes, claims, resends, budgets and gangs."""
        if pod.controller or pod.template.names_a_class:
            self.dependents.index(pod, present)
        for claim in pod.volume_claims:
            index_key(self.claim_users, pod.claim_key(claim.name), pod.key, present)
        if pod.resource_claims:
            self.resource_claims.index_user(pod, present)
        if pod.needs_resend:
            self._index_resend(pod, present)
        if self.budgets.by_key:
            self._count_in_budgets(pod, 1 if present else -1)
        if pod.gang and (pod.node or pod.waiting):
            self.gangs.index(pod, present)

    def _index_resend(self, pod: Pod, present: bool) -> None:
        if present:
            self.to_resend.add(pod.key)
        else:
            self.to_resend.discard(pod.key)

    def _pod_moved(self, pod: Pod, node: NodeInfo, sign: int) -> None:
        """Notify every key that the pod counts under. The arguments are those of a `Move`."""
        if len(self.changes.watched) == 1:  # NODES, which is watched whenever a lane is parked
            return
        keys = [node, ANY_POD, ANYTHING, *self.occupancy.touched_by(pod)]
        if pod.volume_claims or pod.template.spec.volumes:
            keys += map(attached, self.storage.attachments(pod))
        if pod.policy in NON_PREEMPTIBLE:
            keys.append(quota_wake_key(pod.namespace))
        keys += map(pool_wake_key, pod.template.pooled)
        for key in keys:
            if key in self.changes.watched:
                self.changes.notify(key, Move(pod, node, sign))

    def _count_in_budgets(self, pod: Pod, sign: int) -> None:
        if pod.key in self.pod_sets.of:
            self.budgets.count(pod, sign)
            if self.changes.listening:
                for budget in self.budgets.selecting(pod):
                    self.changes.notify(budget_wake_key(budget.key))
                    self.changes.notify(BUDGETS)


def _resend_order(pod: Pod) -> tuple[int, int]:
    """Binds come first, in the order in which they were made, and then preempts and holds."""
    return (0, pod.bound_order) if pod.node else (1, pod.order)
