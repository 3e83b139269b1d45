"""What still counts of a rejected event.

A sync has to know that the object was listed, and a running pod has to hold its room.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from moorage.wire.errors import InvalidEvent
from moorage.wire.events import REJECTED, UPSERTS, Event, naming_fields, only, refuse_nul
from moorage.wire.objects import AnyObject, Pod, identity
from moorage.wire.pods import PodSpec

_CONTAINER_LISTS = ("containers", "initContainers")
_SPEC_FIELDS = [each.encode_name for each in msgspec.structs.fields(PodSpec)]
_OPTIONAL_FIELDS = {
    "metadata": ["labels", "annotations", "ownerReferences", "deletionTimestamp"],
    "spec": _SPEC_FIELDS,
    "status": ["phase", "startTime", "conditions"],
}


def stand_in(error: InvalidEvent) -> Event:
    """The log's entry for a rejected event. It has no object if none can be identified."""
    subject = error.document.get("object") if error.document else None
    if not isinstance(subject, dict):
        return Event(REJECTED)
    named = _read(naming_fields(subject) | {"spec": {}})
    if isinstance(named, Pod) and (error.document.get("type") or "ADDED") in UPSERTS:
        running = _running_pod(subject)
        seq = error.document.get("seq")
        if running:
            return Event(
                REJECTED, seq=seq if type(seq) is int and 0 < seq < 2**63 else 0, object=running
            )
    return Event(REJECTED, object=named and identity(named))


def _running_pod(subject: dict[str, Any]) -> AnyObject | None:
    """The pod with its node, its requests, and each other field that can be read."""
    spec = only(subject.get("spec"), "nodeName", "resources", "overhead", *_CONTAINER_LISTS)
    for name in _CONTAINER_LISTS:
        if isinstance(spec.get(name), list):
            spec[name] = [only(each, "resources", "restartPolicy") for each in spec[name]]
    kept = naming_fields(subject) | {"spec": spec, "status": {}}
    pod = _read(kept) if spec.get("nodeName") else None
    if pod is None:
        return None
    for part, name, value in _other_fields(subject):
        trial = kept | {part: kept[part] | {name: value}}
        if fuller := _read(trial):
            kept, pod = trial, fuller
    return pod


def _other_fields(subject: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    for part, names in _OPTIONAL_FIELDS.items():
        for name, value in only(subject.get(part), *names).items():
            yield part, name, value


def _read(subject: dict[str, Any]) -> AnyObject | None:
    try:
        read: AnyObject = msgspec.convert(subject, AnyObject, strict=False)
        refuse_nul(msgspec.to_builtins(read))
    except ValueError:
        return None
    return read
