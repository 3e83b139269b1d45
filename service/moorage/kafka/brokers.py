"""aiokafka clients that fail in bounded time, with one clear line.

aiokafka retries for ever, so every call needs a deadline of our own. A client that has missed one
is discarded, never used again.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.conn import collect_hosts
from aiokafka.errors import KafkaError

from moorage.kafka.connections import Connections, Endpoints, Unreachable
from moorage.kafka.fetching import FetchingConnections
from moorage.kafka.security import security_options
from moorage.wire.errors import MoorageError

# By default a cluster takes 9 s to give up on a silent broker, and longer if that was also its
# controller. A call has to outlast that.
DEADLINE_S = 30.0
CLOSE_DEADLINE_S = 1.0
RETRY_MS = 20


class KafkaUnavailable(MoorageError):
    """Kafka did not answer, or refused. What was sent may have arrived all the same."""


class Brokers:
    """A Kafka cluster, with TLS and SASL as the environment says."""

    def __init__(self, hosts: str) -> None:
        try:
            addresses = [(host, port) for host, port, _ in collect_hosts(hosts)]
            valid = all(host and 0 < port < 65536 for host, port in addresses)
        except ValueError:
            valid = False
        if not valid or "@" in hosts or "/" in hosts:
            raise MoorageError("cannot read Kafka's hosts; write them as host:port,host:port")
        self.hosts = hosts
        self._endpoints = Endpoints(addresses, {"client_id": "moorage", **security_options()})

    @contextlib.asynccontextmanager
    async def deadline(self, doing: str, seconds: float | None = None) -> AsyncIterator[None]:
        """Turns a failure or a delay of the calls inside into `KafkaUnavailable`."""
        seconds = seconds or DEADLINE_S
        try:
            async with asyncio.timeout(seconds):
                yield
        except MoorageError:
            raise
        except Exception as error:  # a fenced producer raises AssertionError
            reason = _reason(error)
            if isinstance(error, TimeoutError):
                reason = f"no answer in {seconds:g} s"
                if failure := self._endpoints.last_failure:
                    reason += f" (the last failure was {failure})"
            raise self._unavailable(doing, reason) from error

    @contextlib.asynccontextmanager
    async def connections(self) -> AsyncIterator[Connections]:
        """For requests about topics."""
        connections = Connections.take_over(AIOKafkaClient(), self._endpoints)
        try:
            await self._start(connections.bootstrap())
            yield connections
        finally:
            await _close(connections.close())

    @contextlib.asynccontextmanager
    async def consumer(self, topic_id: str = "", **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
        """In no group, and `read_committed`. Call `seek` straight after `assign`.

        With `topic_id`, it gets no record from a topic that has since taken the same name.
        """
        defaults = {
            "group_id": None,
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "fetch_max_wait_ms": 100,
            "fetch_max_bytes": 4 * 2**20,
            "retry_backoff_ms": RETRY_MS,
        }
        consumer = AIOKafkaConsumer(**defaults | options)
        FetchingConnections.take_over(consumer._client, self._endpoints).topic_id = topic_id
        try:
            await self._start(consumer.start())
            yield consumer
        finally:
            await _close(consumer.stop())
            await _close(consumer._client.close())  # stop() gives up at a cancelled fetch

    @contextlib.asynccontextmanager
    async def producer(self, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
        """Idempotent. Await what was sent before leaving: leaving does not wait for the broker."""
        defaults = {
            "enable_idempotence": True,
            "max_batch_size": 512 * 1024,
            "retry_backoff_ms": RETRY_MS,
        }
        producer = AIOKafkaProducer(**defaults | options)
        Connections.take_over(producer.client, self._endpoints)
        try:
            await self._start(producer.start())
            yield producer
        finally:
            await _close(producer.stop())
            # A stop() that timed out leaves the sender retrying, and it swallows one cancellation.
            while (sender := producer._sender.sender_task) and not sender.done():
                sender.cancel()
                await asyncio.wait([sender], timeout=0.01)
            await _close(producer.client.close())

    async def _start(self, starting: Any) -> None:
        async with self.deadline("connect to"):
            try:
                await starting
            except Unreachable:
                raise self._unavailable("connect to", self._endpoints.last_failure) from None

    def _unavailable(self, doing: str, reason: str) -> KafkaUnavailable:
        return KafkaUnavailable(
            f"cannot {doing} Kafka at {self.hosts}: {reason}; check that it is up, and "
            "--kafka and MOORAGE_KAFKA_*"
        )


def _reason(error: BaseException) -> str:
    """A producer wraps what the broker said in an error that says only "unexpected"."""
    while type(error) is KafkaError and error.__cause__:
        error = error.__cause__
    return str(error) or type(error).__name__


async def _close(closing: Any) -> None:
    # In a task of its own: aiokafka's closing may swallow a cancellation, or raise one.
    task = asyncio.ensure_future(closing)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        await asyncio.wait([task], timeout=CLOSE_DEADLINE_S)
    finally:
        task.cancel()
