"""An asyncio client for orchestrators: send events to a pool, and follow its decisions."""

from moorage.client.client import Client
from moorage.client.decisions import OutOfStep
from moorage.kafka.brokers import KafkaUnavailable
from moorage.wire.decisions import Bind, Decision, Preempt, Rejected, Unschedulable, Victim
from moorage.wire.errors import InvalidEvent, MoorageError

__all__ = [
    "Bind",
    "Client",
    "Decision",
    "InvalidEvent",
    "KafkaUnavailable",
    "MoorageError",
    "OutOfStep",
    "Preempt",
    "Rejected",
    "Unschedulable",
    "Victim",
]
