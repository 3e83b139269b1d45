"""What the commands that query a log share."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from moorage.cli.printing import Progress

if TYPE_CHECKING:
    from moorage.replay.history import History

T = TypeVar("T")

WHEN = "a seq, a time (UTC unless it says otherwise), or an age such as 90m"
At = Annotated[str | None, typer.Option("--at", metavar="WHEN", help=f"As of {WHEN}.")]
From = Annotated[str | None, typer.Option("--from", metavar="WHEN", help=f"Begin at {WHEN}.")]
To = Annotated[str | None, typer.Option("--to", metavar="WHEN", help="End there.")]


class Meter(Progress):
    """Shows how far long work has got, and nothing for short work."""

    EVERY_S = 0.2

    def __init__(self) -> None:
        super().__init__()
        self._due = time.monotonic() + self.EVERY_S

    def __call__(self, doing: str, share: float) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + self.EVERY_S
            self.show(f"{doing}: {share:.0%}")


def run_metered(work: Callable[[Meter], Awaitable[T]], meter: Meter | None = None) -> T:
    import asyncio

    from moorage.runtime.garbage import collect_in_small_steps
    from moorage.runtime.race import race

    shown = meter or Meter()

    async def main() -> T:
        return await work(shown)

    try:
        return asyncio.run(race(main(), collect_in_small_steps()))
    finally:
        shown.clear()


def ask(
    db: str, pool: str, question: Callable[[History], Awaitable[T]], meter: Meter | None = None
) -> T:
    """Opens the log for reading only."""
    from moorage.log.store import open_log
    from moorage.replay.history import History

    async def work(progress: Meter) -> T:
        async with open_log(db, pool) as log:
            return await question(await History(log, progress).refresh())

    return run_metered(work, meter)
