"""How a job is handed over, and how the adapter keeps its state in the job itself.

The user constrains `${node.unique.id}` to "moorage", which no node meets. The adapter swaps that
value for the IDs of the nodes that the group's copies are bound to, and adds `distinct_hosts`, so
that Nomad can put one copy on each and no more. Beside that pin goes a receipt,
`${node.unique.id} != "moorage:{...}"`, which every node meets. It tells our pin from a user's own,
and keeps each copy's uid across restarts. Constraints are used because changing one restarts
nothing, while changing `meta` replaces the allocation.

Moorage never takes back a uid that has ended, and stopping, scaling or reverting a job copies an
old receipt into a new version. So an attempt holds only in the version that it was written for.
In any other it is the index of the write that made that version, which is above every earlier uid.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from typing import NamedTuple

import msgspec

from moorage.client.shapes import Json

NODE_ID = "${node.unique.id}"
WAITING = "moorage"
REFUSAL = "moorage refuses this job: "
EQUALS = ("=", "==", "is")

_ANY_OF = "set_contains_any"
# Nomad ignores this rule's attribute, which therefore tells it from a user's own.
_ONE_ON_EACH = {"LTarget": NODE_ID, "Operand": "distinct_hosts", "RTarget": "true"}
_RECEIPT = "moorage:"
# Earlier releases wrote one copy's attempt and since, and then also the version.
_EARLIER_RECEIPT = re.compile(r"moorage:([0-9]{1,19}):([0-9]{1,19})(?::([0-9]{1,19}))?")
# Nomad could only try the pinned node again. But it replaces a service's failed allocation only by
# rescheduling, and ignores `ForceReschedule` where that is off. So for a service it is merely slow.
_RESCHEDULING: dict[str, Json] = {
    "batch": {"Attempts": 0, "Unlimited": False},
    "service": {"Attempts": 0, "Unlimited": True, "DelayFunction": "constant", "Delay": 60 * 10**9},
}


class Failure(msgspec.Struct, frozen=True, array_like=True):
    node: str
    time_ms: int
    delay_ms: int  # until the copy may run again


class Copy(msgspec.Struct, frozen=True, omit_defaults=True):
    """One of a group's `count`. It is known by its node, since Nomad chooses the names."""

    attempt: int  # a Raft index, and the pod's uid
    node: str = ""  # empty while it waits
    since: int = 0  # the attempt's allocations are those made on its node after this index
    pinned: bool = False  # if not, Nomad leaves it running, but can neither update nor replace it
    bound: bool = False  # Moorage chose the node for this uid, and did not merely hear of it
    outdated: bool | None = None  # the job has changed too much for it; None until Nomad is asked
    healthy: bool = False  # Nomad forgets this with each version of the job
    starting: bool = False  # its tasks had not all started when this version was written
    failures: tuple[Failure, ...] = ()
    given_up: bool = False


class Pin(NamedTuple):
    copies: tuple[Copy, ...]
    nodes: frozenset[str] = frozenset()
    refusal: str = ""
    # As the user wrote them, whatever the group has now.
    reschedule: Json | None = None
    max_parallel: int = 0

    def of(self, copies: Iterable[Copy], refusal: str = "") -> "Pin":
        copies = tuple(copies)
        nodes = frozenset(copy.node for copy in copies if copy.pinned)
        return self._replace(copies=copies, nodes=nodes, refusal=refusal)


class _Receipt(msgspec.Struct, frozen=True, omit_defaults=True):
    version: int | None = None
    copies: tuple[Copy, ...] = ()
    reschedule: Json | None = None
    max_parallel: int = 0
    allowance: int = 0  # what was written in its place

    def is_for(self, job: Json) -> bool:
        # A job that is purged and registered again counts its versions from 0 again.
        is_new = all(copy.attempt >= job["CreateIndex"] for copy in self.copies)
        return bool(self.version == job["Version"] and is_new)


def pins_of(job: Json) -> dict[str, Pin]:
    """The pin of each group that is handed over."""
    pins = {}
    for group in job["TaskGroups"]:
        rules = [rule for block in blocks(job, group) for rule in block.get("Constraints") or ()]
        targets = [rule["RTarget"] for rule in rules if _is_request(rule)]
        own = group.get("Constraints") or []
        if _starts_with_pin(own):
            targets.append(own[0]["RTarget"])
        if targets:
            receipts = (_receipt(rule, targets[0]) for rule in rules)
            receipt = next(filter(None, receipts), _Receipt())
            pins[group["Name"]] = _read_pin(job, group, targets[0], receipt)
    return pins


def with_pins(job: Json, pins: dict[str, Pin], *, replacing: str = "") -> Json:
    """The job to register. `pins` has every group that is handed over.

    In the group named by `replacing`, a newly pinned node is meant for an outdated copy.
    """
    job = deepcopy(job) | {"Version": job["Version"] + 1, "VersionTag": None}
    for group in job["TaskGroups"]:
        if not (pin := pins.get(group["Name"])):
            continue
        if job["Type"] in _RESCHEDULING:
            group["ReschedulePolicy"] = _RESCHEDULING[job["Type"]]
        if pin.max_parallel:
            group["Update"]["MaxParallel"] = _allowance(pin, group["Name"] == replacing)
        _write_pin(group, pin, job["Version"])
    job["Constraints"] = users_constraints(job)
    return job


def blocks(job: Json, group: Json) -> list[Json]:
    """Everything whose constraints and affinities apply to the group."""
    return [job, group, *group["Tasks"]]


def users_constraints(block: Json) -> list[Json]:
    rules = block.get("Constraints") or []
    return [
        rule
        for rule in rules[_starts_with_pin(rules) :]
        if not (_is_request(rule) or _receipt(rule) or _ONE_ON_EACH.items() <= rule.items())
    ]


def _allowance(pin: Pin, replacing: bool) -> int:
    """The `max_parallel` that lets Nomad replace only the copy that is meant.

    It gives a free node to an outdated copy first, unless missing copies use up `max_parallel`.
    """
    if not any(copy.outdated for copy in pin.copies):
        return pin.max_parallel
    missing = sum(not copy.node for copy in pin.copies)
    return 1 + missing if replacing else 1


def _read_pin(job: Json, group: Json, target: str, receipt: _Receipt) -> Pin:
    nodes, index = _nodes_in(target), job["JobModifyIndex"]
    copies = receipt.copies[: group["Count"]]
    if not receipt.is_for(job):
        copies = tuple(Copy(index, each.node, each.since, each.node in nodes) for each in copies)
    copies += (Copy(index),) * (group["Count"] - len(copies))
    # What the receipt keeps of the user's counts only until the user writes something else.
    reschedule = group.get("ReschedulePolicy") or {}
    if _RESCHEDULING.get(job["Type"], {}).items() <= reschedule.items():
        reschedule = receipt.reschedule or reschedule
    max_parallel = (group.get("Update") or {}).get("MaxParallel", 0)
    if receipt.max_parallel and max_parallel == receipt.allowance:
        max_parallel = receipt.max_parallel
    refusal = target.removeprefix(REFUSAL) if target.startswith(REFUSAL) else ""
    return Pin(copies, nodes, refusal, reschedule, max_parallel)


def _write_pin(group: Json, pin: Pin, version: int) -> None:
    target = REFUSAL + pin.refusal if pin.refusal else ",".join(sorted(pin.nodes)) or WAITING
    allowance = group["Update"]["MaxParallel"] if pin.max_parallel else 0
    receipt = _Receipt(version, pin.copies, pin.reschedule, pin.max_parallel, allowance)
    text = _RECEIPT + msgspec.json.encode(receipt).decode()
    group["Constraints"] = [
        {"LTarget": NODE_ID, "Operand": _ANY_OF if len(pin.nodes) > 1 else "=", "RTarget": target},
        {"LTarget": NODE_ID, "Operand": "!=", "RTarget": text},
        _ONE_ON_EACH,
        *users_constraints(group),
    ]
    for task in group["Tasks"]:
        task["Constraints"] = users_constraints(task)


def _nodes_in(target: str) -> frozenset[str]:
    return frozenset(() if target.startswith(WAITING) else target.split(","))


def _starts_with_pin(rules: list[Json]) -> bool:
    """`_write_pin` puts the pin first, so a user's own rule on the ID is not mistaken for it."""
    names_nodes = any(
        r["LTarget"] == NODE_ID and r["Operand"] in (*EQUALS, _ANY_OF) for r in rules[:1]
    )
    return names_nodes and any(map(_receipt, rules))


def _is_request(rule: Json) -> bool:
    names_node = rule["LTarget"] == NODE_ID and rule["Operand"] in EQUALS
    return bool(names_node and (rule["RTarget"] == WAITING or rule["RTarget"].startswith(REFUSAL)))


def _receipt(rule: Json, target: str = WAITING) -> _Receipt | None:
    text = rule["RTarget"]
    if rule["LTarget"] != NODE_ID or not text.startswith(_RECEIPT):
        return None
    if found := _EARLIER_RECEIPT.fullmatch(text):
        attempt, since, node = int(found[1]), int(found[2]), "".join(_nodes_in(target))
        copy = Copy(attempt, node, since, pinned=bool(node), bound=since >= attempt)
        return _Receipt(int(found[3]) if found[3] else None, (copy,))
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text.removeprefix(_RECEIPT), type=_Receipt)
    return _Receipt()  # someone has edited it, and what runs is taken over as it is found
