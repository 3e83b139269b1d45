"""Taking back the evictions that a gang's arrangement can do without.

Each member's victims are chosen for it alone. A later member's may leave room for an earlier one.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from moorage.core.placement.beside_holds import HoldTest
from moorage.core.placement.choose import best_node
from moorage.core.placement.context import PodContext
from moorage.core.placement.given_nodes import Placement, victims_of
from moorage.core.pods.pod import Pod
from moorage.core.policy.allowances import Allowances
from moorage.core.policy.reservations import Reservations
from moorage.core.scheduling.placer import after_evictions
from moorage.core.scheduling.unit import Unit
from moorage.core.scheduling.validity import would_start
from moorage.core.state.transaction import Transaction

# Each change is checked on the whole gang. This bounds the members checked, over all changes.
MOST_CHECKED = 100_000


def spare_victims(
    unit: Unit, placements: list[Placement], avoided: Collection[str]
) -> list[Placement]:
    """The same members, some of them perhaps on other nodes, with as few victims as will do."""
    if len(placements) == 1:
        return placements
    cluster = unit.reservations.cluster
    units = filter(None, [cluster.ledger.units.get(each.key) for each in victims_of(placements)])
    is_confined = unit.domains and unit.domains.required_key
    is_shared = unit.leaf or unit.limits or cluster.holds.by_leaf
    if is_shared or is_confined or any(u.is_indivisible for u in units):
        return _spare_in_place(unit, placements)
    sparing = _Sparing(unit, placements, avoided)
    while sparing.go_through_victims():
        pass
    return list(sparing.placed.values())


def _dearest_first(unit: Unit, victims: list[Pod]) -> list[Pod]:
    precedence, allowances = unit.reservations.precedence, Allowances(unit.reservations.cluster)
    broken = set(allowances.broken_by(victims))

    def dearness(victim: Pod) -> tuple[object, ...]:
        is_protected = any(each.key in broken for each in allowances.covering(victim))
        return not victim.non_preemptible, not is_protected, precedence.importance(victim)

    return sorted(victims, key=dearness)


def _spare_in_place(unit: Unit, placements: list[Placement]) -> list[Placement]:
    """Where victims go by units, or a move would have to heed limits, holds or a domain."""
    units, victims = unit.reservations.cluster.ledger.units, victims_of(placements)
    names, going = {each.pod.key: each.node.name for each in placements}, {v.key for v in victims}
    # The keys of each unit's pods, with those of the minimum that takes it along.
    candidates: dict[frozenset[str], Collection[str]] = {}
    for victim in _dearest_first(unit, victims):
        own = units.get(victim.key)
        minimum = own.minimum.pods if own and own.minimum else ()
        if not going.isdisjoint(minimum):
            candidates.setdefault(frozenset(minimum), ())
        candidates.setdefault(frozenset(own.pods if own else [victim.key]), minimum)
    for keys, taken_by in islice(candidates.items(), MOST_CHECKED // len(placements) + 1):
        if not going.isdisjoint(taken_by):
            continue
        left = [each for each in victims if each.key in going and each.key not in keys]
        fits = all(would_start(unit, names, left, as_holder) for as_holder in (False, True))
        if fits and _holds_allow(unit, placements, left):
            going -= keys
    return [
        replace(each, victims=tuple([v for v in each.victims if v.key in going]))
        for each in placements
    ]


def _holds_allow(unit: Unit, placements: list[Placement], victims: list[Pod]) -> bool:
    if not unit.reservations.heeds_holds:
        return True
    members = {each.pod.key: each for each in unit.members}
    with Transaction(unit.reservations.cluster) as transaction:
        transaction.evict(victims)
        for each in placements:
            if not HoldTest(members[each.pod.key], may_backfill=False).allows(each.node):
                return False
            transaction.place(each.pod, each.node, each.allocation)
    return True


class _Sparing:
    def __init__(self, unit: Unit, placements: list[Placement], avoided: Collection[str]) -> None:
        self._unit, self._avoided, self._cluster = unit, avoided, unit.reservations.cluster
        self._classes = {each.pod.key: each.pod_class for each in unit.members}
        self._checks_left = MOST_CHECKED // len(placements) + 1
        self.placed = {each.pod.key: each for each in placements}

    def go_through_victims(self) -> bool:
        """Whether any was spared. That may have moved a member, and so freed room for another."""
        candidates, improved = iter(self._candidates()), False
        while self._checks_left and (changed := self._next_change(candidates)):
            self._checks_left -= 1
            placed = self.placed | changed
            names = {key: each.node.name for key, each in placed.items()}
            if would_start(self._unit, names, victims_of(placed.values())):
                self.placed, improved = placed, True
        return improved

    def _candidates(self) -> list[tuple[str, set[str]]]:
        """A member's key with all of its victims, or with one. The dearest victims come first."""
        victims = _dearest_first(self._unit, victims_of(self.placed.values()))
        ranks = {victim.key: rank for rank, victim in enumerate(victims)}
        found = []
        for key, each in self.placed.items():
            own = {victim.key for victim in each.victims}
            found += [(key, {one}) for one in own] + [(key, own)] * (len(own) > 1)
        return sorted(found, key=lambda each: (min(map(ranks.__getitem__, each[1])), -len(each[1])))

    def _next_change(self, candidates: Iterator[tuple[str, set[str]]]) -> dict[str, Placement]:
        """New placements for the members of one node, by the first candidate that leads to any."""
        with Transaction(self._cluster, journalled=True) as transaction:
            reservations = after_evictions(self._unit, transaction)
            transaction.assume(victims_of(self.placed.values()))
            by_node: dict[str, list[Placement]] = {}
            for each in self.placed.values():
                reservations.assume_on(transaction, each.node)
                transaction.place(each.pod, each.node, each.allocation)
                by_node.setdefault(each.node.name, []).append(each)
            for key, spared in candidates:
                owner = self.placed[key]
                back = [victim for victim in owner.victims if victim.key in spared]
                neighbours = by_node[owner.node.name]
                # Those that are placed last are the ones to move, and not every member can.
                for order in (neighbours, neighbours[::-1])[: len(neighbours)] if back else ():
                    if changed := self._beside(back, order, reservations):
                        return changed
        return {}

    def _beside(
        self, back: list[Pod], neighbours: Iterable[Placement], reservations: Reservations
    ) -> dict[str, Placement]:
        """Each stays if it can, and else moves to free room. One that has victims has to stay."""
        changed: dict[str, Placement] = {}
        neighbours = [
            replace(each, victims=tuple([v for v in each.victims if v not in back]))
            for each in neighbours
        ]
        node = self._cluster.nodes.by_name[back[0].node]
        with Transaction(self._cluster, journalled=True) as transaction:
            for each in neighbours:
                transaction.remove(each.pod, node)
            for victim in back:
                transaction.add(victim, node)
            for each in sorted(neighbours, key=lambda each: not each.victims):
                context = PodContext(each.pod, self._classes[each.pod.key], reservations)
                target = node if context.fits(node) else None
                if target is None and not each.victims:
                    target = best_node(context, self._avoided)
                if target is None:
                    return {}
                transaction.add(each.pod, target)
                changed[each.pod.key] = replace(each, node=target)
        return changed
