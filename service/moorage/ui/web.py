"""The read-only page: static files, and the few questions that they ask. Its routes are private."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from itertools import chain, islice
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from moorage.core.device_views import NodeDevices
from moorage.core.model.names import pod_key
from moorage.core.views import NodesView, pod_keys, pod_views
from moorage.log.store import Log
from moorage.replay.device_remarks import device_remarks
from moorage.replay.explain import explain
from moorage.replay.history import History, Moment
from moorage.replay.remarks import remarks_on
from moorage.replay.when import parse_when
from moorage.runtime.http_site import http_site
from moorage.ui.scene import LISTED, scene_at
from moorage.ui.timeline import Timeline
from moorage.wire.errors import MoorageError, UnknownPod

Query = Mapping[str, str]

_PAGE = Path(__file__).with_name("page")
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_MOMENT = re.compile(r"([0-9]{1,18}),([0-9]{1,10})")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Questions:
    """Answered one at a time, as they share their engines."""

    def __init__(self, log: Log) -> None:
        # One engine stays at the slider, and one at the chosen pod's decision.
        self._history = History(log, playheads=2)
        self._turn = asyncio.Lock()
        self.timeline = Timeline(log, self._turn)

    async def overview(self, _: web.Request) -> web.Response:
        timeline, log = self.timeline, self._history.log
        about = {"pool": log.pool, "database": log.database.name, "error": timeline.error}
        return _json(about | {"samples": timeline.samples(), "shareRead": timeline.share_read})

    def handler(self, answer: Callable[[Query, Moment], Awaitable[object]]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            async with self._turn:
                await self._history.refresh()
                return _json(await answer(request.query, await self._moment(request.query)))

        return handle

    async def scene(self, _: Query, moment: Moment) -> object:
        return await scene_at(self._history, moment)

    async def pod(self, query: Query, moment: Moment) -> object:
        history, key = self._history, pod_key(query.get("name", ""))
        try:
            report = await explain(history, key, moment, to_the_end=True)
        except UnknownPod:  # it may come later
            if moment >= history.end:
                raise
            report = await explain(history, key, history.end)
        remarks = remarks_on(report.pod, report.standing, report.eviction)
        on_devices = device_remarks(key, report.devices)
        sentences = {"remarks": list(remarks), "deviceRemarks": list(on_devices)}
        return msgspec.to_builtins(report) | sentences

    async def node(self, query: Query, moment: Moment) -> object:
        engine, name = await self._history.state_at(moment), query.get("name", "")
        node = next((each for each in NodesView(engine) if each.node == name), None)
        if not node:
            raise MoorageError(f"there is no node {name} at this moment")
        node.devices = NodeDevices(engine).of(name)
        return {"node": node, "pods": [p for p in pod_views(engine, name) if p.state != "finished"]}

    async def search(self, query: Query, moment: Moment) -> object:
        engine, text = await self._history.state_at(moment), query.get("text", "").lower()
        keys = chain(pod_keys(engine), reversed(self.timeline.names))
        found = set(islice((key for key in keys if text in key.lower()), 100 * LISTED))
        return sorted(found, key=lambda key: (len(key), key))[:12]

    async def _moment(self, query: Query) -> Moment:
        """`at` is a moment that the page was given, or a WHEN that was typed."""
        history, text = self._history, query.get("at")
        if given := _MOMENT.fullmatch(text or ""):
            return min(Moment(int(given[1]), int(given[2])), history.end)
        return await history.through(parse_when(text or None, "the moment"))


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    # Another site could point a name of its own at 127.0.0.1, and read the log through a browser.
    if not _LOOPBACK.fullmatch(request.host):
        raise web.HTTPForbidden(text="open this page as localhost or 127.0.0.1\n")
    try:
        response = await handler(request)
    except MoorageError as error:
        response = _json({"error": str(error)}, 400)
    response.headers.update(_HEADERS)
    return response


def _json(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")


async def _index(_: web.Request) -> web.FileResponse:
    return web.FileResponse(_PAGE / "index.html")


async def serve_page(log: Log, port: int, on_ready: Callable[[str], None]) -> None:
    """Until cancelled. `on_ready` gets the page's address."""
    questions = Questions(log)
    application = web.Application(middlewares=[_guard])
    application.router.add_get("/", _index)
    application.router.add_get("/api/overview", questions.overview)
    for answer in (questions.scene, questions.pod, questions.node, questions.search):
        application.router.add_get(f"/api/{answer.__name__}", questions.handler(answer))
    application.router.add_static("/page", _PAGE)
    remedy = "choose another --port (0 picks a free one)"
    site = http_site(application, "127.0.0.1", port, place=f"port {port}", remedy=remedy)
    async with site as bound_port:
        on_ready(f"http://127.0.0.1:{bound_port}/")
        await questions.timeline.follow()
