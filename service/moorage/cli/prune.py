"""moorage prune"""

from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from moorage.cli.options import DEFAULT_POOL, Db, Pool
from moorage.cli.printing import note
from moorage.wire.errors import MoorageError

Keep = Annotated[
    str,
    typer.Option("--keep", metavar="AGE", help="The history to keep, such as 30d, 12h or 90m."),
]


def age_to_keep(text: str) -> timedelta:
    from moorage.replay.when import time_ago

    if not (before := time_ago(text)):
        raise MoorageError(f"--keep is {text!r}; write a number and s, m, h or d, such as 30d")
    return timedelta(seconds=int((datetime.now(UTC) - before).total_seconds()))


def prune(db: Db, keep: Keep, pool: Pool = DEFAULT_POOL) -> None:
    """Replace old history with a snapshot.

    Safe beside a running leader. Decisions that are not published yet always stay.
    `moorage serve --keep AGE` does the same by itself.

    \b
    Example:
      moorage prune --keep 30d --db postgresql://localhost/moorage
    """
    import asyncio

    from moorage.server.pruning import prune_pool

    done = asyncio.run(prune_pool(db, pool, datetime.now(UTC) - age_to_keep(keep)))
    print(f"Dropped {done.dropped_cycles} cycles of pool {pool}.")
    if done.held_back:
        note("Some older history stays, because its decisions are not published yet.")
