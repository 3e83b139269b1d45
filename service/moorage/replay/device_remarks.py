"""What a pod has or lacks of devices and pool resources, in sentences for its owner."""

from collections.abc import Iterator, Mapping
from itertools import groupby, islice

from moorage.core.device_views import ClaimView, PodDevices, PoolResourceView
from moorage.core.model.rounding import rounding_text
from moorage.core.views import DeviceView
from moorage.replay.device_wording import numbers_text, requests_text
from moorage.replay.remarks import Remark
from moorage.wire.quantity import format_amount
from moorage.wire.wording import first_few

_MOST_NAMED = 5


def device_remarks(key: str, devices: PodDevices | None) -> Iterator[Remark]:
    if not devices:
        return
    for _, group in groupby(devices.numbered, lambda each: each.resource):
        yield _numbered(key, list(group))
    yield from (_claim(key, each) for each in devices.claims)
    for entry in devices.unmade_claims:
        yield Remark(f'The claim for its entry "{entry}" is yet to be made from the template.')
    yield from map(_pool_resource, devices.pool_resources)
    pooled = {each.resource for each in devices.pool_resources}
    for name, amount in devices.rounded_up.items():
        yield Remark(f"Warning: its request for {rounding_text(name, amount, name in pooled)}.")


def _numbered(key: str, devices: list[DeviceView]) -> Remark:
    first, numbers = devices[0], numbers_text([int(each.device) for each in devices])
    share = f"{format_amount('', first.pods[key])} of " if first.pods[key] < 1 else ""
    others = {pod: n for each in devices for pod, n in each.pods.items() if pod != key}
    beside = f", beside {_holders(others)}" if others else ""
    return Remark(f"It has {share}{first.resource} {numbers}{beside}.", [*others][:_MOST_NAMED])


def _claim(key: str, claim: ClaimView) -> Remark:
    if claim.state == "pending":
        state = f"has no devices yet, and asks for {requests_text(claim.requests) or 'none'}"
    elif claim.state == "allocated":
        names = [f"{each.driver}/{each.pool}/{each.device}" for each in claim.devices]
        state = f"has {first_few(names, _MOST_NAMED) or 'no devices, and needs none'}"
    else:
        state = "is being deleted" if claim.state == "deleting" else "does not exist"
    others = [each for each in claim.pods if each != key]
    shared = f" It is shared with {first_few(others, _MOST_NAMED)}." if others else ""
    return Remark(f"Its claim {claim.claim} {state}.{shared}", others[:_MOST_NAMED])


def _pool_resource(view: PoolResourceView) -> Remark:
    text = f"The pool has {view.capacity:,} {view.resource}, with {view.used:,} in use"
    if not view.holders:
        return Remark(f"{text}.")
    return Remark(f"{text} by {_holders(view.holders)}.", list(islice(view.holders, _MOST_NAMED)))


def _holders(amounts: Mapping[str, float]) -> str:
    return first_few([f"{pod} ({format_amount('', n)})" for pod, n in amounts.items()], _MOST_NAMED)
