"""Placing a gang's members one after another, in a journalled transaction.

So each member sees those before it through the ordinary filters and the ordinary cache.
"""

from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from moorage.core.cache.evaluate import passing
from moorage.core.columns.rows import Array
from moorage.core.model.requests import Amounts
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.masks import named
from moorage.core.placement.beside_reservations import hold_test
from moorage.core.placement.choose import best_node, best_of, final_totals, intended_or_best_node
from moorage.core.placement.context import PodContext
from moorage.core.placement.given_nodes import Placement, victims_of
from moorage.core.placement.preemption import find_preemption
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.pods.pod import NO_ALLOCATION
from moorage.core.policy.allowances import Allowances
from moorage.core.policy.reservations import Reservations
from moorage.core.scheduling.attraction import affinity_filters
from moorage.core.scheduling.room import (
    Replicas,
    Room,
    free_room,
    least_harmful,
    reclaimable_room,
    room_if_empty,
)
from moorage.core.scheduling.unit import Unit
from moorage.core.state.changes import WakeKey
from moorage.core.state.transaction import Transaction


class Guidance(NamedTuple):
    """What a search adds to the choice of one member's node."""

    within: Array  # a mask of the nodes that it may take
    later: Sequence[Replicas]  # those still to be placed, the next first


class Placer:
    """Finds free room for members. It chooses a node in `avoided` only if no other will do."""

    def __init__(
        self,
        unit: Unit,
        avoided: Collection[str],
        domain: Array | None = None,
        ranks: Array | None = None,
    ) -> None:
        """For a gang with a topology, `domain` is a mask, and `ranks` orders its rows."""
        self.unit, self.avoided, self.domain, self.ranks = unit, avoided, domain, ranks
        self.reservations = unit.reservations
        self.most = len(unit.members)  # how many are worth placing
        self.room_for_choices = free_room(unit)

    def room(self) -> Room:
        """The most that members could get, as things stand in the open transaction."""
        return free_room(self.unit)

    def context(self, member: PodContext) -> PodContext:
        """A new one, since the members before it may have taken volumes or quota."""
        return PodContext(member.pod, member.pod_class, self.reservations)

    def find(self, context: PodContext, guidance: Guidance | None) -> Placement | None:
        if guidance is None and self.domain is None:
            return placement_of(context, self.avoided)
        return _on(context, self._free_node(context, guidance))

    def put(self, transaction: Transaction, placement: Placement) -> None:
        transaction.place(placement.pod, placement.node, placement.allocation)

    def cost(self, placements: Sequence[Placement]) -> tuple[int, ...]:
        """Sorts arrangements, the cheapest first. It is empty if none could be cheaper."""
        return ()

    def _free_node(self, context: PodContext, guidance: Guidance | None) -> NodeInfo | None:
        if guidance is None and self.domain is None:
            return best_node(context, self.avoided)
        nodes, totals = context.cluster.nodes, final_totals(context)
        if self.domain is not None:
            totals *= self.domain
        if guidance is None:
            return best_of(context, totals, self.avoided, self.ranks)
        feasible = (totals > 0) & guidance.within
        if self.reservations.heeds_holds:
            feasible = hold_test(context).allowed(feasible)
        if self.avoided and (others := feasible & ~named(nodes, self.avoided)).any():
            feasible = others
        rows = least_harmful(context.pod, feasible, guidance.later, free_room(self.unit))
        return nodes.by_row[rows[totals[rows].argmax()]] if len(rows) else None


class EvictingPlacer(Placer):
    """Finds victims where it finds no free room. It brings about the state after evictions."""

    def __init__(
        self,
        unit: Unit,
        avoided: Collection[str],
        reclaimables: Reclaimables,
        transaction: Transaction,
    ) -> None:
        super().__init__(unit, avoided)
        self.reservations = after_evictions(unit, transaction)
        self.most, self.room_for_choices = unit.needed, room_if_empty(unit)
        self._reclaimables, self._allowances = reclaimables, Allowances(self.reservations.cluster)
        self._level = unit.highest_level()
        self.blocked_by: set[WakeKey] = set()  # what other than room stood in the way
        # Set as a last resort: the places of later members then count for more than the victims.
        self.at_any_cost = False

    def room(self) -> Room:
        room = reclaimable_room(self.unit, self._reclaimables, self._level)
        if self.reservations.deferred is None:
            return room
        taken = self.reservations.taken
        return cache(lambda name: np.maximum(room(name) - taken(name), -1).astype(np.int64))

    def find(self, context: PodContext, guidance: Guidance | None) -> Placement | None:
        if guidance and self.at_any_cost:
            room, nodes = self.room(), context.cluster.nodes
            possible = Replicas(context).candidates(room) & self._within(guidance)
            possible &= passing(affinity_filters(context), nodes.all)
            within = np.zeros(nodes.size, bool)
            within[least_harmful(context.pod, possible, guidance.later, room)] = True
            if found := self._find(context, guidance._replace(within=within)):
                return found
        return self._find(context, guidance)

    def cost(self, placements: Sequence[Placement]) -> tuple[int, ...]:
        precedence = self.reservations.precedence
        victims = sorted(victims_of(placements), key=precedence.importance)
        if not victims or self.at_any_cost:
            return ()
        violations = sum(each.violations for each in placements)
        cost = precedence.cost(victims, precedence.load_ranks(self.unit.head))
        return sum(each.non_preemptible for each in victims), violations, *cost

    def _within(self, guidance: Guidance) -> Array:
        return guidance.within if self.domain is None else guidance.within & self.domain

    def _find(self, context: PodContext, guidance: Guidance | None) -> Placement | None:
        if free := self._free_node(context, guidance):
            return _on(context, free)
        within = self._within(guidance) if guidance else self.domain
        found, keys = find_preemption(
            context, self._reclaimables, self._allowances, self.avoided, within
        )
        self.blocked_by.update(keys)
        if found is None:
            return None
        allocation = context.allocate(found.node)
        return Placement(
            context.pod, context.pod_class, found.node, allocation, found.victims, found.violations
        )

    def put(self, transaction: Transaction, placement: Placement) -> None:
        self.reservations.assume_on(transaction, placement.node)
        cluster = self.reservations.cluster
        for victim in placement.victims:
            self.reservations.assume_on(transaction, cluster.nodes.by_name[victim.node])
            transaction.evict([victim])
            if (unit := cluster.ledger.units.get(victim.key)) and unit.minimum:
                # Evicting the minimum would no longer take this one with it.
                for pod in unit.minimum.pods.values():
                    transaction.note_change(cluster.nodes.by_name[pod.node])
            self._allowances.spend(victim)
            transaction.on_undo(self._allowances.spend, victim, -1)
        super().put(transaction, placement)


def after_evictions(unit: Unit, transaction: Transaction) -> Reservations:
    """Bring that state about, as far as any of the members can tell."""
    least, read = least_needs_and_reads(unit)
    return unit.reservations.assume_all(transaction, least.items(), read)


def least_needs_and_reads(unit: Unit) -> tuple[Amounts, set[WakeKey]]:
    """What every member needs, and the counts of pods that any of their filters or scores read."""
    least = dict(unit.members[0].size.needs)
    read: set[WakeKey] = set()
    for member in unit.members:
        needs = dict(member.size.needs)
        least = {name: min(amount, needs[name]) for name, amount in least.items() if name in needs}
        read |= member.watches
    # A score does not say whose pods it counts, but it is shown no other sets than these.
    for shape in {member.pod_class.entry.shape for member in unit.members}:
        spread = [each.pod_set for each in shape.spreads]
        for pod_set in (*shape.pod_sets, *shape.rules.pod_sets(), *spread):
            read.update((pod_set.members_by_node, pod_set.term_owners))
    return least, read


def placement_of(context: PodContext, avoided: Collection[str]) -> Placement | None:
    pod = context.pod
    if pod.reservation or pod.nominated_node:
        node = intended_or_best_node(context, avoided)
    else:
        node = best_node(context, avoided)
    if node is None:
        return None
    allocation = context.allocate(node) if context.pod_class.per_pod_plugins else NO_ALLOCATION
    return Placement(pod, context.pod_class, node, allocation)


def _on(context: PodContext, node: NodeInfo | None) -> Placement | None:
    return Placement(context.pod, context.pod_class, node, context.allocate(node)) if node else None
