"""What the pool has for its queues."""

from moorage.core.model.requests import PODS, Amounts
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.state.sharing.amounts import add


class Capacity:
    """It is what no pod uses plus what queued pods use, so outside pods need no books."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes, self._position = nodes, -1
        self._by_row: dict[int, Amounts] = {}
        self._unused: Amounts = {}

    def beside(self, queued_usage: Amounts) -> Amounts:
        self._refresh()
        total = self._unused.copy()
        add(total, queued_usage.items())
        return {name: amount for name, amount in total.items() if amount > 0 and name != PODS}

    def _refresh(self) -> None:
        nodes = self._nodes
        changed = nodes.journal.since(self._position)
        self._position = nodes.journal.position
        if changed is None:
            self._by_row, self._unused = {}, {}
        for row in range(len(nodes.by_row)) if changed is None else set(changed):
            add(self._unused, self._by_row.pop(row, {}).items(), -1)
            if node := nodes.by_row[row]:
                self._by_row[row] = unused = _unused_on(node)
                add(self._unused, unused.items())


def _unused_on(node: NodeInfo) -> Amounts:
    """A marked victim's room is unused, and a reservation is used even if there is no room."""
    unused = {}
    if not node.object.spec.unschedulable:
        for name, (allocatable, requested, _) in node.totals.items():
            if allocatable > requested and name != PODS:
                unused[name] = allocatable - requested
    for pod in node.evicting.values():
        add(unused, pod.template.requests.amounts.items())
    for pod in node.reserved.values():
        add(unused, pod.template.requests.amounts.items(), -1)
    return unused
