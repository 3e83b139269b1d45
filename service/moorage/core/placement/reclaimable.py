"""For each level, the room that each node would have with all that the level may evict gone."""

import numpy as np

from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Column
from moorage.core.model.requests import Amounts
from moorage.core.nodes.info import NodeInfo
from moorage.core.policy.precedence import Level, Precedence
from moorage.wire.quantity import LARGEST


class Reclaimable(RowMemo):
    """That room for one level. It leaves reservations out, so it can only rule nodes out."""

    def __init__(self, precedence: Precedence, level: Level) -> None:
        super().__init__()
        self._precedence, self._level = precedence, level
        self._nodes = precedence.cluster.nodes
        self._critical = precedence.is_critical(level)
        self._room: dict[str, Column] = {}

    def refresh(self) -> None:
        nodes = self._nodes
        self._precedence.cluster.transactions.refuse_unjournalled("reading reclaimable room")
        rows = self.changed_rows(nodes, tuple(nodes.resources))
        if rows is None:
            self._room = {name: Column(np.zeros(nodes.size, np.int64)) for name in nodes.resources}
            self._offered: dict[int, Amounts] = {}  # by row, as of its last update
            self.has_victim = Column(np.zeros(nodes.size, bool))  # one to name, or one named
            nodes.memo.charge(8 * nodes.size * len(self._room))
        changed = nodes.by_row if rows is None else map(nodes.by_row.__getitem__, rows)
        for node in filter(None, changed):
            self._update(node)

    def room(self, name: str) -> Column:
        return self._room.get(name) or self._nodes.resource(name).free

    def _update(self, node: NodeInfo) -> None:
        may_evict, level, row = self._precedence.may_evict, self._level, node.row
        leaving = [
            pod.template.requests.amounts
            for pod in node.pods.values()
            if pod.evicting or may_evict(level, pod, self._critical)
        ]
        self.has_victim.cells[row] = bool(leaving or node.evicting)
        # Only the resources that this node offers are written, or else one node with many
        # resources would slow the update of all the others.
        for name in self._offered.get(row, ()):
            self._room[name].cells[row] = 0
        self._offered[row] = node.allocatable
        for name in node.allocatable:
            room = node.room(name)
            for amounts in leaving:
                room += amounts.get(name, 0)
            self._room[name].cells[row] = min(max(room, -1), LARGEST)


class Reclaimables:
    """Keeps a `Reclaimable` for each level that has asked for one."""

    def __init__(self, precedence: Precedence) -> None:
        self._precedence = precedence
        self._by_level: dict[Level, Reclaimable] = {}

    def of(self, level: Level | None) -> Reclaimable | None:
        """It is up to date. None if there is no level, or the level outranks no bound pod."""
        if level is None or not self._precedence.outranks_any(level):
            return None
        if level not in self._by_level:
            self._by_level[level] = Reclaimable(self._precedence, level)
        self._by_level[level].refresh()
        return self._by_level[level]

    def forget(self) -> None:
        self._by_level.clear()
