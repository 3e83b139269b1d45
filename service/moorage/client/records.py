"""From an event to the Kafka record that carries it, with only the fields that Moorage reads."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from moorage.wire.errors import InvalidEvent
from moorage.wire.events import IGNORED, Event, parse_event
from moorage.wire.fields import Amounts
from moorage.wire.mistakes import MISPLACED, snake_case, type_of
from moorage.wire.objects import KINDS
from moorage.wire.pods import PodSpec


class Record(NamedTuple):
    key: bytes | None
    value: bytes


def to_record(event: Mapping[str, Any] | bytes, *, check: bool = True) -> Record | None:
    """The record to produce, or None for a kind that Moorage does not read."""
    parsed = parse_event(event)
    if isinstance(parsed, InvalidEvent):
        if check or parsed.kind not in KINDS:
            raise parsed
        return Record(_key(parsed.kind, parsed.name), msgspec.json.encode(_trim_refused(parsed)))
    if parsed.type == IGNORED:
        return None
    subject = parsed.object
    return Record(_key(subject.kind, subject.key) if subject else None, msgspec.json.encode(parsed))


def _key(kind: str, name: str) -> bytes:
    return f"{kind}/{name}".encode()


def _trim_refused(error: InvalidEvent) -> dict[str, Any]:
    """The event with its fault, for Moorage to reject, but still without `env` and the like."""
    subject = _trim(error.document["object"], type_of(error.kind))
    envelope: dict[str, Any] = _trim(error.document | {"object": None}, inspect.type_info(Event))
    return envelope | {"object": {"kind": error.kind} | subject}


def _trim(value: Any, expected: inspect.Type) -> Any:
    if not isinstance(value, dict | list):
        return value
    options = expected.types if isinstance(expected, inspect.UnionType) else (expected,)
    for option in options:
        match value, option:
            case dict(), inspect.StructType(cls=cls, fields=fields):
                read = {each.encode_name: each.type for each in fields}
                # Without these mistakes, Moorage would accept the event.
                read |= {snake_case(name): kind for name, kind in read.items()}
                if cls is PodSpec:
                    read |= dict.fromkeys(MISPLACED, inspect.type_info(Amounts))
                return {key: _trim(each, read[key]) for key, each in value.items() if key in read}
            case dict(), inspect.DictType(value_type=inner):
                return {key: _trim(each, inner) for key, each in value.items()}
            case list(), inspect.VarTupleType(item_type=inner):
                return [_trim(each, inner) for each in value]
    # A mapping or list where none belongs is as wrong when empty, and then gives nothing away.
    return type(value)()
