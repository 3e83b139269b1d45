"""Finding an arrangement in which enough of a gang's members fit.

Placing them largest first, each on its best node, nearly always finds one if there is one. Where it
does not, other orders are tried, and for members that are drawn to each other, other domains.
Nothing else is ever taken back, so the work is bounded.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.placement.context import PodContext
from moorage.core.placement.given_nodes import Placement
from moorage.core.scheduling.attraction import Attraction, Party
from moorage.core.scheduling.placer import Guidance, Placer
from moorage.core.scheduling.room import (
    LOOKAHEAD,
    Replicas,
    Room,
    most_by_domain,
    most_in_pool,
    replicas_in,
)
from moorage.core.scheduling.unit import Unit
from moorage.core.state.transaction import Transaction

# In all the domains of one party, as many members are tried as in that many whole trials, or as
# this if it is more. Most domains that will not do refuse one of the first members.
MOST_WHOLE_TRIALS, MEMBERS_ALWAYS_TRIED = 32, 512
MOST_THRIFTY_PARTIES = 4  # with more, each takes its first domain that fits and not the cheapest


def place_greedily(placer: Placer, members: Sequence[PodContext]) -> list[Placement]:
    """In that order, or none if fewer fit than the gang needs."""
    with Transaction(placer.reservations.cluster, journalled=True) as transaction:
        return _place(placer, transaction, members, placer.unit.needed, placer.most, lambda _: None)


def search(placer: Placer) -> list[Placement]:
    return next(other_arrangements(placer), [])


def other_arrangements(placer: Placer) -> Iterator[list[Placement]]:
    """One for each order, other than largest first, in which enough members fit."""
    unit = placer.unit
    groups = [each for each in replicas_in(unit) if not each.first.blocker]
    if not (unit.gang and order_matters(groups) and may_fit(unit, groups, placer.room())):
        return
    members = [each for each in unit.members if not each.blocker]
    attraction = Attraction(members)
    leaders_first = attraction.leaders_first(members)
    if leaders_first != members and (placed := place_greedily(placer, leaders_first)):
        yield placed

    group_of = _by_member(groups)
    by_group = {each: np.count_nonzero(each.candidates(placer.room_for_choices)) for each in groups}
    choices = {each: by_group[group_of[each.pod.key]] for each in members}
    parties = attraction.parties(attraction.leaders_first(sorted(members, key=choices.__getitem__)))
    parties.sort(key=lambda party: min(map(choices.__getitem__, party.members)))
    orders = [parties, sorted(parties, key=lambda party: -len(party.members))]
    if len(members) > unit.needed:  # a large member may take the room of several small ones
        orders.append(attraction.parties(attraction.leaders_first(members[::-1])))
    for index, parties in enumerate(orders):
        if parties not in orders[:index] and (placed := _Search(placer, parties, group_of).run()):
            yield placed


def may_fit(unit: Unit, groups: Sequence[Replicas], room: Room) -> bool:
    """False if that room is plainly too little for enough of these members, in any arrangement."""
    if most_in_pool(groups, room) < unit.needed:
        return False
    nodes, group_of = unit.reservations.cluster.nodes, _by_member(groups)
    members = [each for each in unit.members if each.pod.key in group_of]
    for party in Attraction(members).confined():
        counts = Counter(group_of[each.pod.key] for each in party.members)
        for key in party.keys:
            most = most_by_domain(counts, room, nodes.label(key).codes * nodes.present.array)
            # Code 0 is for the nodes in no domain, where a leader can be but no follower.
            if len(members) - len(party.members) + most[1:].max(initial=1) < unit.needed:
                return False
    return True


def domains_with_room(unit: Unit, codes: Array, room: Room) -> list[int]:
    """The codes, but for 0, of the domains that are not plainly too small for the unit."""
    groups = [each for each in replicas_in(unit) if not each.first.blocker]
    if not groups:
        return []
    most = most_by_domain({each: len(each.keys) for each in groups}, room, codes)
    found: list[int] = ((most[1:] >= unit.needed).nonzero()[0] + 1).tolist()
    return found


def order_matters(groups: Sequence[Replicas]) -> bool:
    """It does unless the members are all alike, and pay no heed to each other's nodes."""
    return len(groups) > 1 or any(
        g.first.watches or g.first.pod_class.per_pod_plugins for g in groups
    )


class _Search:
    """One order. Each party is placed in the domain that suits it best, and then stays there."""

    def __init__(self, placer: Placer, parties: list[Party], group_of: dict[str, Replicas]) -> None:
        self._placer, self._parties, self._group_of = placer, parties, group_of
        self._cluster = placer.reservations.cluster
        self._is_thrifty = sum(bool(each.keys) for each in parties) <= MOST_THRIFTY_PARTIES
        self._tries_left = 0
        self._later: dict[PodContext, list[Replicas]] = {}
        later: list[Replicas] = []
        for member in reversed([each for party in parties for each in party.members]):
            self._later[member], group = later, group_of[member.pod.key]
            later = [group, *[each for each in later if each is not group]][:LOOKAHEAD]

    def run(self) -> list[Placement]:
        placer, placed, to_come = self._placer, list[Placement](), len(self._later)
        with Transaction(self._cluster, journalled=True) as transaction:
            for party in self._parties:
                to_come -= len(party.members)
                least = placer.unit.needed - len(placed) - to_come
                found = self._best(party, least, min(placer.most - len(placed), len(party.members)))
                if len(found) < least:
                    return []
                for each in found:
                    placer.put(transaction, each)
                placed += found
        return placed

    def _best(self, party: Party, least: int, most: int) -> list[Placement]:
        """The most members at the least cost. Of equals, the first to be tried."""
        self._tries_left = max(MOST_WHOLE_TRIALS * len(party.members), MEMBERS_ALWAYS_TRIED)
        best = self._try(party, self._cluster.nodes.present.array, least, most)
        cost = self._placer.cost(best)

        def may_be_better(count: float) -> bool:
            may_be_cheaper = bool(cost) and self._is_thrifty
            return min(count, most) >= max(least, len(best) if may_be_cheaper else len(best) + 1)

        if may_be_better(most):
            for within in self._domains(party, may_be_better):
                found = self._try(party, within, least, most)
                if (-len(found), found_cost := self._placer.cost(found)) < (-len(best), cost):
                    best, cost = found, found_cost
                if self._tries_left <= 0:
                    break
        return best

    def _try(self, party: Party, within: Array, least: int, most: int) -> list[Placement]:
        def guide(member: PodContext) -> Guidance:
            self._tries_left -= 1
            return Guidance(within, self._later[member])

        with Transaction(self._cluster, journalled=True) as transaction:
            return _place(self._placer, transaction, party.members, least, most, guide)

    def _domains(self, party: Party, is_worth_trying: Callable[[float], bool]) -> Iterator[Array]:
        """A mask for each domain whose bound is worth trying, in the order of their first nodes."""
        nodes = self._cluster.nodes
        counts = Counter(self._group_of[each.pod.key] for each in party.members)
        for key in party.keys:
            codes = nodes.label(key).codes * nodes.present.array
            bounds = most_by_domain(counts, self._placer.room(), codes)
            for code in dict.fromkeys(codes[bounds[codes] > 0].tolist()):
                if code and is_worth_trying(bounds[code]):
                    yield codes == code


def _by_member(groups: Sequence[Replicas]) -> dict[str, Replicas]:
    return {key: each for each in groups for key in each.keys}


def _place(
    placer: Placer,
    transaction: Transaction,
    members: Sequence[PodContext],
    least: int,
    most: int,
    guide: Callable[[PodContext], Guidance | None],
) -> list[Placement]:
    """Up to `most` of the members, or none if fewer than `least` fit."""
    placed: list[Placement] = []
    for index, member in enumerate(members):
        if len(placed) == most or len(placed) + len(members) - index < least:
            break
        context = placer.context(member)
        if not context.blocker and (found := placer.find(context, guide(member))):
            placer.put(transaction, found)
            placed.append(found)
    return placed if len(placed) >= least else []
