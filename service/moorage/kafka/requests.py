"""Two request versions that aiokafka lacks, declared with its own schema types."""

from io import BytesIO
from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.types import (
    AbstractType,
    Boolean,
    CompactArray,
    CompactString,
    Int8,
    Int16,
    Int32,
    Schema,
)

CLUSTER_DEFAULT = -1
_TEXT = CompactString("utf-8")


class _TopicId(AbstractType[str]):  # type: ignore[misc]
    """Sixteen bytes, as hex. All zeros stand for none, which is the empty string here."""

    @classmethod
    def encode(cls, value: str) -> bytes:
        return bytes.fromhex(value).ljust(16, b"\0")

    @classmethod
    def decode(cls, data: BytesIO) -> str:
        return value.hex() if any(value := data.read(16)) else ""


def _list_of(*fields: tuple[str, Any]) -> CompactArray:
    return CompactArray(*fields, tagged_fields=())


class _MetadataResponseV10(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    _PARTITIONS = _list_of(
        ("error_code", Int16),
        ("partition", Int32),
        ("leader", Int32),
        ("leader_epoch", Int32),
        ("replicas", CompactArray(Int32)),
        ("isr", CompactArray(Int32)),
        ("offline_replicas", CompactArray(Int32)),
    )
    _TOPICS = _list_of(
        ("error_code", Int16),
        ("topic", _TEXT),
        ("topic_id", _TopicId),
        ("is_internal", Boolean),
        ("partitions", _PARTITIONS),
        ("authorized_operations", Int32),
    )
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", _list_of(("id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT))),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", _TOPICS),
        ("authorized_operations", Int32),
        tagged_fields=(),
    )


class _MetadataV10(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, RESPONSE_TYPE = 3, 10, _MetadataResponseV10
    SCHEMA = Schema(
        ("topics", _list_of(("topic_id", _TopicId), ("topic", _TEXT))),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_authorized_operations", Boolean),
        ("include_topic_authorized_operations", Boolean),
        tagged_fields=(),
    )


class DescribeTopics(Request[MetadataRequest_v4 | _MetadataV10]):  # type: ignore[misc]
    """Creates none. From Kafka 2.8 on the answer has `topic_id`, which recreating changes."""

    API_KEY = 3

    def __init__(self, *names: str) -> None:
        self._names = names

    def build(self, version: Any) -> RequestStruct:
        if version is _MetadataV10:
            return version([("", name) for name in self._names], False, False, False)
        return version(self._names, False)


class _CreateTopicsResponseV5(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 19, 5
    _SETTINGS = _list_of(
        ("name", _TEXT),
        ("value", _TEXT),
        ("read_only", Boolean),
        ("source", Int8),
        ("is_sensitive", Boolean),
    )
    _TOPICS = _list_of(
        ("name", _TEXT),
        ("error_code", Int16),
        ("error_message", _TEXT),
        ("partitions", Int32),
        # Only a user who may describe the topic's settings is told these two.
        ("replicas", Int16),
        ("settings", _SETTINGS),
    )
    SCHEMA = Schema(("throttle_time_ms", Int32), ("topics", _TOPICS), tagged_fields=())


class _CreateTopicsV5(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, RESPONSE_TYPE = 19, 5, _CreateTopicsResponseV5
    _TOPICS = _list_of(
        ("name", _TEXT),
        ("partitions", Int32),
        ("replicas", Int16),
        ("assignments", _list_of(("partition", Int32), ("brokers", CompactArray(Int32)))),
        ("settings", _list_of(("name", _TEXT), ("value", _TEXT))),
    )
    SCHEMA = Schema(
        ("topics", _TOPICS), ("timeout_ms", Int32), ("validate_only", Boolean), tagged_fields=()
    )


class CreateTopic(Request[_CreateTopicsV5]):  # type: ignore[misc]
    """With one partition. From Kafka 2.4 on, `replicas` may be `CLUSTER_DEFAULT`."""

    API_KEY = 19
    TIMEOUT_MS = 20_000

    def __init__(self, name: str, replicas: int, settings: dict[str, str], dry_run: bool) -> None:
        self._topic: tuple[object, ...] = (name, 1, replicas, [], list(settings.items()))
        self._dry_run = dry_run

    def build(self, version: Any) -> RequestStruct:
        return version([self._topic], self.TIMEOUT_MS, self._dry_run)
