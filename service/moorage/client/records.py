"""From an event to the Kafka record that carries it, with only the fields that Moorage reads."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from moorage.client.oversize import (
    MAX_RECORD_BYTES,
    cut_to_fit,
    largest_field,
    size_of,
    with_containers_summed,
)
from moorage.client.shapes import Json
from moorage.client.trimming import trimmed_event
from moorage.wire.errors import InvalidEvent
from moorage.wire.events import IGNORED, Event, naming_fields, only, parse_event, without_nulls
from moorage.wire.objects import KINDS, Pod
from moorage.wire.salvage import placeholder

_LONGEST_KEY = 1024  # characters; only a name that is refused comes near it


class Record(NamedTuple):
    key: bytes | None
    value: bytes


def to_record(event: Mapping[str, Any] | bytes, *, check: bool = True) -> Record | None:
    """The record to produce, or None for a kind that Moorage does not read."""
    parsed = parse_event(event)
    if isinstance(parsed, Event):
        record = _record_of(parsed)
        if record is None or len(record.value) <= MAX_RECORD_BYTES:
            return record
        document = msgspec.json.decode(record.value)
    else:
        document = parsed.document or _as_document(event)
        if document is None:
            raise parsed
    # Most events never come here, since trimming plain data is far slower than decoding a struct.
    document = trimmed_event(document)
    parsed = (
        parse_event(document) if size_of(document) <= MAX_RECORD_BYTES else _too_large(document)
    )
    if isinstance(parsed, Event):
        return _record_of(parsed)
    if check or parsed.kind not in KINDS:
        raise parsed
    return Record(_key(parsed.kind, parsed.name), msgspec.json.encode(_to_reject(document)))


def _record_of(event: Event) -> Record | None:
    if event.type == IGNORED:
        return None
    subject = event.object
    return Record(_key(subject.kind, subject.key) if subject else None, msgspec.json.encode(event))


def _key(kind: str, name: str) -> bytes:
    return f"{kind}/{name}"[:_LONGEST_KEY].encode()


def _as_document(event: Mapping[str, Any] | bytes) -> Json | None:
    """An event that is too long for `parse_event` to read. None if it is no JSON object."""
    try:
        text = event if isinstance(event, bytes | str) else msgspec.json.encode(event)
        document = without_nulls(msgspec.json.decode(text))
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
    if not isinstance(document, dict):
        return None
    is_bare = "kind" in document and "object" not in document
    return only(document, "time") | {"object": document} if is_bare else document


def _too_large(document: Json) -> InvalidEvent:
    problem = f"{size_of(document):,} bytes are read of the event, past the limit of "
    problem += f"{MAX_RECORD_BYTES:,}"
    subject = document["object"]
    named = parse_event(naming_fields(subject) | {"spec": {}}) if subject else None
    if not isinstance(named, Event) or named.object is None:
        return named if isinstance(named, InvalidEvent) else InvalidEvent(f"{problem}; shorten it")
    message = f"{largest_field(document)}: {problem}; shorten this field"
    return InvalidEvent(message, named.object.kind, named.object.key, document)


def _to_reject(document: Json) -> Json:
    """The event with its fault, in a form that fits a record and lets a running pod hold room."""
    subject, fitting = document["object"], cut_to_fit(document)
    runs = subject["kind"] == "Pod" and only(subject.get("spec"), "nodeName").get("nodeName")
    if runs and not _holds_room(fitting):
        with suppress(ValueError):
            if _holds_room(summed := with_containers_summed(document)):
                return summed
    return fitting


def _holds_room(document: Json) -> bool:
    parsed = parse_event(document)
    pod = (placeholder(parsed) if isinstance(parsed, InvalidEvent) else parsed).object
    return isinstance(pod, Pod) and bool(pod.spec.node_name)
