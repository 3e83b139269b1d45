"""A cycle: the inputs taken at one time and the decisions made on them, as the log holds it."""

from collections.abc import Iterator
from datetime import datetime

import msgspec

from moorage.core.culprits import Culprit, StandIn
from moorage.core.engine import Engine
from moorage.wire.config import Config
from moorage.wire.decisions import Decision, Rejected, Unschedulable, clip, is_set_aside
from moorage.wire.errors import InvalidEvent
from moorage.wire.events import Event
from moorage.wire.salvage import placeholder

# Raise this with any change that can alter a decision. Replay promises equality within a version.
RULES_VERSION = 1

_SET_ASIDE = "set aside after a fault in Moorage"


class Cycle(msgspec.Struct, omit_defaults=True):
    time: datetime
    bound: int  # on the decisions that are scheduled; lower where time cut the cycle short
    rules: int
    events: list[Event]
    decisions: list[Decision]  # those that reject an event or set a pod aside come first
    config: Config | None = None  # set where it changes, before the events

    @property
    def full(self) -> bool:
        """Whether it stopped at its bound, so that another has to follow at once."""
        decisions, bound = self.decisions, self.bound
        return not bound or (len(decisions) >= bound and _is_scheduled(decisions[-bound]))


class OpenCycle:
    def __init__(self, engine: Engine, time: datetime, config: Config | None = None) -> None:
        self._engine, self._config = engine, config
        self.events: list[Event] = []
        self._refusals: list[Decision] = []
        self._scheduled: list[Decision] = []
        _begin(engine, time, config)

    def take(self, parsed: Event | InvalidEvent, source: str) -> None:
        if isinstance(parsed, InvalidEvent):
            self._reject(source, parsed.kind, parsed.name, parsed.message)
            self._apply(placeholder(parsed))
            return
        try:
            self._engine.check(parsed)
        except InvalidEvent as error:
            self.take(error, source)
        else:
            self._apply(parsed)

    def set_event_aside(
        self, parsed: Event | InvalidEvent, replacement: StandIn, source: str, fault: str
    ) -> None:
        if isinstance(parsed, InvalidEvent):
            kind, name = parsed.kind, parsed.name
        else:
            kind, name = (parsed.object.kind, parsed.object.key) if parsed.object else ("", "")
        message = f"{_SET_ASIDE}; report that, and send the event again in another form ({fault})"
        self._reject(source, kind, name, message, set_aside=True)
        for event in replacement:
            self._apply(event)

    def set_object_aside(self, culprit: Culprit, fault: str) -> None:
        """For one that is in the pool already. The rejection is of its stand-in's last event."""
        *before, last = culprit.stand_in
        for event in before:
            self._apply(event)
        message = f"{_SET_ASIDE}; report that, and send the object again in another form ({fault})"
        self._reject("the pool's state", culprit.kind, culprit.key, message, set_aside=True)
        self._apply(last)

    def set_pod_aside(self, key: str, fault: str) -> None:
        """For a waiting pod, once all of the cycle's inputs are taken."""
        engine = self._engine
        decision = Unschedulable(
            seq=engine.seq + 1,
            event=engine.position,
            time=engine.time_text,
            pod=key,
            uid=engine.cluster.pods[key].uid,
            reasons={_SET_ASIDE: len(engine.cluster.nodes.hosts)},
            message=clip(f"{_SET_ASIDE}, until it changes or is synced; report that ({fault})"),
            set_aside=True,
        )
        engine.record(decision)
        self._refusals.append(decision)

    def close(self, bound: int) -> Cycle:
        self._scheduled = self._engine.schedule(bound)
        return self.end(bound)

    def steps(self, bound: int) -> Iterator[int]:
        """Schedule step by step, yielding the number of decisions so far. Call `end` afterwards."""
        return self._engine.steps(self._scheduled, bound)

    def end(self, bound: int) -> Cycle:
        decisions = self._refusals + self._scheduled
        return Cycle(self._engine.time, bound, RULES_VERSION, self.events, decisions, self._config)

    def _reject(self, *texts: str, set_aside: bool = False) -> None:
        engine = self._engine
        source, kind, name, message = map(clip, texts)
        heading = (engine.seq + 1, engine.position + 1, engine.time_text)
        rejection = Rejected(*heading, source, kind, name, message, set_aside)
        engine.record(rejection)
        self._refusals.append(rejection)

    def _apply(self, event: Event) -> None:
        self._engine.apply(event)
        self.events.append(event)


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
    """Verification: decide again. What was rejected or set aside is taken as recorded."""
    apply_inputs(engine, cycle)
    refusals = [each for each in cycle.decisions if not _is_scheduled(each)]
    for refusal in refusals:
        engine.record(refusal)
    return refusals + engine.schedule(cycle.bound)


def _is_scheduled(decision: Decision) -> bool:
    return not (isinstance(decision, Rejected) or is_set_aside(decision))


def _begin(engine: Engine, time: datetime, config: Config | None) -> None:
    engine.advance(time)
    if config:
        engine.configure(config)
