"""`moorage get`."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from moorage.cli.device_tables import print_claims, print_pool_resources
from moorage.cli.log_query import WHEN, At, Meter, ask
from moorage.cli.object_tables import print_nodes, print_pods
from moorage.cli.options import DEFAULT_POOL, Db, Format, Output, Pool
from moorage.cli.printing import DecisionPrinter, note, print_json_lines, warn
from moorage.cli.queue_table import print_queues
from moorage.wire.errors import MoorageError

if TYPE_CHECKING:
    from moorage.replay.history import History
    from moorage.replay.listing import Filter


class Kind(StrEnum):
    PODS = "pods"
    NODES = "nodes"
    QUEUES = "queues"
    CLAIMS = "resourceclaims"
    POOL_RESOURCES = "poolresources"
    EVENTS = "events"
    DECISIONS = "decisions"
    DIFF = "diff"


_FLAGS = {
    Kind.PODS: ("--at", "--selector", "--node", "--since"),
    Kind.NODES: ("--at", "--selector", "--node"),
    Kind.QUEUES: ("--at",),
    Kind.CLAIMS: ("--at",),
    Kind.POOL_RESOURCES: ("--at",),
    Kind.EVENTS: ("--at", "--selector", "--node", "--since", "--type", "--kind"),
    Kind.DECISIONS: ("--at", "--selector", "--node", "--since"),
    Kind.DIFF: ("--from", "--to", "--selector", "--node", "--kind"),
}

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
        help="Events or decisions from then on, or pods that arrived or were bound.",
    ),
]
Types = Annotated[
    list[str] | None,
    typer.Option("--type", metavar="TYPE", help="Events of these types, such as BIND_FAILED."),
]
Kinds = Annotated[
    list[str] | None,
    typer.Option("--kind", metavar="KIND", help="Events or differences of these kinds: Node,Pod."),
]
Earlier = Annotated[
    str | None, typer.Option("--from", metavar="WHEN", help=f"For diff: compare as of {WHEN}.")
]
Later = Annotated[
    str | None, typer.Option("--to", metavar="WHEN", help="For diff: with then; by default now.")
]


def get(
    kind: Annotated[Kind, typer.Argument(metavar="|".join(Kind), show_default=False)],
    db: Db,
    at: At = None,
    selector: Labels = None,
    node: Node = None,
    since: Since = None,
    types: Types = None,
    kinds: Kinds = None,
    earlier: Earlier = None,
    later: Later = None,
    pool: Pool = DEFAULT_POOL,
    output: Output = Format.TABLE,
) -> None:
    """List pods, nodes, events, decisions and more, now or at any moment.

    \b
    Examples:
      moorage get pods --db demo.db -l app=report
      moorage get nodes --db demo.db --at 2026-01-05T09:15:00Z
      moorage get queues --db demo.db
      moorage get events --db demo.db --type BIND_FAILED --since 1h
      moorage get decisions --db demo.db --node gpu-1 --since 5 -o json
      moorage get diff --db demo.db --from 2026-01-05T09:05:00Z --to 2026-01-05T09:20:00Z
    """
    from moorage.core.model.selectors import parse_selector
    from moorage.replay.diff import CONFIGURATION
    from moorage.replay.events import kinds_named, types_named
    from moorage.replay.listing import Filter
    from moorage.replay.when import parse_when

    given = {"--at": at, "--selector": selector, "--node": node, "--since": since}
    given |= {"--from": earlier, "--to": later}
    _check_flags(kind, {**given, "--type": types, "--kind": kinds})
    last, first = ("--to", "--from") if kind is Kind.DIFF else ("--at", "--since")
    until, start = parse_when(given[last], last), parse_when(given[first], first)
    labels, meter = parse_selector(selector) if selector else None, Meter()
    of_types = types_named(types or ())
    of_kinds = kinds_named(kinds or (), *[CONFIGURATION] * (kind is Kind.DIFF))

    async def question(history: History) -> bool:
        wanted = Filter(await history.through(until), labels, node, start, of_types, of_kinds)
        answer = {Kind.EVENTS: _events, Kind.DECISIONS: _decisions, Kind.DIFF: _diff}
        if kind in answer:
            return await answer[kind](history, wanted, output, meter)
        return await _objects(kind, history, wanted, output, meter)

    if not ask(db, pool, question, meter) and output is Format.TABLE:
        note(f"No {kind} found.")


def _check_flags(kind: Kind, given: dict[str, object]) -> None:
    for flag, value in given.items():
        if value is not None and flag not in _FLAGS[kind]:
            takers = ", ".join(each for each, flags in _FLAGS.items() if flag in flags)
            raise MoorageError(
                f"{flag} is for {takers}; `get {kind}` takes {', '.join(_FLAGS[kind])}"
            )


async def _objects(
    kind: Kind, history: History, wanted: Filter, output: Format, meter: Meter
) -> bool:
    from moorage.replay import listing
    from moorage.replay.pitfalls import pitfalls

    ways: dict[Kind, tuple[Callable[..., Any], Callable[..., None]]] = {
        Kind.PODS: (listing.list_pods, print_pods),
        Kind.NODES: (listing.list_nodes, print_nodes),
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


async def _events(history: History, wanted: Filter, output: Format, meter: Meter) -> bool:
    from moorage.cli.event_output import EventPrinter
    from moorage.replay.events import list_events

    printer = EventPrinter(output)
    any_found = await _print_batches(list_events(history, wanted), printer.print, meter)
    if "BIND_FAILED" in wanted.types:
        printer.sum_up_failed_binds()
    return any_found


async def _decisions(history: History, wanted: Filter, output: Format, meter: Meter) -> bool:
    from moorage.replay.listing import list_decisions

    batches = list_decisions(history, wanted)
    return await _print_batches(batches, DecisionPrinter(output).print, meter)


async def _print_batches(
    batches: AsyncIterator[Sequence[Any]], show: Callable[[Sequence[Any]], None], meter: Meter
) -> bool:
    any_found = False
    async for batch in batches:
        meter.clear()
        show(batch)
        any_found = True
    meter.clear()
    return any_found


async def _diff(history: History, wanted: Filter, output: Format, meter: Meter) -> bool:
    from moorage.cli.event_output import print_diff
    from moorage.replay.diff import diff

    found = await diff(history, wanted)
    meter.clear()
    print_diff(found, output)
    return True
