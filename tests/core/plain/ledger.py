"""What is remembered of each queue: its demand before an eviction, and its past usage."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction

from .reading import dig, seconds

FIVE_MINUTES = 300


@dataclass
class Memory:
    demand: dict
    until: float = math.inf


def next_multiple(time, period):
    return (time // period + 1) * period


class Ledger:
    def __init__(self):
        self.memories = {}
        self.forget_history()

    def remember(self, leaf, demand):
        self.memories[leaf] = Memory(demand)

    def remembered_demand(self, leaf):
        return self.memories[leaf].demand if leaf in self.memories else {}

    def note_victims(self, leaves, now):
        """`leaves` are those that still have a marked pod."""
        for leaf, memory in self.memories.items():
            memory.until = math.inf if leaf in leaves else min(memory.until, now + FIVE_MINUTES)

    def expire(self, now):
        self.memories = {leaf: each for leaf, each in self.memories.items() if now < each.until}

    def forget_history(self):
        self.used = defaultdict(Counter)  # H, by queue and resource
        self.offered = Counter()  # Hc
        self.used_then, self.offered_then = {}, {}  # at the last multiple of five minutes

    def forget_queue(self, name):
        self.used.pop(name, None)
        self.used_then.pop(name, None)

    def change_unit(self, resource, factor):
        demands = [each.demand for each in self.memories.values()]
        histories = *self.used.values(), self.offered, *self.used_then.values(), self.offered_then
        for amounts in (*demands, *histories):
            if resource in amounts:
                amounts[resource] = math.floor(amounts[resource] * factor)

    def past_share(self, name, resource):
        """This is `u`."""
        offered = self.offered_then.get(resource)
        return Fraction(dig(self.used_then, name, resource, default=0), offered) if offered else 0

    def pass_time(self, start, end, half_life, shares):
        """The whole seconds after `start` up to `end`, during which `shares` stay as they are."""
        for name in self.used.keys() - shares.tree.specs.keys():
            self.forget_queue(name)
        offered = Counter({each: shares.capacity(each) for each in shares.resources})
        beyond = {
            name: Counter(shares.usage(name)) - Counter(shares.tree.guarantee(name))
            for name in shares.tree.specs
        }
        while start < end:
            stop = min(end, next_multiple(start, half_life), next_multiple(start, FIVE_MINUTES))
            self._add(self.offered, offered, stop - start, stop % half_life == 0)
            for name, amounts in beyond.items():
                self._add(self.used[name], amounts, stop - start, stop % half_life == 0)
            if stop % FIVE_MINUTES == 0:
                self.used_then = {name: dict(used) for name, used in self.used.items()}
                self.offered_then = dict(self.offered)
            start = stop

    @staticmethod
    def _add(sums, amounts, length, halving):
        for each in sums | amounts:
            sums[each] = (sums[each] + amounts[each] * length) // (2 if halving else 1)

    def faded(self, weights, resource, config):
        """The weights of siblings, each lowered by what that queue has had."""
        if not half_life_in(config):
            return weights
        k, faded = dig(config, "sharing", "historyWeight", default=1), {}
        for name, weight in weights.items():
            s = Fraction(weight, sum(weights.values()))
            u = self.past_share(name, resource)
            faded[name] = weight * math.ceil(720720 * s / (s + k * u))
        return faded


def half_life_in(config):
    stated = dig(config, "sharing", "halfLife")
    return stated and seconds(stated)
