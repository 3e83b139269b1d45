"""aiokafka clients that fail in bounded time, with one clear line.

aiokafka retries for ever and only logs connection errors, so every call needs a deadline of our
own. A client that has missed one is discarded, never used again.
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts
from aiokafka.errors import KafkaConnectionError

from moorage.kafka.security import security_options
from moorage.wire.errors import MoorageError

DEADLINE_S = 15.0
CLOSE_DEADLINE_S = 1.0


class KafkaUnavailable(MoorageError):
    """Kafka did not answer, or refused. What was sent may have arrived all the same."""


class _LastComplaint(logging.Handler):
    """Why a connection failed (refused, certificate, password) is only in aiokafka's log."""

    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.text = record.getMessage()


_complaint = _LastComplaint(logging.WARNING)
logging.getLogger("aiokafka").addHandler(_complaint)


class Brokers:
    """A Kafka cluster, with TLS and SASL as the environment says."""

    def __init__(self, hosts: str) -> None:
        try:
            valid = all(host and 0 < port < 65536 for host, port, _ in collect_hosts(hosts))
        except ValueError:
            valid = False
        if not valid or "@" in hosts or "/" in hosts:
            raise MoorageError("cannot read Kafka's hosts; write them as host:port,host:port")
        self.hosts = hosts
        self.options: dict[str, Any] = {
            "bootstrap_servers": hosts,
            "client_id": "moorage",
            "retry_backoff_ms": 20,
            **security_options(),
        }

    @contextlib.asynccontextmanager
    async def deadline(self, doing: str, seconds: float = DEADLINE_S) -> AsyncIterator[None]:
        """Turns a failure or a delay of the calls inside into `KafkaUnavailable`."""
        _complaint.text = ""
        try:
            async with asyncio.timeout(seconds):
                yield
        except MoorageError:
            raise
        except Exception as error:  # a fenced producer raises AssertionError
            reason = str(error) or type(error).__name__
            if isinstance(error, TimeoutError):
                reason = f"no answer in {seconds:g} s"
            elif isinstance(error, KafkaConnectionError):
                reason = _complaint.text or reason
            raise KafkaUnavailable(
                f"cannot {doing} Kafka at {self.hosts}: {reason}; check that it is up, and "
                "--kafka and MOORAGE_KAFKA_*"
            ) from error

    @contextlib.asynccontextmanager
    async def admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = AIOKafkaAdminClient(**self.options)
        try:
            async with self.deadline("connect to"):
                await admin.start()
            yield admin
        finally:
            await _close(admin.close())

    @contextlib.asynccontextmanager
    async def consumer(self, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
        """In no group, and `read_committed`. Call `seek` straight after `assign`."""
        defaults = {
            "group_id": None,
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "fetch_max_wait_ms": 100,
        }
        consumer = AIOKafkaConsumer(**self.options | defaults | options)
        try:
            async with self.deadline("connect to"):
                await consumer.start()
            yield consumer
        finally:
            await _close(consumer.stop())

    @contextlib.asynccontextmanager
    async def producer(self, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
        """Idempotent. Await what was sent before leaving: leaving does not wait for the broker."""
        defaults = {"enable_idempotence": True, "max_batch_size": 512 * 1024}
        producer = AIOKafkaProducer(**self.options | defaults | options)
        try:
            async with self.deadline("connect to"):
                await producer.start()
            yield producer
        finally:
            await _close(producer.stop())
            # A stop() that timed out leaves the sender retrying, and it swallows one cancellation.
            while (sender := producer._sender.sender_task) and not sender.done():
                sender.cancel()
                await asyncio.wait([sender], timeout=0.01)
            await _close(producer.client.close())


async def _close(closing: Any) -> None:
    # In a task of its own: aiokafka's closing may swallow a cancellation, or raise one.
    task = asyncio.ensure_future(closing)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        await asyncio.wait([task], timeout=CLOSE_DEADLINE_S)
    finally:
        task.cancel()
