"""What a party can do at its turn. A party is a gang below its minimum, or one pod."""

from copy import copy
from functools import cached_property

from .arrangements import Arranger, Seat, victims_of
from .preemption import awaits_victim, may_preempt
from .sparing import spare
from .volumes import unsettled_claims


class Turn:
    def __init__(self, queue, party):
        self.queue, self.cluster, self.party = queue, queue.cluster, party
        self.is_gang = queue.shortfall(party[0]) > 0
        self.needed = queue.shortfall(party[0]) or 1
        self.holder = any(pod.reserved for pod in party)
        self.met = set()  # the rarer things that the turn came across
        self.largest_first = sorted(
            party, key=lambda pod: (-pod.requests.get("cpu", 0), -pod.requests.get("memory", 0))
        )

    def binds(self):
        """A seat for each pod that fits now, if enough of them do."""
        ways = [self.cluster.suspects(), ()] if self.cluster.suspects() else [()]
        arrangers = [Arranger(self, avoided, evicting=False) for avoided in ways]
        return (
            max((each.greedily(self.largest_first) for each in arrangers), key=len)
            or self._binds_on({pod: pod.intended for pod in self.party})
            or max((next(each.search(), []) for each in arrangers), key=len)
        )

    def _binds_on(self, nodes):
        def failures(pod, node, world):
            return self.queue.failures(pod, node, world, self.party, self.holder)

        seats = self._seat_on(nodes, self.queue.world, self.holder, failures)
        return seats if len(seats) >= self.needed else []

    def _seat_on(self, nodes, world, holder, failures):
        """Go round the pods for as long as another fits on the node that is named for it."""
        seats, count = [], None
        while count != len(seats):
            count = len(seats)
            for pod in self.largest_first:
                node, placed = world.node(nodes.get(pod)), [each.pod for each in seats]
                if (
                    not node
                    or pod in placed
                    or self.queue.is_blocked(pod, self.party, holder, placed)
                ):
                    continue
                if not failures(pod, node, world):
                    volumes = self.cluster.profile_of(pod).volumes(pod, node, world)
                    seats.append(Seat(pod, node, volumes))
                    world = world.adding(pod, node, volumes)
        return seats

    def would_hold(self, nodes, victims=()):
        """Whether these reservations, pod to node name, are valid once `victims` are marked too."""

        def failures(pod, node, world):
            return self.cluster.profile_of(pod).failures(pod, node, world)

        future = self.queue.future(self.party, holder=True).without(victims)
        seats = self._seat_on(nodes, future, True, failures)
        return len(seats) >= max(self.needed, len(list(filter(None, nodes.values()))))

    def holds_valid_reservations(self):
        return self.holder and self.would_hold({pod: pod.reserved for pod in self.party})

    def binds_found_by_preempting(self):
        """The search for victims may end with an arrangement that needs none."""
        seats = self.unwary
        if self._relies_on_eviction(seats):
            return []
        return self._binds_on({each.pod: each.node.name for each in seats})

    def preemptions(self):
        """A seat for as many pods as are needed, if evictions let them fit."""
        found = self._if_valid(self.unwary)
        wary = (
            self._if_valid(self._arrange(suspects)) if (suspects := self.cluster.suspects()) else []
        )
        needless = found and not victims_of(found) and victims_of(wary)
        found = wary if wary and not needless else found
        if victims_of(found) and self._awaits_nominated_room():
            self.met.add("nominated pod waits")
            return []
        return [] if victims_of(found) and self._awaits_shared_claim() else found

    def _awaits_shared_claim(self):
        world = self.queue.world
        ours = set().union(*(unsettled_claims(pod, world) for pod in self.party))
        crowded = self.queue.with_reserved(world, self.party, self.holder)
        return any(ours & unsettled_claims(pod, world) for pod, _ in crowded.placed if pod.reserved)

    @cached_property
    def unwary(self):
        """The arrangement with victims, if no node is avoided."""
        return self._arrange(avoided=())

    def _if_valid(self, seats):
        nodes = {each.pod: each.node.name for each in seats}
        is_valid = self._relies_on_eviction(seats) and self.would_hold(nodes, victims_of(seats))
        return seats if is_valid else []

    def _arrange(self, avoided):
        if not self._outranks_some_pod():
            return []
        arranger = Arranger(self, avoided, evicting=True)
        first = arranger.greedily(self.largest_first)
        found = [first] if first else []
        if not first or len(victims_of(first)) > 1:
            found += arranger.search()
        found = found or list(Arranger(self, avoided, True, at_any_cost=True).search())
        best, *others = [spare(arranger, seats) for seats in found] or [[]]
        for seats in others:
            if set(victims_of(seats)) < set(victims_of(best)):
                self.met.add("order with fewer victims")
                best = seats
        return best

    def _outranks_some_pod(self):
        highest = max(pod.priority or 0 for pod in self.party)
        return any((pod.priority or 0) < highest for pod, _ in self.queue.world.placed)

    def _relies_on_eviction(self, seats):
        return victims_of(seats) or any(
            may_preempt(each.pod, self.cluster) and awaits_victim(each.pod, each.node, self.cluster)
            for each in seats
        )

    def _awaits_nominated_room(self):
        nodes = {pod: pod.nominated for pod in self.party}
        leaving = [
            pod
            for pod, node in self.queue.world.placed
            if node.name in nodes.values() and (pod.terminating or pod.marked)
        ]
        if leaving and self.is_gang:
            later = copy(self.queue)
            later.world = later.world.without(leaving)
            return Turn(later, self.party).binds()
        return leaving and self.would_hold(nodes, leaving)
