"""The pool at one moment: whose turn it is, who outranks whom, and whose reservations count."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from .entitlement import Shares
from .membership import OUTSIDE
from .resources import used
from .units import Units, place_of

QUEUE_AT_LIMIT = "its queue is at a limit"


class Limit(NamedTuple):
    under: Callable  # it picks, from some pods, those that are under the limit
    reason: str


class Moment:
    """Made afresh after every decision."""

    def __init__(self, cluster):
        self.cluster, self.units = cluster, Units(cluster)
        self.world, self.tree, self.shares = self.units.world, self.units.tree, Shares(self.units)
        self.pods = sorted(self.units.waiting, key=place_of)
        self.is_covered, self.load = cache(self.shares.is_covered), cache(self.shares.load)

    def turns(self):
        return sorted(self.units.units_of(self.pods), key=self.place)

    def place(self, unit, counting=None):
        """`counting` is a unit that adds to the load of its leaf."""
        arrival = unit.pods[0].arrival
        if unit.leaf is OUTSIDE:
            return 0, 0, -unit.priority, arrival
        standing = 1 if self.is_covered(unit) else 2
        return standing, self.load(unit.leaf, counting), -unit.priority, arrival

    def outranks(self, unit, other, member=None):
        """`member` is the pod of `unit` that would evict."""
        is_higher = (unit.priority_of(member) if member else unit.priority) > other.priority
        if unit.leaf is OUTSIDE:
            return is_higher
        if other.leaf is OUTSIDE:
            return False
        if unit.leaf == other.leaf:
            return is_higher and (self.is_covered(unit) or not self.is_covered(other))
        reclaims = self.is_covered(unit) and self.shares.counted_requests(unit.pods)
        return bool(reclaims) and not self.is_covered(other)

    def reservations(self, but=()):
        """(pod, node) for each reservation on a node that exists."""
        held = [each for each in self.pods if each.reserved and each not in but]
        return [(each, node) for each in held if (node := self.world.node(each.reserved))]

    def reserved_by_others(self, unit):
        """A gang that is below its minimum is not in its own way."""
        own = [pod for pod in self.pods if unit.is_gang and pod.gang == unit.pods[0].gang]
        return self.reservations(but=unit.pods + own)

    def reserved_earlier(self, unit):
        """Those that count on the unit's own nodes, which it has reserved or is about to."""
        return [
            (pod, node)
            for pod, node in self.reserved_by_others(unit)
            if self.place(self.units.of[pod], unit) < self.place(unit, unit)
        ]

    def reserved_against(self, unit):
        """Those that count anywhere else."""

        def counts(holder):
            if not unit.is_reserved:
                return not self.outranks(unit, holder)
            is_earlier = self.place(holder) < self.place(unit)
            return is_earlier or (holder.leaf is not OUTSIDE and not self.outranks(unit, holder))

        others = self.reserved_by_others(unit)
        return [(pod, node) for pod, node in others if counts(self.units.of[pod])]

    def passed_limits(self, pod, world):
        """The limits that the pod would pass, beside the pods of that world."""
        placed, passed = [each for each, _ in world.placed], []
        for name in self.tree.path(self.units.leaf(pod)):
            if limit := self.tree.limit(name):
                under = partial(self.units.under, name)
                passed += (
                    [Limit(under, QUEUE_AT_LIMIT)]
                    if exceeds(limit, pod, [pod, *under(placed)])
                    else []
                )
        for name, capacity in sorted(world.pool.items()):
            if exceeds({name: capacity}, pod, [pod, *placed]):
                passed.append(Limit(partial(holders_of, name), f"Insufficient {name} in the pool"))
        return passed


def holders_of(resource, pods):
    return [pod for pod in pods if pod.requests.get(resource)]


def exceeds(limits, pod, pods):
    """Whether `pods` pass a limit on their number, or on something that `pod` requests."""
    return any(
        (len(pods) if name == "pods" else used(name, pods)) > limit
        for name, limit in limits.items()
        if name == "pods" or pod.requests.get(name)
    )
