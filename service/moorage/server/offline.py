"""The loop without Kafka: time comes from the events, and we play the orchestrator."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import datetime

from moorage.core.cycle import Cycle
from moorage.core.engine import Engine
from moorage.log.lease import LEASE_MS, Lease, status_of
from moorage.log.replica import Replica, load
from moorage.log.snapshots import Snapshot
from moorage.log.store import Log, open_log
from moorage.projections.tables import Tables
from moorage.runtime.garbage import collect_in_small_steps
from moorage.runtime.race import race
from moorage.server.loop import Batch, Loop, Sink, snapshot_is_due
from moorage.simulation.orchestrator import Orchestrator
from moorage.wire.config import Config
from moorage.wire.errors import MoorageError
from moorage.wire.events import Event, Input

INPUTS_PER_ROW = 2000


class TimedSource:
    """Ends a cycle when `time` moves on, or the input ends or goes quiet.

    A deadline that falls between two inputs gets a cycle of its own, as it would in `serve`. The
    real clock plays no part, so the same files always give the same decisions.
    """

    def __init__(
        self, chunks: AsyncIterator[Sequence[Input]], replica: Replica, evict: bool
    ) -> None:
        self._chunks = chunks
        self._replica = replica
        self._now = replica.engine.time
        self._orchestrator = Orchestrator(replica.engine, evict)
        self._orchestrator.resume(replica.engine)
        self._unread: deque[Input] = deque()
        self._undecided = False  # the last batch was partial, and more input belongs with it

    async def read(self, previous: Cycle | None, deadline: datetime | None) -> Batch | None:
        if previous:
            self._orchestrator.see(previous.events)
        if previous and not self._undecided:
            answers = self._orchestrator.react(self._replica.engine, previous.decisions)
            if answers or previous.full:
                return Batch(self._now, answers)
        inputs: list[Input] = []
        while len(inputs) < INPUTS_PER_ROW:
            has_work = bool(inputs) or self._undecided
            if self._unread:
                parsed, _ = self._unread[0]
                if isinstance(parsed, Event) and parsed.time and parsed.time > self._now:
                    if has_work:
                        break
                    self._now = self._orchestrator.next_time(self._now, parsed.time, deadline)
                    if self._now < parsed.time:
                        break
                inputs.append(self._unread.popleft())
            elif chunk := await anext(self._chunks, None):
                self._unread.extend(chunk)
            elif has_work or (previous is None and self._orchestrator.has_answers):
                break
            elif chunk is None:
                return None
        self._undecided = len(inputs) == INPUTS_PER_ROW
        is_partial = self._undecided or self._orchestrator.answers_first(inputs)
        return Batch(self._now, inputs, partial=is_partial)

    def cursor(self) -> None:
        return None


async def run_offline(
    chunks: AsyncIterator[Sequence[Input]],
    sink: Sink,
    *,
    db: str | None,
    pool: str,
    config: Config | None = None,
    evict: bool = True,
    on_loaded: Callable[[Engine], None] | None = None,
) -> Engine:
    """Schedule the inputs into a new or existing log, and return the state at their end.

    An empty chunk says that the input has gone quiet. Without `config`, the log's own stays.
    `on_loaded` sees the log's state before the first chunk is drawn.
    """
    async with open_log(db, pool, "create") as log:
        lease = await _acquire(log)

        async def schedule() -> Engine:
            replica = await load(log)
            if db:
                replica.keep_journal()
            if on_loaded:
                on_loaded(replica.engine)
            source = TimedSource(chunks, replica, evict)
            await Loop(lease, replica, source, sink, config=config).run()
            if snapshot_is_due(replica, lease):
                await log.save_snapshot(Snapshot.of(replica.cycle, replica.engine))
            if db:
                await Tables(log).update(replica)
            return replica.engine

        try:
            return await race(schedule(), lease.keep(), collect_in_small_steps())
        finally:
            await lease.release()


async def _acquire(log: Log) -> Lease:
    """Waits just long enough for the lease of a process that died."""
    give_up = time.monotonic() + LEASE_MS / 1000 + 0.5
    while not (lease := await Lease.acquire(log)):
        if time.monotonic() > give_up and (leader := (await status_of(log)).leader):
            raise MoorageError(
                f"pool {log.pool} in {log.database.name} is being scheduled by {leader}; stop "
                "that process, give it the events with `moorage send`, or use another --pool"
            )
        await asyncio.sleep(0.1)
    return lease
