"""Connections to Postgres or SQLite, whose failures are one line with no secret in it."""

import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from sqlalchemy import Insert, Update, text
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncConnection

from moorage.log import conninfo
from moorage.log.connection import FAILURES
from moorage.log.errors import DatabaseError, reason_for
from moorage.log.postgres import Postgres
from moorage.log.settings import Host, settings_of
from moorage.log.sqlite import Sqlite
from moorage.wire.errors import MoorageError

_FAILURES = (*FAILURES, SQLAlchemyError, sqlite3.Error)
_GIVE_WAY = text("SET LOCAL idle_in_transaction_session_timeout = '30s'")


class Database:
    """`location` is a connection string of libpq's, a SQLite file's path, or None for memory.

    `host` is the one to use until something fails, if another Database has chosen already.
    """

    def __init__(
        self, location: str | None, *, read_only: bool = False, host: Host | None = None
    ) -> None:
        if location == "":
            raise MoorageError("--db is empty; give a file's path or a postgresql:// URL")
        self.location = location
        self._backend: Postgres | Sqlite
        if location and conninfo.is_conninfo(location):
            settings = settings_of(conninfo.parse(location), read_only)
            self.name = settings.name
            self._backend = Postgres(settings, read_only, host)
        else:
            self.name = location or "memory"
            self._backend = Sqlite(location, read_only)
        self.is_postgres = isinstance(self._backend, Postgres)

    @property
    def host(self) -> Host | None:
        return self._backend.host if isinstance(self._backend, Postgres) else None

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[AsyncConnection]:
        """For reads. Each statement stands alone, at the server's default isolation level."""
        with self._explained():
            async with self._backend.connect() as connection:
                yield connection

    @asynccontextmanager
    async def transaction(self, give_way: bool = False) -> AsyncIterator[AsyncConnection]:
        """For writes that stand or fall together, or that may take long. Read committed.

        With `give_way`, a process that is paused in it does not hold its locks for ever.
        """
        with self._explained():
            async with self._backend.transaction() as connection:
                if give_way and self.is_postgres:
                    await connection.execute(_GIVE_WAY)
                yield connection

    async def change(self, statement: Insert | Update | str, may_wait: bool = False) -> int:
        """Commit one quick write, and return the number of rows. Read committed.

        Postgres commits it unasked, so a process that is paused or cut off holds no lock. With
        `may_wait`, it has as long as a transaction to get past the locks of others.
        """
        with self._explained():
            return await self._backend.change(statement, may_wait)

    def reset_connections(self) -> None:
        """Drop every connection, and choose the host anew: what broke one breaks the others."""
        if isinstance(self._backend, Postgres):
            self._backend.reset_connections()

    async def close(self) -> None:
        await self._backend.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            self.reset_connections()
            cause: BaseException = error
            if isinstance(error, DBAPIError) and error.orig:
                cause = error.orig.__cause__ or error.orig
            advice = "that the server is up, and --db" if self.is_postgres else "the path in --db"
            raise DatabaseError(
                f"cannot use the database {self.name}: {reason_for(cause)}; check {advice}"
            ) from None
