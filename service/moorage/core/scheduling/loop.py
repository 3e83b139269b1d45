"""Deciding: the first unit in the queue that can do something does it, until none can.

By the plain definition, the search starts again from the top of the queue after every decision.
Here a lane whose unit is blocked is parked instead, and skipped until a change may have helped it.
"""

from collections.abc import Hashable, Iterator
from math import inf
from operator import attrgetter
from typing import assert_never

from moorage.core.cache.classes import ClassCache, PodClass
from moorage.core.placement.diagnosis import FitError
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.pods.pod import NO_ALLOCATION, Pod
from moorage.core.policy.precedence import Precedence
from moorage.core.scheduling.attempt import Blocked, Bound, GaveUp, Preempting, attempt
from moorage.core.scheduling.cleared import ClearedRoom
from moorage.core.scheduling.decisions import DecisionWriter
from moorage.core.scheduling.direct import direct_node
from moorage.core.scheduling.fit import fit_error, too_few_members
from moorage.core.scheduling.hold_review import OUT_OF_PATIENCE, HoldReview
from moorage.core.scheduling.lane import Lane
from moorage.core.scheduling.pending import Pending
from moorage.core.scheduling.prefix import Holding
from moorage.core.scheduling.resend import resend
from moorage.core.scheduling.unit import lacks_members, likeness_of, unit_of
from moorage.core.scheduling.waking.condition import WakeCondition
from moorage.core.scheduling.waking.parking import Parking
from moorage.core.state.changes import gang_wake_key
from moorage.core.state.machine import StateMachine
from moorage.core.state.sharing.queue import Queue
from moorage.wire.decisions import Decision
from moorage.wire.sharing import QUEUE_LABEL


class SchedulingLoop:
    """Gives out turns, and makes decisions of their outcomes. All that it keeps can be rebuilt."""

    def __init__(self, machine: StateMachine, precedence: Precedence, classes: ClassCache) -> None:
        self._machine, self._cluster = machine, machine.cluster
        self._precedence, self._classes = precedence, classes
        self.pending = Pending(precedence)
        self.cleared = ClearedRoom(precedence)
        self.reclaimables = Reclaimables(precedence)
        self.parking = Parking(precedence, self.pending, self.reclaimables, self.cleared)
        self._review = HoldReview(precedence, classes, self.reclaimables, self.cleared)
        self._is_settled = False
        self.last_turn: int | None = None  # its place in the queue, in the latest call of `steps`

    def steps(self, made: list[Decision], max_decisions: float) -> Iterator[int]:
        """Add decisions to `made`, and yield its length after each turn or other small step."""
        cluster, changes = self._cluster, self._cluster.changes
        out = DecisionWriter(self._machine, made)
        self.last_turn = None
        if self._machine.sync:
            return
        ledger = cluster.ledger
        if cluster.to_resend:
            ledger.follow()
            for key in cluster.to_resend.in_order():
                if len(made) >= max_decisions:
                    return
                resend(self._precedence, cluster.pods[key], out)
                yield len(made)
        memo, limit_bytes = cluster.nodes.memo, self._classes.LIMIT_BYTES
        holds_are_on = bool(cluster.config.holds.after)
        while len(made) < max_decisions:
            cluster.in_hand = None
            self.catch_up()
            if changes.entered:
                # The last of each model in each queue, with its lane.
                copies: dict[Hashable, tuple[Pod, Lane]] = {}
                for key, model in list(changes.entered.items()):
                    del changes.entered[key]
                    pod = cluster.pods[key]
                    like = (id(model), pod.labels.get(QUEUE_LABEL)) if ledger.is_used else id(model)
                    if (last := copies.get(like)) and last[0].labels == pod.labels:
                        self._add_to(last[1], pod)
                    elif (lane := self._add(pod)).holds_replicas and model and not holds_are_on:
                        copies[like] = pod, lane
                    yield len(made)
                cluster.in_hand = None
            if memo.charged_bytes > limit_bytes:
                self.drop_caches()
            if ledger.is_used and self._gives_up_a_hold(out):
                yield len(made)
                continue
            if self.parking.any_due:
                self.parking.wake_first_due()
            if self._is_settled and changes.listening and (parked := self.parking.first_sharing()):
                self.last_turn = parked.first()
                self._take_turn(out, parked, cluster.pods[parked.pods[self.last_turn]])
            elif turn := self.pending.next():
                lane, key = turn
                self.last_turn = lane.queued_at
                self._take_turn(out, lane, cluster.pods[key])
            else:
                yield from self._report(out, max_decisions)
                break
            yield len(made)

    def catch_up(self) -> None:
        """Take out the pods that have left or changed, and wake the lanes that may be helped."""
        changes = self._cluster.changes
        if self._cluster.ledger.is_used:
            self._cluster.ledger.follow()
        while changes.left:
            emptied = self.pending.discard(changes.left.pop())
            if emptied and emptied.parked:
                self.parking.release(emptied)
        if changes.notes:
            notes = self._cluster.take_notes()
            if self._cluster.holds.by_leaf:
                self._review.follow_notes(notes)
            self.parking.follow(notes)

    def settle(self) -> None:
        """Catch up, also with the queues' entitlements and with the holds."""
        ledger, changes = self._cluster.ledger, self._cluster.changes
        if not ledger.is_used:
            self.catch_up()
            return
        ledger.settle()
        settled, ledger.settled = ledger.settled, {}
        if changes.changed_holds or self._precedence.holds.by_leaf:
            self.catch_up()
            self._review.follow_lapse()
            self._precedence.holds.refresh(self._classes)
            self._review.follow(settled)
        if changes.left or changes.notes:
            self.catch_up()
        if limits := ledger.limits_changed:
            ledger.limits_changed = {}
        self.pending.leaves.follow(settled)
        if changes.listening:
            self.parking.follow_shares(settled, limits)

    def drop_caches(self) -> None:
        """What is still needed is soon worked out again."""
        self._cluster.nodes.drop_caches()
        self._classes.forget()
        self.reclaimables.forget()
        self._precedence.holds.forget()
        self.parking.topologies.find_again()

    def lane_key(self, pod: Pod) -> tuple[Hashable, PodClass | None, Queue | None]:
        """The key of the lane that the pod belongs in, and the class and leaf of all its pods."""
        leaf = self._precedence.leaf(pod)
        if pod.gang and self._precedence.is_in_party(pod):
            return ("gang", pod.gang, leaf), None, leaf
        pod_class = self._classes.class_of(pod)
        if pod.reservation or pod.hold:
            return pod.key, pod_class, leaf
        return likeness_of(self._precedence, pod, pod_class, pod.gang), pod_class, leaf

    def _gives_up_a_hold(self, out: DecisionWriter) -> bool:
        """It first settles the ledger, unless the next turn has no need of that."""
        cluster, machine = self._cluster, self._machine
        has_holds = (
            cluster.config.holds.after or cluster.holds.by_leaf or self._precedence.holds.by_leaf
        )
        # Each outside decision changes the entitlements, and no outside turn asks about them.
        self._is_settled = bool(has_holds) or self.pending.first_place() == inf
        if self._is_settled:
            self.settle()
        if not cluster.holds.by_leaf:
            return False
        going = self._review.first_to_go((machine.position, machine.seq, cluster.now_us))
        if going is None:
            self.catch_up()
            return False
        hold, reason = going
        # Its pods may be one unit no more, and each unit has reasons of its own.
        heads = {pod.key: self._precedence.head(pod) for pod in hold.pods}
        errors: dict[str, FitError] = {}
        for key, head in {head.key: head for head in heads.values()}.items():
            unit = unit_of(self._precedence, self._classes, head, None)
            # Other holds are no reason yet: all that have to go do so before any for patience.
            unit.reservations.heeds_holds &= reason == OUT_OF_PATIENCE
            errors[key] = fit_error(unit)
        for pod in sorted(hold.pods, key=attrgetter("order")):
            error = errors[heads[pod.key].key]
            out.unschedulable(pod, error._replace(message=f"{reason}; {error.message}"))
        return True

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
        if lane.pod_class and (node := direct_node(self._cluster, pod, lane.pod_class, lane.leaf)):
            out.bind(pod, node.name, NO_ALLOCATION)
            return
        if lane.pod_class is None and self._only_awaits_members(pod.gang):
            self.parking.park(lane, WakeCondition([gang_wake_key(pod.gang)]))
            return
        unit = unit_of(self._precedence, self._classes, pod, lane.pod_class)
        outcome = attempt(unit, self.reclaimables, self.cleared)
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
        elif isinstance(outcome, Holding):
            for each in outcome.placements:
                out.hold(each.pod, each.node.name, outcome.last_to_end)
        elif isinstance(outcome, Blocked):
            if outcome.by_its_place and not unit.gang:  # it must not hold up the rest of its lane
                self.parking.wake(lane)
                self.pending.discard(pod.key)
                lane = self.pending.lane_for(pod.key, lane.pod_class, lane.leaf)
                self.pending.add(pod.key, self._precedence.order(pod), lane)
            self.parking.park(lane, self.parking.conditions.of(unit, outcome.by))
        else:
            assert_never(outcome)

    def _only_awaits_members(self, gang: str) -> bool:
        """One that has reservations needs its turn, to give them up."""
        return (
            lacks_members(self._precedence, gang) and not self._cluster.gangs.by_key[gang].reserved
        )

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
                too_few = None if lane.pod_class else too_few_members(self._precedence, pod.gang)
                errors[lane] = too_few or fit_error(
                    unit_of(self._precedence, self._classes, pod, lane.pod_class)
                )
            out.unschedulable(pod, errors[lane])
            yield len(out.made)
