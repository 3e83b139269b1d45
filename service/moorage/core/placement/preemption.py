"""Choosing the node on which a pod evicts.

Nodes are searched in the order of a bound on the cost of their victims, until none that is left can
win. The victims are worked out by the filters that look no further than the node, and kept for the
class until the node changes. TOPOLOGY filters are applied as a mask. But on some nodes an eviction
could change what those filters say. Such a node is *uncacheable*, and is searched afresh each time.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple

from moorage.core.cache.evaluate import passing
from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Array, Column
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.masks import named
from moorage.core.placement.beside_holds import HoldTest
from moorage.core.placement.bound_pods import BoundPods
from moorage.core.placement.context import PodContext
from moorage.core.placement.eviction_bounds import EvictionBounds
from moorage.core.placement.memos import memo_for
from moorage.core.placement.over_limit import OverLimit
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.placement.refusals import Refusals
from moorage.core.placement.unit_victims import victim_search
from moorage.core.placement.victims import Eviction
from moorage.core.plugins.base import Filter
from moorage.core.pods.pod import Pod
from moorage.core.policy.allowances import Allowances
from moorage.core.policy.precedence import LoadRanks
from moorage.core.state.budgets import Budget
from moorage.core.state.changes import ANYTHING, BUDGET_SELECTORS, SHARES, WakeKey, budget_wake_key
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
    cluster, precedence, level = context.cluster, context.reservations.precedence, context.level
    if not (context.may_preempt and precedence.outranks_any(level)):
        return None, []
    cluster.transactions.refuse_unjournalled("choosing victims")
    blocked_by: list[WakeKey] = []
    for best_among, over_budget in _searches(context, reclaimables, allowances):
        for allowed in _choices(context, avoided, within):
            best = best_among(allowed)
            if best and context.reservations.heeds_holds:
                best = _best_beside_holds(context, best, best_among, allowed, blocked_by)
            if best and (node := cluster.nodes.by_row[best.row]):
                broken = tuple(allowances.broken_by(best.victims)) if cluster.budgets.by_key else ()
                found = Preemption(context.pod, node, best.victims, broken, best.violations)
                return found, blocked_by
        if refusing := list(cluster.nodes.at(over_budget())):
            blocked_by += [BUDGET_SELECTORS, *refusing]
            blocked_by += [budget_wake_key(each.key) for each in allowances]
            if precedence.leaf(context.pod):  # whom it would evict there depends on the loads
                blocked_by.append(SHARES)
    return None, blocked_by


_BestAmong = Callable[[Array | None], Eviction | None]  # it is given a mask, unless all will do


def _searches(
    context: PodContext, reclaimables: Reclaimables, allowances: Allowances
) -> Iterator[tuple[_BestAmong, Callable[[], Array]]]:
    """Each with the nodes that only a strict budget has ruled out. A second is a last resort."""
    cluster, precedence, level = context.cluster, context.reservations.precedence, context.level
    overrides, limited = (False, True) if precedence.is_critical(level) else (False,), None
    for override in overrides if cluster.ledger.is_used else ():
        if limited := OverLimit.of(context, reclaimables, allowances, override):
            yield limited.best, limited.refused_by_budgets
    if limited:
        return
    uncacheable = passed = None
    if context.watches:
        uncacheable = reclaimables.watched_victims(level, context.watches)
        with Transaction(cluster) as transaction:
            context.reservations.assume_watched(transaction, context.watches, after_evictions=True)
            passed = uncacheable | passing(context.topology_filters, cluster.nodes.all)
    pods, filters = reclaimables.bound_pods, context.node_filters
    for override in overrides:
        refusals = reclaimables.refusals(context, override) if filters else None
        question = _Question(context, pods, allowances, override, filters, uncacheable, refusals)
        memo = memo_for(context, _Evictions, override)
        memo.refresh(question)
        yield partial(memo.best, question, passed), memo.refused_by_budgets


def _choices(
    context: PodContext, avoided: Collection[str], within: Array | None
) -> list[Array | None]:
    if not avoided:
        return [within]
    last = named(context.cluster.nodes, avoided)
    return [each if within is None else each & within for each in (~last, last)]


def _best_beside_holds(
    context: PodContext,
    first: Eviction,
    best_among: _BestAmong,
    allowed: Array | None,
    blocked_by: list[WakeKey],
) -> Eviction | None:
    nodes, test = context.cluster.nodes, HoldTest(context, may_backfill=False)
    left = (nodes.present.array if allowed is None else allowed).copy()
    best: Eviction | None = first
    while best and (node := nodes.by_row[best.row]) and not test.allows(node, best.victims):
        blocked_by.append(ANYTHING)
        left[best.row] = False
        best = best_among(left)
    return best


class _Question(msgspec.Struct, gc=False):
    context: PodContext
    bound_pods: BoundPods
    allowances: Allowances
    override: bool
    filters: list[Filter]  # its NODE_PODS filters, other than those for room
    uncacheable: Array | None  # a mask
    refusals: Refusals | None


class _Evictions(RowMemo):
    """For one class at one level: the victims on the nodes searched, and bounds for the others."""

    BYTES_PER_ROW = 400
    # Up to this many rows are quicker to search than to bound, and one more for each so many nodes.
    FEW_ROWS, NODES_PER_ROW = 12, 128

    _load_ranks: LoadRanks | None = None
    _bounds: EvictionBounds | None
    _unbounded: set[int]  # the rows that are neither searched nor bounded as they are now
    _is_bounded: Column  # the rows that are not searched, and whose bound holds
    over_budget: Column  # the rows where only a strict budget stood in the way

    def refresh(self, question: _Question) -> None:
        context, allowances = question.context, question.allowances
        cluster, nodes = context.cluster, context.cluster.nodes
        precedence = context.reservations.precedence
        ranks = precedence.load_ranks(context.reservations.head)
        stamp = (precedence.version, cluster.budgets.version, context.watches)
        if ranks != self._load_ranks:
            self._load_ranks, self._stamp = ranks, None
        rows = self.changed_rows(nodes, stamp)
        few = self.FEW_ROWS + nodes.size // self.NODES_PER_ROW
        if rows is None:
            self._start_over(question, few)
            return
        if self._consulted:
            rows.update(self._under_changed_budgets(allowances))
        for row in rows:
            if old := self._by_row.pop(row, None):
                del self._ranked[bisect_left(self._ranked, old[:-1])]
            self._is_bounded.cells[row] = self.over_budget.cells[row] = False
        self._unbounded |= rows
        if len(self._unbounded) > few or (self._bounds and not self._bounds.hold_with(allowances)):
            wanted = self._is_bounded.array | self.over_budget.array
            wanted[list(self._unbounded)] = True
            self._bound(question, wanted & context.eligible(nodes.all))

    def refused_by_budgets(self) -> Array:
        return self.over_budget.array

    def best(
        self, question: _Question, passed: Array | None, allowed: Array | None
    ) -> Eviction | None:
        """It chooses from the nodes that are in both masks. None stands for all."""
        if passed is not None:
            allowed = passed if allowed is None else passed & allowed
        best = self._best_known(allowed)
        for row in [row for row in self._unbounded if allowed is None or allowed[row]]:
            best = _better(best, self._search(question, row))
        if (bounds := self._bounds) is None:
            return best
        rows, is_bounded = bounds.rows.cells, self._is_bounded.cells
        while self._first_rank < len(rows) and not is_bounded[rows[self._first_rank]]:
            self._first_rank += 1
        ranks: Iterable[int] = range(self._first_rank, len(rows))
        if allowed is not None:
            ranks = (self._is_bounded.array & allowed)[bounds.rows.array].nonzero()[0].data
        for rank in ranks:
            if is_bounded[rows[rank]]:
                if best and best < bounds.key(rank):
                    break
                best = _better(best, self._search(question, rows[rank]))
        return best

    def _start_over(self, question: _Question, few: int) -> None:
        self._ranked: list[Eviction] = []
        self._by_row: dict[int, Eviction] = {}
        # What each budget allowed, and by row how many evictable pods it covered.
        self._consulted: dict[Budget, tuple[int, dict[int, int]]] = {}
        eligible = question.context.eligible(question.context.cluster.nodes.all)
        if np.count_nonzero(eligible) > few:
            self._bound(question, eligible)
        else:
            self._bounds, self._unbounded = None, set(eligible.nonzero()[0].tolist())
            self._is_bounded = Column(np.zeros(len(eligible), bool))
            self.over_budget = Column(np.zeros(len(eligible), bool))

    def _best_known(self, allowed: Array | None) -> Eviction | None:
        if allowed is None or not self._ranked:
            return self._ranked[0] if self._ranked else None
        if 16 * np.count_nonzero(allowed) < len(self._ranked):  # most of a scan would be wasted
            rows = allowed.nonzero()[0].tolist()
            return min(filter(None, map(self._by_row.get, rows)), default=None)
        return next((each for each in self._ranked if allowed[each.row]), None)

    def _bound(self, question: _Question, wanted: Array) -> None:
        context, pods, allowances, override, _, uncacheable, refusals = astuple(question)
        if refusals:
            wanted = wanted & ~refusals.known(context)
        self._bounds = EvictionBounds(context, pods, allowances, override, uncacheable, wanted)
        self._unbounded, self.over_budget = set(), Column(self._bounds.over_budget)
        self._is_bounded = Column(np.zeros(len(wanted), bool))
        self._is_bounded.array[self._bounds.rows.array] = True
        self._first_rank = 0  # all those before it have been searched

    def _search(self, question: _Question, row: int) -> Eviction | None:
        context, allowances, override = question.context, question.allowances, question.override
        uncacheable = question.uncacheable
        node = context.cluster.nodes.by_row[row]
        if node and uncacheable is not None and uncacheable[row] and context.eligible(node):
            filters = question.filters + context.topology_filters
            search = victim_search(context, node, filters, override)
            with Transaction(context.cluster) as transaction:
                context.reservations.assume_watched(
                    transaction, context.watches, after_evictions=True, but_on=[node]
                )
                found = search.run(allowances)
            self.over_budget.cells[row] = search.over_budget
            return found
        self._is_bounded.cells[row] = False
        self._unbounded.discard(row)
        if node is None or not context.eligible(node):
            return None
        search = victim_search(context, node, question.filters, override)
        if found := search.run(allowances):
            self._by_row[row] = found
            insort(self._ranked, found)
        elif search.over_budget:
            self.over_budget.cells[row] = True
        elif question.refusals and search.refused:
            question.refusals.note(context, node)
        for budget, covered in search.consulted.items():
            self._consulted.setdefault(budget, (allowances[budget], {}))[1][row] = covered
        return found

    def _under_changed_budgets(self, allowances: Allowances) -> Iterable[int]:
        """The rows on which a budget's new allowance may lead to other victims."""
        for budget, (before, rows) in list(self._consulted.items()):
            now = allowances[budget]
            if now != before:
                self._consulted[budget] = (now, rows)
                if max(now, before) > 0:
                    yield from [row for row, covered in rows.items() if covered > min(now, before)]


def _better(one: Eviction | None, other: Eviction | None) -> Eviction | None:
    return other if one is None or (other and other < one) else one
