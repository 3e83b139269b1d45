"""Connections to Postgres or SQLite, whose failures are one line with no secret in it."""

import re
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import asyncpg
from sqlalchemy import URL, AsyncAdaptedQueuePool, event
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from moorage.environment import secret
from moorage.log.errors import DatabaseError
from moorage.wire.errors import MoorageError

CONNECT_TIMEOUT_S = 5
STATEMENT_TIMEOUT_S = 60

_POSTGRES_URL = re.compile(
    r"postgres(?:ql)?(?:\+asyncpg)?://(?P<rest>(?:[^@/?#]*@)?(?P<place>[^@?#]*)(?:\?[^@#]*)?)"
)
_FAILURES = (
    OSError,
    SQLAlchemyError,
    sqlite3.Error,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)


class Database:
    """`location` is a postgresql:// URL, the path of a SQLite file, or None for memory."""

    def __init__(
        self,
        location: str | None,
        *,
        read_only: bool = False,
        timeout_s: float = STATEMENT_TIMEOUT_S,
    ) -> None:
        self.location = location
        self.is_postgres = bool(location and ("://" in location or "password=" in location))
        if location and self.is_postgres:
            url = _POSTGRES_URL.fullmatch(location)
            if not url:
                raise MoorageError(
                    "--db is neither a file's path nor postgresql://USER:PASSWORD@HOST:PORT/NAME; "
                    "in a URL, percent-encode any @ / ? or # of the user and password"
                )
            self.name = f"postgresql://{url['place']}"
            self._engine = _postgres(f"postgresql://{url['rest']}", timeout_s)
            self._autocommit = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        else:
            if location == "":
                raise MoorageError("--db is empty; give a file's path or a postgresql:// URL")
            self.name = location or "memory"
            self._engine = self._autocommit = _sqlite(location, read_only)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[AsyncConnection]:
        """For reads and for writes of one statement.

        Postgres commits each statement by itself, so a process that is paused holds no lock.
        """
        try:
            async with self._autocommit.begin() as connection:
                yield connection
        except _FAILURES as error:
            raise self._explain(error) from None

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        """For writes that stand or fall together."""
        try:
            async with self._engine.begin() as connection:
                if not self.is_postgres:  # sqlite3 would begin late, and not at all for DDL
                    await connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        except _FAILURES as error:
            raise self._explain(error) from None

    async def close(self) -> None:
        await self._engine.dispose()

    def _explain(self, error: BaseException) -> DatabaseError:
        if isinstance(error, DBAPIError) and error.orig:
            error = error.orig.__cause__ or error.orig
        reason = str(error).partition("\n")[0] or "no answer in time"
        advice = "that the server is up, and --db" if self.is_postgres else "the path in --db"
        return DatabaseError(f"cannot use the database {self.name}: {reason}; check {advice}")


def _postgres(url: str, timeout_s: float) -> AsyncEngine:
    password = secret("MOORAGE_DB_PASSWORD")

    # asyncpg reads the URL itself, so sslmode, sslrootcert and PG* mean what they do to psql.
    async def connect() -> Any:
        try:
            return await asyncpg.connect(
                url,
                password=password,
                timeout=CONNECT_TIMEOUT_S,
                command_timeout=timeout_s,
            )
        except OSError:
            raise  # a refused certificate is a ValueError too, and its text is safe
        except (ValueError, OverflowError):
            # The text may quote any part of the URL.
            raise MoorageError(
                "--db has a port or an option that Postgres cannot use; check it, and that the "
                "files named by sslrootcert, sslcert and sslkey exist"
            ) from None

    return create_async_engine("postgresql+asyncpg://", async_creator=connect, hide_parameters=True)


def _sqlite(path: str | None, read_only: bool) -> AsyncEngine:
    engine = create_async_engine(
        URL.create("sqlite+aiosqlite", database=str(Path(path).absolute()) if path else None),
        connect_args={"timeout": STATEMENT_TIMEOUT_S},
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

    return engine
