"""Settling what new input means, before it is logged.

Producers send records late, twice, or with only what they know. Whatever is refused, filled in or
closed because of that is decided here, and the log holds the outcome. So applying a log takes none
of these rules, and one from a release that lacked them gives the state that it always gave.
"""

from itertools import islice

import msgspec

from moorage.core.model.names import same_uid
from moorage.core.pods.pod import Pod
from moorage.core.state.device_numbers import problem_with_devices
from moorage.core.state.machine import StateMachine
from moorage.core.state.pod_reader import read_pod
from moorage.wire import objects as wire
from moorage.wire.errors import ENDED_ATTEMPT, InvalidEvent
from moorage.wire.events import EXPIRED, IGNORED, REJECTED, REPORT, SYNC_CLOSES, UPSERTS, Event
from moorage.wire.fields import quoted
from moorage.wire.pods import FINAL_PHASES, PodSpec, PodStatus

# An old log may hold far more finished pods than are kept now, and they must not all go at once.
_MOST_EXPIRED_AT_ONCE = 16


class Intake:
    """It reads the state, and changes nothing."""

    def __init__(self, machine: StateMachine) -> None:
        self._machine, self._cluster = machine, machine.cluster

    def settle(self, event: Event) -> list[Event]:
        """What to log for an event. Raises if it is well formed, but has no place here."""
        subject = event.object
        if type(subject) is wire.Pod:
            settled = self._settle_pod(event, subject)
            if self._cluster.nodes.kinds.numbered and settled[-1].type in UPSERTS:
                self._check_devices(event, subject)
            return settled
        if type(subject) is wire.Node and event.type in UPSERTS:
            self._machine.object_events.nodes.check_resources(subject)
        elif event.type in SYNC_CLOSES:
            self._check_open(event)
        return [event]

    def overdue_sync(self) -> list[Event]:
        sync = self._machine.sync
        if sync is None or self._cluster.now_us < sync.deadline_us:
            return []
        return [Event("SYNC_ABORT", id=sync.id, reason="it was open for 5 minutes")]

    def expired_pods(self) -> list[Event]:
        past = self._cluster.past_attempts
        excess = len(past.finished) - past.MOST_FINISHED
        if excess <= 0:
            return []
        oldest = islice(past.finished.in_order(), min(excess, _MOST_EXPIRED_AT_ONCE))
        return [Event(EXPIRED, object=self._cluster.pods[key].identity()) for key in oldest]

    def _check_open(self, event: Event) -> None:
        sync = self._machine.sync
        if sync and sync.id == event.id:
            return
        problem = f"the open sync has the id {quoted(sync.id)}" if sync else "no sync is open"
        remedy = "send SYNC_BEGIN and the listing again"
        if event.type == "SYNC_ABORT":
            remedy = "this one has closed already, so do nothing"
        raise InvalidEvent(f"{problem}; {remedy}", event.type, event.id)

    def _check_devices(self, event: Event, written: wire.Pod) -> None:
        cluster, known = self._cluster, self._machine.pod_events.find(written)
        pod = read_pod(cluster, written, written.key, self._machine.position + 1, known)
        if not pod.finished and (problem := problem_with_devices(cluster, pod)):
            raise InvalidEvent(problem, written.kind, written.key, msgspec.to_builtins(event))

    def _settle_pod(self, event: Event, written: wire.Pod) -> list[Event]:
        key, uid = written.key, written.metadata.uid
        known = self._cluster.pods.get(key)
        if not (known and known.uid == uid) and self._cluster.past_attempts.has_ended(key, uid):
            if event.type in UPSERTS:
                raise _attempt_is_over(written, "has ended")
            return _passed_over(event, written)
        is_update = event.type in UPSERTS or (event.type == REJECTED and written.spec.node_name)
        if is_update and known and same_uid(known.uid, uid):
            return _settle_update(event, written, known)
        if written.status and is_update and _says_only_that_it_runs(written):
            return _passed_over(event, written)  # or a pod that asks for nothing would be bound
        return [event]


def _settle_update(event: Event, written: wire.Pod, known: Pod) -> list[Event]:
    spec, phase = written.spec, written.status.phase if written.status else ""
    has_run = bool(spec.node_name) or phase in FINAL_PHASES
    if known.finished and not has_run and known.uid and written.metadata.uid:
        raise _attempt_is_over(written, "has finished")
    is_elsewhere = known.node and spec.node_name not in ("", known.node)
    if phase == "Failed" and is_elsewhere and known.supersedes(event.seq):
        return _passed_over(event, written)
    # Read as the whole pod, any bare phase would free the room that the pod takes.
    would_shrink = phase and not known.finished and _has_size(known.template.spec)
    if not _has_size(spec) and (has_run or would_shrink or _says_only_that_it_runs(written)):
        meta, notes = wire.identity(written).metadata, written.metadata.annotations
        if notes and notes.devices:
            meta.annotations = wire.Annotations(devices=notes.devices)
        told = wire.Pod(
            metadata=meta,
            spec=PodSpec(node_name=spec.node_name),
            status=PodStatus(phase) if phase else None,
        )
        return [Event(REPORT, event.time, event.seq, event.reason, object=told)]
    if known.finished and not has_run:
        return [Event("DELETED", reason="it was submitted again", object=known.identity()), event]
    return [event]


def _has_size(spec: PodSpec) -> bool:
    return bool(spec.containers) or spec.resources is not None


def _says_only_that_it_runs(written: wire.Pod) -> bool:
    runs = written.status is not None and written.status.phase in ("Running", "Unknown")
    return runs and not (written.spec.node_name or _has_size(written.spec))


def _passed_over(event: Event, written: wire.Pod) -> list[Event]:
    kept = REJECTED if event.type == REJECTED else IGNORED
    return [Event(kept, event.time, object=wire.identity(written))]


def _attempt_is_over(written: wire.Pod, how: str) -> InvalidEvent:
    meta = written.metadata
    named = {"name": meta.name, "namespace": meta.namespace, "uid": meta.uid}
    return InvalidEvent(
        f"{ENDED_ATTEMPT} {quoted(meta.uid)} {how}; each attempt needs a uid of its own",
        written.kind,
        written.key,
        {"object": {"kind": written.kind, "metadata": named}},
    )
