"""How far the SQL tables are behind the log."""

import asyncio
import contextlib
import time

from moorage.core.model.clock import SECOND_US
from moorage.log.errors import DatabaseError
from moorage.log.store import Log
from moorage.log.survey import time_us_after
from moorage.projections.writer import reached_by_all

LOOK_EVERY_S = 5.0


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
        cycle, _ = await reached_by_all(self._log)
        time_us = await time_us_after(self._log, cycle)
        self._seen_s = 0 if time_us is None else max(0, time.time() - time_us / SECOND_US)
        self._seen_at = time.monotonic()

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(LOOK_EVERY_S)
            with contextlib.suppress(DatabaseError):  # the tables' writer reports it
                await self.look()
