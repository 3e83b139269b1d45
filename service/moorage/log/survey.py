"""Facts about a whole log, at a cost that hardly grows with its length."""

from collections.abc import AsyncIterator
from itertools import pairwise
from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, func, select

from moorage.log.schema import cycles, snapshots
from moorage.log.store import Log

SAMPLES = 100
WINDOW_ROWS = 2000  # a log of up to SAMPLES times this many cycles is measured whole


class StoredBytes(NamedTuple):
    """Of the compressed bodies, without what the database adds."""

    log: int
    is_exact: bool  # of the log
    snapshots: int


async def stored_bytes(log: Log, first: int, last: int) -> StoredBytes:
    """`first` and `last` are the log's cycles."""
    of_snapshots = await _bytes_in(log, snapshots)
    count = last - first + 1
    if count <= SAMPLES * WINDOW_ROWS:
        return StoredBytes(await _bytes_in(log, cycles), True, of_snapshots)
    sampled = 0
    for start in (first + count * n // SAMPLES for n in range(SAMPLES)):
        window = cycles.c.cycle.between(start, start + WINDOW_ROWS - 1)
        sampled += await _bytes_in(log, cycles, window)
    return StoredBytes(sampled * count // (SAMPLES * WINDOW_ROWS), False, of_snapshots)


async def _bytes_in(log: Log, table: Table, *conditions: ColumnElement[bool]) -> int:
    total = select(func.sum(func.length(table.c.body))).where(table.c.pool == log.pool, *conditions)
    async with log.database.connect() as connection:
        return int(await connection.scalar(total) or 0)


async def time_us_after(log: Log, cycle: int) -> int | None:
    """That of the next cycle that the log holds, without fetching its body."""
    later = select(cycles.c.time_us).where(cycles.c.pool == log.pool, cycles.c.cycle > cycle)
    async with log.database.connect() as connection:
        found: int | None = await connection.scalar(later.order_by(cycles.c.cycle).limit(1))
    return found


async def term_starts(log: Log, after: int, through: int) -> AsyncIterator[int]:
    """The cycles whose epoch is not that of the cycle before, newest first.

    Epochs only grow, so there is no such cycle between two that have the same one.
    """
    step = -((after - through) // SAMPLES) or 1
    places = [*range(through, after, -step), after]
    query = select(cycles.c.cycle, cycles.c.epoch).where(
        cycles.c.pool == log.pool, cycles.c.cycle.in_(places)
    )
    async with log.database.connect() as connection:
        epochs = dict((await connection.execute(query)).all())
    for later, earlier in pairwise(places):
        if epochs.get(later) == epochs.get(earlier):
            continue
        if later == earlier + 1:
            yield later
        else:
            async for cycle in term_starts(log, earlier, later):
                yield cycle
