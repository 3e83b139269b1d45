"""The durable state, and the only two ways in which it changes: an event, or a decision."""

from datetime import datetime

from msgspec.structs import replace

from moorage.core.catalogue import Catalogue
from moorage.core.cluster import Cluster
from moorage.core.lifecycle import EPOCH, MICROSECOND, Lifecycle, microseconds, same_uid
from moorage.core.sync import IDLE_LIMIT_US, Sync
from moorage.wire import objects as wire
from moorage.wire.config import Config
from moorage.wire.decisions import Bind, Decision, Preempt, Unschedulable
from moorage.wire.errors import InvalidEvent
from moorage.wire.events import IGNORED, REJECTED, UPSERTS, Event


def _stamp(time: datetime) -> str:
    return time.isoformat().replace("+00:00", "Z")


class Ledger:
    def __init__(self) -> None:
        self.cluster = Cluster()
        self.lifecycle = Lifecycle(self.cluster)
        self.catalogue = Catalogue(self.cluster, self.lifecycle)
        self.position = 0  # of the last input
        self.seq = 0  # of the last decision
        self.ignored = 0
        self.sync: Sync | None = None
        self.time = EPOCH
        self.time_text = _stamp(EPOCH)

    @property
    def config(self) -> Config:
        return self.cluster.config

    @property
    def deadline(self) -> datetime | None:
        """When time alone may next change something."""
        due = [self.cluster.timers[0][0]] if self.cluster.timers else []
        due += [self.sync.active_us + IDLE_LIMIT_US] if self.sync else []
        return EPOCH + min(due) * MICROSECOND if due else None

    def configure(self, config: Config) -> None:
        self.cluster.config = config
        self.cluster.profiles = {each.scheduler_name: each for each in config.profiles}
        self.lifecycle.review(lambda pod: not pod.node)

    def advance(self, time: datetime) -> None:
        if time <= self.time:
            return
        cluster, now_us = self.cluster, microseconds(time)
        if self.sync and not cluster.now_us:  # it began before anyone had said what time it is
            self.sync.since_us = self.sync.active_us = now_us
        cluster.now_us = now_us
        self.time = EPOCH + now_us * MICROSECOND
        self.time_text = _stamp(self.time)
        self.lifecycle.end_backoffs()
        if self.sync and now_us >= self.sync.active_us + IDLE_LIMIT_US:
            self.sync.spoiled = True
            self._end_sync(self.sync)

    def check(self, event: Event) -> None:
        """Refuse an event that is well formed but has no place here, before anything changes."""
        if event.type == "SYNC_END" and self.sync is None:
            raise InvalidEvent("SYNC_END: no sync is open; send SYNC_BEGIN and the listing again")
        if isinstance(event.object, wire.Node) and event.type in UPSERTS:
            self.catalogue.check_resources(event.object)

    def apply(self, event: Event) -> None:
        """The caller has run `check`, and `advance` to the event's own `time`."""
        self.position += 1
        subject = event.object
        if self.sync and event.type != "BOOKMARK":
            self._note_in_sync(self.sync, event)
        if isinstance(subject, wire.Pod):
            if event.type in UPSERTS:
                self.lifecycle.upsert(subject, self.position, event.seq)
            else:
                self._apply_to_pod(event, subject)
        elif subject and event.type in UPSERTS:
            self.catalogue.store(subject)
        elif subject and event.type == "DELETED":
            known = self.cluster.objects[subject.kind].get(subject.key)
            if known and same_uid(known.metadata.uid, subject.metadata.uid):
                self.catalogue.delete(subject.kind, subject.key)
        elif event.type == "SYNC_BEGIN":
            self.sync = Sync(event.kinds, self.cluster.now_us, self.cluster.now_us)
        elif event.type == "SYNC_END" and self.sync:
            self._end_sync(self.sync)
        elif event.type == IGNORED:
            self.ignored += 1

    def record(self, decision: Decision) -> None:
        """Apply a decision, whether it was made just now or read from the log."""
        self.seq = decision.seq
        if isinstance(decision, Bind):
            self.lifecycle.bind(decision)
        elif isinstance(decision, Preempt):
            self.lifecycle.preempt(decision)
        elif isinstance(decision, Unschedulable) and decision.set_aside:
            self.lifecycle.set_aside(decision.pod, True)
        elif isinstance(decision, Unschedulable):
            self.lifecycle.report(decision.pod)

    def _apply_to_pod(self, event: Event, subject: wire.Pod) -> None:
        if event.type == "DELETED":
            if pod := self.lifecycle.find(subject):
                self.lifecycle.delete(pod)
        elif event.type == "BIND_FAILED":
            self.lifecycle.bind_failed(subject, event.seq)
        elif event.type == "PREEMPT_FAILED":
            self.lifecycle.preempt_failed(subject)
        elif event.type == REJECTED and subject.spec.node_name:
            self.lifecycle.hold_room(subject, self.position, event.seq)

    def _note_in_sync(self, sync: Sync, event: Event) -> None:
        sync.active_us = self.cluster.now_us
        subject = event.object
        if subject is None:
            sync.spoiled |= event.type == REJECTED
        elif event.type in (*UPSERTS, REJECTED):
            sync.listed.setdefault(subject.kind, set()).add(subject.key)
            if isinstance(subject, wire.Pod):
                if subject.spec.node_name:
                    sync.unplaced.discard(subject.key)
                elif event.type != REJECTED:
                    sync.unplaced.add(subject.key)

    def _end_sync(self, sync: Sync) -> None:
        cluster, self.sync = self.cluster, None
        for kind, key in sync.unlisted(cluster):
            if kind == "Pod":
                self.lifecycle.delete(cluster.pods[key])
            else:
                self.catalogue.delete(kind, key)
        for pod in sync.unanswered(cluster):
            cluster.put(pod, replace(pod, owed=True))
        for pod in sync.set_aside(cluster):
            self.lifecycle.set_aside(pod.key, False)
