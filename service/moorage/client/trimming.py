"""An event as plain data, less all that scheduling does not read.

Its faults stay, for Moorage to reject, but `env` and the like are gone, and so is whatever would
put it past a limit without changing a decision.
"""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import inspect

from moorage.client.shapes import Json
from moorage.wire.events import FAILURES, Event, naming_fields, only
from moorage.wire.fields import Amounts
from moorage.wire.foreign.translation import own_form
from moorage.wire.mistakes import MISPLACED, snake_case, type_of
from moorage.wire.objects import KINDS
from moorage.wire.pods import PodSpec, PodStatus

_KINDS_SELECTED_BY_LABELS = ("Pod", "Node", "Namespace", "PersistentVolume")
# A text is cut past this and past its own limit, so what is cut is still refused.
_LONGEST_TEXT = 4097
# A shorter list is within its limit, and is left whole so that an error gives the right index.
_LONG_LIST = 256
# A kubelet reports as many by default.
_IMAGES, _NAMES_OF_AN_IMAGE = 50, 5
_LONGEST_IMAGE_NAME = 1024


def trimmed_event(document: Json) -> Json:
    envelope: Json = _declared(document | {"object": None}, inspect.type_info(Event))
    subject = document.get("object")
    if not isinstance(subject, dict):
        return envelope | {"object": _declared(subject, inspect.AnyType())}
    subject = own_form(subject)  # first, since only the fields of Moorage's own kinds are kept
    if document.get("type") in ("DELETED", *FAILURES):
        subject = naming_fields(subject) | only(subject, "apiVersion")
    envelope.pop("kinds", None)  # only a sync has them
    return envelope | {"object": trimmed(subject)}


def trimmed(subject: Json) -> Json:
    kind = subject.get("kind")
    named: Json = _declared(only(subject, "kind", "apiVersion"), inspect.type_info(dict[str, str]))
    if not isinstance(kind, str) or kind not in KINDS:
        return named
    kept: Json = named | _declared(subject, type_of(kind))
    meta = kept.get("metadata")
    if isinstance(meta, dict) and kind not in _KINDS_SELECTED_BY_LABELS:
        meta.pop("labels", None)
    _thin(meta, "ownerReferences", lambda owner: owner.get("controller"))
    if kind == "Pod":
        _thin_pod(kept)
    elif kind == "Node":
        _keep_largest_images(kept.get("status"))
    return kept


def takes_host_port(port: Json, spec: Json) -> bool:
    return bool(port.get("hostPort") or spec.get("hostNetwork"))


def _declared(value: Any, expected: inspect.Type) -> Any:
    if not isinstance(value, dict | list):
        limit = (expected.max_length or 0) if isinstance(expected, inspect.StrType) else 0
        return value[: max(limit + 1, _LONGEST_TEXT)] if isinstance(value, str) else value
    options = expected.types if isinstance(expected, inspect.UnionType) else (expected,)
    for option in options:
        match value, option:
            case dict(), inspect.StructType(cls=cls, fields=fields):
                read = {each.encode_name: each.type for each in fields}
                # Without these mistakes, Moorage would accept the event.
                read |= {snake_case(name): kind for name, kind in read.items()}
                if cls is PodSpec:
                    read |= dict.fromkeys(MISPLACED, inspect.type_info(Amounts))
                return {key: _declared(v, read[key]) for key, v in value.items() if key in read}
            case dict(), inspect.DictType(value_type=inner):
                return {key: _declared(each, inner) for key, each in value.items()}
            case list(), inspect.VarTupleType(item_type=inner):
                return [_declared(each, inner) for each in value]
    # A mapping or list where none belongs is as wrong when empty, and then gives nothing away.
    return type(value)()


def _thin_pod(pod: Json) -> None:
    spec = pod.get("spec")
    _thin(pod.get("status"), "conditions", lambda each: _is_kept(PodStatus, "conditions", each))
    _thin(spec, "volumes", lambda each: _is_kept(PodSpec, "volumes", each))
    for container in (*_entries(spec, "containers"), *_entries(spec, "initContainers")):
        _thin(container, "ports", lambda port: takes_host_port(port, pod["spec"]))


def _thin(part: Any, field: str, is_read: Callable[[Json], object]) -> None:
    if len(entries := _entries(part, field)) > _LONG_LIST:
        part[field] = [each for each in entries if is_read(each)]


def _is_kept(struct: type[PodSpec | PodStatus], field: str, entry: Json) -> bool:
    """The struct itself drops the entries that are not read, but only after counting them."""
    try:
        return bool(getattr(msgspec.convert({field: [entry]}, struct, strict=False), field))
    except msgspec.ValidationError:
        return True


def _keep_largest_images(status: Any) -> None:
    """Images only add to a node's score, which is not worth losing the node for."""

    def size(image: Json) -> int:
        return found if isinstance(found := image.get("sizeBytes"), int) else 0

    if images := _entries(status, "images"):
        status["images"] = sorted(images, key=size, reverse=True)[:_IMAGES]
        for image in status["images"]:
            if isinstance(names := image.get("names"), list):
                short = [each for each in names if len(str(each)) <= _LONGEST_IMAGE_NAME]
                image["names"] = short[:_NAMES_OF_AN_IMAGE]


def _entries(part: Any, field: str) -> list[Json]:
    """Empty unless the field is a list of mappings; any other is left for Moorage to reject."""
    found = only(part, field).get(field)
    is_list = isinstance(found, list) and all(isinstance(each, dict) for each in found)
    return list(found or ()) if is_list else []
