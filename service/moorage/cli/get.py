"""`moorage get`."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from moorage.cli.device_tables import print_claims, print_pool_resources
from moorage.cli.log_query import At, Meter, ask
from moorage.cli.options import DEFAULT_POOL, Db, Format, Output, Pool
from moorage.cli.printing import DecisionPrinter, Table, note, print_json_lines, warn
from moorage.cli.queue_table import print_queues
from moorage.replay.device_wording import given_text, use_text
from moorage.replay.wording import amounts, clock
from moorage.wire.errors import MoorageError
from moorage.wire.quantity import format_amount

if TYPE_CHECKING:
    from moorage.core.views import NodeView, PodView
    from moorage.replay.history import History


class Kind(StrEnum):
    PODS = "pods"
    NODES = "nodes"
    QUEUES = "queues"
    CLAIMS = "resourceclaims"
    POOL_RESOURCES = "poolresources"
    DECISIONS = "decisions"


Labels = Annotated[
    str | None,
    typer.Option(
        "--selector", "-l", metavar="SELECTOR", help="By label, such as 'app in (a,b),!canary'."
    ),
]
Node = Annotated[str | None, typer.Option("--node", metavar="NAME", help="Only of this node.")]
Since = Annotated[
    str | None,
    typer.Option(
        "--since",
        metavar="WHEN",
        help="Decisions from then on, or pods that arrived or were bound.",
    ),
]


def get(
    kind: Annotated[Kind, typer.Argument(metavar="|".join(Kind), show_default=False)],
    db: Db,
    at: At = None,
    selector: Labels = None,
    node: Node = None,
    since: Since = None,
    pool: Pool = DEFAULT_POOL,
    output: Output = Format.TABLE,
) -> None:
    """List pods, nodes, decisions and more, now or at any moment.

    \b
    Examples:
      moorage get pods --db demo.db -l app=report
      moorage get nodes --db demo.db --at 2026-01-05T09:15:00Z
      moorage get queues --db demo.db
      moorage get resourceclaims --db demo.db
      moorage get decisions --db demo.db --node gpu-1 --since 5 -o json
    """
    from moorage.core.model.selectors import parse_selector
    from moorage.replay import listing
    from moorage.replay.pitfalls import pitfalls
    from moorage.replay.when import parse_when

    if kind is Kind.NODES and since is not None:
        raise MoorageError("--since is for pods and decisions; for nodes, compare two --at")
    is_listed_whole = kind in (Kind.QUEUES, Kind.CLAIMS, Kind.POOL_RESOURCES)
    if is_listed_whole and (selector, node, since) != (None, None, None):
        raise MoorageError(f"{kind} are listed whole; leave out --selector, --node and --since")
    until, start = parse_when(at, "--at"), parse_when(since, "--since")
    labels, meter = parse_selector(selector) if selector else None, Meter()

    async def question(history: History) -> bool:
        wanted = listing.Filter(await history.through(until), labels, node, start)
        if kind is Kind.DECISIONS:
            printer, any_found = DecisionPrinter(output), False
            async for batch in listing.list_decisions(history, wanted):
                meter.clear()
                printer.print(batch)
                any_found = True
            return any_found
        ways: dict[Kind, tuple[Callable[..., Any], Callable[..., None]]] = {
            Kind.PODS: (listing.list_pods, _print_pods),
            Kind.NODES: (listing.list_nodes, _print_nodes),
            Kind.QUEUES: (listing.list_queues, print_queues),
            Kind.CLAIMS: (listing.list_claims, print_claims),
            Kind.POOL_RESOURCES: (listing.list_pool_resources, print_pool_resources),
        }
        lister, print_table = ways[kind]
        found = await lister(history, wanted)
        meter.clear()
        (print_json_lines if output is Format.JSON else print_table)(found)
        if kind is Kind.QUEUES:
            for each in pitfalls(await history.state_at(wanted.at)):
                warn(each.text)
        return bool(found)

    if not ask(db, pool, question, meter) and output is Format.TABLE:
        note(f"No {kind} found.")


def _print_pods(pods: list[PodView]) -> None:
    has_queues = any(pod.queue for pod in pods)
    queue = ["QUEUE"] if has_queues else []
    devices = ["DEVICES"] if any(pod.devices or pod.claims for pod in pods) else []
    headings = ["POD", "STATE", "NODE", *queue, "PRIORITY", "QUEUED", "REQUESTS", *devices]
    Table(*headings, "REASON").print(
        (
            pod.pod,
            pod.state,
            pod.node or "-",
            *([pod.queue or "-"] if has_queues else []),
            pod.priority,
            clock(pod.queued),
            amounts(pod.requests) or "-",
            *([_devices_text(pod) or "-"] if devices else []),
            pod.reason,
        )
        for pod in pods
    )


def _devices_text(pod: PodView) -> str:
    claims = {name: [one.device for one in each] for name, each in (pod.claims or {}).items()}
    return given_text(pod.devices or {}, claims)


def _print_nodes(nodes: list[NodeView]) -> None:
    devices = ["DEVICES"] if any(node.devices for node in nodes) else []
    Table("NODE", "PODS", "CPU", "MEMORY", "OTHER", "TAINTS", *devices).print(
        _node_row(node) + ([use_text(node.devices or ()) or "-"] if devices else [])
        for node in nodes
    )


def _node_row(node: NodeView) -> list[object]:
    use = {
        name: f"{format_amount(name, node.requested[name])}/{format_amount(name, offered)}"
        for name, offered in node.allocatable.items()
        if offered
    }
    usual = [use.pop("pods", node.requested["pods"]), use.pop("cpu", "-"), use.pop("memory", "-")]
    taints = ["cordoned"] if node.cordoned else []
    taints += ["suspect"] if node.suspect else []
    for taint in node.taints:
        label = f"{taint.key}={taint.value}" if taint.value else taint.key
        taints.append(f"{label}:{taint.effect}")
    other = ", ".join(f"{name} {text}" for name, text in use.items())
    return [node.node, *usual, other or "-", ", ".join(taints) or "-"]
