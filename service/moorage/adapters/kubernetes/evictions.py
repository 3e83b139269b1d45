"""Stopping a victim, and finding out beforehand whether the API server would let that happen.

Under `strict` budgets it is evicted, so that the server has the last word on them. Otherwise it is
deleted, as kube-scheduler does it: Moorage has weighed the budgets already.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from moorage.adapters.kubernetes.api import Api, find_pod, path_of
from moorage.adapters.kubernetes.errors import ApiError, cannot
from moorage.adapters.kubernetes.notices import Notices
from moorage.client.shapes import Json, key_of
from moorage.core.model.selectors import Selector
from moorage.wire.pods import FINAL_PHASES
from moorage.wire.rules import LabelSelector


class Eviction(NamedTuple):
    pod: str
    uid: str
    is_strict: bool


class Evictions:
    def __init__(self, api: Api, scheduler_name: str) -> None:
        self._api, self._scheduler_name = api, scheduler_name

    async def make(self, eviction: Eviction, message: str) -> None:
        """Raises `ApiError` if the pod stays."""
        if not await self._running(eviction):
            return
        notices = Notices(self._api, self._scheduler_name, eviction.pod, eviction.uid)
        if not eviction.is_strict:
            await notices.disrupted(message)
        if await self._request(eviction):
            await notices.event("Normal", "Preempted", message)

    async def refusals(self, evictions: Sequence[Eviction]) -> dict[Eviction, str]:
        """Those that would fail if all were made, each with the reason. It changes nothing."""
        refused: dict[Eviction, str] = {}
        passed: dict[Eviction, Json] = {}

        async def dry_run(eviction: Eviction) -> None:
            try:
                if pod := await self._running(eviction):
                    await self._request(eviction, dryRun=["All"])
                    passed[eviction] = pod
            except ApiError as error:
                refused[eviction] = str(error)

        async with asyncio.TaskGroup() as dry_runs:
            for each in evictions:
                dry_runs.create_task(dry_run(each))
        # A dry run uses up nothing, so several can pass where the budget has room for only one.
        strict = {each: passed[each] for each in evictions if each.is_strict and each in passed}
        for namespace in {pod["metadata"]["namespace"] for pod in strict.values()}:
            for budget in await self._budgets_in(namespace):
                allowed = budget["status"]["disruptionsAllowed"]
                charged = [each for each, pod in strict.items() if _is_charged(budget, pod)]
                why = f"budget {key_of(budget)} allows {allowed} of {len(charged)} evictions"
                refused |= dict.fromkeys(charged[max(allowed, 0) :], why)
        return refused

    async def _request(self, eviction: Eviction, **options: list[str]) -> bool:
        """False if the pod has gone by itself."""
        path = path_of("pods", eviction.pod)
        deletion = {"preconditions": {"uid": eviction.uid}} | options
        try:
            if eviction.is_strict:
                named = {"name": eviction.pod.partition("/")[2]}
                body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": named}
                await self._api.call("POST", f"{path}/eviction", body | {"deleteOptions": deletion})
            else:
                await self._api.call("DELETE", path, deletion)
        except ApiError:
            if await self._running(eviction):
                raise
            return False
        return True

    async def _running(self, eviction: Eviction) -> Json | None:
        """The pod, if it is on a node and would stay there."""
        pod = await find_pod(self._api, eviction.pod, eviction.uid)
        if not pod or "deletionTimestamp" in pod["metadata"] or not pod["spec"].get("nodeName"):
            return None
        return None if pod["status"].get("phase") in FINAL_PHASES else pod

    async def _budgets_in(self, namespace: str) -> list[Json]:
        path = f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets"
        try:
            return [budget async for page in self._api.pages(path) for budget in page["items"]]
        except ApiError as error:
            raise cannot("list", "PodDisruptionBudget", error) from None


def _is_charged(budget: Json, pod: Json) -> bool:
    """Whether evicting the pod would take one from the budget's `disruptionsAllowed`."""
    spec, status, meta = budget["spec"], budget["status"], pod["metadata"]
    try:
        selector = Selector.of(msgspec.convert(spec.get("selector"), LabelSelector | None))
    except (
        msgspec.ValidationError
    ):  # it is past a limit; the eviction itself still keeps the budget
        return False
    is_covered = meta["namespace"] == budget["metadata"]["namespace"] and selector.matches(
        meta.get("labels") or {}
    )
    if not is_covered or pod["status"].get("phase") == "Pending":
        return False
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", ())}
    if conditions.get("Ready") == "True":
        return True
    is_healthy = status["currentHealthy"] >= status["desiredHealthy"] > 0
    return not (is_healthy or spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow")
