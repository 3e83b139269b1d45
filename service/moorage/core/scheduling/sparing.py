"""Taking back the evictions that a gang's arrangement can do without.

Each member's victims are chosen for it alone. A later member's may leave room for an earlier one.
"""

from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from moorage.core.placement.choose import best_node
from moorage.core.placement.context import PodContext
from moorage.core.pods.pod import Pod
from moorage.core.policy.allowances import Allowances
from moorage.core.policy.reservations import Reservations
from moorage.core.scheduling.placer import Placement, after_evictions, victims_of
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
    sparing = _Sparing(unit, placements, avoided)
    while sparing.go_through_victims():
        pass
    return list(sparing.placed.values())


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
        precedence, allowances = self._unit.reservations.precedence, Allowances(self._cluster)
        victims = victims_of(self.placed.values())
        broken = set(allowances.broken_by(victims))

        def dearness(victim: Pod) -> tuple[object, ...]:
            is_protected = any(each.key in broken for each in allowances.covering(victim))
            return not victim.non_preemptible, not is_protected, precedence.importance(victim)

        ranks = {victim.key: rank for rank, victim in enumerate(sorted(victims, key=dearness))}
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
