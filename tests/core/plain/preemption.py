"""Choosing a node and victims for one pod."""

from itertools import combinations

from .budgets import breaking
from .membership import OUTSIDE, is_critical
from .records import NOTHING, PREEMPTING, Seat, victims_of


def age_of(unit):
    """A pod that states no start is newer than any that does."""
    return min((0, pod.started) if pod.started else (1, pod.bound_order) for pod in unit.pods)


def importance(pod, units):
    return -units.of[pod].priority, age_of(units.of[pod]), pod.bound_order


def by_importance(pods, units):
    return sorted(pods, key=lambda pod: importance(pod, units))


class Evictions:
    """What the members of one waiting unit may evict, and what that would cost."""

    def __init__(self, outlook):
        self.outlook, self.moment, self.unit = outlook, outlook.moment, outlook.unit
        self.cluster, self.units = outlook.cluster, outlook.moment.units

    def load_of(self, victim):
        if self.unit.leaf is OUTSIDE:
            return 0
        return self.moment.load(self.units.leaf(victim), self.unit)

    def cost(self, victims, violations):
        if not victims:
            return (0, 0, 0)
        victims = by_importance(victims, self.units)
        priorities = [self.units.of[each].priority for each in victims]
        return (
            sum(each.is_protected for each in victims),
            violations,
            1,
            -min(map(self.load_of, victims)),
            priorities[0],
            sum(each + 2**31 for each in priorities),
            len(victims),
            [-part for part in age_of(self.units.of[victims[0]])],
        )

    def is_critical(self, pod):
        return is_critical(self.unit.priority_of(pod), self.cluster.config)

    def is_too_new(self, other):
        least = self.unit.leaf is not OUTSIDE and self.moment.tree.min_runtime(other.leaf)
        start = min(pod.start(pod.bound_at) for pod in other.pods)
        return bool(least) and self.cluster.now < start + least

    def may_evict(self, pod, other, override):
        """`other` is a bound unit."""
        return self.may_evict_in_time(pod, other, override) and not self.is_too_new(other)

    def may_evict_in_time(self, pod, other, override):
        return self.moment.outranks(self.unit, other, pod) and not any(
            each.priority is None
            or self.cluster.now < each.spared.until
            or (each.is_protected and not override)
            for each in other.pods + other.further
        )

    def may_preempt(self, pod):
        allowed = pod.policy in PREEMPTING and self.cluster.profile_of(pod).preempts
        return allowed and not self.cluster.past.evicts_no_more(pod)

    def is_worth_planning(self):
        highest = max(self.unit.priority, *(pod.priority or 0 for pod in self.unit.pods))
        return self.unit.leaf or any((pod.priority or 0) < highest for pod in self.units.bound)

    def awaits_victim(self, pod, node, others):
        """Whether a pod that it outranks is already leaving the node, or a limit in its way.

        `others` are the seats of the other members that count against the limits.
        """
        world = self.outlook.crowded(self.outlook.world)
        for each in others:
            world = world.adding(each.pod, each.node)
        leaving = [each for each in self.units.bound if each.marked]
        awaited = [each for each in leaving if each.node == node.name]
        for limit in self.moment.passed_limits(pod, world):
            awaited += limit.under(leaving)
        return any(self.moment.outranks(self.unit, self.units.of[each], pod) for each in awaited)

    def best_seat(self, pod, future, before, avoided, within):
        """`before` are the seats of earlier members, whose victims are not marked yet."""
        if not self.may_preempt(pod):
            return None
        for override in (False, True) if self.is_critical(pod) else (False,):
            seats = (self._seat_on(node, pod, future, before, override) for node in within)
            ranked = sorted(
                filter(None, seats),
                key=lambda s: (s.node.name in avoided, self.cost(s.victims, s.violations)),
            )
            for seat in ranked:
                seat.given = self.cluster.profile_of(pod).given(pod, seat.node, future)
                if self.outlook.holds_allow(seat, before, binding=False):
                    return seat
        return None

    def _seat_on(self, node, pod, future, before, override):
        def fits_without(gone):
            return not self.outlook.failures_in(pod, node, future.without(gone))

        present = [each for each, _ in future.placed if each.node]
        in_the_way = [each for each in present if each.node == node.name]
        limits = self.moment.passed_limits(pod, future)
        for limit in limits:
            in_the_way += limit.under(present)
        takes = {
            unit: [each for each in unit.pods + unit.further if each in present]
            for unit in self.units.units_of(in_the_way)
            if self.may_evict(pod, unit, override)
            if not pod.gang or unit.pods[0].gang != pod.gang
        }
        removed = by_importance(set().union(*takes.values()), self.units)
        if not fits_without(removed):
            return None
        violating = breaking(removed, self.cluster, victims_of(before))
        if self.unit.leaf or limits or any(unit.is_of_indivisible_gang for unit in takes):
            kept_out = self._put_back_units(takes, violating, fits_without)
        else:
            kept_out = put_back_pods(removed, violating, fits_without)
        victims = [each for each in removed if each in kept_out]
        if not victims and not self.awaits_victim(pod, node, before):
            return None
        if self.cluster.strict and breaking(victims, self.cluster, victims_of(before)):
            return None
        return Seat(pod, node, NOTHING, victims, sum(each in violating for each in victims))

    def _put_back_units(self, takes, violating, fits_without):
        def dearness(unit):
            return (
                not any(each.is_protected for each in takes[unit]),
                not any(each in violating for each in takes[unit]),
                self.load_of(unit.pods[0]),
                -unit.priority,
                -len(takes[unit]),
                min(importance(each, self.units) for each in takes[unit]),
            )

        out = list(takes)
        for unit in sorted(takes, key=dearness):
            # A further member stays out with its minimum, which takes it.
            others = [each for each in out if each is not unit]
            if fits_without({pod for each in others for pod in takes[each]}):
                out = others
        return {pod for each in out for pod in takes[each]}


def put_back_pods(removed, violating, fits_without):
    """As few non-preemptible pods go as can, and then the others are put back one by one."""
    ordinary = [other for other in removed if not other.is_protected]
    protected = [other for other in reversed(removed) if other.is_protected]
    subsets = (each for size in range(len(protected) + 1) for each in combinations(protected, size))
    forced = next(each for each in subsets if fits_without([*ordinary, *each]))
    victims = [*ordinary, *forced]
    for other in sorted(ordinary, key=lambda each: each not in violating):
        others = [each for each in victims if each is not other]
        if fits_without(others):
            victims = others
    return victims
