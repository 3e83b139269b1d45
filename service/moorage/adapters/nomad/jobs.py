"""One job: reading it, keeping its pins right, and pinning or stopping one of its groups."""

import asyncio
import logging
import time
from collections.abc import Iterator
from typing import Any

from moorage.adapters.nomad.affinity import computed_constraints
from moorage.adapters.nomad.api import Api, JobChanged, job_path
from moorage.adapters.nomad.attempts import GroupState, failure_of, group_state, is_live, should_run
from moorage.adapters.nomad.constraints import Constraint
from moorage.adapters.nomad.mapping import (
    group_pod,
    held_by,
    node_name,
    pod_name,
    unmanaged_pod,
    wanted_by,
)
from moorage.adapters.nomad.pins import NODE_ID, REFUSAL, WAITING, Pin, pins_of, with_pins
from moorage.adapters.nomad.refusals import may_rewrite, refusal
from moorage.client.orchestrator import Refused
from moorage.client.outbox import Outbox
from moorage.client.shapes import Json

_MAX_REWRITES = 5
_EVALUATION_PATIENCE_S = 30
_EVALUATION_POLL_S = 0.05

log = logging.getLogger(__name__)


class Job:
    """Hold `lock` around every call: between a write and its outcome the job looks wrong."""

    def __init__(self, api: Api, outbox: Outbox, namespace: str, job_id: str) -> None:
        self.lock = asyncio.Lock()
        self.name = f"{namespace}/{job_id}"
        self._api, self._outbox, self._namespace, self._id = api, outbox, namespace, job_id
        self._job: Json = {}
        self._pins: dict[str, Pin] = {}
        self._group_states: dict[str, GroupState] = {}
        self._allocations: list[Json] = []
        self._refusal: str | None = None

    @property
    def exists(self) -> bool:
        return bool(self._job or self._allocations)

    @property
    def arrival(self) -> int:
        return int(self._job.get("CreateIndex", 0))

    def pods(self) -> list[Json]:
        pods, accounted_for, undecided = [], set(), self.undecided_pods()
        for group, now in self._groups():
            if self._pod_key(group) in undecided:
                continue
            if now.allocation:
                accounted_for.add(now.allocation["ID"])
            if now.allocation or self._is_wanted(group):
                pods.append(group_pod(self._job, group, now.pin.attempt, now.allocation))
        others = [each for each in self._allocations if each["ID"] not in accounted_for]
        return pods + [unmanaged_pod(each) for each in others if is_live(each)]

    def undecided_pods(self) -> set[tuple[str, str]]:
        """The pods whose next uid is not yet in the job, and of which nothing may be said.

        Until it is, Nomad can run the group again through the old pin, and so under the old uid.
        """
        return {
            self._pod_key(group)
            for group, now in self._groups()
            if now.pin.attempt != self._pins[group["Name"]].attempt
        }

    def computed_constraints(self) -> set[Constraint]:
        return {
            each for group, _ in self._groups() for each in computed_constraints(self._job, group)
        }

    async def settle(self) -> None:
        """Read the job, and rewrite it until its pins are as they should be."""
        for _ in range(_MAX_REWRITES):
            await self._read()
            try:
                if not await self._correct_pins():
                    return
            except JobChanged:
                continue
        raise Refused("the job keeps changing")

    async def pin(self, pod: str, uid: str, node_id: str) -> None:
        await self.settle()
        if not (name := self._waiting_group(pod, uid)):
            return
        await self._write({name: Pin(node_id, int(uid), self._job["JobModifyIndex"])})
        await self._replace_failed(name)
        failures = await self._placement_failures()
        # Nomad accepts a pin that does not fit, and would start the group whenever it did.
        await self.settle()
        if self._waiting_group(pod, uid):
            raise Refused(_why_not_placed(failures.get(name)))

    async def stop(self, pod: str, uid: str) -> None:
        await self.settle()
        for group, now in self._groups(pod, uid):
            if now.allocation and is_live(now.allocation) and should_run(now.allocation):
                await self._stop(group, now.pin, now.allocation)

    def _groups(self, pod: str = "", uid: str = "") -> Iterator[tuple[Json, GroupState]]:
        """The groups that Moorage places; given a pod, only the one that is that pod."""
        for group in self._job.get("TaskGroups", ()):
            if now := self._group_states.get(group["Name"]):
                name = "/".join(self._pod_key(group))
                if not pod or (pod, uid) == (name, str(now.pin.attempt)):
                    yield group, now

    def _pod_key(self, group: Json) -> tuple[str, str]:
        return self._namespace, pod_name(self._id, group["Name"])

    def _is_wanted(self, group: Json) -> bool:
        return not self._job["Stop"] and group["Count"] > 0

    def _waiting_group(self, pod: str, uid: str) -> str | None:
        for group, now in self._groups(pod, uid):
            if not now.allocation and self._is_wanted(group):
                return str(group["Name"])
        return None

    async def _read(self) -> None:
        job = await self._get() or {}
        allocations = await self._get("/allocations", all="true") or []
        if not allocations and await self._is_being_collected(job):
            job = {}
        known = {each["ID"]: each.get("AllocatedResources") for each in self._allocations}
        for each in filter(is_live, allocations):
            each["AllocatedResources"] = known.get(each["ID"]) or await self._resources_of(each)
        self._allocations = [a for a in allocations if not is_live(a) or a["AllocatedResources"]]
        self._job, self._pins, self._group_states = job, pins_of(job) if job else {}, {}
        why = refusal(job, self._pins) if self._pins and not job["Stop"] else None
        if why and why != self._refusal:
            log.warning("refusing job %s: %s", self.name, why)
        self._refusal = why
        if self._pins and not refusal(job, self._pins) and not job.get("Periodic"):
            for name, pin in self._pins.items():
                own = [each for each in self._allocations if each["TaskGroup"] == name]
                self._group_states[name] = group_state(job, pin, own)

    async def _is_being_collected(self, job: Json) -> bool:
        """A finished job outlasts its allocations for a moment, and then seems yet to run."""
        if (job.get("Type"), job.get("Status")) != ("batch", "dead"):
            return False
        was_pinned = any(pin.since for pin in pins_of(job).values())
        return was_pinned and not await self._get("/evaluations")

    async def _resources_of(self, allocation: Json) -> Json | None:
        whole = await self._api.get(f"/v1/allocation/{allocation['ID']}", namespace=self._namespace)
        return whole["AllocatedResources"] if whole else None

    async def _correct_pins(self) -> bool:
        """Whether anything had to be changed."""
        if self._refusal:
            return await self._write_refusal(REFUSAL + self._refusal)
        due = [
            (group, now) for group, now in self._groups() if now.pin != self._pins[group["Name"]]
        ]
        for group, now in due:
            if now.allocation and not await self._may_stay(group, now.pin, now.allocation):
                log.info("%s has changed and must be placed again", now.allocation["Name"])
                await self._stop(group, now.pin, now.allocation)
                return True
        if due:
            # In one write, since each pod is undecided until its pin is written.
            await self._write({group["Name"]: now.pin for group, now in due})
        for group, now in due:
            if now.failed:
                self._report_failure(group, now.pin, now.failed)
        return bool(due)

    async def _write_refusal(self, text: str) -> bool:
        """`nomad job status` shows the value of the constraint that keeps a job waiting."""
        due = {
            name: Pin(text, pin.attempt) for name, pin in self._pins.items() if pin.target != text
        }
        if not due or not may_rewrite(self._job, self._pins):
            return False
        await self._write(due)
        return True

    async def _may_stay(self, group: Json, pin: Pin, allocation: Json) -> bool:
        """A group that was submitted again keeps its node if it needs no more, and still suits."""
        if not wanted_by(group) <= held_by(allocation):
            return False
        job = with_pins(self._job, self._pins | {group["Name"]: pin})
        plan = await self._api.post(job_path(self._id, "/plan"), {"Job": job}, self._namespace)
        return group["Name"] not in (plan.get("FailedTGAllocs") or {})

    def _report_failure(self, group: Json, pin: Pin, failed: Json) -> None:
        pod = "/".join(self._pod_key(group))
        node, why = node_name(failed["NodeName"], failed["NodeID"]), failure_of(failed)
        log.warning("%s failed on %s: %s", pod, node, why)
        self._outbox.bind_failed(pod, str(pin.attempt), node, why)

    async def _write(self, changed: dict[str, Pin]) -> None:
        request = {
            "Job": with_pins(self._job, self._pins | changed),
            "EnforceIndex": True,
            "JobModifyIndex": self._job["JobModifyIndex"],
        }
        await self._api.post("/v1/jobs", request, self._namespace)

    async def _replace_failed(self, group_name: str) -> None:
        """Nomad counts a service's failed allocation as its one copy, until told otherwise."""
        if self._job["Type"] == "service" and any(
            (each["TaskGroup"], each["ClientStatus"]) == (group_name, "failed")
            and not each.get("NextAllocation")
            for each in self._allocations
        ):
            request = {"JobID": self._id, "EvalOptions": {"ForceReschedule": True}}
            await self._api.post(job_path(self._id, "/evaluate"), request, self._namespace)

    async def _stop(self, group: Json, pin: Pin, allocation: Json) -> None:
        # Still pinned, it would be replaced where it is.
        await self._write({group["Name"]: pin._replace(target=WAITING)})
        await self._api.post(f"/v1/allocation/{allocation['ID']}/stop", {}, self._namespace)
        await self._placement_failures()  # the allocation is marked only by its evaluation

    async def _placement_failures(self) -> Json:
        """Wait for the job's evaluations; return what the last could not place, by group."""
        deadline = time.monotonic() + _EVALUATION_PATIENCE_S
        while time.monotonic() < deadline:
            every = await self._get("/evaluations") or []
            if not any(each["Status"] == "pending" and not each.get("WaitUntil") for each in every):
                done = [each for each in every if each["Status"] == "complete"]
                last: Json = max(done, key=lambda each: each["ModifyIndex"], default={})
                return last.get("FailedTGAllocs") or {}
            await asyncio.sleep(_EVALUATION_POLL_S)
        return {}

    async def _get(self, part: str = "", **query: str) -> Any:
        return await self._api.get(job_path(self._id, part), namespace=self._namespace, **query)


def _why_not_placed(metrics: Json | None) -> str:
    causes = [
        f"{cause}{suffix}"
        for field, suffix in (("DimensionExhausted", " exhausted"), ("ConstraintFiltered", ""))
        for cause in (metrics or {}).get(field) or ()
        if not cause.startswith(NODE_ID)
    ]
    return f"Nomad did not place it: {', '.join(causes) or 'the node is not available'}"
