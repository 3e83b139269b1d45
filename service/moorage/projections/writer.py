"""The right to write some tables, and the record of how far they have got.

Each transaction first checks that `writer` in the row of progress is still its own. Whoever starts
takes that over. Transactions are small, since on SQLite the leader's commits wait for them, and the
progress moves only when all of an update's have been made.
"""

import re
import time
import uuid
from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import text

from moorage.batching import batched
from moorage.log.append import literal
from moorage.log.rows import Row
from moorage.log.store import Log
from moorage.projections.pace import Pace
from moorage.projections.rows import ATTEMPTS_PROGRESS, PROGRESS, Table, removal, upsert
from moorage.wire.errors import MoorageError

_PARAMETER = re.compile(":(pool|writer|rows)")
Change = Callable[[Table, bool, str], str]  # `upsert` or `removal`


class Displaced(MoorageError):
    """Another process has begun to write the tables."""


class Reached(NamedTuple):
    """All up to this cycle is in the tables."""

    cycle: int
    seq: int
    checksum: int
    writer: str


async def reached(log: Log, progress: Table = PROGRESS) -> Reached | None:
    query = text(f"SELECT cycle, seq, checksum, writer FROM {progress.name} WHERE pool = :pool")
    async with log.database.connect() as connection:
        found = (await connection.execute(query, {"pool": log.pool})).first()
    return Reached(*found) if found else None


async def reached_by_all(log: Log, has_attempts: bool = True) -> tuple[int, int]:
    """The cycle and the seq of the table that is furthest behind."""
    tables = [PROGRESS, ATTEMPTS_PROGRESS] if has_attempts else [PROGRESS]
    places = [await reached(log, each) for each in tables]
    return min((each.cycle, each.seq) if each else (0, 0) for each in places)


async def row_reached(log: Log, progress: Table) -> Row | None:
    """None if the tables have to start over: the log has been pruned past it, cut or restored."""
    found = await reached(log, progress)
    row = await log.row(found.cycle) if found else None
    return row if found and row and row.checksum == found.checksum else None


class Writer:
    def __init__(self, log: Log, progress: Table, pace: Pace) -> None:
        self._log, self._progress, self._pace = log, progress, pace
        self._name = uuid.uuid4().hex
        self._is_postgres = log.database.is_postgres

    async def take_over(self, row: Row | None) -> Reached:
        """`row` is the last cycle that the tables are known to hold."""
        async with self._log.database.transaction(give_way=True) as connection:
            statement = text(upsert(self._progress, self._is_postgres))
            await connection.execute(statement, self._values([self._progress_at(row)]))
        return self._reached_at(row)

    async def reach(self, row: Row | None) -> Reached:
        await self.write(upsert, self._progress, [self._progress_at(row)])
        return self._reached_at(row)

    async def write_all(self, change: Change, table: Table, rows: Iterable[object]) -> None:
        for batch in batched(rows, self._pace.rows_at_once):
            await self.write(change, table, batch)

    async def write(self, change: Change, table: Table, rows: list[Any]) -> None:
        database, values = self._log.database, {"writer": self._name, **self._values(rows)}
        mine, waited_s = f"FROM {self._progress.name} WHERE pool = :pool AND writer = :writer", 0.0
        if self._is_postgres:
            # As one message this takes one round trip, where a transaction would take eight. It
            # need not wait for the disk: a crash that loses it loses the later progress too.
            statement = (
                "SET LOCAL synchronous_commit = off; "
                f"WITH mine AS (SELECT {mine} FOR UPDATE), "
                f"written AS ({change(table, True, 'EXISTS (SELECT FROM mine)')}) SELECT FROM mine"
            )
            statement = _PARAMETER.sub(lambda name: literal(values[name[1]]), statement)
            sent = time.perf_counter()
            is_mine = await database.change(statement, may_wait=True)
            waited_s = time.perf_counter() - sent
        else:
            async with database.transaction() as connection:
                is_mine = await connection.scalar(text(f"SELECT count(*) {mine}"), values)
                await connection.execute(text(change(table, False, str(is_mine))), values)
        if not is_mine:
            raise Displaced(f"another process is writing the tables of pool {self._log.pool}")
        await self._pace.pause(waited_s)

    async def remove_others(
        self, table: Table, kept: Container[object], after: str | int = "", condition: str = "true"
    ) -> None:
        """Of the rows whose keys are after that one, and that meet the condition."""
        key, values = table.columns[0], {"pool": self._log.pool, "last": after}
        page = text(
            f"SELECT {key} FROM {table.name} WHERE pool = :pool AND {key} > :last AND {condition} "
            f"ORDER BY {key} LIMIT {4 * self._pace.rows_at_once}"
        )
        while True:
            async with self._log.database.connect() as connection:
                if not (found := (await connection.scalars(page, values)).all()):
                    return
            values["last"] = found[-1]
            await self.write_all(removal, table, [each for each in found if each not in kept])
            await self._pace.pause()

    def _reached_at(self, row: Row | None) -> Reached:
        return Reached(*((row.cycle, row.seq, row.checksum) if row else (0, 0, 0)), self._name)

    def _progress_at(self, row: Row | None) -> dict[str, Any]:
        return {**self._reached_at(row)._asdict(), "time": row.time if row else None}

    def _values(self, rows: list[Any]) -> dict[str, str]:
        return {"pool": self._log.pool, "rows": msgspec.json.encode(rows).decode()}
