"""The loop of the adapters and the runner: sync, follow, act once, report.

The loop stores nothing. It reads decisions from the topic's end and then syncs, which makes
Moorage repeat every decision that the listing shows to be still open. So a restart, a lost
connection and an expired watch all have the same remedy: begin again.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import NoReturn

from moorage.client.decisions import OutOfStep
from moorage.client.orchestrator import LooksAhead, Orchestrator, Refused, why_it_waits
from moorage.client.outbox import AnyClient, Outbox
from moorage.wire.decisions import Bind, Decision, Preempt, Rejected, Victim
from moorage.wire.errors import MoorageError

OpenClient = Callable[[], AbstractAsyncContextManager[AnyClient]]
Connect = Callable[[Outbox], AbstractAsyncContextManager[Orchestrator]]

_FIRST_PAUSE_S = 0.5
_MAX_OPEN_ACTIONS = 4096

log = logging.getLogger(__name__)


class Loop:
    """A sync covers these `kinds`, or all if there are none."""

    def __init__(
        self,
        open_client: OpenClient,
        connect: Connect,
        kinds: Sequence[str] = (),
        longest_pause_s: float = 30,
    ) -> None:
        self._open_client, self._connect, self._kinds = open_client, connect, kinds
        self._longest_pause_s = longest_pause_s
        self.synced = asyncio.Event()  # for the first time
        self.is_following = False  # the present connection has synced

    async def run(self) -> NoReturn:
        """Raises only what stops the first sync, which is most likely a wrong setting."""
        pause_s = _FIRST_PAUSE_S
        while True:
            began = time.monotonic()
            try:
                await self._connection()
            except* MoorageError as errors:
                cause = _first(errors)
            self.is_following = False
            if not self.synced.is_set():
                raise cause
            if time.monotonic() - began > 2 * self._longest_pause_s:
                pause_s = _FIRST_PAUSE_S
            log.warning("%s; syncing again in %g s", cause, pause_s)
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, self._longest_pause_s)

    async def _connection(self) -> None:
        outbox = Outbox()
        async with (
            self._connect(outbox) as orchestrator,
            self._open_client() as client,
            asyncio.TaskGroup() as tasks,
        ):
            tasks.create_task(orchestrator.follow())
            await outbox.wait_for_listing()
            async with client.decisions() as decisions:
                log.info("synced %d objects", await outbox.sync(client, self._kinds))
                self.synced.set()
                self.is_following = True
                tasks.create_task(outbox.send_changes(client))
                actions = Actions(orchestrator, outbox, tasks)
                async for decision in decisions:
                    if _refuses_end_of(outbox.sync_id, decision):
                        raise OutOfStep("the sync timed out or was replaced before it ended")
                    await actions.start(decision)


class Actions:
    """Carries out decisions: in order for any one pod, side by side for different pods."""

    def __init__(
        self, orchestrator: Orchestrator, outbox: Outbox, tasks: asyncio.TaskGroup
    ) -> None:
        self._orchestrator, self._outbox, self._tasks = orchestrator, outbox, tasks
        self._latest: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._room = asyncio.Semaphore(_MAX_OPEN_ACTIONS)
        self._foresee = orchestrator.foresee if isinstance(orchestrator, LooksAhead) else None

    async def start(self, decision: Decision) -> None:
        if self._foresee:
            self._foresee(decision)
        explain = self._orchestrator.explain
        if isinstance(decision, Bind):
            await self._queue((decision.pod, decision.uid), partial(self._bind, decision))
        elif isinstance(decision, Rejected):
            log.warning(
                "Moorage rejected %s %s: %s", decision.kind, decision.name, decision.message
            )
            await self._queue((decision.name, ""), partial(explain, decision))
        else:
            log.info("%s waits: %s", decision.pod, why_it_waits(decision))
            await self._queue((decision.pod, decision.uid), partial(explain, decision))
        if isinstance(decision, Preempt):
            for victim in decision.victims:
                # In the victim's own queue, since its bind may not have been carried out yet.
                await self._queue((victim.pod, victim.uid), partial(self._evict, victim, decision))

    async def _queue(self, pod: tuple[str, str], action: Callable[[], Awaitable[None]]) -> None:
        await self._room.acquire()
        earlier = self._latest.get(pod)

        async def in_turn() -> None:
            if earlier:
                await earlier
            await action()
            self._room.release()
            if self._latest[pod] is asyncio.current_task():
                del self._latest[pod]

        self._latest[pod] = self._tasks.create_task(in_turn())

    async def _bind(self, decision: Bind) -> None:
        log.info("binding %s to %s", decision.pod, decision.node)
        try:
            await self._orchestrator.bind(decision)
        except Refused as why:
            log.warning("%s could not start on %s: %s", decision.pod, decision.node, why)
            self._outbox.bind_failed(
                decision.pod, decision.uid, decision.node, str(why), decision.seq
            )

    async def _evict(self, victim: Victim, decision: Preempt) -> None:
        log.info("evicting %s for %s", victim.pod, decision.pod)
        try:
            await self._orchestrator.evict(victim, decision)
        except Refused as why:
            log.warning("%s could not be evicted: %s", victim.pod, why)
            self._outbox.preempt_failed(victim.pod, victim.uid, str(why))


def _refuses_end_of(sync_id: str, decision: Decision) -> bool:
    """Then nothing was deleted, and what has gone would hold its room for ever."""
    return isinstance(decision, Rejected) and (decision.kind, decision.name) == (
        "SYNC_END",
        sync_id,
    )


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
