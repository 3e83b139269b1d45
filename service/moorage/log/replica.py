"""State rebuilt from a log: a snapshot, then recorded inputs and decisions. Nothing is decided."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from moorage.core.cycle import Cycle, fold
from moorage.core.engine import Engine
from moorage.log.errors import DamagedLog
from moorage.log.rows import Cursor, Entry, Row, encode_row
from moorage.log.store import Log, pruned

logger = logging.getLogger(__name__)

# In inputs and decisions: what fetching and opening one more row adds to a recovery.
ROW_WORK = 4

Progress = Callable[[int, int], None]  # rows done, and rows in all


@dataclass
class Replica:
    """The state after cycle number `cycle`."""

    engine: Engine = field(default_factory=Engine)
    cycle: int = 0
    checksum: int = 0
    cursor: Cursor | None = None
    work_since_snapshot: int = 0

    def fold(self, row: Row) -> Cycle:
        """Apply the next row."""
        entry = row.decode()
        fold(self.engine, entry.cycle)
        if (self.engine.position, self.engine.seq) != (row.position, row.seq):
            raise DamagedLog(row.cycle, "does not follow from the cycles before it")
        self._advance(row, entry)
        return entry.cycle

    def record(self, cycle: Cycle, cursor: Cursor | None, epoch: int) -> Row:
        """The row for a cycle that has just been run on this engine."""
        entry = Entry(cycle, cursor or self.cursor)
        position, seq = self.engine.position, self.engine.seq
        row = encode_row(entry, cycle=self.cycle + 1, position=position, seq=seq, epoch=epoch)
        self._advance(row, entry)
        return row

    def _advance(self, row: Row, entry: Entry) -> None:
        self.cycle, self.checksum, self.cursor = row.cycle, row.checksum, entry.cursor
        self.work_since_snapshot += work(entry.cycle)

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
        async for row in log.rows(start, through):
            self.fold(row)
            if progress and through:
                progress(row.cycle - start, through - start)
            await asyncio.sleep(0)  # a long tail must not keep health checks waiting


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
            engine = await asyncio.to_thread(snapshot.restore)
            if (engine.position, engine.seq) != (row.position, row.seq):
                raise ValueError("it is of another history")
        except Exception as error:  # whatever is wrong with it, the log has the same state
            logger.warning("passing over the snapshot of cycle %d: %s", snapshot.cycle, error)
        else:
            return Replica(engine, row.cycle, row.checksum, row.decode().cursor)
    if oldest and oldest.cycle > cycle and oldest.cycle > 1:
        raise pruned(oldest)
    if oldest and oldest.cycle > 1:
        raise DamagedLog(oldest.cycle, "is the oldest, and no snapshot can be read")
    return Replica()


async def load(log: Log, through: int | None = None, progress: Progress | None = None) -> Replica:
    """The state after cycle `through`, by default the head."""
    if through is None:
        through = head.cycle if (head := await log.head()) else 0
    replica = await nearest_snapshot(log, through)
    await replica.catch_up(log, through, progress)
    return replica
