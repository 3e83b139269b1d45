"""/healthz, /readyz and /metrics, of the service and of the adapters."""

import contextlib
from collections.abc import AsyncIterator
from typing import Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from moorage.runtime.http_site import http_site
from moorage.wire.errors import MoorageError


class Status(Protocol):
    @property
    def is_ready(self) -> bool: ...

    @property
    def phase(self) -> str: ...


class Metrics(Protocol):
    async def page(self) -> bytes: ...


@contextlib.asynccontextmanager
async def listen(address: str, status: Status, metrics: Metrics) -> AsyncIterator[str]:
    """Yields host:port as it was bound, since port 0 picks a free one."""
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise MoorageError(f"--http is {address!r}; write HOST:PORT, such as 127.0.0.1:8480")
    application = _application(status, metrics)
    remedy = "choose another --http (port 0 picks a free one)"
    site = http_site(application, host.strip("[]"), int(port), place=address, remedy=remedy)
    async with site as bound_port:
        yield f"{host}:{bound_port}"


def _application(status: Status, metrics: Metrics) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text=f"{status.phase}\n", status=200 if status.is_ready else 503)

    async def prometheus(_: web.Request) -> web.Response:
        body = await metrics.page()
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    application = web.Application()
    application.router.add_get("/healthz", healthz)
    application.router.add_get("/readyz", readyz)
    application.router.add_get("/metrics", prometheus)
    return application
