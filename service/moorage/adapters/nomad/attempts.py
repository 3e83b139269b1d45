"""Where a group stands, worked out from its pin and its allocations alone.

An attempt is one pod: it waits, is pinned, runs and ends. Nomad restarts a job through a pin that
was left in place, so a pin is taken back as soon as its allocation has ended.
"""

from typing import NamedTuple

from moorage.adapters.nomad.pins import WAITING, Pin
from moorage.client.shapes import Json


class GroupState(NamedTuple):
    pin: Pin  # as it should be; if the job has another, the job is due to be rewritten
    allocation: Json | None = None  # the one that the pod stands for
    failed: Json | None = None  # an allocation to report as a failed bind


def is_live(allocation: Json) -> bool:
    return allocation["ClientStatus"] not in ("complete", "failed", "lost")


def should_run(allocation: Json) -> bool:
    return bool(allocation["DesiredStatus"] == "run")


def group_state(job: Json, pin: Pin, allocations: list[Json]) -> GroupState:
    """`allocations` are those of the pin's group."""
    allocations = sorted(allocations, key=lambda each: (should_run(each), each["CreateIndex"]))
    # What an earlier attempt left is not this pod, even while it is still stopping.
    own = [each for each in allocations if pin.since and each["CreateIndex"] > pin.since]
    if live := [
        each for each in allocations if is_live(each) and (should_run(each) or each in own)
    ]:
        current = live[-1]
        if should_run(current) and pin.target.startswith(WAITING):
            # The file was submitted again, or Nomad placed the group just as it was unpinned.
            since = pin.since or current["CreateIndex"] - 1
            return GroupState(Pin(current["NodeID"], pin.attempt, since), current)
        return GroupState(pin, current)
    next_attempt = Pin(WAITING, max(job["JobModifyIndex"], pin.attempt + 1))
    # A sync repeats only Moorage's own binds. One that it merely heard of must end with its uid.
    taken_over = 0 < pin.since < pin.attempt
    same_attempt = next_attempt if taken_over else Pin(WAITING, pin.attempt)
    if not own:
        return GroupState(same_attempt)
    last = max(own, key=lambda each: each["CreateIndex"])
    if job["Type"] == "batch" and _ran_and_exited(last):
        # Nomad runs a pinned batch group once for each version of its job.
        runs_again = last["JobVersion"] < job["Version"] and not pin.target.startswith(WAITING)
        if should_run(last) and not runs_again:
            return GroupState(pin, last)
        # The pod may have been reported finished, and then its uid cannot wait again.
        return GroupState(next_attempt)
    if last["ClientStatus"] == "failed":
        # The same pod waits again, so Moorage's back-off slows a crash loop and tries elsewhere.
        return GroupState(same_attempt, failed=last)
    return GroupState(next_attempt)


def failure_of(allocation: Json) -> str:
    events = [
        event
        for task in (allocation.get("TaskStates") or {}).values()
        for event in task.get("Events") or ()
        if event["Type"] in ("Driver Failure", "Setup Failure", "Terminated")
    ]
    if not events:
        return str(allocation["ClientDescription"])
    # Only the type: a driver's message may quote the task's command or environment.
    return f"{events[-1]['Type']}; see nomad alloc status {allocation['ID'][:8]}"


def _ran_and_exited(allocation: Json) -> bool:
    tasks = (allocation.get("TaskStates") or {}).values()
    started = any(task.get("StartedAt") for task in tasks)
    return started and allocation["ClientStatus"] in ("complete", "failed")
