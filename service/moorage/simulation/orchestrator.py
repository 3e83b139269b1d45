"""The orchestrator that Moorage plays when there is no real one."""

from collections.abc import Iterable
from datetime import datetime

from moorage.wire import objects as wire
from moorage.wire.decisions import Decision, Preempt
from moorage.wire.events import Event
from moorage.wire.fields import stated


class Orchestrator:
    """It answers decisions at once, and lets no deadline pass unnoticed."""

    def __init__(self, evicts: bool = True) -> None:
        self._evicts = evicts

    def react(self, decisions: Iterable[Decision]) -> list[tuple[Event, str]]:
        """The events that answer these decisions, each with the name of its source."""
        if not self._evicts:
            return []
        return [
            (deletion_of(victim.pod, victim.uid), f"eviction for decision {decision.seq}")
            for decision in decisions
            if isinstance(decision, Preempt)
            for victim in decision.victims
        ]

    def next_time(self, now: datetime, next_input: datetime, deadline: datetime | None) -> datetime:
        """When the next cycle runs: at the engine's `deadline`, if that comes before the input.

        Until some input has given a time, a deadline counts from 1970 and means nothing.
        """
        if deadline is None or not stated(now):
            return next_input
        return min(next_input, deadline)


def deletion_of(key: str, uid: str = "") -> Event:
    """Without a uid, it deletes whichever pod has that "namespace/name"."""
    namespace, _, name = key.partition("/")
    return Event("DELETED", object=wire.Pod(metadata=wire.Metadata(name, namespace, uid)))
