"""The SQL tables, which follow the log and decide nothing.

Decisions are copied from the log. The rest is taken from an engine, so a pod that changes many
times between two updates is written once. A new writer trusts no pod, node or queue in the tables
unless they are exactly at its own cycle.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from typing import NoReturn, TypeVar

from sqlalchemy import text

from moorage.batching import batched
from moorage.core.views import (
    NodesView,
    NodeView,
    PodChanges,
    PodFollower,
    QueueView,
    queue_views,
    view_of,
)
from moorage.log.errors import DamagedLog, DatabaseError, Pruned
from moorage.log.replica import Replica
from moorage.log.rows import Row
from moorage.log.store import Log
from moorage.projections import backfill
from moorage.projections.attempts import Attempts, Progress, Taken
from moorage.projections.pace import LeadersPace, Pace
from moorage.projections.pruning import drop_rows
from moorage.projections.rows import (
    ATTEMPTS_PROGRESS,
    DECISIONS,
    NODES,
    PODS,
    PROGRESS,
    QUEUES,
    Table,
    node_row,
    pod_row,
    queue_row,
    removal,
    upsert,
)
from moorage.projections.writer import Displaced, Reached, Writer, reached, row_reached
from moorage.runtime.child import in_child
from moorage.runtime.race import race
from moorage.wire.decisions import Decision
from moorage.wire.errors import MoorageError

__all__ = ["Tables", "keep_tables", "reached", "start_over"]

logger = logging.getLogger(__name__)

FOLLOW_EVERY_S = 2.0
LONGEST_RETRY_S = 300.0  # after a backfill has failed
_COMPARED_AT_ONCE = 2000

_View = TypeVar("_View", NodeView, QueueView)


async def start_over(log: Log) -> None:
    """Have the next writer, or the present one, rebuild the tables."""
    async with log.database.transaction(give_way=True) as connection:
        for progress in (PROGRESS, ATTEMPTS_PROGRESS):
            forget = text(f"DELETE FROM {progress.name} WHERE pool = :pool")
            await connection.execute(forget, {"pool": log.pool})


async def keep_tables(
    log: Log, replica: Replica, in_burst: Callable[[], bool] = lambda: False
) -> None:
    """Keep the tables near a leader's replica until cancelled. No failure here stops the leader."""
    pace = LeadersPace(log.database.is_postgres, in_burst)
    tables = Tables(log, pace=pace)

    async def keep_following() -> NoReturn:
        wait_s = FOLLOW_EVERY_S
        while True:
            await asyncio.sleep(wait_s)
            began, wait_s = time.perf_counter(), FOLLOW_EVERY_S
            try:
                await tables.follow(replica)
                wait_s -= min(time.perf_counter() - began, wait_s) * pace.haste
            except (DatabaseError, Displaced, Pruned) as error:
                logger.warning("the SQL tables are behind: %s", error)
            except Exception:
                logger.exception("the SQL tables are behind")

    await race(keep_following(), _keep_backfilling(log, tables.needs_backfill))


async def _keep_backfilling(log: Log, is_needed: asyncio.Event) -> NoReturn:
    request, retry_s = backfill.Request(log.database.location or "", log.pool), FOLLOW_EVERY_S
    while True:
        await is_needed.wait()
        logger.info("filling in the attempts table from the log")
        try:
            await in_child(backfill.__name__, request, bool)
        except (MoorageError, OSError) as error:
            logger.warning("the attempts table is behind: %s", error)
            await asyncio.sleep(retry_s := min(2 * retry_s, LONGEST_RETRY_S))
        else:
            retry_s = FOLLOW_EVERY_S
        is_needed.clear()


async def _readable_decisions(
    log: Log, after: int, through: int
) -> AsyncIterator[tuple[int, list[Decision]]]:
    """Those of each cycle. Damage in old history stops no leader, and so must stop no table."""
    while after < through:
        try:
            async for row in log.rows(after, through):
                yield row.cycle, row.decisions()
            return
        except DamagedLog as damage:
            logger.warning("%s, so the decisions table lacks its decisions", damage)
            after = damage.cycle
        yield after, []


class Tables:
    def __init__(
        self, log: Log, progress: Progress | None = None, pace: Pace | None = None
    ) -> None:
        self._log, self._progress, self._pace = log, progress, pace or Pace()
        self._writer, self._attempts = Writer(log, PROGRESS, self._pace), Attempts(log, self._pace)
        self._written: Reached | None = None  # None while what the tables hold is in doubt
        self._follower = PodFollower()
        # As the tables have them, once they are written.
        self._nodes: dict[str, NodeView] = {}
        self._queues: dict[str, QueueView] = {}
        # While it is set, `follow` leaves the attempts to whoever fills them in from the log.
        self.needs_backfill = asyncio.Event()

    async def update(self, replica: Replica) -> None:
        """Bring all the tables to where the replica is, in this process."""
        await self.follow(replica)
        if self.needs_backfill.is_set():
            self.needs_backfill.clear()
            await Attempts(self._log, self._pace).fill(replica.cycle, self._progress)

    async def follow(self, replica: Replica) -> None:
        """Bring the tables to where the replica is now. It may go on meanwhile."""
        written, self._written = self._written, None
        if written != await reached(self._log):
            written = None
        has_attempts = not self.needs_backfill.is_set()
        is_settled = await self._attempts.check() or not has_attempts
        if written and written.cycle == replica.cycle and is_settled:
            self._written = written
            return
        if not written:
            self._follower, self._nodes, self._queues = PodFollower(), {}, {}
        async with replica.lock:
            cycle, checksum = replica.cycle, replica.checksum
            pods, view = self._follower.take(replica.engine), NodesView(replica.engine)
            queues = {each.queue: each for each in queue_views(replica.engine)}
            attempts = self._attempts.take(replica, pods) if has_attempts else None
        if not (row := await self._committed(cycle, checksum)):
            return
        written = written or await self._take_over(cycle)
        changes = len(pods.records) + row.seq - written.seq
        self._pace.begin(changes + (attempts.size if attempts else 0))
        first = self._write_attempts(attempts, row)
        if self._log.database.is_postgres and self._pace.haste == 1:
            # Each write may wait for a whole cycle to end, so one at a time would fall behind.
            others = self._write_others(written, row, pods, view, queues)
            for failure in await asyncio.gather(first, others, return_exceptions=True):
                if failure:
                    raise failure
        else:
            await first
            await self._write_others(written, row, pods, view, queues)

    async def _write_attempts(self, attempts: Taken | None, row: Row) -> None:
        if attempts and not await self._attempts.update(attempts, row):
            self.needs_backfill.set()

    async def _write_others(
        self,
        written: Reached,
        row: Row,
        pods: PodChanges,
        view: NodesView,
        queues: dict[str, QueueView],
    ) -> None:
        nodes: dict[str, NodeView] = {}
        for batch in batched(view, self._pace.rows_at_once):
            nodes |= {each.node: each for each in batch}
            await self._pace.pause()
        if written.cycle != row.cycle:
            await self._write_pods(pods)
            await self._write_changes(NODES, self._nodes, nodes, node_row)
            await self._write_changes(QUEUES, self._queues, queues, queue_row)
            await self._copy_decisions(written.cycle, row.cycle)
            written = await self._writer.reach(row)
        self._nodes, self._queues, self._written = nodes, queues, written

    async def _committed(self, cycle: int, checksum: int) -> Row | None:
        """A leader's engine runs ahead of its commits, and a commit may fail."""
        if cycle == 0:
            return None
        for _ in range(50):
            if row := await self._log.row(cycle):
                return row if row.checksum == checksum else None
            await asyncio.sleep(0.1)
        return None

    async def _take_over(self, cycle: int) -> Reached:
        row = await row_reached(self._log, PROGRESS)
        written = await self._writer.take_over(row if row and row.cycle <= cycle else None)
        await drop_rows(self._log, DECISIONS, after=written.seq)
        return written

    async def _copy_decisions(self, after: int, through: int) -> None:
        oldest = await self._log.oldest()
        if oldest and oldest.cycle > 1:  # the oldest row of a pruned log is no part of its history
            after = max(after, oldest.cycle)
        pending: list[Decision] = []
        at_once = self._pace.rows_at_once
        async for cycle, decisions in _readable_decisions(self._log, after, through):
            pending += decisions
            while len(pending) >= at_once or (pending and cycle == through):
                await self._writer.write(upsert, DECISIONS, pending[:at_once])
                del pending[:at_once]
            await self._pace.pause()
            if self._progress:
                self._progress("filling the SQL tables", (cycle - after) / (through - after))

    async def _write_pods(self, changes: PodChanges) -> None:
        records, writer = changes.records, self._writer
        if changes.is_whole:
            await writer.remove_others(PODS, records)
        await writer.write_all(removal, PODS, (key for key, pod in records.items() if pod is None))
        # They are let go of on the way, since freeing many records at once would be a pause.
        taken = (records.popitem()[1] for _ in range(len(records)))
        views = (view_of(pod, changes.queues.get(pod.key, "")) for pod in taken if pod)
        await writer.write_all(upsert, PODS, map(pod_row, views))

    async def _write_changes(
        self,
        table: Table,
        old: dict[str, _View],
        new: dict[str, _View],
        row_of: Callable[[_View], object],
    ) -> None:
        """It uses `old` up."""
        changed: list[_View] = []
        if not old:
            await self._writer.remove_others(table, new)
        for batch in batched(new.items(), _COMPARED_AT_ONCE):
            changed += [each for key, each in batch if each != old.pop(key, None)]
            await self._pace.pause()
        await self._writer.write_all(removal, table, old)
        await self._writer.write_all(upsert, table, map(row_of, changed))
