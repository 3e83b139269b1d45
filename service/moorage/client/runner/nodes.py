"""Which nodes are in the pool. Moorage hears only that one comes or goes, never a heartbeat."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Iterator
from inspect import isawaitable
from typing import Any

from moorage.client.runner.dispatcher import STOP_AGAIN_S, Dispatcher, error_of
from moorage.client.runner.jobs import Jobs
from moorage.client.runner.listing import Listing
from moorage.client.runner.records import Node
from moorage.client.runner.tasks import Tasks
from moorage.client.runner.work import Attempt, Work
from moorage.client.shapes import Json, key_of, named

_STEPS = 10
# How long listed work gets to show that it has already ended. Without this it would be counted as
# running for a moment, and a node that only seems full can cause a preemption.
_ENDED_S = 0.3

log = logging.getLogger(__name__)

_Found = list[tuple[Attempt, asyncio.Future[Any]]]


class Nodes:
    def __init__(
        self,
        by_name: dict[str, Node],
        work: Work,
        jobs: Jobs,
        dispatcher: Dispatcher,
        listing: Listing,
        tasks: Tasks,
        timeout_s: float,
    ) -> None:
        self._by_name, self._work, self._jobs, self._dispatcher = by_name, work, jobs, dispatcher
        self._listing, self._tasks, self._timeout_s = listing, tasks, timeout_s
        self._keepers: dict[str, asyncio.Task[None]] = {}
        # By the name of a node that was removed: its attempts, while they are being stopped.
        # One that could not be stopped stays if it has devices, and `existing` will not find it.
        self._left_behind: dict[str, list[Attempt]] = {}

    def put(self, name: str, subject: Json) -> None:
        node = self._by_name.get(name) or self._add(name, subject)
        node.object = subject
        self._listing.update_node(node)

    def remove(self, name: str) -> None:
        if node := self._by_name.pop(name, None):
            self._keepers.pop(name).cancel()
            self._listing.delete(node.object)
            node.listed.set()
            node.stale += self._dispatcher.abandon(node, "its node was removed")
            self._left_behind[name] = node.stale
            self._tasks.start(self._stop_if_reachable(node))

    def cordon(self, name: str, cordoned: bool) -> None:
        self._by_name[name].is_cordoned = cordoned
        self._listing.update_node(self._by_name[name])

    def _add(self, name: str, subject: Json) -> Node:
        self._by_name[name] = node = Node(
            name, subject, stale=list(self._left_behind.pop(name, ()))
        )
        node.is_clean = not (self._work.can_list or node.stale)
        if self._work.can_list and self._jobs.first_queued_s is None:
            self._jobs.hold()
            self._tasks.start(self._release_when_listed(node))
        self._keepers[name] = self._tasks.start(self._keep(node))
        return node

    # Heartbeats

    async def _keep(self, node: Node) -> None:
        while True:
            cleaning = self._tasks.start(self._keep_clean(node))
            try:
                await node.heard.wait()  # a node that never sends a heartbeat is never missed
                await self._until_lost(node)
            finally:
                cleaning.cancel()
            log.warning("%s is silent; its %d jobs are queued again", node.name, len(node.runs))
            node.is_clean = node.is_silent = False
            node.stale += self._dispatcher.abandon(node, "its node was silent")
            await node.heard.wait()

    async def _until_lost(self, node: Node) -> None:
        while True:
            while await _hears_from(node, self._timeout_s):
                pass
            node.is_silent = True
            self._listing.update_node(node)
            if not await self._hears_once_kafka_is_back(node):
                return
            node.is_silent = False
            self._listing.update_node(node)

    async def _hears_once_kafka_is_back(self, node: Node) -> bool:
        """What keeps our events from Kafka may also keep heartbeats from us, and kills no job."""
        is_sent, step_s, steps = self._listing.checkpoint(), self._timeout_s / _STEPS, 0
        while not await _hears_from(node, step_s):
            if is_sent():
                return await _hears_from(node, min(steps, _STEPS) * step_s)
            steps += 1
        return True

    # The work that is on a node as it comes

    async def _keep_clean(self, node: Node) -> None:
        while True:
            node.needs_cleaning.clear()
            await self._clean(node)
            await node.needs_cleaning.wait()

    async def _clean(self, node: Node) -> None:
        """Let the node into the pool, once nothing runs on it that Moorage does not count."""
        pause_s = STOP_AGAIN_S
        while not node.is_clean:
            try:
                if self._work.can_list:
                    await self._list(node)
                await self._stop_stale(node)
                node.is_clean = not node.stale
            except Exception as error:
                log.warning(
                    "%s stays out until its work is listed and stopped: %r", node.name, error
                )
                await asyncio.sleep(pause_s)
                pause_s = min(2 * pause_s, self._timeout_s)
        self._listing.update_node(node)

    async def _list(self, node: Node) -> None:
        """Whatever may still be running there, and is not adopted, is stale."""
        async with asyncio.timeout(self._timeout_s):
            listed = await self._work.existing(node.name)
        outcomes = {key: self._tasks.watch(_as_awaitable(each)) for key, each in listed.items()}
        try:
            found = [(Attempt.of(key, node.name), outcome) for key, outcome in outcomes.items()]
            if outcomes:
                await asyncio.wait(
                    outcomes.values(), timeout=min(_ENDED_S, self._timeout_s / _STEPS)
                )
            if not node.listed.is_set():
                for attempt in self._adopt(node, found):
                    del outcomes[attempt.manifest]
        finally:
            for outcome in outcomes.values():
                outcome.cancel()
        node.listed.set()
        given_up = {each.uid: each for each in node.stale}
        counted = {run.attempt.uid for run in node.runs if run.attempt}
        node.stale = []
        for attempt, outcome in found:
            attempt = given_up.pop(attempt.uid, attempt)
            if attempt.uid not in counted and not _has_succeeded(outcome):
                node.stale.append(attempt)
        # The start of one that is not listed may still be on its way.
        await asyncio.gather(*map(self._work.try_to_stop, given_up.values()))

    def _adopt(self, node: Node, found: _Found) -> Iterator[Attempt]:
        """Take over an earlier runner's results, and then its attempts. Yields the attempts."""
        began_s, now_s = self._jobs.first_queued_s, asyncio.get_running_loop().time()
        # Later on, a job that is unknown here has most likely been run again and finished.
        is_starting_up = began_s is None or now_s < began_s + self._timeout_s
        for attempt, outcome in sorted(found, key=lambda each: not each[1].done()):
            key = key_of(named("Pod", attempt.job))
            if self._jobs.made(attempt.uid) or not self._jobs.may_adopt(key, is_starting_up):
                continue
            if _has_succeeded(outcome):
                self._jobs.adopt_result(key, outcome.result())
            elif not outcome.done():
                self._dispatcher.adopt(attempt, outcome, node)
                yield attempt

    async def _stop_stale(self, node: Node) -> None:
        async def stop(attempt: Attempt) -> None:
            await self._work.stop_if_there(attempt)
            stopped.add(attempt.uid)

        stopped: set[str] = set()
        errors = await asyncio.gather(*map(stop, node.stale), return_exceptions=True)
        node.stale = [each for each in node.stale if each.uid not in stopped]
        for error in filter(None, errors):
            raise error

    async def _release_when_listed(self, node: Node) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(node.listed.wait(), self._timeout_s)
        self._jobs.release()

    async def _stop_if_reachable(self, node: Node) -> None:
        async def stop(attempt: Attempt) -> None:
            if await self._work.try_to_stop(attempt):
                on_devices.pop(attempt.uid, None)

        on_devices = {each.uid: each for each in node.stale if each.devices}
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*map(stop, node.stale)), self._timeout_s)
        if self._left_behind.get(node.name) is node.stale:
            del self._left_behind[node.name]
            if on_devices and not self._work.can_list:
                self._left_behind[node.name] = list(on_devices.values())


async def _hears_from(node: Node, seconds: float) -> bool:
    """It waits in steps, so that a pause of this process counts as one step and not as silence."""
    for _ in range(_STEPS):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds / _STEPS):
                await node.heard.wait()
        if node.heard.is_set():
            node.heard.clear()
            return True
    return False


def _as_awaitable(outcome: Any) -> Awaitable[Any]:
    """Work that has ended may be listed with its result."""
    if isawaitable(outcome):
        return outcome
    ended = asyncio.get_running_loop().create_future()
    ended.set_result(outcome)
    return ended


def _has_succeeded(outcome: asyncio.Future[Any]) -> bool:
    return outcome.done() and not error_of(outcome)
