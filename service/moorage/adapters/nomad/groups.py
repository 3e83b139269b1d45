"""A group that is handed over, as one reading of its job shows it, and the pods that it makes."""

from moorage.adapters.nomad.affinity import Rules
from moorage.adapters.nomad.allocations import is_counted_failure, is_live, is_stopping, runs
from moorage.adapters.nomad.attempts import CopyState, copy_states
from moorage.adapters.nomad.mapping import copy_pod, pod_name
from moorage.adapters.nomad.pins import Copy, Pin
from moorage.adapters.nomad.rescheduling import retry_ms, surely_stopped_ms
from moorage.client.shapes import Json


class Group:
    def __init__(self, job: Json, spec: Json, pin: Pin, allocations: list[Json]) -> None:
        self.name: str = spec["Name"]
        self.spec, self.stored = spec, pin
        self._job = job
        own = [each for each in allocations if each["TaskGroup"] == self.name]
        self.states = copy_states(job, pin, own)
        self.any_stopping, self._any_live = any(map(is_stopping, own)), any(map(is_live, own))
        policy = spec.get("ReschedulePolicy") or {}
        may_write_off = policy.get("Unlimited") or policy.get("Attempts")
        is_running_service = job["Type"] == "service" and not job["Stop"]
        self.needs_write_off = bool(
            may_write_off and is_running_service and any(map(is_counted_failure, own))
        )
        # Nomad replaces a failed copy even if the count has been lowered since. It stops one again
        # only at its next evaluation, which must not be the one that replaces another.
        self.has_surplus = is_running_service and sum(map(runs, own)) > spec["Count"]
        self._surely_stopped_ms = surely_stopped_ms(spec, own)
        stopping = {each.get("NextAllocation"): each for each in own if is_stopping(each)}
        # By the ID of the allocation that starts on the same node once they have stopped.
        self._predecessors: dict[str, Json] = {
            new["ID"]: old
            for new in (state.allocation for state in self.states)
            if new and (old := stopping.get(new["ID"])) and old["NodeID"] == new["NodeID"]
        }

    def pin(self, changed: dict[int, Copy] | None = None) -> Pin:
        """As it should be, but for the copies of these numbers."""
        states = self.states
        if self.has_new_failure and any(state.copy.outdated for state in states):
            # Until the failure is written off Nomad sees no copy missing, and so would give an
            # outdated one the node of the next to fail. The others are pinned again afterwards.
            states = [state.released() for state in states]
        copies = dict(enumerate(state.copy for state in states)) | (changed or {})
        return self.stored.of(copies.values())

    @property
    def has_new_failure(self) -> bool:
        return any(state.failed for state in self.states)

    @property
    def is_due(self) -> bool:
        """Whether the job must be rewritten. The rest of a receipt can wait for another write."""

        def gist(pin: Pin) -> object:
            return pin.nodes, pin.refusal, [(each.attempt, each.pinned) for each in pin.copies]

        # A client that is given a new deployment just as the tasks start misses their start, and
        # never finds them healthy. One more version makes it look again.
        has_started_since = any(
            before.starting and not now.copy.starting
            for before, now in zip(self.stored.copies, self.states, strict=True)
        )
        return has_started_since or gist(self.pin()) != gist(self.stored)

    @property
    def unjudged(self) -> dict[int, Json]:
        """By number, the running allocations of which it is not known whether they are outdated."""
        return {
            number: state.running
            for number, state in enumerate(self.states)
            if state.running and state.copy.outdated is None and not self._job["Stop"]
        }

    def pod_name(self, number: int) -> str:
        return pod_name(self._job["ID"], self.name, number)

    def is_decided(self, number: int) -> bool:
        """Until its next uid is in the job, Nomad can run a copy again under the old one."""
        return self.states[number].copy.attempt == self.stored.copies[number].attempt

    def waits(self, number: int) -> bool:
        state = self.states[number]
        return not (state.allocation or state.copy.given_up or self._job["Stop"])

    def start_ms(self, number: int) -> float:
        """Before this, a copy that waits may not start."""
        failures = self.states[number].copy.failures
        return max(self._surely_stopped_ms, retry_ms(failures[-1]) if failures else 0)

    def allocations_of(self, state: CopyState) -> list[Json]:
        """Those whose room the copy's pod holds, with its own first."""
        if not state.allocation:
            return []
        old = self._predecessors.get(state.allocation["ID"])
        return [state.allocation, old] if old else [state.allocation]

    def pod(self, number: int, now_ms: float) -> Json:
        state = self.states[number]
        copy, waits = state.copy, not state.allocation
        rules = Rules(
            # Nomad's `distinct_hosts` also counts an allocation that is still stopping.
            apart=waits and self._any_live,
            shunned_node=copy.failures[-1].node if waits and copy.failures else "",
        )
        pod = copy_pod(
            self._job, self.spec, number, copy.attempt, self.allocations_of(state), rules
        )
        if waits and self.start_ms(number) > now_ms:
            pod["spec"]["schedulingGates"] = [{"name": "nomad/reschedule-delay"}]
        return pod
