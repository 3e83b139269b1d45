"""`moorage watch`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec

from moorage.cli.options import DEFAULT_POOL, Format, Kafka, Output, Pool
from moorage.cli.printing import DecisionPrinter, warn
from moorage.wire.decisions import Decision

if TYPE_CHECKING:
    from moorage.kafka.brokers import Brokers


def watch(kafka: Kafka, pool: Pool = DEFAULT_POOL, output: Output = Format.TABLE) -> None:
    """Follow a pool's decisions from the start, until Ctrl-C.

    \b
    Examples:
      moorage watch --kafka localhost:9092
      moorage watch --kafka localhost:9092 -o json | jq 'select(.type == "preempt")'
    """
    import asyncio

    asyncio.run(_watch(kafka, pool, output))


async def _watch(kafka: str, pool: str, output: Format) -> None:
    from moorage.kafka.brokers import Brokers
    from moorage.kafka.topics import ensure_topics, watch_topics
    from moorage.runtime.race import race

    brokers = Brokers(kafka)
    layout = await ensure_topics(brokers, pool)
    await race(_print_all(brokers, pool, output), watch_topics(brokers, pool, layout))


async def _print_all(brokers: Brokers, pool: str, output: Format) -> None:
    """Unlike the client, this shows whatever the topic still holds, of any log and any type."""
    from aiokafka import TopicPartition

    from moorage.client.decisions import heading_of
    from moorage.kafka.topics import DECISIONS_PARTITION, decisions_topic

    partition = TopicPartition(decisions_topic(pool), DECISIONS_PARTITION)
    printer = DecisionPrinter(output)
    async with brokers.consumer(auto_offset_reset="earliest") as consumer:
        consumer.assign([partition])
        while True:
            async with brokers.deadline("read from"):
                arrived = await consumer.getmany(timeout_ms=1000, max_records=2000)
            decisions = []
            for record in arrived.get(partition, ()):
                if heading := heading_of(record.value):
                    decisions.append(_decoded(record.value, output) or heading)
                else:
                    warn(f"{partition.topic}: the record at offset {record.offset} is no decision")
            printer.print(decisions)


def _decoded(value: bytes, output: Format) -> Any:
    """JSON keeps the types and fields of later releases; the table knows only this one's."""
    try:
        return msgspec.json.decode(value, type=Any if output is Format.JSON else Decision)
    except ValueError:
        return None
