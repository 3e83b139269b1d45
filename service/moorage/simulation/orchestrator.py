"""The orchestrator that Moorage plays when there is no real one."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from moorage.core.engine import Engine
from moorage.simulation.claim_releases import ClaimReleases
from moorage.wire import objects as wire
from moorage.wire.decisions import Decision, Preempt
from moorage.wire.events import Event
from moorage.wire.fields import stated


class Orchestrator:
    """It answers decisions at once, and lets no deadline pass unnoticed."""

    def __init__(self, engine: Engine, evicts: bool = True) -> None:
        self._evicts, self._claims = evicts, ClaimReleases(engine)

    def see(self, events: Iterable[Event]) -> None:
        """It has to be shown every event that the engine applies, its own answers too."""
        self._claims.see(events)

    def react(self, engine: Engine, decisions: Sequence[Decision]) -> list[tuple[Event, str]]:
        """What answers these decisions and the events seen, each with the name of its source."""
        evictions = [
            (deletion_of(victim.pod, victim.uid), f"eviction for decision {decision.seq}")
            for decision in decisions
            if self._evicts and isinstance(decision, Preempt)
            for victim in decision.victims
        ]
        return evictions + self._claims.react(engine, decisions)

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
