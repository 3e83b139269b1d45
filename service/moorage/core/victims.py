"""Whom a pod would have to evict from one node.

Take away every pod that it may evict; if it then fits, put back as many as can stay. Room is
followed by arithmetic. Pods are really moved, in a trial, only if another check has to see it.
"""

from collections import Counter
from collections.abc import Callable
from itertools import accumulate, combinations, islice
from math import comb
from operator import attrgetter
from typing import NamedTuple

import msgspec

from moorage.core.applicant import Applicant
from moorage.core.budgets import Budget
from moorage.core.nodes import Host
from moorage.core.occupancy import Trial
from moorage.core.outlook import Outlook
from moorage.core.pipeline import passing
from moorage.core.plugins.base import Check
from moorage.core.pod import Pod

# A decision has to fit in one Kafka record.
MAX_VICTIMS_BYTES = 512 * 1024
# How many sets of non-preemptible pods, of each size, are tried on one node.
MAX_SETS = 500
_importance = attrgetter("importance")


class Eviction(NamedTuple):
    """The best one sorts first."""

    protected: int
    violations: int
    cost: tuple[int, ...]  # empty if there are no victims
    row: int
    victims: tuple[Pod, ...]


class Allowances(dict[Budget, int]):
    """What each budget still allows, worked out when first asked for."""

    def __init__(self, work_out: Callable[[Budget], int]) -> None:
        self._work_out = work_out

    def __missing__(self, budget: Budget) -> int:
        self[budget] = allowed = self._work_out(budget)
        return allowed


def may_evict(priority: int, other: Pod, override: bool) -> bool:
    return (
        other.priority < priority
        and bool(other.node)  # as opposed to a pod that a trial has put there
        and other.ranked
        and not other.marked
        and (override or not other.protected)
        and not (other.spared and other.spared.until_us)
    )


def awaits_victim(pod: Pod, host: Host) -> bool:
    """Whether a pod of lower priority is already on its way off the node."""
    return any(other.priority < pod.priority for other in host.marked.values())


class Search:
    """One pod's search on one node. `checks` are those to be passed, apart from room."""

    def __init__(
        self, applicant: Applicant, host: Host, checks: list[Check], override: bool
    ) -> None:
        self._applicant, self._host, self._checks = applicant, host, checks
        self._cluster = cluster = applicant.cluster
        self._priority = priority = applicant.pod.priority
        self._needs = applicant.size.needs
        self._trial = Trial(cluster.occupancy)
        self._slack = [host.room(name) - need for name, need in self._needs]
        self.evictable = [pod for pod in host.pods.values() if may_evict(priority, pod, override)]
        if gang := applicant.pod.gang:  # evicting a fellow would undo what the pod is for
            self.evictable = [pod for pod in self.evictable if pod.gang != gang]
        self.consulted: Counter[Budget] = Counter()  # with how many evictable pods each covers
        self.over_budget = False

    def run(self, outlook: Outlook, allowances: Allowances) -> Eviction | None:
        with self._trial:
            for pod in outlook.future_of(self._host):
                if (pod.key in self._host.pods) == pod.marked:
                    self._move(pod, off=pod.marked)
            victims = self._find(allowances)
        if victims is None:
            return None
        eviction = self._rank(*victims)
        if not eviction.victims:
            return eviction if awaits_victim(self._applicant.pod, self._host) else None
        strict = self._cluster.config.preemption.budgets == "strict"
        if strict and self.consulted and broken(self._applicant, eviction.victims, allowances):
            self.over_budget = True
            return None
        return eviction if _fits_in_a_record(eviction.victims) else None

    def _find(self, allowances: Allowances) -> tuple[list[Pod], set[str]] | None:
        pods = sorted(self.evictable, key=_importance)
        for pod in pods:
            self._move(pod, off=True)
        if not self._fits():
            return None
        violating = self._violating(pods, allowances) if self._cluster.budgets.by_key else set()
        protected = [pod for pod in pods if pod.protected]
        victims = self._fewest(protected[::-1]) if protected else []
        ordinary = [pod for pod in pods if not pod.protected] if protected else pods
        if violating:
            ordinary = sorted(ordinary, key=lambda pod: pod.key not in violating)
        victims += [pod for pod in ordinary if not self._reprieve(pod)]
        return sorted(victims, key=_importance), violating

    def _violating(self, pods: list[Pod], allowances: Allowances) -> set[str]:
        """As kube-scheduler has it: the more important pods use up a budget first."""
        violating = set()
        for pod in pods:
            for budget in self._cluster.budgets.covering(pod):
                self.consulted[budget] += 1
                if self.consulted[budget] > allowances[budget]:
                    violating.add(pod.key)
        return violating

    def _fewest(self, protected: list[Pod]) -> list[Pod]:
        """Put back all but the smallest set that has to go. They come least important first."""
        for pod in protected:
            self._move(pod, off=False)
        shares = [[self._share(pod, name) for pod in protected] for name, _ in self._needs]
        lacking = [
            (row, -slack) for row, slack in zip(shares, self._slack, strict=True) if slack < 0
        ]
        at_least = max((_fewest_to_reach(row, lack) for row, lack in lacking), default=0)
        for size in range(at_least, len(protected)):
            order = list(range(len(protected)))
            if comb(len(order), size) > MAX_SETS:  # too many to try, so begin with the likeliest
                order.sort(key=lambda index: -sum(row[index] / lack for row, lack in lacking))
            for indexes in islice(combinations(order, size), MAX_SETS):
                if all(sum(row[index] for index in indexes) >= lack for row, lack in lacking):
                    chosen = [protected[index] for index in indexes]
                    if self._fits_without(chosen):
                        return chosen
        self._fits_without(protected)
        return protected

    def _fits_without(self, pods: list[Pod]) -> bool:
        """They stay off the node if it does."""
        for pod in pods:
            self._move(pod, off=True)
        if self._fits():
            return True
        for pod in pods:
            self._move(pod, off=False)
        return False

    def _reprieve(self, pod: Pod) -> bool:
        self._move(pod, off=False)
        if self._fits():
            return True
        self._move(pod, off=True)
        return False

    def _move(self, pod: Pod, off: bool) -> None:
        requests, slack = pod.template.demand.requests, self._slack
        for index, (name, _) in enumerate(self._needs):
            if name in requests:
                slack[index] += requests[name] if off else -requests[name]
        if self._checks:
            (self._trial.remove if off else self._trial.add)(pod, self._host)

    def _fits(self) -> bool:
        if self._slack and min(self._slack) < 0:
            return False
        return not self._checks or bool(passing(self._checks, self._host))

    @staticmethod
    def _share(pod: Pod, name: str) -> int:
        return pod.template.demand.requests.get(name, 0)

    def _rank(self, victims: list[Pod], violating: set[str]) -> Eviction:
        cost: tuple[int, ...] = ()
        if victims:
            top = victims[0]
            total = sum([pod.priority for pod in victims]) + (len(victims) << 31)
            cost = (top.priority, total, len(victims), -top.age[0], -top.age[1])
        violations = len(violating.intersection(pod.key for pod in victims)) if violating else 0
        protected = sum([pod.protected for pod in victims])
        return Eviction(protected, violations, cost, self._host.row, tuple(victims))


def broken(applicant: Applicant, victims: tuple[Pod, ...], allowances: Allowances) -> list[str]:
    """The budgets that allow fewer victims than these."""
    named = Counter(each for pod in victims for each in applicant.cluster.budgets.covering(pod))
    return sorted(budget.key for budget, count in named.items() if count > allowances[budget])


def _fewest_to_reach(shares: list[int], amount: int) -> int:
    return 1 + sum(total < amount for total in accumulate(sorted(shares, reverse=True)))


def _fits_in_a_record(victims: tuple[Pod, ...]) -> bool:
    if len(victims) < 100:  # too few to matter, however long their names
        return True
    names = msgspec.json.encode([(pod.key, pod.uid) for pod in victims])
    return len(names) + 100 * len(victims) <= MAX_VICTIMS_BYTES
