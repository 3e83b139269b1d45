"""What the pool and its queues use, for a reader that asks after every cycle."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from moorage.core.engine import Engine
from moorage.core.model.requests import PODS
from moorage.core.nodes.info import NO_TOTALS, Totals
from moorage.core.state.sharing.queue import Queue
from moorage.core.views import PodFollower


class Load(NamedTuple):
    used: float
    out_of: float | None  # what the nodes offer, or a queue's entitlement if it is counted


class PoolLoad:
    """Sums over the nodes. Each reading costs the nodes that have changed since the last."""

    def __init__(self, engine: Engine) -> None:
        self._nodes, self._pool = engine.machine.cluster.nodes, engine.machine.cluster.ledger.pool
        self._position = -1
        self._counted: dict[int, dict[str, Totals]] = {}  # by row
        self._sums: dict[str, list[int]] = {}  # requested and allocatable

    def read(self) -> dict[str, Load]:
        """By resource, with the pool resources, and without the count of pods."""
        journal, by_row = self._nodes.journal, self._nodes.by_row
        rows, self._position = journal.since(self._position), journal.position
        for row in {*self._counted, *range(len(by_row))} if rows is None else set(rows):
            node = by_row[row] if row < len(by_row) else None
            before, now = self._counted.get(row, {}), dict(node.totals) if node else {}
            self._counted[row] = now
            for name in before.keys() | now.keys():
                self._replace(name, before.get(name, NO_TOTALS), now.get(name, NO_TOTALS))
        sums = {name: each for name, each in self._sums.items() if name != PODS}
        for name, capacity in self._pool.limit.items():
            sums[name] = [self._pool.taken(name), capacity]
        shown = self._nodes.kinds.shown
        return {name: Load(shown(name, a), shown(name, b)) for name, (a, b) in sums.items()}

    def _replace(self, name: str, before: Totals, now: Totals) -> None:
        """As in a node's view, a request counts only where the node offers the resource."""
        if before is not now and (before[0] or now[0]):
            sums = self._sums.setdefault(name, [0, 0])
            sums[0] += (now[1] if now[0] else 0) - (before[1] if before[0] else 0)
            sums[1] += now[0] - before[0]
            if not sums[1]:
                del self._sums[name]


class QueueLoads:
    """By queue and resource, for the resources that are counted or that the queue limits.

    `risen` follows the engine's changed pods, which only one follower can do.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, self._ledger = engine, engine.machine.cluster.ledger
        self._follower, self._layout = PodFollower(), self._ledger.tree.layout

    def read(self) -> Iterator[tuple[str, str, Load]]:
        self._ledger.settle()
        return self._loads(self._ledger.tree.by_name.values())

    def risen(self) -> Iterator[tuple[str, str, Load]]:
        """Only of the queues whose usage may have risen since this was last asked."""
        if not self._ledger.is_used:
            return iter(())
        leaves, tree = set(self._follower.take(self._engine).queues.values()), self._ledger.tree
        if self._layout is not tree.layout:
            self._layout = tree.layout
            return self.read()
        self._ledger.settle()
        return self._loads({queue for leaf in leaves for queue in tree.by_name[leaf].chain})

    def _loads(self, queues: Iterable[Queue]) -> Iterator[tuple[str, str, Load]]:
        ledger, shown = self._ledger, self._engine.machine.cluster.nodes.kinds.shown
        for queue in queues:
            for name in {*queue.usage, *queue.demand, *queue.guarantee, *queue.limit}:
                used = shown(name, queue.usage.get(name, 0))
                if name in ledger.books.counted:
                    entitled, scale = ledger.entitlements.share_of(queue, name)
                    yield queue.name, name, Load(used, shown(name, entitled // scale))
                elif name in queue.limit:
                    yield queue.name, name, Load(used, None)


def count_untried(engine: Engine) -> int:
    """Of the waiting pods, those about whose wait there has been no decision yet."""
    return len(engine.machine.cluster.unreported)


def untried_pods(engine: Engine) -> set[str]:
    return set(engine.machine.cluster.unreported.ranks())


def held_pods(engine: Engine) -> list[str]:
    """Those that are on no node, and neither wait nor have finished."""
    return list(engine.machine.cluster.held)


def node_names(engine: Engine) -> Iterator[str]:
    return iter(engine.machine.cluster.nodes.by_name)


def nodes_with_holds(engine: Engine) -> set[str]:
    cluster = engine.machine.cluster
    return {hold.node for key in cluster.waiting if (hold := cluster.pods[key].hold)}
