"""What the adapter asks of Nomad about one job."""

import asyncio
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from moorage.adapters.nomad.allocations import is_live
from moorage.adapters.nomad.api import Api, JobChanged
from moorage.adapters.nomad.pins import NODE_ID, pins_of
from moorage.client.shapes import Json

_EVALUATION_PATIENCE_S = 30
_EVALUATION_POLL_S = 0.05


class JobApi:
    def __init__(self, api: Api, namespace: str, job_id: str) -> None:
        self._api, self._namespace, self._id = api, namespace, job_id
        self._path = f"/v1/job/{quote(job_id, safe='')}"
        self._resources: dict[str, Json] = {}

    async def read(self) -> tuple[Json, list[Json]]:
        """The job, which is empty if it has gone, and its allocations."""
        job = await self._get() or {}
        allocations = await self._get("/allocations", all="true") or []
        if not allocations and await self._is_being_collected(job):
            job = {}
        resources = {}
        for each in filter(is_live, allocations):
            if found := self._resources.get(each["ID"]) or await self._resources_of(each):
                resources[each["ID"]] = each["AllocatedResources"] = found
        self._resources = resources
        return job, [each for each in allocations if not is_live(each) or each["ID"] in resources]

    async def deployment(self) -> Json:
        return await self._get("/deployment") or {}

    async def register(self, job: Json) -> None:
        request = {"Job": job, "EnforceIndex": True, "JobModifyIndex": job["JobModifyIndex"]}
        answer = await self._api.post("/v1/jobs", request, self._namespace)
        # Nomad checks the index before it commits, so another write can slip in between. That
        # one is made again, as if it had come just after ours, unless a yet later one has.
        index = answer["JobModifyIndex"]
        if overwritten := await self._version_between(job["JobModifyIndex"], index):
            with suppress(JobChanged):
                await self.register(overwritten | {"JobModifyIndex": index, "VersionTag": None})

    async def count_kept(self, job: Json, group_name: str) -> int:
        """How many of the group's allocations would run on if this job were registered."""
        plan = await self._api.post(f"{self._path}/plan", {"Job": job}, self._namespace)
        updates = (plan.get("Annotations") or {}).get("DesiredTGUpdates") or {}
        return int((updates.get(group_name) or {}).get("InPlaceUpdate", 0))

    async def evaluate(self) -> None:
        await self._api.post(f"{self._path}/evaluate", {"JobID": self._id}, self._namespace)

    async def write_off_failed(self) -> None:
        request = {"JobID": self._id, "EvalOptions": {"ForceReschedule": True}}
        await self._api.post(f"{self._path}/evaluate", request, self._namespace)

    async def stop(self, allocation: Json) -> None:
        await self._api.post(f"/v1/allocation/{allocation['ID']}/stop", {}, self._namespace)

    async def evaluated(self) -> dict[str, str]:
        """Wait for the job's evaluations; return why the last could not place each group."""
        deadline = time.monotonic() + _EVALUATION_PATIENCE_S
        while time.monotonic() < deadline:
            every = await self._get("/evaluations") or []
            if not any(each["Status"] == "pending" and not each.get("WaitUntil") for each in every):
                done = [each for each in every if each["Status"] == "complete"]
                last: Json = max(done, key=lambda each: each["ModifyIndex"], default={})
                failures = last.get("FailedTGAllocs") or {}
                return {group: _causes(metrics) for group, metrics in failures.items()}
            await asyncio.sleep(_EVALUATION_POLL_S)
        return {}

    async def _version_between(self, after: int, before: int) -> Json | None:
        """The last one that was written between these indexes."""
        versions = (await self._get("/versions") or {}).get("Versions") or ()
        between = [each for each in versions if after < each["JobModifyIndex"] < before]
        return max(between, key=lambda each: each["JobModifyIndex"], default=None)

    async def _is_being_collected(self, job: Json) -> bool:
        """A finished job outlasts its allocations for a moment, and then seems yet to run."""
        if (job.get("Type"), job.get("Status")) != ("batch", "dead"):
            return False
        was_pinned = any(copy.since for pin in pins_of(job).values() for copy in pin.copies)
        return was_pinned and not await self._get("/evaluations")

    async def _resources_of(self, allocation: Json) -> Json | None:
        whole = await self._api.get(f"/v1/allocation/{allocation['ID']}", namespace=self._namespace)
        return whole["AllocatedResources"] if whole else None

    async def _get(self, part: str = "", **query: str) -> Any:
        return await self._api.get(self._path + part, namespace=self._namespace, **query)


def _causes(metrics: Json) -> str:
    return ", ".join(
        f"{cause}{suffix}"
        for field, suffix in (("DimensionExhausted", " exhausted"), ("ConstraintFiltered", ""))
        for cause in metrics.get(field) or ()
        if not cause.startswith(NODE_ID)
    )
