"""Requests to Nomad's HTTP API."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec
from yarl import URL

from moorage.client.orchestrator import Disconnected, Refused
from moorage.client.shapes import Json

_PARALLEL_REQUESTS = 8
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=60)
_STREAM_TIMEOUT = aiohttp.ClientTimeout(connect=30, sock_read=60)  # Nomad sends {} every 10 s
_LONGEST_LINE_BYTES = 64 * 1024 * 1024
_LISTINGS = {"Node": "/v1/nodes", "Job": "/v1/jobs", "Allocation": "/v1/allocations"}  # by topic
# A stream starts at the event nearest its index. By default that is the oldest in Nomad's buffer,
# and the stream ends if a write pushes that one out before it is sent.
_NEWEST_INDEX = 2**63 - 1


class Change(msgspec.Struct, rename="pascal"):
    """What an event is about. Its payload, where a job's `Env` is in clear, is never decoded."""

    topic: str
    key: str
    index: int
    namespace: str = ""
    filter_keys: list[str] | None = None


class _Line(msgspec.Struct, rename="pascal"):
    events: list[Change] | None = None


class JobChanged(Refused):
    """The job was written by someone else since it was read."""


def job_path(job_id: str, part: str = "") -> str:
    return f"/v1/job/{quote(job_id, safe='')}{part}"


class Api:
    def __init__(self, session: aiohttp.ClientSession, address: URL) -> None:
        self._session, self._address = session, address
        self._turns = asyncio.Semaphore(_PARALLEL_REQUESTS)

    async def get(self, path: str, **query: str) -> Any:
        """The answer, or None if there is no such thing."""
        status, body = await self._call("GET", path, None, query)
        if status == 404:
            return None
        if status != 200:
            raise self._unreadable(path, status, body)
        with self._connected():
            return msgspec.json.decode(body)

    async def post(self, path: str, request: Json, namespace: str) -> Any:
        status, body = await self._call("POST", path, request, {"namespace": namespace})
        if status != 200:
            problem = JobChanged if b"Enforcing job modify index" in body else Refused
            raise problem(_failure(status, body))
        with self._connected():
            return msgspec.json.decode(body)

    @asynccontextmanager
    async def changes(self) -> AsyncIterator[AsyncIterator[Change]]:
        """Changes to nodes, jobs and allocations, from the moment of entry."""
        path = "/v1/event/stream"
        url = self._url(path).with_query(topic=list(_LISTINGS), namespace="*", index=_NEWEST_INDEX)
        with self._connected():
            answer = await self._session.get(url, timeout=_STREAM_TIMEOUT)
            if answer.status != 200:
                raise self._unreadable(path, answer.status, await answer.read())
        async with answer:
            yield self._read_changes(answer)

    async def until_readable(self, change: Change) -> None:
        """Nomad announces a change before it commits it. It commits them in order."""
        blocking = {"index": str(change.index - 1), "wait": "5s"}
        await self.get(_LISTINGS[change.topic], namespace="*", per_page="1", **blocking)

    async def _read_changes(self, answer: aiohttp.ClientResponse) -> AsyncIterator[Change]:
        with self._connected():
            async for line in answer.content:
                for change in msgspec.json.decode(line, type=_Line).events or ():
                    yield change
        raise Disconnected("Nomad ended the event stream")

    async def _call(
        self, method: str, path: str, request: Json | None, query: dict[str, str]
    ) -> tuple[int, bytes]:
        url = self._url(path).with_query(query)
        async with self._turns:
            with self._connected():
                async with self._session.request(method, url, json=request) as answer:
                    return answer.status, await answer.read()

    def _url(self, path: str) -> URL:
        return self._address.with_path(self._address.raw_path.rstrip("/") + path, encoded=True)

    def _unreadable(self, path: str, status: int, body: bytes) -> Disconnected:
        remedy = "check NOMAD_TOKEN and its policy" if status == 403 else "check --address"
        return Disconnected(f"cannot read {path} from Nomad: {_failure(status, body)}; {remedy}")

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError, msgspec.DecodeError) as error:
            place, why = self._address.origin(), str(error) or "it timed out"
            raise Disconnected(f"no answer from Nomad at {place}: {why}") from None


def _failure(status: int, body: bytes) -> str:
    return f"{' '.join(body[:500].decode(errors='replace').split())} (HTTP {status})"


@asynccontextmanager
async def open_api(address: str) -> AsyncIterator[Api]:
    """The token and the certificates come from the variables that Nomad's own command reads."""
    url, token = _parse_address(address), os.environ.get("NOMAD_TOKEN", "").strip()
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=_tls()),
        headers={"X-Nomad-Token": token} if token else None,
        timeout=_REQUEST_TIMEOUT,
        read_bufsize=_LONGEST_LINE_BYTES,
    ) as session:
        yield Api(session, url)


def _parse_address(address: str) -> URL:
    problem = Disconnected("--address is not a URL; write it as http://HOST:4646 or https://…")
    try:
        url = URL(address)
    except ValueError:
        raise problem from None
    if url.scheme not in ("http", "https") or not url.host:
        raise problem
    return url


def _tls() -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=os.environ.get("NOMAD_CACERT") or None)
        if certificate := os.environ.get("NOMAD_CLIENT_CERT"):
            context.load_cert_chain(certificate, os.environ.get("NOMAD_CLIENT_KEY") or None)
    except OSError as error:
        names = "NOMAD_CACERT, NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY"
        raise Disconnected(f"cannot load a certificate ({error}); check {names}") from None
    return context
