"""The holds that stand, made ready to be tested, and the room that each leaves for others.

A unit that a hold stands against may take only room that the holder will not need once its prefix
has gone. Where nothing but room matters to the holder, that is found by arithmetic.
"""

from bisect import bisect_left, insort
from collections.abc import Container, Iterable, Iterator
from functools import partial
from itertools import islice
from operator import attrgetter

from moorage.core.cache.classes import ClassCache, PodClass
from moorage.core.cache.row_memo import RowMemo
from moorage.core.model.clock import NEVER_US
from moorage.core.model.requests import Amounts
from moorage.core.nodes.info import NodeInfo
from moorage.core.plugins.base import PreFilterFailed
from moorage.core.pods.pod import HeldRoom, Pod
from moorage.core.policy.levels import Standing
from moorage.core.policy.prefix_counts import PrefixCounts
from moorage.core.state.changes import HOLDS, WakeKey, pool_wake_key
from moorage.core.state.cluster import Cluster
from moorage.core.state.sharing.amounts import add, requested
from moorage.core.state.sharing.queue import Queue


class StandingHold:
    """One unit's hold. Its pods are largest first."""

    def __init__(
        self, cluster: Cluster, classes: ClassCache, pods: list[Pod], terms: HeldRoom
    ) -> None:
        def size_then_order(pod: Pod) -> tuple[int, int, int]:
            amounts, assigned = pod.template.requests.amounts, ledger.assignments.get(pod.key)
            order = pod.order_at(assigned.priority) if assigned else pod.order
            return -amounts.get("cpu", 0), -amounts.get("memory", 0), order

        ledger, self.terms, self.seq = cluster.ledger, terms, terms.seq
        self.pods = sorted(pods, key=size_then_order)
        self.first, self.gang = self.pods[0], self.pods[0].gang
        self.leaf = ledger.tree.by_name.get(terms.queue)
        self.limited = max([ledger.limits_over(pod, self.leaf) for pod in pods], key=len)
        self.total = requested(pods)
        self.classes: dict[str, PodClass] = {pod.key: classes.class_of(pod) for pod in pods}
        self.by_node: dict[str, list[Pod]] = {}
        for pod in self.pods:
            self.by_node.setdefault(pod.hold.node if pod.hold else "", []).append(pod)
        # By a node's name: the resources that the pods held there need to find free.
        self.needs: dict[str, Amounts] = {name: {} for name in self.by_node}
        self.watches: frozenset[WakeKey] = frozenset()
        self.is_plain = True  # nothing matters to it but room and the nodes' own objects
        for name, held in self.by_node.items():
            for pod in held:
                pod_class = self.classes[pod.key]
                shape, size = pod_class.compiled()
                add(self.needs[name], size.needs)
                self.watches |= shape.watches
                self.is_plain &= not (shape.node_filters or pod_class.per_pod_plugins)
                if pod_class.per_pod_plugins:
                    self.watches |= _own_watches(pod, pod_class)
        self.has_claims = any(pod.has_claims for pod in pods)
        self.is_plain &= not self.watches
        self.counts = PrefixCounts(cluster, self.watches)
        self.outlooks: dict[str, object] = {}  # by a node's name, for `renew_outlook`
        self.standing: Standing | None = None  # `HoldReview` keeps it up to date
        self.freed: dict[Queue, Amounts] | None = None  # by its prefix, under each limit above it

    def waits_for(self, pod: Pod) -> bool:
        return self.terms.waits_for(pod, self.gang)

    def will_have_gone(self, pod: Pod) -> bool:
        return pod.evicting or self.terms.waits_for(pod, self.gang)

    def is_backfilled_by(self, pod: Pod, now_us: int) -> bool:
        """Whether the waiting pod would end by the hold's time, if it were bound now."""
        until_us, start_us = self.terms.until_us, now_us if pod.start_us is None else pod.start_us
        return until_us is not None and start_us + (pod.run_time_us or 2 * NEVER_US) <= until_us


class StandingHolds(RowMemo):
    """Call `refresh` before reading, outside any transaction."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self._cluster, self._books = cluster, cluster.ledger.books
        self.by_leaf: dict[str, StandingHold] = {}
        self.by_node: dict[str, list[StandingHold]] = {}  # each list is in the order of taking
        self.under: dict[Queue, list[StandingHold]] = {}  # the same, by a queue that has a limit
        self.entangled: dict[StandingHold, None] = {}  # pods on other nodes matter to these
        self.held_under: dict[Queue, Amounts] = {}
        self.renewed: dict[str, None] = {}  # the leaves of those to be checked; the loop takes them
        self.changed: dict[str, None] = {}  # the same, for `HeldRows`
        self.unplain = 0  # how many are not plain
        self.any_went = False  # the loop resets it
        self._versions: object = None
        self._spare: dict[int, dict[StandingHold, Amounts]] = {}  # by row

    def refresh(self, classes: ClassCache) -> None:
        cluster, changes = self._cluster, self._cluster.changes
        if not (cluster.holds.by_leaf or self.by_leaf):
            changes.changed_holds.clear()
            return
        stamp = cluster.nodes.memo.version, cluster.ledger.tree.version
        rows = self.changed_rows(cluster.nodes, stamp)
        for row in list(self._spare) if rows is None else rows:
            self._spare.pop(row, None)
        if stamp != self._versions:
            self._versions = stamp
            self.changed.clear()
            changes.changed_holds.update(self.by_leaf, cluster.holds.by_leaf)
        if changes.any_hold_ended:
            changes.any_hold_ended = False
            changes.changed_holds |= self.by_leaf.keys() - cluster.holds.by_leaf.keys()
        self._follow_moves()
        for leaf in sorted(changes.changed_holds):
            old, self.changed[leaf] = self._withdraw(leaf), None
            if terms := cluster.holds.of(leaf):
                pods = list(cluster.holds.by_leaf[leaf].values())
                self._enter(new := StandingHold(cluster, classes, pods, terms), leaf)
                if old and (old.seq, old.limited) == (new.seq, new.limited):
                    new.freed, new.standing = old.freed, old.standing
                    if old.watches == new.watches:
                        new.counts = old.counts
                    if old.pods == new.pods:
                        continue
                changes.notify(HOLDS)
            if old:
                self.any_went = True
                self.loosen(old)
        changes.changed_holds.clear()
        for hold in self.entangled:
            held = partial(self.held_before, hold)
            if hold.watches and hold.counts.refresh(hold.will_have_gone, held):
                self.renewed[hold.terms.queue] = None

    def forget(self) -> None:
        self._versions = None

    def loosen(self, hold: StandingHold) -> None:
        """It has gone, or stands against other units than it did."""
        cluster, self.changed[hold.terms.queue] = self._cluster, None
        for node in self.nodes_of(hold):
            cluster.changes.room_freed(node)
        for queue in hold.leaf.limited if hold.leaf else ():
            cluster.ledger.limits_changed.setdefault(queue.name, False)
        for name in cluster.nodes.kinds.pooled.intersection(hold.total):
            cluster.changes.notify(pool_wake_key(name))
        cluster.changes.notify(HOLDS)

    def nodes_of(self, hold: StandingHold) -> list[NodeInfo]:
        return list(filter(None, map(self._cluster.nodes.by_name.get, hold.by_node)))

    def spare_on(self, hold: StandingHold, node: NodeInfo, own: "OwnPods") -> Amounts:
        """What the holder would leave of each resource that it needs there. It may be negative."""
        spare = {
            name: node.allocatable.get(name, 0) - n for name, n in hold.needs[node.name].items()
        }
        staying = [pod for pod in node.pods.values() if pod.node and not hold.will_have_gone(pod)]
        coming = [*node.reserved.values(), *self.held_before(hold, node)]
        for pod in (*staying, *[each for each in coming if each not in own]):
            amounts = pod.template.requests.amounts
            for name in spare:
                spare[name] -= amounts.get(name, 0)
        return spare

    def renew_outlook(self, hold: StandingHold, node: NodeInfo) -> bool:
        """Note how the holder will find a held node. Returns whether that has changed."""
        staying = [pod for pod in node.pods.values() if not hold.will_have_gone(pod)]
        pods = *staying, *node.reserved.values(), *self.held_before(hold, node)
        outlook = node.object, {pod.key: (pod.template, pod.labels, pod.devices) for pod in pods}
        before, hold.outlooks[node.name] = hold.outlooks.get(node.name), outlook
        return before != outlook

    def spare_for_others(self, hold: StandingHold, node: NodeInfo) -> Amounts:
        """The same, outside any transaction, for a unit that has nothing on the node."""
        known = self._spare.setdefault(node.row, {})
        if hold not in known:
            known[hold] = self.spare_on(hold, node, NOBODY)
        return known[hold]

    def is_tight(self, queue: Queue, *asked: Amounts) -> bool:
        """Whether the limit is too low for that much and all the holds, if no pod ends."""
        parts = self.held_under[queue], queue.usage, *asked
        return any(sum([part.get(r, 0) for part in parts]) > n for r, n in queue.limit.items())

    def spare_under(self, queue: Queue, own: "OwnPods") -> Iterator[tuple[StandingHold, Amounts]]:
        """For each hold under the queue, the same of its limit."""
        left = {name: most - queue.usage.get(name, 0) for name, most in queue.limit.items()}
        for name in left:
            left[name] += own.reserved.get(name, 0)
        for hold in self.under[queue]:
            if hold.first in own:
                continue
            freed, spare = self._freed_by(hold).get(queue, {}), {}
            for name in left:
                if amount := hold.total.get(name):
                    left[name] -= amount
                    spare[name] = left[name] + freed.get(name, 0)
            yield hold, spare

    def held_before(self, hold: StandingHold, node: NodeInfo) -> Iterable[Pod]:
        earlier = [each for each in self.by_node.get(node.name, ()) if each.seq < hold.seq]
        return [pod for each in earlier for pod in each.by_node[node.name]]

    def _freed_by(self, hold: StandingHold) -> dict[Queue, Amounts]:
        if hold.freed is None:
            hold.freed, ends, terms = {}, self._books.ends, hold.terms
            if ends:
                last_us = max(terms.until_us or 0, terms.last[0] if terms.last else 0)
                count = bisect_left(ends.in_order, (last_us + 1,))
                keys = {key for _, _, key in islice(ends.in_order, count)}.union(ends.changed)
                for entry in map(self._books.entries.__getitem__, keys):
                    if entry.leaf or entry.pod.template.pooled:
                        _count_freed(hold, hold.freed, entry.pod, entry.leaf, 1)
        return hold.freed

    def _follow_moves(self) -> None:
        moves, self._books.moves = self._books.moves, []
        if moves is None:
            for hold in self.by_leaf.values():
                hold.freed = None
        for pod, leaf, sign in moves or ():
            # The widest limit has all the holds that share any with the pod.
            holds = self.under.get(leaf.limited[-1], []) if leaf and leaf.limited else []
            if pod.template.pooled:
                holds = list(dict.fromkeys([*holds, *self.under.get(self._books.pool, ())]))
            for hold in holds:
                if hold.freed is not None:
                    _count_freed(hold, hold.freed, pod, leaf, sign)

    def _enter(self, hold: StandingHold, leaf: str) -> None:
        self.by_leaf[leaf], self.renewed[leaf] = hold, None
        self.unplain += not hold.is_plain
        for name in hold.by_node:
            insort(self.by_node.setdefault(name, []), hold, key=_seq)
        for queue in hold.limited:
            insort(self.under.setdefault(queue, []), hold, key=_seq)
            add(self.held_under.setdefault(queue, {}), hold.total.items())
        if hold.watches or hold.has_claims:
            self.entangled[hold] = None

    def _withdraw(self, leaf: str) -> StandingHold | None:
        hold = self.by_leaf.pop(leaf, None)
        if hold:
            self.renewed.pop(leaf, None)
            self.unplain -= not hold.is_plain
            self.entangled.pop(hold, None)
            for node in self.nodes_of(hold):
                self._spare.pop(node.row, None)
            for name in hold.by_node:
                self.by_node[name].remove(hold)
                if not self.by_node[name]:
                    del self.by_node[name]
            for queue in hold.limited:
                self.under[queue].remove(hold)
                add(self.held_under[queue], hold.total.items(), -1)
                if not self.under[queue]:
                    del self.under[queue], self.held_under[queue]
        return hold


class OwnPods:
    """The pods of the unit that asks. Its own hold and reservations take no room from it."""

    def __init__(self, keys: Container[str] = (), reserved: Amounts | None = None) -> None:
        self._keys = keys
        self.reserved = reserved or {}  # what they add to the usage of their leaf

    def __contains__(self, pod: Pod) -> bool:
        return pod.key in self._keys


NOBODY = OwnPods()
_seq = attrgetter("seq")


def _own_watches(pod: Pod, pod_class: PodClass) -> frozenset[WakeKey]:
    try:
        stages = pod_class.pipeline.pod_filters(pod_class.per_pod_plugins, pod)
    except PreFilterFailed:  # its hold is about to be given up
        stages = []
    return frozenset(key for _, filters in stages for each in filters for key in each.watches)


def _count_freed(
    hold: StandingHold, freed: dict[Queue, Amounts], pod: Pod, leaf: Queue | None, sign: int
) -> None:
    if hold.waits_for(pod):
        for queue in hold.limited:
            if queue.is_above(leaf):
                add(freed.setdefault(queue, {}), pod.template.requests.amounts.items(), sign)
