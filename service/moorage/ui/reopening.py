"""Keeping to the log that is at a location, even if it is deleted and another is made there."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from moorage.log.errors import DatabaseError
from moorage.log.lease import status_of
from moorage.log.store import Log, open_log
from moorage.runtime.race import race
from moorage.ui.questions import Questions
from moorage.ui.timeline import POLL_S
from moorage.wire.errors import MoorageError


class CurrentLog:
    def __init__(self, db: str, pool: str) -> None:
        self._db, self._pool = db, pool
        self._questions: Questions | None = None
        self._why_none = ""
        self._file: tuple[int, int] | None = None

    @property
    def questions(self) -> Questions:
        if not self._questions:
            raise MoorageError(self._why_none)
        return self._questions

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with open_log(self._db, self._pool) as log:
            self._questions, self._file = Questions(log), _file_of(log)
            try:
                yield
            finally:
                self._questions, self._why_none = None, "the log has gone; waiting for another"

    async def follow(self) -> None:
        """Until the log that is open is no longer the one at the location."""
        await race(self._watch(self.questions), self.questions.timeline.follow())

    async def follow_the_next(self) -> None:
        """Each log that is made at the location from now on, until cancelled."""
        while True:
            try:
                async with self.opened():
                    await self.follow()
            except MoorageError as error:
                self._why_none = f"the log has gone: {error}"
            await asyncio.sleep(POLL_S)

    async def _watch(self, questions: Questions) -> None:
        log = questions.log
        while _file_of(log) == self._file:
            try:
                status, is_served = await status_of(log), await log.published() is not None
                questions.head = status.head
                questions.leader = (status.leader or "") if is_served else None
            except DatabaseError:  # the timeline says so, and the same log may well come back
                pass
            except MoorageError:
                return
            await asyncio.sleep(POLL_S)


def _file_of(log: Log) -> tuple[int, int] | None:
    """A connection to SQLite goes on reading a file that has been deleted."""
    if log.database.is_postgres:
        return None
    try:
        found = Path(log.database.name).stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino
