"""An HTTP proxy on loopback in front of an API server, which answers some requests itself."""

import asyncio
import math
import re
import threading
import time

import aiohttp
from aiohttp import web

from tests.conformance.control_plane import free_port


class ApiProxy:
    """A request is matched as `METHOD /path?query`, with ` dry` after it if it is a dry run."""

    def __init__(self, kube):
        self._target, self._port = kube.url, free_port()
        self.kubeconfig = kube.kubeconfig_through(f"http://127.0.0.1:{self._port}")
        self._rules, self._requests, self._frozen = [], [], []

    def throttle(self, pattern, times=math.inf, status=429, retry_after="1"):
        """Answer as priority and fairness does."""
        headers = {"Retry-After": retry_after} if retry_after else {}
        self._rules.append(
            {"pattern": pattern, "left": times, "status": status, "headers": headers}
        )

    def freeze(self, pattern):
        """Pass on no more of the answers to such requests, as a watch that lags does."""
        self._frozen.append(pattern)

    def lift(self):
        self._rules.clear()

    def times_of(self, pattern):
        return [at for at, line in self._requests.copy() if re.search(pattern, line)]

    def __enter__(self):
        self._loop, listening = asyncio.new_event_loop(), threading.Event()
        self._serving = self._loop.create_task(self._serve(listening))
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._serving])
        self._thread.start()
        listening.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        self._loop.close()

    async def _serve(self, listening):
        self._closing = asyncio.Event()
        runner = web.ServerRunner(
            web.Server(self._answer, handler_cancellation=True), shutdown_timeout=0.1
        )
        connector, timeout = aiohttp.TCPConnector(ssl=False), aiohttp.ClientTimeout()
        async with aiohttp.ClientSession(connector=connector, timeout=timeout) as self._session:
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", self._port).start()
            listening.set()
            await self._closing.wait()
            await runner.cleanup()

    async def _answer(self, request):
        body = await request.read()
        line = f"{request.method} {request.path_qs}{' dry' if b'dryRun' in body else ''}"
        self._requests.append((time.monotonic(), line))
        for rule in self._rules.copy():
            if rule["left"] and re.search(rule["pattern"], line):
                rule["left"] -= 1
                text = "Too many requests, please try again later."
                return web.Response(status=rule["status"], headers=rule["headers"], text=text)
        headers = {key: request.headers[key] for key in ("Authorization", "Content-Type")}
        url = self._target + request.raw_path
        async with self._session.request(request.method, url, data=body, headers=headers) as found:
            kept = {k: v for k, v in found.headers.items() if k in ("Content-Type", "Retry-After")}
            answer = web.StreamResponse(status=found.status, headers=kept)
            await answer.prepare(request)
            async for chunk in found.content.iter_any():
                if not any(re.search(each, line) for each in self._frozen):
                    await answer.write(chunk)
            return answer
