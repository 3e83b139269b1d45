"""Creating a topic as the cluster's settings ask."""

import logging
from typing import NamedTuple

from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code

from moorage.kafka.brokers import KafkaUnavailable
from moorage.kafka.connections import Connections
from moorage.kafka.requests import CLUSTER_DEFAULT, CreateTopic

logger = logging.getLogger(__name__)

# Compaction would drop events and decisions. All else is for the cluster's operators to choose.
_SETTINGS = {"cleanup.policy": "delete"}


class _Answer(NamedTuple):
    code: int
    message: str | None
    replicas: int
    min_in_sync: int


async def create_topic(connections: Connections, name: str) -> bool:
    """Whether it exists now. If not, it is worth trying again."""
    try:
        answer = await _ask(connections, name, await _replicas(connections, name), dry_run=False)
    except KafkaError:
        return False
    if answer.code not in (0, TopicAlreadyExistsError.errno):
        if for_code(answer.code).retriable:
            return False
        raise KafkaUnavailable(
            f"cannot create the topic {name}: {answer.message or for_code(answer.code).__name__}; "
            "create it yourself, with one partition"
        )
    if answer.replicas == 1 and len(connections.cluster.brokers()) > 1:
        logger.warning(
            "%s has one replica, so the pool stops with that broker; to avoid that, give it more, "
            "and set default.replication.factor on the brokers",
            name,
        )
    return True


async def _replicas(connections: Connections, name: str) -> int:
    """The default, unless that is too few for the cluster's own min.insync.replicas.

    Such a topic would refuse every write or, from Kafka 4 on, ignore that minimum.
    """
    default = await _ask(connections, name, CLUSTER_DEFAULT, dry_run=True)
    if 0 < default.replicas < default.min_in_sync:
        for replicas in (default.min_in_sync + 1, default.min_in_sync):  # one to spare, if it can
            if not (await _ask(connections, name, replicas, dry_run=True)).code:
                return replicas
    return CLUSTER_DEFAULT


async def _ask(connections: Connections, name: str, replicas: int, dry_run: bool) -> _Answer:
    # Brokers that run on ZooKeeper take this request only if they are the controller.
    await connections.force_metadata_update()
    if not (controller := connections.cluster.controller):
        raise KafkaError("the cluster has no controller")
    request = CreateTopic(name, replicas, _SETTINGS, dry_run)
    [(_, code, message, _, replicas, settings)] = (
        await connections.send(controller.nodeId, request)
    ).topics
    values = {setting: value for setting, value, *_ in settings or ()}
    return _Answer(code, message, replicas, int(values.get("min.insync.replicas") or 1))
