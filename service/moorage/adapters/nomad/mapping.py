"""Nomad's nodes, groups and allocations as Moorage's nodes and pods."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from urllib.parse import quote

from moorage.adapters.nomad.affinity import UNMANAGED_NAMESPACE, job_labels, placement_rules
from moorage.adapters.nomad.constraints import Constraint
from moorage.client.shapes import Json

POLICY_KEY = "moorage_preemption_policy"

_ABOVE_EVERY_PRIORITY = 2**31 - 1
_UNITS = {"cpu": "m", "memory": "Mi", "ephemeral-storage": "Mi"}  # 1 MHz is 1m


def node_name(name: str, node_id: str) -> str:
    """Nomad's own names need not be unique."""
    return f"{name}-{node_id[:8]}"


def pod_name(job_id: str, group_name: str) -> str:
    """The last dot is always the one that parts the two."""
    return f"{job_id}.{quote(group_name, safe='').replace('.', '%2E')}"


def policy_of(job: Json, group: Json) -> str:
    return str(((job.get("Meta") or {}) | (group.get("Meta") or {})).get(POLICY_KEY, ""))


def node_object(node: Json, computed: Iterable[Constraint] = ()) -> Json:
    labels = _node_labels(node)
    labels |= {str(each.computed_label): "true" for each in computed if each.is_met(labels)}
    usable = node["Status"] == "ready" and node["SchedulingEligibility"] == "eligible"
    return {
        "kind": "Node",
        "metadata": {
            "name": node_name(node["Name"], node["ID"]),
            "uid": node["ID"],
            "labels": dict(sorted(labels.items())),
        },
        "spec": {"unschedulable": not usable or bool(node.get("DrainStrategy"))},
        "status": {"allocatable": _quantities(_allocatable(node))},
    }


def group_pod(job: Json, group: Json, attempt: int, allocation: Json | None = None) -> Json:
    """The pod of a group that is handed over: waiting, or where its allocation is."""
    labels = job_labels(job["Namespace"], job["ID"]) | {"nomad/group": group["Name"]}
    ports = [
        port["Value"]
        for network in group.get("Networks") or ()
        for port in network.get("ReservedPorts") or ()
    ]
    spec = {"schedulerName": "moorage", "priority": job["Priority"]}
    spec |= {"preemptionPolicy": policy_of(job, group)} | placement_rules(job, group)
    pod = {
        "kind": "Pod",
        "metadata": {
            "namespace": job["Namespace"],
            "name": pod_name(job["ID"], group["Name"]),
            "uid": str(attempt),
            "labels": labels,
        },
        "spec": spec | _needs(wanted_by(group), ports),
    }
    return _placed(pod, allocation) if allocation else pod


def unmanaged_pod(allocation: Json) -> Json:
    """An allocation that only holds room: no pod outranks it, so none can evict it.

    It has no uid, since it can go and come again: a lost allocation may return, and a refused job
    may be mended and refused again. Its name is unique already.
    """
    metadata = {
        "namespace": UNMANAGED_NAMESPACE,
        "name": f"{allocation['Name'][:300]}-{allocation['ID']}",
        "labels": job_labels(allocation["Namespace"], allocation["JobID"]),
    }
    pod = {"kind": "Pod", "metadata": metadata, "spec": {"priority": _ABOVE_EVERY_PRIORITY}}
    return _placed(pod, allocation)


def wanted_by(group: Json) -> Counter[str]:
    amounts = Counter({"ephemeral-storage": group["EphemeralDisk"]["SizeMB"]})
    for task in group["Tasks"]:
        resources = task["Resources"]
        amounts["cpu"] += resources["CPU"]
        amounts["memory"] += resources["MemoryMB"] + resources.get("SecretsMB", 0)
        for device in resources.get("Devices") or ():
            amounts += _devices(device["Name"].split("/", 2), device["Count"])
    return amounts


def held_by(allocation: Json) -> Counter[str]:
    resources = allocation["AllocatedResources"]
    amounts = Counter({"ephemeral-storage": resources["Shared"]["DiskMB"]})
    for task in resources["Tasks"].values():
        amounts["cpu"] += task["Cpu"]["CpuShares"]
        amounts["memory"] += task["Memory"]["MemoryMB"]
        for device in task.get("Devices") or ():
            amounts += _devices(_device_name(device), len(device["DeviceIDs"]))
    return amounts


def _placed(pod: Json, allocation: Json) -> Json:
    pod["spec"]["nodeName"] = node_name(allocation["NodeName"], allocation["NodeID"])
    if "AllocatedResources" in allocation:
        ports = allocation["AllocatedResources"]["Shared"].get("Ports") or ()
        pod["spec"] |= _needs(held_by(allocation), [port["Value"] for port in ports])
    phase = {"complete": "Succeeded", "failed": "Failed"}.get(allocation["ClientStatus"], "Running")
    created = datetime.fromtimestamp(allocation["CreateTime"] // 10**9, UTC).isoformat()
    if allocation["DesiredStatus"] != "run":
        pod["metadata"]["deletionTimestamp"] = created  # only its presence is read
    return pod | {"status": {"phase": phase, "startTime": created}}


def _needs(amounts: Counter[str], ports: list[int]) -> Json:
    container = {
        "resources": {"requests": _quantities(amounts)},
        "ports": [{"hostPort": port} for port in ports],
    }
    return {"containers": [container]}


def _node_labels(node: Json) -> dict[str, str]:
    labels = {f"attr.{key}": value for key, value in (node.get("Attributes") or {}).items()}
    labels |= {f"meta.{key}": value for key, value in (node.get("Meta") or {}).items()}
    for name, driver in (node.get("Drivers") or {}).items():
        if driver["Detected"] and driver["Healthy"]:
            labels[f"driver.{name}"] = "healthy"
    labels.pop("attr.unique.storage.bytesfree", None)  # it would make every heartbeat a change
    return labels | {
        "node.unique.id": node["ID"],
        "node.unique.name": node["Name"],
        "node.datacenter": node["Datacenter"],
        "node.class": node["NodeClass"],
        "node.pool": node["NodePool"],
    }


def _allocatable(node: Json) -> Counter[str]:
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


def _device_name(device: Json) -> list[str]:
    return [device["Vendor"], device["Type"], device["Name"]]


def _devices(name: list[str], count: int) -> Counter[str]:
    """A device is asked for as type, vendor/type or vendor/type/model, so it counts as each."""
    spellings = [name] if len(name) == 1 else [name[1:2], name[:2], name]
    return Counter({"/".join(["device", *each]): count for each in spellings})


def _quantities(amounts: Counter[str]) -> dict[str, str]:
    return {name: f"{amount}{_UNITS.get(name, '')}" for name, amount in sorted(amounts.items())}
