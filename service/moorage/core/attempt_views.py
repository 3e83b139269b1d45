"""Each pod's attempt as plain data: when it arrived, started and ended, and why."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec

from moorage.core.engine import Engine
from moorage.core.model.clock import time_at, time_text
from moorage.core.pods.template import Template
from moorage.core.state import attempt_journal
from moorage.core.views import Amounts, PodRecord, view_of

# Outside the core, a note is good only for `AttemptViews`.
Note = attempt_journal.Note
AttemptJournal = attempt_journal.AttemptJournal


class AttemptView(msgspec.Struct, gc=False, omit_defaults=True):
    """What one record says of an attempt. An earlier view may know an earlier arrival or start."""

    arrival_event: int
    pod: str
    namespace: str
    uid: str
    labels: dict[str, str]
    priority: int
    cpu_millis: float
    memory_bytes: float
    requests: Amounts
    failed_binds: int
    victim: bool
    queue: str | None = None
    gang: str | None = None
    node: str | None = None
    bind_seq: int | None = None
    arrived: str | None = None
    started: str | None = None
    ended: str | None = None
    end_event: int | None = None
    outcome: str | None = None
    reason: str | None = None
    evicted_by: str | None = None
    evict_seq: int | None = None


def keep_journal(engine: Engine, since: int) -> AttemptJournal:
    """The engine's journal. If it has none, one begins after that cycle."""
    cluster = engine.machine.cluster
    if cluster.attempt_journal is None:
        names, nodes = cluster.ledger.names, cluster.nodes.by_name
        cluster.attempt_journal = AttemptJournal(names, nodes, since)
    return cluster.attempt_journal


def journal_of(engine: Engine) -> AttemptJournal | None:
    return engine.machine.cluster.attempt_journal


def pod_records(engine: Engine) -> list[PodRecord | None]:
    return list(engine.machine.cluster.pods.values())


class AttemptViews:
    """For the records of one moment. It is quick to take, and can be used as the engine goes on."""

    def __init__(self, engine: Engine) -> None:
        self._name_of = engine.machine.cluster.ledger.names.copy().name_of
        self._requests: dict[Template, Amounts] = {}

    def of(self, notes: Iterable[Note], pods: Iterable[PodRecord | None]) -> Iterator[AttemptView]:
        """Oldest first: the notes, and then those of the pods whose attempts go on."""
        yield from map(self._view, notes)
        for pod in pods:
            if pod and not pod.finished:
                yield self._view(Note(pod, self._name_of(pod)))

    def _view(self, note: Note) -> AttemptView:
        pod, backoffs = note.pod, note.pod.bind_backoffs
        if (requests := self._requests.get(pod.template)) is None:
            requests = self._requests[pod.template] = view_of(pod).requests
        return AttemptView(
            arrival_event=pod.arrival,
            pod=pod.key,
            namespace=pod.namespace,
            uid=pod.uid,
            labels=pod.labels,
            priority=pod.priority,
            cpu_millis=requests.get("cpu", 0),
            memory_bytes=requests.get("memory", 0),
            requests=requests,
            failed_binds=sum(each.failures for each in backoffs.values()) if backoffs else 0,
            victim=pod.evicting,
            queue=note.queue or None,
            gang=pod.gang or None,
            node=pod.node or None,
            bind_seq=pod.bind_seq or None,
            arrived=_time(pod.since_us),
            started=_time(_start_us(pod)) if pod.node else None,
            ended=_time(note.ended_us),
            end_event=note.end_event,
            outcome=note.outcome,
            reason=note.reason or None,
            evicted_by=note.evicted_by,
            evict_seq=note.evict_seq,
        )


def _start_us(pod: PodRecord) -> int:
    """A record of rules 1 or 2 lacks it. The estimate is used only if the bind has been pruned."""
    if pod.bound_us is not None:
        return pod.bound_us
    return max(pod.since_us, pod.start_us or 0) if pod.bind_seq else pod.since_us


@lru_cache(maxsize=4096)  # the pods of a cycle share its time
def _time(time_us: int) -> str | None:
    return time_text(time_at(time_us)) if time_us else None
