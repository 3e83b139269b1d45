"""Choosing the node on which a pod evicts.

Vector arithmetic rules most nodes out. On the rest the victims are worked out by the filters that
look no further than the node, and kept for the class until the node changes. TOPOLOGY filters are
then applied as a mask. But on some nodes an eviction could change what those filters say. Such a
node is *uncacheable*, and is searched afresh each time.
"""

from bisect import bisect_left, insort
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from moorage.core.cache.evaluate import passing
from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Array, Rows, Values
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.context import PodContext
from moorage.core.placement.memos import memo_for
from moorage.core.placement.reclaimable import Reclaimable, Reclaimables
from moorage.core.placement.victims import Eviction, VictimSearch
from moorage.core.pods.pod import Pod
from moorage.core.policy.allowances import Allowances
from moorage.core.state.budgets import Budget
from moorage.core.state.changes import BUDGETS, WakeKey
from moorage.core.state.transaction import Transaction


class Preemption(NamedTuple):
    """A reservation to be made, and the victims to be named for it."""

    pod: Pod
    node: NodeInfo
    victims: tuple[Pod, ...] = ()
    broken_budgets: tuple[str, ...] = ()
    violations: int = 0  # how many of the victims go beyond a budget


def find_preemption(
    context: PodContext,
    reclaimables: Reclaimables,
    allowances: Allowances,
    avoided: Collection[str],
    within: Array | None = None,
) -> tuple[Preemption | None, list[WakeKey]]:
    """The best preemption, and the keys of whatever other than room blocked a search for one.

    A node that is named in `avoided` is chosen only if no other will do. `within` is a mask of
    the nodes that may be chosen at all.
    """
    cluster, reservations = context.cluster, context.reservations
    reclaimable = reclaimables.of(context.level) if context.may_preempt else None
    if reclaimable is None:
        return None, []
    with Transaction(cluster) as transaction:
        transaction.assume(reservations.after_evictions_on_other_nodes(context.watches))
        best, blocked_by = _best(context, reclaimable, allowances, avoided, within, override=False)
        if best is None and reservations.precedence.is_critical(context.level):
            best, also_blocked_by = _best(
                context, reclaimable, allowances, avoided, within, override=True
            )
            blocked_by += also_blocked_by
    node = cluster.nodes.by_row[best.row] if best else None
    if best is None or node is None:
        return None, blocked_by
    broken = allowances.broken_by(best.victims) if cluster.budgets.by_key else ()
    return Preemption(context.pod, node, best.victims, tuple(broken), best.violations), blocked_by


def _best(
    context: PodContext,
    reclaimable: Reclaimable,
    allowances: Allowances,
    avoided: Collection[str],
    within: Array | None,
    override: bool,
) -> tuple[Eviction | None, list[WakeKey]]:
    memo, nodes = memo_for(context, _Evictions, override), context.cluster.nodes
    memo.refresh(context, reclaimable, allowances, override)
    ranked = iter(memo.ranked)
    if context.watches or within is not None:
        allowed = np.broadcast_to(passing(context.topology_filters, nodes.all), nodes.size)
        allowed = allowed if within is None else allowed & within
        ranked = memo.among(allowed)
    avoided_rows = {node.row for node in map(nodes.by_name.get, avoided) if node}
    found: list[Eviction] = []
    for each in ranked:
        found.append(each)
        if each.row not in avoided_rows:
            break
    over_budget = list(memo.over_budget.values())
    for node in memo.uncacheable.values():
        if within is not None and not within[node.row]:
            continue
        search = VictimSearch(
            context, node, context.node_filters + context.topology_filters, override
        )
        if eviction := search.run(allowances):
            found.append(eviction)
        if search.over_budget:
            over_budget.append(node)
    best = min(found, key=lambda each: (each.row in avoided_rows, each), default=None)
    return best, [BUDGETS, *over_budget] if best is None and over_budget else []


class _Evictions(RowMemo):
    """The victims on each node, for one class at one level, with the best node first."""

    BYTES_PER_ROW = 400

    def refresh(
        self, context: PodContext, reclaimable: Reclaimable, allowances: Allowances, override: bool
    ) -> None:
        cluster, nodes = context.cluster, context.cluster.nodes
        stamp = (context.reservations.precedence.version, cluster.budgets.version, context.watches)
        rows = self.changed_rows(nodes, stamp)
        candidates: Iterable[NodeInfo]
        if rows is None:
            self._start_over()
            candidates = nodes.at(_has_a_chance(context, reclaimable, nodes.all))
        else:
            rows.update(self._under_changed_budgets(allowances))
            for row in rows:
                self._drop(row)
            changed = filter(None, map(nodes.by_row.__getitem__, rows))
            candidates = [node for node in changed if _has_a_chance(context, reclaimable, node)]
        filters, watches = context.node_filters, context.watches
        touched_by = cluster.occupancy.touched_by
        for node in candidates:
            search = VictimSearch(context, node, filters, override)
            if watches and any(not watches.isdisjoint(touched_by(p)) for p in search.evictable):
                self.uncacheable[node.row] = node
                continue
            if found := search.run(allowances):
                self._by_row[node.row] = found
                insort(self.ranked, found)
            if search.over_budget:
                self.over_budget[node.row] = node
            for budget, covered in search.consulted.items():
                self._consulted.setdefault(budget, (allowances[budget], {}))[1][node.row] = covered

    def among(self, allowed: Array) -> Iterator[Eviction]:
        """Those on the nodes of that mask, the best first."""
        if 16 * np.count_nonzero(allowed) < len(self.ranked):  # most of a scan would be wasted
            return iter(sorted(filter(None, map(self._by_row.get, allowed.nonzero()[0].tolist()))))
        return (each for each in self.ranked if allowed[each.row])

    def _start_over(self) -> None:
        self.ranked: list[Eviction] = []
        self.uncacheable: dict[int, NodeInfo] = {}
        self.over_budget: dict[int, NodeInfo] = {}
        self._by_row: dict[int, Eviction] = {}
        # What each budget allowed, and by row how many evictable pods it covered.
        self._consulted: dict[Budget, tuple[int, dict[int, int]]] = {}

    def _drop(self, row: int) -> None:
        if old := self._by_row.pop(row, None):
            del self.ranked[bisect_left(self.ranked, old[:-1])]
        self.uncacheable.pop(row, None)
        self.over_budget.pop(row, None)

    def _under_changed_budgets(self, allowances: Allowances) -> Iterable[int]:
        """The rows on which a budget's new allowance may lead to other victims."""
        for budget, (before, rows) in list(self._consulted.items()):
            now = allowances[budget]
            if now != before:
                self._consulted[budget] = (now, rows)
                if max(now, before) > 0:
                    yield from [row for row, covered in rows.items() if covered > min(now, before)]


def _has_a_chance(context: PodContext, reclaimable: Reclaimable, rows: Rows) -> Values:
    chance = rows.read(reclaimable.has_victim) & context.eligible(rows)
    for name, amount in context.size.needs:
        chance = chance & (rows.read(reclaimable.room(name)) >= amount)
    return chance
