"""`moorage status`."""

import logging
from typing import Annotated

import typer

from moorage.cli.log_query import Meter, run_metered
from moorage.cli.options import Db, Format, Output
from moorage.cli.printing import complain, note, print_json_lines

OptionalKafka = Annotated[
    str | None,
    typer.Option(
        "--kafka",
        envvar="MOORAGE_KAFKA",
        metavar="HOSTS",
        help="Kafka's bootstrap servers, to see the input that is not read yet.",
    ),
]
# Not from the environment: in one pool's container, that would hide the others' trouble.
OnePool = Annotated[
    str | None, typer.Option("--pool", metavar="NAME", help="Only this pool; by default, all.")
]


def status(
    db: Db, kafka: OptionalKafka = None, pool: OnePool = None, output: Output = Format.TABLE
) -> None:
    """Show what is wrong with each pool, and its leader, lags, backlog and configuration.

    It only reads. If Kafka or a pool's log cannot be read, it shows the rest and exits with 2.

    \b
    Examples:
      moorage status --db demo.db
      moorage status --db postgresql://localhost/moorage --kafka localhost:9092 -o json
    """
    from moorage.cli.status_output import print_statuses
    from moorage.cli.status_problems import problems_of
    from moorage.kafka.brokers import Brokers
    from moorage.kafka.lag import LagProbe
    from moorage.log.store import read_logs
    from moorage.replay.status import NO_KAFKA, UNREADABLE, PoolStatus, read_statuses

    async def work(meter: Meter) -> list[PoolStatus]:
        probe = LagProbe(Brokers(kafka)) if kafka else None
        async with read_logs(db, pool) as logs:
            return await read_statuses(logs, probe, meter)

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it repeats what is reported here
    pools = run_metered(work)
    for each in pools:
        each.problems += problems_of(each)
    if output is Format.JSON:
        print_json_lines(pools)
    elif pools:
        print_statuses(pools, asked_kafka=bool(kafka))
    else:
        note("No pools found.")
    problems = (problem for each in pools for problem in each.problems)
    if failures := {each.message: None for each in problems if each.kind in (NO_KAFKA, UNREADABLE)}:
        for message in failures:
            complain(message)
        raise typer.Exit(2)
