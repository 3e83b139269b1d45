"""What happened to the pods of one name.

Folding the whole cluster through a pod's life could take as long as the life did. Instead the log
is searched for the name, and only what concerns it is given to an engine of its own. That engine
says what each event did, so a stale or repeated one is passed over here as it was then.
"""

from collections.abc import Iterator
from datetime import datetime

import msgspec
from msgspec.structs import fields, replace

from moorage.core.cycle import advance_to
from moorage.core.engine import Engine
from moorage.core.model.names import same_uid
from moorage.core.views import PodView, pod_view
from moorage.log.rows import FORMAT, Row, decompress
from moorage.replay.device_wording import bind_text
from moorage.replay.history import Moment
from moorage.replay.wording import clock
from moorage.wire import objects as wire
from moorage.wire.decisions import Bind, Decision, Hold, Preempt, Rejected, Unschedulable, Victim
from moorage.wire.events import EXPIRED, IGNORED, UPSERTS, Event
from moorage.wire.fields import stated
from moorage.wire.pods import PodSpec

PodDecision = Bind | Preempt | Hold | Unschedulable

_ANOTHER = Event(IGNORED)  # an event about something else, which keeps a sync from going idle
_SPEC_FIELDS = [each for each in fields(PodSpec) if each.name != "node_name"]


class StoryEntry(msgspec.Struct, rename="camel"):
    """One thing that happened. `seq` is 0 unless it was a decision."""

    type: str
    text: str
    time: datetime | None
    event: int
    seq: int
    moment: Moment  # just after it
    others: list[str] = []  # its victims, its preemptor, or the pod that its hold waits for


class Incarnation(msgspec.Struct):
    """One pod of the name, from its arrival until it is deleted or replaced."""

    arrival: int
    uid: str
    node: str = ""  # the last that it was on
    entries: list[StoryEntry] = []
    # Its own, each with the moment just before it; not those that a sync had said again.
    decisions: list[tuple[Moment, PodDecision]] = []
    evictions: list[tuple[Moment, Preempt, Victim]] = []  # of itself, with moments as above


class PodFinder:
    """Finds a pod in rows without decoding them."""

    def __init__(self, key: str) -> None:
        self.key = key
        name = msgspec.json.encode(key.partition("/")[2])
        self._needles = (b'"name":' + name, msgspec.json.encode(key))

    def may_be_in(self, row: Row, *also: bytes) -> bool:
        row.verify()
        return row.format > FORMAT or any(
            map(decompress(row.body).__contains__, self._needles + also)
        )

    def written_in(self, event: Event) -> wire.Pod | None:
        written = event.object
        return written if isinstance(written, wire.Pod) and written.key == self.key else None

    def uid_in(self, decision: Decision) -> str | None:
        """None unless the decision is about the pod, or names it as a victim."""
        if isinstance(decision, Rejected):
            return None
        if decision.pod == self.key:
            return decision.uid
        victims = decision.victims if isinstance(decision, Preempt) else ()
        return next((each.uid for each in victims if each.pod == self.key), None)


class PodHistoryBuilder:
    """Builds the incarnations of one name, when given every row after `moment` in turn.

    `engine` may be empty if the pod arrives later.
    """

    def __init__(self, finder: PodFinder, engine: Engine, moment: Moment) -> None:
        self.incarnations: list[Incarnation] = []
        self._finder, self._engine, self._moment = finder, engine, moment
        self._position = engine.position
        self._written: wire.Pod | None = None  # its last accepted version
        self._evicted_for = ""
        self._hold: Hold | None = None  # its last decision, if that was one
        self._refusals: list[StoryEntry] = []  # of a pod that has not been accepted yet
        if pod := self._pod():
            self._begin(pod)
            self._evicted_for = "another pod" if pod.state == "evicting" else ""
            where = f"on {pod.node}" if pod.node else pod.state
            self._add_entry(
                "arrived", f"was already {where} where the log begins; the rest was pruned"
            )

    def read(self, row: Row, steps: int) -> None:
        engine = self._engine
        if not (engine.is_syncing or self._finder.may_be_in(row, b'"SYNC_BEGIN"')):
            return
        cycle = row.decode().cycle
        advance_to(engine, cycle)
        rejections = {each.event: each for each in cycle.decisions if isinstance(each, Rejected)}
        for step, event in enumerate(cycle.events[:steps], 1):
            written = self._finder.written_in(event)
            if written or engine.is_syncing or event.object is None:
                self._moment = Moment(row.cycle, step)
                self._position = row.position - len(cycle.events) + step
                self._apply(event if written or event.object is None else _ANOTHER, written)
                if (rejection := rejections.get(self._position)) and written:
                    self._reject(rejection)
        self._position = row.position
        for step, decision in enumerate(cycle.decisions, len(cycle.events) + 1):
            if step <= steps and self._finder.uid_in(decision) is not None:
                self._moment = Moment(row.cycle, step)
                self._decide(decision)

    def _pod(self) -> PodView | None:
        return pod_view(self._engine, self._finder.key)

    def _apply(self, event: Event, written: wire.Pod | None) -> None:
        before = self._pod()
        self._engine.apply(event, self._position)
        after = self._pod()
        if before and not (after and after.arrival == before.arrival):
            self._add_entry("gone", self._how_it_went(event, after))
            before = None
        if not (after and written and same_uid(after.uid, written.metadata.uid)):
            return
        if not before:
            self._begin(after)
            self._add_entry("arrived", _arrival(written, after))
        elif before.state != "finished":
            for kind, text in self._changes(event, written, before, after):
                self._add_entry(kind, text)
        if after.state == "finished" and not (before and before.state == "finished"):
            phase = written.status and written.status.phase
            self._add_entry("finished", f"ended in phase {phase}{_why(event)}")
        incarnation = self.incarnations[-1]
        incarnation.uid, incarnation.node = after.uid, after.node
        if event.type in UPSERTS and after.state != "finished":
            self._written = written

    def _how_it_went(self, event: Event, successor: PodView | None) -> str:
        if successor:
            return f"was replaced by a pod of the same name, with uid {successor.uid}"
        if event.type == "SYNC_END":
            return "was dropped, as a sync did not list it"
        if event.type == EXPIRED:
            return "was dropped, as the oldest of the finished pods that nobody had deleted"
        if self._evicted_for:
            return f"was deleted, making room for {self._evicted_for}{_why(event)}"
        return f"was deleted{_why(event)}"

    def _changes(
        self, event: Event, written: wire.Pod, before: PodView, after: PodView
    ) -> Iterator[tuple[str, str]]:
        why = _why(event)
        if before.node != after.node:
            self._evicted_for, self._hold = "", None
            if after.node:
                yield "moved", f"was put on {after.node} by the orchestrator"
            else:
                yield "failed", f"could not start on {before.node}, and waits again{why}"
        if event.type == "PREEMPT_FAILED" and self._evicted_for:
            self._evicted_for = ""
            yield "spared", f"was not stopped after all{why}"
        if event.type in UPSERTS and (last := self._written):
            changed = ["labels"] if before.labels != after.labels else []
            changed += [
                each.encode_name
                for each in _SPEC_FIELDS
                if getattr(last.spec, each.name) != getattr(written.spec, each.name)
            ]
            if changed:
                yield "changed", f"changed its {', '.join(changed)}"
            if written.metadata.deletion_timestamp and not last.metadata.deletion_timestamp:
                yield "stopping", "began to shut down"

    def _decide(self, decision: Decision) -> None:
        pod = self._pod()
        if not pod or isinstance(decision, Rejected):  # an earlier pod, older than the first row
            return
        incarnation = self.incarnations[-1]
        before = Moment(self._moment.cycle, self._moment.steps - 1)
        if isinstance(decision, Preempt) and decision.pod != pod.pod:
            self._evicted_for = decision.pod
            victim = next(each for each in decision.victims if each.pod == pod.pod)
            incarnation.evictions.append((before, decision, victim))
            self._add_entry("evicted", _eviction(victim, decision), decision.seq, [decision.pod])
            return
        kind, text, others = _describe(decision, self._hold)
        self._hold = decision if isinstance(decision, Hold) else None
        if pod.node:
            text = f"had its bind to {pod.node} said again, after a sync"
        else:
            incarnation.decisions.append((before, decision))
        self._add_entry(kind, text, decision.seq, others)
        if isinstance(decision, Bind):
            incarnation.node = decision.node
            # Its claims are not known here, and nor need it be what is numbered.
            self._engine.record(replace(decision, volumes=None, devices=None, claims=None))

    def _reject(self, rejection: Rejected) -> None:
        text = f"had an event rejected ({rejection.source}): {rejection.message}"
        entries = self.incarnations[-1].entries if self._pod() else self._refusals
        entries.append(self._entry("rejected", text, rejection.seq, []))

    def _begin(self, pod: PodView) -> None:
        self.incarnations.append(Incarnation(pod.arrival, pod.uid, pod.node, self._refusals))
        self._written, self._evicted_for, self._refusals = None, "", []
        self._hold = None

    def _add_entry(
        self, kind: str, text: str, seq: int = 0, others: list[str] | None = None
    ) -> None:
        self.incarnations[-1].entries.append(self._entry(kind, text, seq, others or []))

    def _entry(self, kind: str, text: str, seq: int, others: list[str]) -> StoryEntry:
        engine = self._engine
        return StoryEntry(
            type=kind,
            text=text,
            time=stated(engine.time),
            event=self._position,
            seq=seq,
            moment=self._moment,
            others=others,
        )


def _why(event: Event) -> str:
    return f": {event.reason}" if event.reason else ""


def _describe(decision: PodDecision, hold: Hold | None) -> tuple[str, str, list[str]]:
    """The kind of entry, its text, and the pods that it names. `hold` is the one that it had."""
    if isinstance(decision, Unschedulable):
        action = f"lost its hold on {hold.node}" if hold else "had to wait"
        if decision.deallocate:
            action += f", and asked that claim {decision.deallocate} be deallocated"
        return "waiting", f"{action}: {decision.message}", []
    if isinstance(decision, Hold):
        last = [decision.last_to_end] if decision.last_to_end else []
        if hold and (hold.node, hold.until) == (decision.node, decision.until):
            return "holding", f"had its hold on {decision.node} said again, after a sync", []
        return "holding", f"took a hold on {decision.node}, {_expectation(decision)}", last
    if isinstance(decision, Preempt):
        victims = [each.pod for each in decision.victims]
        return "preempted", f"{_preemption(decision)}: {decision.message}", victims
    claims = (decision.volumes or {}).items()
    settled = "".join(f", claim {claim} to {volume or 'a new volume'}" for claim, volume in claims)
    return "bound", f"was bound to {decision.node}{settled}{bind_text(decision)}", []


def _expectation(hold: Hold) -> str:
    if not hold.until:
        return f"behind {hold.last_to_end or 'a pod'}, which states no run time"
    behind = f", once {hold.last_to_end} has ended" if hold.last_to_end else ""
    return f"to start by {clock(datetime.fromisoformat(hold.until))}{behind}"


def _preemption(decision: Preempt) -> str:
    by_node: dict[str, list[str]] = {}
    for each in decision.victims:
        by_node.setdefault(each.node or decision.node, []).append(each.pod)
    groups = " and ".join(f"{', '.join(pods)} on {node}" for node, pods in by_node.items())
    if list(by_node) == [decision.node]:
        return f"preempted {groups}"
    return f"reserved {decision.node}" + (f", preempting {groups}" if groups else "")


def _eviction(victim: Victim, decision: Preempt) -> str:
    action = "was named a victim of"
    if is_reclaimed(victim, decision):
        action = "was borrowing, and its room was reclaimed by"
    whose = f" of queue {decision.queue}" if decision.queue else ""
    return f"{action} {decision.pod}{whose}: {decision.message}"


def is_reclaimed(victim: Victim, decision: Preempt) -> bool:
    """A queued pod outranks one of another queue only if that is borrowing."""
    return bool(decision.queue) and victim.queue not in ("", decision.queue)


def _arrival(written: wire.Pod, pod: PodView) -> str:
    if pod.node:
        return f"arrived, already on {pod.node}"
    gates = ", ".join(gate.name for gate in written.spec.scheduling_gates)
    return f"arrived, with schedulingGates {gates}" if gates else "arrived"
