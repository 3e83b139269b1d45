"""Pruning a pool's log and its SQL tables. Run as a program, this is the child of a leader."""

import asyncio
import contextlib
import os
import sys
from datetime import datetime
from pathlib import Path

import msgspec

from moorage.log.prune import Pruning
from moorage.log.rows import RELEASE
from moorage.log.store import open_log
from moorage.projections.pruning import prune_with_tables
from moorage.runtime.garbage import collecting_seldom
from moorage.wire.errors import MoorageError

NICENESS = 10


class Request(msgspec.Struct):
    """It comes on standard input, since anyone can read the arguments and `db` may be secret."""

    db: str
    pool: str
    before: datetime
    release: str  # the leader's


async def prune_pool(db: str, pool: str, before: datetime) -> Pruning:
    async with open_log(db, pool, "write") as log:
        return await prune_with_tables(log, before)


def main() -> None:
    """Prints what was done as JSON, or else fails with the reason on standard error."""
    request = msgspec.json.decode(sys.stdin.buffer.read(), type=Request)
    if request.release != RELEASE:  # it might write what the running copies cannot read
        sys.exit(
            f"Moorage {RELEASE} has been installed over {request.release}; restart the service"
        )
    # Where the processor or memory is short, the leader comes first.
    with contextlib.suppress(OSError):
        os.nice(NICENESS)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        with collecting_seldom():
            done = asyncio.run(prune_pool(request.db, request.pool, request.before))
    except MoorageError as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(msgspec.json.encode(done))


if __name__ == "__main__":
    main()
