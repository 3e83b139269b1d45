"""Retention: replacing old cycles with one snapshot."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import delete

from moorage.log.replica import load
from moorage.log.schema import cycles, snapshots
from moorage.log.snapshots import Snapshot
from moorage.log.store import Log

DELETE_ROWS = 10_000  # a statement's worth; on SQLite the leader waits for it


class Pruning(NamedTuple):
    dropped_cycles: int
    held_back: bool  # older history stays because its decisions are not published yet


async def prune(log: Log, before: datetime) -> Pruning:
    """Drop the history up to `before`. Safe beside a leader, and safe to interrupt."""
    wanted = base = await log.cycle_at(before)
    if published := await log.published():
        base = min(base, await log.cycle_of(published.seq + 1) - 1)
    oldest = await log.oldest()
    if not oldest or base <= oldest.cycle:
        return Pruning(0, base < wanted)

    snapshot = Snapshot.of(base, (await load(log, base)).engine)
    snapshot.restore()  # it is about to be the only copy of that history
    await log.save_snapshot(snapshot)

    async with log.database.transaction(give_way=True) as connection:
        older = (snapshots.c.pool == log.pool) & (snapshots.c.cycle < base)
        await connection.execute(delete(snapshots).where(older))
    for start in range(oldest.cycle, base, DELETE_ROWS):
        span = cycles.c.cycle.between(start, min(base, start + DELETE_ROWS) - 1)
        async with log.database.transaction(give_way=True) as connection:
            await connection.execute(delete(cycles).where(cycles.c.pool == log.pool, span))
    return Pruning(base - oldest.cycle, base < wanted)
