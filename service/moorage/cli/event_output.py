"""What `get events` and `get diff` print."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from moorage.cli.options import Format
from moorage.cli.printing import Table, note, print_json_lines
from moorage.replay.diff import Diff, Difference
from moorage.replay.effects import change_texts, node_marks
from moorage.replay.events import LoggedEvent
from moorage.replay.wording import clock
from moorage.wire import objects as wire
from moorage.wire.wording import counted, first_few, length

_NODES_NAMED = 10


class EventPrinter:
    """Prints batch by batch."""

    def __init__(self, output: Format) -> None:
        self._output = output
        self._table = Table("EVENT", "TIME", "TYPE", "KIND", "NAME", "NODE", "DETAIL")
        self._failed_binds: Counter[str] = Counter()

    def print(self, events: Sequence[LoggedEvent]) -> None:
        if self._output is Format.JSON:
            print_json_lines(events)
            return
        self._failed_binds.update(each.node for each in events if each.type == "BIND_FAILED")
        self._table.print(map(_event_row, events))

    def sum_up_failed_binds(self) -> None:
        if tally := [f"{node} {count:,}" for node, count in self._failed_binds.most_common()]:
            note(f"Failed binds reported, by node: {first_few(tally, _NODES_NAMED)}.")


def _event_row(event: LoggedEvent) -> list[object]:
    names = [each or "-" for each in (event.kind, event.name, event.node)]
    return [event.event, clock(event.time), event.type, *names, _detail(event)]


def _detail(event: LoggedEvent) -> str:
    written, parts = event.object, [event.source]
    if isinstance(written, wire.Pod):
        phase = written.status and written.status.phase
        parts += [f"phase {phase}"] if phase else []
        parts += ["shutting down"] if written.metadata.deletion_timestamp else []
    elif isinstance(written, wire.Node):
        parts.append(node_marks(written))
    parts += [event.id and f"id {event.id}", ", ".join(event.kinds), event.reason]
    detail = ": ".join(filter(None, parts))
    if event.produced and event.time:
        detail += f" (after {length((event.time - event.produced).total_seconds())} in Kafka)"
    return detail.lstrip()


def print_diff(found: Diff, output: Format) -> None:
    if output is Format.JSON:
        print_json_lines(map(_as_json, found.differences))
        return
    Table("CHANGE", "KIND", "NAME", "DETAIL").print(
        (each.change, each.kind, each.name or "-", _difference_text(each))
        for each in found.differences
    )
    between = f"{counted(found.events, 'event')} and {counted(found.decisions, 'decision')}"
    note(f"{counted(len(found.differences), 'difference')}, over {between}.")


def _as_json(difference: Difference) -> object:
    fields = [dict(zip(("field", "from", "to"), each, strict=True)) for each in difference.fields]
    return msgspec.structs.asdict(difference) | {"fields": fields}


def _difference_text(difference: Difference) -> str:
    if difference.change in ("changed", "replaced"):
        texts = [text for each in difference.fields for text in change_texts(each)]
        return "; ".join(text.removeprefix("changed ") for text in texts)
    if difference.kind != "Pod":
        return ""
    fields = {each.field: each.after or each.before for each in difference.fields}
    where = f" on {fields['node']}" if "node" in fields else ""
    return f"{'was ' * (difference.change == 'deleted')}{fields['state']}{where}"
