"""Choosing a node and victims for a pod that would pass a limit, and so may evict on any node."""

from collections.abc import Iterator

import numpy as np

from moorage.core.cache.evaluate import passing
from moorage.core.columns.rows import Array
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.context import PodContext
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.placement.unit_victims import (
    UnderLimits,
    UnitSearch,
    in_order_of_reprieve,
    present,
    units_among,
)
from moorage.core.placement.victims import Eviction
from moorage.core.policy.allowances import Allowances
from moorage.core.policy.levels import QueuedLevel
from moorage.core.policy.queue_limits import Overrun, awaits_victim_under, overruns
from moorage.core.state.sharing.units import RunningUnit
from moorage.core.state.transaction import Transaction

MOST_TRIED = 100_000  # units, over all the nodes. Beyond it, the best node so far is taken.


class OverLimit:
    """Nothing here is cached, since the victims may be anywhere."""

    def __init__(
        self,
        context: PodContext,
        reclaimables: Reclaimables,
        allowances: Allowances,
        passed: list[Overrun],
        awaits_victim: bool,
    ) -> None:
        self._context, self._allowances, self._cluster = context, allowances, context.cluster
        self._found: dict[int, Eviction | None] = {}  # by row
        self.over_budget = np.zeros(self._cluster.nodes.size, bool)
        slack = {(each.queue, each.resource): each.left - each.asked for each in passed}
        units = self._evictable_under(passed)
        self._possible = self._rows_with_a_chance(reclaimables, units)
        self._limits = UnderLimits(slack, units, awaits_victim)
        self._leave_out_those_that_stay()

    @classmethod
    def of(
        cls, context: PodContext, reclaimables: Reclaimables, allowances: Allowances
    ) -> "OverLimit | None":
        """None if no limit has a bearing on whom the pod evicts."""
        cluster, reservations = context.cluster, context.reservations
        leaf, asked = (
            reservations.precedence.leaf(context.pod),
            context.pod.template.requests.amounts,
        )
        if not (leaf and leaf.limited):
            return None
        passed = overruns(cluster, leaf, asked, reservations, after_evictions=True)
        awaits = not passed and awaits_victim_under(
            overruns(cluster, leaf, asked, reservations, after_evictions=False), reservations
        )
        return cls(context, reclaimables, allowances, passed, awaits) if passed or awaits else None

    def best(self, allowed: Array | None) -> Eviction | None:
        context, best, tried = self._context, None, 0
        filters = context.node_filters + context.topology_filters
        for node in self._worth_trying(
            self._possible if allowed is None else self._possible & allowed
        ):
            if node.row not in self._found:
                search = UnitSearch(context, node, filters, False, self._limits)
                with Transaction(self._cluster) as transaction:
                    context.reservations.assume_watched(
                        transaction, context.watches, after_evictions=True, but_on=[node]
                    )
                    self._found[node.row] = search.run(self._allowances)
                self.over_budget[node.row] = search.over_budget
            if (found := self._found[node.row]) and (best is None or found < best):
                best = found
            tried += 1 + len(self._limits.units)
            if best and (not best.victims or tried > MOST_TRIED):
                break
        return best

    def _worth_trying(self, rows: Array) -> Iterator[NodeInfo]:
        """Nodes on which the pod lacks nothing all have the same victims, so the first will do."""
        context, has_seen_roomy = self._context, False
        is_plain = not (context.node_filters or context.watches or self._allowances.any_budget)
        for node in self._cluster.nodes.at(rows):
            if is_plain and not context.reservations.shortage_after_evictions(
                node, context.size.needs
            ):
                if has_seen_roomy:
                    continue
                has_seen_roomy = True
            yield node

    def _evictable_under(self, passed: list[Overrun]) -> list[RunningUnit]:
        context, books, level = self._context, self._cluster.ledger.books, self._context.level
        queues = {each.queue for each in passed}
        leaves = [each for each in books.lenders if not queues.isdisjoint(each.limited)]
        if not (isinstance(level, QueuedLevel) and level.reclaims):
            leaves = []
        if queues and (own := context.reservations.precedence.leaf(context.pod)):
            leaves = list(dict.fromkeys([own, *leaves]))
        pods = [
            books.entries[key].pod for leaf in leaves for key in books.by_name.get(leaf.name, ())
        ]
        on_nodes = [pod for pod in pods if pod.node and pod.key in books.units]
        return units_among(context, present(self._cluster, on_nodes), override=False)

    def _rows_with_a_chance(self, reclaimables: Reclaimables, units: list[RunningUnit]) -> Array:
        context, nodes = self._context, self._cluster.nodes
        possible: Array = context.eligible(nodes.all) & nodes.present.array
        if reclaimable := reclaimables.of(context.level):
            for name, amount in context.size.needs:
                possible = possible & (reclaimable.room(name).array >= amount)
        if context.watches and possible.any():
            uncacheable = reclaimables.watched_victims(context.level, context.watches)
            with Transaction(self._cluster) as transaction:
                transaction.assume([pod for unit in units for pod in unit.taken()])
                context.reservations.assume_watched(transaction, context.watches, True)
                possible = possible & (uncacheable | passing(context.topology_filters, nodes.all))
        return possible

    def _leave_out_those_that_stay(self) -> None:
        """Most are put back before a limit is reached, on any node, and no filter sees them."""
        context, (slack, units, _) = self._context, self._limits
        pods = {unit: present(self._cluster, unit.taken()) for unit in units}
        everyone = {pod.key: (pod, unit) for unit, taken in pods.items() for pod in taken}
        left = dict(slack)

        def move(moved: RunningUnit, amounts: dict[str, int], sign: int) -> None:
            for queue, name in left:
                if moved.leaf and queue in moved.leaf.limited:
                    left[queue, name] += sign * amounts.get(name, 0)

        for pod, unit in everyone.values():
            move(unit, pod.template.requests.amounts, 1)
        if min(left.values(), default=0) < 0:
            self._possible = np.zeros_like(self._possible)
            return
        covering, touched_by = self._allowances.covering, self._cluster.occupancy.touched_by
        if self._allowances.any_budget and any(any(covering(p)) for p, _ in everyone.values()):
            return  # which of them would break a budget depends on the node
        kept, has_overflowed, listed = [], False, set(units)
        for unit in in_order_of_reprieve(context, pods, set()):
            brought = [
                unit,
                *[each for each in (unit.further or {}).values() if each not in listed],
            ]
            for each in brought:
                for pod in present(self._cluster, each.pods.values()):
                    move(unit, pod.template.requests.amounts, -1)
            has_overflowed |= min(left.values(), default=0) < 0
            is_seen = any(not context.watches.isdisjoint(touched_by(pod)) for pod in pods[unit])
            if has_overflowed or is_seen or unit.minimum or unit.further:
                kept.append(unit)
        self._limits = self._limits._replace(units=kept)
