"""What a waiting unit can do at its turn."""

from functools import cached_property

from .arrangements import Arranger
from .budgets import breaking
from .numbering import numbered
from .outlook import outlook_at_home
from .placement import unsettled_claims
from .preemption import Evictions, by_importance
from .records import largest_first, victims_of
from .sparing import spare


def nodes_of(seats):
    return {each.pod: each.node.name for each in seats}


class Turn:
    def __init__(self, outlook):
        self.outlook, self.moment, self.cluster = outlook, outlook.moment, outlook.cluster
        self.unit, self.party = outlook.unit, outlook.unit.pods
        self.largest_first = largest_first(self.party)
        self.layout, self.evictions = outlook.layout, Evictions(outlook)
        self.suspects = self.cluster.suspects()
        self.has_enough_members = len(self.party) >= self.unit.needed
        self.met = set()  # the rarer things that the turn came across

    @cached_property
    def at_home(self):
        return outlook_at_home(self.moment, self.unit)

    def binds(self):
        """A seat for each pod that fits now, if enough of them do."""
        held = {pod: name for hold in self.cluster.holds for pod, name in hold.nodes.items()}
        reserved = {pod: pod.reserved for pod in self.party if pod.reserved}

        def on_own_nodes():
            return reserved and self._binds_on(reserved, self.at_home)

        keeps_to_them = not self.unit.is_loose_gang or self.layout.levels
        is_wary = self.suspects.intersection(reserved.values())
        return (
            self._binds_on(held, self.outlook)
            or (keeps_to_them and not is_wary and on_own_nodes())
            or self.placement(on_own_nodes)
        )

    def numbered(self, seats):
        """A lone pod that would have to wait for its own device goes elsewhere if it can."""
        outlooks = [self.outlook, *[self.at_home] * self.unit.is_reserved]
        if (found := numbered(seats, outlooks)) or seats[0].pod.gang:
            return found
        avoided = {seats[0].node.name, *self.suspects}
        others = Arranger(self, self.outlook.world.nodes, avoided, False).greedily(self.party)
        return numbered(others, outlooks) if others and others[0].node.name not in avoided else None

    def placement(self, before_searching=list):
        """Seats on any nodes."""
        if not self.has_enough_members:
            return []
        if self.layout.levels:
            return self._in_a_domain() or before_searching()
        arrangers = self._arrangers(self.outlook.world.nodes)
        return (
            max((each.greedily(self.largest_first) for each in arrangers), key=len)
            or self._binds_on({pod: pod.intended for pod in self.party}, self.outlook)
            or before_searching()
            or max((next(each.search(), []) for each in arrangers), key=len)
        )

    def _arrangers(self, nodes):
        ways = [self.suspects, ()] if self.suspects else [()]
        return [Arranger(self, nodes, avoided, evicting=False) for avoided in ways]

    def _in_a_domain(self):
        world = self.outlook.world
        anywhere = Arranger(self, world.nodes, (), evicting=False)
        room = {n: anywhere.copies(self.largest_first[0], n, world.pods_on(n)) for n in world.nodes}
        for depth, domain, ranks in self.layout.tries(room.get):
            arrangers = self._arrangers(domain)
            seats = max((each.greedily(self.largest_first, ranks) for each in arrangers), key=len)
            if seats := seats or max((next(each.search(), []) for each in arrangers), key=len):
                self.met.add(self.layout.describe(depth))
                return seats
        return []

    def _binds_on(self, nodes, outlook):
        def fits(seat, before, world):
            return (
                not outlook.is_blocked(seat.pod, [each.pod for each in before])
                and not outlook.failures(seat.pod, seat.node, world)
                and outlook.holds_allow(seat, before, binding=True)
            )

        seats = outlook.seat_on(nodes, outlook.world, fits)
        return seats if len(seats) >= self.unit.needed and outlook.keeps_together(seats) else []

    def would_fit(self, nodes, victims, outlook):
        """Whether the pods fit on the nodes that are named for them, once `victims` have gone."""

        def fits(seat, before, world):
            is_blocked = outlook.is_blocked(seat.pod, [each.pod for each in before])
            return not is_blocked and not outlook.failures_in(seat.pod, seat.node, world)

        seats = outlook.seat_on(nodes, outlook.future.without(victims), fits)
        named = len(list(filter(None, nodes.values())))
        return len(seats) >= max(self.unit.needed, named) and outlook.keeps_together(seats)

    def would_be_valid(self, seats):
        """As reservations, once their victims are marked too."""
        return self.would_fit(nodes_of(seats), victims_of(seats), self.at_home)

    def has_valid_reservations(self):
        reserved = {pod: pod.reserved for pod in self.party}
        return self.unit.is_reserved and self.would_fit(reserved, [], self.at_home)

    def binds_found_by_preempting(self):
        """The search for victims may end with an arrangement that needs none."""
        if self.unit.leaf or self._relies_on_eviction(self.unwary):
            return []
        return self._binds_on(nodes_of(self.unwary), self.outlook)

    def preemptions(self):
        """A seat for as many pods as are needed, if evictions let them fit."""
        found = self._if_valid(self.unwary)
        wary = self._if_valid(self._arrange(self.suspects)) if self.suspects else []
        needless = found and not victims_of(found) and victims_of(wary)
        found = wary if wary and not needless else found
        if victims_of(found) and self._awaits_nominated_room():
            self.met.add("nominated pod waits")
            return []
        return [] if victims_of(found) and self._awaits_shared_claim() else found

    def _awaits_shared_claim(self):
        world = self.outlook.world
        ours = set().union(*(unsettled_claims(pod, world) for pod in self.party))
        return any(ours & unsettled_claims(pod, world) for pod, _ in self.outlook.reserved)

    @cached_property
    def unwary(self):
        """The arrangement with victims, if no node is avoided."""
        return self._arrange(avoided=())

    def _if_valid(self, seats):
        return seats if self._relies_on_eviction(seats) and self.would_be_valid(seats) else []

    def _arrange(self, avoided):
        if not (self.has_enough_members and self.evictions.is_worth_planning()):
            return []

        def cost(seats):
            victims = by_importance(victims_of(seats), self.moment.units)
            return self.evictions.cost(victims, len(breaking(victims, self.cluster)))

        found = [self._arrange_in(each, avoided) for each in self.layout.required_domains()]
        if len(found := list(filter(None, found))) > 1:
            self.met.add("choice of domains to preempt in")
        return min(found, key=cost, default=[])

    def _arrange_in(self, nodes, avoided):
        arranger = Arranger(self, nodes, avoided, evicting=True)
        first = arranger.greedily(self.largest_first)
        found = [first] if first else []
        if not first or len(victims_of(first)) > 1:
            found += arranger.search()
        found = found or list(Arranger(self, nodes, avoided, True, at_any_cost=True).search())
        best, *others = [spare(arranger, seats) for seats in found] or [[]]
        for seats in others:
            if set(victims_of(seats)) < set(victims_of(best)):
                self.met.add("order with fewer victims")
                best = seats
        return best

    def _relies_on_eviction(self, seats):
        return victims_of(seats) or any(
            self.evictions.may_preempt(each.pod)
            and self.evictions.awaits_victim(each.pod, each.node, set(seats) - {each})
            for each in seats
        )

    def _awaits_nominated_room(self):
        nodes = {pod: pod.nominated for pod in self.party}
        leaving = [
            pod
            for pod, node in self.outlook.world.placed
            if node.name in nodes.values() and (pod.terminating or pod.marked)
        ]
        if leaving and self.unit.is_gang:
            return Turn(self.outlook.without(leaving)).binds()
        return leaving and self.would_fit(nodes, leaving, self.at_home)
