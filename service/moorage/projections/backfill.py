"""The child process in which a leader has the `attempts` table filled from the log."""

import msgspec

from moorage.log.store import open_log
from moorage.projections.attempts import Attempts
from moorage.projections.pace import LeadersPace
from moorage.runtime.child import answer_parent


class Request(msgspec.Struct):
    db: str
    pool: str


async def _fill(request: Request) -> bool:
    async with open_log(request.db, request.pool, "write") as log:
        await Attempts(log, LeadersPace(log.database.is_postgres)).fill()
    return True


if __name__ == "__main__":
    answer_parent(Request, _fill)
