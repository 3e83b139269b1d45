"""What happened to the pods of one name. See `excerpt` for how the log is read."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
from msgspec.structs import fields, replace

from moorage.core.engine import Engine
from moorage.core.inventory import node_object
from moorage.core.model.names import same_uid
from moorage.core.views import PodView, pod_view
from moorage.log.rows import Row
from moorage.replay.device_wording import bind_text
from moorage.replay.effects import how_it_ended, how_it_went, why
from moorage.replay.excerpt import cycle_to_read, events_to_apply, needle, rejections_in
from moorage.replay.history import Moment
from moorage.replay.wording import clock
from moorage.wire import objects as wire
from moorage.wire.config import Config
from moorage.wire.decisions import Bind, Decision, Hold, Preempt, Rejected, Unschedulable, Victim
from moorage.wire.events import UPSERTS, Event
from moorage.wire.fields import stated
from moorage.wire.pods import PodSpec

PodDecision = Bind | Preempt | Hold | Unschedulable

_CONFIG = b'"config":'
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
    uids: dict[str, str] = {}  # of those, where they are known
    nodes: list[str] = []  # that it names
    reason: str = ""  # the event's own


class Incarnation(msgspec.Struct):
    """One pod of the name, from its arrival until it is deleted or replaced."""

    arrival: int
    uid: str
    node: str = ""  # the last that it was on
    entries: list[StoryEntry] = []
    # Its own, each with the moment just before it; not those that a sync had said again.
    decisions: list[tuple[Moment, PodDecision]] = []
    evictions: list[tuple[Moment, Preempt, Victim]] = []  # of itself, with moments as above

    @property
    def arrived(self) -> StoryEntry:
        return next(entry for entry in self.entries if entry.type == "arrived")


class PodFinder:
    """Finds a pod in rows without decoding them."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.needles = (needle("name", key.partition("/")[2]), msgspec.json.encode(key))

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
        self.configs: list[tuple[Row, Config]] = []  # as logged, whether or not they were new
        self._finder, self._engine, self._moment = finder, engine, moment
        self._position = engine.position
        self._written: wire.Pod | None = None  # its last accepted version
        self._evicted_for = self._reason = ""
        self._hold: Hold | None = None  # its last decision, if that was one
        self._refusals: list[StoryEntry] = []  # of a pod that has not been accepted yet
        if pod := self._pod():
            self._begin(pod)
            self._evicted_for = "another pod" if pod.state == "evicting" else ""
            where = f"on {pod.node}" if pod.node else pod.state
            text = f"was already {where} where the log begins; the rest was pruned"
            self._add_entry("arrived", text, pod.node)

    def read(self, row: Row, steps: int) -> None:
        engine, node = self._engine, self.incarnations[-1].node if self.incarnations else ""
        needles = (*self._finder.needles, _CONFIG, *([needle("name", node)] if node else []))
        if not (cycle := cycle_to_read(engine, row, needles)):
            return
        if cycle.config:
            self.configs.append((row, cycle.config))
        rejections = rejections_in(cycle)
        for event, moment, position in events_to_apply(engine, row, cycle, steps, self._concerns):
            self._moment, self._position, self._reason = moment, position, event.reason
            written = self._finder.written_in(event)
            self._apply(event, written)
            if (rejection := rejections.get(position)) and written:
                self._reject(rejection)
        self._position, self._reason = row.position, ""
        for step, decision in enumerate(cycle.decisions, len(cycle.events) + 1):
            if step <= steps and self._finder.uid_in(decision) is not None:
                self._moment = Moment(row.cycle, step)
                self._decide(decision)

    def _pod(self) -> PodView | None:
        return pod_view(self._engine, self._finder.key)

    def _concerns(self, event: Event) -> bool:
        if isinstance(event.object, wire.Node):
            return bool(self.incarnations) and event.object.key == self.incarnations[-1].node
        return self._finder.written_in(event) is not None

    def _apply(self, event: Event, written: wire.Pod | None) -> None:
        before = self._pod()
        node = before.node if before and before.state != "finished" else ""
        had_node = node_object(self._engine, node) is not None
        self._engine.apply(event, self._position)
        after = self._pod()
        if had_node and not node_object(self._engine, node):
            self._add_entry(
                "nodeDeleted", f"lost its node {node}, which {how_it_went(event)}", node
            )
        elif node_object(self._engine, node) and not had_node:
            self._add_entry("nodeAdded", f"got its node {node} back", node)
        if before and not (after and after.arrival == before.arrival):
            self._add_end("gone", how_it_went(event, after))
            before = None
        if not (after and written and same_uid(after.uid, written.metadata.uid)):
            return
        if not before:
            self._begin(after)
            self._add_entry("arrived", _arrival(written, after), after.node)
        elif before.state != "finished":
            for kind, text in self._changes(event, written, before, after):
                self._add_entry(kind, text, "" if kind == "changed" else after.node or before.node)
        if after.state == "finished" and not (before and before.state == "finished"):
            self._add_end("finished", how_it_ended(event))
        if after.node and not (before and before.node == after.node):
            self._assume_node(after.node)
        incarnation = self.incarnations[-1]
        incarnation.uid, incarnation.node = after.uid, after.node
        if event.type in UPSERTS and after.state != "finished":
            self._written = written

    def _add_end(self, kind: str, text: str) -> None:
        """The preemptor may have gone elsewhere since, so no room need have been made for it."""
        if not self._evicted_for:
            self._add_entry(kind, text)
            return
        entry = self._add_entry(kind, f"{text}; it had been named a victim of {self._evicted_for}")
        for _, decision, _ in self.incarnations[-1].evictions[-1:]:
            entry.others, entry.uids = [decision.pod], {decision.pod: decision.uid}
        self._evicted_for = ""

    def _assume_node(self, name: str) -> None:
        """Its earlier events were not read. So that it was there to be lost is only a guess."""
        if not node_object(self._engine, name):
            node = wire.Node(metadata=wire.Metadata(name))
            self._engine.apply(Event("ADDED", object=node), self._position)

    def _changes(
        self, event: Event, written: wire.Pod, before: PodView, after: PodView
    ) -> Iterator[tuple[str, str]]:
        if before.node != after.node:
            self._evicted_for, self._hold = "", None
            if after.node:
                yield "moved", f"was put on {after.node} by the orchestrator"
            else:
                yield "failed", f"could not start on {before.node}, and waits again{why(event)}"
        if event.type == "PREEMPT_FAILED" and self._evicted_for:
            self._evicted_for = ""
            yield "spared", f"was not stopped after all{why(event)}"
        if event.type in UPSERTS and (last := self._written):
            changed = [n for n in ("labels", "gang") if getattr(before, n) != getattr(after, n)]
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
            entry = self._add_entry("evicted", _eviction(victim, decision), decision.node)
            entry.seq, entry.others = decision.seq, [decision.pod]
            entry.uids = {decision.pod: decision.uid}
            return
        kind, text, others = _describe(decision, self._hold)
        self._hold = decision if isinstance(decision, Hold) else None
        if pod.node:
            text = f"had its bind to {pod.node} said again, after a sync"
        else:
            incarnation.decisions.append((before, decision))
        entry = self._add_entry(kind, text, getattr(decision, "node", ""))
        entry.seq, entry.others = decision.seq, others
        if isinstance(decision, Preempt):
            entry.uids = {each.pod: each.uid for each in decision.victims}
            entry.nodes += sorted({each.node for each in decision.victims} - {"", decision.node})
        if isinstance(decision, Bind):
            incarnation.node = decision.node
            if not pod.node:
                self._assume_node(decision.node)
            # Its claims are not known here, and nor need it be what is numbered.
            self._engine.record(replace(decision, volumes=None, devices=None, claims=None))

    def _reject(self, rejection: Rejected) -> None:
        text = f"had an event rejected ({rejection.source}): {rejection.message}"
        entries = self.incarnations[-1].entries if self._pod() else self._refusals
        entries.append(self._entry("rejected", text, rejection.seq))

    def _begin(self, pod: PodView) -> None:
        self.incarnations.append(Incarnation(pod.arrival, pod.uid, pod.node, self._refusals))
        self._written, self._evicted_for, self._refusals = None, "", []
        self._hold = None

    def _add_entry(self, kind: str, text: str, node: str = "") -> StoryEntry:
        entry = self._entry(kind, text)
        entry.nodes = [node] if node else []
        self.incarnations[-1].entries.append(entry)
        return entry

    def _entry(self, kind: str, text: str, seq: int = 0) -> StoryEntry:
        time = stated(self._engine.time)
        return StoryEntry(kind, text, time, self._position, seq, self._moment, reason=self._reason)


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
