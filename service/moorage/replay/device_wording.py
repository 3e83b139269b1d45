"""Devices and resource claims as people read them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from moorage.wire.quantity import format_amount
from moorage.wire.wording import first_few

if TYPE_CHECKING:
    from moorage.core.views import DeviceView
    from moorage.wire.decisions import Bind
    from moorage.wire.resource_claims import DeviceRequest, ExactRequest

_MOST_NAMED = 8


def numbers_text(numbers: Sequence[int]) -> str:
    """Such as `#0-2 #5`."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda e: e[1] - e[0])]
    return " ".join(f"#{run[0]}-{run[-1]}" if len(run) > 1 else f"#{run[0]}" for run in runs)


def given_text(numbers: Mapping[str, Sequence[int]], claims: Mapping[str, Sequence[str]]) -> str:
    """What a pod has: the numbers by resource, and the names of devices by claim."""
    parts = [f"{resource} {numbers_text(each)}" for resource, each in numbers.items()]
    for claim, devices in claims.items():
        named = f" ({first_few(devices, _MOST_NAMED)})" if devices else ""
        parts.append(f"claim {claim}{named}")
    return ", ".join(parts)


def bind_text(bind: Bind) -> str:
    """What follows the name of its node in a sentence."""
    claims = {each.claim: [one.device for one in each.devices] for each in bind.claims or ()}
    given = given_text(bind.devices or {}, claims)
    return given and f", with {given}"


def use_text(devices: Iterable[DeviceView]) -> str:
    """How one node's devices stand."""
    groups = groupby(devices, lambda each: (each.resource, isinstance(each.device, int)))
    return "; ".join(
        f"{resource} {', '.join((_by_number if is_numbered else _by_claim)(list(group)))}"
        for (resource, is_numbered), group in groups
    )


def _by_number(devices: list[DeviceView]) -> Iterator[str]:
    for state, run in groupby(devices, _state):
        yield f"{numbers_text([int(each.device) for each in run])} {state}"


def _state(device: DeviceView) -> str:
    if device.unusable:
        return "in use but not offered"
    if device.used >= 1:
        return "full" if device.used == 1 else "overfull"
    return f"has {format_amount('', 1 - device.used)} free" if device.used else "free"


def _by_claim(devices: list[DeviceView]) -> Iterator[str]:
    by_claim: dict[str, list[str]] = {}
    for each in devices:
        by_claim.setdefault(each.claim, []).append(str(each.device))
    unclaimed = by_claim.pop("", [])
    yield from (f"{' '.join(names)} to {claim}" for claim, names in by_claim.items())
    unusable = sum(each.unusable and not each.claim for each in devices)
    yield f"{len(unclaimed) - unusable} free" + (f", {unusable} unusable" if unusable else "")


def requests_text(requests: Iterable[DeviceRequest]) -> str:
    return ", ".join(
        " or ".join(map(_request_text, [each.exactly] if each.exactly else each.first_available))
        for each in requests
    )


def _request_text(request: ExactRequest) -> str:
    count = "all" if request.allocation_mode == "All" else request.count
    selected = " (with selectors)" if request.selectors else ""
    return f"{count} of class {request.device_class_name}{selected}"
