"""Which of the units under a limit have a bearing on whom a pod evicts to get within it.

A unit is put back on every node if those after it in the order of reprieve free enough. It can then
be left where it is, unless a filter or a budget counts it. Arrays find the few others.
"""

from collections.abc import Iterator

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.placement.bound_pods import BoundPods
from moorage.core.placement.context import PodContext
from moorage.core.placement.eviction_bounds import Deficit, evictable_by, load_ranks
from moorage.core.placement.unit_victims import present, units_among
from moorage.core.pods.pod import Pod
from moorage.core.policy.allowances import Allowances
from moorage.core.policy.queue_limits import Overrun
from moorage.core.state.sharing.pool import Pool
from moorage.core.state.sharing.units import RunningUnit


class LimitVictims:
    def __init__(
        self,
        context: PodContext,
        pods: BoundPods,
        allowances: Allowances,
        passed: list[Overrun],
        override: bool,
    ) -> None:
        self._context, self._pods, self._passed, self._override = context, pods, passed, override
        self._cluster, self._precedence = context.cluster, context.reservations.precedence
        evictable, leaves = evictable_by(context, pods, override), pods.exposures() >> 1
        self._candidates, self.deficits = np.zeros_like(evictable), list[Deficit]()
        for queue, resource, asked, left in passed:
            if isinstance(queue, Pool):
                under = evictable & (pods.amounts(resource) > 0)
            else:
                under = evictable & np.isin(leaves, [each.number for each in queue.leaves()])
            self._candidates |= under
            self.deficits.append(Deficit(pods.amounts(resource) * under, asked - left))
        self.might_suffice = all(each.shares.sum() >= each.amount for each in self.deficits)
        # Whether strict budgets allow too few victims to free enough, whichever they are.
        self.over_budget = self.might_suffice and not self._budgets_might_allow(allowances)
        self.units: list[RunningUnit] = []
        self.any_watched = self.any_covered = False  # by a filter of the pod's; by a budget
        if self.might_suffice and passed and not self.over_budget:
            self._find(allowances)

    def rows_with_other_victims(self) -> Array:
        """The nodes on which the pod may also evict pods that are under none of the limits."""
        others = evictable_by(self._context, self._pods, self._override) & ~self._candidates
        rows: Array = self._pods.rows[others]
        return rows

    def _budgets_might_allow(self, allowances: Allowances) -> bool:
        if not (allowances.strict and allowances.any_budget):
            return True
        coverage, kinds = self._pods.coverage(strict=True)
        most = [0] * len(self.deficits)
        for kind in np.unique(kinds[self._candidates]).tolist():
            budgets = [coverage.budgets[each] for each in coverage.by_kind[kind] if each >= 0]
            allowed = max(min([allowances[each] for each in budgets], default=len(kinds)), 0)
            for index, (shares, _) in enumerate(self.deficits):
                most[index] += int(np.sort(shares[kinds == kind])[::-1][:allowed].sum())
        return all(freed >= each.amount for freed, each in zip(most, self.deficits, strict=True))

    def _find(self, allowances: Allowances) -> None:
        pods, covered = self._pods, []
        if allowances.any_budget:
            covered = pods.at(self._candidates & (pods.coverage(allowances.strict)[1] > 0))
        breakers, watched = self._taking(covered), self._taking(self._watched())
        # A gang's further member, which is a unit of one, may still be within its minRuntime. It
        # then leaves its node only with its gang's minimum, wherever that is.
        too_new = [
            pod
            for pod in pods.at(self._candidates & (pods.unit_sizes() == 1))
            if self._cluster.ledger.units[pod.key].protected_until_us
        ]
        self.any_watched, self.any_covered = bool(watched), bool(breakers)
        # Non-preemptible units are put back first, so no unit's place can be told from arrays.
        last = (
            self._taking(pods.at(self._candidates))
            if self._override
            else self._last_in_order(set(breakers))
        )
        self.units = list(dict.fromkeys([*last, *breakers, *watched, *self._taking(too_new)]))

    def _watched(self) -> list[Pod]:
        occupancy, pods, watches = self._cluster.occupancy, self._pods, self._context.watches
        rows = [node.row for key in watches for node in occupancy.nodes_in(key)]
        near = pods.at(self._candidates & np.isin(pods.rows, rows)) if rows else []
        return [pod for pod in near if not watches.isdisjoint(occupancy.touched_by(pod))]

    def _taking(self, pods: list[Pod]) -> list[RunningUnit]:
        """The units that the pod may evict, and that would take one of these with them."""
        minimums = {self._cluster.ledger.units[pod.key].minimum: None for pod in pods if pod.gang}
        theirs = [next(iter(each.pods.values())) for each in minimums if each]
        return units_among(self._context, present(self._cluster, [*pods, *theirs]), self._override)

    def _last_in_order(self, may_go_first: set[RunningUnit]) -> list[RunningUnit]:
        """Units that free enough, and every one that might come after any of those."""
        lacking = [each.amount for each in self.deficits]
        found: dict[RunningUnit, None] = {}
        first_place: tuple[int, ...] | None = None
        for latest_place, pod in self._from_the_back():
            is_enough = max(lacking) <= 0
            if is_enough and first_place and latest_place < first_place:
                break
            if self._cluster.ledger.units[pod.key] in found:
                continue
            for unit in units_among(self._context, [pod], self._override):
                found[unit] = None
                if is_enough or unit in may_go_first:
                    continue
                for index, (queue, resource, _, _) in enumerate(self._passed):
                    if queue.is_above(unit.leaf):
                        lacking[index] -= unit.amounts.get(resource, 0)
                _, age, order = min(map(self._precedence.importance, unit.pods.values()))
                taken = len(present(self._cluster, unit.taken()))
                place = *latest_place[:2], -taken, *age, order
                first_place = min(place, first_place or place)
        return list(found)

    def _from_the_back(self) -> Iterator[tuple[tuple[int, ...], Pod]]:
        """Each candidate, with a place in the order of reprieve that is no earlier than its own."""
        pods, left = self._pods, self._candidates.nonzero()[0]
        ranks = load_ranks(self._context, pods, left)
        if ranks is None:
            ranks = np.zeros(len(left), np.int64)
        negated, *age = (each[left] for each in pods.importance)
        sizes = np.maximum(pods.unit_sizes()[left], 1)
        places = np.stack([ranks, negated, -sizes, *age, pods.bound_orders()[left]])
        for index in np.lexsort(places[::-1])[::-1].data:
            yield tuple(places[:, index].tolist()), pods.at(left[index : index + 1])[0]
