"""Carries out Moorage's decisions in a Kubernetes cluster."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import NoReturn

from msgspec.structs import replace

from moorage.adapters.kubernetes.api import Api, find_pod, open_api, path_of
from moorage.adapters.kubernetes.claims import Claims
from moorage.adapters.kubernetes.evictions import Evictions
from moorage.adapters.kubernetes.mirror import Mirror
from moorage.adapters.kubernetes.notices import Notices
from moorage.adapters.kubernetes.preemptions import Preemptions
from moorage.adapters.kubernetes.resource_claims import ResourceClaims
from moorage.adapters.kubernetes.revivals import real_uid, refuses_ended_uid
from moorage.adapters.numbered import warn_of_numbers
from moorage.client import Bind, Decision, Hold, Preempt, Rejected, Unschedulable, Victim
from moorage.client.orchestrator import Refused, why_it_waits
from moorage.client.outbox import Outbox
from moorage.client.shapes import Json

_Reason = Preempt | Hold | Unschedulable | Rejected


class Cluster:
    def __init__(self, api: Api, outbox: Outbox, scheduler_name: str) -> None:
        self._api, self._scheduler_name = api, scheduler_name
        self._mirror = Mirror(api, outbox, scheduler_name)
        self._preemptions = Preemptions(Evictions(api, scheduler_name), self._mirror)
        self._resource_claims = ResourceClaims(api, self._mirror)
        self._to_explain: dict[str, int] = {}  # by pod, the `seq` of its reason that still holds

    async def follow(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._mirror.follow())
            tasks.create_task(self._preemptions.check())
        raise AssertionError("both end only by raising")

    def foresee(self, decision: Decision) -> None:
        if isinstance(decision, Bind):
            self._to_explain.pop(decision.pod, None)
            self._resource_claims.foresee(decision)
        elif pod := _pod_of(decision):
            self._to_explain[pod] = decision.seq
        if isinstance(decision, Preempt):
            self._preemptions.foresee(decision)

    async def bind(self, decision: Bind) -> None:
        warn_of_numbers(decision)
        try:
            await self._bind(replace(decision, uid=real_uid(decision.uid)))
        finally:
            self._resource_claims.forget(decision)

    async def _bind(self, decision: Bind) -> None:
        pod, uid, node = decision.pod, decision.uid, decision.node
        waits = partial(self._mirror.waits, pod, uid)
        if not waits():  # whatever became of it is already on its way to Moorage
            return
        binding = {
            "metadata": {"name": pod.partition("/")[2], "uid": uid},
            "target": {"kind": "Node", "name": node},
        }
        try:
            for name in self._mirror.waiting[pod].fractions:
                if name in (decision.devices or ()):
                    raise Refused(f"a kubelet shares no {name} device; ask for a whole number")
            await self._resource_claims.reserve(decision)
            await Claims(self._api, self._mirror, decision).settle()
            await self._api.call("POST", f"{path_of('pods', pod)}/binding", binding, wanted=waits)
        except Refused as why:
            # Reporting a bind that did happen as failed would give its room away.
            found = await find_pod(self._api, pod, uid)
            if (bound_to := found and found["spec"].get("nodeName")) == node:
                return
            if not bound_to:
                await self._resource_claims.undo(decision)
            message = f"Could not bind to {node}: {why}"
            await self._notices(pod, uid).event("Warning", "FailedScheduling", message)
            raise
        message = f"Successfully assigned {pod} to {node}"
        await self._notices(pod, uid).event("Normal", "Scheduled", message)

    async def evict(self, victim: Victim, decision: Preempt) -> None:
        await self._preemptions.evict(victim, decision)

    async def explain(self, decision: _Reason) -> None:
        pod = _pod_of(decision)
        waiting = self._mirror.waiting.get(pod)

        def is_latest() -> bool:
            return self._to_explain.get(pod) == decision.seq

        def holds() -> bool:
            return waiting is not None and is_latest() and self._mirror.waits(pod, waiting.uid)

        if isinstance(decision, Rejected) and refuses_ended_uid(decision):
            await self._mirror.revive(decision)
        elif waiting and (isinstance(decision, Rejected) or real_uid(decision.uid) == waiting.uid):
            await self._notices(pod, waiting.uid).waits(
                "SchedulerError" if isinstance(decision, Rejected) else "Unschedulable",
                why_it_waits(decision),
                self._nomination(pod, decision),
                holds,
            )
            if isinstance(decision, Unschedulable) and decision.deallocate:
                await self._resource_claims.deallocate(decision, holds)
        if is_latest():
            del self._to_explain[pod]

    def _nomination(self, pod: str, decision: _Reason) -> Json:
        """One that the pod came with is left alone, since it keeps the pod from evicting again.

        A hold is none: other schedulers would keep the node from backfill, and autoscalers would
        take the pod for placed.
        """
        ours = self._mirror.nominated_by_us
        if isinstance(decision, Preempt):
            ours.add(pod)
            return {"nominatedNodeName": decision.node}
        return {"nominatedNodeName": None} if pod in ours else {}

    def _notices(self, pod: str, uid: str) -> Notices:
        return Notices(self._api, self._scheduler_name, pod, uid)


def _pod_of(decision: _Reason) -> str:
    if isinstance(decision, Rejected):
        return decision.name if decision.kind == "Pod" else ""
    return decision.pod


@asynccontextmanager
async def connect(
    outbox: Outbox, *, kubeconfig: str | None, context: str | None, scheduler_name: str
) -> AsyncIterator[Cluster]:
    async with open_api(kubeconfig, context) as api:
        yield Cluster(api, outbox, scheduler_name)
