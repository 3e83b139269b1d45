"""Since when a configuration has been in force, without reading the whole log.

A leader logs its configuration as it takes over, so only the first cycle of each term is read.
"""

from collections.abc import AsyncIterator
from typing import NamedTuple

from moorage.core.cycle import Cycle
from moorage.log.rows import Row
from moorage.log.survey import term_starts
from moorage.replay.history import History
from moorage.wire.config import Config

_Logged = tuple[Row, Cycle]


class Since(NamedTuple):
    row: Row  # the first that is known to have been under it
    seq: int  # the first decision that was made, or will be made, from there on
    replaced: Config | None  # None if it has been in force for as long as the log goes back


async def in_force_since(history: History, config: Config) -> Since:
    """`config` is the one at the head of the log, which is not empty."""
    found = await _search(history, config, _at_takeovers(history))
    # One term may have several configurations in a log that `simulate` wrote.
    found = found or await _search(history, config, _in_every_cycle(history))
    return found or await _since_the_start(history)


async def _search(history: History, config: Config, logged: AsyncIterator[_Logged]) -> Since | None:
    """Goes back through cycles that log a configuration. None if `config` came in none of them."""
    earliest, replaced = None, None
    async for row, cycle in logged:
        if cycle.config != config:
            replaced = cycle.config
            break
        earliest = Since(row, row.seq - len(cycle.decisions) + 1, None)
    replaced = replaced or await _first_config(history)
    if replaced == config or (earliest and earliest.row.cycle == 1):
        return await _since_the_start(history)
    return earliest._replace(replaced=replaced) if earliest else None


async def _since_the_start(history: History) -> Since:
    base = history.base
    return Since(base, base.seq + 1, None) if base else Since(await history.row(1), 1, None)


async def _first_config(history: History) -> Config | None:
    """The one before the log's first cycle. None if its snapshot is damaged."""
    if not history.base:
        return Config()
    snapshot = await history.log.snapshot(history.base.cycle)
    try:
        return snapshot.config() if snapshot else None
    except ValueError:
        return None


async def _at_takeovers(history: History) -> AsyncIterator[_Logged]:
    last = history.end.cycle
    async for start in term_starts(history.log, history.start.cycle, last):
        for number in range(start, last + 1):
            row = await history.row(number)
            if (cycle := row.decode().cycle).config:
                yield row, cycle
            # Cycles that stand in for lost decisions come first, and schedule nothing.
            if cycle.config or cycle.max_decisions:
                break
        last = start - 1


async def _in_every_cycle(history: History) -> AsyncIterator[_Logged]:
    found: list[_Logged] = []
    async for row in history.rows(history.start.cycle, history.end.cycle, "reading"):
        if (cycle := row.decode().cycle).config:
            found.append((row, cycle))
    for each in reversed(found):
        yield each
