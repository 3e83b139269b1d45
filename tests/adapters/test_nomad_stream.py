"""Following a mock Nomad that holds open a gap which in the real one lasts about a millisecond."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from moorage.adapters.nomad.cluster import connect
from moorage.client.outbox import Outbox
from tests.adapters.nomad_objects import NODE_ID, allocation, job, node

INDEX = 21
ALLOCATION = allocation()
WRITES = {  # the listing that the write advances, its event, and what can be read afterwards
    "Node": ("/v1/nodes", {"Key": NODE_ID}, {f"/v1/node/{NODE_ID}": node()}),
    "Job": ("/v1/jobs", {"Key": "web"}, {"/v1/job/web": job()}),
    "Allocation": (
        "/v1/allocations",
        {"Key": ALLOCATION["ID"], "FilterKeys": ["web"]},
        {
            "/v1/job/web/allocations": [ALLOCATION],
            f"/v1/allocation/{ALLOCATION['ID']}": ALLOCATION,
        },
    ),
}


class SlowToCommit:
    """Announces one write, and commits it only when a blocking query waits for it."""

    def __init__(self, topic, outbox):
        self._topic, self._outbox = topic, outbox
        self._readable = {listing: [] for listing, _, _ in WRITES.values()}

    async def answer(self, request):
        listing, event, written = WRITES[self._topic]
        if request.path == "/v1/namespaces":
            if request.query["index"] != "0":
                await asyncio.Event().wait()
            return web.json_response([], headers={"X-Nomad-Index": "1"})
        if request.path == "/v1/event/stream":
            stream = web.StreamResponse()
            await stream.prepare(request)
            await self._outbox.wait_for_listing()
            event = event | {"Topic": self._topic, "Namespace": "default", "Index": INDEX}
            await stream.write(json.dumps({"Events": [event]}).encode() + b"\n")
            await asyncio.Event().wait()
        if (request.path, request.query.get("index")) == (listing, str(INDEX - 1)):
            self._readable |= written
        found = self._readable.get(request.path)
        return web.json_response(found, status=404 if found is None else 200)


@pytest.mark.parametrize(
    ("topic", "name"), [("Node", "n1-fcc47722"), ("Job", "web.main"), ("Allocation", "alloc-15")]
)
async def test_a_change_that_is_announced_before_it_is_committed_is_not_lost(topic, name):
    outbox, reported = Outbox(), asyncio.Queue()
    outbox.put = reported.put_nowait
    app = web.Application()
    app.router.add_get("/{path:.*}", SlowToCommit(topic, outbox).answer)
    async with (
        Server(app, host="127.0.0.1") as server,
        connect(outbox, address=str(server.make_url(""))) as cluster,
        asyncio.timeout(20),
        asyncio.TaskGroup() as tasks,
    ):
        following = tasks.create_task(cluster.follow())
        assert name in (await reported.get())["metadata"]["name"]
        following.cancel()
