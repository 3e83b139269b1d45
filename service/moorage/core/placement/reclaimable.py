"""For each level, the room that each node would have with all that the level may evict gone."""

from collections.abc import Hashable, Iterable

import numpy as np

from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Array, Column
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.bound_pods import BoundPods
from moorage.core.placement.context import PodContext
from moorage.core.placement.refusals import Refusals
from moorage.core.policy.levels import Level, QueuedLevel
from moorage.core.policy.precedence import Precedence
from moorage.core.state.changes import WakeKey
from moorage.wire.quantity import LARGEST


class Reclaimable(RowMemo):
    """That room for one level. It leaves reservations out, so it can only rule nodes out.

    A column is made when it is first asked for, and from then on follows the changed nodes.
    """

    FEW_ROWS = 24  # for up to this many, a column is quicker to work out node by node

    def __init__(
        self, precedence: Precedence, pods: BoundPods, level: Level, is_critical: bool
    ) -> None:
        super().__init__()
        self._precedence, self._pods, self._nodes = precedence, pods, precedence.cluster.nodes
        self._level, self._is_critical = level, is_critical
        self._room: dict[str, Column] = {}
        self._has_victim: Column | None = None
        self._charged = 0  # for how many columns

    def refresh(self) -> None:
        rows = self.changed_rows(self._nodes)
        if rows is None or len(rows) > self.FEW_ROWS * max(len(self._room), 1):
            self._room, self._has_victim = {}, None
        elif self._room or self._has_victim:
            for node in filter(None, map(self._nodes.by_row.__getitem__, rows)):
                self._update(node, self._room)

    def room(self, name: str) -> Column:
        if name not in self._room:
            if name not in self._nodes.resources:
                return self._nodes.resource(name).free
            self._room[name] = self._new_column(name)
            if len(self._room) > self._charged:
                self._charged += 1
                self._nodes.memo.charge(8 * self._nodes.size)
        return self._room[name]

    @property
    def has_victim(self) -> Column:
        """Whether the node has one to name, or one that is named."""
        if self._has_victim is None:
            leaving = self._leaving()
            self._has_victim = Column(self._pods.awaits_victim.copy())
            self._has_victim.array[self._pods.rows[leaving]] = True
        return self._has_victim

    def _new_column(self, name: str) -> Column:
        resource = self._nodes.resources[name]
        offered = resource.allocatable.array > 0
        if resource.stated_by > self.FEW_ROWS:
            room = self._pods.room_without(self._leaving(), name)
            return Column(np.maximum(room, -1).astype(np.int64) * offered)
        column = Column(np.zeros(self._nodes.size, np.int64))
        for node in self._nodes.at(offered):
            self._update(node, {name: column})
        return column

    def _leaving(self) -> Array:
        self._pods.refresh()
        leaving: Array = self._pods.evictable(self._level, self._is_critical)
        return leaving | self._pods.evicting()

    def _update(self, node: NodeInfo, columns: dict[str, Column]) -> None:
        pods, row = node.pods, node.row
        leaving = self._precedence.evictable(self._level, pods.values(), self._is_critical)
        if self._has_victim:
            self._has_victim.cells[row] = bool(leaving or node.evicting)
        if node.evicting:
            leaving += [pod for pod in node.evicting.values() if pod.key in pods]
        for name, column in columns.items():
            room = 0
            if node.allocatable.get(name):
                room = node.room(name)
                for pod in leaving:
                    room += pod.template.requests.amounts.get(name, 0)
            column.cells[row] = min(max(room, -1), LARGEST)


class _WatchedVictims(RowMemo):
    """The nodes on which a level may evict a pod that adds to one watched count."""

    def refresh(
        self, precedence: Precedence, level: Level, is_critical: bool, key: WakeKey
    ) -> Array:
        nodes, occupancy = precedence.cluster.nodes, precedence.cluster.occupancy
        holding = occupancy.nodes_in(key)
        rows = self.changed_rows(nodes)
        if rows is None or len(rows) > len(holding):
            self._mask = np.zeros(nodes.size, bool)
            rows = {node.row for node in holding}
        for row in rows:
            node = nodes.by_row[row]
            pods = node.pods.values() if node and node in holding else ()
            evictable = precedence.evictable(level, pods, is_critical)
            self._mask[row] = any(key in occupancy.touched_by(pod) for pod in evictable)
        return self._mask


class Reclaimables:
    """Keeps what is known of the pods that each level may evict. Levels that are alike share it."""

    def __init__(self, precedence: Precedence) -> None:
        self._precedence, self._cluster = precedence, precedence.cluster
        self.bound_pods = BoundPods(precedence)  # it is bounded by the pool, so it is not forgotten
        self._by_level: dict[tuple[Level, bool], Reclaimable] = {}
        self._watched: dict[tuple[Level, bool, WakeKey], _WatchedVictims] = {}
        self._refusals: dict[Hashable, Refusals] = {}

    def of(self, level: Level | None) -> Reclaimable | None:
        """It is up to date. None if there is no level, or the level outranks no bound pod."""
        if level is None or not self._precedence.outranks_any(level):
            return None
        self._cluster.transactions.refuse_unjournalled("reading reclaimable room")
        reach = self._reach(level)
        found = self._by_level.get(reach)
        if found is None:
            found = self._by_level[reach] = Reclaimable(self._precedence, self.bound_pods, *reach)
            self._cluster.nodes.memo.charge(512 + self._cluster.nodes.size)
        found.refresh()
        return found

    def watched_victims(self, level: Level, watches: Iterable[WakeKey]) -> Array:
        """The nodes on which the level may evict a pod that adds to one of those counts."""
        nodes, reach = self._cluster.nodes, self._reach(level)
        mask = np.zeros(nodes.size, bool)
        for watch in filter(self._cluster.occupancy.nodes_in, watches):
            key = (*reach, watch)
            if key not in self._watched:
                self._watched[key] = _WatchedVictims()
                nodes.memo.charge(512 + nodes.size)
            mask |= self._watched[key].refresh(self._precedence, *key)
        if self.bound_pods.has_indivisible_gangs:  # such a gang's other members may be anywhere
            pods = self.bound_pods
            pods.refresh()
            mask[pods.rows[pods.evictable(*reach) & (pods.unit_sizes() > 0)]] = True
        return mask

    def refusals(self, context: PodContext, override: bool) -> Refusals | None:
        """They are up to date. None if the pod has filters of its own, or is in a queue."""
        if context.per_pod_stages or isinstance(context.level, QueuedLevel):
            return None
        level = self._precedence.lowest_alike(context.level)
        key = (context.pod_class.entry, level, override, context.pod.gang)
        if key not in self._refusals:
            self._refusals[key] = Refusals()
            self._cluster.nodes.memo.charge(512 + 2 * self._cluster.nodes.size)
        self._refusals[key].refresh(context)
        return self._refusals[key]

    def forget(self) -> None:
        self._refusals.clear()
        self._by_level.clear()
        self._watched.clear()

    def _reach(self, level: Level) -> tuple[Level, bool]:
        return self._precedence.lowest_alike(level), self._precedence.is_critical(level)
