"""Whom a pod would have to evict from one node.

Take away every pod that it may evict; if it then fits, reprieve (put back) as many as can stay.
Room is followed by arithmetic. Pods are really moved, in a transaction, only if some filter other
than those for room has to see the move.
"""

from collections import Counter
from itertools import accumulate, combinations, islice
from math import comb
from typing import NamedTuple

import msgspec

from moorage.core.cache.evaluate import passing
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.context import PodContext
from moorage.core.plugins.base import Filter
from moorage.core.pods.pod import Pod
from moorage.core.policy.allowances import Allowances
from moorage.core.state.budgets import Budget
from moorage.core.state.transaction import Transaction

# A decision has to fit in one record of the transport, so a node with more victims is passed over.
MAX_VICTIMS_BYTES = 512 * 1024
# How many sets of non-preemptible pods, of each size, are tried on one node.
MAX_SETS = 500


class Eviction(NamedTuple):
    """The victims on one node. Of several nodes, the best to evict from sorts first."""

    non_preemptible: int  # how many of the victims are
    violations: int  # how many of the victims go beyond a budget
    cost: tuple[int, ...]  # empty if there are no victims
    row: int
    victims: tuple[Pod, ...]


class VictimSearch:
    """One pod's search on one node. `filters` are those that it has to pass, apart from room.

    `override` allows non-preemptible victims.
    """

    def __init__(
        self, context: PodContext, node: NodeInfo, filters: list[Filter], override: bool
    ) -> None:
        self._context, self._node, self._filters = context, node, filters
        self._cluster, self._precedence = context.cluster, context.reservations.precedence
        self._needs = context.size.needs
        self._transaction = Transaction(context.cluster)
        # For each need, how much would be left over if the pod came now. It may be negative.
        self._slack = [node.room(name) - need for name, need in self._needs]
        may_evict, level = self._precedence.may_evict, context.level
        self.evictable = [pod for pod in node.pods.values() if may_evict(level, pod, override)]
        if gang := context.pod.gang:  # evicting a member of its own gang would defeat the purpose
            self.evictable = [pod for pod in self.evictable if pod.gang != gang]
        self.consulted: Counter[Budget] = Counter()  # with how many evictable pods each covers
        self.over_budget = False  # only a strict budget stood in the way

    def run(self, allowances: Allowances) -> Eviction | None:
        context, node = self._context, self._node
        with self._transaction:
            for pod in context.reservations.after_evictions_on(node):
                # An outer transaction may have moved the pod already.
                is_there = pod.key in node.pods
                if pod.evicting and is_there:
                    self._move(pod, off=True)
                elif not pod.evicting and not is_there:
                    self._move(pod, off=False)
            found = self._find(allowances)
        if found is None:
            return None
        victims, violating = found
        if not victims and not self._precedence.awaits_victim(context.level, node):
            return None
        if allowances.strict and self.consulted and allowances.broken_by(victims):
            self.over_budget = True
            return None
        if not _fits_in_a_record(victims):
            return None
        return Eviction(
            non_preemptible=sum([pod.non_preemptible for pod in victims]),
            violations=sum([pod.key in violating for pod in victims]),
            cost=self._precedence.cost(victims),
            row=node.row,
            victims=tuple(victims),
        )

    def _find(self, allowances: Allowances) -> tuple[list[Pod], set[str]] | None:
        """The victims, and the keys of the evictable pods that go beyond a budget."""
        pods = sorted(self.evictable, key=self._precedence.importance)
        for pod in pods:
            self._move(pod, off=True)
        if not self._fits():
            return None
        violating = self._violating(pods, allowances) if self._cluster.budgets.by_key else set()
        non_preemptible = [pod for pod in pods if pod.non_preemptible]
        victims = self._fewest(non_preemptible[::-1]) if non_preemptible else []
        ordinary = [pod for pod in pods if not pod.non_preemptible] if non_preemptible else pods
        if violating:
            ordinary = sorted(ordinary, key=lambda pod: pod.key not in violating)
        victims += [pod for pod in ordinary if not self._reprieve(pod)]
        return sorted(victims, key=self._precedence.importance), violating

    def _violating(self, pods: list[Pod], allowances: Allowances) -> set[str]:
        """As kube-scheduler has it: the more important pods use up a budget first."""
        violating = set()
        for pod in pods:
            for budget in allowances.covering(pod):
                self.consulted[budget] += 1
                if self.consulted[budget] > allowances[budget]:
                    violating.add(pod.key)
        return violating

    def _fewest(self, non_preemptible: list[Pod]) -> list[Pod]:
        """Put back all but the smallest set that has to go. They come least important first."""
        for pod in non_preemptible:
            self._move(pod, off=False)
        # For each resource that is short: what each of these pods takes of it, and the shortfall.
        shares = [[self._share(pod, name) for pod in non_preemptible] for name, _ in self._needs]
        lacking = [
            (row, -slack) for row, slack in zip(shares, self._slack, strict=True) if slack < 0
        ]
        at_least = max((_fewest_to_reach(row, lack) for row, lack in lacking), default=0)
        for size in range(at_least, len(non_preemptible)):
            order = list(range(len(non_preemptible)))
            if comb(len(order), size) > MAX_SETS:  # too many to try, so begin with the likeliest
                order.sort(key=lambda index: -sum(row[index] / lack for row, lack in lacking))
            for indexes in islice(combinations(order, size), MAX_SETS):
                if all(sum(row[index] for index in indexes) >= lack for row, lack in lacking):
                    chosen = [non_preemptible[index] for index in indexes]
                    if self._fits_without(chosen):
                        return chosen
        self._fits_without(non_preemptible)
        return non_preemptible

    def _fits_without(self, pods: list[Pod]) -> bool:
        """If the pod fits without these, they stay off the node."""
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
        requests, slack = pod.template.requests.amounts, self._slack
        for index, (name, _) in enumerate(self._needs):
            if name in requests:
                slack[index] += requests[name] if off else -requests[name]
        if self._filters and off:
            self._transaction.remove(pod, self._node)
        elif self._filters:
            self._transaction.add(pod, self._node)

    def _fits(self) -> bool:
        if self._slack and min(self._slack) < 0:
            return False
        return not self._filters or bool(passing(self._filters, self._node))

    @staticmethod
    def _share(pod: Pod, name: str) -> int:
        return pod.template.requests.amounts.get(name, 0)


def _fewest_to_reach(shares: list[int], amount: int) -> int:
    return 1 + sum(total < amount for total in accumulate(sorted(shares, reverse=True)))


def _fits_in_a_record(victims: list[Pod]) -> bool:
    if len(victims) < 100:  # too few to matter, however long their names
        return True
    names = msgspec.json.encode([(pod.key, pod.uid) for pod in victims])
    return len(names) + 100 * len(victims) <= MAX_VICTIMS_BYTES
