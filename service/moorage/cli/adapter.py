"""`moorage adapter kubernetes` and `moorage adapter nomad`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from moorage.cli.options import DEFAULT_POOL, Kafka, Pool
from moorage.wire.errors import MoorageError

if TYPE_CHECKING:
    from moorage.client.loop import Connect

adapters = typer.Typer(
    no_args_is_help=True, help="Let a pool place the work of a Kubernetes or a Nomad cluster."
)

Kubeconfig = Annotated[
    str | None,
    typer.Option(
        "--kubeconfig",
        envvar="KUBECONFIG",
        metavar="FILE",
        help="Without it: the pod's service account in a cluster, else ~/.kube/config.",
    ),
]
Context = Annotated[
    str | None,
    typer.Option("--context", metavar="NAME", help="A context other than the current one."),
]
SchedulerName = Annotated[
    str,
    typer.Option(
        "--scheduler-name",
        envvar="MOORAGE_SCHEDULER_NAME",
        metavar="NAME",
        help="Pods with this schedulerName are placed.",
    ),
]
Address = Annotated[
    str, typer.Option("--address", envvar="NOMAD_ADDR", metavar="URL", help="Nomad's HTTP API.")
]
# Not MOORAGE_HTTP, whose port the service on the same machine has taken.
Http = Annotated[
    str | None,
    typer.Option(
        "--http",
        envvar="MOORAGE_ADAPTER_HTTP",
        metavar="HOST:PORT",
        help="Where /healthz, /readyz and /metrics listen. Without it, nothing does.",
    ),
]


@adapters.command()
def kubernetes(
    kafka: Kafka,
    pool: Pool = DEFAULT_POOL,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    scheduler_name: SchedulerName = "moorage",
    http: Http = None,
) -> None:
    """Place a Kubernetes cluster's pods.

    A pod is handed over by its schedulerName. The account needs deploy/kubernetes-rbac.yaml. Run
    one copy for a pool, beside `moorage serve`.

    \b
    Example:
      moorage adapter kubernetes --kafka localhost:9092 --kubeconfig ~/.kube/config
    """
    with _needing_extra("kubernetes", "kubernetes_asyncio"):
        from moorage.adapters.kubernetes.cluster import connect

    cluster = partial(
        connect, kubeconfig=kubeconfig, context=context, scheduler_name=scheduler_name
    )
    _run(kafka, pool, http, cluster)


@adapters.command()
def nomad(kafka: Kafka, address: Address, pool: Pool = DEFAULT_POOL, http: Http = None) -> None:
    """Place a Nomad cluster's jobs.

    A job is handed over by constraining ${node.unique.id} to "moorage". NOMAD_TOKEN (or
    NOMAD_TOKEN_FILE), NOMAD_REGION, NOMAD_CACERT, NOMAD_CAPATH, NOMAD_CLIENT_CERT, NOMAD_CLIENT_KEY
    and NOMAD_TLS_SERVER_NAME are read. Run one copy for a pool, beside `moorage serve`.

    \b
    Example:
      moorage adapter nomad --kafka localhost:9092 --address http://127.0.0.1:4646
    """
    with _needing_extra("nomad", "re2"):
        from moorage.adapters.nomad.cluster import connect

    _run(kafka, pool, http, partial(connect, address=address))


@contextmanager
def _needing_extra(extra: str, module: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise MoorageError(
            f"this adapter needs the {extra} extra; in Moorage's folder, "
            f"run: pip install '.[{extra}]'"
        ) from None


def _run(kafka: str, pool: str, http: str | None, connect: Connect) -> None:
    """Until a signal. Stopping in mid-action is safe, since the next start syncs."""
    import asyncio
    import logging
    import signal

    from moorage.adapters.health import AdapterHealth
    from moorage.client import Client
    from moorage.client.loop import Loop
    from moorage.runtime.json_log import log_as_json
    from moorage.runtime.pool import check_pool
    from moorage.server.http import listen

    async def follow() -> None:
        loop = Loop(partial(Client, kafka, pool=pool), connect)
        health = AdapterHealth(pool, lambda: loop.is_following)
        async with listen(http, health, health) if http else nullcontext() as address:
            if address:
                logging.getLogger(__name__).info("started", extra={"http": address})
            await loop.run()

    async def until_signalled() -> None:
        running = asyncio.create_task(follow())
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        with suppress(asyncio.CancelledError):
            await running

    check_pool(pool)
    log_as_json(pool)
    asyncio.run(until_signalled())
