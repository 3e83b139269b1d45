"""For all nodes at once, a bound that the node's `Eviction` cannot be cheaper than.

Where only room and budgets decide the victims, the reprieve of `victims.py` is played on arrays,
and the bound is the cost itself. Elsewhere the bound follows from how much room is lacking. Either
way it only orders the searches: the victims that are named always come from `VictimSearch`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moorage.core.cache.evaluate import passing
from moorage.core.columns.rows import Array, Column
from moorage.core.columns.runs import Runs
from moorage.core.placement.bound_pods import BoundPods
from moorage.core.placement.context import PodContext
from moorage.core.placement.device_bounds import DeviceBounds
from moorage.core.policy.allowances import Allowances
from moorage.core.state.budgets import Budget
from moorage.wire.quantity import LARGEST

MOST_REPRIEVED = 256  # a node with more evictable pods would take a step for each, all by itself
_NO_VICTIM = -(2**62)  # in the place of the first number of a cost


class _Shortage(NamedTuple):
    """Of one resource."""

    shares: Array  # what each evictable pod takes
    spare: Array  # for each node, how much of those can stay


class Deficit(NamedTuple):
    """By how much a limit on one resource would be passed."""

    shares: Array  # what each bound pod would free of it
    amount: int


class _Victims(NamedTuple):
    """For each node, what is known of its victims."""

    non_preemptible: Array
    violations: Array
    least_load: Array  # the rank of the least load among their leaves
    top: Array  # the position of the most important
    total: Array  # of their priorities
    number: Array


class EvictionBounds:
    """`rows` are those of the `wanted` mask that may have an `Eviction`, the lowest bound first."""

    def __init__(
        self,
        context: PodContext,
        pods: BoundPods,
        allowances: Allowances,
        override: bool,
        uncacheable: Array | None,
        wanted: Array,
        deficits: Sequence[Deficit] = (),
    ) -> None:
        pods.refresh()
        self._deficits = deficits
        self._allowed: dict[Budget, int] = {}  # what each was taken to allow
        self.over_budget = np.zeros(len(wanted), bool)  # only a strict budget stands in the way
        evictable = evictable_by(context, pods, override)
        wanted, spare = _spare_room(context, pods, evictable, wanted)
        self._devices = None
        if context.per_pod_stages and context.pod.template.devices:
            self._devices = DeviceBounds(context, pods, evictable | pods.evicting())
            wanted = wanted & self._devices.possible
        chosen = (evictable & wanted[pods.rows]).nonzero()[0]
        runs = Runs(pods.rows[chosen])
        self._longest = int(runs.lengths.max(initial=0))
        # A node that has a victim already may need no other.
        keys = np.zeros((8, len(wanted)), np.int64)
        keys[2] = _NO_VICTIM
        possible = wanted & pods.awaits_victim
        if len(chosen):
            shortages = [
                _Shortage(pods.amounts(name)[chosen], left[runs.keys])
                for name, left in spare.items()
            ]
            is_plain = only_room_decides(context, uncacheable)[runs.keys]
            loads = load_ranks(context, pods, chosen)
            victims = self._victims(
                pods, chosen, runs, shortages, is_plain, allowances, override, loads
            )
            some = (victims.number > 0).nonzero()[0]
            rows, top = runs.keys[some], chosen[victims.top[some]]
            negated_priority, *age = (each[top] for each in pods.importance)
            cost = context.reservations.precedence.cost_of(
                victims.least_load[some],
                -negated_priority,
                age,
                victims.total[some],
                victims.number[some],
            )
            parts = (victims.non_preemptible[some], victims.violations[some], *cost)
            for key, part in zip(keys, parts, strict=True):
                key[rows] = part
            possible[rows] = True
        rows = (possible & ~self.over_budget).nonzero()[0]
        keys = keys.take(rows, axis=1)
        self._keys, self._order = keys.T, np.lexsort(keys[::-1])
        self.rows = Column(rows[self._order])

    def key(self, rank: int) -> tuple[object, ...]:
        """The bound of `rows[rank]`. It compares as an `Eviction` does."""
        key = self._keys[self._order.item(rank)].tolist()
        return key[0], key[1], () if key[2] == _NO_VICTIM else tuple(key[2:]), self.rows.cells[rank]

    def hold_with(self, allowances: Allowances) -> bool:
        return not self._allowed or all(
            self._allowance(allowances, budget) == was for budget, was in self._allowed.items()
        )

    def _allowance(self, allowances: Allowances, budget: Budget) -> int:
        """Beyond these limits, a change makes no difference on any node."""
        return min(max(allowances[budget], 0), self._longest)

    def _victims(
        self,
        pods: BoundPods,
        chosen: Array,
        runs: Runs,
        shortages: list[_Shortage],
        is_plain: Array,
        allowances: Allowances,
        override: bool,
        loads: Array | None,
    ) -> _Victims:
        priorities, nobody = -pods.importance[0][chosen], np.zeros(len(chosen), bool)
        guarded = pods.non_preemptible()[chosen] if override else nobody
        covers = self._covers(pods, chosen, runs, allowances) if allowances.any_budget else None
        violating = covers.beyond(~nobody) if covers else nobody
        is_plain &= runs.lengths <= MOST_REPRIEVED
        if override:
            is_plain &= runs.sums(guarded) == 0
        unit_sizes = pods.unit_sizes()[chosen] if pods.has_indivisible_gangs else None
        if unit_sizes is not None:
            is_plain &= runs.sums(unit_sizes) == 0
        if violating.any() or loads is not None:  # these are put back first
            places = 2 * runs.spread(runs.starts) - violating
            if loads is not None:
                places = places * (loads.max() + 1) + loads
            order = np.argsort(places, kind="stable")
            in_order = [_Shortage(shares[order], spare) for shares, spare in shortages]
            evicted = nobody.copy()
            evicted[order] = _reprieve(runs, in_order, is_plain)
        else:
            evicted = _reprieve(runs, shortages, is_plain)
        for freed, amount in self._deficits:  # a limit calls for no others if these free enough
            is_plain &= runs.sums(freed[chosen] * evicted) >= amount
        if covers and allowances.strict:
            self.over_budget[runs.keys] = is_plain & (runs.sums(covers.beyond(evicted)) > 0)
        none = np.zeros(len(is_plain), np.int64)
        violations = runs.sums(evicted & violating) if covers else none
        found = _Victims(
            none,
            violations,
            none if loads is None else -runs.highest(np.where(evicted, -loads, _NO_VICTIM)),
            runs.first(evicted),
            runs.sums(priorities * evicted),
            runs.sums(evicted),
        )
        if is_plain.all():
            return found
        # One of the pods up to the first that overflows has to go, whichever others do.
        top = np.minimum(runs.first(_overflowing(runs, shortages)), runs.ends - 1)
        number = np.maximum(_fewest(runs, shortages, ~nobody), ~pods.awaits_victim[runs.keys])
        if self._devices:
            first, fewest = self._devices.least_victims(chosen, runs)
            top, number = np.minimum(top, first), np.maximum(number, fewest)
        violations = _fewest(runs, shortages, violating) if covers else none
        if unit_sizes is not None:
            smallest = -runs.highest(-unit_sizes)
            number = np.maximum(number, smallest * (number > 0))
            # Pods that are too new to go by themselves may have used up a budget here.
            violations = violations * (runs.sums(unit_sizes) == 0)
        least = _Victims(
            _fewest(runs, shortages, guarded) if override else none,
            violations,
            none if loads is None else runs.highest(loads),
            top,
            priorities[top] + (number - 1) * priorities[runs.ends - 1],
            number,
        )
        return _Victims(*[np.where(is_plain, *pair) for pair in zip(found, least, strict=True)])

    def _covers(
        self, pods: BoundPods, chosen: Array, runs: Runs, allowances: Allowances
    ) -> "_Covers | None":
        """None if no budget could be broken on any of these nodes."""
        coverage, kinds = pods.coverage(allowances.strict)
        budgets = coverage.by_kind.take(kinds[chosen], axis=0)
        # The last place is for the padding.
        allowed = np.full(len(coverage.budgets) + 1, self._longest)
        for number in np.bincount(budgets.ravel() + 1)[1:].nonzero()[0].tolist():
            budget = coverage.budgets[number]
            allowed[number] = self._allowed[budget] = self._allowance(allowances, budget)
        positions, layers = (allowed[budgets] < self._longest).nonzero()
        if not len(positions):
            return None
        budgets = budgets[positions, layers]
        groups = runs.spread(runs.starts)[positions] * len(allowed) + budgets
        order = np.argsort(groups, kind="stable")
        return _Covers(positions[order], Runs(groups[order]), allowed[budgets[order]])


class _Covers(NamedTuple):
    """An entry for each pod and each budget that covers it, in runs of one node and one budget."""

    positions: Array  # of the pod
    runs: Runs
    allowed: Array

    def beyond(self, among: Array) -> Array:
        """Those of these pods that go beyond a budget, if the more important use it up first."""
        is_among, beyond = among[self.positions], np.zeros(len(among), bool)
        used = self.runs.running_sums(is_among.astype(np.int64))
        beyond[self.positions[is_among & (used > self.allowed)]] = True
        return beyond


def evictable_by(context: PodContext, pods: BoundPods, override: bool) -> Array:
    evictable = pods.evictable(context.level, override)
    gang = context.cluster.gangs.by_key.get(context.pod.gang)
    if gang and (gang.bound or gang.lost):
        evictable &= ~pods.in_gang(context.pod.gang)
    return evictable


def _spare_room(
    context: PodContext, pods: BoundPods, evictable: Array, wanted: Array
) -> tuple[Array, dict[str, Array]]:
    """The rows with enough room once those pods are gone, and what they spare of each resource.

    A resource is left out if no row is short of it.
    """
    nodes, spare = context.cluster.nodes, {}
    gone = evictable | pods.evicting() if context.cluster.evicting else evictable
    for name, amount in context.size.needs:
        if amount > LARGEST:
            return np.zeros_like(wanted), {}
        taken = context.reservations.taken(name)
        if (wanted & (nodes.resource(name).free.array - taken < amount)).any():
            room = pods.room_without(gone, name) - taken
            wanted = wanted & (room >= amount)
            spare[name] = np.maximum(room, amount) - amount
    return wanted, spare


def load_ranks(context: PodContext, pods: BoundPods, chosen: Array) -> Array | None:
    """For each of those pods, the rank of its leaf's load, if that matters to the preemptor."""
    ranks = context.reservations.precedence.load_ranks(context.reservations.head)
    if ranks is None:
        return None
    by_leaf = np.zeros(max(ranks) + 1, np.int64)
    by_leaf[list(ranks)] = list(ranks.values())
    found: Array = by_leaf[pods.exposures()[chosen] >> 1]
    return found


def only_room_decides(context: PodContext, uncacheable: Array | None) -> Array:
    """The rows on which the other filters pass, whichever pods are evicted."""
    nodes, filters = context.cluster.nodes, context.node_filters
    plain = np.ones(nodes.size, bool) if uncacheable is None else ~uncacheable
    if filters:
        # If no pod's coming can lift a filter's refusal, then no pod's going can bring one.
        plain &= not any(each.helped_by for each in filters) and passing(filters, nodes.all)
        plain &= ~context.reservations.reserved_rows()
    return plain


def _overflowing(runs: Runs, shortages: list[_Shortage]) -> Array:
    """The pods that could not stay together with all those before them."""
    overflowing = np.zeros(runs.ends[-1], bool)
    for shares, spare in shortages:
        overflowing |= runs.running_sums(shares) > runs.spread(spare)
    return overflowing


def _reprieve(runs: Runs, shortages: list[_Shortage], among: Array) -> Array:
    """The pods that go if each that can stay is put back in turn, in the runs of that mask."""
    evicted = _overflowing(runs, shortages)
    after = runs.ends - runs.sums(evicted) + 1  # the first that overflows cannot stay
    going = (among & (after < runs.ends)).nonzero()[0]
    if not len(going):
        return evicted
    at, ends = after[going], runs.ends[going]
    left = [(spare - runs.sums(shares * ~evicted))[going] for shares, spare in shortages]
    while len(at):
        asked = [each.shares[at] for each in shortages]
        stays = np.logical_and.reduce([a <= b for a, b in zip(asked, left, strict=True)])
        evicted[at[stays]] = False
        at += 1
        going = (at < ends).nonzero()[0]
        left = [(b - a * stays)[going] for a, b in zip(asked, left, strict=True)]
        at, ends = at[going], ends[going]
    return evicted


def _fewest(runs: Runs, shortages: list[_Shortage], among: Array) -> Array:
    """For each node, no fewer of the pods of that mask have to go, even if all the others do."""
    fewest = np.zeros(len(runs.keys), np.int64)
    for shares, spare in shortages:
        theirs = shares * among
        needed = -((spare - runs.sums(theirs)) // np.maximum(runs.highest(theirs), 1))
        fewest = np.maximum(fewest, needed).astype(np.int64)
    return fewest
