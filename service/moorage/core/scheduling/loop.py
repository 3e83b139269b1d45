"""Deciding: the first unit in the queue that can do something does it, until none can.

By the plain definition, the search starts again from the top of the queue after every decision.
Here a lane whose unit is blocked is parked instead, and skipped until a change may have helped it.
"""

from collections.abc import Hashable, Iterator
from typing import assert_never

from moorage.core.cache.classes import ClassCache, PodClass
from moorage.core.placement.diagnosis import FitError
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.pods.pod import NO_ALLOCATION, Pod
from moorage.core.policy.precedence import Precedence
from moorage.core.scheduling.attempt import Blocked, Bound, GaveUp, Preempting, attempt
from moorage.core.scheduling.decisions import DecisionWriter
from moorage.core.scheduling.direct import direct_node
from moorage.core.scheduling.fit import fit_error, too_few_members
from moorage.core.scheduling.pending import Lane, Pending
from moorage.core.scheduling.resend import resend
from moorage.core.scheduling.unit import lacks_members, likeness_of, unit_of
from moorage.core.scheduling.waking.condition import WakeCondition
from moorage.core.scheduling.waking.parking import Parking
from moorage.core.state.changes import gang_wake_key
from moorage.core.state.machine import StateMachine
from moorage.wire.decisions import Decision


class SchedulingLoop:
    """Gives out turns, and makes decisions of their outcomes. All that it keeps can be rebuilt."""

    def __init__(self, machine: StateMachine, precedence: Precedence, classes: ClassCache) -> None:
        self._machine, self._cluster = machine, machine.cluster
        self._precedence, self._classes = precedence, classes
        self.pending = Pending()
        self.reclaimables = Reclaimables(precedence)
        self.parking = Parking(self._cluster, self.pending, self.reclaimables)
        self.last_turn: int | None = None  # its place in the queue, in the latest call of `steps`

    def steps(self, made: list[Decision], max_decisions: float) -> Iterator[int]:
        """Add decisions to `made`, and yield its length after each turn or other small step."""
        cluster, changes = self._cluster, self._cluster.changes
        out = DecisionWriter(self._machine, made)
        self.last_turn = None
        if self._machine.sync:
            return
        if cluster.to_resend:
            for key in cluster.to_resend.in_order():
                if len(made) >= max_decisions:
                    return
                resend(self._precedence, cluster.pods[key], out)
                yield len(made)
        memo, limit_bytes = cluster.nodes.memo, self._classes.LIMIT_BYTES
        while len(made) < max_decisions:
            cluster.in_hand = None
            self.catch_up()
            if changes.entered:
                copies: dict[int, tuple[Pod, Lane]] = {}  # the last of each model, with its lane
                for key, model in list(changes.entered.items()):
                    del changes.entered[key]
                    pod, last = cluster.pods[key], copies.get(id(model))
                    if last and last[0].labels == pod.labels:
                        self._add_to(last[1], pod)
                    elif (lane := self._add(pod)).holds_replicas and model:
                        copies[id(model)] = pod, lane
                    yield len(made)
                cluster.in_hand = None
            if memo.charged_bytes > limit_bytes:
                self.drop_caches()
            if self.parking.any_due:
                self.parking.wake_first_due()
            turn = self.pending.next()
            if turn is None:
                yield from self._report(out, max_decisions)
                break
            lane, key = turn
            self.last_turn = lane.queued_at
            self._take_turn(out, lane, cluster.pods[key])
            yield len(made)

    def catch_up(self) -> None:
        """Take out the pods that have left or changed, and wake the lanes that may be helped."""
        changes = self._cluster.changes
        while changes.left:
            emptied = self.pending.discard(changes.left.pop())
            if emptied and emptied.parked:
                self.parking.release(emptied)
        if changes.notes:
            self.parking.follow(self._cluster.take_notes())

    def drop_caches(self) -> None:
        """What is still needed is soon worked out again."""
        self._cluster.nodes.drop_caches()
        self._classes.forget()
        self.reclaimables.forget()
        self.parking.topologies.find_again()

    def lane_key(self, pod: Pod) -> tuple[Hashable, PodClass | None]:
        """The key of the lane that the pod belongs in, and the class of all that lane's pods."""
        if pod.gang and self._cluster.gangs.below_minimum(pod.gang):
            return ("gang", pod.gang), None
        pod_class = self._classes.class_of(pod)
        if pod.reservation:
            return pod.key, pod_class
        return likeness_of(self._precedence, pod, pod_class, pod.gang), pod_class

    def _add(self, pod: Pod) -> Lane:
        lane = self.pending.lane_for(*self.lane_key(pod))
        self._add_to(lane, pod)
        return lane

    def _add_to(self, lane: Lane, pod: Pod) -> None:
        place = self._precedence.order(pod)
        self.pending.add(pod.key, place, lane)
        if lane.pod_class is None:  # a gang is another unit with this member, or with its new class
            self.parking.wake(lane)
        elif len(lane.pods) > 1:
            lane.pod_class.worth_caching = True
            if lane.parked:
                self.parking.wake_if_ahead(lane, place)

    def _take_turn(self, out: DecisionWriter, lane: Lane, pod: Pod) -> None:
        if lane.pod_class and (node := direct_node(self._cluster, pod, lane.pod_class)):
            out.bind(pod, node.name, NO_ALLOCATION)
            return
        if lane.pod_class is None and self._only_awaits_members(pod.gang):
            self.parking.park(lane, WakeCondition([gang_wake_key(pod.gang)]))
            return
        unit = unit_of(self._precedence, self._classes, pod, lane.pod_class)
        outcome = attempt(unit, self.reclaimables)
        if isinstance(outcome, Bound):
            for each in outcome.placements:
                out.bind(each.pod, each.node.name, each.allocation)
        elif isinstance(outcome, Preempting):
            if outcome.gave_up:
                self._give_up(out, outcome.gave_up)
            for preemptor, node, victims, broken_budgets, _ in outcome.preemptions:
                out.preempt(preemptor, node.name, victims, broken_budgets)
        elif isinstance(outcome, GaveUp):
            self._give_up(out, outcome)
        elif isinstance(outcome, Blocked):
            if outcome.by_its_place and not unit.gang:  # it must not hold up the rest of its lane
                self.pending.discard(pod.key)
                lane = self.pending.lane_for(pod.key, lane.pod_class)
                self.pending.add(pod.key, self._precedence.order(pod), lane)
            self.parking.park(lane, self.parking.conditions.of(unit, outcome.by))
        else:
            assert_never(outcome)

    def _only_awaits_members(self, gang: str) -> bool:
        """One that has reservations needs its turn, to give them up."""
        return lacks_members(self._cluster, gang) and not self._cluster.gangs.by_key[gang].reserved

    def _give_up(self, out: DecisionWriter, gave_up: GaveUp) -> None:
        for pod in gave_up.pods:
            out.unschedulable(pod, gave_up.error)

    def _report(self, out: DecisionWriter, max_decisions: float) -> Iterator[int]:
        """Once nothing more can be done, tell each pod that has not been told yet why it waits."""
        cluster = self._cluster
        errors: dict[Lane, FitError] = {}
        for key in cluster.unreported.in_order():
            if len(out.made) >= max_decisions:
                return
            cluster.in_hand = pod = cluster.pods[key]
            lane = self.pending.lane_of(key)
            if lane not in errors:
                errors[lane] = too_few_members(cluster, pod.gang) or fit_error(
                    unit_of(self._precedence, self._classes, pod, lane.pod_class)
                )
            out.unschedulable(pod, errors[lane])
            yield len(out.made)
