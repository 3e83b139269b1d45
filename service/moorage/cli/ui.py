"""`moorage ui`."""

from typing import Annotated

import typer

from moorage.cli.options import DEFAULT_POOL, Db, Pool

Port = Annotated[
    int, typer.Option("--port", min=0, max=65535, metavar="PORT", help="0 picks a free one.")
]


def ui(db: Db, port: Port = 8481, pool: Pool = DEFAULT_POOL) -> None:
    """Browse a log in a read-only web page on 127.0.0.1, until Ctrl-C.

    \b
    Example:
      moorage ui --db demo.db
    """
    import asyncio

    from moorage.ui.web import serve_page

    # With the ordinary garbage collector: the slider leaves whole engines behind.
    asyncio.run(serve_page(db, pool, port, lambda address: print(f"Open {address}", flush=True)))
