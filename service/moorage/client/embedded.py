"""A scheduler in this process, in the place of Kafka and `moorage serve`."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

from moorage.client.syncs import bracket
from moorage.wire.decisions import Decision, Rejected
from moorage.wire.errors import InvalidEvent

_TICK_S = 0.1  # how late a back-off may end


class Scheduler(Protocol):
    """`moorage.Scheduler`, which the client does not import, since that needs NumPy."""

    def apply(self, event: bytes | str | Mapping[str, Any]) -> None: ...

    def schedule(self) -> list[Decision]: ...


class EmbeddedClient:
    """It has the calls of `Client` that the loop uses. Time passes as on the event loop's clock."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._clock = asyncio.get_running_loop().time
        self._epoch = datetime.now(UTC) - timedelta(seconds=self._clock())
        self._rejections: list[Decision] = []
        self._changed = asyncio.Event()

    async def send(self, *events: Mapping[str, Any] | bytes, check: bool = True) -> None:
        self._tell_time()
        self._changed.set()
        for event in events:
            try:
                self._scheduler.apply(event)
            except InvalidEvent as error:
                if check:
                    raise
                self._rejections.append(
                    Rejected(0, 0, "", "", error.kind, error.name, error.message)
                )

    def sync(self, kinds: Iterable[str] = ()) -> contextlib.AbstractAsyncContextManager[str]:
        return bracket(self.send, kinds)

    def decisions(self) -> contextlib.AbstractAsyncContextManager[AsyncIterator[Decision]]:
        return contextlib.aclosing(self._decide())

    async def _decide(self) -> AsyncGenerator[Decision, None]:
        while True:
            self._changed.clear()
            self._tell_time()
            decisions, self._rejections = self._rejections + self._scheduler.schedule(), []
            for decision in decisions:
                yield decision
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_TICK_S):
                    await self._changed.wait()

    def _tell_time(self) -> None:
        now = self._epoch + timedelta(seconds=self._clock())
        self._scheduler.apply({"type": "BOOKMARK", "time": now})
