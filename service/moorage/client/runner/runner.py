"""The runner itself."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self, Unpack

import msgspec

from moorage.client.client import Client
from moorage.client.embedded import EmbeddedClient, Scheduler
from moorage.client.loop import Loop, OpenClient
from moorage.client.records import to_record
from moorage.client.runner.dispatcher import Dispatcher
from moorage.client.runner.handles import Gang, Job
from moorage.client.runner.jobs import Jobs
from moorage.client.runner.listing import KINDS, Listing
from moorage.client.runner.nodes import Nodes
from moorage.client.runner.records import JobCancelled, JobFailed, Node, Submission, Unit
from moorage.client.runner.tasks import Tasks
from moorage.client.runner.work import Existing, Start, Stop, Work
from moorage.client.shapes import (
    Duration,
    GangKeywords,
    Json,
    NodeKeywords,
    PodKeywords,
    QueueKeywords,
    gang_object,
    key_of,
    named,
    node_object,
    pod_object,
    pool_resource_object,
    queue_object,
    topology_object,
)
from moorage.kafka.brokers import DEADLINE_S
from moorage.wire.errors import InvalidEvent, MoorageError
from moorage.wire.quantity import Quantity

# Between connections. Unlike an adapter's, the runner's listing puts no load on any server.
_LONGEST_PAUSE_S = 4
# For the last events: long enough to connect again, unless an exception is on its way out.
_PATIENCE_S, _PATIENCE_AFTER_ERROR_S = DEADLINE_S + 2 * _LONGEST_PAUSE_S, 5
_POLL_S = 0.01
_UNANSWERED_S = 5

log = logging.getLogger(__name__)


class Runner:
    """Runs jobs on your nodes, when and where Moorage says. Open it with `async with`.

    `scheduler` is Kafka's hosts, or a `moorage.Scheduler` to do without a server. Leaving the block
    waits for the jobs, unless an exception is on its way out.
    """

    def __init__(
        self,
        scheduler: str | Scheduler,
        *,
        start: Start,
        stop: Stop,
        existing: Existing | None = None,
        pool: str = "default",
        retries: float = 3,
        node_timeout: float = 30,
    ) -> None:
        if not node_timeout > 0:
            raise ValueError(f"node_timeout is {node_timeout}; give a number of seconds above 0")
        self._retries, self._timeout_s = _checked(retries), node_timeout
        self._work, self._listing = Work(start, stop, existing), Listing()
        self._tasks = Tasks(self._fail)
        self._jobs = Jobs(self._listing)
        self._by_name: dict[str, Node] = {}
        self._dispatcher = dispatcher = Dispatcher(
            self._work, self._jobs, self._by_name, self._listing, self._tasks
        )
        self._nodes = Nodes(
            self._by_name,
            self._work,
            self._jobs,
            dispatcher,
            self._listing,
            self._tasks,
            node_timeout,
        )
        self._loop = Loop(_opener(scheduler, pool), dispatcher.connect, KINDS, _LONGEST_PAUSE_S)
        self._is_open = self._has_opened = False
        self._fault: BaseException | None = None

    async def __aenter__(self) -> Self:
        if self._has_opened:
            raise MoorageError("this runner has been opened before; make a new one")
        self._has_opened = True
        self._running = running = self._tasks.start(self._loop.run())
        running.add_done_callback(self._end_jobs_if_cancelled)
        synced = self._tasks.watch(self._loop.synced.wait())
        try:
            await asyncio.wait([running, synced], return_when=asyncio.FIRST_COMPLETED)
            if running.done():
                running.result()
        except BaseException:
            await self._tasks.cancel()
            raise
        self._is_open = True
        self._tasks.start(self._warn_if_unanswered())
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        patience_s: float = _PATIENCE_AFTER_ERROR_S
        try:
            if failure is None:
                await self._until_jobs_end()
                patience_s = _PATIENCE_S
        finally:
            await self._close(patience_s)
        if self._fault and failure is None:
            raise self._fault

    def add_node(self, name: str, **keywords: Unpack[NodeKeywords]) -> None:
        """Add a node, or replace its description. A cordon stays."""
        self._check_open()
        self._nodes.put(name, _as_sent(node_object(name, keywords)))

    def heartbeat(self, name: str) -> None:
        """From its first heartbeat on, a node that is silent for `node_timeout` is taken out.

        One for a node that is not known is passed over, as it may have been on its way.
        """
        if node := self._by_name.get(name):
            node.heard.set()

    def cordon(self, name: str) -> None:
        """The node takes no more jobs, and keeps those that it has."""
        self._nodes.cordon(self._known(name), True)

    def uncordon(self, name: str) -> None:
        self._nodes.cordon(self._known(name), False)

    def remove_node(self, name: str) -> None:
        """Its jobs are queued again at once. They are stopped there if it can still be reached."""
        self._nodes.remove(name)

    def add_queue(self, name: str, **keywords: Unpack[QueueKeywords]) -> None:
        """Add a queue, or replace its description. It stays in the pool when the runner ends."""
        self._check_open()
        self._listing.put(_as_sent(queue_object(name, keywords)))

    def remove_queue(self, name: str) -> None:
        """Its running jobs go on outside any queue, and its waiting ones wait for its return."""
        self._check_open()
        self._listing.withdraw(_as_sent(named("Queue", name)))

    def add_topology(self, name: str, *, levels: Sequence[str]) -> None:
        """`levels` are the keys of node labels, the widest first."""
        self._check_open()
        self._listing.put(_as_sent(topology_object(name, levels)))

    def remove_topology(self, name: str) -> None:
        self._check_open()
        self._listing.withdraw(_as_sent(named("Topology", name)))

    def add_pool_resource(self, name: str, *, capacity: Quantity) -> None:
        """Count something that no node has, or change its capacity. It outlives the runner."""
        self._check_open()
        self._listing.put(_as_sent(pool_resource_object(name, capacity)))

    def remove_pool_resource(self, name: str) -> None:
        self._check_open()
        self._listing.withdraw(_as_sent(pool_resource_object(name, 0)))

    def submit(
        self,
        name: str,
        payload: Any = None,
        *,
        retries: float | None = None,
        **keywords: Unpack[PodKeywords],
    ) -> Job:
        """Queue a job. The payload stays in this process, and is handed to `start`."""
        unit = self._unit("", retries)
        job = self._add(unit, name, payload, keywords)
        self._jobs.submit(unit)
        return job

    @contextlib.contextmanager
    def gang(
        self,
        name: str,
        *,
        retries: float | None = None,
        run_time: Duration | None = None,
        **keywords: Unpack[GangKeywords],
    ) -> Iterator[Gang]:
        """The jobs submitted to it are queued as the block ends, and run together or not at all.

        `run_time` is that of each member that states none.
        """
        unit = self._unit(key_of(_as_sent(gang_object(name, 0, keywords))), retries)
        unit.terms = keywords
        gang = Gang(partial(self._add_member, unit, run_time))
        try:
            yield gang
            self._check_open()
            if unit.unfinished:
                self._jobs.submit(unit)
        except BaseException:
            for job in unit.unfinished:
                job.error = JobCancelled(f"gang {name} was not submitted")
                job.done.set()
            raise
        finally:
            gang.close()

    def _unit(self, gang: str, retries: float | None) -> Unit:
        self._check_open()
        return Unit(gang, self._retries if retries is None else _checked(retries))

    def _add(self, unit: Unit, name: str, payload: Any, keywords: PodKeywords) -> Job:
        pod = _as_sent(pod_object(name, keywords, gang=unit.gang or None))
        if pod["spec"].get("nodeName"):
            remedy = 'write node_selector={"kubernetes.io/hostname": NODE}'
            raise InvalidEvent(f"spec.nodeName: is for Moorage to choose; {remedy}", "Pod", name)
        if pod["spec"].get("resourceClaims"):
            problem = "`start` would not learn of their devices; use `devices.numbered` instead"
            raise InvalidEvent(f"spec.resourceClaims: {problem}", "Pod", name)
        submission = Submission(key_of(pod), pod, payload, unit)
        unit.unfinished[submission] = None
        return Job(name, submission, self._jobs.give_up)

    def _add_member(
        self, unit: Unit, run_time: Duration | None, name: str, payload: Any, keywords: PodKeywords
    ) -> Job:
        # After a restart a member is found before its gang is known, so it names the queue too.
        if queue := unit.terms.get("queue"):
            if keywords.get("queue") not in (None, queue):
                raise InvalidEvent(f"queue: its gang is in {queue}; leave it out", "Pod", name)
            keywords["queue"] = queue
        if keywords.get("run_time") is None:
            keywords["run_time"] = run_time
        return self._add(unit, name, payload, keywords)

    def _known(self, name: str) -> str:
        if name not in self._by_name:
            raise MoorageError(f"no node {name} is known; call add_node first")
        return name

    def _check_open(self) -> None:
        if not self._is_open:
            raise MoorageError(
                "the runner is not open; use it inside `async with`"
            ) from self._fault

    async def _until_jobs_end(self) -> None:
        while jobs := [each for each in self._jobs.by_key.values() if each.unit.is_submitted]:
            for job in jobs:
                await job.done.wait()

    async def _close(self, patience_s: float) -> None:
        self._is_open, closed = False, JobCancelled("the runner was closed")
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stop_work(closed), self._timeout_s)
            self._jobs.abandon_all(closed)
            await self._until_sent(patience_s)
        finally:
            await self._tasks.cancel()

    async def _stop_work(self, closed: JobCancelled) -> None:
        """What was cancelled, and all the rest if no later runner could find it."""
        if not self._has_lost_its_tasks:
            if not self._work.can_list:
                for unit in dict.fromkeys(job.unit for job in self._jobs.by_key.values()):
                    self._jobs.give_up(unit, closed)
            for job in [job for job in self._jobs.by_key.values() if job.unit.error]:
                await job.done.wait()
        elif not self._work.can_list:
            attempts = [run.attempt for node in self._by_name.values() for run in node.runs]
            await asyncio.gather(*map(self._work.try_to_stop, filter(None, attempts)))

    async def _until_sent(self, patience_s: float) -> None:
        is_sent = self._listing.checkpoint()
        try:
            async with asyncio.timeout(patience_s):
                while not (is_sent() or self._has_lost_its_tasks):
                    await asyncio.sleep(_POLL_S)
        except TimeoutError:
            log.warning("Kafka did not take the last events; the next runner's sync will mend that")

    async def _warn_if_unanswered(self) -> None:
        """With no service for the pool, nothing fails, and jobs only wait."""
        has_waited = False
        while not self._dispatcher.has_had_answer:
            if has_waited:
                log.warning(
                    "Moorage has not answered; check that `moorage serve` runs for this pool, "
                    "and has a profile for the jobs' schedulerName"
                )
                return
            has_waited = any(job.run and not job.run.node for job in self._jobs.by_key.values())
            await asyncio.sleep(_UNANSWERED_S)

    @property
    def _has_lost_its_tasks(self) -> bool:
        return bool(self._fault or self._running.cancelling())

    def _end_jobs_if_cancelled(self, running: asyncio.Task[None]) -> None:
        """asyncio cancels every task as a program exits, and nobody may be left waiting."""
        if running.cancelled():
            self._is_open = False
            self._jobs.abandon_all(JobCancelled("the runner's tasks were cancelled"))

    def _fail(self, fault: BaseException) -> None:
        """After a fault in the runner itself, nobody may be left waiting."""
        if self._is_open:
            self._is_open, self._fault = False, fault
            error = JobFailed(f"the runner has failed: {fault!r}")
            error.__cause__ = fault
            self._jobs.abandon_all(error)


def _opener(scheduler: str | Scheduler, pool: str) -> OpenClient:
    if isinstance(scheduler, str):
        return partial(Client, scheduler, pool=pool)
    if not hasattr(scheduler, "schedule"):
        raise TypeError('give Kafka\'s hosts as "host:port,host:port", or a moorage.Scheduler()')
    return lambda: contextlib.nullcontext(EmbeddedClient(scheduler))


def _checked(retries: float) -> float:
    if retries < 0:
        raise ValueError(f"retries is {retries}; give 0 or more")
    return retries


def _as_sent(subject: Json) -> Json:
    """A checked copy with only what Moorage reads, so that no manifest holds a secret."""
    record = to_record(subject)
    sent: Json = msgspec.json.decode(record.value if record else b"")["object"]
    return sent
