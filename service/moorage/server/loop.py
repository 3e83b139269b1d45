"""The one loop behind `run` and `serve`.

Plainly: read a batch, apply it, schedule, commit one row, deliver the decisions, and again.

The stages overlap. While input is waiting, the core goes on during a commit, and the next commit
takes all the cycles that have gathered; delivery does the same behind it. That is safe because
nothing leaves the process before its commit, and after any failure state is checked against the
log.

Where cycles have a time limit, the core runs in a worker thread. One turn can take long, and health
checks, commits and publishing must not wait for it.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import datetime
from math import inf
from typing import Generic, NamedTuple, Protocol, TypeVar

from moorage.core.cycle import Cycle
from moorage.core.engine import Engine
from moorage.core.snapshot import capture
from moorage.log.lease import Lease
from moorage.log.replica import Replica, load, work
from moorage.log.rows import Cursor, Row, compress
from moorage.log.snapshots import Snapshot
from moorage.runtime.race import race
from moorage.runtime.threads import in_thread
from moorage.server.cycles import CycleRun
from moorage.server.lateness import late_runs
from moorage.server.starvation import StarvationGuard
from moorage.wire.config import Config
from moorage.wire.events import Input

logger = logging.getLogger(__name__)

DECISIONS_PER_CYCLE = 2000
# Work is counted in inputs and decisions.
MAX_BACKLOG_WORK = 20_000  # not delivered yet; past this, no input is read
# A few large events are as much to hold as many small ones, which shows in the time they take.
BACKLOG_WORK_PER_S = 20_000
# Of the event loop, which waits while a cycle runs. aiokafka takes about this many from one answer
# to its next request, and with fewer the brokers would be idle for several cycles.
TURNS_BETWEEN_CYCLES = 12
# While input trickles in, a cycle waits up to this long for the last to be delivered. Kafka refuses
# a transaction that follows another at once, and the retries cost more than the overlap saves.
DELIVERY_WAIT_S = 0.01
SNAPSHOT_REST = 4  # times as long as each chunk took, so that decisions keep most of the core

Sink = Callable[[list[Cycle]], Awaitable[None]]  # gets whole cycles, in order, once committed
T = TypeVar("T")


class Batch(NamedTuple):
    time: datetime
    inputs: Iterable[Input]  # where cycles have a time limit, the source keeps those not drawn
    partial: bool = False  # log it, but decide nothing until the rest has come
    # No more input is waiting. The next cycle takes what comes until this one is delivered.
    caught_up: bool = False
    timestamps_ms: Sequence[int] = ()  # Kafka's, of the inputs that have been drawn so far


class Source(Protocol):
    async def read(self, previous: Cycle | None, deadline: datetime | None) -> Batch | None:
        """The next cycle's input, at once if the previous one was full. None ends the loop."""

    def cursor(self) -> Cursor | None:
        """The place after the inputs that have been drawn."""


class _Recorded(NamedTuple):
    row: Row
    cycle: Cycle
    work: int


class BatchQueue(Generic[T]):
    """A queue that is emptied whole."""

    def __init__(self) -> None:
        self._items: list[T] = []
        self._filled = asyncio.Event()

    def put(self, *items: T) -> None:
        self._items += items
        self._filled.set()

    async def take_all(self) -> list[T]:
        await self._filled.wait()
        self._filled.clear()
        items, self._items = self._items, []
        return items


class Loop:
    def __init__(
        self,
        lease: Lease,
        replica: Replica,
        source: Source,
        sink: Sink,
        config: Config | None = None,
        on_cycle: Callable[[float], None] | None = None,
        cycle_limit_s: float = inf,
        recovering: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`config` is logged with the first cycle. `on_cycle` gets each one's seconds.

        `recovering` is entered for as long as it takes to get past a fault in the core.
        """
        self._lease = lease
        self._replica = replica
        self._source = source
        self._sink = sink
        self._config = replica.config_to_log(config)
        self._on_cycle = on_cycle
        self._cycle_limit_s = cycle_limit_s
        self._recovering = recovering
        self._uncommitted: BatchQueue[_Recorded] = BatchQueue()
        self._undelivered: BatchQueue[_Recorded] = BatchQueue()
        self._committed = replica.cycle
        self._backlog_work = 0
        self._is_behind = False  # more input or more decisions were waiting as the last cycle ended
        self._progress = asyncio.Condition()

    @property
    def in_burst(self) -> bool:
        return self._is_behind and self._backlog_work > 0

    async def run(self) -> None:
        """Until the source has ended and everything is delivered, or a stage fails."""
        await race(self._decide(), self._commit(), self._deliver(), self._take_snapshots())

    async def _decide(self) -> None:
        cycle, guard = None, StarvationGuard()
        while batch := await self._source.read(cycle, self._replica.engine.deadline):
            inputs = () if guard.holds_input else batch.inputs
            max_decisions = 0 if batch.partial else DECISIONS_PER_CYCLE
            run = CycleRun(
                batch.time,
                self._config,
                inputs,
                max_decisions=max_decisions,
                limit_s=self._cycle_limit_s,
            )
            cycle, self._config = await self._run_cycle(run, batch), None
            guard.note(run, self._replica.engine.last_turn)
            await self._give_way(batch.caught_up and not cycle.full)
            if self._backlog_work >= MAX_BACKLOG_WORK:
                await self._until(lambda: self._backlog_work < MAX_BACKLOG_WORK)
        await self._until(lambda: self._backlog_work == 0)

    async def _give_way(self, caught_up: bool) -> None:
        self._is_behind = not caught_up and self._cycle_limit_s != inf
        if caught_up:
            await self._until(lambda: self._committed >= self._replica.cycle)
            with suppress(TimeoutError):
                async with asyncio.timeout(DELIVERY_WAIT_S):
                    await self._until(lambda: self._backlog_work == 0)
        elif self._is_behind:
            for _ in range(TURNS_BETWEEN_CYCLES):
                await asyncio.sleep(0)

    async def _run_cycle(self, run: CycleRun, batch: Batch) -> Cycle:
        started = time.perf_counter()
        async with self._replica.changing():
            try:
                recorded = await self._try(run, batch, run.first_try)
            except Exception:
                logger.exception("the core failed; running the cycle again on state from the log")
                recorded = None
            while not recorded:
                with self._recovering():
                    await self._recover()
                    recorded = await self._try(run, batch, run.try_again)
        row, cycle = recorded
        seconds = time.perf_counter() - started
        made = _Recorded(row, cycle, max(work(cycle), int(seconds * BACKLOG_WORK_PER_S)))
        self._uncommitted.put(made)
        self._backlog_work += made.work
        if self._on_cycle:
            self._on_cycle(seconds)
        return cycle

    async def _try(
        self, run: CycleRun, batch: Batch, attempt: Callable[[Engine], Cycle | None]
    ) -> tuple[Row, Cycle] | None:
        def run_and_record() -> tuple[Row, Cycle] | None:
            if not (cycle := attempt(self._replica.engine)):
                return None
            produced = late_runs(batch.timestamps_ms, run.first_steps, batch.time)
            cursor = self._source.cursor()
            return self._replica.record(cycle, cursor, self._lease.epoch, produced), cycle

        if self._cycle_limit_s == inf:
            # `run` has thousands of tiny cycles a second, and a thread would halve its rate.
            await asyncio.sleep(0)
            return run_and_record()
        return await in_thread(run_and_record, progress=lambda: run.last_step_at)

    async def _recover(self) -> None:
        last = self._replica.cycle
        await self._until(lambda: self._committed >= last)
        self._replica.free()
        self._replica.become(await load(self._lease.log, last))

    async def _commit(self) -> None:
        while True:
            made = await self._uncommitted.take_all()
            await self._lease.append([each.row for each in made])
            self._committed = made[-1].row.cycle
            self._undelivered.put(*made)
            await self._notify()

    async def _deliver(self) -> None:
        while True:
            made = await self._undelivered.take_all()
            await self._sink([each.cycle for each in made])
            self._backlog_work -= sum(each.work for each in made)
            await self._notify()

    async def _take_snapshots(self) -> None:
        while True:
            await self._until(self._is_time_for_snapshot)
            await self._take_snapshot()

    def _is_time_for_snapshot(self) -> bool:
        """A burst is worked off first, unless it goes on for as long again."""
        may_wait = self.in_burst and not self._replica.snapshot_is_overdue
        return snapshot_is_due(self._replica, self._lease) and not may_wait

    async def _take_snapshot(self) -> None:
        replica = self._replica
        async with replica.lock:
            cycle, covered = replica.cycle, replica.work_since_snapshot
            chunks = capture(replica.engine)
        try:
            snapshot = Snapshot.pack(cycle, await _compress_throttled(chunks))
        except Exception:  # the log has the same state
            logger.exception("cannot take a snapshot of cycle %d", cycle)
        else:
            await self._until(lambda: self._committed >= cycle)
            await self._lease.log.save_snapshot(snapshot)
        async with replica.lock:
            replica.work_since_snapshot = max(0, replica.work_since_snapshot - covered)

    async def _notify(self) -> None:
        async with self._progress:
            self._progress.notify_all()

    async def _until(self, condition: Callable[[], bool]) -> None:
        async with self._progress:
            await self._progress.wait_for(condition)


def snapshot_is_due(replica: Replica, lease: Lease) -> bool:
    in_memory = lease.log.database.location is None  # nobody will recover from it
    return replica.needs_snapshot and not in_memory


async def _compress_throttled(chunks: Iterator[bytes]) -> list[bytes]:
    """Compress a snapshot's chunks beside the cycles, resting in proportion to the time taken."""
    compressed: list[bytes] = []
    may_go_on = time.perf_counter()
    while True:
        started = time.perf_counter()
        if (chunk := next(chunks, None)) is None:
            return compressed
        compressed.append(compress(chunk))
        now = time.perf_counter()
        # Rest that long cycles forced on us counts, or under load this would never finish.
        may_go_on = max(may_go_on, now - 0.25) + (now - started) * (1 + SNAPSHOT_REST)
        if may_go_on > now:
            await asyncio.sleep(may_go_on - now)
