"""What the pool has for its queues."""

from moorage.core.model.requests import PODS, Amounts
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.state.sharing.amounts import add
from moorage.core.state.sharing.queue import Queue


class Capacity:
    """What the nodes and the pool resources offer, less the usage of the outside pods."""

    def __init__(self, nodes: NodeTable, pool: Queue) -> None:
        self._nodes, self._pool, self._position = nodes, pool, -1
        self._pooled: Amounts = {}
        self._offered: dict[int, Amounts | None] = {}  # by row
        self._outside: dict[str, Amounts] = {}  # by pod
        self._total: Amounts = {}
        self._amounts: Amounts | None = None

    def set_outside(self, key: str, usage: Amounts | None) -> None:
        before = self._outside.pop(key, None)
        if usage is not None:
            self._outside[key] = usage
        if before is not usage:
            self._replace(usage, before)

    def amounts(self) -> Amounts:
        """It is the same object for as long as nothing has changed."""
        journal, by_row, offered = self._nodes.journal, self._nodes.by_row, self._offered
        if self._pooled is not self._pool.limit:
            self._replace(self._pooled, self._pool.limit)
            self._pooled = self._pool.limit
        if self._position == journal.position and self._amounts is not None:
            return self._amounts
        rows, self._position = journal.since(self._position), journal.position
        for row in {*offered, *range(len(by_row))} if rows is None else rows:
            node = by_row[row] if row < len(by_row) else None
            before, now = offered.get(row), _offered_by(node) if node else None
            if now and not self._nodes.kinds.pooled.isdisjoint(now):
                now = {name: each for name, each in now.items() if name not in self._pooled}
            if before is not now:
                offered[row] = now
                if before != now:
                    self._replace(before, now)
        if self._amounts is None:
            self._amounts = {r: n for r, n in self._total.items() if n > 0 and r != PODS}
        return self._amounts

    def _replace(self, taken: Amounts | None, given: Amounts | None) -> None:
        add(self._total, (taken or {}).items(), -1)
        add(self._total, (given or {}).items())
        self._amounts = None


def _offered_by(node: NodeInfo) -> Amounts:
    if node.object.spec.unschedulable:
        return {name: requested for name, (_, requested, _) in node.totals.items()}
    for allocatable, requested, _ in node.totals.values():
        if requested > allocatable:
            return {name: max(each[:2]) for name, each in node.totals.items()}
    return node.allocatable
