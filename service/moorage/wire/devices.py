"""Numbered devices and pool resources, as input states them."""

from typing import Annotated

import msgspec
from msgspec import Meta

from moorage.wire.fields import Name, Wire, check_amounts, field_error, quoted
from moorage.wire.quantity import Quantity

MAX_DEVICES = 256  # of one numbered resource on one node
WHOLE = 1000  # a numbered resource is counted in thousandths of a device
_MEASURED = ("cpu", "memory", "ephemeral-storage", "pods")

DeviceNumbers = dict[str, list[int]]
_decode = msgspec.json.Decoder(dict[Name, list[Annotated[int, Meta(ge=0, lt=MAX_DEVICES)]]]).decode


class PoolResourceSpec(Wire):
    capacity: Quantity | None = None

    def __post_init__(self) -> None:
        if self.capacity is not None:
            check_amounts("", {"capacity": self.capacity})


def read_device_numbers(annotation: str) -> DeviceNumbers:
    try:
        return _decode(annotation)
    except msgspec.DecodeError:
        example = '{"nvidia.com/gpu": [0, 1]}'
        problem = f"{quoted(annotation)} names no devices from 0 to {MAX_DEVICES - 1}"
        raise field_error("moorage/devices", f"{problem}; write JSON such as {example}") from None


def is_extended(name: str) -> bool:
    """Every node has the others by the amount, so none is a set of devices or the pool's."""
    return name not in _MEASURED and not name.startswith("hugepages-")


def check_is_extended(field: str, name: str) -> None:
    if not is_extended(name):
        problem = f"{quoted(name)} is measured out by each node"
        raise field_error(field, f"{problem}; name a resource such as example.com/thing")
