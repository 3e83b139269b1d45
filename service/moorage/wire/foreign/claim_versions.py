"""Resource claims and slices from before resource.k8s.io/v1beta2, in the shape that they have now.

Where a field lies tells the two shapes apart, so an object needs no `apiVersion`.
"""

from collections.abc import Callable

from moorage.wire.diagnosis import REFUSAL
from moorage.wire.foreign.base import Data

_OF_A_REQUEST = ("name", "firstAvailable")
_TOO_OLD = "spec.resourceClassName: is of resource.k8s.io/v1alpha2; write spec.devices, as in v1"


def may_have_earlier_shape(record: bytes) -> bool:
    """A quick test. A request of the earlier shape needs none, as it cannot be decoded."""
    return b'"basic"' in record or b'"resourceClassName"' in record


def in_current_shape(subject: Data) -> Data:
    spec = subject.get("spec")
    if not isinstance(spec, dict):
        return subject
    if subject["kind"] == "ResourceSlice":
        return subject | {"spec": _with_each(spec, "devices", _device)}
    return subject | {"spec": claim_spec(spec)}


def claim_spec(spec: Data) -> Data | str:
    if "resourceClassName" in spec:
        return REFUSAL + _TOO_OLD
    if not isinstance(devices := spec.get("devices"), dict):
        return spec
    return spec | {"devices": _with_each(devices, "requests", _request)}


def _with_each(part: Data, field: str, change: Callable[[Data], Data]) -> Data:
    """What has the wrong type stays, to be rejected."""
    if not isinstance(entries := part.get(field), list):
        return part
    return part | {field: [change(each) if isinstance(each, dict) else each for each in entries]}


def _device(device: Data) -> Data:
    if not isinstance(basic := device.get("basic"), dict):
        return device
    current = basic | {key: each for key, each in device.items() if key != "basic"}
    if isinstance(capacity := basic.get("capacity"), dict):  # v1alpha3 has bare quantities
        current["capacity"] = {
            name: each if isinstance(each, dict) else {"value": each}
            for name, each in capacity.items()
        }
    return current


def _request(request: Data) -> Data:
    if "exactly" in request or not request.get("deviceClassName"):
        return request
    own = {key: each for key, each in request.items() if key in _OF_A_REQUEST}
    return own | {"exactly": {key: each for key, each in request.items() if key not in own}}
