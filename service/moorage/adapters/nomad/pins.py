"""How a job is handed over, and how the adapter keeps its state in the job itself.

The user constrains `${node.unique.id}` to "moorage", which no node meets. The adapter swaps that
value for a node's ID to bind, and back to let the group wait. Beside it goes a receipt,
`${node.unique.id} != "moorage:ATTEMPT:SINCE"`, which every node meets. It tells our pin from a
user's own, and keeps the pod's uid across restarts. Constraints are used because changing one
restarts nothing, while changing `meta` replaces the allocation.
"""

import re
from copy import deepcopy
from typing import NamedTuple

from moorage.client.orchestrator import Json

NODE_ID = "${node.unique.id}"
WAITING = "moorage"
REFUSAL = "moorage refuses this job: "
EQUALS = ("=", "==", "is")

_RECEIPT = re.compile(r"moorage:([0-9]{1,19}):([0-9]{1,19})")
# Nomad could only try the pinned node again. But it replaces a service's failed allocation only by
# rescheduling, and ignores `ForceReschedule` where that is off. So for a service it is merely slow.
_RESCHEDULING: dict[str, Json] = {
    "batch": {"Attempts": 0, "Unlimited": False},
    "service": {"Attempts": 0, "Unlimited": True, "DelayFunction": "constant", "Delay": 60 * 10**9},
}


class Pin(NamedTuple):
    target: str  # a node's ID, WAITING, or REFUSAL and the reason
    attempt: int  # a Raft index, and the pod's uid
    since: int = 0  # allocations created after this index are the attempt's; 0 while it waits


def pins_of(job: Json) -> dict[str, Pin]:
    """The pin of each group that is handed over."""
    pins = {}
    for group in job["TaskGroups"]:
        rules = [rule for block in blocks(job, group) for rule in block.get("Constraints") or ()]
        receipt = next(filter(None, map(_receipt, rules)), None)
        targets = [rule["RTarget"] for rule in rules if _is_request(rule)]
        if receipt:
            # `_pin_group` writes the pin first, so a user's own rule on the ID is not mistaken.
            own = group.get("Constraints") or []
            targets += [rule["RTarget"] for rule in own[:1] if _names_node(rule)]
        if targets:
            attempt, since = receipt or (job["JobModifyIndex"], 0)
            pins[group["Name"]] = Pin(targets[0], attempt, since)
    return pins


def with_pins(job: Json, pins: dict[str, Pin]) -> Json:
    """The job to register. `pins` has every group that is handed over."""
    job = deepcopy(job) | {"VersionTag": None}
    for group in job["TaskGroups"]:
        if group["Name"] in pins:
            _pin_group(group, pins[group["Name"]])
            if job["Type"] in _RESCHEDULING:
                group["ReschedulePolicy"] = _RESCHEDULING[job["Type"]]
    job["Constraints"] = users_constraints(job)
    return job


def blocks(job: Json, group: Json) -> list[Json]:
    """Everything whose constraints and affinities apply to the group."""
    return [job, group, *group["Tasks"]]


def users_constraints(block: Json) -> list[Json]:
    rules = block.get("Constraints") or []
    if any(map(_receipt, rules)) and _names_node(rules[0]):
        rules = rules[1:]
    return [rule for rule in rules if not _is_request(rule) and not _receipt(rule)]


def _pin_group(group: Json, pin: Pin) -> None:
    group["Constraints"] = [
        {"LTarget": NODE_ID, "Operand": "=", "RTarget": pin.target},
        {"LTarget": NODE_ID, "Operand": "!=", "RTarget": f"moorage:{pin.attempt}:{pin.since}"},
        *users_constraints(group),
    ]
    for task in group["Tasks"]:
        task["Constraints"] = users_constraints(task)


def _names_node(rule: Json) -> bool:
    return bool(rule["LTarget"] == NODE_ID and rule["Operand"] in EQUALS)


def _is_request(rule: Json) -> bool:
    return _names_node(rule) and (rule["RTarget"] == WAITING or rule["RTarget"].startswith(REFUSAL))


def _receipt(rule: Json) -> tuple[int, int] | None:
    found = _RECEIPT.fullmatch(rule["RTarget"]) if rule["LTarget"] == NODE_ID else None
    return (int(found[1]), int(found[2])) if found else None
