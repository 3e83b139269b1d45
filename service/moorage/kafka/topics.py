"""A pool's two topics."""

import asyncio
from typing import Any, NamedTuple

from aiokafka.errors import (
    KafkaError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
)

from moorage.kafka.brokers import Brokers, KafkaUnavailable
from moorage.kafka.connections import Connections
from moorage.kafka.creation import create_topic
from moorage.kafka.requests import DescribeTopics
from moorage.runtime.pool import check_pool

LOG_ID_HEADER = "moorage-log"
TRUNCATED_HEADER = "moorage-truncated"
DECISIONS_PARTITION = 0  # one order needs one partition, however many the topic has
WATCH_EVERY_S = 1.0
WATCH_DEADLINE_S = 10.0
WATCH_DIFFERENCES = 3  # a broker may not have heard of a new topic yet
ASK_AGAIN_S = 0.05
_UNKNOWN = UnknownTopicOrPartitionError.errno


class Layout(NamedTuple):
    cluster: str
    event_partitions: int
    # Empty where the brokers have no topic ids.
    events_id: str
    decisions_id: str


def events_topic(pool: str) -> str:
    return f"moorage.{check_pool(pool)}.events"


def decisions_topic(pool: str) -> str:
    return f"moorage.{check_pool(pool)}.decisions"


async def ensure_topics(brokers: Brokers, pool: str) -> Layout:
    """Create the topics that are missing, and wait until both can be used."""
    async with brokers.connections() as connections, brokers.deadline("set up the topics in"):
        created: set[str] = set()
        while not isinstance(found := await _describe(connections, pool), Layout):
            for name in found:
                if name not in created and await create_topic(connections, name):
                    created.add(name)
            await asyncio.sleep(ASK_AGAIN_S)
        return found


async def find_topics(brokers: Brokers, pool: str) -> Layout | list[str]:
    """The names of the missing topics, if any. It creates none."""
    async with brokers.connections() as connections, brokers.deadline("reach the topics in"):
        return await _describe(connections, pool)


async def watch_topics(brokers: Brokers, pool: str, layout: Layout) -> None:
    """Raises when the topics vanish or change; a consumer would wait in silence."""
    differences = 0
    async with brokers.connections() as connections:
        while differences < WATCH_DIFFERENCES:
            await asyncio.sleep(WATCH_EVERY_S)
            async with brokers.deadline("reach the topics in", WATCH_DEADLINE_S):
                found = await _describe(connections, pool)
            differences = 0 if found == layout else differences + 1
    raise KafkaUnavailable(
        f"pool {pool}'s topics have changed: one was deleted, recreated or given more partitions"
    )


async def _describe(connections: Connections, pool: str) -> Layout | list[str]:
    """The names of the missing topics, if any. Waits until each partition has a leader."""
    names = [events_topic(pool), decisions_topic(pool)]
    while True:
        if answer := await _ask(connections, DescribeTopics(*names)):
            topics = {each["topic"]: each for each in answer["topics"]}
            events, decisions = (topics[name] for name in names)
            _check_access(events)
            _check_access(decisions)
            if missing := [name for name in names if topics[name]["error_code"] == _UNKNOWN]:
                return missing
            if _has_leaders(events) and _has_leaders(decisions):
                ids = events.get("topic_id", ""), decisions.get("topic_id", "")
                return Layout(answer["cluster_id"], len(events["partitions"]), *ids)
        await asyncio.sleep(ASK_AGAIN_S)


def _has_leaders(topic: dict[str, Any]) -> bool:
    return min((each["leader"] for each in topic["partitions"]), default=-1) >= 0


def _check_access(topic: dict[str, Any]) -> None:
    if topic["error_code"] == TopicAuthorizationFailedError.errno:
        raise KafkaUnavailable(
            f"Kafka refuses this user the topic {topic['topic']}; grant the permissions that "
            "docs/deploying.md lists"
        )


async def _ask(connections: Connections, request: DescribeTopics) -> dict[str, Any] | None:
    try:
        answer: dict[str, Any] = (await connections.ask_any(request)).to_object()
    except KafkaError:
        return None
    return answer
