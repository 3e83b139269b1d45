"""The pods and objects that Moorage knows, and the one place where their indexes are kept."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from moorage.core.admission import Priorities
from moorage.core.budgets import Budgets
from moorage.core.changes import BUDGETS, FOR_ALL, Changes, quota_topic
from moorage.core.membership import Gangs
from moorage.core.nodes import Host, NodeTable
from moorage.core.occupancy import Occupancy
from moorage.core.ordered import OrderedKeys
from moorage.core.pod import Pod
from moorage.core.queue import Queue
from moorage.core.selections import Selection, Selections
from moorage.core.selectors import Matcher, Selector
from moorage.core.storage import Storage
from moorage.core.template import Templates
from moorage.wire.config import Config, Profile
from moorage.wire.objects import KINDS, AnyObject


class Cluster:
    def __init__(self) -> None:
        # Durable.
        self.config = Config()
        self.now_us = 0
        self.bindings = 0  # how many there have been, which gives each its order
        self.pods: dict[str, Pod] = {}
        self.objects: dict[str, dict[str, AnyObject]] = {k: {} for k in KINDS if k != "Pod"}
        self.storage = Storage()

        # Derived, but for the victims that each budget counts.
        self.profiles: dict[str, Profile] = {}
        self.queue = Queue()
        self.changes = Changes()
        self.nodes = NodeTable()
        self.priorities = Priorities()
        self.selections = Selections(self.pods, self.nodes.hosts, self.refile)
        self.services: dict[str, Selection] = {}
        self.controller_selectors: dict[tuple[str, str], tuple[Selector, Matcher]] = {}
        self.templates = Templates(self.selections)
        self.occupancy = Occupancy(self.nodes, self.selections, self.storage)
        self.budgets = Budgets(self.pods, self.selections)
        self.waiting: dict[str, None] = {}
        self.unreported: OrderedKeys[int] = OrderedKeys()
        self.reserved: dict[str, Pod] = {}
        self.marked: dict[str, Pod] = {}
        self.owed: OrderedKeys[tuple[int, int]] = OrderedKeys()
        self.gangs = Gangs(self.changes, self.refile)
        self.stranded: dict[str, set[str]] = {}  # by unknown node: pods bound or reserved there
        self.claim_users: dict[str, set[str]] = {}
        self.seated_priorities: dict[int, int] = {}
        self.protected_use: dict[str, Counter[str]] = {}  # by namespace
        self.timers: list[tuple[int, str]] = []  # a heap of back-offs' ends; some may be stale
        self.judged: Pod | None = None  # the last that was looked at, to blame for an exception

    def profile_for(self, scheduler_name: str) -> Profile | None:
        return self.profiles.get(scheduler_name) if self.profiles else self.config.fallback

    def put(self, old: Pod | None, new: Pod | None) -> None:
        """Replace a pod's record. `old` is the current one; None on either side is no pod."""
        relabelled = not (
            old
            and new
            and old.labels is new.labels
            and old.terminating == new.terminating
            and old.finished == new.finished
        )
        if old and old.node and new and not relabelled and _same_footprint(old, new):
            self._amend(old, new)
            return
        if old and not old.finished:
            self._withdraw(old)
            if relabelled:
                self.selections.forget(old)
        if new:
            self.pods[new.key] = new
            if not new.finished:
                if relabelled:
                    self.selections.learn(new)
                self._enter(new)
        elif old:
            del self.pods[old.key]

    def note_reported(self, pod: Pod) -> None:
        """`put` for a waiting pod of which only `reported` has changed, which wakes nothing."""
        self.pods[pod.key] = pod
        self.unreported.discard(pod.key)
        if pod.gang:
            self.gangs.by_key[pod.gang].waiting[pod.key] = pod

    @contextmanager
    def recounting(self, keys: Iterable[str]) -> Iterator[None]:
        """Take pods out of every index while something that their entries rest on changes."""
        pods = [pod for pod in map(self.pods.__getitem__, keys) if not pod.finished]
        for pod in pods:
            self._withdraw(pod)
            self.selections.forget(pod)
        yield
        for pod in pods:
            self.selections.learn(pod)
            self._enter(pod)

    def refile(self, pod: Pod) -> None:
        """Its class may be another now."""
        if pod.waiting:
            self.queue.remove(pod.key)
            self.queue.unfiled[pod.key] = None

    def turn_of(self, pod: Pod) -> int:
        gang = self.gangs.gathering(pod.gang) if pod.gang else None
        return gang.turn if gang and gang.waiting else pod.order

    def announce(self, pod: Pod, host: Host, eased: bool, seen_from: int = FOR_ALL) -> None:
        """Tell parked pods that this one came to the node, left it, or changed there."""
        changes = self.changes
        if eased:
            changes.ease(host)
        if not changes.watchers:
            return
        changes.stir(host, seen_from)
        for topic in self.occupancy.touched_by(pod):
            changes.stir(topic, seen_from)
        if pod.protected:
            changes.stir(quota_topic(pod.namespace), seen_from)

    def _enter(self, pod: Pod) -> None:
        key = pod.key
        if pod.node:
            self._seat(pod, 1)
        elif pod.waiting:
            self.waiting[key] = self.queue.unfiled[key] = None
            if pod.reservation:
                self._reserve(pod, pod.reservation.node, True)
            elif not pod.reported:
                self.unreported.add(key, pod.order)
        if pod.gang or pod.claims or pod.owed or self.budgets.by_key:
            self._index_rare(pod, True)

    def _withdraw(self, pod: Pod) -> None:
        key = pod.key
        if pod.node:
            self._seat(pod, -1)
        elif pod.waiting:
            del self.waiting[key]
            self.unreported.discard(key)
            self.queue.remove(key)
            if pod.reservation:
                self._reserve(pod, pod.reservation.node, False)
        if pod.gang or pod.claims or pod.owed or self.budgets.by_key:
            self._index_rare(pod, False)

    def _seat(self, pod: Pod, sign: int) -> None:
        host = self.nodes.hosts.get(pod.node)
        if host is None:
            _index(self.stranded, pod.node, pod.key, sign > 0)
            return
        if sign > 0:
            self.occupancy.add(pod, host)
        else:
            self.occupancy.remove(pod, host)
        self.nodes.journal.append(host.row)
        priorities = self.seated_priorities
        if count := priorities.get(pod.priority, 0) + sign:
            priorities[pod.priority] = count
        else:
            del priorities[pod.priority]
        if pod.marked:
            self._mark(pod, host, sign > 0)
        if pod.protected:
            self._count_protected(pod, sign)
        if self.changes.listening:
            # While a preemption is under way, even a new pod can open a way in: as a victim.
            self.announce(pod, host, sign < 0 or bool(self.marked or self.reserved))

    def _amend(self, old: Pod, new: Pod) -> None:
        """A bound pod changed in a way that takes up nothing more or less."""
        self.pods[new.key] = new
        self._index_owed(new, new.owed)
        self._stir_budgets(new)
        if host := self.nodes.hosts.get(new.node):
            host.pods[new.key] = new
            self._mark(new, host, new.marked)
            self.nodes.journal.append(host.row)
            if old.marked == new.marked and old.spared == new.spared:
                self.changes.stir(host)
            elif self.changes.listening:
                self.announce(new, host, eased=True)

    def _mark(self, pod: Pod, host: Host, marked: bool) -> None:
        if marked:
            host.marked[pod.key] = self.marked[pod.key] = pod
        elif host.marked.pop(pod.key, None):
            del self.marked[pod.key]

    def _reserve(self, pod: Pod, node: str, held: bool) -> None:
        host = self.nodes.hosts.get(node)
        if host is None:
            _index(self.stranded, node, pod.key, held)
            return
        if held:
            host.reserved[pod.key] = self.reserved[pod.key] = pod
        else:
            del host.reserved[pod.key], self.reserved[pod.key]
        self.nodes.journal.append(host.row)
        if self.changes.listening:
            # A new one eases too: a pod that was content to wait for this room may now evict.
            self.announce(pod, host, True, FOR_ALL if pod.gang else pod.order)

    def _count_protected(self, pod: Pod, sign: int) -> None:
        use = self.protected_use.setdefault(pod.namespace, Counter())
        # Counter's own operators would go through every resource that the namespace uses.
        for name, amount in pod.template.demand.requests.items():
            use[name] += sign * amount
            if not use[name]:
                del use[name]
        if not use:
            del self.protected_use[pod.namespace]

    def _index_rare(self, pod: Pod, present: bool) -> None:
        for claim in pod.claims:
            _index(self.claim_users, pod.claim_key(claim.name), pod.key, present)
        if pod.owed:
            self._index_owed(pod, present)
        self._stir_budgets(pod)
        if pod.gang and (pod.node or pod.waiting):
            self.gangs.index(pod, present)

    def _index_owed(self, pod: Pod, owed: bool) -> None:
        if owed:
            self.owed.add(pod.key, (0, pod.bound_order) if pod.node else (1, pod.order))
        else:
            self.owed.discard(pod.key)

    def _stir_budgets(self, pod: Pod) -> None:
        if self.changes.listening and self.budgets.by_key and pod.key in self.selections.of:
            self.changes.stir(BUDGETS)

    def start_timers(self, pod: Pod) -> None:
        for until_us in pod.timers_us:
            heapq.heappush(self.timers, (until_us, pod.key))


def _same_footprint(old: Pod, new: Pod) -> bool:
    return (
        not new.finished
        and old.template is new.template
        and (old.node, old.claims, old.priority, old.policy, old.ranked)
        == (new.node, new.claims, new.priority, new.policy, new.ranked)
    )


def _index(index: dict[str, set[str]], name: str, key: str, present: bool) -> None:
    if present:
        index.setdefault(name, set()).add(key)
    else:
        index[name].remove(key)
        if not index[name]:
            del index[name]
