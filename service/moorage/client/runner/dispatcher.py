"""Carrying out decisions. Each attempt on a node has a task that sees it through to its end."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from inspect import isawaitable
from typing import Any, NoReturn

import msgspec

from moorage.client.orchestrator import Refused, why_it_waits
from moorage.client.outbox import Outbox
from moorage.client.runner.blame import judge_refusal
from moorage.client.runner.jobs import Jobs, why_stopped
from moorage.client.runner.listing import Listing
from moorage.client.runner.records import JobFailed, Node, Run
from moorage.client.runner.tasks import Tasks
from moorage.client.runner.work import Attempt, Work, reason_for_moorage
from moorage.client.shapes import with_devices
from moorage.wire.decisions import Bind, Hold, Preempt, Rejected, Unschedulable, Victim
from moorage.wire.errors import InvalidEvent

STOP_AGAIN_S = 1.0

log = logging.getLogger(__name__)


class Dispatcher:
    """The `Orchestrator` of every connection. No call waits, so none is cut off by an outage."""

    def __init__(
        self, work: Work, jobs: Jobs, nodes: Mapping[str, Node], listing: Listing, tasks: Tasks
    ) -> None:
        self._work, self._jobs, self._nodes = work, jobs, nodes
        self._listing, self._tasks = listing, tasks
        self.has_had_answer = False

    @asynccontextmanager
    async def connect(self, outbox: Outbox) -> AsyncIterator["Dispatcher"]:
        self._jobs.forget_holds()
        with self._listing.connected_to(outbox):
            yield self

    async def follow(self) -> NoReturn:
        """The listing passes changes on as they are made."""
        await asyncio.Event().wait()
        raise AssertionError("nothing sets the event")

    async def bind(self, decision: Bind) -> None:
        self.has_had_answer = True
        run, node = self._jobs.run_of(decision.pod, decision.uid), self._nodes.get(decision.node)
        if run is None:
            return
        run.bind_seq, run.sync_id = decision.seq, self._listing.sync_id
        if run.node or run.refusal:  # a sync has repeated the bind
            return
        if node is None or not node.is_in_pool:
            run.refusal = decision.node, "the node has been taken out of the pool"
            self._jobs.interrupt(run.job.unit)
            return
        # The devices go in the manifest, so that a later runner learns of them from `existing`.
        pod = with_devices(run.pod, decision.devices)
        self._jobs.place(run, node, pod)
        run.attempt = Attempt.of(msgspec.json.encode(pod).decode(), node.name, run.job.payload)
        run.task = self._tasks.start(self._start(run, run.attempt, node))

    async def evict(self, victim: Victim, decision: Preempt) -> None:
        run = self._jobs.run_of(victim.pod, victim.uid)
        if run and run.node:
            run.stop_wanted.set()

    async def explain(self, decision: Preempt | Hold | Unschedulable | Rejected) -> None:
        self.has_had_answer = True
        if not isinstance(decision, Rejected):
            if run := self._jobs.run_of(decision.pod, decision.uid):
                run.job.reason = why_it_waits(decision)
                run.hold = decision if isinstance(decision, Hold) else None
            return
        job = self._jobs.by_key.get(decision.name) if decision.kind == "Pod" else None
        if job and job.run and not job.run.node:
            self._jobs.count_failure(job, "was rejected by Moorage", InvalidEvent(decision.message))
            self._end(job.run, "it was rejected")

    def adopt(self, attempt: Attempt, outcome: asyncio.Future[Any], node: Node) -> None:
        run = self._jobs.adopt(msgspec.json.decode(attempt.manifest), node)
        run.attempt = attempt
        run.task = self._tasks.start(self._see_through(run, attempt, outcome))

    def abandon(self, node: Node, reason: str) -> list[Attempt]:
        """Queue the node's jobs again. Returns the attempts, which may still be running there."""
        runs = list(node.runs)
        for run in runs:
            if run.task:
                run.task.cancel()
            self._jobs.drop(run, reason)
        self._jobs.interrupt(*dict.fromkeys(run.job.unit for run in runs))
        return [run.attempt for run in runs if run.attempt]

    async def _start(self, run: Run, attempt: Attempt, node: Node) -> None:
        try:
            outcome = await self._work.start(attempt)
        except Exception as error:
            await self._make_sure_it_has_ended(attempt)
            self._refuse(run, node, error)
            return
        if isawaitable(outcome):
            node.starts += 1
            node.refused_since_start.clear()
            await self._see_through(run, attempt, self._tasks.watch(outcome))
        else:
            await self._make_sure_it_has_ended(attempt)
            run.job.unit.error = JobFailed(
                f"{run.job.key}: `start` returned a {type(outcome).__name__}; return once the work "
                "has begun, with an awaitable for its result, such as `process.wait()`"
            )
            self._end(run, "it failed")

    def _refuse(self, run: Run, node: Node, error: BaseException) -> None:
        # One warning for a node that breaks, and not one for each job that it is sent.
        level = logging.INFO if node.refused_since_start else logging.WARNING
        self._jobs.unplace(run)
        if judge_refusal(run.job, node, self._nodes.values(), asyncio.get_running_loop().time()):
            self._jobs.count_failure(run.job, f"could not start on {node.name}", error)
        else:
            log.log(level, "%s could not start on %s: %r", run.job.key, node.name, error)
        run.refusal = node.name, reason_for_moorage(error)
        self._jobs.interrupt(run.job.unit)

    async def _make_sure_it_has_ended(self, attempt: Attempt) -> None:
        """A call that failed may only have lost its connection, while the work goes on.

        If it cannot be stopped, the job need not wait for it, but the node takes no more jobs.
        """
        if not await self._work.try_to_stop(attempt):
            node = self._nodes[attempt.node]
            node.stale.append(attempt)
            node.is_clean = False
            node.needs_cleaning.set()
            self._listing.update_node(node)

    async def _see_through(self, run: Run, attempt: Attempt, outcome: asyncio.Future[Any]) -> None:
        try:
            while not outcome.done():
                if not run.stop_wanted.is_set():
                    await _either(outcome, run.stop_wanted)
                elif await self._stop(run, attempt, outcome):
                    # Whatever the work says as it is stopped is no result.
                    self._end(run, why_stopped(run.job.unit))
                    return
                elif run.stop_wanted.is_set():
                    await asyncio.wait([outcome], timeout=STOP_AGAIN_S)
        finally:
            outcome.cancel()
        if error := error_of(outcome):
            if not run.may_be_stopped:
                self._jobs.count_failure(run.job, f"failed on {attempt.node}", error)
            await self._make_sure_it_has_ended(attempt)
            self._end(run, f"it failed: {reason_for_moorage(error)}")
        elif run.may_be_stopped:
            self._end(run, why_stopped(run.job.unit))
        else:
            self._jobs.succeed(run.job, outcome.result())

    async def _stop(self, run: Run, attempt: Attempt, outcome: asyncio.Future[Any]) -> bool:
        try:
            await self._work.stop(attempt)
        except Exception as error:
            run.may_be_stopped |= not isinstance(error, Refused)
            if outcome.done():
                return False
            log.warning("%s could not be stopped on %s: %r", run.job.key, attempt.node, error)
            if not run.job.unit.is_stopping:  # it is a victim, and Moorage can choose another
                run.stop_wanted.clear()
                if outbox := self._listing.outbox:
                    outbox.preempt_failed(run.job.key, run.uid, reason_for_moorage(error))
            return False
        return True

    def _end(self, run: Run, reason: str) -> None:
        self._jobs.drop(run, reason)
        self._jobs.interrupt(run.job.unit)


def error_of(done: asyncio.Future[Any]) -> BaseException | None:
    """The user's code may be cancelled by something other than the runner."""
    return asyncio.CancelledError() if done.cancelled() else done.exception()


async def _either(outcome: asyncio.Future[Any], event: asyncio.Event) -> None:
    waiting = asyncio.ensure_future(event.wait())
    try:
        await asyncio.wait([outcome, waiting], return_when=asyncio.FIRST_COMPLETED)
    finally:
        waiting.cancel()
