"""The specs of Kubernetes' dynamic resource allocation: device classes, slices and claims."""

from typing import Annotated

from msgspec import Meta, field

from moorage.wire.fields import FEW, Name, ShortName, Size, Text, Wire, check_choice, field_error
from moorage.wire.quantity import Quantity
from moorage.wire.rules import NodeSelector

MAX_CLAIM_DEVICES = 32
_AT_MOST_32 = Meta(max_length=32)
_Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Required = Annotated[str, Meta(min_length=1, max_length=400)]


class CelSelector(Wire):
    expression: Annotated[str, Meta(max_length=10 * 1024)]


class DeviceSelector(Wire):
    cel: CelSelector


Selectors = Annotated[tuple[DeviceSelector, ...], _AT_MOST_32]


class DeviceClassSpec(Wire):
    selectors: Selectors = ()


class DeviceAttribute(Wire):
    """Exactly one is set."""

    as_int: _Int64 | None = field(default=None, name="int")
    as_bool: bool | None = field(default=None, name="bool")
    as_string: Text | None = field(default=None, name="string")
    as_version: ShortName | None = field(default=None, name="version")


class DeviceCapacity(Wire):
    value: Quantity


class Device(Wire):
    name: _Required
    attributes: Annotated[dict[Name, DeviceAttribute], _AT_MOST_32] = field(default_factory=dict)
    capacity: Annotated[dict[Name, DeviceCapacity], _AT_MOST_32] = field(default_factory=dict)


class DevicePool(Wire):
    name: _Required
    generation: Size = 0
    resource_slice_count: Size = 1


class SliceSpec(Wire):
    driver: _Required
    pool: DevicePool
    # One of these three says which nodes reach the devices.
    node_name: Name = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    devices: Annotated[tuple[Device, ...], Meta(max_length=128)] = ()


class ExactRequest(Wire):
    device_class_name: _Required
    selectors: Selectors = ()
    allocation_mode: str = "ExactCount"
    count: Size = 1  # it means nothing under `All`
    admin_access: bool = False

    def __post_init__(self) -> None:
        check_choice("allocationMode", self.allocation_mode, ("ExactCount", "All"))
        self.count = self.count or 1


class SubRequest(ExactRequest, kw_only=True):
    name: _Required


class DeviceRequest(Wire):
    name: _Required
    exactly: ExactRequest | None = None
    first_available: Annotated[tuple[SubRequest, ...], Meta(max_length=8)] = ()

    def __post_init__(self) -> None:
        if bool(self.exactly) == bool(self.first_available):
            raise field_error("exactly", "give either this or firstAvailable")


class DeviceConstraint(Wire):
    match_attribute: _Required
    requests: Annotated[tuple[Name, ...], _AT_MOST_32] = ()


class DeviceClaim(Wire):
    requests: Annotated[tuple[DeviceRequest, ...], _AT_MOST_32] = ()
    constraints: Annotated[tuple[DeviceConstraint, ...], _AT_MOST_32] = ()


class ResourceClaimSpec(Wire):
    devices: DeviceClaim = field(default_factory=DeviceClaim)


class AllocatedDevice(Wire):
    request: Name  # "request/alternative" under firstAvailable
    driver: Name
    pool: Name
    device: Name
    admin_access: bool = False


class AllocatedDevices(Wire):
    results: Annotated[tuple[AllocatedDevice, ...], _AT_MOST_32] = ()


class ClaimAllocation(Wire):
    devices: AllocatedDevices = field(default_factory=AllocatedDevices)
    node_selector: NodeSelector | None = None  # None stands for every node


class ClaimConsumer(Wire):
    resource: Name = ""
    name: Name = ""
    uid: ShortName = ""


class ResourceClaimStatus(Wire):
    allocation: ClaimAllocation | None = None
    reserved_for: Annotated[tuple[ClaimConsumer, ...], FEW] = ()


class PodResourceClaim(Wire):
    """In a pod's spec it names a claim or a template, and in its status the claim that was made."""

    name: Name = ""
    resource_claim_name: Name = ""
    resource_claim_template_name: Name = ""
