"""Options that several commands share. Typer takes each default from the command's signature."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

DEFAULT_POOL = "default"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


_DB_HELP = "The log: a Postgres URL or connection string, or the path of a SQLite file."
Db = Annotated[str, typer.Option("--db", envvar="MOORAGE_DB", metavar="DB", help=_DB_HELP)]
# Not from the environment: trying out a file must not write to the service's log.
OptionalDb = Annotated[str | None, typer.Option("--db", metavar="DB", help=_DB_HELP)]

Pool = Annotated[
    str,
    typer.Option(
        "--pool",
        envvar="MOORAGE_POOL",
        metavar="NAME",
        help="The cluster: each pool has its own log and topics.",
    ),
]

Kafka = Annotated[
    str,
    typer.Option(
        "--kafka",
        envvar="MOORAGE_KAFKA",
        metavar="HOSTS",
        help="Kafka's bootstrap servers, as host:port,host:port.",
    ),
]

ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config",
        envvar="MOORAGE_CONFIG",
        metavar="FILE",
        help="A YAML or JSON configuration; a KubeSchedulerConfiguration is valid.",
    ),
]

Output = Annotated[
    Format,
    typer.Option("--output", "-o", help="json prints JSON Lines and nothing else."),
]

Files = Annotated[
    list[str],
    typer.Argument(metavar="FILE", help="JSON or YAML files or folders; - is standard input."),
]
