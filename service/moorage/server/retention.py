"""`serve --keep`: the leader has old history pruned, again and again, by a child process."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta

from moorage.log.prune import Pruning, find_cut
from moorage.log.store import Log
from moorage.runtime.child import in_child
from moorage.server import pruning
from moorage.wire.errors import MoorageError

logger = logging.getLogger(__name__)

ROUNDS_PER_AGE = 10
SHORTEST_WAIT_S = 5.0
LONGEST_WAIT_S = 3600.0
FIRST_WAIT_S = 60.0  # at most, after a takeover; the wait after a failure doubles from here


async def keep_pruning(log: Log, keep: timedelta) -> None:
    """Until cancelled. No failure here stops the leader."""
    every_s = min(max(keep.total_seconds() / ROUNDS_PER_AGE, SHORTEST_WAIT_S), LONGEST_WAIT_S)
    wait_s = retry_s = min(every_s, FIRST_WAIT_S)
    # An interrupted round may have left rows in the SQL tables, which the log does not show.
    was_finished = False
    while True:
        await asyncio.sleep(wait_s)
        try:
            await _prune(log, datetime.now(UTC) - keep, even_if_idle=not was_finished)
        except Exception as error:
            is_bug = not isinstance(error, MoorageError | OSError)
            logger.warning("cannot prune, and will try again: %s", error, exc_info=is_bug)
            was_finished, wait_s, retry_s = False, retry_s, min(2 * retry_s, every_s)
        else:
            was_finished, wait_s, retry_s = True, every_s, min(every_s, FIRST_WAIT_S)


async def _prune(log: Log, before: datetime, even_if_idle: bool) -> None:
    cut = await find_cut(log, before)
    if cut.cycle or even_if_idle:
        request = pruning.Request(log.database.location or "", log.pool, before)
        if dropped := (await in_child(pruning.__name__, request, Pruning)).dropped_cycles:
            logger.info("pruned", extra={"cycles": dropped, "before": before.isoformat()})
    if cut.held_back:
        logger.warning("some older history stays, because its decisions are not published yet")
