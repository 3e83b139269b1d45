"""Requests to an API server, as plain JSON: the library's models would only be turned back."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec
import yaml
from kubernetes_asyncio import client, config

from moorage.client.orchestrator import Disconnected, Refused
from moorage.client.shapes import Json

_PARALLEL_REQUESTS = 16
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=60)
# A healthy watch has a bookmark every minute; a silent one is opened again from where it was.
_WATCH_TIMEOUT = aiohttp.ClientTimeout(connect=30, sock_read=300)


class ApiError(Refused):
    """The API server answered with a failure."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{message} (HTTP {status})")
        self.status = status


def path_of(resource: str, key: str) -> str:
    """The path of a core object, from its `namespace/name` or its bare name."""
    namespace, _, name = (quote(part, safe="") for part in key.rpartition("/"))
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/api/v1{scope}/{resource}/{name}"


class Api:
    def __init__(self, library: Any) -> None:
        self._library = library
        self._turns = asyncio.Semaphore(_PARALLEL_REQUESTS)

    async def call(self, method: str, path: str, body: Json | None = None, **query: str) -> Json:
        async with self._turns:
            with self._connected():
                async with await self._open(method, path, body, query, _REQUEST_TIMEOUT) as answer:
                    found: Json = msgspec.json.decode(await answer.read())
                    return found

    async def find(self, path: str) -> Json | None:
        try:
            return await self.call("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise Disconnected(f"cannot read {path}: {error}") from None

    async def watch(self, path: str, **query: str) -> AsyncIterator[Json]:
        """Events until the server ends the watch, as it does every so often."""
        query |= {"watch": "true", "allowWatchBookmarks": "true"}
        with self._connected():
            async with await self._open("GET", path, None, query, _WATCH_TIMEOUT) as answer:
                try:
                    async for line in answer.content:
                        event = msgspec.json.decode(line)
                        if event["type"] == "ERROR":
                            raise ApiError(event["object"]["code"], event["object"]["message"])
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
            text = await answer.text(errors="replace")
            is_status = answer.content_type == "application/json"
            message = msgspec.json.decode(text).get("message", text) if is_status else text
            raise ApiError(answer.status, message.strip())
        return answer

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError, msgspec.DecodeError) as error:
            host, why = self._library.configuration.host, str(error) or "it timed out"
            raise Disconnected(f"no answer from the API server at {host}: {why}") from None


@asynccontextmanager
async def open_api(kubeconfig: str | None, context: str | None) -> AsyncIterator[Api]:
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
        yield Api(library)
