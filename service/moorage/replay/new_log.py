"""Writes cycles that were decided elsewhere into an empty log."""

from collections.abc import Iterable

from moorage.core.cycle import Cycle, OpenCycle
from moorage.core.engine import Engine
from moorage.log.replica import Replica, nearest_snapshot
from moorage.log.rows import Row
from moorage.log.snapshots import Snapshot
from moorage.log.store import Log, open_log
from moorage.projections.tables import Tables
from moorage.replay.history import History, Progress

_EPOCH = 1


async def fill_log(
    log: Log, snapshot: Snapshot | None, rows: Iterable[Row], progress: Progress
) -> int:
    """All of the rows or none, with their snapshots and tables. Returns how many."""
    last = await log.fill(snapshot, rows)
    skipped = snapshot.cycle - 1 if snapshot else 0
    replica = await nearest_snapshot(log, skipped + 1)
    replica.keep_journal()
    async for row in History(log, progress).rows(replica.cycle, last, "taking snapshots"):
        replica.fold(row)
        if replica.needs_snapshot:
            await log.save_snapshot(Snapshot.of(replica.cycle, replica.engine))
            replica.work_since_snapshot = 0
    await Tables(log, progress).update(replica)
    return last - skipped


class NewLog:
    """The log of an engine from now on. If it has a past, the log begins as a pruned one does."""

    def __init__(self, engine: Engine) -> None:
        self._replica, self._rows = Replica(engine), list[Row]()
        self._snapshot = None
        if engine.position:
            self._replica.cycle = 1
            self.add(OpenCycle(engine, engine.time).close(0))
            self._snapshot = Snapshot.of(self._replica.cycle, engine)

    def add(self, cycle: Cycle) -> None:
        """Call it as soon as the engine has run the cycle."""
        self._rows.append(self._replica.record(cycle, None, _EPOCH))

    async def write(self, db: str, pool: str, progress: Progress) -> None:
        async with open_log(db, pool, "create") as log:
            await fill_log(log, self._snapshot, self._rows, progress)
