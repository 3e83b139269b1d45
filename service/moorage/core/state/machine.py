"""The four ways in which the state changes: an event, a decision, a configuration, and time."""

from datetime import datetime
from typing import assert_never

from msgspec.structs import replace

from moorage.core.model.clock import EPOCH, microseconds, time_at, time_text
from moorage.core.model.names import same_uid
from moorage.core.pods.pod import Pod
from moorage.core.state.cluster import Cluster
from moorage.core.state.idle_claims import report_again, report_users_again
from moorage.core.state.objects import ObjectEvents
from moorage.core.state.pod_events import PodEvents
from moorage.core.state.resource_changes import follow_resource_kinds
from moorage.core.state.storage_events import StorageEvents
from moorage.core.state.sync import LIMIT_US, Sync
from moorage.core.state.timers import TimerKind
from moorage.wire import objects as wire
from moorage.wire.config import Config
from moorage.wire.decisions import Bind, Decision, Hold, Preempt, Rejected, Unschedulable
from moorage.wire.events import EXPIRED, IGNORED, REJECTED, REPORT, SYNC_CLOSES, UPSERTS, Event


class StateMachine:
    """The stored state of a pool, and its place in the log. It decides nothing.

    A leader applies its own decisions through `record`, just as recovery applies those in the
    log, so the two cannot come to different states.
    """

    def __init__(self) -> None:
        self.cluster = Cluster()
        storage_events = StorageEvents(self.cluster)
        self.pod_events = PodEvents(self.cluster, storage_events)
        self.object_events = ObjectEvents(self.cluster, self.pod_events, storage_events)
        self.position = 0  # of the last event
        self.seq = 0  # of the last decision
        self.ignored = 0
        self.sync: Sync | None = None
        self.time = EPOCH
        self.time_text = time_text(EPOCH)

    def configure(self, config: Config) -> None:
        self.cluster.configure(config)
        follow_resource_kinds(self.cluster)
        self.pod_events.review([*self.cluster.waiting, *self.cluster.held])

    def advance(self, time: datetime, early_rules: bool) -> None:
        """`early_rules` says that what follows was logged under rules 1 or 2.

        Those kept nothing of past attempts and failures, closed an idle sync with no event, freed
        no claim from its selected node, and charged a strict budget as they did any other.
        """
        self.pod_events.early_rules = early_rules
        if time <= self.time:
            return
        cluster, now_us = self.cluster, microseconds(time)
        if self.sync and not cluster.now_us:  # the sync began before any time was known
            self.sync.since_us = self.sync.active_us = now_us
        cluster.ledger.advance(now_us)
        cluster.now_us = now_us
        self.time = time_at(now_us)
        self.time_text = time_text(self.time)
        for kind, key in cluster.timers.take_due(now_us):
            match kind:
                case TimerKind.BACKOFF:
                    self.pod_events.end_backoffs(key)
                case TimerKind.FAILED_BIND:
                    cluster.suspects.forget_old(key, now_us)
                case TimerKind.MIN_RUNTIME | TimerKind.MAY_HOLD:
                    cluster.ledger.touched[key] = None
                case TimerKind.PATIENCE:
                    cluster.changes.changed_holds.add(key)
                case TimerKind.DEMAND:
                    cluster.ledger.forget_demand(key)
                case _:
                    assert_never(kind)
        if early_rules and self.sync and self.sync.active_us + LIMIT_US <= now_us:
            self._end_sync(complete=False)

    def apply(self, event: Event) -> None:
        """`Intake` has settled the event, now or when it was logged."""
        self.position += 1
        subject, now_us = event.object, self.cluster.now_us
        if journal := self.cluster.attempt_journal:
            journal.event, journal.position = event, self.position
        if self.cluster.ledger.memory.by_name and (
            type(subject) is not wire.Pod or subject.key in self.cluster.evicting
        ):
            # The event may take a marked victim from its leaf. That the leaf had one is remembered,
            # and must not depend on whether a cycle came in between.
            self.cluster.ledger.follow()
        if self.sync and event.type != "BOOKMARK":
            self.sync.note(event)
            self.sync.active_us = now_us
        if type(subject) is wire.Pod:
            old = self.cluster.pods.get(subject.key) if self.cluster.resource_claims.users else None
            if event.type in UPSERTS:
                self.pod_events.upsert(subject, self.position, event.seq)
            else:
                self._apply_to_pod(event, subject)
            if old and old.resource_claims and old.node and not old.finished:
                self._follow_claims_of(old)
        elif subject and event.type in UPSERTS:
            self.object_events.store(subject)
        elif subject and event.type == "DELETED":
            known = self.cluster.objects[subject.kind].get(subject.key)
            if known and same_uid(known.metadata.uid, subject.metadata.uid):
                self.object_events.delete(subject.kind, subject.key)
            elif isinstance(subject, wire.Node):
                self.object_events.nodes.note_absent([subject.key])
        elif isinstance(subject, wire.ResourceClaim) and event.type == REJECTED:
            self.object_events.count_rejected(subject)
        elif event.type == "SYNC_BEGIN":
            self.sync = Sync(event.kinds, since_us=now_us, active_us=now_us, id=event.id)
        elif event.type in SYNC_CLOSES:
            self._end_sync(complete=event.type == "SYNC_END")
        elif event.type == IGNORED:
            self.ignored += 1

    def record(self, decision: Decision) -> None:
        """Apply a decision, whether it was made just now or read from the log."""
        self.seq = decision.seq
        if isinstance(decision, Bind):
            self.pod_events.bind(decision)
        elif isinstance(decision, Preempt):
            self.pod_events.preempt(decision)
        elif isinstance(decision, Hold):
            self.pod_events.hold(decision)
        elif isinstance(decision, Unschedulable):
            if decision.set_aside:
                self.pod_events.set_aside(decision.pod, True)
            else:
                self.pod_events.report(decision.pod)
        elif not isinstance(decision, Rejected):
            assert_never(decision)

    def _apply_to_pod(self, event: Event, subject: wire.Pod) -> None:
        if event.type == "DELETED":
            self.pod_events.end(subject)
        elif event.type == REPORT:
            self.pod_events.take_report(subject, self.position, event.seq)
        elif event.type == EXPIRED:
            self.pod_events.expire(subject)
        elif event.type == "BIND_FAILED":
            self.pod_events.bind_failed(subject, event.seq)
        elif event.type == "PREEMPT_FAILED":
            self.pod_events.preempt_failed(subject)
        elif event.type == REJECTED and subject.spec.node_name:
            self.pod_events.count_rejected(subject, self.position, event.seq)

    def _follow_claims_of(self, old: Pod) -> None:
        new = self.cluster.pods.get(old.key)
        if not new or new.finished or not new.node or new.arrival != old.arrival:
            report_users_again(self.cluster, old.resource_claim_keys)

    def _end_sync(self, complete: bool) -> None:
        """Only a complete listing shows what is gone."""
        cluster, sync = self.cluster, self.sync
        if sync is None:
            return
        self.sync = None
        if complete:
            for kind, key in sync.unlisted(cluster):
                if kind == "Pod":
                    self.pod_events.leave_out(cluster.pods[key])
                else:
                    self.object_events.delete(kind, key)
            if sync.deletes("Node"):
                self.object_events.nodes.note_absent()
        for pod in sync.unanswered(cluster):
            cluster.put(pod, replace(pod, needs_resend=True))
        if cluster.resource_claims.users:
            report_again(cluster, sync.unplaced)
        for pod in sync.set_aside(cluster):
            self.pod_events.set_aside(pod.key, False)
