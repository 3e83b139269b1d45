"""The one loop behind `run` and `serve`.

Plainly: read a batch, apply it, schedule, commit one row, deliver the decisions, and again.

The stages overlap. While one commit is under way the core goes on, and the next commit takes all
the cycles that have gathered; delivery does the same behind it. That is safe because nothing
leaves the process before its commit, and after any failure state is checked against the log.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from datetime import datetime
from typing import Generic, NamedTuple, Protocol, TypeVar

from moorage.core.cycle import Cycle, OpenCycle
from moorage.core.snapshot import capture
from moorage.log.inputs import Input
from moorage.log.lease import Lease
from moorage.log.replica import Replica, work
from moorage.log.rows import Cursor, Row, compress
from moorage.log.snapshots import Snapshot
from moorage.server.race import race
from moorage.wire.config import Config

DECISIONS_PER_CYCLE = 2000
# Work is counted in inputs and decisions.
MAX_BACKLOG_WORK = 20_000  # not delivered yet; past this, no input is read
LONG_CYCLE_S = 0.1
DELIVERY_SHARE = 0.1  # of a long cycle's time, which the next one may wait for its delivery
SNAPSHOT_EVERY_WORK = 50_000
SNAPSHOT_REST = 4  # times as long as each chunk took, so that decisions keep most of the core

Sink = Callable[[list[Cycle]], Awaitable[None]]  # gets whole cycles, in order, once committed
T = TypeVar("T")


class Batch(NamedTuple):
    time: datetime
    inputs: Sequence[Input]
    cursor: Cursor | None = None
    partial: bool = False  # log it, but decide nothing until the rest has come


class Source(Protocol):
    async def read(self, previous: Cycle | None, deadline: datetime | None) -> Batch | None:
        """The next cycle's input, at once if the previous one was full. None ends the loop."""


class Tray(Generic[T]):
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
    ) -> None:
        """`config` is logged with the first cycle. `on_cycle` gets each one's seconds."""
        self._lease = lease
        self._replica = replica
        self._source = source
        self._sink = sink
        self._config = config
        self._on_cycle = on_cycle
        self._uncommitted: Tray[tuple[Row, Cycle]] = Tray()
        self._undelivered: Tray[Cycle] = Tray()
        self._committed = replica.cycle
        self._backlog_work = 0
        self._progress = asyncio.Condition()

    async def run(self) -> None:
        """Until the source has ended and everything is delivered, or a stage fails."""
        await race(self._decide(), self._commit(), self._deliver(), self._take_snapshots())

    async def _decide(self) -> None:
        cycle = None
        while batch := await self._source.read(cycle, self._replica.engine.deadline):
            started = time.perf_counter()
            cycle = self._run_cycle(batch)
            seconds = time.perf_counter() - started
            if self._on_cycle:
                self._on_cycle(seconds)
            await self._give_way(seconds)
        await self._until(lambda: self._backlog_work == 0)

    async def _give_way(self, cycle_seconds: float) -> None:
        await asyncio.sleep(0)
        if cycle_seconds > LONG_CYCLE_S:
            # A commit and a transaction take dozens of turns of the event loop. With a long cycle
            # in each turn they would miss their deadlines.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(cycle_seconds * DELIVERY_SHARE):
                    await self._until(lambda: self._backlog_work == 0)
        if self._backlog_work >= MAX_BACKLOG_WORK:
            await self._until(lambda: self._backlog_work < MAX_BACKLOG_WORK)

    def _run_cycle(self, batch: Batch) -> Cycle:
        """Never awaits, so no other task and no cancellation meets the engine in mid-cycle."""
        opened = OpenCycle(self._replica.engine, batch.time, config=self._config)
        self._config = None
        for parsed, source in batch.inputs:
            opened.take(parsed, source)
        cycle = opened.close(0 if batch.partial else DECISIONS_PER_CYCLE)
        self._uncommitted.put((self._replica.record(cycle, batch.cursor, self._lease.epoch), cycle))
        self._backlog_work += work(cycle)
        return cycle

    async def _commit(self) -> None:
        while True:
            rows, cycles = zip(*await self._uncommitted.take_all(), strict=True)
            await self._lease.append(rows)
            self._committed = rows[-1].cycle
            self._undelivered.put(*cycles)

    async def _deliver(self) -> None:
        while True:
            cycles = await self._undelivered.take_all()
            await self._sink(cycles)
            self._backlog_work -= sum(map(work, cycles))
            async with self._progress:
                self._progress.notify_all()

    async def _take_snapshots(self) -> None:
        while True:
            await self._until(lambda: snapshot_is_due(self._replica, self._lease))
            await self._take_snapshot()

    async def _take_snapshot(self) -> None:
        cycle, covered = self._replica.cycle, self._replica.work_since_snapshot
        snapshot = Snapshot.pack(cycle, await _draw_gently(capture(self._replica.engine)))
        await self._until(lambda: self._committed >= cycle)
        await self._lease.log.save_snapshot(snapshot)
        self._replica.work_since_snapshot -= covered

    async def _until(self, condition: Callable[[], bool]) -> None:
        async with self._progress:
            await self._progress.wait_for(condition)


def snapshot_is_due(replica: Replica, lease: Lease) -> bool:
    in_memory = lease.log.database.location is None  # nobody will recover from it
    return replica.work_since_snapshot >= SNAPSHOT_EVERY_WORK and not in_memory


async def _draw_gently(chunks: Iterator[bytes]) -> list[bytes]:
    """Compress a snapshot's chunks between cycles, resting in proportion to the time taken."""
    drawn: list[bytes] = []
    may_go_on = time.perf_counter()
    while True:
        started = time.perf_counter()
        if (chunk := next(chunks, None)) is None:
            return drawn
        drawn.append(compress(chunk))
        now = time.perf_counter()
        # Rest that long cycles forced on us counts, or under load this would never finish.
        may_go_on = max(may_go_on, now - 0.25) + (now - started) * (1 + SNAPSHOT_REST)
        if may_go_on > now:
            await asyncio.sleep(may_go_on - now)
