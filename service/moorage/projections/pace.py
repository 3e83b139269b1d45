"""How fast the tables are written: at full speed by a command, and with rests beside a leader."""

import asyncio
import time
from collections.abc import Callable

ROWS_AT_ONCE = 1000
# More would hold up a leader's loop for a millisecond, and a core of Postgres for five.
ROWS_IN_A_GENTLE_STEP = 100
# An update of up to this many changes is gentle, and one of twice as many goes at full speed. So
# the tables take no more of the leader's time than they need to keep up.
GENTLE_CHANGES = 20_000
GIVE_WAY_S = 10.0  # to a burst, in each update. One that lasts longer is a steady load.
_STEP_S = 0.0005  # a gentle one
_GENTLE_REST = 4  # times as long as each step took
_LONGEST_REST_S = 0.25


class Pace:
    """At full speed."""

    haste = 1.0  # from 0 to 1

    @property
    def rows_at_once(self) -> int:
        return ROWS_AT_ONCE

    def begin(self, changes: int) -> None:
        """An update begins, of about that many changes."""

    async def pause(self, waited_s: float = 0) -> None:
        """After a step, of which `waited_s` was spent waiting for Postgres."""


class LeadersPace(Pace):
    """In a leader or beside one. Until an update begins, it rests only as much as it must."""

    def __init__(self, is_postgres: bool, in_burst: Callable[[], bool] = lambda: False) -> None:
        # SQLite has no queue for its one writer: the leader gets in only while the lock is free.
        self._least_rest = 0 if is_postgres else 1
        self._in_burst = in_burst
        self._began = 0.0  # the update that is under way
        self._since = time.perf_counter()  # when it last rested

    @property
    def rows_at_once(self) -> int:
        return max(ROWS_IN_A_GENTLE_STEP, int(ROWS_AT_ONCE * self.haste))

    def begin(self, changes: int) -> None:
        self.haste = min(max(changes / GENTLE_CHANGES - 1, 0), 1)
        self._began = self._since = time.perf_counter()

    async def pause(self, waited_s: float = 0) -> None:
        worked_s, ease = time.perf_counter() - self._since - waited_s, 1 - self.haste
        if worked_s < _STEP_S * self.rows_at_once / ROWS_IN_A_GENTLE_STEP and not waited_s:
            return
        # Postgres has a core of its own, and rests only as long as it worked.
        rest_s = worked_s * max(_GENTLE_REST * ease, self._least_rest) + waited_s * ease
        await asyncio.sleep(_LONGEST_REST_S if self._gives_way() else min(rest_s, _LONGEST_REST_S))
        # A burst should lose no more to large steps than to gentle ones.
        for _ in range(self.rows_at_once // ROWS_IN_A_GENTLE_STEP - 1):
            if self._gives_way():
                await asyncio.sleep(_LONGEST_REST_S)
        self._since = time.perf_counter()

    def _gives_way(self) -> bool:
        return self._in_burst() and time.perf_counter() < self._began + GIVE_WAY_S
