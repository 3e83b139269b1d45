"""The read-only page: static files, and the few questions that they ask. Its routes are private."""

import re
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from moorage.runtime.http_site import http_site
from moorage.ui.moments import NoSuchMoment
from moorage.ui.questions import Query, Questions
from moorage.ui.reopening import CurrentLog
from moorage.wire.errors import MoorageError

_PAGE = Path(__file__).with_name("page")
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_QUESTIONS = (
    Questions.overview,
    Questions.shares,
    Questions.moment,
    Questions.scene,
    Questions.pod,
    Questions.node,
    Questions.queue,
    Questions.search,
)


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    # Another site could point a name of its own at 127.0.0.1, and read the log through a browser.
    if not _LOOPBACK.fullmatch(request.host):
        raise web.HTTPForbidden(text="open this page as localhost or 127.0.0.1\n")
    try:
        response = await handler(request)
    except MoorageError as error:
        response = _json({"error": str(error), "badMoment": isinstance(error, NoSuchMoment)}, 400)
    response.headers.update(_HEADERS)
    return response


def _json(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")


async def _index(_: web.Request) -> web.FileResponse:
    return web.FileResponse(_PAGE / "index.html")


def _handler(log: CurrentLog, answer: Callable[[Questions, Query], Awaitable[object]]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        query = Query(request.query, lambda: request.transport is None)
        return _json(await answer(log.questions, query))

    return handle


async def serve_page(db: str, pool: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Until cancelled. `on_ready` gets the page's address."""
    log = CurrentLog(db, pool)
    application = web.Application(middlewares=[_guard])
    application.router.add_get("/", _index)
    for answer in _QUESTIONS:
        application.router.add_get(f"/api/{answer.__name__}", _handler(log, answer))
    application.router.add_static("/page", _PAGE)
    remedy = "choose another --port (0 picks a free one)"
    site = http_site(application, "127.0.0.1", port, place=f"port {port}", remedy=remedy)
    async with AsyncExitStack() as stack:
        async with log.opened():  # a first log that is missing is a mistake in --db
            on_ready(f"http://127.0.0.1:{await stack.enter_async_context(site)}/")
            await log.follow()
        await log.follow_the_next()
