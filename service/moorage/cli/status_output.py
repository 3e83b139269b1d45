"""How `status` shows pools to a person."""

from collections.abc import Iterator
from datetime import datetime

from moorage.cli.printing import Table
from moorage.cli.status_problems import MOST_NAMED, age
from moorage.replay.status import Backlog, Change, Configuration, Lag, PoolStatus, Size
from moorage.replay.wording import clock
from moorage.wire.settings import SettingChange
from moorage.wire.wording import counted, first_few

_Line = tuple[str, str]


def print_statuses(pools: list[PoolStatus], asked_kafka: bool) -> None:
    """With several, a line for each comes first, and then those that have problems."""
    if len(pools) > 1:
        pools = sorted(pools, key=lambda each: not each.problems)
        Table("POOL", "LEADER", "NODES", "WAITING", "PROBLEMS").print(map(_summary, pools))
    for each in pools:
        if len(pools) > 1:
            print()
        verdict = counted(len(each.problems), "problem") if each.problems else "no problems"
        Table("Pool", f"{each.pool}: {verdict}").print(_lines(each, asked_kafka))


def _summary(status: PoolStatus) -> list[object]:
    leader, backlog = status.leader, status.backlog
    return [
        status.pool,
        "?" if not leader else leader.holder if leader.live else "none",
        "?" if status.nodes is None else status.nodes,
        backlog.waiting if backlog else "?",
        ", ".join({each.kind: None for each in status.problems}) or "none",
    ]


def _lines(status: PoolStatus, asked_kafka: bool) -> Iterator[_Line]:
    yield from (("PROBLEM", each.message) for each in status.problems)
    yield "Leader", _leader(status)
    if status.seq is not None:
        yield "Last cycle", _last_cycle(status)
    if status.unread or (status.leader and status.leader.served):
        yield "Unread input", _unread(status, asked_kafka)
    if status.unpublished:
        yield "Unpublished", _lag(status, status.unpublished) or "none"
    if status.tables_behind:
        behind = _lag(status, status.tables_behind)
        yield "SQL tables", f"behind by {behind}" if behind else "up to date"
    if status.suspect_nodes is not None:
        yield "Open sync", _sync(status)
        yield "Suspect nodes", first_few(status.suspect_nodes, MOST_NAMED) or "none"
    if status.backlog:
        yield from _backlog(status, status.backlog)
    if status.configuration:
        yield from _configuration(status.configuration, status.size)
    if status.nodes is not None and status.pods is not None:
        yield "Size", f"{counted(status.nodes, 'node')}, {counted(status.pods, 'pod')}"
    if status.size:
        yield from _log(status.size)


def _leader(status: PoolStatus) -> str:
    if not (leader := status.leader):
        return "not known"
    if leader.live:
        return f"{leader.holder}, epoch {leader.epoch}"
    if not leader.served:
        return "none; this pool has never been served"
    ended = "ran out" if leader.holder else "was given up"
    return f"none; the lease of epoch {leader.epoch} {ended}"


def _last_cycle(status: PoolStatus) -> str:
    if not status.last_cycle:
        return "none yet"
    when = f", at {clock(status.last_cycle)}" if _is_stated(status.last_cycle) else ""
    ago = f" ({age(status, status.last_cycle)} ago)" if status.last_cycle != status.time else ""
    return f"up to seq {status.seq}{when}{ago}"


def _unread(status: PoolStatus, asked_kafka: bool) -> str:
    if not (unread := status.unread):
        return "not known" if asked_kafka else "not known without --kafka"
    text = counted(unread.events, "event") if unread.events else "none"
    if not unread.exact:
        text = f"up to {text}"
    if unread.since:
        text += f", since {clock(unread.since)}"
    if unread.uncommitted:
        held_back = counted(unread.uncommitted, "offset")
        text += f"; a producer's open transaction holds back {held_back}"
    return text


def _lag(status: PoolStatus, lag: Lag) -> str:
    if not lag.cycles:
        return ""
    amount = f"{counted(lag.decisions, 'decision')} in {counted(lag.cycles, 'cycle')}"
    return f"{amount}, for {age(status, lag.since)}"


def _sync(status: PoolStatus) -> str:
    if not (sync := status.sync):
        return "none"
    return f"{sync.id or 'one with no id'}, for {age(status, sync.since)}"


def _backlog(status: PoolStatus, backlog: Backlog) -> Iterator[_Line]:
    if not backlog.waiting:
        yield "Waiting", "none"
        return
    parts = [counted(backlog.waiting, "pod")]
    if backlog.reservations:
        parts.append(counted(backlog.reservations, "reservation"))
    if backlog.holds:
        parts.append(counted(backlog.holds, "hold"))
    how_long = f", for {age(status, backlog.oldest_since)}" if backlog.oldest_since else ""
    yield "Waiting", f"{', '.join(parts)}; longest {backlog.oldest}{how_long}"
    for each in backlog.causes:
        which = each.example if each.pods == 1 else f"such as {each.example}"
        yield "", f"{counted(each.pods, 'pod')}: {each.cause} ({which})"
    if rest := backlog.waiting - sum(each.pods for each in backlog.causes):
        yield "", f"{rest:,} more, which `moorage get pods` explains"


def _configuration(config: Configuration, size: Size | None) -> Iterator[_Line]:
    differing, last_change = config.from_defaults, config.last_change
    text = "the defaults"
    if differing:
        text += f" but for {counted(len(differing), 'setting')}"
    if config.since:
        text += f", since seq {config.since_seq}"
        if _is_stated(config.since):
            text += f" ({clock(config.since)})"
        if last_change is None and size and size.pruned:
            text += " or earlier"
    yield "Configuration", text
    yield from (("", _changed(each)) for each in differing)
    if last_change and last_change == differing:
        yield "Last change", "from the defaults"
    elif last_change:
        yield "Last change", first_few([_changed(each) for each in last_change], MOST_NAMED)


def _changed(change: Change) -> str:
    return str(SettingChange(change.setting, change.before, change.after))


def _log(size: Size) -> Iterator[_Line]:
    counts = {"cycle": size.cycles, "event": size.events, "decision": size.decisions}
    held = ", ".join(counted(count, noun) for noun, count in counts.items())
    pruned = "; older ones were pruned" if size.pruned else ""
    since = f", since {clock(size.kept_since)}" if _is_stated(size.kept_since) else ""
    yield "Log", f"{held}{since}{pruned}"
    about = "" if size.log_bytes_exact else "about "
    snapshots = f"{_bytes(size.snapshot_bytes)} of" if size.snapshot_bytes else "no"
    yield "", f"{about}{_bytes(size.log_bytes)}, and {snapshots} snapshots"


def _bytes(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def _is_stated(time: datetime | None) -> bool:
    """Files without times leave a log at the start of 1970."""
    return bool(time and time.timestamp())
