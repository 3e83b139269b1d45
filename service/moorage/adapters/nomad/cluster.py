"""Follows a Nomad cluster and carries out Moorage's decisions in it.

An event is only a hint that a node or a job is worth reading again. Nomad's stream can replay or
skip without saying so, and says nothing of the allocations that a purge deletes.
"""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import NoReturn

from moorage.adapters.nomad.affinity import UNMANAGED_NAMESPACE
from moorage.adapters.nomad.api import Api, Change, open_api
from moorage.adapters.nomad.constraints import Constraint
from moorage.adapters.nomad.jobs import Job
from moorage.adapters.nomad.mapping import node_name, node_object
from moorage.adapters.numbered import warn_of_numbers
from moorage.client import Bind, Hold, Preempt, Rejected, Unschedulable, Victim
from moorage.client.orchestrator import Refused
from moorage.client.outbox import Outbox
from moorage.client.shapes import Json

# By these an administrator gives each of Nomad's namespaces a queue.
ADMINISTERED_KINDS = ("Queue", "Namespace")

JobKey = tuple[str, str]  # namespace and ID

_RETRY_S = 30

log = logging.getLogger(__name__)


class Cluster:
    def __init__(self, api: Api, outbox: Outbox) -> None:
        self._api, self._outbox = api, outbox
        self._nodes: dict[str, Json] = {}
        self._node_ids: dict[str, str] = {}
        self._jobs: dict[JobKey, Job] = {}
        self._pods: dict[JobKey, dict[tuple[str, str], Json]] = {}
        self._constraints: dict[JobKey, set[Constraint]] = {}
        self._constraint_users: Counter[Constraint] = Counter()
        self._stale_nodes: set[str] = set()
        self._stale_jobs: set[JobKey] = set()
        self._marks: dict[JobKey, int] = {}  # a digest of what the last listing said of each
        self._timers: dict[JobKey, asyncio.TimerHandle] = {}
        self._listed, self._hinted = asyncio.Event(), asyncio.Event()
        self._unread_change: Change | None = None

    async def follow(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch())
            await self._listed.wait()
            await self._refresh()
            self._outbox.unknown_kinds = ADMINISTERED_KINDS
            self._outbox.end_listing()
            while True:
                await self._hinted.wait()
                await self._refresh()

    async def bind(self, decision: Bind) -> None:
        warn_of_numbers(decision)
        if not (node_id := self._node_ids.get(decision.node)):
            raise Refused("the node has left Nomad")
        with self._job_of(decision.pod) as job:
            await job.bind(decision.pod, decision.uid, node_id)

    async def evict(self, victim: Victim, decision: Preempt) -> None:
        if victim.pod.startswith(f"{UNMANAGED_NAMESPACE}/"):
            raise Refused("it was not placed by Moorage")
        with self._job_of(victim.pod) as job:
            async with job.lock:
                await job.stop(victim.pod, victim.uid)

    async def explain(self, decision: Preempt | Hold | Unschedulable | Rejected) -> None:
        """Nomad has no place for a reason short of a new job version, so the log has to do."""
        if isinstance(decision, Unschedulable | Hold):
            key = _job_key(decision.pod)
            if key in self._jobs and self._jobs[key].note_wait(decision.uid):
                self._hint(key)

    async def _watch(self) -> NoReturn:
        """A stream never learns of a new namespace, so another takes its place when one comes."""
        index = await self._api.namespaces_index()
        while True:
            # The stream is opened first, so that nothing falls between it and the listing.
            async with self._api.changes() as changes, asyncio.TaskGroup() as tasks:
                hints = tasks.create_task(self._take_hints(changes))
                await self._list()
                index = await self._api.namespaces_index(after=index)
                hints.cancel()

    async def _take_hints(self, changes: AsyncIterator[Change]) -> None:
        async for change in changes:
            self._unread_change = change
            if change.topic == "Node":
                self._stale_nodes.add(change.key)
                self._hinted.set()
            elif change.topic == "Job":
                self._hint((change.namespace, change.key))
            elif change.filter_keys:  # an allocation's or a deployment's first is its job
                self._hint((change.namespace, change.filter_keys[0]))

    def _hint(self, key: JobKey) -> None:
        self._stale_jobs.add(key)
        self._hinted.set()

    def _hint_later(self, key: JobKey, delay_s: float) -> None:
        loop = asyncio.get_running_loop()
        if earlier := self._timers.get(key):
            if earlier.when() <= loop.time() + delay_s:
                return
            earlier.cancel()

        def ring() -> None:
            del self._timers[key]
            self._hint(key)

        self._timers[key] = loop.call_later(delay_s, ring)

    async def _list(self) -> None:
        """Hint at every node, and at each job that has come, gone or changed since last time."""
        nodes = await self._api.get("/v1/nodes")
        marks: dict[JobKey, int] = {}
        for path, field in (("/v1/jobs", "ID"), ("/v1/allocations", "JobID")):
            for each in await self._api.get(path, namespace="*", task_states="false"):
                key = (each["Namespace"], each[field])
                marks[key] = hash((marks.get(key), each["ModifyIndex"]))
        self._stale_nodes.update(self._nodes, (each["ID"] for each in nodes))
        self._stale_jobs.update(key for key in marks if marks[key] != self._marks.get(key))
        self._stale_jobs.update(key for key in self._jobs if key not in marks)
        self._marks = marks
        self._listed.set()
        self._hinted.set()

    async def _refresh(self) -> None:
        node_ids, keys = sorted(self._stale_nodes), sorted(self._stale_jobs)
        self._stale_nodes, self._stale_jobs = set(), set()
        change, self._unread_change = self._unread_change, None
        self._hinted.clear()
        if change:
            await self._api.until_readable(change)
        async with asyncio.TaskGroup() as reads:
            for node_id in node_ids:
                reads.create_task(self._refresh_node(node_id))
        async with asyncio.TaskGroup() as reads:
            for key in keys:
                reads.create_task(self._settle(key))
        # Together and oldest first, so that Moorage queues them as Nomad received them.
        for key in sorted(keys, key=lambda each: self._job(each).arrival):
            async with self._job(key).lock:
                self._publish(key)

    async def _refresh_node(self, node_id: str) -> None:
        node = await self._api.get(f"/v1/node/{node_id}")
        before = self._nodes.pop(node_id, None)
        if before and (not node or node["Name"] != before["Name"]):
            del self._node_ids[node_name(before["Name"], node_id)]
            self._outbox.delete(node_object(before))
        if node:
            self._nodes[node_id] = node
            self._node_ids[node_name(node["Name"], node_id)] = node_id
            self._outbox.put(node_object(node, self._constraint_users))

    async def _settle(self, key: JobKey) -> None:
        job = self._job(key)
        async with job.lock:
            try:
                await job.settle()
            except Refused as why:
                log.warning("cannot rewrite job %s: %s; trying in %d s", job.name, why, _RETRY_S)
                self._hint_later(key, _RETRY_S)

    def _job(self, key: JobKey) -> Job:
        if key not in self._jobs:
            self._jobs[key] = Job(self._api, self._outbox, *key)
        return self._jobs[key]

    @contextmanager
    def _job_of(self, pod: str) -> Iterator[Job]:
        key = _job_key(pod)
        try:
            yield self._job(key)
        finally:
            self._hint(key)

    def _publish(self, key: JobKey) -> None:
        job, now_ms = self._job(key), time.time() * 1000
        if (start_ms := job.next_start_ms(now_ms)) < math.inf:
            self._hint_later(key, (start_ms - now_ms) / 1000)
        self._label_nodes(key, job.computed_constraints())
        pods = {(p["metadata"]["namespace"], p["metadata"]["name"]): p for p in job.pods(now_ms)}
        # What comes is sent before what goes, so that no room looks free in between.
        # A new uid under an old name needs no DELETED: it says that the old pod is gone.
        for pod in pods.values():
            self._outbox.put(pod)
        undecided = job.undecided_pods()
        for name, pod in self._pods.pop(key, {}).items():
            if name in undecided:
                pods[name] = pod
            elif name not in pods:
                self._outbox.delete(pod)
        if pods:
            self._pods[key] = pods
        if not job.exists:
            del self._jobs[key]

    def _label_nodes(self, key: JobKey, needed: set[Constraint]) -> None:
        before = self._constraints.pop(key, set())
        if needed:
            self._constraints[key] = needed
        if needed == before:
            return
        any_new = any(each not in self._constraint_users for each in needed)
        self._constraint_users += Counter(needed)
        self._constraint_users -= Counter(before)
        if any_new:
            for node in self._nodes.values():
                self._outbox.put(node_object(node, self._constraint_users))


def _job_key(pod: str) -> JobKey:
    namespace, _, name = pod.partition("/")
    return namespace, name.rpartition(".")[0]


@asynccontextmanager
async def connect(outbox: Outbox, *, address: str) -> AsyncIterator[Cluster]:
    async with open_api(address) as api:
        yield Cluster(api, outbox)
