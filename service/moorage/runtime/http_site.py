"""Serving an aiohttp application beside other work."""

import contextlib
from collections.abc import AsyncIterator

from aiohttp import web

from moorage.wire.errors import MoorageError


@contextlib.asynccontextmanager
async def http_site(
    application: web.Application, host: str, port: int, *, place: str, remedy: str
) -> AsyncIterator[int]:
    """Yields the port that was bound, since port 0 picks a free one.

    `place` and `remedy` word the error for an address that cannot be bound.
    """
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise MoorageError(f"cannot listen on {place}: {error.strerror}; {remedy}") from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
