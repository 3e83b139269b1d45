"""What `status` reads of a pool. A part that cannot be read is None, and the others still are."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from moorage.core.engine import Engine
from moorage.core.model.clock import time_at
from moorage.core.views import NodesView, View, pod_view, stats_of, summary_of
from moorage.core.waits import Waits
from moorage.kafka.brokers import KafkaUnavailable
from moorage.kafka.lag import LagProbe
from moorage.log.errors import Pruned
from moorage.log.lease import lease_record
from moorage.log.loss import Loss
from moorage.log.migrate import current_revision
from moorage.log.store import Log
from moorage.log.survey import stored_bytes
from moorage.projections.writer import reached_by_all
from moorage.replay.config_since import in_force_since
from moorage.replay.history import History, Progress
from moorage.runtime.garbage import collect_everything
from moorage.wire.config import Config, Profile
from moorage.wire.errors import MoorageError
from moorage.wire.settings import changed_settings, settings_of

MOST_CAUSES = 5
# Each kind of waiting pod costs a pass over the nodes, and there may be 100,000 kinds.
EXPLAIN_FOR_S = 2.0
_ATTEMPTS_REVISION = "0004"  # a database is read as it is, and an older one lacks that table


class Leader(View):
    live: bool
    holder: str  # host:pid:token; empty once the lease is given up
    epoch: int
    lease_until: datetime | None
    served: bool  # False while only `run` or `import` has written the log


class InputLag(View):
    events: int
    exact: bool
    since: datetime | None
    uncommitted: int


class Lag(View):
    decisions: int
    cycles: int
    since: datetime | None  # the time of the first of those cycles


class OpenSync(View):
    id: str
    since: datetime


class Cause(View):
    cause: str
    pods: int
    example: str


class Backlog(View):
    waiting: int
    oldest: str | None
    oldest_since: datetime | None
    causes: list[Cause]  # the main ones
    reservations: int
    oldest_reservation_since: datetime | None
    holds: int


class Change(View):
    setting: str
    before: object
    after: object


class Configuration(View):
    settings: dict[str, object]
    from_defaults: list[Change]
    since: datetime | None = None
    since_seq: int | None = None
    last_change: list[Change] | None = None  # None if it is as old as the history that is kept


class Size(View):
    cycles: int
    events: int
    decisions: int
    log_bytes: int
    log_bytes_exact: bool
    snapshot_bytes: int
    kept_since: datetime | None
    pruned: bool


class Problem(View):
    kind: str
    message: str


# The kinds of problem that leave a status incomplete.
NO_KAFKA, UNREADABLE = "kafka", "unreadable"
WRONG_TOPICS = "topics"


class PoolStatus(View):
    pool: str
    time: datetime  # what ages count to: now or, in a log that was never served, its last cycle
    problems: list[Problem]
    leader: Leader | None = None
    seq: int | None = None
    last_cycle: datetime | None = None
    unread: InputLag | None = None
    unpublished: Lag | None = None
    tables_behind: Lag | None = None
    sync: OpenSync | None = None
    suspect_nodes: list[str] | None = None
    backlog: Backlog | None = None
    configuration: Configuration | None = None
    nodes: int | None = None
    pods: int | None = None
    size: Size | None = None


async def read_statuses(
    logs: list[Log], probe: LagProbe | None, progress: Progress
) -> list[PoolStatus]:
    """Their `problems` are only those that came up in reading."""
    statuses: list[PoolStatus] = []
    for log in logs:
        if statuses:
            collect_everything()  # so that no two pools' states are held at once
        statuses.append(await _read(log, probe, progress))
    return statuses


async def _read(log: Log, probe: LagProbe | None, progress: Progress) -> PoolStatus:
    reading = _Reading(log, progress)
    if probe:
        await reading.attempt(lambda: reading.input(probe))
    for part in (reading.lease, reading.lags, reading.size, reading.state):
        await reading.attempt(part)
    return reading.status


class _Reading:
    def __init__(self, log: Log, progress: Progress) -> None:
        self.log, self.history = log, History(log, progress)
        self.status = PoolStatus(log.pool, datetime.now(UTC), [])

    async def attempt(self, part: Callable[[], Awaitable[None]]) -> None:
        try:
            try:
                await part()
            except Pruned:  # while it was being read
                await self.history.refresh()
                await part()
        except KafkaUnavailable as error:
            self.status.problems.append(Problem(NO_KAFKA, str(error)))
        except Loss as loss:
            self.status.problems.append(Problem(WRONG_TOPICS, str(loss)))
        except Exception as error:  # whatever is wrong with this pool, the others are shown
            message = str(error)
            if not isinstance(error, MoorageError):
                message = f"Moorage fails on this log ({error!r}); report that"
            if (problem := Problem(UNREADABLE, message)) not in self.status.problems:
                self.status.problems.append(problem)

    async def input(self, probe: LagProbe) -> None:
        self.status.unread = InputLag(*await probe.unread(self.log))

    async def lease(self) -> None:
        lease, served = await lease_record(self.log), await self.log.published() is not None
        until = time_at(lease.until_ms * 1000) if lease.until_ms else None
        self.status.leader = Leader(lease.is_live, lease.holder, lease.epoch, until, served)

    async def lags(self) -> None:
        status, log = self.status, self.log
        has_attempts = (await current_revision(log.database) or "") >= _ATTEMPTS_REVISION
        # These two are read before the head, which they therefore cannot have passed.
        published, (cycle, seq) = await log.published(), await reached_by_all(log, has_attempts)
        head = (await self.history.refresh()).head
        status.seq, status.last_cycle = (head.seq, head.time) if head else (0, None)
        status.time = head.time if head and not published else datetime.now(UTC)
        if published:
            first = await log.cycle_of(published.seq + 1)
            is_behind = published.seq < status.seq
            status.unpublished = await self._lag(published.seq, first) if is_behind else _NO_LAG
        status.tables_behind = await self._lag(seq, cycle + 1)

    async def _lag(self, seq: int, first_cycle: int) -> Lag:
        head, base = self.history.head, self.history.base
        if base:
            seq, first_cycle = max(seq, base.seq), max(first_cycle, base.cycle + 1)
        if not head or first_cycle > head.cycle:
            return _NO_LAG
        first = await self.history.row(first_cycle)
        return Lag(max(0, head.seq - seq), head.cycle - first_cycle + 1, first.time)

    async def size(self) -> None:
        head, base = self.history.head, self.history.base
        if not (head and (oldest := base or await self.log.oldest())):
            return
        self.status.size = Size(
            head.cycle - (base.cycle if base else 0),
            head.position - (base.position if base else 0),
            head.seq - (base.seq if base else 0),
            *await stored_bytes(self.log, oldest.cycle, head.cycle),
            kept_since=oldest.time,
            pruned=base is not None,
        )

    async def state(self) -> None:
        status, history = self.status, self.history
        if status.seq is None:
            return  # the head could not be read, and the log would pass for an empty one
        engine = await history.state_at(history.end)
        stats = stats_of(engine)
        status.nodes, status.pods = stats.nodes, stats.pods
        if stats.sync_open_since:
            status.sync = OpenSync(stats.sync_id, stats.sync_open_since)
        status.suspect_nodes = sorted(each.node for each in NodesView(engine) if each.suspect)
        config = engine.config
        status.configuration = shown = Configuration(settings_of(config), _from_defaults(config))
        status.backlog = _backlog(engine, stats.oldest_reservation)
        if history.head:
            since = await in_force_since(history, config)
            shown.since, shown.since_seq = since.row.time, since.seq
            shown.last_change = _changes(since.replaced, config) if since.replaced else None


_NO_LAG = Lag(0, 0, None)


def _changes(old: Config, new: Config) -> list[Change]:
    return [Change(*each) for each in changed_settings(old, new)]


def _from_defaults(config: Config) -> list[Change]:
    """A profile is compared with a default one of its name, or all its settings would differ."""
    names = [each.scheduler_name for each in config.profiles]
    changes = _changes(Config(profiles=tuple(map(Profile, names))), config)
    return [Change("profiles", [], names), *changes] if names else changes


def _backlog(engine: Engine, oldest_reservation: datetime | None) -> Backlog:
    pods = [pod for key in summary_of(engine).waiting if (pod := pod_view(engine, key))]
    pods.sort(key=lambda pod: (pod.queued or time_at(0), pod.arrival))
    waits, give_up = Waits(engine), time.monotonic() + EXPLAIN_FOR_S
    counts, examples = Counter[str](), dict[str, str]()
    for pod in pods:
        cause = waits.of(pod.pod).cause
        counts[cause] += 1
        examples.setdefault(cause, pod.pod)
        if time.monotonic() > give_up:
            break
    states = Counter(pod.state for pod in pods)
    return Backlog(
        waiting=len(pods),
        oldest=pods[0].pod if pods else None,
        oldest_since=pods[0].queued if pods else None,
        causes=[Cause(name, n, examples[name]) for name, n in counts.most_common(MOST_CAUSES)],
        reservations=states["preempting"],
        oldest_reservation_since=oldest_reservation,
        holds=states["holding"],
    )
