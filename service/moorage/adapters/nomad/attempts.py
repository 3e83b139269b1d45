"""Where each copy of a group stands, worked out from its pin and its allocations alone.

An attempt is one pod: it waits, is pinned, runs and ends. Nomad restarts a job through a pin that
was left in place, so a node is unpinned as soon as its allocation has ended.
"""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from moorage.adapters.nomad.allocations import (
    has_started,
    health_of,
    is_live,
    is_starting,
    runs,
    should_run,
)
from moorage.adapters.nomad.pins import Copy, Pin
from moorage.adapters.nomad.rescheduling import after_failure
from moorage.client.shapes import Json


class CopyState(NamedTuple):
    copy: Copy  # as it should be; if the job has another, the job is due to be rewritten
    allocation: Json | None = None  # the one that the pod stands for
    failed: Json | None = None  # an allocation to report once the job is rewritten

    @property
    def running(self) -> Json | None:
        return self.allocation if self.allocation and runs(self.allocation) else None

    def judged(self, *, outdated: bool) -> "CopyState":
        """An outdated copy is unpinned, so that Nomad replaces it only when Moorage has room."""
        return self._replace(copy=replace(self.copy, outdated=outdated, pinned=not outdated))

    def released(self) -> "CopyState":
        """Unpinned. If it runs on, it is judged afresh."""
        copy = replace(self.copy, pinned=False, outdated=self.copy.outdated or None)
        return self._replace(copy=copy)


def next_uid(job: Json) -> int:
    """Above every uid so far, and below any that a later write by someone else gives."""
    return int(job["JobModifyIndex"]) + 1


def copy_states(job: Json, pin: Pin, allocations: list[Json]) -> list[CopyState]:
    """`allocations` are those of the pin's group."""
    on_node: dict[str, list[Json]] = {}
    for each in sorted(allocations, key=lambda a: (runs(a), is_live(a), a["CreateIndex"])):
        on_node.setdefault(each["NodeID"], []).append(each)
    states = []
    for copy in pin.copies:
        # What an earlier attempt left is not this pod, even while it is still stopping.
        own = [each for each in on_node.get(copy.node, ()) if each["CreateIndex"] > copy.since]
        if own and is_live(own[-1]):
            on_node[copy.node].pop(on_node[copy.node].index(own[-1]))
            states.append(CopyState(copy, own[-1]))
        else:
            states.append(_without_allocation(job, pin, copy, own[-1] if own else None))
    strays = [each for left in on_node.values() for each in left if runs(each)]
    _take_over(job, pin, states, strays)
    running_on = Counter(each["NodeID"] for each in allocations if runs(each))
    return [_observed(job, pin, state, running_on) for state in states]


def _without_allocation(job: Json, pin: Pin, copy: Copy, last: Json | None) -> CopyState:
    if not copy.since:
        return CopyState(copy)
    next_attempt = Copy(next_uid(job), failures=copy.failures)
    # A sync repeats only Moorage's own binds. One that it merely heard of must end with its uid.
    same_attempt = Copy(copy.attempt, failures=copy.failures) if copy.bound else next_attempt
    if not last:
        return CopyState(same_attempt)
    failed, is_batch = last["ClientStatus"] == "failed", job["Type"] == "batch"
    if failed and not has_started(last):
        # The same pod waits again, so Moorage's back-off slows the tries and moves them elsewhere.
        return CopyState(same_attempt, failed=last)
    # Nomad runs a pinned batch group once for each version of its job.
    superseded = last["JobVersion"] < job["Version"] and (copy.pinned or copy.outdated)
    if not should_run(last) or last["ClientStatus"] == "lost" or (is_batch and superseded):
        return CopyState(next_attempt)
    if failed and (failures := after_failure(pin.reschedule or {}, copy.failures, last)):
        return CopyState(replace(next_attempt, failures=failures), failed=last)
    if is_batch:
        return CopyState(copy, last)
    return CopyState(replace(next_attempt, given_up=failed), failed=last if failed else None)


def _take_over(job: Json, pin: Pin, states: list[CopyState], strays: list[Json]) -> None:
    """The file was submitted again, or Nomad placed or stopped another copy than was meant."""
    free = [number for number, state in enumerate(states) if not state.running]
    # First the copies whose node turned out empty: most likely they are what was not replaced.
    free.sort(key=lambda number: (bool(states[number].allocation), not pin.copies[number].node))
    for number, stray in zip(free, strays, strict=False):
        copy = Copy(next_uid(job), stray["NodeID"], stray["CreateIndex"] - 1)
        states[number] = CopyState(copy, stray)


def _observed(job: Json, pin: Pin, state: CopyState, running_on: Counter[str]) -> CopyState:
    if not (allocation := state.running) or job["Stop"]:
        return state
    is_of_this_job = allocation["CreateIndex"] > job["CreateIndex"]  # and not of one purged since
    if running_on[allocation["NodeID"]] > 1:
        state = state.judged(outdated=True)  # no pin can name two copies on one node
    elif is_of_this_job and allocation["JobVersion"] == job["Version"]:
        state = state.judged(outdated=False)
    if (health := health_of(allocation)) is not None:
        state = state._replace(copy=replace(state.copy, healthy=health))
    starting = bool(pin.max_parallel) and is_starting(allocation)
    return state._replace(copy=replace(state.copy, starting=starting))
