"""Choosing a node and victims for a pod that would pass a limit, and so may evict on any node."""

from collections.abc import Iterator

import numpy as np

from moorage.core.cache.evaluate import passing
from moorage.core.columns.rows import Array
from moorage.core.placement.bound_pods import BoundPods
from moorage.core.placement.context import PodContext
from moorage.core.placement.eviction_bounds import EvictionBounds, only_room_decides
from moorage.core.placement.limit_victims import LimitVictims
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.placement.unit_victims import UnderLimits, UnitSearch, victim_search
from moorage.core.placement.victims import Eviction
from moorage.core.policy.allowances import Allowances
from moorage.core.policy.queue_limits import Overrun, awaits_victim_under, overruns
from moorage.core.state.transaction import Transaction

MOST_TRIED = 20_000  # units, over all the nodes. Beyond it, the best node so far is taken.
MOST_TRIED_IN_VAIN = 200_000  # the same. Beyond it, the pod waits.
_Bound = tuple[object, ...]


class OverLimit:
    """Nothing here is cached, since the victims may be anywhere."""

    def __init__(
        self,
        context: PodContext,
        reclaimables: Reclaimables,
        allowances: Allowances,
        passed: list[Overrun],
        awaits_victim: bool,
        override: bool,
    ) -> None:
        self._override, self._awaits_victim = override, awaits_victim
        self._context, self._allowances, self._cluster = context, allowances, context.cluster
        self._found: dict[int, Eviction | None] = {}  # by row
        pods, nodes = reclaimables.bound_pods, self._cluster.nodes
        pods.refresh()
        victims = LimitVictims(context, pods, allowances, passed, override)
        slack = {(each.queue, each.resource): each.left - each.asked for each in passed}
        self._limits = UnderLimits(slack, victims.units)
        uncacheable = None
        if context.watches:
            uncacheable = reclaimables.watched_victims(context.level, context.watches)
        possible = self._rows_with_a_chance(uncacheable) & victims.might_suffice
        refused, possible = possible & victims.over_budget, possible & (not victims.over_budget)
        everywhere = np.ones(nodes.size, bool)
        uncacheable = everywhere if victims.any_watched else uncacheable
        self._roomy = possible & self._rows_with_room(pods)
        self._is_plain = only_room_decides(context, uncacheable)
        if victims.any_covered:  # the pods on a node and those elsewhere use up the same budgets
            self._is_plain[victims.rows_with_other_victims()] = False
            uncacheable = everywhere
        self._bounds = EvictionBounds(
            context,
            pods,
            allowances,
            override,
            uncacheable,
            possible & ~self._roomy,
            victims.deficits,
        )
        self.over_budget = self._bounds.over_budget | refused

    @classmethod
    def of(
        cls, context: PodContext, reclaimables: Reclaimables, allowances: Allowances, override: bool
    ) -> "OverLimit | None":
        """None if no limit has a bearing on whom the pod evicts."""
        cluster, reservations = context.cluster, context.reservations
        limits = reservations.precedence.limits(context.pod)
        asked = context.pod.template.requests.amounts
        if not limits:
            return None
        passed = overruns(cluster, limits, asked, reservations, after_evictions=True)
        awaits = not passed and awaits_victim_under(
            overruns(cluster, limits, asked, reservations, after_evictions=False),
            reservations.precedence,
            context.level,
        )
        if not (passed or awaits):
            return None
        return cls(context, reclaimables, allowances, passed, awaits, override)

    def best(self, allowed: Array | None) -> Eviction | None:
        best, tried = None, 0
        for row, bound in self._worth_trying(allowed):
            if best and (tried > MOST_TRIED or (bound and best < bound)):
                break
            if tried > MOST_TRIED_IN_VAIN:
                self.over_budget[row] = True  # so that any change in the queues has it tried again
                break
            if (found := self._search(row)) and (best is None or found < best):
                best = found
            tried += 1 + len(self._limits.units)
        return best

    def refused_by_budgets(self) -> Array:
        over_budget: Array = self.over_budget
        return over_budget

    def _worth_trying(self, allowed: Array | None) -> Iterator[tuple[int, _Bound | None]]:
        """The rows with room, on which the victims may all be elsewhere. Then the others."""
        roomy = self._roomy if allowed is None else self._roomy & allowed
        # Where nothing but the limit matters the victims are the same, so the first will do.
        tried = roomy & ~self._is_plain
        tried[(roomy & self._is_plain).nonzero()[0][:1]] = True
        for row in tried.nonzero()[0].data:
            yield row, None
            if (found := self._found[row]) and not found.victims:
                break
        rows = self._bounds.rows
        is_allowed = np.ones(len(rows.array), bool) if allowed is None else allowed[rows.array]
        for rank in is_allowed.nonzero()[0].data:
            yield rows.cells[rank], self._bounds.key(rank)

    def _search(self, row: int) -> Eviction | None:
        context = self._context
        if row not in self._found and (node := self._cluster.nodes.by_row[row]):
            filters = context.node_filters + context.topology_filters
            if self._awaits_victim:
                search = victim_search(context, node, filters, self._override)
                search.awaits_under_limit = True
            else:
                search = UnitSearch(context, node, filters, self._override, self._limits)
            with Transaction(self._cluster) as transaction:
                context.reservations.assume_watched(
                    transaction, context.watches, after_evictions=True, but_on=[node]
                )
                self._found[row] = search.run(self._allowances)
            self.over_budget[row] = search.over_budget
        return self._found[row]

    def _rows_with_a_chance(self, uncacheable: Array | None) -> Array:
        context, nodes = self._context, self._cluster.nodes
        possible: Array = context.eligible(nodes.all) & nodes.present.array
        if uncacheable is not None:
            with Transaction(self._cluster) as transaction:
                transaction.assume([pod for unit in self._limits.units for pod in unit.taken()])
                context.reservations.assume_watched(transaction, context.watches, True)
                possible &= uncacheable | passing(context.topology_filters, nodes.all)
        return possible

    def _rows_with_room(self, pods: BoundPods) -> Array:
        """Once the marked victims have gone."""
        context, roomy = self._context, self._cluster.nodes.present.array
        for name, amount in context.size.needs:
            room = pods.room_without(pods.evicting(), name) - context.reservations.taken(name)
            roomy = roomy & (room >= amount)
        return roomy
