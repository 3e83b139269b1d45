"""A cycle: the inputs taken at one time and the decisions made on them, as the log holds it."""

from datetime import datetime

import msgspec

from moorage.core.engine import Engine
from moorage.wire.config import Config
from moorage.wire.decisions import Decision, Rejected, clip
from moorage.wire.errors import InvalidEvent
from moorage.wire.events import Event
from moorage.wire.salvage import stand_in

# Raise this with any change that can alter a decision. Replay promises equality within a version.
RULES_VERSION = 1


class Cycle(msgspec.Struct, omit_defaults=True):
    time: datetime
    bound: int
    rules: int
    events: list[Event]
    decisions: list[Decision]  # those that reject an event come first
    config: Config | None = None  # set where it changes, before the events

    @property
    def full(self) -> bool:
        """Whether it stopped at its bound, so that another has to follow at once."""
        decisions, bound = self.decisions, self.bound
        return len(decisions) >= bound and not isinstance(decisions[-bound], Rejected)


class OpenCycle:
    def __init__(self, engine: Engine, time: datetime, config: Config | None = None) -> None:
        self._engine, self._config = engine, config
        self.events: list[Event] = []
        self._rejections: list[Decision] = []
        _begin(engine, time, config)

    def take(self, parsed: Event | InvalidEvent, source: str) -> None:
        engine = self._engine
        try:
            if isinstance(parsed, InvalidEvent):
                raise parsed
            engine.check(parsed)
        except InvalidEvent as error:
            parsed = stand_in(error)
            texts = map(clip, (source, error.kind, error.name, error.message))
            rejection = Rejected(engine.seq + 1, engine.position + 1, engine.time_text, *texts)
            engine.record(rejection)
            self._rejections.append(rejection)
        engine.apply(parsed)
        self.events.append(parsed)

    def close(self, bound: int) -> Cycle:
        decisions = self._rejections + self._engine.schedule(bound)
        return Cycle(self._engine.time, bound, RULES_VERSION, self.events, decisions, self._config)


def apply_inputs(engine: Engine, cycle: Cycle) -> None:
    _begin(engine, cycle.time, cycle.config)
    for event in cycle.events:
        engine.apply(event)


def fold(engine: Engine, cycle: Cycle) -> None:
    """Recovery: take the recorded decisions as they are, whatever this release would decide."""
    apply_inputs(engine, cycle)
    for decision in cycle.decisions:
        engine.record(decision)
    engine.tidy()


def redecide(engine: Engine, cycle: Cycle) -> list[Decision]:
    """Verification: decide again. Rejections are taken as recorded, as their input is not kept."""
    apply_inputs(engine, cycle)
    rejections: list[Decision] = [each for each in cycle.decisions if isinstance(each, Rejected)]
    for rejection in rejections:
        engine.record(rejection)
    return rejections + engine.schedule(cycle.bound)


def _begin(engine: Engine, time: datetime, config: Config | None) -> None:
    engine.advance(time)
    if config:
        engine.configure(config)
