"""Running one cycle: bounded in time, and in spite of faults in the core.

The core reads no clock. It works in steps, and the clock is read here between them. A cycle that
is cut short is logged with the number of decisions that it made as its `max_decisions`, so
replay ends it in the same place.

An exception leaves the engine half changed. The cycle is then run again on state from the log. If
it fails there too, the culprit is the event or pod that was being worked on, or an object in the
pool that makes every turn fail. A further run sets it aside.
"""

import contextlib
import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from moorage.core.culprits import (
    Culprit,
    PodInHand,
    count_bindings,
    culprits_in_pool,
    placeholders,
    pod_in_hand,
)
from moorage.core.cycle import Cycle, OpenCycle
from moorage.core.engine import Engine
from moorage.runtime.garbage import collect_everything
from moorage.wire.config import Config
from moorage.wire.errors import InvalidEvent, MoorageError
from moorage.wire.events import Event, Input

logger = logging.getLogger(__name__)

INPUT_SHARE = 0.5  # of a cycle's time, so that a flood of input cannot keep it from deciding
SEARCH_S = 2.0  # for other pods of a Deployment that fail as the first did


class CoreFault(MoorageError):
    """The core fails, and no one object is to blame."""


@dataclass
class _Culprits:
    """Each with the fault that it caused."""

    # By place in the cycle. A further fault is of the placeholder that was taken in its place.
    events: dict[int, list[str]] = field(default_factory=dict)
    objects: list[tuple[Culprit, str]] = field(default_factory=list)
    pods: dict[str, str] = field(default_factory=dict)  # that wait


class CycleRun:
    """It may be tried on several engines, each in the state before the cycle."""

    def __init__(
        self,
        now: datetime,
        config: Config | None,
        inputs: Iterable[Input],
        max_decisions: int,
        limit_s: float,
    ) -> None:
        self._now, self._config = now, config
        self._max_decisions, self._limit_s = max_decisions, limit_s
        self._undrawn = iter(inputs)
        self._drawn: list[Input] = []
        self._culprits = _Culprits()
        self._started = self.last_step_at = time.perf_counter()
        self.first_steps: list[int] = []  # of each input, which may be logged as several events
        self.was_cut = False
        self.fruitless_s = 0.0  # spent in steps that decided nothing, less that in the others

    def first_try(self, engine: Engine) -> Cycle:
        """Leaves undrawn the inputs that there is no time for."""
        opened = OpenCycle(engine, self._now, self._config)
        inputs_end = self._started + self._limit_s * INPUT_SHARE
        for each in self._undrawn:
            self._drawn.append(each)
            self.first_steps.append(len(opened.events) + 1)
            opened.take(*each)
            self.last_step_at = time.perf_counter()
            if self.last_step_at > inputs_end:
                break
        return self._decide(opened, at_least=0)

    def try_again(self, engine: Engine) -> Cycle | None:
        """None if that has spoilt this engine too, in which case more is known for the next."""
        culprits = self._culprits
        self._drawn += self._undrawn
        self._started = self.last_step_at = time.perf_counter()
        try:
            opened = OpenCycle(engine, self._now, self._config)
            if not self._take_again(opened):
                return None
            for culprit, fault in culprits.objects:
                opened.set_object_aside(culprit, fault)
            for key, fault in culprits.pods.items():
                opened.set_pod_aside(key, fault)
            if culprits != _Culprits():
                return opened.close(0)  # so that what was found is logged, whatever comes next
            return self._decide_again(engine, opened)
        except Exception as error:
            logger.exception("the core fails, and no one object is to blame")
            raise CoreFault(
                f"the scheduler fails on the state in the log ({_describe(error)}); report this "
                "with the traceback, and run another release"
            ) from None

    def _decide(self, opened: OpenCycle, at_least: int) -> Cycle:
        """`at_least` decisions are made before time can end the cycle."""
        end, made = self._started + self._limit_s, 0
        for made_now in opened.steps(self._max_decisions):
            now = time.perf_counter()
            took_s, self.last_step_at = now - self.last_step_at, now
            self.fruitless_s += took_s if made_now == made else -took_s
            made = made_now
            if now > end and at_least <= made < self._max_decisions:
                self.was_cut = True
                return opened.end(made)
        return opened.end(self._max_decisions)

    def _take_again(self, opened: OpenCycle) -> bool:
        events, self.first_steps = self._culprits.events, []
        for place, (parsed, source) in enumerate(self._drawn):
            self.first_steps.append(len(opened.events) + 1)
            self.last_step_at = time.perf_counter()
            faults = events.get(place, [])
            try:
                _take(opened, parsed, source, faults)
                msgspec.json.encode(opened.events[-1])  # as the log will
            except Exception as error:
                if faults and len(faults) == len(placeholders(parsed)):
                    raise
                logger.exception("the core failed again, on an event", extra={"source": source})
                events[place] = [*faults, _describe(error)]
                self._try_like_events(opened, place)
                return False
        return True

    def _try_like_events(self, opened: OpenCycle, culprit: int) -> None:
        """A Deployment's pods fail alike, and a recovery for each would stop the pool.

        A spoilt engine may fail on anything, so only copies of the culprit are suspected.
        """
        events, model = self._culprits.events, _spec_in(self._drawn[culprit][0])
        if not model:
            return
        faults = events[culprit]
        for place in _for_a_while(range(culprit + 1, len(self._drawn))):
            parsed, source = self._drawn[place]
            if _spec_in(parsed) == model and len(events.get(place, ())) == len(faults) - 1:
                try:
                    _take(opened, parsed, source, faults[:-1])
                except Exception:
                    events[place] = faults

    def _decide_again(self, engine: Engine, opened: OpenCycle) -> Cycle | None:
        bindings = count_bindings(engine)
        try:
            # Turns that decide nothing are not in the log, so a cut among them would come before
            # the fault again after every recovery.
            return self._decide(opened, at_least=1)
        except Exception as error:
            if not (pod := pod_in_hand(engine)):
                raise
            logger.exception("the core failed again, in a turn", extra={"pod": pod.key})
            fault = _describe(error)
            in_pool = culprits_in_pool(engine, bindings, self._max_decisions, collect_everything)
            if in_pool is None:
                raise
        if in_pool:
            self._culprits.objects = [(each, fault) for each in in_pool if each.placeholder]
            self._culprits.pods = {each.key: fault for each in in_pool if not each.placeholder}
            return None
        template = pod.template
        with contextlib.suppress(Exception):  # the engine is spoilt
            for _ in _for_a_while(range(self._max_decisions)):
                self._culprits.pods[pod.key] = fault
                opened.set_pod_aside(pod.key, fault)
                pod = self._next_to_fail(engine, opened)
                if not pod or pod.template is not template:
                    break
        return None

    def _next_to_fail(self, engine: Engine, opened: OpenCycle) -> PodInHand | None:
        try:
            for _ in _for_a_while(opened.steps(self._max_decisions)):
                pass
        except Exception:
            return pod_in_hand(engine)
        return None


def _take(opened: OpenCycle, parsed: Event | InvalidEvent, source: str, faults: list[str]) -> None:
    """The event itself, or after each of its faults the next of its placeholders."""
    if faults:
        opened.set_event_aside(parsed, placeholders(parsed)[len(faults) - 1], source, faults[0])
    else:
        opened.take(parsed, source)


def _for_a_while(items: Iterable[int]) -> Iterator[int]:
    end = time.perf_counter() + SEARCH_S
    for each in items:
        yield each
        if time.perf_counter() > end:
            return


def _spec_in(parsed: object) -> object:
    return getattr(parsed.object, "spec", None) if isinstance(parsed, Event) else None


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
