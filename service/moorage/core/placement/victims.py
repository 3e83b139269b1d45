"""Whom a pod would have to evict from one node.

Take away every pod that it may evict; if it then fits, reprieve (put back) as many as can stay.
Room is followed by arithmetic. Pods are really moved, in a transaction, only if some filter other
than those for room has to see the move.
"""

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
from moorage.core.state.sharing.ledger import Ledger
from moorage.core.state.transaction import Transaction
from moorage.wire.decisions import MAX_VICTIMS_BYTES, Victim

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

    _transaction: Transaction  # open during `run`, if there are filters

    def __init__(
        self, context: PodContext, node: NodeInfo, filters: list[Filter], override: bool
    ) -> None:
        self._context, self._node, self._filters = context, node, filters
        self._cluster, self._precedence = context.cluster, context.reservations.precedence
        self._override = override
        # For each resource that is short, how much would be left over if the pod came now. Putting
        # pods back never makes another one short.
        self._slack: dict[str, int] = {}
        self.consulted: dict[Budget, int] = {}  # with how many evictable pods each covers
        self.awaits_under_limit = False  # a victim is leaving there, so it may need no other
        self.over_budget = False  # only a strict budget stood in the way
        self.refused = False  # it has room, but a filter refuses it with every evictable pod gone

    def run(self, allowances: Allowances) -> Eviction | None:
        context, node = self._context, self._node
        self._slack = context.reservations.shortage_after_evictions(node, context.size.needs)
        if self._filters:
            with Transaction(self._cluster) as self._transaction:
                self._transaction.assume(context.reservations.after_evictions_on(node))
                found = self._find(allowances)
        else:
            found = self._find(allowances)
        if found is None:
            return None
        victims, violating = found
        if not (victims or self.awaits_under_limit or self._awaits_victim()):
            return None
        if allowances.strict and self.consulted and allowances.broken_by(victims):
            self.over_budget = True
            return None
        if not fits_in_a_record(victims, self._cluster.ledger):
            return None
        return Eviction(
            sum([pod.non_preemptible for pod in victims]) if self._override else 0,
            sum([pod.key in violating for pod in victims]) if violating else 0,
            self._precedence.cost(victims, self._precedence.load_ranks(context.reservations.head)),
            node.row,
            tuple(victims),
        )

    def _awaits_victim(self) -> bool:
        return self._precedence.awaits_victim(self._context.level, self._node)

    def _find(self, allowances: Allowances) -> tuple[list[Pod], set[str]] | None:
        """The victims, and the keys of the evictable pods that go beyond a budget."""
        context, importance = self._context, self._precedence.importance
        pods = self._precedence.evictable(context.level, self._node.pods.values(), self._override)
        if gang := context.pod.gang:  # evicting a member of its own gang would defeat the purpose
            pods = [pod for pod in pods if pod.gang != gang]
        self._move(pods, off=True)
        if not self._fits():
            self.refused = min(self._slack.values(), default=0) >= 0
            return None
        pods.sort(key=importance)
        violating = self.violating(pods, allowances) if self._cluster.budgets.by_key else set()
        non_preemptible = [pod for pod in pods if pod.non_preemptible] if self._override else []
        if not (violating or non_preemptible):
            return self._reprieve(pods), violating
        victims = self._fewest(non_preemptible[::-1]) if non_preemptible else []
        ordinary = [pod for pod in pods if not pod.non_preemptible]
        victims += self._reprieve(sorted(ordinary, key=lambda pod: pod.key not in violating))
        return sorted(victims, key=importance), violating

    def violating(self, pods: list[Pod], allowances: Allowances) -> set[str]:
        """As kube-scheduler has it: the more important pods use up a budget first."""
        violating = set()
        for pod in pods:
            for budget in allowances.covering(pod):
                self.consulted[budget] = self.consulted.get(budget, 0) + 1
                if self.consulted[budget] > allowances[budget]:
                    violating.add(pod.key)
        return violating

    def _fewest(self, non_preemptible: list[Pod]) -> list[Pod]:
        """Put back all but the smallest set that has to go. They come least important first."""
        self._move(non_preemptible, off=False)
        # For each resource that is short: what each of these pods takes of it, and the shortfall.
        lacking = [
            ([pod.template.requests.amounts.get(name, 0) for pod in non_preemptible], -slack)
            for name, slack in self._slack.items()
            if slack < 0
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
        self._move(pods, off=True)
        if self._fits():
            return True
        self._move(pods, off=False)
        return False

    def _reprieve(self, pods: list[Pod]) -> list[Pod]:
        """Put back each that can stay, in that order, and return the others."""
        victims, slack = [], self._slack
        for pod in pods:
            amounts = pod.template.requests.amounts
            for name in slack:
                if amounts.get(name, 0) > slack[name]:
                    victims.append(pod)
                    break
            else:
                self._move([pod], off=False)
                if self._filters and not self._fits():
                    self._move([pod], off=True)
                    victims.append(pod)
        return victims

    def _move(self, pods: list[Pod], off: bool) -> None:
        slack = self._slack
        for name in slack:
            moved = 0
            for pod in pods:
                moved += pod.template.requests.amounts.get(name, 0)
            slack[name] += moved if off else -moved
        if self._filters:
            move = self._transaction.remove if off else self._transaction.add
            for pod in pods:
                move(pod, self._node)

    def _fits(self) -> bool:
        if self._slack and min(self._slack.values()) < 0:
            return False
        return not self._filters or bool(passing(self._filters, self._node))


def _fewest_to_reach(shares: list[int], amount: int) -> int:
    return 1 + sum(total < amount for total in accumulate(sorted(shares, reverse=True)))


def fits_in_a_record(victims: list[Pod], ledger: Ledger) -> bool:
    if len(victims) < 50:  # too few to matter, however long their names
        return True
    named = [
        Victim(pod.key, pod.uid, pod.priority, pod.policy, pod.node, leaf.name if leaf else "")
        for pod, leaf in zip(victims, map(ledger.leaf_of, victims), strict=True)
    ]
    # The estimate is a floor because `replay` has to decide the logs of these rules alike.
    estimate = len(msgspec.json.encode([(pod.key, pod.uid) for pod in victims])) + 100 * len(named)
    return max(estimate, len(msgspec.json.encode(named))) <= MAX_VICTIMS_BYTES
