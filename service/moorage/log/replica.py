"""State rebuilt from a log: a snapshot, then recorded inputs and decisions. Nothing is decided."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from functools import partial

from moorage.core.attempt_views import AttemptJournal, journal_of, keep_journal
from moorage.core.cycle import Cycle, fold
from moorage.core.engine import Engine
from moorage.log.errors import DamagedLog
from moorage.log.rows import RELEASE, Cursor, Entry, Produced, Row, encode_row
from moorage.log.store import Log, pruned
from moorage.runtime.garbage import collect_everything
from moorage.runtime.threads import in_thread
from moorage.wire.config import Config
from moorage.wire.errors import MoorageError

logger = logging.getLogger(__name__)

# Work is counted in inputs and decisions.
SNAPSHOT_EVERY_WORK = 50_000
ROW_WORK = 4  # what fetching and opening one more row adds to a recovery
ROWS_AT_ONCE = 32

Progress = Callable[[int, int], None]  # rows done, and rows in all


@dataclass
class Replica:
    """The state after cycle number `cycle`.

    It changes in a worker thread. A task that may run meanwhile holds `lock` to read it.
    """

    engine: Engine = field(default_factory=Engine)
    cycle: int = 0
    checksum: int = 0
    cursor: Cursor | None = None
    work_since_snapshot: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def needs_snapshot(self) -> bool:
        return self.work_since_snapshot >= SNAPSHOT_EVERY_WORK

    @property
    def snapshot_is_overdue(self) -> bool:
        return self.work_since_snapshot >= 2 * SNAPSHOT_EVERY_WORK

    def config_to_log(self, given: Config | None) -> Config | None:
        """A new log records even the defaults, since a later release may have others."""
        if given is None and self.cycle == 0:
            return Config()
        return given

    def become(self, other: "Replica") -> None:
        self.engine, self.cycle, self.checksum = other.engine, other.cycle, other.checksum
        self.cursor, self.work_since_snapshot = other.cursor, other.work_since_snapshot

    def free(self) -> None:
        """Give up the state's memory before a new state is built, so that both are never held."""
        self.become(Replica())
        collect_everything()  # the state's parts refer to each other

    @contextlib.asynccontextmanager
    async def changing(self) -> AsyncIterator[None]:
        """A change that does not finish leaves the replica empty, never half changed."""
        async with self.lock:
            try:
                yield
            except BaseException:
                self.become(Replica())
                raise

    def fold(self, row: Row) -> Cycle:
        """Apply the next row."""
        entry = row.decode()
        try:
            fold(self.engine, entry.cycle)
        except Exception as error:
            logger.exception("cycle %d cannot be folded", row.cycle)
            raise MoorageError(
                f"Moorage {RELEASE} fails on cycle {row.cycle} of the log ({error!r}); report "
                f"this with the traceback, and run {row.release}, which wrote it"
            ) from None
        row.check_reached_by(self.engine)
        self._advance(row, entry)
        return entry.cycle

    def record(
        self, cycle: Cycle, cursor: Cursor | None, epoch: int, produced: tuple[Produced, ...] = ()
    ) -> Row:
        """The row for a cycle that has just been run on this engine."""
        entry = Entry(cycle, cursor or self.cursor, produced)
        position, seq = self.engine.position, self.engine.seq
        row = encode_row(entry, cycle=self.cycle + 1, position=position, seq=seq, epoch=epoch)
        self._advance(row, entry)
        return row

    def _advance(self, row: Row, entry: Entry) -> None:
        self.cycle, self.checksum, self.cursor = row.cycle, row.checksum, entry.cursor
        self.work_since_snapshot += work(entry.cycle)
        if journal := journal_of(self.engine):
            journal.close_cycle(row.cycle)

    def keep_journal(self) -> AttemptJournal:
        """For one who may come to write the `attempts` table, which then needs no second fold."""
        return keep_journal(self.engine, self.cycle)

    async def is_part_of(self, log: Log) -> bool:
        """False after a commit that failed, or if the log was restored or pruned past here."""
        if self.cycle == 0:
            return False
        row = await log.row(self.cycle)
        return row is not None and row.checksum == self.checksum

    async def catch_up(
        self, log: Log, through: int | None = None, progress: Progress | None = None
    ) -> None:
        start = self.cycle
        async for rows in _in_groups(log.rows(start, through)):
            async with self.changing():
                await in_thread(partial(self._fold_all, rows))
            if progress and through:
                progress(self.cycle - start, through - start)

    def _fold_all(self, rows: list[Row]) -> None:
        for row in rows:
            self.fold(row)


async def _in_groups(rows: AsyncIterator[Row]) -> AsyncIterator[list[Row]]:
    """Handing a small row to a thread costs more than folding it."""
    group: list[Row] = []
    async for row in rows:
        group.append(row)
        if len(group) == ROWS_AT_ONCE:
            yield group
            group = []
    if group:
        yield group


def work(cycle: Cycle) -> int:
    return len(cycle.events) + len(cycle.decisions) + ROW_WORK


async def nearest_snapshot(log: Log, cycle: int) -> Replica:
    """The newest state at or before `cycle` that needs no folding; damaged ones are passed over."""
    oldest = await log.oldest()  # first, since pruning saves its snapshot before it deletes
    at_most = cycle
    while snapshot := await log.snapshot(at_most):
        at_most = snapshot.cycle - 1
        if not (row := await log.row(snapshot.cycle)):
            continue
        try:
            engine = await in_thread(snapshot.restore)
            if (engine.position, engine.seq) != (row.position, row.seq):
                raise ValueError("it is of another history")
        except Exception as error:  # whatever is wrong with it, the log has the same state
            logger.warning("passing over the snapshot of cycle %d: %s", snapshot.cycle, error)
        else:
            return Replica(engine, row.cycle, row.checksum, row.decode().cursor)
    if oldest != await log.oldest():  # pruning took what was being read, which is no damage
        return await nearest_snapshot(log, cycle)
    if oldest and oldest.cycle > cycle and oldest.cycle > 1:
        raise pruned(oldest)
    if oldest and oldest.cycle > 1:
        raise DamagedLog(oldest.cycle, "is the oldest, and no snapshot can be read")
    return Replica()


async def first_snapshot_after(log: Log, cycle: int, through: int | None) -> Replica | None:
    """The first state after that cycle that needs no folding, if there is one up to `through`."""
    for each in await log.snapshot_cycles():
        if cycle < each <= (through or each):
            with contextlib.suppress(DamagedLog):
                if (replica := await nearest_snapshot(log, each)).cycle == each:
                    return replica
                replica.free()
    return None


async def load(log: Log, through: int | None = None, progress: Progress | None = None) -> Replica:
    """The state after cycle `through`, by default the head."""
    if through is None:
        through = head.cycle if (head := await log.head()) else 0
    replica = await nearest_snapshot(log, through)
    await replica.catch_up(log, through, progress)
    return replica
