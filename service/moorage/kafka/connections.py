"""Connections to a cluster in which any one broker, or any one connection, may go silent.

aiokafka asks brokers one after another, waits 40 s for each, and opens one connection at a time.
A frozen broker still accepts connections, so it would hold up every request. `Connections` takes
the place of the object through which an aiokafka producer or consumer reaches its brokers.
"""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from aiokafka.client import AIOKafkaClient, ConnectionGroup
from aiokafka.cluster import ClusterMetadata
from aiokafka.conn import AIOKafkaConnection, CloseReason, create_conn
from aiokafka.errors import (
    AuthenticationFailedError,
    KafkaConnectionError,
    KafkaError,
    NodeNotReadyError,
    RequestTimedOutError,
)
from aiokafka.protocol.metadata import MetadataRequest

NEXT_BROKER_AFTER_S = 0.2
CONNECT_TIMEOUT_S = 4.0
# A request's timeout doubles each time that it is missed, so a slow link still gets its answers.
FIRST_TIMEOUT_S, LONGEST_TIMEOUT_S = 3.0, 24.0

_FAILURES = (OSError, KafkaError)  # TimeoutError is an OSError
Address = tuple[str, int]
Route = tuple[int, ConnectionGroup]  # a broker's id, and which of the connections to it
T = TypeVar("T")
U = TypeVar("U")


class Unreachable(Exception):
    """Every bootstrap server refused; `Endpoints.last_failure` says how the last one did."""


@dataclass
class Endpoints:
    """What all the clients of one cluster share."""

    bootstrap: list[Address]  # the last to answer comes first
    options: dict[str, Any]  # for each connection
    last_failure: str = ""  # aiokafka retries in silence, so a missed deadline quotes this


class Connections(AIOKafkaClient):  # type: ignore[misc]
    @classmethod
    def take_over(cls, client: AIOKafkaClient, endpoints: Endpoints) -> Self:
        """aiokafka builds its own client and hands it around, with no way to give it another."""
        client.__class__ = cls
        connections: Self = client
        connections._endpoints = endpoints
        connections._locks = defaultdict(asyncio.Lock)
        connections._timeouts_s = {}
        connections._last_to_answer = None
        return connections

    _endpoints: Endpoints
    _locks: defaultdict[Route, asyncio.Lock]
    _timeouts_s: dict[Route, float]
    _last_to_answer: int | None

    async def bootstrap(self) -> None:
        while True:
            try:
                self.cluster.update_metadata(await self._ask_bootstrap(MetadataRequest([])))
                break
            except TimeoutError:
                continue  # a broker that has just started is slow; the caller has a deadline
            except _FAILURES as error:
                raise Unreachable from error
        await self._metadata_update(self.cluster, set())
        self._sync_task = asyncio.create_task(self._md_synchronizer())

    async def ask_any(self, request: Any) -> Any:
        """For a request that every broker can answer, and that may be sent more than once."""
        brokers = [each.nodeId for each in self.cluster.brokers()]
        random.shuffle(brokers)
        self._last_to_answer, response = await first_answer(
            brokers, lambda broker: self.send(broker, request)
        )
        return response

    async def send(
        self, node_id: int, request: Any, *, group: ConnectionGroup = ConnectionGroup.DEFAULT
    ) -> Any:
        if not (connection := await self._get_conn(node_id, group=group)):
            raise NodeNotReadyError(self._endpoints.last_failure)
        route, started = (node_id, group), time.monotonic()
        try:
            async with asyncio.timeout(self._timeouts_s.get(route, FIRST_TIMEOUT_S)):
                return await connection.send(request)
        except TimeoutError as error:
            self._note_failure((connection.host, connection.port), error)
            # Whatever silenced this connection may have silenced the idle ones too.
            for each in self._conns.values():
                each.close(reason=CloseReason.CONNECTION_TIMEOUT)
            raise RequestTimedOutError from None
        finally:
            took_s = time.monotonic() - started
            self._timeouts_s[route] = min(max(FIRST_TIMEOUT_S, 2 * took_s), LONGEST_TIMEOUT_S)

    def get_random_node(self) -> int | None:
        """aiokafka asks this broker for a producer id and for its coordinator."""
        chosen: int | None = self._last_to_answer
        return super().get_random_node() if chosen is None else chosen

    async def coordinator_lookup(self, coordinator_type: int, coordinator_key: str) -> Any:
        try:
            return await super().coordinator_lookup(coordinator_type, coordinator_key)
        except KafkaConnectionError as error:
            raise NodeNotReadyError(str(error)) from None  # a producer retries only this one

    async def _metadata_update(self, cluster_metadata: ClusterMetadata, topics: set[str]) -> bool:
        # Asking about a deleted topic must not have the broker create it again.
        request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
        try:
            metadata = _with_brokers(await self.ask_any(request))
        except _FAILURES:
            try:  # every broker may have come back at another address
                metadata = await self._ask_bootstrap(request)
            except _FAILURES:
                await asyncio.sleep(NEXT_BROKER_AFTER_S)  # callers try again at once
                return False
        cluster_metadata.update_metadata(metadata)
        return True

    async def _get_conn(
        self, node_id: int, *, group: ConnectionGroup = ConnectionGroup.DEFAULT
    ) -> AIOKafkaConnection | None:
        route = (node_id, group)
        async with self._locks[route]:
            if (known := self._conns.get(route)) and known.connected():
                return known
            try:
                if not (broker := self.cluster.broker_metadata(node_id)):
                    raise NodeNotReadyError
                address = (broker.host, broker.port)
                self._conns[route] = await self._connect(address, self._on_connection_closed)
            except _FAILURES:
                self.force_metadata_update()
                return None
            return self._conns[route]

    async def _ask_bootstrap(self, request: MetadataRequest) -> Any:
        addresses = self._endpoints.bootstrap
        address, response = await first_answer(addresses, lambda each: self._ask(each, request))
        addresses.sort(key=lambda each: each != address)
        return response

    async def _ask(self, address: Address, request: MetadataRequest) -> Any:
        connection = await self._connect(address)
        try:
            async with asyncio.timeout(FIRST_TIMEOUT_S):
                return _with_brokers(await connection.send(request))
        except _FAILURES as error:
            self._note_failure(address, error)
            raise
        finally:
            connection.close()

    async def _connect(self, address: Address, on_close: Any = None) -> AIOKafkaConnection:
        options = self._endpoints.options
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                connection = await create_conn(*address, on_close=on_close, **options)
                if "sasl_oauth_token_provider" in options:
                    await _confirm_login(connection)
                return connection
        except _FAILURES as error:
            self._note_failure(address, error)
            raise

    def _note_failure(self, address: Address, error: Exception) -> None:
        reason = str(error) or "it does not answer"
        self._endpoints.last_failure = f"{address[0]}:{address[1]}: {reason}"


def _with_brokers(metadata: Any) -> Any:
    if not metadata.brokers:
        raise NodeNotReadyError("it names no brokers")
    return metadata


async def _confirm_login(connection: AIOKafkaConnection) -> None:
    """aiokafka does not read a broker's refusal of a token. The next request then fails."""
    try:
        _with_brokers(await connection.send(MetadataRequest([])))
    except BaseException as error:
        connection.close()
        if isinstance(error, KafkaError):
            raise AuthenticationFailedError("the broker refuses the token") from None
        raise


async def first_answer(brokers: Sequence[T], ask: Callable[[T], Awaitable[U]]) -> tuple[T, U]:
    """Ask each in turn, going on to the next after a failure or a short wait, until one answers."""
    unasked = list(brokers)
    asked: dict[asyncio.Future[U], T] = {}
    failure: BaseException = KafkaConnectionError("the cluster names no brokers")
    try:
        while unasked or asked:
            if unasked:
                broker = unasked.pop(0)
                asked[asyncio.ensure_future(ask(broker))] = broker
            ended, _ = await asyncio.wait(
                asked,
                timeout=NEXT_BROKER_AFTER_S if unasked else None,
                return_when=asyncio.FIRST_COMPLETED,
            )
            for attempt in ended:
                broker = asked.pop(attempt)
                try:
                    return broker, attempt.result()
                except _FAILURES as error:
                    failure = error
        raise failure
    finally:
        for attempt in asked:
            attempt.cancel()
        await asyncio.gather(*asked, return_exceptions=True)
