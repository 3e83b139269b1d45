"""`moorage explain`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from moorage.cli.explain_output import print_forecasts, print_node_report, print_report
from moorage.cli.log_query import At, T, ask
from moorage.cli.options import DEFAULT_POOL, Db, Format, Output, Pool
from moorage.cli.printing import complain, print_json_lines, warn
from moorage.wire.decisions import Rejected
from moorage.wire.errors import MoorageError

if TYPE_CHECKING:
    from moorage.core.engine import Engine
    from moorage.replay.explain import PodReport
    from moorage.replay.history import History
    from moorage.replay.node_story import NodeReport

PodName = Annotated[
    str | None, typer.Argument(metavar="[POD]", help="namespace/name, or a name in `default`.")
]
Uid = Annotated[
    str | None, typer.Option("--uid", metavar="UID", help="An earlier pod of the same name.")
]
Node = Annotated[
    str | None, typer.Option("--node", metavar="NAME", help="A node's story, instead of a pod's.")
]
Since = Annotated[
    str | None,
    typer.Option("--since", metavar="WHEN", help="With --node: all of its story from then on."),
]
Files = Annotated[
    list[str] | None,
    typer.Option(
        "--file", "-f", metavar="FILE", help="A dry run of a file, a folder or -. May be repeated."
    ),
]


def explain(
    db: Db,
    pod: PodName = None,
    at: At = None,
    uid: Uid = None,
    node: Node = None,
    since: Since = None,
    files: Files = None,
    pool: Pool = DEFAULT_POOL,
    output: Output = Format.TABLE,
) -> None:
    """Tell a pod's story and its causes, with every node's verdict; or a node's story.

    \b
    Examples:
      moorage explain default/daily-report --db demo.db
      moorage explain daily-report --db demo.db --at 2026-01-05T09:16:00Z
      moorage explain --node gpu-1 --db demo.db
      moorage explain -f pod.yaml --db demo.db
    """
    if sum(map(bool, (pod, node, files))) != 1 or (uid is not None and not pod):
        raise MoorageError(
            "give either a POD (and perhaps --uid), or --node NAME, or -f FILE for a dry run"
        )
    if since is not None and not node:
        raise MoorageError("--since is for --node; a pod's story is told whole, so leave it out")
    if pod:
        _explain_pod(pod, uid, db, pool, at, output)
    elif node:
        _explain_node(node, since, db, pool, at, output)
    elif files:
        _explain_files(files, db, pool, at, output)


def _explain_pod(
    pod: str, uid: str | None, db: str, pool: str, at: str | None, output: Format
) -> None:
    from moorage.core.model.names import pod_key
    from moorage.replay.explain import explain
    from moorage.replay.when import parse_when

    when = parse_when(at, "--at")

    async def question(history: History) -> PodReport:
        return await explain(history, pod_key(pod), await history.through(when), uid)

    report = _ask_whole(db, pool, question)
    (print_report if output is Format.TABLE else _print_json)(report)


def _explain_node(
    name: str, since: str | None, db: str, pool: str, at: str | None, output: Format
) -> None:
    from moorage.replay.node_story import explain_node
    from moorage.replay.when import parse_when

    when, start = parse_when(at, "--at"), parse_when(since, "--since")

    async def question(history: History) -> NodeReport:
        return await explain_node(history, name, await history.through(when), start)

    report = _ask_whole(db, pool, question)
    (print_node_report if output is Format.TABLE else _print_json)(report)


def _ask_whole(db: str, pool: str, question: Callable[[History], Awaitable[T]]) -> T:
    return ask(db, pool, lambda history: history.in_spite_of_pruning(lambda: question(history)))


def _print_json(report: PodReport | NodeReport) -> None:
    data = msgspec.to_builtins(report)
    for key in ("story", "namesakes", "causes", "remarks"):
        for each in data.get(key, ()):
            del each["moment"]  # only the page has a use for it
    print_json_lines([data])


def _explain_files(files: list[str], db: str, pool: str, at: str | None, output: Format) -> None:
    from moorage.files.inputs import Inputs
    from moorage.replay.dry_run import Forecast, dry_run
    from moorage.replay.when import parse_when

    when, inputs = parse_when(at, "--at"), Inputs(files, warn, later_pods=True)

    async def question(history: History) -> Engine:
        return await history.take_state_at(await history.through(when))

    engine = ask(db, pool, question)
    inputs.assume(engine)
    results = list(dry_run(engine, inputs.read()))
    forecasts = [each for each in results if isinstance(each, Forecast)]
    rejections = [each for each in results if isinstance(each, Rejected)]
    if not results:
        raise MoorageError(f"no pod in {', '.join(files)}; give a Pod, or a workload's manifest")
    (print_json_lines if output is Format.JSON else print_forecasts)(forecasts)
    for each in rejections:
        subject = f"{each.kind} {each.name}".strip()
        complain(": ".join(filter(None, (each.source, subject, each.message))))
    if rejections:
        raise typer.Exit(1)
