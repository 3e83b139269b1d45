"""A pool of connections to a SQLite file, or one connection to a database in memory."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, AsyncAdaptedQueuePool, Executable, event, text
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

BUSY_TIMEOUT_S = 60


class Sqlite:
    def __init__(self, path: str | None, read_only: bool) -> None:
        self._engine = engine = create_async_engine(
            URL.create("sqlite+aiosqlite", database=str(Path(path).absolute()) if path else None),
            connect_args={"timeout": BUSY_TIMEOUT_S},
            hide_parameters=True,
            poolclass=AsyncAdaptedQueuePool,
            pool_size=5 if path else 1,  # in memory, each connection would be its own database
            max_overflow=10 if path else 0,
        )
        pragmas = ["query_only=ON"] if read_only else ["journal_mode=WAL", "synchronous=FULL"]

        @event.listens_for(engine.sync_engine, "do_connect")
        def try_path(*_: Any) -> None:
            # After a failure of its own, aiosqlite leaves a thread that prints a traceback at exit.
            sqlite3.connect(engine.url.database or ":memory:").close()

        @event.listens_for(engine.sync_engine, "connect")
        def configure(connection: Any, _: Any) -> None:
            cursor = connection.cursor()
            for pragma in pragmas:
                cursor.execute(f"PRAGMA {pragma}")
            cursor.close()

    def connect(self) -> AbstractAsyncContextManager[AsyncConnection]:
        return self._engine.begin()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        async with self._engine.begin() as connection:
            # sqlite3 would begin late, and not at all for DDL.
            await connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    async def change(self, statement: Executable | str, may_wait: bool) -> int:
        statement = text(statement) if isinstance(statement, str) else statement
        async with self._engine.begin() as connection:
            return (await connection.execute(statement)).rowcount

    async def close(self) -> None:
        await self._engine.dispose()
