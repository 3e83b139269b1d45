"""An event-sourced cluster scheduler. Only these names and `moorage.client` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from moorage.wire.decisions import Bind, Decision, Hold, Preempt, Rejected, Unschedulable, Victim
from moorage.wire.errors import InvalidConfig, InvalidEvent, MoorageError, UnknownPod

if TYPE_CHECKING:
    from moorage.core.scheduler import Scheduler

__all__ = [
    "Bind",
    "Decision",
    "Hold",
    "InvalidConfig",
    "InvalidEvent",
    "MoorageError",
    "Preempt",
    "Rejected",
    "Scheduler",
    "UnknownPod",
    "Unschedulable",
    "Victim",
]


def __getattr__(name: str) -> object:
    # The core needs NumPy, which the client and `moorage --help` should not wait for.
    if name == "Scheduler":
        return import_module("moorage.core.scheduler").Scheduler
    raise AttributeError(f"module 'moorage' has no attribute {name!r}")
