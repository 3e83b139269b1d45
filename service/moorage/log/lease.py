"""The right to append to a pool's log.

The lease's time only decides when another process may take over. Safety comes from the epoch:
taking the lease raises it, and every write is an UPDATE of the pool's row that names the epoch.
"""

import asyncio
import contextlib
import os
import socket
import threading
import time
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Update,
    delete,
    insert,
    literal_column,
    select,
    update,
)

from moorage.log.append import append_statement
from moorage.log.database import Database
from moorage.log.errors import DatabaseError, LostLease
from moorage.log.rows import Row
from moorage.log.schema import cycles, pools, snapshots
from moorage.log.store import Log, Published
from moorage.wire.errors import MoorageError

LEASE_MS = 3000
RENEW_EVERY_S = 0.5
RELEASE_WITHIN_S = 1.5
LONGEST_STALL_S = 120  # an event loop that is stuck for longer loses its lease


class Lease:
    def __init__(self, log: Log, epoch: int, holder: str) -> None:
        self.log = log
        self.epoch = epoch
        self.holder = holder

    @classmethod
    async def acquire(cls, log: Log) -> "Lease | None":
        """None while another holds it. Read the log's tail only after this."""
        now = _now_ms(log.database)
        # A restored database repeats epochs, so the holder's name is unique too.
        holder = f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex[:8]}"
        take = (
            update(pools)
            .where(pools.c.pool == log.pool, pools.c.log_id == log.id, pools.c.lease_until_ms < now)
            .values(epoch=pools.c.epoch + 1, holder=holder, lease_until_ms=now + LEASE_MS)
        )
        if not await log.database.change(take):
            return None
        taken = select(pools.c.epoch).where(pools.c.pool == log.pool, pools.c.holder == holder)
        async with log.database.connect() as connection:
            epoch = await connection.scalar(taken)
        return None if epoch is None else cls(log, epoch, holder)

    async def append(self, rows: Sequence[Row]) -> None:
        """Commit all of the rows or none. After an error, only the log can say which."""
        database = self.log.database
        if database.is_postgres:
            append = append_statement(self.log.pool, self.epoch, self.holder, rows)
            self._check(await database.change(append))
        else:
            fence = self._fenced(head=rows[-1].cycle).where(pools.c.head == rows[0].cycle - 1)
            async with database.transaction() as connection:
                self._check((await connection.execute(fence)).rowcount)
                await connection.execute(insert(cycles), self.log.values(rows))

    async def note_published(self, published: Published) -> None:
        await self._set(published_seq=published.seq, published_offset=published.offset)

    async def discard_from(self, cycle: int) -> None:
        """Cut off the log's end: the last resort after damage."""
        async with self.log.database.transaction() as connection:
            self._check((await connection.execute(self._fenced(head=cycle - 1))).rowcount)
            for table in (cycles, snapshots):
                mine = table.c.pool == self.log.pool
                await connection.execute(delete(table).where(mine, table.c.cycle >= cycle))

    async def renew(self) -> None:
        await self._set(lease_until_ms=_now_ms(self.log.database) + LEASE_MS)

    async def release(self) -> None:
        with contextlib.suppress(DatabaseError, LostLease, TimeoutError):  # then it runs out
            async with asyncio.timeout(RELEASE_WITHIN_S):
                await self._set(holder="", lease_until_ms=0)

    async def keep(self) -> None:
        """Renew until cancelled; raises as soon as the lease is lost or in doubt.

        A thread does the renewing, because the event loop can be busy for longer than the lease:
        `run` makes its cycles there, and in `serve` it competes with the core for the interpreter.
        """
        if self.log.database.location is None:
            await asyncio.Event().wait()  # nobody else can reach a log in memory
        self._loop_seen = time.monotonic()
        stop = threading.Event()
        renewing = asyncio.get_running_loop().run_in_executor(
            None, lambda: asyncio.run(self._renew_until(stop))
        )
        try:
            while not renewing.done():
                self._loop_seen = time.monotonic()
                await asyncio.wait([renewing], timeout=1)
            renewing.result()
        except DatabaseError:
            self.log.database.reset_connections()
            raise
        finally:
            stop.set()
            renewing.cancel()

    async def _renew_until(self, stop: threading.Event) -> None:
        # Connections belong to one event loop.
        database = Database(self.log.database.location, host=self.log.database.host)
        twin = Lease(Log(database, self.log.pool, self.log.id), self.epoch, self.holder)
        try:
            while not stop.wait(RENEW_EVERY_S):
                if time.monotonic() - self._loop_seen < LONGEST_STALL_S:
                    await twin.renew()
        finally:
            await database.close()

    async def _set(self, **values: Any) -> None:
        self._check(await self.log.database.change(self._fenced(**values)))

    def _fenced(self, **values: Any) -> Update:
        mine = (pools.c.epoch == self.epoch) & (pools.c.holder == self.holder)
        return update(pools).where(pools.c.pool == self.log.pool, mine).values(**values)

    def _check(self, rows_changed: int) -> None:
        if not rows_changed:
            raise LostLease(f"another process has taken over pool {self.log.pool}")


class Status(NamedTuple):
    head: int
    leader: str | None  # host:pid:token


class LeaseRecord(NamedTuple):
    head: int
    holder: str  # empty once it is given up
    epoch: int
    until_ms: int
    is_live: bool


async def status_of(log: Log) -> Status:
    lease = await lease_record(log)
    return Status(lease.head, lease.holder if lease.is_live else None)


async def lease_record(log: Log) -> LeaseRecord:
    live = pools.c.lease_until_ms >= _now_ms(log.database)
    columns = select(pools.c.head, pools.c.holder, pools.c.epoch, pools.c.lease_until_ms, live)
    mine = (pools.c.pool == log.pool) & (pools.c.log_id == log.id)
    async with log.database.connect() as connection:
        values = (await connection.execute(columns.where(mine))).first()
    if not values:
        raise MoorageError(
            f"{log.database.name} no longer holds this log of pool {log.pool}; "
            "start again to open the one that is there now"
        )
    return LeaseRecord(*values)


def _now_ms(database: Database) -> ColumnElement[int]:
    if database.is_postgres:
        now = "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)"
    else:
        now = "CAST((julianday('now') - 2440587.5) * 86400000 AS integer)"
    return literal_column(now, BigInteger)
