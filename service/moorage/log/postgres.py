"""A pool of connections to Postgres. They all lead to one host, and are given up together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from sqlalchemy import ClauseElement, event
from sqlalchemy.exc import DisconnectionError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from moorage.log.connection import LONGEST_S, Connection
from moorage.log.hosts import choose, reconnect
from moorage.log.settings import Host, Settings

# How long a live server may work on one statement. A primary that has lost its synchronous
# replica never ends a commit, and by then the lease has run out.
LONGEST_CHANGE_S = 4
LONGEST_IN_TRANSACTION_S = 3600

_LAST_CANCEL_S = 0.1


class Postgres:
    def __init__(self, settings: Settings, read_only: bool, host: Host | None) -> None:
        self.host = host  # None until one is chosen, and again after a failure
        self._settings = settings
        self._opening = asyncio.Lock()
        self._open: set[Connection] = set()
        self._fit: set[Connection] = set()  # opened since the last failure
        self._idle: set[Connection] = set()
        # The level is named in each BEGIN. A pooler would refuse or lose a setting of the session.
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            isolation_level="READ COMMITTED",
            hide_parameters=True,
        )
        self._autocommit = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        # A replica refuses every statement that is left to a default of serializable.
        self._reading = self._engine if read_only else self._autocommit
        event.listen(self._engine.sync_engine, "checkout", self._check_out)
        event.listen(self._engine.sync_engine, "checkin", self._check_in)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[AsyncConnection]:
        async with self._begin(self._reading, LONGEST_S) as (connection, _):
            yield connection

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        async with self._begin(self._engine, LONGEST_IN_TRANSACTION_S) as (connection, _):
            yield connection

    async def change(self, statement: ClauseElement | str, may_wait: bool) -> int:
        longest_s = LONGEST_IN_TRANSACTION_S if may_wait else LONGEST_CHANGE_S
        async with self._begin(self._autocommit, longest_s) as (connection, driver):
            # A message that also sets the isolation level can carry no parameters.
            if not isinstance(statement, str):
                inline = {"literal_binds": True}
                statement = str(statement.compile(connection.sync_engine, compile_kwargs=inline))
            return await driver.count(statement)

    def reset_connections(self) -> None:
        """A connection that is in use finishes its work first, or fails by itself."""
        self.host = None
        self._fit.clear()
        while self._idle:
            self._idle.pop().drop()

    async def close(self) -> None:
        try:
            await self._engine.dispose()
            if cancelling := [each.closing for each in self._open if each.closing]:
                await asyncio.wait(cancelling, timeout=_LAST_CANCEL_S)
        finally:
            for connection in self._open:
                connection.terminate()

    @asynccontextmanager
    async def _begin(
        self, engine: AsyncEngine, longest_s: float
    ) -> AsyncIterator[tuple[AsyncConnection, Connection]]:
        async with engine.begin() as connection:
            driver: Any = (await connection.get_raw_connection()).driver_connection
            driver.longest_s = longest_s
            try:
                yield connection, driver
            except asyncio.CancelledError:
                await connection.invalidate()  # a rollback would wait for the server
                raise

    async def _connect(self) -> Connection:
        async with self._opening:
            if host := self.host:
                connection = await reconnect(self._settings, host)
            else:
                host, connection = await choose(self._settings)
            self.host = host
        gone = {each for each in self._open if each.is_closed()}
        for group in (self._open, self._fit, self._idle):
            group -= gone
        self._open.add(connection)
        self._fit.add(connection)
        return connection

    def _check_out(self, adapted: Any, *_: Any) -> None:
        self._idle.discard(adapted.driver_connection)
        if adapted.driver_connection.is_closed():
            raise DisconnectionError  # the pool opens another

    def _check_in(self, adapted: Any, *_: Any) -> None:
        if adapted is None:
            return
        if adapted.driver_connection in self._fit:
            self._idle.add(adapted.driver_connection)
        else:
            adapted.driver_connection.drop()
