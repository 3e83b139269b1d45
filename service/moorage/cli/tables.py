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
    from moorage.projections.tables import Tables, reached, start_over

    async def work(meter: Meter) -> str:
        async with open_log(db, pool, "write") as log:
            if rebuild:
                await start_over(log)
            if not (leader := (await status_of(log)).leader):
                replica = await load(log, None, lambda done, of: meter("restoring", done / of))
                await Tables(log, meter).update(replica)
            progress, head = await reached(log), await log.head()
        done = f"seq {progress.seq}, cycle {progress.cycle}" if progress else "seq 0, cycle 0"
        wanted = f"seq {head.seq}, cycle {head.cycle}" if head else "seq 0, cycle 0"
        if done == wanted:
            return f"The tables are up to date, at {done}."
        catching_up = " The leader is catching up." if leader else ""
        return f"The tables are at {done}, and the log at {wanted}.{catching_up}"

    print(run_metered(work))
