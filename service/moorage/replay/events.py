"""The inputs in a log, as `get events` lists them."""

from collections.abc import AsyncIterator, Iterable
from datetime import datetime

import msgspec

from moorage.core.engine import Engine
from moorage.core.inventory import node_named_by, node_object, pods_on
from moorage.core.model.names import same_uid
from moorage.core.views import PodView
from moorage.log.rows import Entry, Row
from moorage.replay.effects import Subject, subject_of
from moorage.replay.excerpt import rejections_in
from moorage.replay.history import History, Step
from moorage.replay.listing import Filter
from moorage.wire import objects as wire
from moorage.wire.decisions import Rejected
from moorage.wire.errors import MoorageError
from moorage.wire.events import EXPIRED, IGNORED, INPUT_TYPES, REJECTED, REPORT, UPSERTS, Event
from moorage.wire.fields import quoted, stated

TYPES = (*INPUT_TYPES, REPORT, REJECTED, IGNORED, EXPIRED)
_BATCH = 1000


class LoggedEvent(msgspec.Struct, rename="camel", gc=False):
    event: int  # its position, as a decision's `event` gives it
    time: datetime | None  # of the cycle that took it
    type: str
    kind: str
    name: str
    uid: str
    node: str
    reason: str  # its own, or why it was rejected
    source: str  # of a rejected one
    seq: int  # of the bind that it answers
    id: str  # of a sync
    kinds: tuple[str, ...]  # that a sync lists
    stated_time: datetime | None  # its own `time`
    produced: datetime | None  # by Kafka's timestamp, if it was read late
    object: wire.AnyObject | None


def types_named(names: Iterable[str]) -> frozenset[str]:
    """In any case."""
    return _named("--type", names, {each.lower(): each for each in TYPES})


def kinds_named(names: Iterable[str], *also: str) -> frozenset[str]:
    """In any case, and in the plural too."""
    kinds = sorted((*wire.KINDS, *also))
    known = {kind.lower() + ending: kind for kind in kinds for ending in ("", "s", "es")}
    return _named("--kind", names, known)


def _named(flag: str, lists: Iterable[str], known: dict[str, str]) -> frozenset[str]:
    names = [name.strip() for each in lists for name in each.split(",")]
    for name in names:
        if name.lower() not in known:
            choices = ", ".join(dict.fromkeys(known.values()))
            raise MoorageError(f"{flag} is {quoted(name)}; write one of {choices}")
    return frozenset(known[name.lower()] for name in names)


async def list_events(history: History, wanted: Filter) -> AsyncIterator[list[LoggedEvent]]:
    """In batches, and in whole cycles from `since`."""
    batch = []
    async for each in (_by_state if _needs_state(wanted) else _as_written)(history, wanted):
        batch.append(each)
        if len(batch) == _BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def _needs_state(wanted: Filter) -> bool:
    """A deletion names neither its object's node nor its labels."""
    names_its_node = wanted.kinds == {"Node"} or wanted.types == {"BIND_FAILED"}
    return wanted.selector is not None or (wanted.node is not None and not names_its_node)


async def _as_written(history: History, wanted: Filter) -> AsyncIterator[LoggedEvent]:
    after, at = await history.before(wanted.since), wanted.at
    needles = [f'"{each}"'.encode() for each in wanted.types or wanted.kinds]
    async for row in history.rows(after.cycle, at.cycle, "reading"):
        if needles and not row.may_have(needles):
            continue
        entry = row.decode()
        rejections = rejections_in(entry.cycle)
        for step, event in enumerate(entry.cycle.events[: at.steps_in(row.cycle)], 1):
            if not wanted.types or event.type in wanted.types:
                logged = _logged(event, step, row, entry, rejections)
                if _is_of_kind(wanted, logged) and wanted.node in (None, logged.node):
                    yield logged


async def _by_state(history: History, wanted: Filter) -> AsyncIterator[LoggedEvent]:
    after, rejections = await history.before(wanted.since), dict[int, Rejected]()
    async for step in history.steps(after, wanted.at, "reading"):
        event = step.item
        if event is None:
            rejections = rejections_in(step.entry.cycle)
        if not isinstance(event, Event) or (wanted.types and event.type not in wanted.types):
            continue
        logged = _logged(event, step.moment.steps, step.row, step.entry, rejections)
        if not _is_of_kind(wanted, logged):
            continue
        known = _known(step.engine, event)
        was_on = known.node if isinstance(known, PodView) else node_named_by(known)
        logged.node = logged.node or was_on
        if event.type == "SYNC_END" and wanted.node and _takes_from(step, wanted.node):
            logged.node = wanted.node
        if wanted.node in (None, logged.node, was_on) and _is_selected(wanted, known, event):
            yield logged


def _known(engine: Engine, event: Event) -> Subject:
    """None also if another object has the name now."""
    if not (event.object and (known := subject_of(engine, event))):
        return None
    uid = known.uid if isinstance(known, PodView) else known.metadata.uid
    return known if same_uid(uid, event.object.metadata.uid) else None


def _takes_from(step: Step, node: str) -> bool:
    """Whether the end of a sync drops the node, or a pod of it."""
    before = node_object(step.engine, node), set(pods_on(step.engine, node))
    step.take()
    return before != (node_object(step.engine, node), set(pods_on(step.engine, node)))


def _is_of_kind(wanted: Filter, logged: LoggedEvent) -> bool:
    return not wanted.kinds or logged.kind in wanted.kinds


def _is_selected(wanted: Filter, known: Subject, event: Event) -> bool:
    """By the labels that the event gives, or by those that the object had."""
    if wanted.selector is None:
        return True
    labels = [event.object.metadata.labels] if event.object and event.type in UPSERTS else []
    if known:
        labels.append(known.labels if isinstance(known, PodView) else known.metadata.labels)
    return any(map(wanted.selector.matches, labels))


def _logged(
    event: Event, step: int, row: Row, entry: Entry, rejections: dict[int, Rejected]
) -> LoggedEvent:
    position, written = row.position - len(entry.cycle.events) + step, event.object
    kind, name, reason, source = "", "", event.reason, ""
    if written:
        kind, name = written.kind, written.key
    elif event.type == IGNORED and event.kinds:
        kind = event.kinds[0]
    if event.type == REJECTED and (rejection := rejections.get(position)):
        kind, name = kind or rejection.kind, name or rejection.name
        reason, source = rejection.message, rejection.source
    elif event.type == IGNORED:
        reason = "its attempt is over, or unknown" if written else "its kind is not read"
    return LoggedEvent(
        event=position,
        time=stated(entry.cycle.time),
        type=event.type,
        kind=kind,
        name=name,
        uid=written.metadata.uid if written else "",
        node=name if kind == "Node" else node_named_by(written),
        reason=reason,
        source=source,
        seq=event.seq,
        id=event.id,
        kinds=() if event.type == IGNORED else event.kinds,
        stated_time=event.time,
        produced=entry.produced_at(step),
        object=written,
    )
