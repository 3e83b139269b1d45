"""Publishing committed decisions exactly once.

Starting a producer fences the pool's previous one and settles its open transaction. Only then is
the topic read for the last `seq` in it, and publishing goes on from there. A producer that has
failed is never used again, so this is also the only way to recover.

A transaction is opened while its decisions are still being committed to the log, which takes one of
its three requests out of their way. It has no record until then, so it holds no consumer back. And
none is opened without decisions to come, so none times out in a pool that is idle.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.producer import sender
from aiokafka.producer.message_accumulator import BatchBuilder

from moorage.kafka.brokers import Brokers, KafkaUnavailable
from moorage.kafka.records import encode, key_of, most_bytes, truncated
from moorage.kafka.topics import (
    DECISIONS_PARTITION,
    LOG_ID_HEADER,
    TRUNCATED_HEADER,
    decisions_topic,
)
from moorage.wire.decisions import Decision

# Back-to-back transactions meet CONCURRENT_TRANSACTIONS, on which aiokafka sleeps this long.
# Its own 20 ms would take much of the latency budget, and no option sets it.
sender.BACKOFF_OVERRIDE = 0.002

RECORDS_PER_PRODUCER = 2**30  # aiokafka's sequence numbers wrap wrongly at 2**31
TRANSACTION_TIMEOUT_MS = 20_000


class Survey(NamedTuple):
    """What the decisions topic holds from some offset on."""

    end: int
    last_seq: int  # of this log; 0 if there is none
    other_log: str  # the id of another log whose decisions are there


class _Numbered(msgspec.Struct):
    seq: int


class SpentProducer(KafkaUnavailable):
    """Kafka is there, but takes no more from this producer, as after its id has expired."""


class Publisher:
    _producer: AIOKafkaProducer

    def __init__(self, brokers: Brokers, pool: str, log_id: str) -> None:
        self._brokers = brokers
        self._transactional_id = f"moorage.{pool}"
        self._opened = contextlib.AsyncExitStack()
        self._partition = TopicPartition(decisions_topic(pool), DECISIONS_PARTITION)
        self._log_id = log_id.encode()
        self._records_sent = 0
        self._expected = 0  # the last decision that has been made
        self._is_idle = False  # the last transaction ended well, and the next is not open
        self._opened_early: asyncio.Future[None] | None = None  # ends with that transaction
        self.seq = 0  # the last decision in the topic
        self.offset = 0  # any later one will lie here or after

    async def start(self) -> None:
        starting = self._brokers.producer(
            transactional_id=self._transactional_id, transaction_timeout_ms=TRANSACTION_TIMEOUT_MS
        )
        self._producer = await self._opened.enter_async_context(starting)
        self._records_sent, self._opened_early = 0, None

    async def close(self) -> None:
        await self._opened.aclose()

    async def restart(self) -> None:
        """Go on with a new producer. The old one's last transaction may have been committed."""
        await self.close()
        await self.start()
        survey = await self.survey(self.offset)
        if survey.end < self.offset or survey.other_log:
            raise KafkaUnavailable(f"{self._partition.topic} is not as this leader left it")
        self.seq, self.offset = max(self.seq, survey.last_seq), survey.end

    async def survey(self, start: int) -> Survey:
        # A read_committed end could be held back by somebody else's open transaction.
        async with (
            self._brokers.consumer(isolation_level="read_uncommitted") as probe,
            self._brokers.deadline("read from"),
        ):
            first = (await probe.beginning_offsets([self._partition]))[self._partition]
            end = (await probe.end_offsets([self._partition]))[self._partition]
        start = first if start > end else max(start, first)
        if start == end:
            return Survey(end, 0, "")
        async with self._brokers.consumer(fetch_max_wait_ms=10) as consumer:
            consumer.assign([self._partition])
            consumer.seek(self._partition, start)
            return await self._scan(consumer, start, end)

    async def _scan(self, consumer: AIOKafkaConsumer, position: int, end: int) -> Survey:
        last, other_log = None, b""
        while position < end:
            async with self._brokers.deadline("read from"):
                stuck_at = position
                while position == stuck_at:
                    found = await consumer.getmany(timeout_ms=10)
                    position = await consumer.position(self._partition)
            for record in found.get(self._partition, ()):
                log_id = dict(record.headers).get(LOG_ID_HEADER)
                if log_id == self._log_id:
                    last = record
                elif log_id:
                    other_log = log_id
        last_seq = msgspec.json.decode(last.value, type=_Numbered).seq if last else 0
        return Survey(end, last_seq, other_log.decode(errors="replace"))

    def expect(self, seq: int) -> None:
        """The decisions up to this one will soon be published. A failure shows only then."""
        self._expected = seq
        if self._is_idle and seq > self.seq:
            self._is_idle = False
            # aiokafka would tell the broker only when it has the first batch.
            manager = self._producer._txn_manager
            if not manager.is_fatal_error():
                manager.begin_transaction()
                manager.maybe_add_partition_to_txn(self._partition)
                self._opened_early = ended = manager.wait_for_transaction_end()
                ended.add_done_callback(lambda _: ended.cancelled() or ended.exception())

    async def publish(self, decisions: Sequence[Decision]) -> None:
        """One transaction for those that are not in the topic yet."""
        if decisions := [decision for decision in decisions if decision.seq > self.seq]:
            self._is_idle = False
            await self._publish(decisions)
        self._is_idle = not self._opened_early
        self.expect(self._expected)

    async def _publish(self, decisions: Sequence[Decision]) -> None:
        if self._records_sent > RECORDS_PER_PRODUCER:
            raise SpentProducer("the producer has used up its sequence numbers")
        try:
            offset = await self._transact(decisions)
        except KafkaUnavailable as error:
            if isinstance(error.__cause__, TimeoutError | None):
                raise
            raise SpentProducer(str(error)) from error.__cause__
        self._records_sent += len(decisions)
        self.seq, self.offset = decisions[-1].seq, offset

    async def _transact(self, decisions: Sequence[Decision]) -> int:
        """Returns the offset after the last of them."""
        topic, partition = self._partition
        offset = self.offset
        async with self._brokers.deadline("publish to"):
            opened, self._opened_early = self._opened_early, None
            if not opened:
                await self._producer.begin_transaction()
            elif opened.done():
                opened.result()  # the broker's refusal
            # aiokafka would commit a transaction in which a batch failed, so each is awaited.
            for batch in self._batches(decisions):
                stored = await (await self._producer.send_batch(batch, topic, partition=partition))
                if 0 <= stored.offset < offset:
                    raise KafkaUnavailable(f"{topic} has become shorter")
                offset = max(offset, stored.offset + batch.record_count())
            await self._producer.commit_transaction()
        return offset

    def _batches(self, decisions: Iterable[Decision]) -> Iterator[BatchBuilder]:
        usual_headers = [(LOG_ID_HEADER, self._log_id)]
        batch = self._producer.create_batch()
        for decision in decisions:
            key, value, headers = key_of(decision), encode(decision), usual_headers
            if len(value) > most_bytes(decision):
                value, headers = truncated(decision), [*headers, (TRUNCATED_HEADER, b"true")]
            # An empty batch takes a record of any size.
            while batch.append(timestamp=None, key=key, value=value, headers=headers) is None:
                yield batch
                batch = self._producer.create_batch()
        yield batch


@contextlib.asynccontextmanager
async def open_publisher(brokers: Brokers, pool: str, log_id: str) -> AsyncIterator[Publisher]:
    publisher = Publisher(brokers, pool, log_id)
    try:
        await publisher.start()
        yield publisher
    finally:
        await publisher.close()
