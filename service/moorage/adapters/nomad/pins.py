"""How a job is handed over, and how the adapter keeps its state in the job itself.

The user constrains `${node.unique.id}` to "moorage", which no node meets. The adapter swaps that
value for a node's ID to bind, and back to let the group wait. Beside it goes a receipt,
`${node.unique.id} != "moorage:ATTEMPT:SINCE:VERSION"`, which every node meets. It tells our pin
from a user's own, and keeps the pod's uid across restarts. Constraints are used because changing
one restarts nothing, while changing `meta` replaces the allocation.

Moorage never takes back a uid that has ended, and stopping, scaling or reverting a job copies an
old receipt into a new version. So the attempt holds only in the version that it was written for.
In any other it is the index of the write that made that version, which is above every earlier uid.
"""

import re
from copy import deepcopy
from typing import NamedTuple

from moorage.client.shapes import Json

NODE_ID = "${node.unique.id}"
WAITING = "moorage"
REFUSAL = "moorage refuses this job: "
EQUALS = ("=", "==", "is")

# Jobs that an earlier release pinned have no version in their receipts.
_RECEIPT = re.compile(r"moorage:([0-9]{1,19}):([0-9]{1,19})(?::([0-9]{1,19}))?")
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


class _Receipt(NamedTuple):
    attempt: int
    since: int
    version: int | None

    def is_for(self, job: Json) -> bool:
        # A job that is purged and registered again counts its versions from 0 again.
        return bool(self.version == job["Version"] and self.attempt >= job["CreateIndex"])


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
            attempt = receipt.attempt if receipt and receipt.is_for(job) else job["JobModifyIndex"]
            pins[group["Name"]] = Pin(targets[0], attempt, receipt.since if receipt else 0)
    return pins


def with_pins(job: Json, pins: dict[str, Pin]) -> Json:
    """The job to register. `pins` has every group that is handed over."""
    job = deepcopy(job) | {"Version": job["Version"] + 1, "VersionTag": None}
    for group in job["TaskGroups"]:
        if group["Name"] in pins:
            _pin_group(group, pins[group["Name"]], job["Version"])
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


def _pin_group(group: Json, pin: Pin, version: int) -> None:
    receipt = f"moorage:{pin.attempt}:{pin.since}:{version}"
    group["Constraints"] = [
        {"LTarget": NODE_ID, "Operand": "=", "RTarget": pin.target},
        {"LTarget": NODE_ID, "Operand": "!=", "RTarget": receipt},
        *users_constraints(group),
    ]
    for task in group["Tasks"]:
        task["Constraints"] = users_constraints(task)


def _names_node(rule: Json) -> bool:
    return bool(rule["LTarget"] == NODE_ID and rule["Operand"] in EQUALS)


def _is_request(rule: Json) -> bool:
    return _names_node(rule) and (rule["RTarget"] == WAITING or rule["RTarget"].startswith(REFUSAL))


def _receipt(rule: Json) -> _Receipt | None:
    found = _RECEIPT.fullmatch(rule["RTarget"]) if rule["LTarget"] == NODE_ID else None
    if not found:
        return None
    return _Receipt(int(found[1]), int(found[2]), int(found[3]) if found[3] else None)
