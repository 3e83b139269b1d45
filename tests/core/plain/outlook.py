"""The pool as one waiting unit has to take it: the reservations, holds and limits in its way."""

from dataclasses import dataclass, field, replace

from .admission import conflicts_with_runtime
from .devices import device_requests
from .moment import Moment, exceeds
from .numbering import with_numbers
from .reading import dig, exact, rounded
from .records import Seat, World, largest_first, victims_of
from .topology import Layout
from .units import Unit


@dataclass
class Outlook:
    moment: Moment
    unit: Unit
    world: World
    reserved: list = field(default_factory=list)  # (pod, node)
    holds: list = field(default_factory=list)
    in_quota: list = field(default_factory=list)  # the pods that count against a quota

    def __post_init__(self):
        self.cluster, self.layout = self.moment.cluster, Layout(self.unit.gang, self.moment.world)

    @property
    def future(self):
        """Once the marked victims have gone."""
        return self.crowded(self.world.without_marked())

    def crowded(self, world):
        for pod, node in self.reserved:
            world = world.adding(pod, node)
        return world

    def without(self, pods):
        staying = [pod for pod in self.in_quota if pod not in pods]
        return replace(self, world=self.world.without(pods), in_quota=staying)

    def is_blocked(self, pod, placed=()):
        """`placed` are the members of its gang that a trial has placed before it."""
        if pod.priority is None or conflicts_with_runtime(pod):
            return True
        if self.unit.is_stuck or self.moment.shares.passes_guarantee(self.unit):
            return True
        quotas = dig(self.cluster.config, "preemption", "nonPreemptibleQuota", default={})
        if not pod.is_protected or not quotas:
            return False
        counted = [
            each
            for each in [pod, *placed, *self.in_quota]
            if each.namespace == pod.namespace and each.is_protected
        ]
        quota = exact(quotas.get(pod.namespace, quotas.get("*")))
        return exceeds(rounded(quota, self.world.numbered), pod, counted)

    def failures_in(self, pod, node, world):
        """Why the pod does not fit on the node in just that world."""
        profile = self.cluster.profile_of(pod)
        if passed := self.moment.passed_limits(pod, world):
            return [profile.refusal(pod, world) or passed[0].reason]
        return profile.failures(pod, node, world)

    def failures(self, pod, node, world):
        """Why the pod cannot bind to the node, with the reserved pods there or without them."""
        if self.reserved and (reasons := self.failures_in(pod, node, self.crowded(world))):
            return reasons
        return self.failures_in(pod, node, world)

    def seat_on(self, nodes, world, fits):
        """Go round the pods for as long as another fits on the node that is named for it."""
        seats, count = [], None
        while count != len(seats):
            count = len(seats)
            for pod in largest_first(self.unit.pods):
                node = world.node(nodes.get(pod))
                if node and all(each.pod is not pod for each in seats):
                    seat = Seat(pod, node)
                    if fits(seat, seats, world):
                        seat.given = self.cluster.profile_of(pod).given(pod, node, world)
                        seats.append(seat)
                        world = world.adding(pod, node, seat.given)
        return seats

    def keeps_together(self, seats):
        return self.layout.allows([each.node for each in seats])

    def holds_allow(self, seat, before, binding):
        """Whether a member may have that seat. Only one that is `binding` can backfill."""
        for hold in self.holds:
            seats = [*before, seat]
            backfilled = self._backfilled(seats, hold) if binding else []
            if seat.pod in backfilled and not (seat.given.volumes or seat.given.claims):
                continue
            if not still_fits(self.moment, hold, self.unit.pods, seats, backfilled):
                return False
        is_choosing = binding and self.holds_on(seat.node) and device_requests(seat.pod)
        return not is_choosing or bool(with_numbers([*before, seat], seat.node, self))

    def holds_on(self, node):
        return [hold for hold in self.holds if node.name in hold.nodes.values()]

    def holds_on_allow(self, node, seats):
        """Whether the holders of that node still fit if the members are bound like this."""
        return all(
            still_fits(self.moment, hold, self.unit.pods, seats, self._backfilled(seats, hold))
            for hold in self.holds_on(node)
        )

    def _backfilled(self, seats, hold):
        return [each.pod for each in seats if hold.outlasts(each.pod, self.cluster.now)]


def outlook_of(moment, unit):
    """For a unit that is tried on any node."""
    reserved = moment.reserved_against(unit)
    in_quota = reserved if unit.is_reserved else moment.reserved_by_others(unit)
    holds = [
        hold
        for hold in moment.cluster.holds
        if not any(pod in unit.pods for pod in hold.nodes)
        and not moment.outranks(unit, moment.units.of[next(iter(hold.nodes))])
    ]
    return Outlook(moment, unit, moment.world, reserved, holds, with_bound(moment, in_quota))


def outlook_at_home(moment, unit):
    """For a unit that is tried on its own reserved nodes."""
    reserved = moment.reserved_earlier(unit)
    return Outlook(moment, unit, moment.world, reserved, [], with_bound(moment, reserved))


def with_bound(moment, reserved):
    return [pod for pod, _ in moment.world.placed + reserved]


def world_after(moment, ended, holds, but=(), seats=()):
    """Those pods and the marked ones have gone, and the seated, reserved and held have come."""
    world = moment.world.without_marked().seating(seats).without(ended)
    for pod, node in moment.reservations():
        if node and pod not in but:
            world = world.adding(pod, node)
    for hold in holds:
        for pod in largest_first(hold.nodes):
            if (node := world.node(hold.nodes[pod])) and pod not in but:
                given = moment.cluster.profile_of(pod).given(pod, node, world)
                world = world.adding(pod, node, given)
    return world


def still_fits(moment, hold, but=(), seats=(), backfilled=()):
    """Whether the holder would fit once its prefix has gone, if the pods `but` take `seats`.

    Those that are `backfilled` will have given back their room, but not what their claims took.
    """
    holds = moment.cluster.holds
    ended = [pod for pod in moment.units.bound if hold.waits_for(pod)]
    ended += backfilled
    world = world_after(moment, ended + victims_of(seats), holds[: holds.index(hold)], but, seats)
    holder = moment.units.of[next(iter(hold.nodes))]
    outlook = Outlook(moment, holder, world)

    def fits(seat, _, world):
        return not outlook.failures_in(seat.pod, seat.node, world)

    found = outlook.seat_on(hold.nodes, world, fits)
    return len(found) == len(hold.nodes) and outlook.keeps_together(found)
