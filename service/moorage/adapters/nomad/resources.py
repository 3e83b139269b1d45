"""The room that a group asks for, that an allocation holds, and that a node has."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from moorage.client.shapes import Json

_UNITS = {"cpu": "m", "memory": "Mi", "ephemeral-storage": "Mi"}  # 1 MHz is 1m


class Room(NamedTuple):
    amounts: Counter[str]
    ports: frozenset[int]

    def beyond(self, other: "Room") -> "Room":
        return Room(self.amounts - other.amounts, self.ports - other.ports)

    def or_else(self, other: "Room") -> "Room":
        """Enough for either of the two, one at a time."""
        return Room(self.amounts | other.amounts, self.ports | other.ports)

    def container(self) -> Json:
        ports = [{"hostPort": port} for port in sorted(self.ports)]
        return {"resources": {"requests": quantities(self.amounts)}, "ports": ports}


def wanted_by(group: Json) -> Room:
    amounts = Counter({"ephemeral-storage": group["EphemeralDisk"]["SizeMB"]})
    networks, turns = list(group.get("Networks") or ()), []
    for task in group["Tasks"]:
        resources = task["Resources"]
        memory = resources["MemoryMB"] + (resources.get("SecretsMB") or 0)
        turns.append((task.get("Lifecycle"), Counter(cpu=resources["CPU"], memory=memory)))
        networks += resources.get("Networks") or ()
        for device in resources.get("Devices") or ():
            amounts += _devices(device["Name"].split("/", 2), device["Count"])
    return Room(amounts + _largest_phase(turns), _ports(networks, "ReservedPorts"))


def held_by(allocation: Json) -> Room:
    resources = allocation["AllocatedResources"]
    amounts = Counter({"ephemeral-storage": resources["Shared"]["DiskMB"]})
    ports, turns = _ports([resources["Shared"]], "Ports"), []
    for name, task in resources["Tasks"].items():
        shared = Counter(cpu=task["Cpu"]["CpuShares"], memory=task["Memory"]["MemoryMB"])
        if task["Cpu"].get("ReservedCores"):  # like devices, they are never lent to another task
            amounts["cpu"] += shared.pop("cpu")
        turns.append(((resources.get("TaskLifecycles") or {}).get(name), shared))
        ports |= _ports(task.get("Networks") or (), "ReservedPorts", "DynamicPorts")
        for device in task.get("Devices") or ():
            amounts += _devices(_device_name(device), len(device["DeviceIDs"]))
    return Room(amounts + _largest_phase(turns), ports)


def allocatable(node: Json) -> Counter[str]:
    total, reserved = node["NodeResources"], node.get("ReservedResources")
    amounts: Counter[str] = Counter()
    for resource, part, field in (
        ("cpu", "Cpu", "CpuShares"),
        ("memory", "Memory", "MemoryMB"),
        ("ephemeral-storage", "Disk", "DiskMB"),
    ):
        amounts[resource] = max(total[part][field] - (reserved[part][field] if reserved else 0), 0)
    for device in total.get("Devices") or ():
        healthy = sum(each["Healthy"] for each in device["Instances"])
        amounts.update(_devices(_device_name(device), healthy))
    if node.get("NodeMaxAllocs"):
        amounts["pods"] = node["NodeMaxAllocs"]
    return amounts


def quantities(amounts: Counter[str]) -> dict[str, str]:
    return {name: f"{amount}{_UNITS.get(name, '')}" for name, amount in sorted(amounts.items())}


def _largest_phase(tasks: list[tuple[Json | None, Counter[str]]]) -> Counter[str]:
    """Of each resource, the most that the tasks need before, during or after the main ones."""
    before, during, after = Counter[str](), Counter[str](), Counter[str]()
    for lifecycle, amounts in tasks:
        hook = lifecycle["Hook"] if lifecycle else ""
        if hook == "prestart":
            before += amounts
        if hook == "poststop":
            after += amounts
        elif hook != "prestart" or (lifecycle and lifecycle["Sidecar"]):
            during += amounts
    return before | during | after


def _ports(networks: Iterable[Json], *fields: str) -> frozenset[int]:
    lists = (network.get(field) or () for network in networks for field in fields)
    return frozenset(port["Value"] for ports in lists for port in ports)


def _device_name(device: Json) -> list[str]:
    return [device["Vendor"], device["Type"], device["Name"]]


def _devices(name: list[str], count: int) -> Counter[str]:
    """A device is asked for as type, vendor/type or vendor/type/model, so it counts as each."""
    spellings = [name] if len(name) == 1 else [name[1:2], name[:2], name]
    return Counter({"/".join(["device", *each]): count for each in spellings})
