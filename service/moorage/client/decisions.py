"""Following the decisions topic from a `seq`, without a gap."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator
from typing import NamedTuple, get_args

import msgspec
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from moorage.kafka.brokers import Brokers
from moorage.kafka.topics import (
    DECISIONS_PARTITION,
    LOG_ID_HEADER,
    decisions_topic,
    ensure_topics,
    watch_topics,
)
from moorage.wire.decisions import Decision
from moorage.wire.errors import MoorageError


class OutOfStep(MoorageError):
    """Decisions were missed, or a listing was incomplete. A new sync mends either."""


class Heading(msgspec.Struct):
    """What a decision of any release has."""

    type: str
    seq: int


class _Entry(NamedTuple):
    offset: int
    log_id: bytes | None
    heading: Heading
    value: bytes


_KNOWN_TYPES = {each.__struct_config__.tag for each in get_args(Decision)}
_decode_heading = msgspec.json.Decoder(Heading).decode
_decode_decision = msgspec.json.Decoder(Decision).decode


class DecisionStream:
    """Not a generator, which would be finished by a cancellation such as `wait_for`'s."""

    def __init__(
        self, brokers: Brokers, consumer: AIOKafkaConsumer, pool: str, watch: asyncio.Task[None]
    ) -> None:
        self._brokers = brokers
        self._consumer = consumer
        self._partition = TopicPartition(decisions_topic(pool), DECISIONS_PARTITION)
        self._watch = watch
        self._fetched: deque[_Entry] = deque()
        self._next_seq: int | None = None

    def __aiter__(self) -> AsyncIterator[Decision]:
        return self

    async def __anext__(self) -> Decision:
        while True:
            while not self._fetched:
                if self._watch.done():
                    self._watch.result()
                async with self._brokers.deadline("read from"):
                    self._fetched.extend(await self._fetch(wait_ms=500))
            heading = self._fetched[0].heading
            if self._next_seq not in (None, heading.seq):
                raise self._lost(f"decision {self._next_seq} was due, but {heading.seq} came")
            self._next_seq = heading.seq + 1
            value = self._fetched.popleft().value
            if heading.type in _KNOWN_TYPES:
                decision: Decision = _decode_decision(value)
                return decision

    async def seek(self, seq: int | None) -> None:
        """Go to a decision of the pool's present log, or to the end."""
        async with self._brokers.deadline("read from"):
            first = (await self._consumer.beginning_offsets([self._partition]))[self._partition]
            end = (await self._consumer.end_offsets([self._partition]))[self._partition]
        self._consumer.assign([self._partition])
        self._consumer.seek(self._partition, end)
        if seq is not None:
            self._consumer.seek(self._partition, await self._offset_of(seq, first, end))
        self._next_seq = seq

    async def _offset_of(self, seq: int, first: int, end: int) -> int:
        """By bisection: markers and aborted transactions keep offsets from following `seq`."""
        latest = await self._latest(first, end)
        if latest is None:
            return end
        if seq > latest.heading.seq + 1:
            raise self._lost(f"decision {seq} was asked for, but the last is {latest.heading.seq}")
        low, high = first, latest.offset + 1
        while low < high:
            middle = (low + high) // 2
            found = await self._entries_from(middle, end)
            if found and (found[0].log_id != latest.log_id or found[0].heading.seq < seq):
                low = found[0].offset + 1
            else:
                high = middle
        return low

    async def _latest(self, first: int, end: int) -> _Entry | None:
        latest, offset, step = None, end, 8
        while latest is None and offset > first:
            offset, step = max(first, end - step), step * 8
            while found := await self._entries_from(latest.offset + 1 if latest else offset, end):
                latest = found[-1]
        return latest

    async def _entries_from(self, offset: int, end: int) -> list[_Entry]:
        """The next few decisions; none only if there are none before `end`."""
        self._consumer.seek(self._partition, offset)
        found: list[_Entry] = []
        async with self._brokers.deadline("read from"):
            while not found and await self._consumer.position(self._partition) < end:
                found = await self._fetch(wait_ms=10)
        return found

    async def _fetch(self, wait_ms: int) -> list[_Entry]:
        try:
            arrived = await self._consumer.getmany(timeout_ms=wait_ms, max_records=500)
        except OffsetOutOfRangeError:
            raise self._lost("decisions expired unread, or the topic was recreated") from None
        return [entry for record in arrived.get(self._partition, ()) if (entry := _entry(record))]

    def _lost(self, what: str) -> OutOfStep:
        return OutOfStep(f"{self._partition.topic}: {what}; follow decisions from now, and sync")


def heading_of(value: bytes | None) -> Heading | None:
    """None for a stray record that is no decision."""
    try:
        return _decode_heading(value or b"")
    except (ValueError, RecursionError):
        return None


def _entry(record: ConsumerRecord) -> _Entry | None:
    if not (heading := heading_of(record.value)):
        return None
    return _Entry(record.offset, dict(record.headers).get(LOG_ID_HEADER), heading, record.value)


@contextlib.asynccontextmanager
async def follow(
    brokers: Brokers, pool: str, start: int | None
) -> AsyncIterator[AsyncIterator[Decision]]:
    layout = await ensure_topics(brokers, pool)
    async with brokers.consumer() as consumer:
        watch = asyncio.create_task(watch_topics(brokers, pool, layout))
        try:
            stream = DecisionStream(brokers, consumer, pool, watch)
            await stream.seek(start)
            yield stream
        finally:
            watch.cancel()
            await asyncio.gather(watch, return_exceptions=True)
