"""Waiting as long as a busy API server asks."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable

from moorage.adapters.kubernetes.errors import Busy

StillWanted = Callable[[], bool]

_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 60
_MOST_SERVER_ERRORS = 10  # as in client-go
_LOOK_EVERY_S = 0.25
_WARN_EVERY_S = 10

log = logging.getLogger(__name__)


def always() -> bool:
    return True


class Retries:
    """For one connection, so that thousands of throttled requests make few warnings."""

    def __init__(self) -> None:
        self._quiet_until = 0.0

    async def wait_out(
        self, busy: Busy, answers: Counter[int], request: str, wanted: StillWanted
    ) -> None:
        """Return when it is time to try again, or raise `busy` if there is no point.

        Throttling is waited out for as long as the request is wanted, since giving up would blame a
        node or spare a victim for it. `answers` counts the request's failures by status.
        """
        answers[busy.status] += 1
        if answers.total() - answers[429] > _MOST_SERVER_ERRORS:
            raise busy
        asked_s = 2 ** min(answers.total() - 1, 5) if busy.pause_s is None else busy.pause_s
        pause_s = min(max(asked_s, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)
        now = time.monotonic()
        if now >= self._quiet_until:
            self._quiet_until = now + _WARN_EVERY_S
            log.warning(
                "the API server is busy: %s; trying %s again in %g s", busy, request, pause_s
            )
        if not await pause_while(wanted, pause_s):
            raise busy


async def pause_while(wanted: StillWanted, pause_s: float) -> bool:
    """False if the pause was cut short."""
    end = time.monotonic() + pause_s
    while wanted():
        if (left_s := end - time.monotonic()) <= 0:
            return True
        await asyncio.sleep(min(left_s, _LOOK_EVERY_S))
    return False
