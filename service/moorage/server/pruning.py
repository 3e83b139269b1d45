"""Pruning a pool's log and its SQL tables. Run as a program, this is the child of a leader."""

from datetime import datetime
from typing import NamedTuple

from moorage.log.prune import Pruning
from moorage.log.store import open_log
from moorage.projections.pruning import prune_with_tables
from moorage.runtime.child import answer_parent


class Request(NamedTuple):
    db: str
    pool: str
    before: datetime


async def prune_pool(db: str, pool: str, before: datetime) -> Pruning:
    async with open_log(db, pool, "write") as log:
        return await prune_with_tables(log, before)


if __name__ == "__main__":
    answer_parent(Request, lambda request: prune_pool(*request))
