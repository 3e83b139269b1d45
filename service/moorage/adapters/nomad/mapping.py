"""Nomad's nodes, groups and allocations as Moorage's nodes and pods."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import reduce
from urllib.parse import quote

from moorage.adapters.nomad.affinity import (
    COPY_LABEL,
    UNMANAGED_NAMESPACE,
    Rules,
    group_labels,
    placement_rules,
)
from moorage.adapters.nomad.allocations import failure_of
from moorage.adapters.nomad.constraints import Constraint
from moorage.adapters.nomad.resources import Room, allocatable, held_by, quantities, wanted_by
from moorage.client.shapes import Json

POLICY_KEY = "moorage_preemption_policy"

_ABOVE_EVERY_PRIORITY = 2**31 - 1
_NO_MORE_RULES = Rules()


def node_name(name: str, node_id: str) -> str:
    """Nomad's own names need not be unique."""
    return f"{name}-{node_id[:8]}"


def pod_name(job_id: str, group_name: str, number: int = 0) -> str:
    """The last dot is always the one that parts the two, and no group's name leaves a colon."""
    name = f"{job_id}.{quote(group_name, safe='').replace('.', '%2E')}"
    return f"{name}:{number + 1}" if number else name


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
        "status": {"allocatable": quantities(allocatable(node))},
    }


def pod_object(job: Json, group: Json, name: str, uid: str, room: Room, rules: Rules) -> Json:
    spec = {
        "schedulerName": "moorage",
        "priority": job["Priority"],
        "preemptionPolicy": policy_of(job, group),
        "containers": [room.container()],
        # A hold must not wait for the end of a service.
        "restartPolicy": "Always" if job["Type"] == "service" else "Never",
    }
    return {
        "kind": "Pod",
        "metadata": {"namespace": job["Namespace"], "name": name, "uid": uid},
        "spec": spec | placement_rules(job, group, rules),
    }


def copy_pod(
    job: Json,
    group: Json,
    number: int,
    attempt: int,
    allocations: Sequence[Json] = (),
    rules: Rules = _NO_MORE_RULES,
) -> Json:
    """The pod of one copy: waiting, or where its first allocation is.

    Any other has to stop before the first starts, so they need the room only in turn.
    """
    held = [held_by(each) for each in allocations if each.get("AllocatedResources")]
    room = reduce(Room.or_else, held) if held else wanted_by(group)
    name = pod_name(job["ID"], group["Name"], number)
    pod = pod_object(job, group, name, str(attempt), room, rules)
    labels = group_labels(job["Namespace"], job["ID"], group["Name"])
    pod["metadata"]["labels"] = labels | {COPY_LABEL: name}
    return _placed(pod, allocations[0]) if allocations else pod


def unmanaged_pod(allocation: Json) -> Json:
    """An allocation that only holds room: no pod outranks it, so none can evict it.

    It has no uid, since it can go and come again: a lost allocation may return, and a refused job
    may be mended and refused again. Its name is unique already.
    """
    metadata = {
        "namespace": UNMANAGED_NAMESPACE,
        "name": f"{allocation['Name'][:300]}-{allocation['ID']}",
        "labels": group_labels(
            allocation["Namespace"], allocation["JobID"], allocation["TaskGroup"]
        ),
    }
    spec = {"priority": _ABOVE_EVERY_PRIORITY, "containers": [held_by(allocation).container()]}
    spec["restartPolicy"] = "Always"  # so that no hold waits for its end
    return _placed({"kind": "Pod", "metadata": metadata, "spec": spec}, allocation)


def _placed(pod: Json, allocation: Json) -> Json:
    pod["spec"]["nodeName"] = node_name(allocation["NodeName"], allocation["NodeID"])
    phase = {"complete": "Succeeded", "failed": "Failed"}.get(allocation["ClientStatus"], "Running")
    created = datetime.fromtimestamp(allocation["CreateTime"] // 10**9, UTC).isoformat()
    if allocation["DesiredStatus"] != "run":
        pod["metadata"]["deletionTimestamp"] = created  # only its presence is read
    why = {"reason": failure_of(allocation)} if phase == "Failed" else {}
    return pod | {"status": {"phase": phase, "startTime": created, **why}}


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
