"""Requests to an API server, as plain JSON: the library's models would only be turned back."""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from math import inf
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec
import yaml
from kubernetes_asyncio import client, config

from moorage.adapters.kubernetes.errors import ApiError, Busy, error_in_answer, error_in_watch
from moorage.adapters.kubernetes.retries import Retries, StillWanted, always
from moorage.client.orchestrator import Disconnected
from moorage.client.shapes import Json

# Longer than the minute between bookmarks. A quiet kind may get none, so silence is no error.
_WATCH_SILENCE_S = 90.0
_PARALLEL_REQUESTS = 16
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=60)
_PAGE_OBJECTS, _PAGE_BYTES = 500, 32 * 2**20
_REWATCH_PAUSE_S = 0.1


class _TooLong(Exception):
    """The answer was dropped unread."""


def path_of(resource: str, key: str, api: str = "/api/v1") -> str:
    """The path of an object, from its `namespace/name` or its bare name."""
    namespace, _, name = (quote(part, safe="") for part in key.rpartition("/"))
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{api}{scope}/{resource}/{name}"


class Api:
    """Each request is made again for as long as the server says that it is busy."""

    def __init__(self, library: Any, watch_silence_s: float) -> None:
        self._library, self._watch_silence_s = library, watch_silence_s
        self._turns = asyncio.Semaphore(_PARALLEL_REQUESTS)
        self._retries = Retries()

    async def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Json | None = None,
        wanted: StillWanted = always,
        most_bytes: float = inf,
    ) -> Json:
        answers = Counter[int]()
        while True:
            try:
                async with self._turns:
                    return await self._call_once(method, path, body, query or {}, most_bytes)
            except Busy as busy:
                await self._retries.wait_out(busy, answers, f"{method} {path}", wanted)

    async def find(self, path: str) -> Json | None:
        try:
            return await self.call("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise Disconnected(f"cannot read {path}: {error}") from None

    async def pages(self, path: str, **query: str) -> AsyncIterator[Json]:
        """A listing. Pages get shorter where objects are large, as 500 could take gigabytes."""
        count = _PAGE_OBJECTS
        while True:
            query["limit"] = str(count)
            try:
                most_bytes = _PAGE_BYTES if count > 1 else inf
                page = await self.call("GET", path, query=query, most_bytes=most_bytes)
            except _TooLong:
                count = max(count // 8, 1)
                continue
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]
            count = min(2 * count, _PAGE_OBJECTS)

    async def watch(self, path: str, version: str, **query: str) -> AsyncIterator[Json]:
        """Every change after that version. A watch that ends or falls silent is opened again."""
        query |= {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": version}
        answers = Counter[int]()
        while True:
            try:
                async for event in self._watch_once(path, query):
                    answers.clear()
                    query["resourceVersion"] = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        yield event
            except Busy as busy:
                await self._retries.wait_out(busy, answers, f"the watch of {path}", always)
            else:
                answers.clear()
                await asyncio.sleep(_REWATCH_PAUSE_S)

    async def _call_once(
        self, method: str, path: str, body: Json | None, query: Json, most_bytes: float
    ) -> Json:
        text = bytearray()
        with self._connected():
            async with await self._open(method, path, body, query, _REQUEST_TIMEOUT) as answer:
                async for chunk in answer.content.iter_any():
                    text += chunk
                    if len(text) > most_bytes:
                        raise _TooLong
            found: Json = msgspec.json.decode(text)
            return found

    async def _watch_once(self, path: str, query: Json) -> AsyncIterator[Json]:
        timeout = aiohttp.ClientTimeout(connect=30, sock_read=self._watch_silence_s)
        with self._connected():
            async with await self._open("GET", path, None, query, timeout) as answer:
                try:
                    async for line in _lines(answer.content):
                        event = msgspec.json.decode(line)
                        if event["type"] == "ERROR":
                            raise error_in_watch(event["object"])
                        yield event
                except aiohttp.SocketTimeoutError:
                    return

    async def _open(
        self, method: str, path: str, body: Json | None, query: Json, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        form = "strategic-merge-patch+json" if method == "PATCH" else "json"
        answer: aiohttp.ClientResponse = await self._library.call_api(
            path,
            method,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": f"application/{form}"},
            body=body,
            auth_settings=["BearerToken"],
            _preload_content=False,
            _request_timeout=timeout,
        )
        if answer.status == 401:  # connecting again reads the credentials again
            answer.release()
            raise Disconnected("the API server does not accept the credentials; renew them")
        if not answer.ok:
            retry_after = answer.headers.get("Retry-After", "")
            raise error_in_answer(answer.status, retry_after, await answer.read())
        return answer

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError, msgspec.DecodeError) as error:
            host, why = self._library.configuration.host, str(error) or "it timed out"
            raise Disconnected(f"no answer from the API server at {host}: {why}") from None


async def find_pod(api: Api, key: str, uid: str) -> Json | None:
    """By the API server's word rather than the watch's."""
    found = await api.find(path_of("pods", key))
    return found if found and found["metadata"]["uid"] == uid else None


async def _lines(content: aiohttp.StreamReader) -> AsyncIterator[bytearray]:
    """aiohttp's own lines end at 4 MiB, and JSON's escapes can make an object twice as long."""
    line = bytearray()
    async for chunk in content.iter_any():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield line + end
            line.clear()
        line += rest


@asynccontextmanager
async def open_api(
    kubeconfig: str | None, context: str | None, watch_silence_s: float = _WATCH_SILENCE_S
) -> AsyncIterator[Api]:
    """With the given kubeconfig; failing that the pod's account, or else ~/.kube/config."""
    settings = client.Configuration()
    in_cluster = not kubeconfig and not context and "KUBERNETES_SERVICE_HOST" in os.environ
    try:
        if kubeconfig and not any(map(os.path.exists, kubeconfig.split(os.pathsep))):
            raise FileNotFoundError("there is no such file")
        if in_cluster:
            config.load_incluster_config(settings)
        else:
            await config.load_kube_config(kubeconfig, context, settings, persist_config=False)
        library = client.ApiClient(settings)
    except (config.ConfigException, yaml.YAMLError, OSError, TypeError, ValueError) as error:
        source = "the pod's service account" if in_cluster else kubeconfig or "~/.kube/config"
        raise Disconnected(
            f"cannot use {source} ({error}); name a working file with --kubeconfig"
        ) from None
    library.user_agent = "moorage"
    async with library:
        yield Api(library, watch_silence_s)
