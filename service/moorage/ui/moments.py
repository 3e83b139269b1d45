"""The names of moments: in the page's address, in its heading, and as people type them."""

import re

from moorage.log.errors import DamagedLog, DatabaseError, NewerLog
from moorage.log.store import pruned
from moorage.replay.history import WHOLE, History, Moment
from moorage.replay.when import parse_when
from moorage.wire.errors import MoorageError

_IN_ADDRESS = re.compile(r"c([0-9]{1,18})(?:\.([0-9]{1,9}))?")
# It may come after a time, so that the whole heading can be pasted.
_LABEL = re.compile(r"(?:^|\s)(seq|event|cycle|before cycle)\s*([0-9][0-9,]{0,17})$", re.IGNORECASE)


class NoSuchMoment(MoorageError):
    """The text names no moment, or one that this log does not hold."""


async def find_moment(history: History, text: str) -> Moment:
    """Of an address, a label or a WHEN. An empty text is the end of the log."""
    text = text.strip()
    try:
        if found := _IN_ADDRESS.fullmatch(text):
            moment = Moment(int(found[1]), int(found[2] or WHOLE))
        elif found := _LABEL.search(text):
            moment = await _labelled(history, found[1].lower(), int(found[2].replace(",", "")))
        else:
            moment = await history.through(parse_when(text or None, "the moment"))
        if moment > history.end:
            raise MoorageError("the log ends before that moment")
        if history.base and moment < history.start:
            raise pruned(history.base)
    except (DatabaseError, DamagedLog, NewerLog):
        raise
    except MoorageError as error:
        raise NoSuchMoment(str(error)) from None
    return max(moment, history.start)


async def _labelled(history: History, kind: str, number: int) -> Moment:
    if kind == "seq":
        return await history.through(number)
    if kind != "event":
        return Moment(number, WHOLE if kind == "cycle" else 0)
    cycle = await history.log.cycle_with(number)
    if cycle > history.end.cycle:
        return Moment(cycle)
    row = await history.row(cycle)
    return Moment(cycle, max(len(row.decode().cycle.events) - (row.position - number), 0))


async def label_of(history: History, moment: Moment) -> tuple[Moment, str]:
    """The moment in its one form, and the last step before it, which no other moment has."""
    if not moment.cycle:
        return moment, "cycle 0"
    row = await history.row(moment.cycle)
    cycle = row.decode().cycle
    events, steps = len(cycle.events), len(cycle.events) + len(cycle.decisions)
    done = min(moment.steps, steps)
    if done == steps:
        moment = Moment(moment.cycle)
    if done > events:
        return moment, f"seq {row.seq - (steps - done):,}"
    if done:
        return moment, f"event {row.position - (events - done):,}"
    return moment, f"{'before ' if steps else ''}cycle {moment.cycle:,}"
