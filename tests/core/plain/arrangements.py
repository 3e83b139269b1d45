"""Placing a gang's members in one order after another, and in one domain after another."""

from dataclasses import dataclass, field

from .affinity import matches, terms_of
from .preemption import Candidate, best_candidate, by_importance, cost
from .reading import REQUIRED
from .resources import is_ignored, used


@dataclass
class Seat:
    pod: object
    node: object
    volumes: dict
    victims: list = field(default_factory=list)
    violations: int = 0


def victims_of(seats):
    return [victim for each in seats for victim in each.victims]


class Arranger:
    """For binds as things are or, if `evicting`, for preemptions."""

    def __init__(self, turn, avoided, evicting):
        self.turn, self.queue, self.cluster = turn, turn.queue, turn.cluster
        self.avoided, self.evicting = avoided, evicting
        self.start = self.queue.future(turn.party, turn.holder) if evicting else self.queue.world
        self.most = turn.needed if evicting else len(turn.party)
        self.usable = [
            pod
            for pod in turn.largest_first
            if not self.queue.is_blocked(pod, turn.party, turn.holder)
            and not self.cluster.profile_of(pod).refusal(pod, self.start)
        ]

    def world_with(self, seats):
        world = self.start.without(victims_of(seats))
        for each in seats:
            world = world.adding(each.pod, each.node, each.volumes)
        return world

    def greedily(self, members):
        return self.enough(self.place([], members))

    def enough(self, seats):
        return seats if len(seats) >= self.turn.needed else []

    def place(self, seats, members, within=None, order=None):
        """`seats`, and then those of the members that fit. `order` is that of a whole search."""
        seats = list(seats)
        for pod in members:
            placed = [each.pod for each in seats]
            if len(seats) == self.most:
                break
            if self.queue.is_blocked(pod, self.turn.party, self.turn.holder, placed):
                continue
            later = order[order.index(pod) + 1 :] if order else None
            if seat := self.seat(pod, seats, within or self.start.nodes, later):
                seats.append(seat)
        return seats

    def seat(self, pod, seats, within, later):
        world, profile = self.world_with(seats), self.cluster.profile_of(pod)
        if self.evicting:
            feasible = [node for node in world.nodes if not profile.failures(pod, node, world)]
        else:
            party, holder = self.turn.party, self.turn.holder
            feasible = [
                n for n in world.nodes if not self.queue.failures(pod, n, world, party, holder)
            ]
        table = profile.scores(pod, feasible, world)

        def merit(node):
            if later is None:
                leaning = node.name == pod.intended and not self.evicting
            else:
                leaning = [-self.places_lost(other, pod, node, world) for other in later]
            return node.name not in self.avoided, leaning, sum(table[node].values())

        free = [node for node in feasible if node in within]
        if free and (self.turn.is_gang or not self.evicting):
            node = max(free, key=merit)
            return Seat(pod, node, profile.volumes(pod, node, world))
        found = self.evicting and best_candidate(
            pod, world, self.cluster, victims_of(seats), self.avoided, within
        )
        if not found:
            return None
        volumes = profile.volumes(pod, found.node, world)
        return Seat(pod, found.node, volumes, found.victims, found.violations)

    # The search

    def search(self):
        if not self.turn.is_gang:
            return []
        if seats := self.greedily(self.leaders_first(self.usable)):
            return seats
        orders = [sorted(self.usable, key=self.choices)]
        if len(self.usable) > self.turn.needed:
            orders.append(self.usable[::-1])
        for order in orders:
            if seats := self.enough(self.by_parties(self.parties(self.leaders_first(order)))):
                return seats
        return []

    def by_parties(self, parties):
        seats, order = [], [pod for party in parties for pod in party]
        for party in parties:
            tries = [self.place(seats, party, within, order) for within in self.domains(party)]
            seats = seats + min((each[len(seats) :] for each in tries), key=self.price)
        return seats

    @staticmethod
    def price(seats):
        whole = Candidate(None, by_importance(victims_of(seats)), sum(s.violations for s in seats))
        return -len(seats), cost(whole)

    def domains(self, party):
        nodes = self.start.nodes
        yield nodes
        following = [pod for pod in party if self.followed_by(pod)]
        terms = [term for pod in following for term in terms_of(pod, "podAffinity", REQUIRED)]
        for key in sorted({term["topologyKey"] for term in terms}):
            for value in dict.fromkeys(node.labels[key] for node in nodes if key in node.labels):
                yield [node for node in nodes if node.labels.get(key) == value]

    # Who follows whom

    def is_drawn(self, pod):
        filters = self.cluster.profile_of(pod).filters
        return "InterPodAffinity" in filters and bool(terms_of(pod, "podAffinity", REQUIRED))

    def followed_by(self, pod):
        terms = terms_of(pod, "podAffinity", REQUIRED) if self.is_drawn(pod) else []
        return [
            other
            for other in self.usable
            if terms and all(matches(term, pod, other, self.start) for term in terms)
        ]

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
            return other in followed and (pod not in followed or self.is_drawn(other))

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

    def places_lost(self, pod, taker, node, world):
        residents = world.pods_on(node)
        return self.copies(pod, node, residents) - self.copies(pod, node, [*residents, taker])

    def copies(self, pod, node, residents):
        profile = self.cluster.profile_of(pod)
        if not profile.could_ever_take(pod, node, self.queue.world):
            return 0
        if "NodeResourcesFit" not in profile.filters:
            return 1
        copies = [node.allocatable.get("pods", 2**63 - 1) - len(residents)]
        for name, amount in pod.requests.items():
            if amount and not is_ignored(name, profile.args["NodeResourcesFit"]):
                copies.append((node.allocatable.get(name, 0) - used(name, residents)) // amount)
        return max(0, min(copies))
