"""Reading the events topic from where the log says that it was left."""

import contextlib
import logging
import zlib
from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import TypeAlias

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError
from msgspec.structs import replace

from moorage.kafka.batches import FETCH_BYTES, MAX_BATCH_BYTES, unread_from
from moorage.kafka.brokers import Brokers, KafkaUnavailable
from moorage.kafka.fetching import as_fetched
from moorage.kafka.topics import Layout, events_topic
from moorage.log.loss import AcceptedLosses
from moorage.log.rows import Cursor, PartitionOffset
from moorage.wire.errors import InvalidEvent
from moorage.wire.events import SYNC_TYPES, Event, Input, parse_event

logger = logging.getLogger(__name__)

BATCH_RECORDS = 1000
PARTITION_FETCH_BYTES = 4 * 2**20  # the core stands idle for much of each fetch
PARSE_BYTES = 32 * 1024

# An offset stands for a record that aiokafka cannot decode.
Record: TypeAlias = ConsumerRecord | int


class EventReader:
    """`fetch`, draw some of the `inputs`, and `move_cursor` past them."""

    def __init__(
        self, brokers: Brokers, consumer: AIOKafkaConsumer, topic: str, start: Cursor
    ) -> None:
        self._brokers = brokers
        self._consumer = consumer
        self._topic = topic
        self._partitions = [TopicPartition(topic, number) for number in start.partitions]
        self.cursor = start
        self.caught_up = False  # the last fetch brought all that there was
        self._undrawn: dict[int, deque[Record]] = {}
        self._parsed_ahead: deque[tuple[Event | InvalidEvent, int]] = deque()  # the first of those
        self._last_drawn: dict[int, Record] = {}
        # Where the consumer is, which is past aborted records and markers too.
        self._positions = {number: each.next_offset for number, each in start.partitions.items()}
        consumer.assign(self._partitions)
        self._rewind()

    async def fetch(self, wait_s: float) -> bool:
        """Whether the cursor can move."""
        if any(self._undrawn.values()):
            return True
        self._consumer.resume(*self._partitions)
        async with self._brokers.deadline("read from"):
            try:
                arrived = await self._consumer.getmany(
                    timeout_ms=wait_s * 1000, max_records=BATCH_RECORDS
                )
            except UnicodeDecodeError:
                arrived = await self._read_singly()
            except OffsetOutOfRangeError:
                # The next term finds out which it is, and names the token that accepts it.
                raise KafkaUnavailable(
                    f"{self._topic} no longer has the offset to read next: its events expired, "
                    "or it was recreated"
                ) from None
            for each in self._partitions:
                self._positions[each.partition] = await self._consumer.position(each)
        self._undrawn = {each.partition: deque(records) for each, records in arrived.items()}
        self.caught_up = sum(map(len, arrived.values())) < BATCH_RECORDS and self._is_at_end()
        if arrived and self.caught_up:
            # Fetching ahead would bring the next record or two, and keep the rest a cycle longer.
            self._consumer.pause(*self._partitions)
        offsets = self.cursor.partitions
        return any(offsets[number].next_offset != at for number, at in self._positions.items())

    def inputs(self, timestamps_ms: list[int]) -> Iterator[Input]:
        """They are parsed as they are drawn, so that a cycle's time limit covers that too.

        Each one's timestamp is added to the list, or 0 if it has none.
        """
        several, ahead = len(self._partitions) > 1, self._parsed_ahead
        for number, records in self._undrawn.items():
            place = f"{self._topic}:{number}:"
            while records:
                if not ahead:
                    ahead += _parse_some(records)
                parsed, offset = ahead.popleft()
                record = self._last_drawn[number] = records.popleft()
                timestamps_ms.append(0 if isinstance(record, int) else record.timestamp or 0)
                yield _refuse_sync(parsed) if several else parsed, f"{place}{offset}"

    def move_cursor(self) -> Cursor:
        offsets = dict(self.cursor.partitions)
        for number, record in self._last_drawn.items():
            offsets[number] = _offset_after(record)
        self._last_drawn.clear()
        for number, position in self._positions.items():
            if not self._undrawn.get(number):
                offsets[number] = replace(offsets[number], next_offset=position)
        self.cursor = replace(self.cursor, partitions=offsets)
        return self.cursor

    @property
    def lag(self) -> int:
        """Offsets not read yet, as of the last fetch."""
        offsets = self.cursor.partitions
        return sum(
            max(0, self._end_of(each) - offsets[each.partition].next_offset)
            for each in self._partitions
        )

    async def ends(self) -> dict[int, int]:
        async with self._brokers.deadline("read from"):
            ends = await self._consumer.end_offsets(self._partitions)
        return {partition.partition: offset for partition, offset in ends.items()}

    def _is_at_end(self) -> bool:
        """What lies beyond a producer's open transaction cannot be read yet, and is no backlog."""
        stable = self._consumer.last_stable_offset
        return all((stable(p) or 0) <= self._positions[p.partition] for p in self._partitions)

    def _end_of(self, partition: TopicPartition) -> int:
        return self._consumer.highwater(partition) or 0

    async def _read_singly(self) -> dict[TopicPartition, list[Record]]:
        """Get past a header that aiokafka cannot decode."""
        self._rewind()
        arrived: dict[TopicPartition, list[Record]] = {}
        size = 0
        for partition in self._partitions:
            records = arrived[partition] = []
            try:
                while len(records) < BATCH_RECORDS and size < FETCH_BYTES:
                    one = await self._consumer.getmany(partition, timeout_ms=300, max_records=1)
                    if not one:
                        break
                    records += one[partition]
                    size += sum(len(each.value or b"") for each in one[partition])
            except UnicodeDecodeError:
                offset = await self._consumer.position(partition)
                records.append(offset)
                self._consumer.seek(partition, offset + 1)
                break
        return arrived

    def _rewind(self) -> None:
        for partition in self._partitions:
            self._consumer.seek(partition, self._positions[partition.partition])


def _parse_some(records: Iterable[Record]) -> Iterator[tuple[Event | InvalidEvent, int]]:
    """The first few. Parsing and applying are each quicker in a run than by turns."""
    size = 0
    for record in records:
        yield _parse(record)
        if isinstance(record, int) or (size := size + len(record.value or b"")) > PARSE_BYTES:
            return


def _parse(record: Record) -> tuple[Event | InvalidEvent, int]:
    """What the record says, and its offset."""
    if isinstance(record, int):
        return InvalidEvent(
            "a header's name in this record, or earlier in its batch, is not UTF-8; mend the "
            "producer and send the event again"
        ), record
    if (first := unread_from(record)) is not None:
        return InvalidEvent(
            f"the batch of offsets {first} to {record.offset} expands past the limit of "
            f"{MAX_BATCH_BYTES} bytes; lower the producer's batch.size and send its events again"
        ), first
    try:
        return parse_event(record.value), record.offset
    except Exception as error:  # parsing changes nothing, so there is nothing to recover
        logger.exception("cannot parse the record at offset %d", record.offset)
        problem = f"Moorage failed on this record; report that ({type(error).__name__})"
        return InvalidEvent(problem), record.offset


def _offset_after(record: Record) -> PartitionOffset:
    if isinstance(record, int):
        return PartitionOffset(record + 1)
    return PartitionOffset(record.offset + 1, record.offset, _digest(record))


def _refuse_sync(parsed: Event | InvalidEvent) -> Event | InvalidEvent:
    if isinstance(parsed, Event) and parsed.type in SYNC_TYPES:
        return InvalidEvent(
            f"type: {parsed.type} needs an order between objects, and this topic has several "
            "partitions; use an events topic with one"
        )
    return parsed


def _digest(record: ConsumerRecord) -> int:
    return zlib.crc32(record.value or b"", record.timestamp & 0xFFFFFFFF)


@contextlib.asynccontextmanager
async def open_events(
    brokers: Brokers,
    pool: str,
    layout: Layout,
    cursor: Cursor | None,
    accepted_losses: AcceptedLosses,
) -> AsyncIterator[EventReader]:
    topic = events_topic(pool)
    async with (
        brokers.consumer(isolation_level="read_uncommitted") as probe,
        brokers.deadline("read from"),
    ):
        start = await _starting_point(probe, topic, layout, cursor, accepted_losses)
    async with brokers.consumer(
        layout.events_id,
        value_deserializer=as_fetched,
        max_partition_fetch_bytes=PARTITION_FETCH_BYTES,
    ) as consumer:
        yield EventReader(brokers, consumer, topic, start)


async def _starting_point(
    probe: AIOKafkaConsumer,
    topic: str,
    layout: Layout,
    cursor: Cursor | None,
    accepted_losses: AcceptedLosses,
) -> Cursor:
    """The log's cursor, once it is certain that the topic goes on from there."""
    partitions = [TopicPartition(topic, number) for number in range(layout.event_partitions)]
    firsts = await probe.beginning_offsets(partitions)
    offsets = dict(cursor.partitions) if cursor else {}
    if cursor and not await _is_same_topic(probe, layout, cursor, firsts):
        accepted_losses.require(
            "new-events-topic",
            cursor,
            f"{topic} is not the topic that this log was read from: it was recreated or cut "
            "short, or --kafka names another cluster",
            to="read it from its start (then have the orchestrator sync)",
        )
        offsets = {each.partition: PartitionOffset(first) for each, first in firsts.items()}
    for partition, first in firsts.items():
        wanted = offsets.setdefault(partition.partition, PartitionOffset(0)).next_offset
        if wanted < first:
            accepted_losses.require(
                "expired-input",
                cursor,
                f"offsets {wanted} to {first - 1} of {topic}:{partition.partition} expired before "
                "they were read",
                to="go on without them (then have the orchestrator sync)",
            )
            offsets[partition.partition] = PartitionOffset(first)
    return Cursor(layout.cluster, dict(sorted(offsets.items())), layout.events_id)


async def _is_same_topic(
    probe: AIOKafkaConsumer, layout: Layout, cursor: Cursor, firsts: dict[TopicPartition, int]
) -> bool:
    """The last record read shows a topic that was cut short, or recreated where there is no id."""
    if cursor.topic_id and layout.events_id and cursor.topic_id != layout.events_id:
        return False
    if cursor.cluster != layout.cluster or len(cursor.partitions) > layout.event_partitions:
        return False
    for partition, end in (await probe.end_offsets(list(firsts))).items():
        read = cursor.partitions.get(partition.partition, PartitionOffset(0))
        if read.next_offset > end:
            return False
        if read.last_offset >= firsts[partition]:
            probe.assign([partition])
            probe.seek(partition, read.last_offset)
            record = None
            while record is None and await probe.position(partition) <= read.last_offset:
                found = await probe.getmany(timeout_ms=100, max_records=1)
                record = found[partition][0] if found else None
            probe.unsubscribe()
            # Compaction may have taken the record, which leaves nothing to compare.
            if record and record.offset == read.last_offset and _digest(record) != read.last_digest:
                return False
    return True
