"""What each queue uses, wants and is entitled to, and which units that covers."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

from .membership import OUTSIDE
from .reading import WHOLE, dig
from .resources import larger, plus, total, used


def fill(amount, wants, weights):
    """Each gets min(want, level * weight), at the highest level that `amount` allows."""
    given, rest = dict.fromkeys(wants, 0), [name for name in wants if wants[name]]
    while rest:
        level = Fraction(amount - sum(given.values()), sum(weights[name] for name in rest))
        sated = [name for name in rest if wants[name] <= level * weights[name]]
        if not sated:
            return given | {name: level * weights[name] for name in rest}
        given |= {name: wants[name] for name in sated}
        rest = [name for name in rest if name not in sated]
    return given


class Shares:
    def __init__(self, units):
        self.units, self.cluster = units, units.cluster
        self.tree, self.world = units.tree, units.world

    @cached_property
    def using(self):
        return list(filter(self.units.is_usage, self.units.of))

    @cached_property
    def resources(self):
        offered = [self.world.pool, *(node.allocatable for node in self.world.nodes)]
        return set().union(*offered, *(pod.requests for pod in self.units.of)) - {"pods"}

    @cached_property
    def counted(self):
        return self.tree.counted(self.cluster.config, self.resources)

    def capacity(self, resource):
        amount = -used(resource, [pod for pod in self.using if self.units.leaf(pod) is OUTSIDE])
        if resource in self.world.pool:
            return max(0, amount + self.world.pool[resource])
        for node in self.world.nodes:
            is_cordoned = dig(node.obj, "spec", "unschedulable")
            offered = 0 if is_cordoned else node.allocatable.get(resource, 0)
            amount += max(offered, used(resource, self.world.pods_on(node)))
        return max(0, amount)

    def usage(self, name):
        return total(self.units.under(name, self.using))

    def demand(self, name):
        if not self.tree.takes_pods(name):
            amounts = {}
            for child in self.tree.children(name) if self.tree.path(name) else ():
                amounts = plus(amounts, self.want(child))
            return amounts
        others = [
            pod
            for pod in self.units.under(name, self.units.waiting)
            if pod not in self.using and self.units.of[pod].is_demand
        ]
        present = plus(self.usage(name), total(others))
        return larger(present, self.cluster.ledger.remembered_demand(name))

    def want(self, name):
        limit = self.tree.limit(name)
        return {each: min(n, limit.get(each, n)) for each, n in self.demand(name).items()}

    @cached_property
    def entitlements(self):
        """By queue and counted resource."""
        found = {None: {resource: self.capacity(resource) for resource in self.counted}}
        parents = [None]
        for parent in parents:
            children = self.tree.children(parent)
            wants = {name: self.want(name) for name in children}
            for resource, amount in found[parent].items():
                for name, share in self._divide(amount, resource, wants).items():
                    found.setdefault(name, {})[resource] = share
            parents += children if self.counted else []
        return found

    def _divide(self, amount, resource, all_wants):
        wants = {name: each.get(resource, 0) for name, each in all_wants.items()}
        promised = {name: self.tree.guarantee(name).get(resource, 0) for name in wants}
        first = fill(amount, {name: min(promised[name], wants[name]) for name in wants}, promised)
        weights = {name: self.tree.weight(name) for name in wants}
        weights = self.cluster.ledger.faded(weights, resource, self.cluster.config)
        rest = {name: wants[name] - first[name] for name in wants}
        second = fill(amount - sum(first.values()), rest, weights)
        return {name: first[name] + second[name] for name in wants}

    def load(self, leaf, unit=None):
        """With `unit` counted, if it is in that leaf."""
        pods = [pod for pod in self.using if self.units.leaf(pod) == leaf]
        if unit and unit.leaf == leaf:
            pods += [pod for pod in unit.pods if pod not in pods]
        loads = [0]
        for resource, entitled in self.entitlements.get(leaf, {}).items():
            if amount := used(resource, pods):
                loads.append(Fraction(amount) / entitled if entitled else math.inf)
        return max(loads)

    def counted_requests(self, pods):
        return {name: n for name, n in total(pods).items() if n and name in self.counted}

    def _taking_room(self, leaf):
        """Each bound or reserved unit of the leaf, with those of its pods that are usage."""
        units = self.units.units_of(pod for pod in self.using if self.units.leaf(pod) == leaf)
        return {unit: [pod for pod in unit.pods if pod in self.using] for unit in units}

    def is_covered(self, unit):
        if unit.pods[0].marked:
            return False
        # One that takes no room yet comes last of its priority, unless it has ever had a hold.
        once_held = [pod for pod in unit.pods if pod.first_hold < math.inf]
        taking_room = self._taking_room(unit.leaf)
        walked, senior = {unit: unit.pods} | taking_room, {unit: once_held} | taking_room
        left, covered = dict(self.entitlements.get(unit.leaf, {})), []
        for each in sorted(walked, key=lambda each: place_in_walk(each, senior[each])):
            asked = self.counted_requests(walked[each])
            fits = all(amount <= left[name] for name, amount in asked.items())
            if each.is_protected or (fits and each.minimum in (None, *covered)):
                covered.append(each)
                left |= {name: left[name] - amount for name, amount in asked.items()}
        return unit in covered

    def passes_guarantee(self, unit):
        """Whether a waiting unit would make too much of its leaf non-preemptible."""
        if unit.leaf is OUTSIDE or not unit.is_protected:
            return False
        walked = self._taking_room(unit.leaf) | {unit: unit.pods}
        pods = [pod for each, pods in walked.items() if each.is_protected for pod in pods]
        guarantee = self.tree.guarantee(unit.leaf)
        return any(
            used(name, pods) > guarantee.get(name, 0) for name in self.counted_requests(unit.pods)
        )

    def row(self, name):
        """The queue as `Scheduler.queues()` lists it."""
        limit, usage = self.tree.limit(name), self.usage(name)
        if "pods" in limit:
            usage["pods"] = len(self.units.under(name, self.using))
        entitled = self.entitlements.get(name, {})
        return {
            "queue": name,
            "parent": self.tree.parent(name),
            "weight": self.tree.weight(name),
            "waiting": len(self.units.under(name, self.units.waiting)),
            "guarantee": self.shown(self.tree.guarantee(name)),
            "limit": self.shown(limit),
            "demand": self.shown(self.demand(name)),
            "entitlement": self.shown({each: math.floor(n) for each, n in entitled.items()}),
            "usage": self.shown(usage),
            "problem": not self.tree.path(name),  # the wording is Moorage's own
        }

    def shown(self, amounts):
        return {
            each: n / WHOLE if each in self.world.numbered else n for each, n in amounts.items()
        }


def place_in_walk(unit, pods):
    own = replace(unit, pods=pods).seniority
    senior = max(own, unit.minimum.seniority) if unit.minimum else own
    return not unit.is_protected, -unit.priority, senior, bool(unit.minimum), own
