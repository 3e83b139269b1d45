"""An asyncpg connection on which no wait is unbounded, and which leaves nothing in its session.

A statement may take long while bytes move, or while a second connection sees the server at work
on it. After a timeout or a cancellation the connection is closed, and nobody waits for that.

Statements are unnamed and are parsed again with each execution, so a pooler may send every
transaction to another server connection.
"""

import asyncio
import contextlib
import fcntl
import socket
import sys
import termios
import uuid
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

import asyncpg

from moorage.log.settings import Host, Settings
from moorage.log.watchdog import PROBE_AFTER_S, SILENCE_S, Watchdog
from moorage.wire.errors import MoorageError

LONGEST_S = 60
CANCEL_WITHIN_S = 2
# What was sent can lie unseen in a proxy's buffers, so it is given the time to pass a slow link.
SLOWEST_BYTES_PER_S = 250_000

FAILURES = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
T = TypeVar("T")


class Connection(asyncpg.Connection):  # type: ignore[misc]
    def __init__(self, protocol: Any, transport: asyncio.Transport, *arguments: Any) -> None:
        super().__init__(protocol, transport, *arguments)
        self.longest_s: float = LONGEST_S  # for a statement that the server is working on
        self.open_probe: Callable[[], Awaitable[Connection]] | None = None
        self.closing: asyncio.Task[None] | None = None
        self.socket = transport.get_extra_info("socket")
        # Behind a pooler, only its text tells which of the server's statements is ours.
        self._tag = f"/* {uuid.uuid4().hex[:16]} */ "
        self._meter = _Meter(protocol)
        transport.set_protocol(self._meter)

    async def count(self, statement: str) -> int:
        """Run a transaction that is one message, and return the rows that it found or changed.

        The server has all of it or none, so a client that stops half way holds no lock.
        """
        status = await self.execute(f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; {statement}")
        return int(status.rpartition(" ")[2])

    async def execute(self, query: str) -> str:
        execute = super().execute
        status: str = await self.watched(lambda: execute(self._tag + query), len(query))
        return status

    async def prepare(self, query: str, name: str | None = None) -> "_Statement":
        prepare = super().prepare
        return _Statement(self, await self.watched(lambda: prepare(self._tag + query, name="")))

    async def executemany(self, command: str, rows: list[Iterable[object]]) -> None:
        # asyncpg swallows a cancellation that comes while it sends, and waits for the answer.
        sending = asyncio.create_task(super().executemany(self._tag + command, rows))
        sending.add_done_callback(lambda _: sending.cancelled() or sending.exception())
        try:
            await self.watched(lambda: asyncio.shield(sending), sum(map(_size, rows)))
        finally:
            sending.cancel()

    async def close(self, timeout: float | None = None) -> None:
        self.drop()

    def drop(self) -> None:
        """Close without waiting for the server."""
        if not self.closing:
            self.terminate()

    async def watched(self, operation: Callable[[], Awaitable[T]], size: int = 0) -> T:
        if self.closing or self.is_closed():
            raise ConnectionError("the connection was closed")
        grace_s = size / SLOWEST_BYTES_PER_S
        watchdog = Watchdog(
            self.longest_s, SILENCE_S, grace_s=grace_s, traffic=self._traffic, probe=self._probe
        )
        try:
            async with watchdog.watch():
                return await operation()
        except (TimeoutError, asyncio.CancelledError):
            self.closing = asyncio.create_task(self._cancel_and_close())
            raise

    async def _cancel_and_close(self) -> None:
        """Uncancelled, statements that wait for a lock would use up the server's connections.

        The answer is never read: a commit that is cancelled while it waits for a synchronous
        replica reports success.
        """
        with contextlib.suppress(*FAILURES):
            await super().close(timeout=CANCEL_WITHIN_S)

    def _traffic(self) -> object:
        return self._meter.received, _unacknowledged(self.socket)

    async def _probe(self, watchdog: Watchdog) -> None:
        if not self.open_probe or self.is_closed():
            return
        at_work = (
            f"SELECT FROM pg_stat_activity WHERE query LIKE '{self._tag}%' "
            "AND wait_event_type IS DISTINCT FROM 'Client'"
        )
        # A transaction may itself hold the last connection that the server or a pooler can give.
        may_be_in_the_way = self.is_in_transaction()
        try:
            probe = await self.open_probe()
        except (*FAILURES, MoorageError) as error:
            watchdog.in_doubt = may_be_in_the_way and isinstance(error, asyncpg.PostgresError)
            return
        watchdog.in_doubt = may_be_in_the_way
        with contextlib.suppress(*FAILURES):
            try:
                while True:
                    if await probe.count(at_work):
                        watchdog.working()
                    watchdog.in_doubt = False
                    await asyncio.sleep(PROBE_AFTER_S)
            finally:
                probe.drop()


async def connect(settings: Settings, host: Host) -> Connection:
    # Cancelled early in its handshake, asyncpg logs an error. So it may finish, to no purpose.
    opening = asyncio.create_task(_connect(settings, host))
    try:
        return await asyncio.shield(opening)
    except asyncio.CancelledError:
        opening.add_done_callback(_discard)
        raise


def _discard(opening: asyncio.Task[Connection]) -> None:
    if not opening.cancelled() and not opening.exception():
        opening.result().drop()


async def _connect(settings: Settings, host: Host) -> Connection:
    limit_s = settings.connect_timeout_s
    try:
        # A handshake takes many turns of the event loop, and a leader may run a cycle in each.
        async with Watchdog(limit_s, limit_s, turns=5).watch():
            connection: Connection = await asyncpg.connect(
                settings.dsn,
                host=host.name or None,
                port=host.port,
                password=settings.password,
                timeout=None,
                connection_class=Connection,
                statement_cache_size=0,
                target_session_attrs="any",  # asyncpg would believe what a pooler has cached
            )
    except OSError:
        raise  # a refused certificate is a ValueError too, and its text is safe
    except ValueError:
        # The text may quote any parameter.
        raise MoorageError(
            "--db has a host or an option that Postgres cannot use; check it, and that the "
            "files named by sslrootcert, sslcert and sslkey exist"
        ) from None
    try:
        if connection.socket.family in (socket.AF_INET, socket.AF_INET6):
            for option in settings.socket_options:
                connection.socket.setsockopt(*option)
    except OSError as error:
        connection.drop()
        raise OSError(f"cannot set keepalives or tcp_user_timeout: {error.strerror}") from None
    return connection


class _Statement:
    """As much of a prepared statement as SQLAlchemy uses."""

    def __init__(self, connection: Connection, prepared: Any) -> None:
        self._connection, self._prepared = connection, prepared
        self.get_attributes, self.get_statusmsg = prepared.get_attributes, prepared.get_statusmsg

    async def fetch(self, *values: object) -> Any:
        return await self._connection.watched(lambda: self._prepared.fetch(*values), _size(values))


class _Meter(asyncio.Protocol):
    """Counts the bytes on their way to asyncpg."""

    def __init__(self, inner: asyncio.Protocol) -> None:
        self._inner = inner
        self.received = 0

    def data_received(self, data: bytes) -> None:
        self.received += len(data)
        self._inner.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._inner.connection_lost(exc)

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()


def _size(values: Iterable[object]) -> int:
    return sum(len(value) for value in values if isinstance(value, str | bytes))


def _unacknowledged(sock: socket.socket) -> bytes | None:
    """The length of the kernel's queue for sending, which keeps changing during an upload."""
    if sys.platform == "linux":  # macOS has this request for terminals only
        with contextlib.suppress(OSError, ValueError):  # it has just been closed
            return fcntl.ioctl(sock.fileno(), termios.TIOCOUTQ, bytes(4))
    return None
