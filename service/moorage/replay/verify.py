"""Deciding a log again, and comparing."""

from collections import deque
from itertools import zip_longest

import msgspec
from msgspec.structs import replace

from moorage.core.cycle import RULES_VERSION, redecide
from moorage.replay.history import History, Moment
from moorage.wire.decisions import Bind, Decision, Hold, Preempt
from moorage.wire.events import Event

EVENTS_SHOWN = 5


class Difference(msgspec.Struct, rename="camel"):
    """Either decision is None where only the other side made one."""

    seq: int
    recorded: Decision | None
    replayed: Decision | None
    events: dict[int, Event]  # those just before it, by position
    rules: int
    release: str


class Verification(msgspec.Struct, rename="camel"):
    first_seq: int
    events: int = 0
    equal_decisions: int = 0
    difference: Difference | None = None
    rules: int = RULES_VERSION
    other_rules: list[int] = []  # other versions under which some of those cycles were decided


async def verify(history: History, after: Moment, through: Moment) -> Verification:
    """Stops at the first difference, since all that follows rests on another state."""
    engine = await history.take_state_at(after)
    result = Verification(engine.seq + 1)
    recent: deque[tuple[int, Event]] = deque(maxlen=EVENTS_SHOWN)
    async for row in history.rows(after.cycle, through.cycle, "deciding again"):
        cycle, seq = row.decode().cycle, engine.seq
        shown = cycle.events[-EVENTS_SHOWN:]
        recent.extend(enumerate(shown, row.position - len(shown) + 1))
        result.events += len(cycle.events)
        if cycle.rules not in (RULES_VERSION, *result.other_rules):
            result.other_rules.append(cycle.rules)
        pairs = list(zip_longest(cycle.decisions, redecide(engine, cycle)))
        wanted = through.steps_in(row.cycle) - len(cycle.events)
        for number, (recorded, replayed) in enumerate(pairs[:wanted]):
            if recorded != replayed and without_wording(recorded) != without_wording(replayed):
                result.difference = Difference(
                    seq=seq + number + 1,
                    recorded=recorded,
                    replayed=replayed,
                    events=dict(recent),
                    rules=cycle.rules,
                    release=row.release,
                )
                return result
            result.equal_decisions += 1
    return result


def without_wording(decision: Decision | None) -> Decision | None:
    """Wording may change from one release to the next."""
    if decision is None or isinstance(decision, Bind | Hold):
        return decision
    if isinstance(decision, Preempt):
        # In older logs a victim names no node, since it was always on its preemptor's.
        victims = [replace(each, node=each.node or decision.node) for each in decision.victims]
        # `strict_budgets` only repeats the configuration, and decides nothing.
        decision = replace(decision, victims=victims, strict_budgets=False)
    return replace(decision, message="")
