"""What differs between the states at two moments."""

from collections.abc import Iterator, Mapping
from typing import Literal

import msgspec

from moorage.core.inventory import Inventory
from moorage.core.model.selectors import Selector
from moorage.replay.history import History
from moorage.replay.listing import Filter
from moorage.wire import objects as wire
from moorage.wire.changes import Change, changes_between
from moorage.wire.errors import MoorageError
from moorage.wire.settings import changed_settings

CONFIGURATION = "Configuration"
_KINDS = ("Node", *[kind for kind in wire.KINDS if kind not in ("Node", "Pod")], "Pod")


class Difference(msgspec.Struct):
    change: Literal["added", "deleted", "changed", "replaced"]
    kind: str
    name: str
    fields: list[Change]  # of an object that is only on one side, all that are set


class Diff(msgspec.Struct):
    differences: list[Difference]
    events: int  # how many lie between the two moments
    decisions: int


async def diff(history: History, wanted: Filter) -> Diff:
    """Between `since` and `at`. An object is kept if it meets the conditions at either."""
    since = history.start if wanted.since is None else await history.through(wanted.since)
    if wanted.at < since:
        raise MoorageError("--from is later than --to; swap them")
    engine = await history.state_at(since)
    old, position, seq = Inventory(engine), engine.position, engine.seq
    engine = await history.state_at(wanted.at)
    new, found = Inventory(engine), []
    is_unfiltered = wanted.selector is None and wanted.node is None
    if is_unfiltered and CONFIGURATION in (wanted.kinds or [CONFIGURATION]):
        changes = [Change(*each) for each in changed_settings(old.config, new.config)]
        found += [Difference("changed", CONFIGURATION, "", [each]) for each in changes]
    for kind in _KINDS:
        if not wanted.kinds or kind in wanted.kinds:
            found += _differences(old, new, kind, wanted)
    return Diff(found, engine.position - position, engine.seq - seq)


def _differences(old: Inventory, new: Inventory, kind: str, wanted: Filter) -> Iterator[Difference]:
    before, after = old.of_kind(kind), new.of_kind(kind)
    for key in sorted(key for key in {*before, *after} if not new.is_as_in(old, kind, key)):
        if wanted.node not in (None, *old.nodes_of(kind, key), *new.nodes_of(kind, key)):
            continue
        was = old.fields(kind, key) if key in before else {}
        now = new.fields(kind, key) if key in after else {}
        if not any(_is_selected(wanted.selector, kind, each) for each in (was, now) if each):
            continue
        if not (was and now):
            stated = [e for e in changes_between(was, now) if e.before or e.after]
            yield Difference("added" if now else "deleted", kind, key, stated)
        elif kind == "Pod" and old.pods[key].arrival != new.pods[key].arrival:
            yield Difference("replaced", kind, key, changes_between(was, now))
        elif changes := changes_between(was, now):
            yield Difference("changed", kind, key, changes)


def _is_selected(selector: Selector | None, kind: str, fields: Mapping[str, object]) -> bool:
    prefix = "labels." if kind == "Pod" else "metadata.labels."
    labels = ((k.removeprefix(prefix), str(v)) for k, v in fields.items() if k.startswith(prefix))
    return selector is None or selector.matches(dict(labels))
