"""Whom a pod would have to evict for one node, where victims are units that may lie elsewhere.

That is so under a limit, which counts pods on any node, and for a node with members of an
indivisible gang.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.context import PodContext
from moorage.core.placement.victims import VictimSearch
from moorage.core.plugins.base import Filter
from moorage.core.pods.pod import Pod
from moorage.core.policy.allowances import Allowances
from moorage.core.policy.levels import QueuedLevel
from moorage.core.state.cluster import Cluster
from moorage.core.state.sharing.queue import Queue
from moorage.core.state.sharing.units import RunningUnit, running_unit

LimitSlack = dict[tuple[Queue, str], int]  # what each limit would leave of a resource


class UnderLimits(NamedTuple):
    """The limits that the pod would pass, and the units that it may evict under them."""

    slack: LimitSlack
    units: Sequence[RunningUnit]


_NO_LIMITS = UnderLimits({}, ())


def victim_search(
    context: PodContext, node: NodeInfo, filters: list[Filter], override: bool
) -> VictimSearch:
    ledger = context.cluster.ledger
    if ledger.units and (
        isinstance(context.level, QueuedLevel)
        or (
            ledger.books.indivisible
            and any(each.is_indivisible for each in units_on(context, node, override))
        )
    ):
        return UnitSearch(context, node, filters, override, _NO_LIMITS)
    return VictimSearch(context, node, filters, override)


def units_on(context: PodContext, node: NodeInfo, override: bool) -> list[RunningUnit]:
    return units_among(context, node.pods.values(), override)


def units_among(context: PodContext, pods: Iterable[Pod], override: bool) -> list[RunningUnit]:
    """Those of these pods' units that the pod may evict."""
    precedence, level, gang = context.reservations.precedence, context.level, context.pod.gang
    units, found = context.cluster.ledger.units, dict[RunningUnit, None]()
    for pod in precedence.evictable(level, list(pods), override):
        unit = units.get(pod.key) or running_unit([pod], None, pod.priority)
        is_protected = unit.protected_until_us and isinstance(level, QueuedLevel)
        if not (is_protected or (gang and pod.gang == gang)):
            found[unit] = None
    return list(found)


def present(cluster: Cluster, pods: Iterable[Pod]) -> list[Pod]:
    """Without those that an earlier member of a gang has evicted, in an open transaction."""
    return [pod for pod in pods if pod.key in cluster.nodes.by_name[pod.node].pods]


def place_in_reprieve(
    context: PodContext, unit: RunningUnit, taken: list[Pod], violating: set[str]
) -> tuple[object, ...]:
    """Sorts units, with the first to be put back in front. `taken` are the pods that go with it."""
    precedence = context.reservations.precedence
    ranks = precedence.load_ranks(context.reservations.head)
    return (
        not unit.takes_non_preemptible,
        violating.isdisjoint([pod.key for pod in taken]),
        ranks[unit.leaf.number] if ranks and unit.leaf else 0,
        -unit.priority,
        -len(taken),
        min(map(precedence.importance, unit.pods.values())),
    )


class UnitSearch(VictimSearch):
    def __init__(
        self,
        context: PodContext,
        node: NodeInfo,
        filters: list[Filter],
        override: bool,
        limits: UnderLimits,
    ) -> None:
        super().__init__(context, node, filters, override)
        self._limits, self._limit_slack = limits, dict(limits.slack)

    def _find(self, allowances: Allowances) -> tuple[list[Pod], set[str]] | None:
        context, importance = self._context, self._precedence.importance
        units = dict.fromkeys([*units_on(context, self._node, self._override), *self._limits.units])
        # Each pod is moved with its own unit, or else with the minimum that takes it.
        pods_of = {unit: list(unit.pods.values()) for unit in units}
        for unit in units:
            for further in (unit.further or {}).values():
                if further not in units:
                    pods_of[unit] += present(self._cluster, further.pods.values())
        taken = {unit: present(self._cluster, unit.taken()) for unit in units}  # before any moves
        for unit, pods in pods_of.items():
            self._move_unit(unit, pods, off=True)
        if not self._fits():
            return None
        violating: set[str] = set()
        if self._cluster.budgets.by_key:
            removed = sorted([pod for pods in pods_of.values() for pod in pods], key=importance)
            violating = self.violating(removed, allowances)
        evicted: dict[RunningUnit, None] = {}
        for unit in sorted(taken, key=lambda u: place_in_reprieve(context, u, taken[u], violating)):
            if unit.minimum not in evicted:
                self._move_unit(unit, pods_of[unit], off=False)
                if self._fits():
                    continue
                self._move_unit(unit, pods_of[unit], off=True)
            evicted[unit] = None
        return sorted([pod for unit in evicted for pod in pods_of[unit]], key=importance), violating

    def _move_unit(self, unit: RunningUnit, pods: list[Pod], off: bool) -> None:
        name, nodes = self._node.name, self._cluster.nodes.by_name
        self._move([pod for pod in pods if pod.node == name], off)
        if self._filters and self._context.watches:
            move = self._transaction.remove if off else self._transaction.add
            for pod in pods:
                if pod.node != name:
                    move(pod, nodes[pod.node])
        for queue, resource in self._limit_slack:
            if queue.is_above(unit.leaf):
                moved = sum([pod.template.requests.amounts.get(resource, 0) for pod in pods])
                self._limit_slack[queue, resource] += moved if off else -moved

    def _fits(self) -> bool:
        return min(self._limit_slack.values(), default=0) >= 0 and super()._fits()
