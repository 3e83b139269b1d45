"""Carries out Moorage's decisions in a Kubernetes cluster."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NoReturn

from moorage.adapters.kubernetes.api import Api, ApiError, open_api, path_of
from moorage.adapters.kubernetes.claims import settle_claims
from moorage.adapters.kubernetes.mirror import Mirror
from moorage.adapters.kubernetes.notices import Notices
from moorage.client import Bind, Preempt, Rejected, Unschedulable, Victim
from moorage.client.orchestrator import Refused
from moorage.client.outbox import Outbox

# How the eviction API says that a budget forbids it, and that several budgets cover the pod.
_BUDGET_REFUSALS = (429, 500)


class Cluster:
    def __init__(self, api: Api, outbox: Outbox, scheduler_name: str) -> None:
        self._api, self._scheduler_name = api, scheduler_name
        self._mirror = Mirror(api, outbox, scheduler_name)

    async def follow(self) -> NoReturn:
        await self._mirror.follow()

    async def bind(self, decision: Bind) -> None:
        pod, uid, node = decision.pod, decision.uid, decision.node
        if not self._waits(pod, uid):  # whatever became of it is already on its way to Moorage
            return
        binding = {
            "metadata": {"name": pod.partition("/")[2], "uid": uid},
            "target": {"kind": "Node", "name": node},
        }
        try:
            await settle_claims(self._api, decision, lambda: self._waits(pod, uid))
            await self._api.call("POST", f"{path_of('pods', pod)}/binding", binding)
        except Refused as why:
            # Reporting a bind that did happen as failed would give its room away.
            if await self._node_of(pod, uid) == node:
                return
            message = f"Could not bind to {node}: {why}"
            await self._notices(pod, uid).event("Warning", "FailedScheduling", message)
            raise
        message = f"Successfully assigned {pod} to {node}"
        await self._notices(pod, uid).event("Normal", "Scheduled", message)

    async def evict(self, victim: Victim, decision: Preempt) -> None:
        if not await self._node_of(victim.pod, victim.uid):
            return
        notices = self._notices(victim.pod, victim.uid)
        message = f"Preempted by pod {decision.uid} on node {decision.node}"
        path, options = path_of("pods", victim.pod), {"preconditions": {"uid": victim.uid}}
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": victim.pod.partition("/")[2]},
            "deleteOptions": options,
        }
        try:
            await self._api.call("POST", f"{path}/eviction", eviction)
        except ApiError as error:
            if not await self._node_of(victim.pod, victim.uid):
                return
            if not (decision.broken_budgets and error.status in _BUDGET_REFUSALS):
                raise
            # Moorage broke a budget knowingly, as `budgets: best-effort` lets it.
            await notices.disrupted(message)
            await self._api.call("DELETE", path, options)
        await notices.event("Normal", "Preempted", message)

    async def explain(self, decision: Preempt | Unschedulable | Rejected) -> None:
        if isinstance(decision, Rejected):
            if decision.kind == "Pod" and (uid := self._mirror.waiting.get(decision.name)):
                await self._notices(decision.name, uid).waits("SchedulerError", decision.message)
        elif self._waits(decision.pod, decision.uid):
            node = decision.node if isinstance(decision, Preempt) else None
            notices = self._notices(decision.pod, decision.uid)
            await notices.waits("Unschedulable", decision.message, node)

    def _waits(self, pod: str, uid: str) -> bool:
        return self._mirror.waiting.get(pod) == uid

    async def _node_of(self, pod: str, uid: str) -> str | None:
        """Where the pod is bound, by the API server's word rather than the watch's."""
        found = await self._api.find(path_of("pods", pod))
        return found["spec"].get("nodeName") if found and found["metadata"]["uid"] == uid else None

    def _notices(self, pod: str, uid: str) -> Notices:
        return Notices(self._api, self._scheduler_name, pod, uid)


@asynccontextmanager
async def connect(
    outbox: Outbox, *, kubeconfig: str | None, context: str | None, scheduler_name: str
) -> AsyncIterator[Cluster]:
    async with open_api(kubeconfig, context) as api:
        yield Cluster(api, outbox, scheduler_name)
