"""Retention: replacing old cycles with one snapshot."""

import asyncio
import time
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Table, delete, func, select

from moorage.log.replica import load
from moorage.log.schema import cycles, snapshots
from moorage.log.snapshots import Snapshot
from moorage.log.store import Log
from moorage.wire.errors import MoorageError

DELETE_ROWS = 1000  # a statement's worth; on SQLite the leader waits for it


class Cut(NamedTuple):
    cycle: int | None  # the oldest to keep; None if there is nothing to drop
    held_back: bool  # older history stays because its decisions are not published yet


class Pruning(NamedTuple):
    dropped_cycles: int
    held_back: bool


async def find_cut(log: Log, before: datetime) -> Cut:
    """Where `prune` would cut. It takes a few small reads."""
    wanted = base = await log.cycle_at(before)
    if published := await log.published():
        base = min(base, await log.cycle_of(published.seq + 1) - 1)
    # These two differ after an interrupted pruning, whose rest is still to be dropped.
    oldest, first = await log.oldest(), await _first_cycle(log, cycles)
    drops = oldest and first and first < base and oldest.cycle <= base
    return Cut(base if drops else None, base < wanted)


async def prune(log: Log, before: datetime) -> Pruning:
    """Drop the history up to `before`. Safe beside a leader, and safe to interrupt."""
    return await prune_at(log, await find_cut(log, before))


async def prune_at(log: Log, cut: Cut) -> Pruning:
    base, held_back = cut
    if base is None:
        return Pruning(0, held_back)
    await _save_readable_snapshot(log, base)
    await _delete_before(log, snapshots, base, at_once=1)  # each may have megabytes
    return Pruning(await _delete_before(log, cycles, base, at_once=DELETE_ROWS), held_back)


async def _save_readable_snapshot(log: Log, cycle: int) -> None:
    """It is about to be the only copy of the history before it."""
    replica = await load(log, cycle)
    snapshot = Snapshot.of(cycle, replica.engine)
    replica.free()
    snapshot.restore()
    await log.save_snapshot(snapshot)
    if await log.snapshot(cycle) != snapshot:
        raise MoorageError(
            f"the snapshot of cycle {cycle} is not in {log.database.name} as it was saved, so "
            "nothing was dropped; prune again"
        )


async def _delete_before(log: Log, table: Table, cycle: int, at_once: int) -> int:
    """Oldest first. Returns the number of rows."""
    deleted, start = 0, await _first_cycle(log, table)
    while start and start < cycle:
        began, end = time.perf_counter(), min(cycle, start + at_once)
        some = delete(table).where(table.c.pool == log.pool, table.c.cycle.between(start, end - 1))
        async with log.database.transaction(give_way=True) as connection:
            deleted += (await connection.execute(some)).rowcount
        if not log.database.is_postgres:
            # SQLite has no queue for its one writer: a leader gets in only while the lock is free.
            await asyncio.sleep(time.perf_counter() - began)
        start = await _first_cycle(log, table, at_least=end)
    return deleted


async def _first_cycle(log: Log, table: Table, at_least: int = 0) -> int | None:
    wanted = (table.c.pool == log.pool) & (table.c.cycle >= at_least)
    async with log.database.connect() as connection:
        first: int | None = await connection.scalar(select(func.min(table.c.cycle)).where(wanted))
    return first
