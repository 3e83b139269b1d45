"""/healthz, /readyz and /metrics."""

import contextlib
from collections.abc import AsyncIterator

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from moorage.server.metrics import Metrics
from moorage.wire.errors import MoorageError


@contextlib.asynccontextmanager
async def listen(address: str, metrics: Metrics) -> AsyncIterator[str]:
    """Yields host:port as it was bound, since port 0 picks a free one."""
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise MoorageError(f"--http is {address!r}; write HOST:PORT, such as 127.0.0.1:8480")
    runner = web.AppRunner(_application(metrics), access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host.strip("[]"), int(port)).start()
        except OSError as error:
            raise MoorageError(
                f"cannot listen on {address}: {error.strerror}; choose another --http "
                "(port 0 picks a free one)"
            ) from None
        yield f"{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def _application(metrics: Metrics) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text=f"{metrics.state}\n", status=200 if metrics.is_ready else 503)

    async def prometheus(_: web.Request) -> web.Response:
        await metrics.refresh()
        body = generate_latest(metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    application = web.Application()
    application.router.add_get("/healthz", healthz)
    application.router.add_get("/readyz", readyz)
    application.router.add_get("/metrics", prometheus)
    return application
