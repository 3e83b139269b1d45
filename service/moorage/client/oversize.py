"""What is sent in the place of an object that is too large even when trimmed.

Its largest fields give way to a note of their size. Moorage rejects that and quotes the note, but
still counts the object as listed, and a running pod as holding its room.
"""

from collections.abc import Callable, Iterable, Iterator
from operator import add
from typing import Any

import msgspec

from moorage.client.shapes import Json
from moorage.client.trimming import takes_host_port
from moorage.wire.diagnosis import TOO_LARGE
from moorage.wire.fields import MAX_AMOUNTS
from moorage.wire.quantity import LARGEST, Quantity, thousandths

# By default a broker takes 1 MiB, and a record's key and framing count toward that.
MAX_RECORD_BYTES = 1_040_000

_PARTS = ("metadata", "spec", "status")
_USUAL_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_LONGEST_RESOURCE_NAME = 400
_MOST_PORTS, _LONGEST_PORT_BYTES = 4096, 128

Amounts = dict[str, int]


class _Resources(msgspec.Struct):
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}


class _Container(msgspec.Struct, rename="camel"):
    """A container or its status, with no limits on its size."""

    name: str = ""
    resources: _Resources = msgspec.field(default_factory=_Resources)
    allocated_resources: dict[str, Quantity] = {}
    restart_policy: str = ""
    ports: list[Json] = []


def size_of(value: Any) -> int:
    return len(msgspec.json.encode(value))


def largest_field(event: Json) -> str:
    return max(_fields(event["object"]), key=lambda each: size_of(each[1][each[2]]))[0]


def cut_to_fit(event: Json, spared: Iterable[str] = ()) -> Json:
    subject = {key: dict(v) if isinstance(v, dict) else v for key, v in event["object"].items()}
    event = event | {"object": subject}
    fields = [(holder, key) for path, holder, key in _fields(subject) if path not in spared]
    for holder, key in sorted(fields, key=lambda each: -size_of(each[0][each[1]])):
        if size_of(event) <= MAX_RECORD_BYTES:
            break
        holder[key] = f"{size_of(holder[key]):,} {TOO_LARGE}"
    return event


def with_containers_summed(event: Json) -> Json:
    """A running pod whose containers are too many or too large, with no less room than they take.

    Raises ValueError if their requests cannot be read.
    """
    pod = event["object"]
    spec, status = dict(pod["spec"]), msgspec.convert(pod.get("status", {}), Json).copy()
    running = _containers(spec.pop("containers", []), status.pop("containerStatuses", []))
    inits = _containers(spec.pop("initContainers", []), status.pop("initContainerStatuses", []))
    sidecars = [each for each in inits if each[0].restart_policy == "Always"]
    ports = [port for each, _ in (*running, *sidecars) for port in each.ports]
    ports = [p for p in ports if takes_host_port(p, spec) and size_of(p) <= _LONGEST_PORT_BYTES]
    steady = _combined(add, (amounts for _, amounts in (*running, *sidecars)))
    # At the worst, every sidecar has started before the largest init container does.
    largest_init = _combined(max, (n for each, n in inits if each.restart_policy != "Always"))
    starting = _combined(add, (largest_init, *(amounts for _, amounts in sidecars)))
    peak = _written(_combined(max, (steady, starting)))
    spec["containers"] = [{"resources": {"requests": peak}, "ports": ports[:_MOST_PORTS]}]
    if "resources" in spec:
        stated = msgspec.convert(spec["resources"], _Resources)
        spec["resources"] = {
            "requests": _written(_read(stated.requests)),
            "limits": _written(_read(stated.limits)),
        }
    if "overhead" in spec:
        spec["overhead"] = _written(_read(msgspec.convert(spec["overhead"], dict[str, Quantity])))
    summed = event | {"object": pod | {"spec": spec, "status": status}}
    return cut_to_fit(summed, spared=("spec.containers", "spec.resources", "spec.overhead"))


def _fields(subject: Json) -> Iterator[tuple[str, Json, str]]:
    """Each field's path, the mapping that holds it, and its key there."""
    for name, value in subject.items():
        if name in _PARTS and isinstance(value, dict):
            yield from ((f"{name}.{key}", value, key) for key in value)
        else:
            yield name, subject, name


def _containers(written: Any, statuses: Any) -> list[tuple[_Container, Amounts]]:
    """Each with what it asks for or, during a resize, with what it has if that is more."""
    by_name = {each.name: each for each in msgspec.convert(statuses, list[_Container])}
    found = []
    for each in msgspec.convert(written, list[_Container]):
        status = by_name.get(each.name) or _Container()
        asked = each.resources.limits | each.resources.requests
        amounts = map(_read, (asked, status.resources.requests, status.allocated_resources))
        found.append((each, _combined(max, amounts)))
    return found


def _read(written: dict[str, Quantity]) -> Amounts:
    return {name: thousandths(quantity) for name, quantity in written.items()}


def _combined(how: Callable[[int, int], int], sets: Iterable[Amounts]) -> Amounts:
    total: Amounts = {}
    for amounts in sets:
        for name, amount in amounts.items():
            total[name] = how(total.get(name, 0), amount)
    return total


def _written(amounts: Amounts) -> dict[str, str]:
    names = [name for name in amounts if len(name) <= _LONGEST_RESOURCE_NAME]
    names.sort(key=lambda name: name not in _USUAL_RESOURCES)
    return {name: f"{min(amounts[name], LARGEST * 1000)}m" for name in names[:MAX_AMOUNTS]}
