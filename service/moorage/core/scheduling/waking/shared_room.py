"""Upper bounds on the room that a unit has in a shared pool: on the nodes, and under its limits."""

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.model.requests import Amounts
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.policy.holds import StandingHold
from moorage.core.policy.levels import ANY_LEAF, QueuedLevel
from moorage.core.policy.queue_limits import Overrun, overruns
from moorage.core.policy.reservations import Reservations
from moorage.core.scheduling.waking.wanted import Room, RoomWanted
from moorage.core.state.sharing.queue import Queue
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
        self._leaving: dict[int, list[Amounts]] = {}  # by row

    def _at(self, name: str, rows: Array) -> Array:
        if not self._evicts or name in self._supplies:
            return super()._at(name, rows)
        if len(rows) <= _FEW_ROWS:
            nodes = map(self._nodes.by_row.__getitem__, rows.tolist())
            return np.array([self._reclaimable_on(n, name) if n else 0 for n in nodes], np.int64)
        level = self._reservations.level
        if isinstance(level, QueuedLevel) and not self._precedence.has_victims_in_own_leaf(level):
            level = QueuedLevel(ANY_LEAF, 0, level.reclaims, level.reclaims)  # all leaves share it
        self._reclaimable = self._reclaimable or self._reclaimables.of(level)
        return super()._at(name, rows)

    def _reclaimable_on(self, node: NodeInfo, name: str) -> int:
        if node.row not in self._leaving:
            precedence, level = self._precedence, self._reservations.level
            pods = precedence.evictable(level, node.pods.values(), precedence.is_critical(level))
            pods += node.evicting.values()
            self._leaving[node.row] = [pod.template.requests.amounts for pod in pods]
        room = node.room(name) + sum([each.get(name, 0) for each in self._leaving[node.row]])
        return min(max(room, 0), LARGEST)

    def _beside_reservations(self, name: str, rows: Array) -> Array:
        left, reservations = super()._beside_reservations(name, rows), self._reservations
        if name in self._supplies or not (reservations.heeds_holds or reservations.is_holder):
            return left
        whole, holds, own = self._at(name, rows), self._precedence.holds, reservations.own_nodes()
        by_row, left = self._nodes.by_row, left.copy()
        for index, row in enumerate(rows.tolist()):
            if (node := by_row[row]) is None:
                continue
            if node.name in own:  # other rules apply there
                left[index] = max(whole.item(index), 0)
                continue
            for hold in holds.by_node.get(node.name, ()):
                spare = holds.spare_for_others(hold, node).get(name, LARGEST)
                most = spare + whole.item(index) - node.room(name)
                if most < left.item(index) and _is_in_the_way(
                    hold, reservations, self._run_time_us
                ):
                    left[index] = max(most, 0)
        return left


def certain_overrun(
    reservations: Reservations, total: Amounts, evicts: bool, run_time_us: int
) -> tuple[Overrun, bool] | None:
    """A limit that the unit would pass whomever it evicted, and whether only because of holds."""
    cluster, precedence = reservations.cluster, reservations.precedence
    leaf = precedence.leaf(reservations.head)
    if leaf is None:
        return None
    # Which reservations count against a holder depends on the node.
    counted = None if reservations.is_holder else reservations
    for each in overruns(cluster, leaf, total, counted, after_evictions=evicts):
        left = each.left + evicts * _evictable_under(each.queue, each.resource, leaf, reservations)
        if each.asked > left:
            return each._replace(left=left), False
    holds, own = precedence.holds, reservations.own_pods()
    for queue in leaf.limited if counted else ():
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
    if level.leaf == leaf.number:
        lower = sum([a.get(name, 0) for p, a in leaf.exposed.items() if p < level.priority])
        most += lower if level.covered else min(lower, leaf.reclaimable.get(name, 0))
    return most


def _is_in_the_way(hold: StandingHold, reservations: Reservations, run_time_us: int) -> bool:
    until_us = hold.terms.until_us
    may_backfill = until_us is not None and reservations.cluster.now_us + run_time_us <= until_us
    return not may_backfill and reservations.hold_stands(hold)
