"""One pool's log: opening it and reading it. Cycles are appended through a `Lease`."""

import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Insert, Select, Table, func, insert, select, update
from sqlalchemy.dialects import postgresql, sqlite

from moorage.batching import batched
from moorage.core.model.clock import microseconds
from moorage.log.database import Database
from moorage.log.errors import DamagedLog, Pruned
from moorage.log.migrate import current_revision, migrate
from moorage.log.rows import Row
from moorage.log.schema import cycles, pools, snapshots
from moorage.log.snapshots import Snapshot
from moorage.runtime.pool import check_pool
from moorage.wire.errors import MoorageError

PAGE_ROWS = 256


class Published(NamedTuple):
    """The decisions topic holds at least `seq`; any later decision lies at `offset` or after."""

    seq: int
    offset: int


class Log:
    def __init__(self, database: Database, pool: str, log_id: str) -> None:
        self.database = database
        self.pool = pool
        self.id = log_id

    async def head(self) -> Row | None:
        """The newest row, or None if the log is empty."""
        return await self._one(self._select().order_by(cycles.c.cycle.desc()))

    async def oldest(self) -> Row | None:
        """Cycle 1 or, in a pruned log, the cycle of the oldest snapshot.

        While pruning is under way there are earlier rows, from which no state can be built.
        """
        row = await self._one(self._select().order_by(cycles.c.cycle))
        if not row or row.cycle == 1:
            return row
        start = select(func.min(snapshots.c.cycle)).where(
            snapshots.c.pool == self.pool, snapshots.c.cycle >= row.cycle
        )
        from_start = self._select().where(cycles.c.cycle >= start.scalar_subquery())
        return await self._one(from_start.order_by(cycles.c.cycle)) or row

    async def row(self, cycle: int) -> Row | None:
        return await self._one(self._select().where(cycles.c.cycle == cycle))

    async def rows(self, after: int = 0, through: int | None = None) -> AsyncIterator[Row]:
        """Every row in the range, by default up to the present head. Holds no lock meanwhile."""
        if through is None:
            through = head.cycle if (head := await self.head()) else 0
        while after < through:
            last = min(through, after + PAGE_ROWS)
            page = self._select().where(cycles.c.cycle.between(after + 1, last))
            async with self.database.connect() as connection:
                found = {values[0]: Row(*values) for values in await connection.execute(page)}
            for cycle in range(after + 1, last + 1):
                if cycle not in found:
                    raise await self._missing(cycle)
                yield found[cycle]
            after = last

    async def cycle_of(self, seq: int) -> int:
        """The cycle that made decision `seq`: the oldest if it was pruned, head + 1 if none has."""
        return await self._first_where(cycles.c.seq >= seq)

    async def cycle_with(self, position: int) -> int:
        """The cycle that took the input at `position`; the ends are as for `cycle_of`."""
        return await self._first_where(cycles.c.position >= position)

    async def cycle_at(self, time: datetime) -> int:
        """The last cycle at or before `time`; the one before the oldest if all are later."""
        return await self._first_where(cycles.c.time_us > microseconds(time)) - 1

    async def first_cycle_of_epoch(self, epoch: int) -> int:
        """The cycle with which that leader took over; the ends are as for `cycle_of`."""
        return await self._first_where(cycles.c.epoch >= epoch)

    async def snapshot(self, at_most: int) -> Snapshot | None:
        """The newest snapshot at or before a cycle."""
        query = (
            select(snapshots.c.cycle, snapshots.c.checksum, snapshots.c.body)
            .where(snapshots.c.pool == self.pool, snapshots.c.cycle <= at_most)
            .order_by(snapshots.c.cycle.desc())
        )
        return Snapshot(*values) if (values := await self._first(query)) else None

    async def snapshot_cycles(self) -> list[int]:
        query = select(snapshots.c.cycle).where(snapshots.c.pool == self.pool)
        async with self.database.connect() as connection:
            return sorted(await connection.scalars(query))

    async def save_snapshot(self, snapshot: Snapshot) -> None:
        """Its cycle must be committed already. Replaces a damaged snapshot of the same cycle."""
        statement = _upsert(self.database, snapshots).values(pool=self.pool, **asdict(snapshot))
        fresh = {"checksum": statement.excluded.checksum, "body": statement.excluded.body}
        async with self.database.transaction(give_way=True) as connection:
            await connection.execute(
                statement.on_conflict_do_update(index_elements=["pool", "cycle"], set_=fresh)
            )

    async def published(self) -> Published | None:
        """None if the log has never been served."""
        columns = select(pools.c.published_seq, pools.c.published_offset)
        values = await self._first(columns.where(pools.c.pool == self.pool))
        return Published(*values) if values and values[0] is not None else None

    async def fill(self, snapshot: Snapshot | None, rows: Iterable[Row]) -> int:
        """Copy a log into this empty one, all or nothing, and return its last cycle.

        The rows start at cycle 1, or at the snapshot's own cycle.
        """
        mine = pools.c.pool == self.pool
        head, epoch = snapshot.cycle - 1 if snapshot else 0, 0
        async with self.database.transaction() as connection:
            fence = update(pools).where(mine, pools.c.head == 0).values(epoch=pools.c.epoch + 1)
            if not (await connection.execute(fence)).rowcount:
                raise MoorageError(
                    f"{self.database.name} already has a log for pool {self.pool}; "
                    "choose another --db or --pool"
                )
            for page in batched(rows, PAGE_ROWS):
                for row in page:
                    head, epoch = head + 1, max(epoch, row.epoch)
                    row.verify()
                    if row.cycle != head:
                        raise DamagedLog(head, "is missing")
                await connection.execute(insert(cycles), self.values(page))
            if snapshot:
                if head < snapshot.cycle:
                    raise DamagedLog(snapshot.cycle, "is missing")
                await connection.execute(insert(snapshots), self.values([snapshot]))
            # No later leader repeats an epoch of these rows, so its first cycle can be found.
            reached = update(pools).where(mine).values(head=head, epoch=pools.c.epoch + epoch)
            await connection.execute(reached)
        return head

    def values(self, rows: Iterable[Row | Snapshot]) -> list[dict[str, Any]]:
        return [{"pool": self.pool, **asdict(row)} for row in rows]

    async def _first_where(self, reached: ColumnElement[bool]) -> int:
        """Bisects on the key: seq and time only grow, so they need no index of their own."""
        mine = cycles.c.pool == self.pool
        async with self.database.connect() as connection:
            low: int = await connection.scalar(select(func.min(cycles.c.cycle)).where(mine)) or 1
            high: int = await connection.scalar(select(func.max(cycles.c.cycle)).where(mine)) or 0
            while low <= high:
                middle = (low + high) // 2
                if await connection.scalar(select(reached).where(mine, cycles.c.cycle == middle)):
                    high = middle - 1
                else:
                    low = middle + 1
        return low

    async def _missing(self, cycle: int) -> MoorageError:
        oldest = await self.oldest()
        if oldest and cycle < oldest.cycle:
            return pruned(oldest)
        return DamagedLog(cycle, "is missing")

    def _select(self) -> "Select[*tuple[Any, ...]]":
        columns = (cycles.c[name] for name in Row.__struct_fields__)
        return select(*columns).where(cycles.c.pool == self.pool)

    async def _one(self, query: "Select[*tuple[Any, ...]]") -> Row | None:
        return Row(*values) if (values := await self._first(query)) else None

    async def _first(self, query: Any) -> Any:
        async with self.database.connect() as connection:
            return (await connection.execute(query.limit(1))).first()


def pruned(oldest: Row) -> Pruned:
    return Pruned(
        f"the log holds no history before seq {oldest.seq} at {oldest.time:%Y-%m-%dT%H:%M:%SZ}; "
        "ask about a later moment"
    )


@asynccontextmanager
async def open_log(
    location: str | None, pool: str, mode: Literal["read", "write", "create"] = "read"
) -> AsyncIterator[Log]:
    """`read` changes nothing; `write` updates the tables; `create` also starts a missing log."""
    check_pool(pool)
    database = Database(location, read_only=mode == "read")
    try:
        if mode != "create":
            await _require_tables(database)
        if mode != "read":
            await migrate(database)
        log_ids = await _log_ids(database)
        if mode == "create" and pool not in log_ids:
            await database.change(_new_pool(database, pool))
            log_ids = await _log_ids(database)
        yield _log_of(database, pool, log_ids)
    finally:
        await database.close()


@asynccontextmanager
async def read_logs(location: str, pool: str | None) -> AsyncIterator[list[Log]]:
    """The log of one pool, or of every pool by name. It changes nothing."""
    database = Database(location, read_only=True)
    try:
        await _require_tables(database)
        log_ids = await _log_ids(database)
        names = sorted(log_ids) if pool is None else [check_pool(pool)]
        yield [_log_of(database, name, log_ids) for name in names]
    finally:
        await database.close()


def _log_of(database: Database, pool: str, log_ids: dict[str, str]) -> Log:
    if pool not in log_ids:
        known = ", ".join(sorted(log_ids)) or "none"
        raise MoorageError(f"{database.name} has no pool {pool}; give --pool (it has: {known})")
    return Log(database, pool, log_ids[pool])


async def _log_ids(database: Database) -> dict[str, str]:
    async with database.connect() as connection:
        return dict((await connection.execute(select(pools.c.pool, pools.c.log_id))).all())


async def _require_tables(database: Database) -> None:
    exists = database.is_postgres or Path(database.name).exists()  # connecting would create it
    if not exists or not await current_revision(database):
        raise MoorageError(
            f"there is no log in {database.name}; check --db, or make one with `moorage run --db`"
        )


def _upsert(database: Database, table: Table) -> postgresql.Insert | sqlite.Insert:
    return postgresql.insert(table) if database.is_postgres else sqlite.insert(table)


def _new_pool(database: Database, pool: str) -> Insert:
    row = _upsert(database, pools).values(
        pool=pool, log_id=uuid.uuid4().hex[:16], head=0, epoch=0, holder="", lease_until_ms=0
    )
    return row.on_conflict_do_nothing()
