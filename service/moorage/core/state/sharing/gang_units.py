"""Sorting a gang's members into units."""

from collections.abc import Callable, Container, Iterable
from operator import attrgetter

from moorage.core.pods.pod import Pod
from moorage.core.state.sharing.amounts import requested
from moorage.core.state.sharing.queue import Queue
from moorage.core.state.sharing.units import Assignment, RunningUnit, is_spared, running_unit
from moorage.wire.objects import PodGroupSpec

Home = Callable[[Pod], tuple[Queue | None, str]]  # a pod's own leaf, and why it may not wait there
_arrival, _bound_order = attrgetter("arrival"), attrgetter("bound_order")


class GangUnits:
    """A gang whose PodGroup is known. `to_be_bound` is its minimum less those that succeeded."""

    def __init__(
        self,
        members: Iterable[Pod],
        spec: PodGroupSpec,
        to_be_bound: int,
        nodes: Container[str],
        home: Home,
    ) -> None:
        self.spec, self.to_be_bound, self._nodes, self._home = spec, to_be_bound, nodes, home
        members = list(members)
        bound = sorted(filter(self.counts, members), key=_bound_order)
        waiting = sorted([pod for pod in members if pod.waiting], key=_arrival)
        self.marked = {pod.key for pod in members if self.would_count(pod) and pod.evicting}
        self._first = next(iter(bound or waiting), None)
        self.leaf = home(self._first)[0] if self._first else None
        mode = spec.disruption_mode
        self.is_indivisible = bool(mode and mode.all) or bool(
            self.leaf and not (mode and mode.single)
        )
        self.is_strict = self.is_indivisible or self.leaf is not None
        # By key, the nodes of the members that a topology keeps the others near.
        self.nodes_of = {pod.key: pod.node for pod in members if self.anchors(pod)}
        self.minimum: RunningUnit | None = None
        among = [pod for pod in bound if not self.is_indivisible or home(pod)[0] is self.leaf]
        first = among[:to_be_bound]
        if self.is_indivisible and first:
            self.minimum = _minimum_of(first, among, self.leaf)
        self.needed = to_be_bound - len(bound) - (0 if self.is_strict else len(self.marked))
        self._is_started = bool(bound) and len(first) == to_be_bound
        # The other members' units rest on these.
        core = (
            [*bound[:1], *first, *filter(self._shields_all, bound)] if self._is_started else bound
        )
        self._core = {pod.key for pod in core}
        self._last_of_core = max([pod.bound_order for pod in (*bound[:1], *first)], default=0)

        able = [pod for pod in waiting if not self._blocker(pod)] if self.needed > 0 else []
        self.is_short = len(able) < self.needed
        lacking = able[: self.needed]
        self.lacking = dict.fromkeys([pod.key for pod in lacking])  # by arrival
        # Those that take their turn together, with the first in the queue at the front.
        party = lacking if self.is_strict else sorted(able, key=attrgetter("order"))
        self.party = dict.fromkeys([pod.key for pod in party])
        self.total = requested(lacking)
        self.unreserved = requested(pod for pod in lacking if not has_room_reserved(pod, nodes))
        self.reserved = next((pod.key for pod in lacking if has_room_reserved(pod, nodes)), "")
        self.non_preemptible = any(pod.non_preemptible for pod in lacking)
        self.seniority = min([pod.seniority for pod in lacking if pod.first_hold], default=None)
        self._priority = min([pod.priority for pod in lacking], default=0)

    def would_count(self, pod: Pod) -> bool:
        return pod.node in self._nodes and not pod.terminating

    def counts(self, pod: Pod) -> bool:
        """Whether it is a bound member, and will stay one."""
        return self.would_count(pod) and not pod.evicting

    def anchors(self, pod: Pod) -> bool:
        return self.counts(pod) if self.is_strict else self.would_count(pod)

    def is_unmoved_by(self, pod: Pod) -> bool:
        """Whether all other members are in the same units with this record as without it."""
        if pod.key in self._core:
            return False
        if pod.node and not self.counts(pod):
            return self.is_strict or self._is_started  # otherwise a marked one is still counted
        is_early = pod.node and (pod.bound_order < self._last_of_core or self._shields_all(pod))
        return self._is_started and not is_early

    def assignment_of(self, pod: Pod) -> Assignment:
        if blocker := self._blocker(pod):
            return Assignment(None, pod.priority, blocker)
        is_joint = self.is_strict and pod.key in self.lacking
        priority = self._priority if is_joint else pod.priority
        if self.is_strict and self.needed > 0 and not is_joint:
            blocker = f'gang "{_name(pod)}": a further member waits until the minimum has started'
        return Assignment(self.leaf, self.minimum.priority if self.minimum else priority, blocker)

    def _shields_all(self, pod: Pod) -> bool:
        return self.minimum is not None and (is_spared(pod) or pod.non_preemptible)

    def _blocker(self, pod: Pod) -> str:
        leaf, blocker = self._home(pod)
        first = self._first
        if blocker or first is None:
            return blocker
        subject = f'gang "{_name(pod)}": its first member {first.key}'
        if leaf is not self.leaf:
            where = f'in queue "{self.leaf.name}"' if self.leaf else "in no queue"
            return f"{subject} is {where}, and this one has to be too"
        if self.is_indivisible and pod.non_preemptible != first.non_preemptible:
            kind = "non-preemptible" if first.non_preemptible else "preemptible"
            return f"{subject} is {kind}, and this one has to be too"
        return ""


def has_room_reserved(pod: Pod, nodes: Container[str]) -> bool:
    return pod.reservation is not None and pod.reservation.node in nodes


def _minimum_of(first: list[Pod], members: list[Pod], leaf: Queue | None) -> RunningUnit:
    minimum = running_unit(first, leaf, min(pod.priority for pod in first))
    minimum.further = {}
    minimum.is_spared = any(map(is_spared, members))
    minimum.takes_non_preemptible = any(pod.non_preemptible for pod in members)
    return minimum


def _name(pod: Pod) -> str:
    return pod.gang.partition("/")[2]
