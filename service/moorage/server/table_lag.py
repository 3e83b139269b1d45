"""How far the SQL tables are behind the log."""

import asyncio
import contextlib
import time

from sqlalchemy import text

from moorage.core.model.clock import SECOND_US
from moorage.log.errors import DatabaseError
from moorage.log.store import Log
from moorage.projections.rows import ATTEMPTS_PROGRESS, PROGRESS

LOOK_EVERY_S = 5.0

_OLDEST_MISSING = text(
    "SELECT time_us FROM cycles WHERE pool = :pool AND cycle > (SELECT min(cycle) FROM ("
    + " UNION ALL ".join(
        f"SELECT coalesce(max(cycle), 0) AS cycle FROM {each.name} WHERE pool = :pool"
        for each in (PROGRESS, ATTEMPTS_PROGRESS)
    )
    + ") AS reached) ORDER BY cycle LIMIT 1"
)


class TableLag:
    """It is looked up beside the scrapes, so that a slow database holds up none of them."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._seen_s, self._seen_at = 0.0, time.monotonic()

    @property
    def seconds(self) -> float:
        """The age of the oldest cycle that a table lacks. It also grows if nobody can tell."""
        overdue_s = time.monotonic() - self._seen_at - 2 * LOOK_EVERY_S
        return self._seen_s + max(0, overdue_s)

    async def look(self) -> None:
        async with self._log.database.connect() as connection:
            time_us = await connection.scalar(_OLDEST_MISSING, {"pool": self._log.pool})
        self._seen_s = 0 if time_us is None else max(0, time.time() - time_us / SECOND_US)
        self._seen_at = time.monotonic()

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(LOOK_EVERY_S)
            with contextlib.suppress(DatabaseError):  # the tables' writer reports it
                await self.look()
