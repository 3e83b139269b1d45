"""Requests to Nomad's HTTP API."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from moorage.client.orchestrator import Disconnected, Refused
from moorage.client.shapes import Json
from moorage.runtime.environment import secret

_PARALLEL_REQUESTS = 8
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=60)
_STREAM_TIMEOUT = aiohttp.ClientTimeout(connect=30, sock_read=60)  # Nomad sends {} every 10 s
_LONGEST_LINE_BYTES = 64 * 1024 * 1024
_LISTINGS = {  # by topic
    "Node": "/v1/nodes",
    "Job": "/v1/jobs",
    "Allocation": "/v1/allocations",
    "Deployment": "/v1/deployments",
}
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


class Api:
    def __init__(
        self, session: aiohttp.ClientSession, address: URL, region: str, server_name: str
    ) -> None:
        self._session, self._address = session, address
        self._region = {"region": region} if region else {}
        self._server_name = server_name if server_name and address.scheme == "https" else None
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

    async def namespaces_index(self, after: int = 0) -> int:
        """The index of the last change to any namespace, once it is above `after`."""
        while True:
            query = {"index": str(after), "wait": "50s"}
            async with self._request("GET", "/v1/namespaces", query) as answer:
                body = await answer.read()
            if answer.status != 200 or "X-Nomad-Index" not in answer.headers:
                raise self._unreadable("/v1/namespaces", answer.status, body)
            if (index := int(answer.headers["X-Nomad-Index"])) > after:
                return index

    async def post(self, path: str, request: Json, namespace: str) -> Any:
        status, body = await self._call("POST", path, request, {"namespace": namespace})
        if status != 200:
            problem = JobChanged if b"Enforcing job modify index" in body else Refused
            raise problem(_failure(status, body))
        with self._connected():
            return msgspec.json.decode(body)

    @asynccontextmanager
    async def changes(self) -> AsyncIterator[AsyncIterator[Change]]:
        """Changes from the moment of entry, in the namespaces that there are at that moment."""
        path = "/v1/event/stream"
        query = {"topic": list(_LISTINGS), "namespace": "*", "index": str(_NEWEST_INDEX)}
        async with self._request("GET", path, query, timeout=_STREAM_TIMEOUT) as answer:
            if answer.status != 200:
                raise self._unreadable(path, answer.status, await answer.read())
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
        async with self._turns, self._request(method, path, query, json=request) as answer:
            return answer.status, await answer.read()

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, query: Json, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = self._address.with_path(self._address.raw_path.rstrip("/") + path, encoded=True)
        url = url.with_query(query | self._region)
        with self._connected():
            async with self._session.request(
                method, url, server_hostname=self._server_name, **options
            ) as answer:
                yield answer

    def _unreadable(self, path: str, status: int, body: bytes) -> Disconnected:
        setting = "NOMAD_TOKEN and its policy" if status == 403 else "--address"
        if b"No path to region" in body:
            setting = "NOMAD_REGION"
        why = _failure(status, body)
        return Disconnected(f"cannot read {path} from Nomad: {why}; check {setting}")

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError, msgspec.DecodeError) as error:
            place, why = self._address.origin(), str(error) or "it timed out"
            if isinstance(error, aiohttp.ClientConnectorCertificateError):
                why += "; check NOMAD_CACERT or NOMAD_CAPATH, and NOMAD_TLS_SERVER_NAME"
            raise Disconnected(f"no answer from Nomad at {place}: {why}") from None


def _failure(status: int, body: bytes) -> str:
    return f"{' '.join(body[:500].decode(errors='replace').split())} (HTTP {status})"


@asynccontextmanager
async def open_api(address: str) -> AsyncIterator[Api]:
    """All other settings come from the variables that Nomad's own command reads."""
    url, token = _parse_address(address), (secret("NOMAD_TOKEN") or "").strip()
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=_tls()),
        headers={"X-Nomad-Token": token} if token else None,
        timeout=_REQUEST_TIMEOUT,
        read_bufsize=_LONGEST_LINE_BYTES,
    ) as session:
        region, name = (
            os.environ.get(each, "") for each in ("NOMAD_REGION", "NOMAD_TLS_SERVER_NAME")
        )
        yield Api(session, url, region, name)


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
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, it need not be a root
    # Nomad's command takes the file if it is given both, and every file under the folder.
    if authority := os.environ.get("NOMAD_CACERT"):
        with _loading("NOMAD_CACERT", authority):
            context.load_verify_locations(authority)
    elif folder := os.environ.get("NOMAD_CAPATH"):
        files = sorted(each for each in Path(folder).rglob("*") if each.is_file())
        for file in files or [Path(folder)]:
            with _loading("NOMAD_CAPATH", file):
                context.load_verify_locations(file)
    else:
        context.load_default_certs()
    if certificate := os.environ.get("NOMAD_CLIENT_CERT"):
        with _loading("NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY", certificate):
            context.load_cert_chain(certificate, os.environ.get("NOMAD_CLIENT_KEY") or None)
    return context


@contextmanager
def _loading(variables: str, file: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Disconnected(
            f"cannot load a certificate from {file} ({error}); check {variables}"
        ) from None
