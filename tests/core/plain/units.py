"""Every pod's leaf and unit at one moment."""

import math
from dataclasses import dataclass, field

from .gangs import Gang, group_of
from .membership import NO_QUEUE, OUTSIDE, own_leaf
from .tree import Tree


def place_of(pod):
    return -(pod.priority or 0), pod.arrival


def lowest_priority(pods):
    return min(pod.priority or 0 for pod in pods)


@dataclass(eq=False)
class Unit:
    """Pods that are judged together. One that waits takes its turn as one."""

    pods: list
    leaf: str | None
    priority: int
    gang: Gang | None = None
    minimum: "Unit | None" = None  # the bound one that it depends on
    further: list = field(default_factory=list)  # of a minimum: the bound pods that go with it
    needed: int = 1
    is_gang: bool = False  # it is what a gang lacks of its minimum
    is_stuck: bool = False  # its queue or its gang keeps it waiting
    is_demand: bool = True

    @property
    def is_protected(self):
        return any(pod.is_protected for pod in self.pods)

    @property
    def is_reserved(self):
        return any(pod.reserved for pod in self.pods)

    @property
    def is_loose_gang(self):
        """Its members evict by their own priorities, and as many of them bind as fit."""
        return self.is_gang and not self.gang.is_strict

    @property
    def is_of_indivisible_gang(self):
        """Of a bound unit: it is a minimum, or a further member."""
        return bool(self.gang)

    @property
    def seniority(self):
        places = [pod.bound_order for pod in self.pods if pod.node]
        places += [min(pod.first_hold, pod.reserved_since) for pod in self.pods]
        return min(places, default=math.inf)

    def priority_of(self, pod):
        return pod.priority or 0 if self.is_loose_gang else self.priority


class Units:
    def __init__(self, cluster):
        self.cluster, self.world = cluster, cluster.world()
        self.tree = Tree(cluster.objects, cluster.numbered)
        self.bound = sorted((pod for pod, _ in self.world.placed), key=lambda pod: pod.bound_order)
        waiting = filter(cluster.is_waiting, cluster.pods.values())
        self.waiting = sorted(waiting, key=lambda pod: pod.arrival)
        self.own_leaves = {
            pod: own_leaf(pod, cluster, self.tree) for pod in self.bound + self.waiting
        }
        self.of, self.gangs = {}, {}
        members = {key: [] for key in cluster.objects["PodGroup"]}
        for pod in cluster.pods.values():
            members.setdefault(pod.gang, []).append(pod)
        for key in filter(None, members):
            if gang := self._gang(key, members[key]):
                self.gangs[key] = gang
                self._group(gang)
        for pod in self.bound:
            self.of.setdefault(pod, Unit([pod], self.own_leaves[pod], pod.priority or 0))
        for pod in self.waiting:
            if pod not in self.of:
                self.of[pod] = self.lone(pod)

    def _gang(self, key, members):
        cluster = self.cluster
        waiting = [pod for pod in self.waiting if pod in members]
        group = group_of(key, waiting + [pod for pod in members if pod.node], cluster.objects)
        succeeded = sum(pod.succeeded for pod in members) + cluster.past.expired_successes[key]
        bound = [pod for pod in self.bound if pod in members]
        return group and Gang(group, succeeded, bound, waiting, self.own_leaves)

    def _group(self, gang):
        if gang.minimum:
            priority = lowest_priority(gang.minimum)
            self._add(Unit(gang.minimum, gang.leaf, priority, gang, further=gang.further))
        for pod in gang.further:
            self._add(self._unit_in(gang, [pod]))
        if not (gang.needed and gang.able):
            return
        if gang.is_strict:
            unit = self._unit_in(gang, gang.able[: gang.needed])
        else:
            party = sorted(gang.able, key=place_of)
            unit = Unit(party, OUTSIDE, party[0].priority or 0, gang)
        unit.needed, unit.is_gang, unit.is_demand = gang.needed, True, not gang.is_short
        self._add(unit)

    def _unit_in(self, gang, pods):
        minimum = self.of[gang.minimum[0]] if gang.minimum else None
        priority = minimum.priority if minimum else lowest_priority(pods)
        return Unit(pods, gang.leaf, priority, gang, minimum)

    def _add(self, unit):
        self.of |= dict.fromkeys(unit.pods, unit)

    def lone(self, pod):
        """The unit of a waiting pod that is not among those that a gang lacks."""
        leaf, gang = own_leaf(pod, self.cluster, self.tree), self.gangs.get(pod.gang)
        is_stray = pod.gang and not (gang and leaf == gang.leaf and gang.suits(pod))
        if leaf is NO_QUEUE or is_stray:
            return Unit([pod], OUTSIDE, pod.priority or 0, is_stuck=True, is_demand=False)
        if not gang:
            return Unit([pod], leaf, pod.priority or 0)
        unit = self._unit_in(gang, [pod])
        unit.is_stuck = gang.needed > 0
        return unit

    def as_if_waiting(self, pod):
        """For a dry run, which may be for a pod that is new, gated or bound."""
        if pod in self.waiting:
            return self.of[pod]
        gang = self.gangs.get(pod.gang)
        if gang and gang.needed and gang.able and self.lone(pod).is_demand:
            unit = self.of[gang.able[0]]
        else:
            unit = self.lone(pod)
            unit.is_stuck = not unit.is_demand
        return unit

    def units_of(self, pods):
        return list(dict.fromkeys(self.of[pod] for pod in pods))

    def leaf(self, pod):
        if pod in self.of:
            return self.of[pod].leaf
        return own_leaf(pod, self.cluster, self.tree) or OUTSIDE

    def under(self, name, pods):
        below = [each for each in self.tree.specs if name in self.tree.path(each)]
        return [pod for pod in pods if self.leaf(pod) in below]

    def is_usage(self, pod):
        return not pod.marked and bool(self.world.node(pod.node or pod.reserved))

    def shortfall(self, pod):
        """How many more members the pod's gang needs to reach its minimum."""
        return self.gangs[pod.gang].needed if pod.gang in self.gangs else 0
