"""Following one object through the log without folding the rest.

Folding the whole cluster through an object's life could take as long as the life did. Instead the
log is searched for the name, and only what concerns it is given to an engine of its own. That
engine says what each event did, so a stale or repeated one is passed over here as it was then.
"""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from moorage.core.cycle import Cycle, advance_to
from moorage.core.engine import Engine
from moorage.log.rows import Row
from moorage.replay.history import Moment
from moorage.wire.decisions import Rejected
from moorage.wire.events import IGNORED, Event

_ANOTHER = Event(IGNORED)  # an event about something else, which keeps a sync from going idle


def needle(field: str, value: str) -> bytes:
    """As the field stands in a row."""
    return msgspec.json.encode({field: value})[1:-1]


def cycle_to_read(
    engine: Engine, row: Row, any_of: Sequence[bytes], all_of: Sequence[bytes] = ()
) -> Cycle | None:
    """The row's cycle, with the engine at its time, unless it cannot concern the object."""
    if not (engine.is_syncing or row.may_have([*any_of, b'"SYNC_BEGIN"'], all_of)):
        return None
    cycle = row.decode().cycle
    advance_to(engine, cycle)
    return cycle


def events_to_apply(
    engine: Engine, row: Row, cycle: Cycle, steps: int, concerns: Callable[[Event], bool]
) -> Iterator[tuple[Event, Moment, int]]:
    """Each with the moment just after it, and its position."""
    first = row.position - len(cycle.events)
    for step, event in enumerate(cycle.events[:steps], 1):
        if event.object is None or concerns(event):
            yield event, Moment(row.cycle, step), first + step
        elif engine.is_syncing:
            yield _ANOTHER, Moment(row.cycle, step), first + step


def rejections_in(cycle: Cycle) -> dict[int, Rejected]:
    """By the position of the event."""
    return {each.event: each for each in cycle.decisions if isinstance(each, Rejected)}
