"""moorage serve"""

from typing import Annotated

import typer

from moorage.cli.options import DEFAULT_POOL, ConfigFile, Db, Kafka, Pool
from moorage.cli.prune import age_to_keep
from moorage.wire.errors import MoorageError

Http = Annotated[
    str,
    typer.Option(
        "--http",
        envvar="MOORAGE_HTTP",
        metavar="HOST:PORT",
        help="Where /healthz, /readyz and /metrics listen; port 0 picks a free one.",
    ),
]
Accept = Annotated[
    list[str] | None,
    typer.Option(
        "--accept",
        envvar="MOORAGE_ACCEPT",
        metavar="TOKEN",
        help="Go on after the loss that a stop's message named. May be repeated.",
    ),
]
Keep = Annotated[
    str | None,
    typer.Option(
        "--keep",
        envvar="MOORAGE_KEEP",
        metavar="AGE",
        help="Prune history that is older, such as 30d. Without it, nothing is deleted.",
    ),
]


def serve(
    kafka: Kafka,
    db: Db,
    pool: Pool = DEFAULT_POOL,
    config: ConfigFile = None,
    http: Http = "127.0.0.1:8480",
    accept: Accept = None,
    keep: Keep = None,
) -> None:
    """Schedule from the pool's events topic to its decisions topic.

    Creates missing topics and tables. Further copies are standbys. Without --config, the pool
    keeps the configuration in its log. Every flag can be set as MOORAGE_<FLAG>; TLS and SASL
    are set by MOORAGE_KAFKA_* (docs/deploying.md).

    \b
    Examples:
      moorage serve --kafka localhost:9092 --db postgresql://localhost/moorage --keep 30d
      moorage serve --kafka localhost:9092 --db try.db --pool batch --http 127.0.0.1:0
    """
    import atexit
    import gc

    import uvloop

    from moorage.files.config import load_config
    from moorage.runtime.json_log import log_as_json
    from moorage.server import service

    age = None if keep is None else age_to_keep(keep)
    if age is not None and not age:  # to many tools, zero means no limit
        raise MoorageError(
            f"--keep is {keep!r}, which would delete all history; write an age such as 30d, or "
            "leave --keep out to delete nothing"
        )
    loaded = load_config(config) if config else None
    log_as_json(pool)
    atexit.register(gc.freeze)  # or Python would take the whole state apart on its way out
    uvloop.run(
        service.serve(
            kafka=kafka, db=db, pool=pool, config=loaded, http=http, accepted=accept or (), keep=age
        )
    )
