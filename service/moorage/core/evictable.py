"""For each priority, the room that each node would have with all that it may evict gone."""

import numpy as np

from moorage.core.cluster import Cluster
from moorage.core.demand import Amounts
from moorage.core.nodes import Host
from moorage.core.row_memo import RowMemo
from moorage.core.rows import Column
from moorage.core.victims import may_evict
from moorage.wire.quantity import LARGEST


class Evictable(RowMemo):
    """An upper bound, since it leaves reservations out. It rules nodes out, never in."""

    def __init__(self, cluster: Cluster, priority: int) -> None:
        super().__init__()
        self._nodes, self._priority = cluster.nodes, priority
        self._critical = priority >= cluster.config.preemption.critical_priority
        self._room: dict[str, Column] = {}

    def refresh(self) -> None:
        """Never call this within a trial that is not journalled."""
        nodes = self._nodes
        rows = self.changed_rows(nodes, tuple(nodes.resources))
        if rows is None:
            self._room = {name: Column(np.zeros(nodes.size, np.int64)) for name in nodes.resources}
            self._offered: dict[int, Amounts] = {}  # by row, as of its last update
            self.has_lower = Column(np.zeros(nodes.size, bool))
            nodes.derived_bytes += 8 * nodes.size * len(self._room)
        hosts = nodes.by_row if rows is None else map(nodes.by_row.__getitem__, rows)
        for host in filter(None, hosts):
            self._update(host)

    def room(self, name: str) -> Column:
        return self._room.get(name) or self._nodes.resource(name).free

    def _update(self, host: Host) -> None:
        priority, row = self._priority, host.row
        leaving = [
            pod.template.demand.requests
            for pod in host.pods.values()
            if pod.marked or may_evict(priority, pod, self._critical)
        ]
        self.has_lower.cells[row] = bool(leaving or host.marked)
        # Only what this node offers, or one node with many resources would slow all the others.
        for name in self._offered.get(row, ()):
            self._room[name].cells[row] = 0
        self._offered[row] = host.allocatable
        for name in host.allocatable:
            room = host.room(name)
            for requests in leaving:
                room += requests.get(name, 0)
            self._room[name].cells[row] = min(max(room, -1), LARGEST)


class Evictables:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._by_priority: dict[int, Evictable] = {}

    def below(self, priority: int) -> Evictable | None:
        """Up to date, or None if no pod on any node has a lower priority."""
        if priority <= min(self._cluster.seated_priorities, default=priority):
            return None
        if priority not in self._by_priority:
            self._by_priority[priority] = Evictable(self._cluster, priority)
        self._by_priority[priority].refresh()
        return self._by_priority[priority]

    def forget(self) -> None:
        self._by_priority.clear()
