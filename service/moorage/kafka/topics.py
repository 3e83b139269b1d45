"""A pool's two topics."""

import asyncio
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from moorage.kafka.brokers import Brokers, KafkaUnavailable
from moorage.pool import check_pool

LOG_ID_HEADER = "moorage-log"
TRUNCATED_HEADER = "moorage-truncated"
DECISIONS_PARTITION = 0  # one order needs one partition, however many the topic has
WATCH_EVERY_S = 1.0
WATCH_FAILURES = 3  # one broker of several may be down


class Layout(NamedTuple):
    cluster: str
    event_partitions: int


def events_topic(pool: str) -> str:
    return f"moorage.{check_pool(pool)}.events"


def decisions_topic(pool: str) -> str:
    return f"moorage.{check_pool(pool)}.decisions"


async def ensure_topics(brokers: Brokers, pool: str) -> Layout:
    """Create the topics that are missing, and wait until both can be used."""
    names = [events_topic(pool), decisions_topic(pool)]
    async with brokers.admin() as admin, brokers.deadline("set up the topics in"):
        cluster = await admin.describe_cluster()
        # Describing a missing topic would have some brokers create it with their own defaults.
        if missing := sorted(set(names) - set(await admin.list_topics())):
            await _create(admin, missing, replicas=min(3, len(cluster["brokers"])))
        while not (counts := await _partition_counts(admin, names)):
            await asyncio.sleep(0.02)
        return Layout(cluster["cluster_id"], counts[0])


async def watch_topics(brokers: Brokers, pool: str, layout: Layout) -> None:
    """Raises when the topics vanish or change; a consumer would wait in silence."""
    names = [events_topic(pool), decisions_topic(pool)]
    failures = 0
    async with brokers.admin() as admin:
        while True:
            await asyncio.sleep(WATCH_EVERY_S)
            try:
                async with brokers.deadline("reach", seconds=5):
                    counts = await _partition_counts(admin, names)
                if not counts or counts[0] != layout.event_partitions:
                    raise KafkaUnavailable(f"the partitions of pool {pool}'s topics have changed")
                failures = 0
            except KafkaUnavailable:
                if (failures := failures + 1) == WATCH_FAILURES:
                    raise


async def _partition_counts(admin: AIOKafkaAdminClient, names: list[str]) -> list[int] | None:
    """None unless every topic exists and every partition has a leader."""
    topics = {topic["topic"]: topic["partitions"] for topic in await admin.describe_topics(names)}
    if all(parts and all(part["leader"] >= 0 for part in parts) for parts in topics.values()):
        return [len(topics[name]) for name in names]
    return None


async def _create(admin: AIOKafkaAdminClient, names: list[str], replicas: int) -> None:
    settings = {
        "cleanup.policy": "delete",
        "min.insync.replicas": str(max(1, replicas - 1)),
        "unclean.leader.election.enable": "false",
    }
    topics = [NewTopic(name, 1, replicas, topic_configs=settings) for name in names]
    for name, code, message in (await admin.create_topics(topics)).topic_errors:
        if code and code != TopicAlreadyExistsError.errno:
            raise KafkaUnavailable(
                f"cannot create the topic {name}: {message or for_code(code).__name__}; "
                "create it yourself, with one partition"
            )
