"""A transaction that is opened before its decisions are committed to the log."""

import confluent_kafka
import pytest

from moorage.kafka import publisher as publishing
from moorage.kafka.brokers import Brokers
from moorage.kafka.publisher import SpentProducer, open_publisher
from moorage.kafka.records import encode
from moorage.wire.decisions import MAX_VICTIMS_BYTES, Bind, Preempt, Victim
from tests.service.harness import eventually


def bind(seq, node="n1"):
    return Bind(seq, 1, "", f"default/p{seq}", "", node)


@pytest.fixture
async def publisher(kafka, pool, topics, request, monkeypatch):
    """It has published seq 1. A parameter is its transactions' timeout."""
    if timeout_ms := getattr(request, "param", None):
        monkeypatch.setattr(publishing, "TRANSACTION_TIMEOUT_MS", timeout_ms)
    async with open_publisher(Brokers(kafka), pool, "log") as publisher:
        monkeypatch.undo()
        await publisher.publish([bind(1)])
        yield publisher


async def is_open_at_the_broker(publisher):
    await eventually(lambda: publisher._producer._txn_manager.txn_partitions, "a transaction")


async def published(topics, count):
    return [(each["seq"], each["node"]) for each in await topics.read(count)]


async def test_it_holds_no_consumer_back(publisher, topics):
    publisher.expect(2)
    await is_open_at_the_broker(publisher)
    topics.producer.produce(topics.decisions, b'{"seq": 0, "node": "of another producer"}')
    topics.producer.flush()
    assert len(await topics.read(2)) == 2
    await publisher.publish([bind(2)])
    assert await published(topics, 3) == [(1, "n1"), (0, "of another producer"), (2, "n1")]


async def test_one_is_open_only_while_decisions_are_to_come(publisher):
    publisher.expect(3)
    await publisher.publish([bind(2)])
    await is_open_at_the_broker(publisher)
    await publisher.publish([])
    await publisher.publish([bind(3)])
    publisher.expect(3)
    assert not publisher._producer._txn_manager.is_in_transaction()


@pytest.mark.parametrize("publisher", [1000], indirect=True)
async def test_one_that_times_out_during_a_slow_commit_loses_nothing(publisher, topics):
    publisher.expect(2)
    consumer, partition = topics.consumer(), confluent_kafka.TopicPartition(topics.decisions, 0)
    # A record, the end of its transaction, and the end of the empty one.
    await eventually(lambda: consumer.get_watermark_offsets(partition)[1] == 3, "an abort")
    consumer.close()
    with pytest.raises(SpentProducer):
        await publisher.publish([bind(2)])
    await publisher.restart()
    await publisher.publish([bind(2)])
    assert await published(topics, 2) == [(1, "n1"), (2, "n1")]


@pytest.mark.parametrize("opened_first", [True, False])
async def test_a_successor_fences_it(publisher, kafka, pool, topics, opened_first):
    if opened_first:
        publisher.expect(2)
        await is_open_at_the_broker(publisher)
    async with open_publisher(Brokers(kafka), pool, "log") as successor:
        assert (await successor.survey(0)).last_seq == 1
        publisher.expect(2)
        with pytest.raises(SpentProducer):
            await publisher.publish([bind(2, "stale")])
        await successor.publish([bind(2)])
    assert await published(topics, 2) == [(1, "n1"), (2, "n1")]


async def test_the_largest_preempt_keeps_all_its_victims(publisher, topics):
    name, short = "\x01" * 400, "\x01" * 128  # each character takes six bytes
    key, victim = f"{short}/{name}", Victim("default/v", "", 0, "Never", "n1")
    victims = [victim] * (MAX_VICTIMS_BYTES // len(encode(victim) + b","))
    fields = key, short, name, victims, 1, "Never", [key] * 64, True, "\x01" * 1024, True, name
    await publisher.publish([Preempt(2, 1, "", *fields)])
    _, decision = await topics.read(2)
    assert (len(decision["victims"]), len(decision["brokenBudgets"])) == (len(victims), 64)
