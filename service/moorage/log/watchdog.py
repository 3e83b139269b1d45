"""Telling a connection that has gone silent from one that is waiting for a good reason.

Time is counted in ticks of the event loop. A process that was busy or paused has not been
listening, and the answer may be waiting in its socket.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

TICK_S = 0.25
PROBE_AFTER_S = 0.5
SILENCE_S = 2.5
DOUBT_S = 60


class Watchdog:
    """Ends a wait after `silence_s` with no sign of life, or `longest_s` with no traffic.

    `traffic` changes whenever bytes move. `probe` runs once the wait is unusually long, and
    reports through `working` and `in_doubt`. `grace_s` is added to both limits. A tick lasts
    `turns` more turns of the event loop, which take no time unless it is busy.
    """

    def __init__(
        self,
        longest_s: float,
        silence_s: float,
        grace_s: float = 0,
        traffic: Callable[[], object] = lambda: None,
        probe: Callable[["Watchdog"], Coroutine[Any, Any, None]] | None = None,
        turns: int = 0,
    ) -> None:
        self.in_doubt = False  # the server is there, but cannot be asked
        self._longest_s, self._silence_s = longest_s + grace_s, silence_s + grace_s
        self._traffic, self._probe, self._turns = traffic, probe, turns
        self._seen: object = None
        self._waited_s = self._silent_s = 0.0
        self._probing: asyncio.Task[None] | None = None

    def working(self) -> None:
        self._silent_s = 0

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[None]:
        """Raises TimeoutError."""
        async with asyncio.timeout(None) as self._timeout:
            self._schedule_tick()
            try:
                yield
            finally:
                self._timer.cancel()
                if self._probing:
                    self._probing.cancel()

    def _schedule_tick(self) -> None:
        self._timer: asyncio.Handle
        self._timer = asyncio.get_running_loop().call_later(TICK_S, self._tick, self._turns)

    def _tick(self, turns_left: int) -> None:
        if turns_left:
            self._timer = asyncio.get_running_loop().call_soon(self._tick, turns_left - 1)
            return
        seen, self._seen = self._seen, self._traffic()
        if self._waited_s and seen != self._seen:
            self._waited_s = self._silent_s = 0
        self._waited_s += TICK_S
        self._silent_s += TICK_S
        allowed_s = self._silence_s + (DOUBT_S if self.in_doubt else 0)
        if self._silent_s >= allowed_s or self._waited_s >= self._longest_s:
            self._timeout.reschedule(0)
            return
        if self._probe and not self._probing and self._silent_s >= PROBE_AFTER_S:
            self._probing = asyncio.create_task(self._probe(self))
        self._schedule_tick()
