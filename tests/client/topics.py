"""The other end of a pool's topics, on the real broker."""

import asyncio
import json

from aiokafka import TopicPartition

from moorage.kafka.brokers import Brokers
from moorage.kafka.topics import LOG_ID_HEADER, decisions_topic, events_topic


async def sent(kafka, pool):
    """All that is in the events topic, as (key, event)."""
    partition, records = TopicPartition(events_topic(pool), 0), []
    async with Brokers(kafka).consumer() as consumer, asyncio.timeout(60):
        end = (await consumer.end_offsets([partition]))[partition]
        consumer.assign([partition])
        consumer.seek(partition, 0)
        while len(records) < end:
            records += (await consumer.getmany(timeout_ms=100)).get(partition, [])
    return [(each.key and each.key.decode(), json.loads(each.value)) for each in records]


def bind(seq, node="n1"):
    heading = {"type": "bind", "seq": seq, "event": seq, "time": "2026-01-05T10:00:00Z"}
    return heading | {"pod": f"default/p{seq}", "uid": "", "node": node}


async def publish(producer, pool, decisions, log_id=b"first", commit=True):
    """One transaction. A decision may be any JSON value."""
    await producer.begin_transaction()
    stored = [
        await producer.send(
            decisions_topic(pool), json.dumps(each).encode(), headers=[(LOG_ID_HEADER, log_id)]
        )
        for each in decisions
    ]
    await asyncio.gather(*stored)
    await (producer.commit_transaction() if commit else producer.abort_transaction())
