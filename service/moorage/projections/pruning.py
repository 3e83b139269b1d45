"""Pruning a log together with its SQL tables."""

import asyncio
import time
from datetime import datetime

from sqlalchemy import text

from moorage.log.lease import status_of
from moorage.log.prune import Pruning, find_cut, prune_at
from moorage.log.store import Log
from moorage.projections.attempts import Attempts
from moorage.projections.pace import LeadersPace, Pace
from moorage.projections.rows import ATTEMPTS, ATTEMPTS_PROGRESS, DECISIONS, Table
from moorage.projections.writer import row_reached
from moorage.wire.errors import MoorageError

WAIT_FOR_LEADER_S = 15.0
_DELETED_AT_ONCE = 2000


async def prune_with_tables(log: Log, before: datetime) -> Pruning:
    cut = await find_cut(log, before)
    if cut.cycle:
        await _secure_attempts(log, cut.cycle)
    done = await prune_at(log, cut)
    # Even if no cycle was dropped, since an earlier pruning may have been interrupted here.
    await drop_pruned_rows(log)
    return done


async def drop_pruned_rows(log: Log) -> None:
    """Drop the decisions and the ended attempts whose cycles have gone, however long ago."""
    oldest = await log.oldest()
    if oldest and oldest.cycle > 1:  # the oldest row of a pruned log is no part of its history
        await drop_rows(log, DECISIONS, through=oldest.seq)
        await drop_rows(log, ATTEMPTS, through=oldest.position, condition="end_event <= :through")


async def _secure_attempts(log: Log, cut: int) -> None:
    """An attempt that spans the cut will have its arrival and its start nowhere but in its row."""
    give_up = time.monotonic() + WAIT_FOR_LEADER_S
    while not (row := await row_reached(log, ATTEMPTS_PROGRESS)) or row.cycle < cut:
        if not (await status_of(log)).leader:
            await Attempts(log, Pace()).fill(cut)
            return
        if time.monotonic() > give_up:
            raise MoorageError(
                "nothing was dropped, because the leader has yet to copy that history to the "
                "attempts table; prune again when `moorage tables` says that it has"
            )
        await asyncio.sleep(0.1)


async def drop_rows(
    log: Log, table: Table, after: int = 0, through: int = 2**63 - 1, condition: str = "true"
) -> None:
    """Those whose keys are in the range, a few at a time."""
    key, values = table.columns[0], {"pool": log.pool, "after": after, "through": through}
    rest = f"FROM {table.name} WHERE pool = :pool AND {key} > :after AND {key} <= :through"
    page = f"SELECT {key} {rest} ORDER BY {key} LIMIT {_DELETED_AT_ONCE}"
    pace = LeadersPace(log.database.is_postgres)
    while True:
        async with log.database.transaction(give_way=True) as connection:
            last = await connection.scalar(text(f"SELECT max({key}) FROM ({page}) AS page"), values)
            if last is None:
                return
            some = text(f"DELETE {rest} AND {key} <= :last AND {condition}")
            await connection.execute(some, values | {"last": last})
        values["after"] = last
        await pace.pause()
