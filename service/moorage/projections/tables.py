"""The SQL tables of nodes, pods, queues and decisions, which follow the log and decide nothing.

Decisions are copied from the log. The rest is taken from an engine, so a pod that changes
many times between two updates is written once. Transactions are small, since on SQLite the leader's
commits wait for them; `table_progress` moves only when all have been made.

Each transaction first checks that `table_progress.writer` is still its own. Whoever starts takes
that over, and trusts no pod, node or queue there unless the tables are exactly at its own cycle.
"""

import asyncio
import logging
import re
import time
import uuid
from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple, TypeVar

import msgspec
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
from moorage.log.append import literal
from moorage.log.errors import DatabaseError, Pruned
from moorage.log.replica import Replica
from moorage.log.rows import Row
from moorage.log.store import Log
from moorage.projections.rows import (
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
from moorage.wire.decisions import Decision
from moorage.wire.errors import MoorageError

logger = logging.getLogger(__name__)

FOLLOW_EVERY_S = 2.0
GIVE_WAY_S = 10.0  # to a burst, in each update. One that lasts longer is a steady load.
ROWS_AT_ONCE = 500
# Beside a leader. More would hold up its loop for a millisecond, and a core of Postgres for five.
ROWS_IN_A_STEP = 100
_COMPARED_AT_ONCE = 2000
_DELETED_AT_ONCE = 10_000
_STEP_S = 0.0005
_REST = 4  # beside a leader: times as long as each step took
_LONGEST_REST_S = 0.25

_MINE = "FROM table_progress WHERE pool = :pool AND writer = :writer"
_PARAMETER = re.compile(":(pool|writer|rows)")
_Change = Callable[[Table, bool, str], str]  # `upsert` or `removal`
_View = TypeVar("_View", NodeView, QueueView)


class Displaced(MoorageError):
    """Another process has begun to write the tables."""


class Reached(NamedTuple):
    """All up to this cycle is in the tables."""

    cycle: int
    seq: int
    checksum: int
    writer: str


async def reached(log: Log) -> Reached | None:
    query = text("SELECT cycle, seq, checksum, writer FROM table_progress WHERE pool = :pool")
    async with log.database.connect() as connection:
        found = (await connection.execute(query, {"pool": log.pool})).first()
    return Reached(*found) if found else None


async def start_over(log: Log) -> None:
    """Have the next writer, or the present one, rebuild the tables."""
    async with log.database.transaction(give_way=True) as connection:
        forget = text("DELETE FROM table_progress WHERE pool = :pool")
        await connection.execute(forget, {"pool": log.pool})


async def drop_pruned_decisions(log: Log) -> None:
    """Drop the decisions whose cycles have been pruned from the log, however long ago."""
    oldest = await log.oldest()
    if oldest and oldest.cycle > 1:  # the oldest row of a pruned log is no part of its history
        await _drop_decisions(log, through=oldest.seq)


async def _drop_decisions(log: Log, after: int = 0, through: int = 2**63 - 1) -> None:
    unwanted = "FROM decisions WHERE pool = :pool AND seq > :after AND seq <= :through"
    some = text(f"DELETE {unwanted} AND seq < (SELECT min(seq) {unwanted}) + {_DELETED_AT_ONCE}")
    while True:
        async with log.database.transaction(give_way=True) as connection:
            values = {"pool": log.pool, "after": after, "through": through}
            if not (await connection.execute(some, values)).rowcount:
                return


async def keep_tables(
    log: Log, replica: Replica, in_burst: Callable[[], bool] = lambda: False
) -> None:
    """Keep the tables near a leader's replica until cancelled. No failure here stops the leader."""
    tables = Tables(log, rest=_REST, in_burst=in_burst)
    while True:
        await asyncio.sleep(FOLLOW_EVERY_S)
        try:
            await tables.update(replica)
        except (DatabaseError, Displaced, Pruned) as error:
            logger.warning("the SQL tables are behind: %s", error)
        except Exception:
            logger.exception("the SQL tables are behind")


class Tables:
    def __init__(
        self,
        log: Log,
        progress: Callable[[str, float], None] | None = None,
        rest: float = 0,
        in_burst: Callable[[], bool] = lambda: False,
    ) -> None:
        self._log, self._progress, self._rest, self._in_burst = log, progress, rest, in_burst
        self._rows_at_once = ROWS_IN_A_STEP if rest else ROWS_AT_ONCE
        self._writer = uuid.uuid4().hex
        self._began = 0.0  # the update that is under way
        self._since = 0.0  # when it last rested
        self._written: Reached | None = None  # None while what the tables hold is in doubt
        self._follower = PodFollower()
        # As the tables have them, once they are written.
        self._nodes: dict[str, NodeView] = {}
        self._queues: dict[str, QueueView] = {}

    async def update(self, replica: Replica) -> None:
        """Bring the tables to where the replica is now. It may go on meanwhile."""
        written, self._written = self._written, None
        if written != await reached(self._log):
            written = None
        if written and written.cycle == replica.cycle:
            self._written = written
            return
        if not written:
            self._follower, self._nodes, self._queues = PodFollower(), {}, {}
        async with replica.lock:
            cycle, checksum = replica.cycle, replica.checksum
            pods, view = self._follower.take(replica.engine), NodesView(replica.engine)
            queues = {each.queue: each for each in queue_views(replica.engine)}
        if not (row := await self._committed(cycle, checksum)):
            return
        self._began = self._since = time.perf_counter()
        written = written or await self._take_over(cycle)
        nodes: dict[str, NodeView] = {}
        for batch in batched(view, self._rows_at_once):
            nodes |= {each.node: each for each in batch}
            await self._pause()
        if written.cycle != cycle:
            await self._write_pods(pods)
            await self._write_changes(NODES, self._nodes, nodes, node_row)
            await self._write_changes(QUEUES, self._queues, queues, queue_row)
            await self._copy_decisions(written.cycle, cycle)
            await self._write(upsert, PROGRESS, [self._progress_at(row)])
        self._nodes, self._queues = nodes, queues
        self._written = Reached(cycle, row.seq, checksum, self._writer)

    @property
    def _is_postgres(self) -> bool:
        return self._log.database.is_postgres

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
        log = self._log
        found = await reached(log)
        row = await log.row(found.cycle) if found and found.cycle <= cycle else None
        if not (found and row and row.checksum == found.checksum):  # pruned, cut or restored
            row = None
        progress = self._progress_at(row)
        async with log.database.transaction(give_way=True) as connection:
            statement = text(upsert(PROGRESS, self._is_postgres))
            await connection.execute(statement, self._values([progress]))
        await _drop_decisions(log, after=progress["seq"])
        return Reached(progress["cycle"], progress["seq"], progress["checksum"], self._writer)

    def _progress_at(self, row: Row | None) -> dict[str, Any]:
        reached = (row.cycle, row.seq, row.time, row.checksum) if row else (0, 0, None, 0)
        return dict(zip(PROGRESS.columns, (*reached, self._writer), strict=True))

    async def _remove_others(self, table: Table, kept: Container[str]) -> None:
        key, last = table.columns[0], ""
        page = text(
            f"SELECT {key} FROM {table.name} WHERE pool = :pool AND {key} > :last "
            f"ORDER BY {key} LIMIT {4 * self._rows_at_once}"
        )
        while True:
            async with self._log.database.connect() as connection:
                values = {"pool": self._log.pool, "last": last}
                if not (found := (await connection.scalars(page, values)).all()):
                    return
            last = found[-1]
            await self._write_all(removal, table, [each for each in found if each not in kept])
            await self._pause()

    async def _copy_decisions(self, after: int, through: int) -> None:
        oldest = await self._log.oldest()
        if oldest and oldest.cycle > 1:  # the oldest row of a pruned log is no part of its history
            after = max(after, oldest.cycle)
        pending: list[Decision] = []
        async for row in self._log.rows(after, through):
            pending += row.decisions()
            while len(pending) >= self._rows_at_once or (pending and row.cycle == through):
                await self._write(upsert, DECISIONS, pending[: self._rows_at_once])
                del pending[: self._rows_at_once]
            await self._pause()
            if self._progress:
                self._progress("filling the SQL tables", (row.cycle - after) / (through - after))

    async def _write_pods(self, changes: PodChanges) -> None:
        records = changes.records
        if changes.is_whole:
            await self._remove_others(PODS, records)
        await self._write_all(removal, PODS, (key for key, pod in records.items() if pod is None))
        # They are let go of on the way, since freeing many records at once would be a pause.
        taken = (records.popitem()[1] for _ in range(len(records)))
        views = (view_of(pod, changes.queues.get(pod.key, "")) for pod in taken if pod)
        await self._write_all(upsert, PODS, map(pod_row, views))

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
            await self._remove_others(table, new)
        for batch in batched(new.items(), _COMPARED_AT_ONCE):
            changed += [each for key, each in batch if each != old.pop(key, None)]
            await self._pause()
        await self._write_all(removal, table, old)
        await self._write_all(upsert, table, map(row_of, changed))

    async def _write_all(self, change: _Change, table: Table, rows: Iterable[object]) -> None:
        for batch in batched(rows, self._rows_at_once):
            await self._write(change, table, batch)

    async def _write(self, change: _Change, table: Table, rows: list[Any]) -> None:
        database, values = self._log.database, {"writer": self._writer, **self._values(rows)}
        if self._is_postgres:
            # As one message this takes one round trip, where a transaction would take eight.
            statement = (
                f"WITH mine AS (SELECT {_MINE} FOR UPDATE), "
                f"written AS ({change(table, True, 'EXISTS (SELECT FROM mine)')}) SELECT FROM mine"
            )
            statement = _PARAMETER.sub(lambda name: literal(values[name[1]]), statement)
            sent = time.perf_counter()
            is_mine = await database.change(statement, may_wait=True)
            # Postgres rests only as long as it worked, or 1,000 pods a second would outrun it.
            await self._sleep((sent - self._since) * self._rest + time.perf_counter() - sent)
        else:
            async with database.transaction() as connection:
                is_mine = await connection.scalar(text(f"SELECT count(*) {_MINE}"), values)
                await connection.execute(text(change(table, False, str(is_mine))), values)
        if not is_mine:
            raise Displaced(f"another process is writing the tables of pool {self._log.pool}")
        await self._pause()

    def _values(self, rows: list[Any]) -> dict[str, str]:
        return {"pool": self._log.pool, "rows": msgspec.json.encode(rows).decode()}

    async def _pause(self) -> None:
        """After a step's work, leave the processor and SQLite to the leader."""
        took = time.perf_counter() - self._since
        if took > _STEP_S:
            await self._sleep(took * self._rest)

    async def _sleep(self, seconds: float) -> None:
        if self._rest:
            gives_way = self._in_burst() and time.perf_counter() < self._began + GIVE_WAY_S
            await asyncio.sleep(_LONGEST_REST_S if gives_way else min(seconds, _LONGEST_REST_S))
            self._since = time.perf_counter()
