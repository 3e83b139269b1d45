"""Deciding: the queue's first pod that can do something does it, until none can.

The plain definition starts again from the top after every decision. Here a lane that can do
nothing is parked, and skipped until `parking` finds that a change may have helped it.
"""

from collections.abc import Hashable, Iterator, Mapping
from datetime import datetime
from math import inf
from typing import Any

import msgspec

from moorage.core.announcements import Announcements
from moorage.core.applicant import Applicant, has_own_checks
from moorage.core.changes import ANYTHING
from moorage.core.classes import ClassCache, PodClass
from moorage.core.evictable import Evictables
from moorage.core.gangs import GangTurn
from moorage.core.ledger import Ledger
from moorage.core.lifecycle import EPOCH, MICROSECOND
from moorage.core.occupancy import Trial
from moorage.core.outlook import Outlook
from moorage.core.parking import Parking
from moorage.core.placement import choose
from moorage.core.pod import Pod
from moorage.core.preemption import Preemptor, allowances_now, fits_in_future
from moorage.core.queue import Lane
from moorage.core.sync import remaining_victims
from moorage.core.verdicts import Explanation, Verdicts
from moorage.core.wishes import wish_of
from moorage.wire import objects as wire
from moorage.wire.config import Config
from moorage.wire.decisions import Decision
from moorage.wire.errors import InvalidEvent, UnknownPod
from moorage.wire.events import parse_event

Subject = str | bytes | Mapping[str, Any] | wire.Pod  # a known pod's key, or a pod
Shortfall = tuple[dict[str, int], str]  # the reasons and message of an `unschedulable`


class Stats(msgspec.Struct):
    nodes: int
    pods: int
    waiting: int
    oldest_waiting: datetime | None
    oldest_reservation: datetime | None
    sync_open_since: datetime | None
    ignored: int
    cache_reused: int  # answers brought up to date row by row
    cache_computed: int  # answers worked out for every node


class Engine(Ledger):
    # Templates, classes and selections that nothing uses go once this many have been added.
    SWEEP_AFTER = 2048

    def __init__(self) -> None:
        super().__init__()
        self.classes = ClassCache(self.cluster)
        self._evictables = Evictables(self.cluster)
        self._preemptor = Preemptor(self.cluster, self._evictables)
        self._parking = Parking(self.cluster, self._evictables)
        self._kept = 0
        self.last_turn: int | None = None  # its place in the queue, in the latest call of `steps`

    def configure(self, config: Config) -> None:
        if config != self.config:
            super().configure(config)
            self.classes.reset()
            self._evictables.forget()
            for key in self.cluster.waiting:
                self.cluster.refile(self.cluster.pods[key])

    @property
    def judged(self) -> Pod | None:
        """After an exception in `steps`: the waiting pod that was being worked on, if any."""
        return self.cluster.judged

    def schedule(self, bound: float = inf) -> list[Decision]:
        """Up to `bound` decisions, or more to finish a gang's."""
        made: list[Decision] = []
        for _ in self.steps(made, bound):
            pass
        return made

    def steps(self, made: list[Decision], bound: float) -> Iterator[int]:
        """`schedule` into `made`, yielding its length after each turn or other small step.

        The caller may stop at any yield. The decisions are then those of `schedule(len(made))`.
        """
        cluster = self.cluster
        cluster.judged = self.last_turn = None
        self.tidy()
        out = Announcements(self, made)
        queue, changes = cluster.queue, cluster.changes
        if self.sync:
            return
        if cluster.owed:
            yield from self._repeat(out, bound)
        while len(made) < bound:
            if queue.unfiled:
                for key in list(queue.unfiled):
                    del queue.unfiled[key]
                    self._file(cluster.pods[key])
                    yield len(made)
            cluster.judged = None
            if changes.noted:
                self._parking.wake_helped()
            if cluster.nodes.derived_bytes > self.classes.LIMIT_BYTES:
                self._drop_caches()
            turn = queue.next()
            if turn is None:
                yield from self._report(out, bound)
                break
            lane, key = turn
            cluster.judged = pod = cluster.pods[key]
            self.last_turn = pod.order
            if lane.pod_class is None:
                self._gang_turn(out, lane, pod.gang)
            else:
                self._turn(out, lane, pod, lane.pod_class)
            yield len(made)

    def explain(self, subject: Subject) -> Explanation:
        """A dry run. A pod that is already on a node is judged as if it were not."""
        cluster = self.cluster
        self.tidy()
        pod = self._to_explain(subject)
        pod_class = self.classes.class_of(pod, cluster.selections.matching(pod))
        outlook, known = Outlook(cluster, pod), cluster.pods.get(pod.key)
        with Trial(cluster.occupancy) as trial:
            if known and known.node in cluster.nodes.hosts:
                trial.remove(known, cluster.nodes.hosts[known.node])
            applicant = Applicant(cluster, pod, pod_class)
            name = pod.template.spec.scheduler_name
            refusal = "" if cluster.profile_for(name) else f'no profile has schedulerName "{name}"'
            if not (refusal or applicant.refusal or (known and known.node)):
                refusal = outlook.over_quota(pod)
            return Verdicts(applicant, outlook, refusal).explanation()

    def stats(self) -> Stats:
        cluster = self.cluster

        def earliest(times_us: list[int]) -> datetime | None:
            return EPOCH + min(times_us) * MICROSECOND if times_us else None

        return Stats(
            len(cluster.nodes.hosts),
            len(cluster.pods),
            len(cluster.waiting),
            earliest([cluster.pods[key].since_us for key in cluster.waiting]),
            earliest([p.reservation.since_us for p in cluster.reserved.values() if p.reservation]),
            earliest([self.sync.since_us] if self.sync else []),
            self.ignored,
            self.classes.reused,
            self.classes.computed,
        )

    def tidy(self) -> None:
        """Keep what is derived within bounds. Changes no decision."""
        cluster = self.cluster
        if cluster.nodes.derived_bytes > self.classes.LIMIT_BYTES:
            self._drop_caches()
        # A sweep reads every pod, so it waits for enough growth to pay for it.
        if self._derived() > 2 * self._kept + self.SWEEP_AFTER * (1 + len(cluster.pods) // 50_000):
            rules = cluster.templates.keep_only({pod.template for pod in cluster.pods.values()})
            lanes = cluster.queue.lanes.values()
            shapes = self.classes.keep_only({lane.pod_class for lane in lanes if lane.pod_class})
            used = {selection for each in rules for selection in each.selections()}
            used.update(spread.selection for shape in shapes for spread in shape.spreads)
            cluster.selections.keep_only(used)
            cluster.occupancy.drop_idle_drivers()
            self._drop_caches()
            self._kept = self._derived()

    def _derived(self) -> int:
        return (
            len(self.cluster.templates) + len(self.classes) + len(self.cluster.selections.by_query)
        )

    def _drop_caches(self) -> None:
        """What is still needed is soon worked out again."""
        self.cluster.nodes.drop_derived()
        self.classes.forget()
        self._evictables.forget()

    def _file(self, pod: Pod, alone: bool = False) -> None:
        cluster = self.cluster
        if pod.gang and cluster.gangs.gathering(pod.gang):
            cluster.queue.file(pod.key, pod.order, ("gang", pod.gang), None)
            return
        pod_class = self.classes.class_of(pod, cluster.selections.of.get(pod.key, ()))
        own: Hashable = pod.key if alone or pod.reservation or has_own_checks(pod) else None
        key = (pod_class, pod.priority, pod.policy, pod.ranked, pod.gang, own)
        lane = cluster.queue.file(pod.key, pod.order, key, pod_class)
        if len(lane.pods) > 1:
            pod_class.used = True

    def _turn(self, out: Announcements, lane: Lane, pod: Pod, pod_class: PodClass) -> None:
        cluster = self.cluster
        applicant = Applicant(cluster, pod, pod_class)
        outlook = Outlook(cluster, pod) if cluster.reserved or pod.protected else None
        refused = applicant.refusal or (outlook and pod.protected and outlook.over_quota(pod))
        if not refused and (host := choose(applicant, outlook if cluster.reserved else None)):
            out.bind(pod, host.name, applicant.volumes_on(host) if pod.claims else None)
            return
        outlook = outlook or Outlook(cluster, pod)
        obstacles = self._preemptor.obstacles = set()
        held = cluster.nodes.hosts.get(pod.reservation.node) if pod.reservation else None
        if refused or not (held and fits_in_future(applicant, held, outlook)):
            if not refused and self._preempt(out, lane, applicant, outlook):
                return
            if pod.reservation:
                out.unschedulable(pod, *self._shortfall(pod, pod_class))
                return
        self._parking.park(lane, wish_of(applicant, outlook, self._evictables, obstacles))

    def _preempt(
        self, out: Announcements, lane: Lane, applicant: Applicant, outlook: Outlook
    ) -> bool:
        """Whether the pod's turn has led to something."""
        cluster, pod = self.cluster, applicant.pod
        plan = self._preemptor.plan(applicant, outlook, allowances_now(cluster))
        if plan is None:
            return False
        # A holder sees fewer reservations, and one that was invalid at once would loop for ever.
        if not applicant.watches or fits_in_future(
            applicant, plan.host, Outlook(cluster, pod, holds=True), plan.victims
        ):
            out.preempt(pod, plan.host.name, plan.victims, plan.broken_budgets)
            return True
        if lane.key[-1] is None:  # what it sees as a holder is its own, not its lane's
            cluster.queue.remove(pod.key)
            self._file(pod, alone=True)
            return True
        self._preemptor.obstacles.add(ANYTHING)
        return False

    def _gang_turn(self, out: Announcements, lane: Lane, key: str) -> None:
        gang = GangTurn(self.cluster, self.classes, key)
        if placements := gang.placements():
            for pod, host, volumes in placements:
                out.bind(pod, host.name, volumes)
            return
        obstacles = self._preemptor.obstacles = set()
        if not (gang.holders and gang.reservations_hold()):
            plans = gang.plans(self._preemptor)
            renewed = {plan.pod.key for plan in plans}
            if given_up := [pod for pod in gang.holders if pod.key not in renewed]:
                shortfall = gang.shortfall()
                for pod in given_up:
                    out.unschedulable(pod, *shortfall)
            for plan in plans:
                out.preempt(plan.pod, plan.host.name, plan.victims, plan.broken_budgets)
            if plans or given_up:
                return
        self._parking.park(lane, gang.wish(self._evictables, obstacles))

    def _report(self, out: Announcements, bound: float) -> Iterator[int]:
        cluster = self.cluster
        shortfalls: dict[Lane, Shortfall] = {}
        for key in cluster.unreported.in_order():
            if len(out.made) >= bound:
                return
            cluster.judged = pod = cluster.pods[key]
            lane = cluster.queue.lane_of(pod.key)
            if lane not in shortfalls:
                shortfalls[lane] = self._shortfall(pod, lane.pod_class)
            out.unschedulable(pod, *shortfalls[lane])
            yield len(out.made)

    def _shortfall(self, pod: Pod, pod_class: PodClass | None) -> Shortfall:
        if pod_class is None:
            return GangTurn(self.cluster, self.classes, pod.gang).shortfall()
        applicant, outlook = Applicant(self.cluster, pod, pod_class), Outlook(self.cluster, pod)
        verdicts = Verdicts(applicant, outlook, applicant.refusal or outlook.over_quota(pod))
        return verdicts.reasons(), verdicts.summary()

    def _repeat(self, out: Announcements, bound: float) -> Iterator[int]:
        """Say again what a sync showed that the orchestrator may have missed."""
        cluster = self.cluster
        for key in cluster.owed.in_order():
            if len(out.made) >= bound:
                return
            pod = cluster.pods[key]
            if pod.node:
                out.bind(pod, pod.node, pod.settled and dict(pod.settled))
            elif pod.reservation and pod.key in cluster.reserved:
                out.preempt(pod, pod.reservation.node, remaining_victims(cluster, pod))
            yield len(out.made)

    def _to_explain(self, subject: Subject) -> Pod:
        if isinstance(subject, str):
            pod = self.cluster.pods.get(subject if "/" in subject else f"default/{subject}")
            if pod is None or pod.finished:
                raise UnknownPod(f"no unfinished pod {subject} is known; write namespace/name")
            return pod
        if not isinstance(subject, wire.Pod):
            event = parse_event(subject)
            if isinstance(event, InvalidEvent):
                raise event
            if not isinstance(event.object, wire.Pod):
                raise InvalidEvent("kind: only a Pod can be explained; give one")
            subject = event.object
        return self.lifecycle.read(subject, subject.key, self.position + 1)
