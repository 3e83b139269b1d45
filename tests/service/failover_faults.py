"""Faults of a `ReplicatedTrial` in which Kafka or Postgres loses a server."""

import asyncio
from contextlib import asynccontextmanager

from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest

from moorage.kafka.topics import decisions_topic, events_topic
from scripts.local_services import Kafka, Postgres
from tests.service.harness import eventually
from tests.service.process_faults import stalled
from tests.service.trial import POOL, Outage

TOPICS = {
    events_topic(POOL): "events",
    decisions_topic(POOL): "decisions",
    "__transaction_state": "transactions",
}


async def _partitions(broker):
    """The leader and in-sync replicas of each topic's one partition, as this broker has them."""
    # An admin client would choose whom to ask, and might choose the frozen broker.
    connection = await create_conn("127.0.0.1", broker.port)
    try:
        answer = await connection.send(MetadataRequest(list(TOPICS)))
    finally:
        connection.close()
    return {
        TOPICS[topic["topic"]]: (partition["leader"], set(partition["isr"]))
        for topic in answer.to_object()["topics"]
        for partition in topic["partitions"]
    }


async def _leaders_in_step(cluster):
    """Each topic's leader, once all brokers agree on them and hold every record."""

    async def leaders():
        first, *others = [await _partitions(broker) for broker in cluster.brokers]
        full = [len(in_sync) == len(cluster.brokers) for _, in_sync in first.values()]
        if sum(full) == len(TOPICS) and all(other == first for other in others):
            return {topic: leader for topic, (leader, _) in first.items()}
        return None

    return await eventually(leaders, "three replicas in sync", every_s=0.1)


@asynccontextmanager
async def _broker_lost(trial, topic, lose, bring_back):
    """The leader of `topic`, or with None any broker."""
    brokers = trial.kafka.brokers
    leaders = await _leaders_in_step(trial.kafka)
    victim = leaders[topic] if topic else trial.rng.randrange(len(brokers))
    survivors = set(range(len(brokers))) - {victim}

    async def survivors_lead():
        views = [await _partitions(brokers[each]) for each in survivors]
        return all(view[topic][0] in survivors for view in views for topic in leaders)

    lose(brokers[victim])
    await eventually(survivors_lead, "new leaders in Kafka", every_s=0.1)
    led = ", ".join(topic for topic, leader in sorted(leaders.items()) if leader == victim)
    yield Outage(note=f"broker {victim} led {led or 'nothing'}")
    await asyncio.to_thread(bring_back, brokers[victim])
    await _leaders_in_step(trial.kafka)


def kill_events_leader(trial, _):
    return _broker_lost(trial, "events", Kafka.crash, Kafka.start)


def kill_decisions_leader(trial, _):
    return _broker_lost(trial, "decisions", Kafka.crash, Kafka.start)


def kill_coordinator(trial, _):
    return _broker_lost(trial, "transactions", Kafka.crash, Kafka.start)


def kill_any_broker(trial, _):
    return _broker_lost(trial, None, Kafka.crash, Kafka.start)


def freeze_events_leader(trial, _):
    return _broker_lost(trial, "events", Kafka.freeze, Kafka.thaw)


def freeze_decisions_leader(trial, _):
    return _broker_lost(trial, "decisions", Kafka.freeze, Kafka.thaw)


def freeze_coordinator(trial, _):
    return _broker_lost(trial, "transactions", Kafka.freeze, Kafka.thaw)


def freeze_any_broker(trial, _):
    return _broker_lost(trial, None, Kafka.freeze, Kafka.thaw)


@asynccontextmanager
async def _primary_lost(trial, lose):
    pair = trial.postgres
    # The order of hosts in the URL matters to a client that tries them in turn.
    note = f"host {pair.servers.index(pair.primary) + 1} of the URL"
    lose(pair.primary)
    await asyncio.sleep(trial.rng.uniform(0, 2))  # whoever promotes has to notice first
    await asyncio.to_thread(pair.promote)
    await asyncio.to_thread(pair.primary.sql, "CREATE TABLE writable (); DROP TABLE writable")
    yield Outage(note=note)
    await asyncio.to_thread(pair.rebuild_replica)


def kill_primary(trial, _):
    return _primary_lost(trial, Postgres.crash)


def freeze_primary(trial, _):
    return _primary_lost(trial, Postgres.freeze)


def stall_primary(trial, _):
    return stalled(trial, trial.postgres.primary)


def stall_replica(trial, _):
    return stalled(trial, trial.postgres.replica)
