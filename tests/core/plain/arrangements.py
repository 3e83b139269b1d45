"""Placing a gang's members in one order after another, and in one domain after another."""

from functools import cache

from .affinity import attracted, matches, terms_of
from .placement import unsettled_claims
from .reading import HOST, REQUIRED
from .records import Seat, victims_of
from .resources import is_ignored, used


class Arranger:
    """For binds as things are or, if `evicting`, for preemptions; on `nodes` alone."""

    def __init__(self, turn, nodes, avoided, evicting, at_any_cost=False):
        self.turn, self.outlook, self.cluster = turn, turn.outlook, turn.cluster
        self.nodes, self.needed, self.is_gang = nodes, turn.unit.needed, turn.unit.is_gang
        self.avoided, self.evicting, self.at_any_cost = avoided, evicting, at_any_cost
        self.start = self.outlook.future if evicting else self.outlook.world
        self.most = self.needed if evicting else len(turn.party)
        self.usable = [
            pod
            for pod in turn.largest_first
            if not self.outlook.is_blocked(pod)
            and not self.cluster.profile_of(pod).refusal(pod, self.start)
        ]
        self.followed_by = cache(self._followed_by)
        self.could_ever_take = cache(
            lambda pod, node: self.cluster.profile_of(pod).could_ever_take(pod, node, self.start)
        )

    def world_with(self, seats):
        return self.start.without(victims_of(seats)).seating(seats)

    def greedily(self, members, ranks=None):
        """`ranks` say which nodes' subdomains are filled first."""
        return self.enough(self.place([], members, self.nodes, ranks=ranks))

    def enough(self, seats):
        return seats if len(seats) >= self.needed else []

    def place(self, seats, members, within, order=None, ranks=None):
        """`seats`, and then those of the members that fit. `order` is that of a whole search."""
        seats = list(seats)
        for pod in members:
            placed = [each.pod for each in seats]
            if len(seats) == self.most:
                break
            if self.outlook.is_blocked(pod, placed):
                continue
            later = order[order.index(pod) + 1 :] if order else None
            tiers = [within]
            if order and self.at_any_cost:
                tiers.insert(0, self.least_harmful(pod, self.world_with(seats), tiers[0], later))
            found = (self.seat(pod, seats, nodes, later, ranks) for nodes in tiers)
            seats += list(filter(None, found))[:1]
        return seats

    def seat(self, pod, seats, within, later, ranks):
        world, profile = self.world_with(seats), self.cluster.profile_of(pod)
        failures = self.outlook.failures_in if self.evicting else self.outlook.failures
        feasible = [node for node in world.nodes if not failures(pod, node, world)]
        table = profile.scores(pod, feasible, world)

        def merit(node):
            if ranks:
                leaning = [-rank for rank in ranks[node]]
            elif later is None:
                is_drawn = not (self.evicting or self.turn.layout.levels)
                leaning = node.name == pod.intended and is_drawn
            else:
                leaning = [-n for n in self.places_lost(later, pod, node, world.pods_on(node))]
            return node.name not in self.avoided, leaning, sum(table[node].values())

        free = [node for node in feasible if node in within]
        if self.is_gang or not self.evicting:
            for node in sorted(free, key=merit, reverse=True):
                seat = Seat(pod, node, profile.given(pod, node, world))
                if self.outlook.holds_allow(seat, seats, binding=not self.evicting):
                    return seat
                self.turn.met.add("node passed over for a hold")
        if not self.evicting:
            return None
        return self.turn.evictions.best_seat(pod, world, seats, self.avoided, within)

    # The search

    def search(self):
        """Each arrangement that another order gives."""
        if not self.is_gang or len(self.usable) < self.needed:
            return
        leaders_first = self.leaders_first(self.usable)
        if leaders_first != self.usable and (seats := self.greedily(leaders_first)):
            yield seats
        choices = {pod: self.choices(pod) for pod in self.usable}
        parties = self.parties(self.leaders_first(sorted(self.usable, key=choices.get)))
        parties.sort(key=lambda party: min(map(choices.get, party)))
        orders = [parties, sorted(parties, key=len, reverse=True)]
        if len(self.usable) > self.needed:
            orders.append(self.parties(self.leaders_first(self.usable[::-1])))
        orders = [each for index, each in enumerate(orders) if each not in orders[:index]]
        for seats in filter(None, map(self.enough, map(self.by_parties, orders))):
            self.turn.met.add("search for victims" if self.evicting else "search for room")
            yield seats

    def by_parties(self, parties):
        seats, order = [], [pod for party in parties for pod in party]
        for party in parties:
            tries = [self.place(seats, party, within, order) for within in self.domains(party)]
            seats = seats + min((each[len(seats) :] for each in tries), key=self.price)
        return seats

    def price(self, seats):
        cost = self.turn.evictions.cost(victims_of(seats), sum(each.violations for each in seats))
        return -len(seats), () if self.at_any_cost else cost

    def domains(self, party):
        nodes = self.start.nodes
        yield self.nodes
        following = [pod for pod in party if self.followed_by(pod)]
        terms = [term for pod in following for term in terms_of(pod, "podAffinity", REQUIRED)]
        shared = [HOST for pod in party for other in party if self.share_a_claim(pod, other)]
        for key in sorted({term["topologyKey"] for term in terms}.union(shared)):
            for value in dict.fromkeys(node.labels[key] for node in nodes if key in node.labels):
                yield [node for node in self.nodes if node.labels.get(key) == value]

    # Who follows whom

    def is_drawn(self, pod):
        filters = self.cluster.profile_of(pod).filters
        return "InterPodAffinity" in filters and bool(terms_of(pod, "podAffinity", REQUIRED))

    def _followed_by(self, pod):
        terms = terms_of(pod, "podAffinity", REQUIRED) if self.is_drawn(pod) else []
        return [
            other
            for other in self.usable
            if terms and all(matches(term, pod, other, self.start) for term in terms)
        ]

    def share_a_claim(self, pod, other):
        ours, theirs = (unsettled_claims(each, self.start) for each in (pod, other))
        return pod is not other and ours & theirs

    def leaders_first(self, members):
        ordered = [
            pod for pod in members if pod in self.followed_by(pod) or not self.followed_by(pod)
        ]
        while following := [
            pod
            for pod in members
            if pod not in ordered and set(self.followed_by(pod)) & set(ordered)
        ]:
            ordered += following
        return ordered + [pod for pod in members if pod not in ordered]

    def parties(self, members):
        def links(pod, other):
            followed = self.followed_by(pod)
            follows = other in followed and (pod not in followed or self.is_drawn(other))
            return follows or self.share_a_claim(pod, other)

        parties = []
        for first in members:
            if not any(first in party for party in parties):
                party = {first}
                for _ in members:
                    party |= {a for a in members for b in party if links(a, b) or links(b, a)}
                parties.append([pod for pod in members if pod in party])
        return parties

    # Room, by resources and by the rules that look only at the node

    def choices(self, pod):
        world = self.start.without([each for each, _ in self.start.placed] * self.evicting)
        return sum(self.copies(pod, node, world.pods_on(node)) > 0 for node in world.nodes)

    def least_harmful(self, pod, world, nodes, later):
        """Of the nodes that the pod could have once they are cleared."""
        losses = {}
        for node in nodes:
            staying = [other for other in world.pods_on(node) if not self.could_evict(other)]
            is_near = not self.is_drawn(pod) or attracted(pod, node, world)
            if is_near and self.copies(pod, node, staying):
                losses[node] = self.places_lost(later, pod, node, staying)
        return [node for node in losses if losses[node] == min(losses.values())]

    def could_evict(self, other):
        top, evictions = self.turn.party[0], self.turn.evictions
        unit = self.turn.moment.units.of[other]
        may_evict = evictions.may_evict_in_time if unit.minimum else evictions.may_evict
        return other.node and may_evict(top, unit, override=evictions.is_critical(top))

    def places_lost(self, later, taker, node, residents):
        return [
            self.copies(pod, node, residents) - self.copies(pod, node, [*residents, taker])
            for pod in later
        ]

    def copies(self, pod, node, residents):
        profile = self.cluster.profile_of(pod)
        if not self.could_ever_take(pod, node):
            return 0
        if "NodeResourcesFit" not in profile.filters:
            return 1
        copies = [node.allocatable.get("pods", 2**63 - 1) - len(residents)]
        for name, amount in pod.requests.items():
            if amount and not is_ignored(name, profile.args["NodeResourcesFit"], self.start):
                copies.append((node.allocatable.get(name, 0) - used(name, residents)) // amount)
        return max(0, min(copies))
