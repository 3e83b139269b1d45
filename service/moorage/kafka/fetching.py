"""A consumer's connections, which check each fetch before aiokafka reads it."""

from typing import Any

from aiokafka.client import ConnectionGroup
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import StaleMetadata
from aiokafka.protocol.fetch import FetchRequest

from moorage.kafka.batches import FETCH_BYTES, bounded
from moorage.kafka.connections import Connections
from moorage.kafka.requests import DescribeTopics

_copy = PartitionRecords._consumer_record


def as_fetched(value: bytes) -> bytes:
    """As a consumer's `value_deserializer`, this has it give the records of its batches uncopied.

    They have `offset`, `timestamp`, `key`, `value` and `headers`. The copy takes a microsecond.
    """
    return value


def _copy_unless_spared(records: PartitionRecords, partition: object, record: object) -> object:
    spared = records._value_deserializer is as_fetched
    return record if spared else _copy(records, partition, record)


PartitionRecords._consumer_record = _copy_unless_spared


class FetchingConnections(Connections):
    # If set, records come only from the topic with this id. A fetch names its topic, and would
    # read on in a recreated one that has grown past the offset.
    topic_id = ""

    async def send(
        self, node_id: int, request: Any, *, group: ConnectionGroup = ConnectionGroup.DEFAULT
    ) -> Any:
        response = await super().send(node_id, request, group=group)
        if isinstance(request, FetchRequest):
            allowance = FETCH_BYTES
            for topic, partitions in response.topics:
                if any(records for *_, records in partitions):
                    await self._check_id(node_id, topic)
                for index, (*heading, records) in enumerate(partitions):
                    records, allowance = bounded(records or b"", allowance)
                    partitions[index] = (*heading, records)
        return response

    async def _check_id(self, node_id: int, topic: str) -> None:
        """Asked after the fetch, and of the same broker, so that no recreation can slip between."""
        if self.topic_id:
            [found] = (await super().send(node_id, DescribeTopics(topic))).to_object()["topics"]
            if found.get("topic_id", self.topic_id) != self.topic_id:
                # aiokafka drops the records and fetches again, until `watch_topics` reports it.
                raise StaleMetadata(f"{topic} was recreated")
