"""Choosing the node on which a pod evicts.

Nodes are searched in the order of a bound on the cost of their victims, until none that is left can
win. The victims are worked out by the filters that look no further than the node, and kept for the
class until the node changes. TOPOLOGY filters are applied as a mask. But on some nodes an eviction
could change what those filters say. Such a node is *uncacheable*, and is searched afresh each time.
"""

from bisect import bisect_left, insort
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from moorage.core.cache.evaluate import passing
from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Array
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.masks import named
from moorage.core.placement.bound_pods import BoundPods
from moorage.core.placement.context import PodContext
from moorage.core.placement.eviction_bounds import EvictionBounds
from moorage.core.placement.memos import memo_for
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.placement.victims import Eviction, VictimSearch
from moorage.core.pods.pod import Pod
from moorage.core.policy.allowances import Allowances
from moorage.core.state.budgets import Budget
from moorage.core.state.changes import BUDGETS, WakeKey
from moorage.core.state.transaction import Transaction

# A row's rank is the place of its bound among the others, or else one of these.
_UNBOUNDED, _SETTLED = -1, 2**31 - 1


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
    cluster, precedence, level = context.cluster, context.reservations.precedence, context.level
    if not (context.may_preempt and precedence.outranks_any(level)):
        return None, []
    cluster.transactions.refuse_unjournalled("choosing victims")
    uncacheable = None
    if context.watches:
        uncacheable = reclaimables.watched_victims(level, context.watches)
        with Transaction(cluster) as transaction:
            context.reservations.assume_watched(transaction, context.watches, after_evictions=True)
            passed = uncacheable | passing(context.topology_filters, cluster.nodes.all)
        within = passed if within is None else passed & within
    choices = [within]
    if avoided:
        last = named(cluster.nodes, avoided)
        choices = [each if within is None else each & within for each in (~last, last)]
    blocked_by: list[WakeKey] = []
    for override in (False, True) if precedence.is_critical(level) else (False,):
        question = _Question(context, reclaimables.bound_pods, allowances, override, uncacheable)
        memo = memo_for(context, _Evictions, override)
        memo.refresh(question)
        for allowed in choices:
            if (best := memo.best(question, allowed)) and (node := cluster.nodes.by_row[best.row]):
                broken = tuple(allowances.broken_by(best.victims)) if cluster.budgets.by_key else ()
                found = Preemption(context.pod, node, best.victims, broken, best.violations)
                return found, blocked_by
        if over_budget := list(cluster.nodes.at(memo.over_budget)):
            blocked_by += [BUDGETS, *over_budget]
    return None, blocked_by


class _Question(NamedTuple):
    context: PodContext
    bound_pods: BoundPods
    allowances: Allowances
    override: bool
    uncacheable: Array | None  # a mask


class _Evictions(RowMemo):
    """For one class at one level: the victims on the nodes searched, and bounds for the others."""

    BYTES_PER_ROW = 400
    # Up to this many rows are quicker to search than to bound, and one more for each so many nodes.
    FEW_ROWS, NODES_PER_ROW = 12, 128

    _bounds: EvictionBounds | None
    _ranks: Array
    over_budget: Array  # a mask of the nodes where only a strict budget stood in the way

    def refresh(self, question: _Question) -> None:
        context, allowances = question.context, question.allowances
        cluster, nodes = context.cluster, context.cluster.nodes
        stamp = (context.reservations.precedence.version, cluster.budgets.version, context.watches)
        rows = self.changed_rows(nodes, stamp)
        if rows is None:
            self._start_over(context.eligible(nodes.all))
            return
        if self._consulted:
            rows.update(self._under_changed_budgets(allowances))
        if self._bounds and not self._bounds.hold_with(allowances):
            self._ranks[(self._ranks != _SETTLED) | self.over_budget] = _UNBOUNDED
            self._bounds = None
        for row in rows & self._by_row.keys():
            del self._ranked[bisect_left(self._ranked, self._by_row.pop(row)[:-1])]
        for row in rows:
            self._ranks[row], self.over_budget[row] = _UNBOUNDED, False

    def best(self, question: _Question, allowed: Array | None) -> Eviction | None:
        """`allowed` is a mask of the nodes to choose from, unless all will do."""
        nodes = question.context.cluster.nodes
        ranks = self._ranks_among(allowed)
        if np.count_nonzero(ranks < 0) > self.FEW_ROWS + nodes.size // self.NODES_PER_ROW:
            self._bound(question)
            ranks = self._ranks_among(allowed)
        best = self._best_known(allowed)
        while (rank := ranks.item(row := int(ranks.argmin()))) != _SETTLED:
            if best and self._bounds and rank != _UNBOUNDED and best < self._bounds.key(rank):
                break
            ranks[row] = _SETTLED
            found = self._search(question, row)
            if found and (best is None or found < best):
                best = found
        return best

    def _start_over(self, eligible: Array) -> None:
        self._ranked: list[Eviction] = []
        self._by_row: dict[int, Eviction] = {}
        self._bounds = None
        self._ranks = np.where(eligible, _UNBOUNDED, _SETTLED).astype(np.int32)
        self.over_budget = np.zeros(len(eligible), bool)
        # What each budget allowed, and by row how many evictable pods it covered.
        self._consulted: dict[Budget, tuple[int, dict[int, int]]] = {}

    def _ranks_among(self, allowed: Array | None) -> Array:
        return self._ranks.copy() if allowed is None else np.where(allowed, self._ranks, _SETTLED)

    def _best_known(self, allowed: Array | None) -> Eviction | None:
        if allowed is None or not self._ranked:
            return self._ranked[0] if self._ranked else None
        if 16 * np.count_nonzero(allowed) < len(self._ranked):  # most of a scan would be wasted
            rows = allowed.nonzero()[0].tolist()
            return min(filter(None, map(self._by_row.get, rows)), default=None)
        return next((each for each in self._ranked if allowed[each.row]), None)

    def _bound(self, question: _Question) -> None:
        context = question.context
        # A node that an earlier bound put over budget is asked again, since that bound is dropped.
        wanted = (self._ranks != _SETTLED) | self.over_budget
        wanted &= context.eligible(context.cluster.nodes.all)
        self._bounds = bounds = EvictionBounds(*question, wanted)
        self.over_budget = bounds.over_budget
        self._ranks.fill(_SETTLED)
        self._ranks[bounds.rows] = np.arange(len(bounds.rows))

    def _search(self, question: _Question, row: int) -> Eviction | None:
        context, _, allowances, override, uncacheable = question
        node = context.cluster.nodes.by_row[row]
        if node is None or not context.eligible(node):
            self._ranks[row] = _SETTLED
            return None
        if uncacheable is not None and uncacheable[row]:
            filters = context.node_filters + context.topology_filters
            search = VictimSearch(context, node, filters, override)
            with Transaction(context.cluster) as transaction:
                context.reservations.assume_watched(
                    transaction, context.watches, after_evictions=True, but_on=[node]
                )
                found = search.run(allowances)
        else:
            search = VictimSearch(context, node, context.node_filters, override)
            self._ranks[row] = _SETTLED
            if found := search.run(allowances):
                self._by_row[row] = found
                insort(self._ranked, found)
            for budget, covered in search.consulted.items():
                self._consulted.setdefault(budget, (allowances[budget], {}))[1][row] = covered
        self.over_budget[row] = search.over_budget
        return found

    def _under_changed_budgets(self, allowances: Allowances) -> Iterable[int]:
        """The rows on which a budget's new allowance may lead to other victims."""
        for budget, (before, rows) in list(self._consulted.items()):
            now = allowances[budget]
            if now != before:
                self._consulted[budget] = (now, rows)
                if max(now, before) > 0:
                    yield from [row for row, covered in rows.items() if covered > min(now, before)]
