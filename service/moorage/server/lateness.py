"""What the log keeps of how long a cycle's inputs had been in Kafka."""

from collections.abc import Sequence
from datetime import datetime

from moorage.core.model.clock import microseconds
from moorage.log.rows import Produced

LATE_MS = 1000  # also how closely a late input's timestamp is kept


def late_runs(
    timestamps_ms: Sequence[int], steps: Sequence[int], now: datetime
) -> tuple[Produced, ...]:
    """Nothing while the leader keeps up, which is when the size of a row matters most."""
    due_ms = microseconds(now) // 1000 - LATE_MS
    if min(timestamps_ms, default=due_ms) >= due_ms:
        return ()
    runs, last_ms = [], 0
    for step, timestamp_ms in zip(steps, timestamps_ms, strict=True):
        time_ms = timestamp_ms if 0 < timestamp_ms < due_ms else 0
        if abs(time_ms - last_ms) >= LATE_MS:
            runs.append(Produced(step, last_ms := time_ms))
    return tuple(runs)
