"""Reading the events topic from where the log says that it was left."""

import contextlib
import zlib
from collections.abc import AsyncIterator

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from moorage.kafka.brokers import Brokers
from moorage.kafka.topics import Layout, events_topic
from moorage.log.inputs import Input
from moorage.log.loss import Consent
from moorage.log.rows import Cursor, Mark
from moorage.wire.errors import InvalidEvent
from moorage.wire.events import Event, parse_event

BATCH_RECORDS = 1000


class EventReader:
    def __init__(
        self, brokers: Brokers, consumer: AIOKafkaConsumer, topic: str, start: Cursor
    ) -> None:
        self._brokers = brokers
        self._consumer = consumer
        self._partitions = [TopicPartition(topic, number) for number in start.partitions]
        self.cursor = start
        consumer.assign(self._partitions)
        self._rewind()

    async def read(self, wait_s: float) -> list[Input]:
        """What has arrived. `cursor` moves past it, and past aborted records too."""
        marks = dict(self.cursor.partitions)
        inputs: list[Input] = []
        self._consumer.resume(*self._partitions)
        async with self._brokers.deadline("read from"):
            try:
                arrived = await self._consumer.getmany(
                    timeout_ms=wait_s * 1000, max_records=BATCH_RECORDS
                )
            except UnicodeDecodeError:
                arrived = await self._read_singly()
            for partition in self._partitions:
                mark = marks[partition.partition]
                last = mark.last_offset, mark.last_digest
                if records := arrived.get(partition):
                    inputs += self._parse(partition, records)
                    readable = not isinstance(records[-1], int)
                    last = (records[-1].offset, _digest(records[-1])) if readable else (-1, 0)
                marks[partition.partition] = Mark(await self._consumer.position(partition), *last)
        self.cursor = Cursor(self.cursor.cluster, marks)
        if len(inputs) < BATCH_RECORDS and not self.lag:
            # Fetching ahead would bring the next record or two, and keep the rest a cycle longer.
            self._consumer.pause(*self._partitions)
        return inputs

    @property
    def lag(self) -> int:
        """Offsets not read yet, as of the last fetch."""
        marks = self.cursor.partitions
        return sum(
            max(0, (self._consumer.highwater(each) or 0) - marks[each.partition].next_offset)
            for each in self._partitions
        )

    async def ends(self) -> dict[int, int]:
        async with self._brokers.deadline("read from"):
            ends = await self._consumer.end_offsets(self._partitions)
        return {partition.partition: offset for partition, offset in ends.items()}

    def _parse(self, partition: TopicPartition, records: list[ConsumerRecord | int]) -> list[Input]:
        place = f"{partition.topic}:{partition.partition}:"
        inputs: list[Input] = [
            (_unreadable(), f"{place}{record}")
            if isinstance(record, int)
            else (parse_event(record.value), f"{place}{record.offset}")
            for record in records
        ]
        if len(self._partitions) > 1:
            return [(_refuse_sync(parsed), source) for parsed, source in inputs]
        return inputs

    async def _read_singly(self) -> dict[TopicPartition, list[ConsumerRecord | int]]:
        """Get past a header that aiokafka cannot decode. An offset stands for each such record."""
        self._rewind()
        arrived: dict[TopicPartition, list[ConsumerRecord | int]] = {}
        for partition in self._partitions:
            records = arrived[partition] = []
            try:
                while len(records) < BATCH_RECORDS and (
                    one := await self._consumer.getmany(partition, timeout_ms=300, max_records=1)
                ):
                    records += one[partition]
            except UnicodeDecodeError:
                offset = await self._consumer.position(partition)
                records.append(offset)
                self._consumer.seek(partition, offset + 1)
                break
        return arrived

    def _rewind(self) -> None:
        for partition in self._partitions:
            self._consumer.seek(partition, self.cursor.partitions[partition.partition].next_offset)


def _unreadable() -> InvalidEvent:
    return InvalidEvent(
        "a header's name in this record, or earlier in its batch, is not UTF-8; mend the "
        "producer and send the event again"
    )


def _refuse_sync(parsed: Event | InvalidEvent) -> Event | InvalidEvent:
    if isinstance(parsed, Event) and parsed.type in ("SYNC_BEGIN", "SYNC_END"):
        return InvalidEvent(
            f"type: {parsed.type} needs an order between objects, and this topic has several "
            "partitions; use an events topic with one"
        )
    return parsed


def _digest(record: ConsumerRecord) -> int:
    return zlib.crc32(record.value or b"", record.timestamp & 0xFFFFFFFF)


@contextlib.asynccontextmanager
async def open_events(
    brokers: Brokers, pool: str, layout: Layout, cursor: Cursor | None, consent: Consent
) -> AsyncIterator[EventReader]:
    topic = events_topic(pool)
    async with brokers.consumer(isolation_level="read_uncommitted") as probe:
        async with brokers.deadline("read from"):
            start = await _starting_point(probe, topic, layout, cursor, consent)
        async with brokers.consumer() as consumer:
            yield EventReader(brokers, consumer, topic, start)


async def _starting_point(
    probe: AIOKafkaConsumer, topic: str, layout: Layout, cursor: Cursor | None, consent: Consent
) -> Cursor:
    """The log's cursor, once it is certain that the topic goes on from there."""
    partitions = [TopicPartition(topic, number) for number in range(layout.event_partitions)]
    firsts = await probe.beginning_offsets(partitions)
    marks = dict(cursor.partitions) if cursor else {}
    if cursor and not await _is_same_topic(probe, layout, cursor, firsts):
        consent.require(
            "new-events-topic",
            cursor,
            f"{topic} is not the topic that this log was read from: it was recreated or cut "
            "short, or --kafka names another cluster",
            to="read it from its start (then have the orchestrator sync)",
        )
        marks = {each.partition: Mark(first) for each, first in firsts.items()}
    for partition, first in firsts.items():
        wanted = marks.setdefault(partition.partition, Mark(0)).next_offset
        if wanted < first:
            consent.require(
                "expired-input",
                cursor,
                f"offsets {wanted} to {first - 1} of {topic}:{partition.partition} expired before "
                "they were read",
                to="go on without them (then have the orchestrator sync)",
            )
            marks[partition.partition] = Mark(first)
    return Cursor(layout.cluster, dict(sorted(marks.items())))


async def _is_same_topic(
    probe: AIOKafkaConsumer, layout: Layout, cursor: Cursor, firsts: dict[TopicPartition, int]
) -> bool:
    """aiokafka knows no topic ids, so the last record read stands in for one."""
    if cursor.cluster != layout.cluster or len(cursor.partitions) > layout.event_partitions:
        return False
    for partition, end in (await probe.end_offsets(list(firsts))).items():
        mark = cursor.partitions.get(partition.partition, Mark(0))
        if mark.next_offset > end:
            return False
        if mark.last_offset >= firsts[partition]:
            probe.assign([partition])
            probe.seek(partition, mark.last_offset)
            record = None
            while record is None and await probe.position(partition) <= mark.last_offset:
                found = await probe.getmany(timeout_ms=100, max_records=1)
                record = found[partition][0] if found else None
            probe.unsubscribe()
            # Compaction may have taken the record, which leaves nothing to compare.
            if record and record.offset == mark.last_offset and _digest(record) != mark.last_digest:
                return False
    return True
