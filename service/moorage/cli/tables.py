"""`moorage tables`."""

from typing import Annotated

import typer

from moorage.cli.log_query import Meter, run_metered
from moorage.cli.options import DEFAULT_POOL, Db, Pool

Rebuild = Annotated[bool, typer.Option("--rebuild", help="Write every row again, from the log.")]


def tables(db: Db, rebuild: Rebuild = False, pool: Pool = DEFAULT_POOL) -> None:
    """Bring the SQL tables up to date, and say how far they have got.

    A running leader keeps them, so beside one this only reports, or asks it to rebuild them.

    \b
    Example:
      moorage tables --db demo.db --rebuild
    """
    from moorage.log.lease import status_of
    from moorage.log.replica import load
    from moorage.log.store import open_log
    from moorage.projections.rows import ATTEMPTS_PROGRESS
    from moorage.projections.tables import Tables, reached, start_over

    async def work(meter: Meter) -> str:
        async with open_log(db, pool, "write") as log:
            if rebuild:
                await start_over(log)
            if not (leader := (await status_of(log)).leader):
                replica = await load(log, None, lambda done, of: meter("restoring", done / of))
                await Tables(log, meter).update(replica)
            places = await reached(log), await reached(log, ATTEMPTS_PROGRESS), await log.head()
        done, attempts, wanted = (
            f"seq {each.seq}, cycle {each.cycle}" if each else "seq 0, cycle 0" for each in places
        )
        if done == attempts == wanted:
            return f"The tables are up to date, at {done}."
        apart = f", but attempts at {attempts}" if attempts != done else ""
        catching_up = " The leader is catching up." if leader else ""
        if leader and places[0] and not places[1]:
            catching_up = " The leader fills in attempts, unless it is of a release without them."
        return f"The tables are at {done}{apart}, and the log at {wanted}.{catching_up}"

    print(run_metered(work))
