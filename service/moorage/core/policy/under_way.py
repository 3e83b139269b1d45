"""The reservations and the named victims as arrays, so that their effect is found by arithmetic.

Each such pod has a *slot*, which is its place in every array. What it adds to a resource or to a
watched count is listed under that resource or count. What a victim adds is negative.
"""

from collections.abc import Hashable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Array, Values
from moorage.core.columns.runs import exact_array
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Pod
from moorage.core.pods.pod_set import PodSet
from moorage.core.policy.levels import Contender, Standing
from moorage.core.state.cluster import Cluster
from moorage.core.state.sharing.queue import Queue


class Ranking(Protocol):
    """What this needs of `Precedence`."""

    @property
    def version(self) -> int: ...

    def gang_head(self, gang: str) -> Pod | None: ...

    def is_in_party(self, pod: Pod) -> bool: ...

    def leaf(self, pod: Pod) -> Queue | None: ...

    def standing(self, head: Pod) -> Standing: ...

    def standing_counts(self, standing: Standing, unit: Contender) -> Values: ...


class LimitKey(NamedTuple):
    """Under this are listed the reservations under a queue's limit, or the pool's."""

    queue: Queue
    resource: str


class QuotaKey(NamedTuple):
    """Under this are listed the reservations of a namespace's non-preemptible pods."""

    namespace: str
    resource: str


class _Entry(NamedTuple):
    pod: Pod
    pod_sets: tuple[PodSet, ...] | None
    amounts: dict[Hashable, int]


class UnderWay(RowMemo):
    """Call `refresh` before reading. No transaction changes what it holds."""

    def __init__(self, cluster: Cluster, ranking: Ranking) -> None:
        super().__init__()
        self._cluster, self._ranking = cluster, ranking
        self._version = ranking.version
        self._newest_set: PodSet | None = None
        self._last_asked: tuple[object, Array] | None = None  # a turn asks several times
        self._start_over()

    def refresh(self) -> None:
        cluster, nodes = self._cluster, self._cluster.nodes
        rows = self.changed_rows(nodes, cluster.ledger.tree.version)
        # Making a set changes no row, though pods on any of them may have joined it.
        newest_set = next(reversed(cluster.pod_sets.by_query.values()), None)
        if rows is None or len(rows) > len(cluster.reserved) + len(cluster.evicting):
            self._start_over()
            names = {pod.intended_node for pod in cluster.reserved.values()}
            names.update([pod.node for pod in cluster.evicting.values()])
            rows = {nodes.by_name[name].row for name in names}
        elif newest_set is not self._newest_set:
            rows.update(self._rows_in_other_sets())
        self._newest_set = newest_set
        for row in rows:
            self._last_asked = None
            for slot in self._by_row.pop(row, ()):
                self._withdraw(slot)
            if (node := nodes.by_row[row]) and (node.reserved or node.evicting):
                self._enter_all(node)
        if self._version != self._ranking.version:
            self._version, self._last_asked = self._ranking.version, None
            self._follow_gangs()

    def listed_under(self, key: Hashable) -> tuple[Array, Array]:
        """The slots that add to a resource or to a watched count, and how much each adds."""
        if key not in self._listed:
            return np.zeros(0, np.intp), np.zeros(0, np.int64)
        if key not in self._arrays:
            listed = self._listed[key]
            slots = np.fromiter(listed, np.intp, len(listed))
            self._arrays[key] = slots, exact_array(listed.values())
        return self._arrays[key]

    def lists_any(self, keys: Iterable[Hashable]) -> bool:
        return not self._listed.keys().isdisjoint(keys)

    def counting_against(self, unit: Contender, gang: str | None) -> Array:
        """A mask of the reservations that count against a unit. Its own are not among them."""
        asked = unit, gang, self._cluster.ledger.version
        if self._last_asked is None or self._last_asked[0] != asked:
            standing = Standing(self._places, self._priorities, self._leaves, self._borrowing)
            counting = self._ranking.standing_counts(standing, unit)
            self._last_asked = asked, counting & self.held_by_others(unit.head, gang)
        return self._last_asked[1]

    def held_by_others(self, head: Pod, gang: str | None) -> Array:
        """A mask of all the reservations but a unit's own."""
        held = self.is_reservation.copy()
        if gang in self._by_gang:
            held[list(self._by_gang[gang])] = False
        if head.key in self._by_holder:
            held[self._by_holder[head.key]] = False
        return held

    def _start_over(self) -> None:
        self._entries: dict[int, _Entry] = {}
        self._free_slots: list[int] = []
        self._by_row: dict[int, list[int]] = {}
        self._by_holder: dict[str, int] = {}
        self._by_gang: dict[str, dict[int, None]] = {}
        self._heads: dict[str, Pod | None] = {}  # by gang: whose standing its slots have
        self._listed: dict[Hashable, dict[int, int]] = {}
        self._arrays: dict[Hashable, tuple[Array, Array]] = {}
        self._last_asked = None
        # The rest is by slot.
        self.pods = np.zeros(0, object)
        self.rows = np.zeros(0, np.intp)
        self.is_reservation = np.zeros(0, bool)
        self.is_victim = np.zeros(0, bool)
        self._places = np.zeros(0, object)  # they take more than 64 bits
        self._priorities = np.zeros(0, np.int64)
        self._leaves = np.zeros(0, np.int64)
        self._borrowing = np.zeros(0, bool)

    def _rows_in_other_sets(self) -> list[int]:
        sets_of = self._cluster.pod_sets.of.get
        slots = [slot for slot, (pod, was, _) in self._entries.items() if sets_of(pod.key) != was]
        rows: list[int] = self.rows[slots].tolist()
        return rows

    def _enter_all(self, node: NodeInfo) -> None:
        touched_by = self._cluster.occupancy.touched_by
        slots = self._by_row[node.row] = []
        for pod in node.evicting.values():
            amounts = touched_by(pod)
            amounts.update(pod.template.requests.amounts.items())
            slot = self._enter(pod, node, {key: -amount for key, amount in amounts.items()})
            self.is_victim[slot] = True
            slots.append(slot)
        for pod in node.reserved.values():
            amounts = touched_by(pod)
            amounts.update(pod.template.requests.amounts.items())
            if pod.non_preemptible:
                for name, amount in pod.template.requests.amounts.items():
                    amounts[QuotaKey(pod.namespace, name)] = amount
            for queue in self._cluster.ledger.limits_over(pod, self._ranking.leaf(pod)):
                for name, amount in pod.template.requests.amounts.items():
                    amounts[LimitKey(queue, name)] = amount
            slot = self._by_holder[pod.key] = self._enter(pod, node, amounts)
            self.is_reservation[slot] = True
            head = None
            if pod.gang:
                self._by_gang.setdefault(pod.gang, {})[slot] = None
                head = self._ranking.gang_head(pod.gang)
                self._heads.setdefault(pod.gang, head)
            self._rank(slot, head)
            slots.append(slot)

    def _rank(self, slot: int, gang_head: Pod | None) -> None:
        pod, ranking = self.pods[slot], self._ranking
        standing = ranking.standing(gang_head if gang_head and ranking.is_in_party(pod) else pod)
        self._places[slot], self._priorities[slot], self._leaves[slot], self._borrowing[slot] = (
            standing
        )

    def _enter(self, pod: Pod, node: NodeInfo, amounts: dict[Hashable, int]) -> int:
        if not self._free_slots:
            self._grow()
        slot = self._free_slots.pop()
        self._entries[slot] = _Entry(pod, self._cluster.pod_sets.of.get(pod.key), amounts)
        self.pods[slot], self.rows[slot] = pod, node.row
        for key, amount in amounts.items():
            self._listed.setdefault(key, {})[slot] = amount
            self._arrays.pop(key, None)
        return slot

    def _withdraw(self, slot: int) -> None:
        pod, _, amounts = self._entries.pop(slot)
        for key in amounts:
            del self._listed[key][slot]
            self._arrays.pop(key, None)
            if not self._listed[key]:
                del self._listed[key]
        # A holder that has moved to another row may have been entered there already.
        if self._by_holder.get(pod.key) == slot:
            del self._by_holder[pod.key]
        if pod.gang and pod.reservation:
            del self._by_gang[pod.gang][slot]
            if not self._by_gang[pod.gang]:
                del self._by_gang[pod.gang], self._heads[pod.gang]
        self.pods[slot], self.is_reservation[slot], self.is_victim[slot] = None, False, False
        self._free_slots.append(slot)

    def _follow_gangs(self) -> None:
        ranking = self._ranking
        for gang, slots in self._by_gang.items():
            if (head := ranking.gang_head(gang)) is not self._heads[gang]:
                self._heads[gang] = head
                for slot in slots:
                    self._rank(slot, head)

    def _grow(self) -> None:
        size = len(self.rows)
        more = max(size, 64)
        self._free_slots += reversed(range(size, size + more))
        standing = ("_places", "_priorities", "_leaves", "_borrowing")
        for name in ("pods", "rows", "is_reservation", "is_victim", *standing):
            array = getattr(self, name)
            setattr(self, name, np.concatenate([array, np.zeros(more, array.dtype)]))
