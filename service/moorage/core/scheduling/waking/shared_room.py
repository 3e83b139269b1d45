"""Upper bounds on the room that a unit has in a shared pool: on the nodes, and under its limits."""

from collections.abc import Iterable

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.model.requests import Amounts
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.masks import named
from moorage.core.placement.reclaimable import Reclaimable, Reclaimables
from moorage.core.pods.pod import Pod
from moorage.core.policy.holds import StandingHold
from moorage.core.policy.levels import ANY_LEAF, QueuedLevel
from moorage.core.policy.queue_limits import Overrun, overruns
from moorage.core.policy.reservations import Reservations
from moorage.core.scheduling.waking.wanted import Room, RoomWanted
from moorage.core.state.cluster import Cluster
from moorage.core.state.sharing.queue import OUTSIDE, Limits, Queue
from moorage.wire.quantity import LARGEST

_FEW_ROWS = 8  # whose evictable pods are quicker to add up than to keep a column of


class SharedRoom(Room):
    """`run_time_us` is the least of any member."""

    def __init__(
        self, wanted: RoomWanted, reclaimables: Reclaimables, evicts: bool, run_time_us: int
    ) -> None:
        super().__init__(wanted, reclaimables)
        reservations = wanted.reservations
        self._precedence, self._reclaimables = reservations.precedence, reclaimables
        self._evicts = evicts and self._precedence.outranks_any(reservations.level)
        self._run_time_us = run_time_us
        self._is_taken_from |= reservations.heeds_holds
        self._leaving: dict[int, list[Pod]] = {}  # by row

    def _at(self, name: str, rows: Array) -> Array:
        if not self._evicts or name in self._supplies:
            return super()._at(name, rows)
        if len(rows) <= _FEW_ROWS:
            nodes = map(self._nodes.by_row.__getitem__, rows.tolist())
            return np.array([self._reclaimable_on(n, name) if n else 0 for n in nodes], np.int64)
        self._victims()
        return super()._at(name, rows)

    def _victims(self) -> Reclaimable | None:
        if self._evicts and not self._reclaimable:
            level, precedence = self._reservations.level, self._precedence
            if isinstance(level, QueuedLevel) and not precedence.has_victims_in_own_leaf(level):
                # Its victims are then the same in every leaf, so all the leaves share them.
                level = QueuedLevel(ANY_LEAF, 0, level.reclaims, level.reclaims)
            self._reclaimable = self._reclaimables.of(level)
        return self._reclaimable

    def _reclaimable_on(self, node: NodeInfo, name: str) -> int:
        if node.row not in self._leaving:
            precedence, level = self._precedence, self._reservations.level
            pods = precedence.evictable(level, node.pods.values(), precedence.is_critical(level))
            self._leaving[node.row] = [*pods, *node.evicting.values()]
        return _clipped(_room(node, self._leaving[node.row], name))

    def _beside_reservations(self, name: str, rows: Array) -> Array:
        left, reservations = super()._beside_reservations(name, rows), self._reservations
        if name in self._supplies or not (reservations.heeds_holds or reservations.is_holder):
            return left
        whole, level = np.maximum(self._at(name, rows), 0), reservations.level
        if reservations.heeds_holds:
            kept = self._precedence.held_rows.kept(name, rows, level, self._run_time_us)
            left = np.minimum(left, np.maximum(whole - kept, 0))
            if 0 < len(rows) <= _FEW_ROWS:
                pairs = zip(rows.tolist(), whole.tolist(), strict=True)
                left = np.minimum(left, [self._beside_earlier_holds(name, *each) for each in pairs])
        own = reservations.own_nodes()  # other rules apply there
        room: Array = np.where(named(self._nodes, own).take(rows), whole, left) if own else left
        return room

    def _beside_earlier_holds(self, name: str, row: int, whole: int) -> int:
        """`HeldRows` has only the last on each node."""
        holds, node, most = self._precedence.holds, self._nodes.by_row[row], whole
        for hold in holds.by_node.get(node.name, ())[:-1] if node else ():
            if node and _is_in_the_way(hold, self._reservations, self._run_time_us):
                spare = holds.spare_for_others(hold, node).get(name, LARGEST)
                most = min(most, spare + whole - node.room(name))
        return max(most, 0)


class RoomBounds:
    """The most room that any of a few nodes has, for units that may evict more and more there."""

    def __init__(self, cluster: Cluster, nodes: list[NodeInfo]) -> None:
        units, self._nodes = cluster.ledger.units, nodes
        self.borrowed: dict[NodeInfo, list[Pod]] = {}  # those that a queued unit might evict
        # By the number of a leaf: the lowest priority that one of its own units might evict.
        self.lowest: dict[int, int] = {}
        for node in nodes:
            for pod in node.pods.values():
                unit = units.get(pod.key)
                priority = unit.priority if unit else pod.priority
                if cluster.config.holds.after:  # outside lanes wait here too
                    self.lowest[OUTSIDE] = min(priority, self.lowest.get(OUTSIDE, priority))
                if unit and unit.leaf and unit.is_exposed:
                    number = unit.leaf.number
                    self.lowest[number] = min(priority, self.lowest.get(number, priority))
                    if unit.borrowing:
                        self.borrowed.setdefault(node, []).append(pod)

    def free(self, name: str) -> int:
        """The marked victims are taken to be gone."""
        return _clipped(max([_room(node, node.evicting.values(), name) for node in self._nodes]))

    def without_borrowers(self, name: str) -> int:
        leaving = [(n, [*n.evicting.values(), *self.borrowed.get(n, ())]) for n in self._nodes]
        return _clipped(max([_room(node, pods, name) for node, pods in leaving]))

    def without_any(self, name: str) -> int:
        return max([node.allocatable.get(name, 0) for node in self._nodes])


def _room(node: NodeInfo, leaving: Iterable[Pod], name: str) -> int:
    return node.room(name) + sum([pod.template.requests.amounts.get(name, 0) for pod in leaving])


def _clipped(room: int) -> int:
    return min(max(room, 0), LARGEST)


def certain_overrun(
    reservations: Reservations, limits: Limits, total: Amounts, evicts: bool, run_time_us: int
) -> tuple[Overrun, bool] | None:
    """A limit that the unit would pass whomever it evicted, and whether only because of holds."""
    cluster, precedence = reservations.cluster, reservations.precedence
    leaf = precedence.leaf(reservations.head)
    if leaf is None:
        return None
    # Which reservations count against a holder depends on the node.
    counted = None if reservations.is_holder else reservations
    for each in overruns(cluster, limits, total, counted, after_evictions=evicts):
        left = each.left + evicts * _evictable_under(each.queue, each.resource, leaf, reservations)
        if each.asked > left:
            return each._replace(left=left), False
    holds, own = precedence.holds, reservations.own_pods()
    for queue in limits if counted else ():
        if queue not in holds.under or not holds.is_tight(queue, total):
            continue
        for hold, spare in holds.spare_under(queue, own):
            for name, left in spare.items():
                if total.get(name, 0) > max(left, 0):
                    left += evicts * _evictable_under(queue, name, leaf, reservations)
                    if total[name] > left and _is_in_the_way(hold, reservations, run_time_us):
                        return Overrun(queue, name, total[name], left), True
    return None


def _evictable_under(queue: Queue, name: str, leaf: Queue, reservations: Reservations) -> int:
    level = reservations.level
    if not isinstance(level, QueuedLevel):
        return 0
    most = queue.reclaimable.get(name, 0) * level.reclaims
    if level.leaf == leaf.number and reservations.precedence.has_victims_in_own_leaf(level):
        books = reservations.cluster.ledger.books
        for unit in filter(None, [books.entries[key].unit for key in books.by_name[leaf.name]]):
            if (
                unit.is_exposed
                and unit.priority < level.priority
                and (level.covered or unit.borrowing)
            ):
                most += unit.amounts.get(name, 0)
    return most


def _is_in_the_way(hold: StandingHold, reservations: Reservations, run_time_us: int) -> bool:
    until_us = hold.terms.until_us
    may_backfill = until_us is not None and reservations.cluster.now_us + run_time_us <= until_us
    return not may_backfill and reservations.hold_stands(hold)
