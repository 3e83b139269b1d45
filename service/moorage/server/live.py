"""The leader's source: Kafka's records, at the time of the leader's clock."""

import asyncio
from datetime import UTC, datetime

from moorage.core.cycle import Cycle
from moorage.kafka.source import EventReader
from moorage.log.rows import Cursor
from moorage.server.loop import Batch

CYCLE_LIMIT_S = 0.25
POLL_S = 0.05


class LiveSource:
    def __init__(self, reader: EventReader, stopping: asyncio.Event, held_until: dict[int, int]):
        """Nothing is decided until each partition in `held_until` is read up to its offset."""
        self._reader = reader
        self._stopping = stopping
        self._held_until = held_until

    async def read(self, previous: Cycle | None, deadline: datetime | None) -> Batch | None:
        while not self._stopping.is_set():
            held = self._is_held()
            wait_s = POLL_S
            if previous is None or (not held and previous.full):
                wait_s = 0
            elif deadline and deadline > previous.time:
                wait_s = min(POLL_S, max(0, (deadline - datetime.now(UTC)).total_seconds()))
            if await self._reader.fetch(wait_s) or wait_s == 0:
                timestamps_ms: list[int] = []
                inputs = self._reader.inputs(timestamps_ms)
                return Batch(datetime.now(UTC), inputs, held, self._reader.caught_up, timestamps_ms)
        return None

    def cursor(self) -> Cursor:
        return self._reader.move_cursor()

    def _is_held(self) -> bool:
        offsets = self._reader.cursor.partitions
        return any(offsets[number].next_offset < end for number, end in self._held_until.items())
