"""A pod's spec and status, as far as scheduling reads them."""

from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from moorage.wire.fields import (
    FEW,
    MAX_CLAIMS,
    Amounts,
    Int32,
    Labels,
    Name,
    ShortName,
    Text,
    Time,
    Wire,
    check_amounts,
    check_choice,
    field_error,
)
from moorage.wire.rules import Affinity, SpreadConstraint, Toleration, check_literals
from moorage.wire.volumes import Volume

PortNumber = Annotated[int, Meta(ge=0, le=65535)]

POLICIES = (
    "",
    "PreemptLowerPriority",
    "Never",
    "PreemptNever",
    "NonPreemptible",
    "NonPreemptiblePreemptNever",
)
FINAL_PHASES = ("Succeeded", "Failed")
_PHASES = ("", "Pending", "Running", *FINAL_PHASES, "Unknown")
_UNREAD_VOLUME = Volume()


class Resources(Wire):
    requests: Amounts = field(default_factory=dict)
    limits: Amounts = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_amounts("requests", self.requests)
        if self.limits != self.requests:
            check_amounts("limits", self.limits)
        if "pods" in self.requests or "pods" in self.limits:
            raise field_error("requests.pods", "every pod counts as one pod; remove it")


class Port(Wire):
    container_port: PortNumber = 0
    host_port: PortNumber = 0
    host_ip: ShortName = field(default="", name="hostIP")
    protocol: ShortName = "TCP"


class Container(Wire):
    image: Text = ""
    resources: Resources | None = None
    ports: Annotated[tuple[Port, ...], Meta(max_length=4096)] = ()
    restart_policy: ShortName = ""


class Named(Wire):
    name: Name = ""


class PodSpec(Wire):
    node_name: Name = ""
    scheduler_name: Name = "default-scheduler"
    containers: Annotated[tuple[Container, ...], FEW] = ()
    init_containers: Annotated[tuple[Container, ...], FEW] = ()
    resources: Resources | None = None
    overhead: Amounts | None = None
    runtime_class_name: Name = ""
    priority: Int32 | None = None
    priority_class_name: Name = ""
    preemption_policy: str = ""
    node_selector: Labels | None = None
    affinity: Affinity | None = None
    tolerations: Annotated[tuple[Toleration, ...], FEW] = ()
    topology_spread_constraints: Annotated[tuple[SpreadConstraint, ...], FEW] = ()
    host_network: bool = False
    volumes: Annotated[tuple[Volume, ...], Meta(max_length=4096)] = ()
    scheduling_gates: Annotated[tuple[Named, ...], FEW] = ()
    resource_claims: Annotated[tuple[Named, ...], FEW] = ()

    def __post_init__(self) -> None:
        if self.preemption_policy:
            check_choice("preemptionPolicy", self.preemption_policy, POLICIES)
        # Protobuf's maps cannot tell empty from absent, so neither may mean more than the other.
        if self.overhead:
            check_amounts("overhead", self.overhead)
        else:
            self.overhead = None
        if self.node_selector:
            check_literals("nodeSelector", self.node_selector)
        else:
            self.node_selector = None
        if self.volumes:
            self.volumes = tuple(v for v in self.volumes if replace(v, name="") != _UNREAD_VOLUME)
            if len(self.volumes) > MAX_CLAIMS:
                raise field_error("volumes", f"more than {MAX_CLAIMS} claims and disks; use fewer")


class Condition(Wire):
    type: Text = ""
    status: ShortName = ""


class PodStatus(Wire):
    phase: str = ""
    start_time: Time | None = None
    conditions: Annotated[tuple[Condition, ...], FEW] = ()

    def __post_init__(self) -> None:
        check_choice("phase", self.phase, _PHASES)
        self.conditions = tuple(each for each in self.conditions if each.type == "Ready")
