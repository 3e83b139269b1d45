"""For orchestrators: `Runner` runs jobs, and `Client` sends events and follows decisions."""

from moorage.client.client import Client
from moorage.client.decisions import OutOfStep
from moorage.client.orchestrator import Refused
from moorage.client.runner.handles import Gang, Job
from moorage.client.runner.records import JobCancelled, JobFailed
from moorage.client.runner.runner import Runner
from moorage.client.runner.work import Attempt
from moorage.kafka.brokers import KafkaUnavailable
from moorage.wire.decisions import Bind, Decision, Hold, Preempt, Rejected, Unschedulable, Victim
from moorage.wire.errors import InvalidEvent, MoorageError

__all__ = [
    "Attempt",
    "Bind",
    "Client",
    "Decision",
    "Gang",
    "Hold",
    "InvalidEvent",
    "Job",
    "JobCancelled",
    "JobFailed",
    "KafkaUnavailable",
    "MoorageError",
    "OutOfStep",
    "Preempt",
    "Refused",
    "Rejected",
    "Runner",
    "Unschedulable",
    "Victim",
]
