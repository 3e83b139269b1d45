"""How far a pool's topics are from its log, as seen from outside the leader. It only reads."""

import time
from datetime import datetime
from typing import NamedTuple

from aiokafka import TopicPartition

from moorage.core.model.clock import LATEST_US, time_at
from moorage.kafka.brokers import Brokers, KafkaUnavailable
from moorage.kafka.source import EventReader, open_events
from moorage.kafka.topics import (
    DECISIONS_PARTITION,
    Layout,
    decisions_topic,
    events_topic,
    find_topics,
)
from moorage.log.loss import AcceptedLosses, Loss
from moorage.log.rows import Cursor
from moorage.log.store import Log

ANSWER_WITHIN_S = 5.0
COUNT_FOR_S = 1.0


class Unread(NamedTuple):
    events: int = 0
    is_exact: bool = True  # or else markers and aborted records are counted too
    since: datetime | None = None  # the timestamp of the first
    uncommitted: int = 0  # further offsets, which a producer's open transaction holds back


class LagProbe:
    """For any number of pools. Once Kafka has not answered, it is not waited for again."""

    def __init__(self, brokers: Brokers) -> None:
        self._brokers = brokers
        self._outage: KafkaUnavailable | None = None

    async def unread(self, log: Log) -> Unread:
        """Raises `Loss` if the topics do not go on from where the log has left them."""
        await self._check_answers()
        # The log is read first, so that a leader's progress cannot put it ahead of the topics.
        published, cursor = await log.published(), await _cursor_of(log)
        async with self._brokers.deadline("read from", ANSWER_WITHIN_S + COUNT_FOR_S):
            layout = await find_topics(self._brokers, log.pool)
            if not isinstance(layout, Layout):
                if not published and events_topic(log.pool) in layout:
                    return Unread()  # nothing has been sent yet
                raise Loss(
                    f"Kafka has no topic {' or '.join(layout)}: it was deleted, or --kafka names "
                    "another cluster"
                )
            written, decisions_end = await self._ends(log.pool, layout)
            losses = AcceptedLosses(log.id)
            async with open_events(self._brokers, log.pool, layout, cursor, losses) as reader:
                ends = await reader.ends()
                unread = await _count(reader, ends)
        if published and decisions_end < published.offset:
            raise Loss(
                f"{decisions_topic(log.pool)} is shorter than what was published to it; `serve` "
                "stops, and its last line says how to go on"
            )
        if (moved := await _cursor_of(log)) and moved != cursor and not _behind(moved, ends):
            unread = Unread()  # they were only on their way to the leader
        return unread._replace(uncommitted=max(0, written - sum(ends.values())))

    async def _check_answers(self) -> None:
        if self._outage:
            raise self._outage
        try:
            async with (
                self._brokers.deadline("connect to", ANSWER_WITHIN_S),
                self._brokers.connections(),
            ):
                pass
        except KafkaUnavailable as error:
            self._outage = error
            raise

    async def _ends(self, pool: str, layout: Layout) -> tuple[int, int]:
        """Of all partitions of events together, and of decisions. Open transactions count."""
        events = [TopicPartition(events_topic(pool), n) for n in range(layout.event_partitions)]
        decisions = TopicPartition(decisions_topic(pool), DECISIONS_PARTITION)
        async with self._brokers.consumer(isolation_level="read_uncommitted") as probe:
            ends = await probe.end_offsets([*events, decisions])
        return sum(ends[each] for each in events), ends[decisions]


async def _cursor_of(log: Log) -> Cursor | None:
    return head.decode().cursor if (head := await log.head()) else None


async def _count(reader: EventReader, ends: dict[int, int]) -> Unread:
    """By reading as a leader would, since offsets also count markers and aborted records."""
    events, timestamps_ms = 0, list[int]()
    give_up = time.monotonic() + COUNT_FOR_S
    while _behind(reader.cursor, ends) and time.monotonic() < give_up:
        await reader.fetch(0.05)
        for _ in reader.inputs(timestamps_ms):
            events += 1
            if time.monotonic() > give_up:
                break
        reader.move_cursor()
    rest = _behind(reader.cursor, ends)
    first_ms = min((each for each in timestamps_ms if 0 < each < LATEST_US // 1000), default=0)
    return Unread(events + rest, not rest, time_at(first_ms * 1000) if first_ms else None)


def _behind(cursor: Cursor, ends: dict[int, int]) -> int:
    read = {number: each.next_offset for number, each in cursor.partitions.items()}
    return sum(max(0, end - read.get(number, 0)) for number, end in ends.items())
