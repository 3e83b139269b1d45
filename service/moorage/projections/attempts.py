"""The `attempts` table.

Attempts that go on are taken from the engine's pods, and the rest from its journal. A row keeps the
earliest arrival and start that it is given, so writing a stretch of history twice does no harm.

Where no journal reaches back to the table's progress, `fill` folds the log in an engine of its own.
"""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple, TypeVar

from moorage.batching import batched
from moorage.core.attempt_views import AttemptJournal, AttemptView, AttemptViews, Note, pod_records
from moorage.core.views import PodChanges, PodFollower, PodRecord
from moorage.log.errors import DamagedLog
from moorage.log.replica import Replica, first_snapshot_after, load, work
from moorage.log.rows import Row
from moorage.log.store import Log
from moorage.projections.pace import Pace
from moorage.projections.rows import ATTEMPTS, ATTEMPTS_PROGRESS, upsert
from moorage.projections.writer import Reached, Writer, reached, row_reached
from moorage.runtime.garbage import collect_everything

logger = logging.getLogger(__name__)

WORK_BETWEEN_WRITES = 50_000  # of `fill`, in inputs and decisions

Progress = Callable[[str, float], None]
T = TypeVar("T")


class Taken(NamedTuple):
    """The attempts at one moment. They can be read as the engine goes on."""

    journal: AttemptJournal
    lock: asyncio.Lock  # to hold while changing the journal
    since: int  # the journal's
    cycles: list[tuple[int, list[Note]]]
    pods: list[PodRecord | None]
    is_whole: bool  # or else `pods` are only those that have changed
    views: AttemptViews

    @property
    def size(self) -> int:
        """What there is to write beyond the pods that have changed."""
        return sum(len(notes) for _, notes in self.cycles) + len(self.pods) * self.is_whole

    def going_on(self) -> set[int]:
        """The keys of the rows of `pods`."""
        return {each.arrival_event for each in self.views.of((), self.pods)}


class Attempts:
    def __init__(self, log: Log, pace: Pace) -> None:
        self._log, self._pace = log, pace
        self._writer = Writer(log, ATTEMPTS_PROGRESS, pace)
        self._written: Reached | None = None  # None while what the table holds is in doubt

    async def check(self) -> bool:
        """Whether the table is still as this left it."""
        if self._written != await reached(self._log, ATTEMPTS_PROGRESS):
            self._written = None
        return self._written is not None

    def take(self, replica: Replica, changes: PodChanges) -> Taken:
        """Unless `update` follows and succeeds, the next has to take all pods."""
        journal, engine, is_whole = replica.keep_journal(), replica.engine, not self._written
        self._written = None
        pods = pod_records(engine) if is_whole else list(changes.records.values())
        views = AttemptViews(engine)
        return Taken(journal, replica.lock, journal.since, journal.cycles(), pods, is_whole, views)

    async def update(self, taken: Taken, row: Row) -> bool:
        """Bring the table to that cycle. False if the journal does not reach back far enough."""
        last = await row_reached(self._log, ATTEMPTS_PROGRESS)
        after = last.cycle if last else 0
        if after < taken.since:
            return False
        if after > row.cycle:  # `fill` has got further since these were taken
            return True
        if taken.is_whole:
            await self._writer.take_over(last)
            await self._writer.remove_others(ATTEMPTS, (), last.position if last else 0)
        if after < row.cycle:
            await self._write(taken, after)
        await self._reach(taken, row)
        return True

    async def fill(self, through: int | None = None, progress: Progress | None = None) -> None:
        """Bring the table to a cycle, or else near the head, from wherever it is."""
        while True:
            try:
                return await self._fill(through, progress)
            except DamagedLog as error:
                damage = error.with_traceback(None)  # whose frames hold a whole state
            await self._pass_over(damage, through)

    async def _pass_over(self, damage: DamagedLog, through: int | None) -> None:
        """Recovery reads no history before its snapshot, so a pool can live long with such damage.

        If it stopped the table, the pool could never be pruned again.
        """
        collect_everything()
        if damage.cycle > 1:
            with contextlib.suppress(DamagedLog):  # the table had got past it, or cannot begin
                await self._fill(damage.cycle - 1, None)
            collect_everything()
        if not (replica := await first_snapshot_after(self._log, damage.cycle, through)):
            raise damage
        taken = self.take(replica, PodFollower().take(replica.engine))
        # Nothing says when the others ended, and they would seem to go on for ever.
        await self._writer.remove_others(ATTEMPTS, taken.going_on(), 0, "outcome IS NULL")
        await self._write(taken, 0)
        await self._reach(taken, await self._log.row(replica.cycle))
        lost = "%s, so the attempts table lacks those that ended from there to cycle %d"
        logger.warning(lost, damage, replica.cycle)
        replica.free()

    async def _fill(self, through: int | None, progress: Progress | None) -> None:
        log, follower = self._log, PodFollower()
        oldest, head = await log.oldest(), await log.head()
        if not (oldest and head):
            return
        last = await row_reached(log, ATTEMPTS_PROGRESS)
        if last and last.cycle >= (through or head.cycle):
            return
        # The oldest row of a pruned log is no part of its history.
        start = oldest if oldest.cycle > 1 else None
        last = last if last and last.cycle >= oldest.cycle else None
        await self._writer.take_over(last)
        replica = await load(log, first.cycle if (first := last or start) else 0)
        taken = self.take(replica, follower.take(replica.engine))
        # The rows of these have arrivals and starts that may be in the log no more.
        await self._writer.remove_others(ATTEMPTS, taken.going_on(), last.position if last else 0)
        await self._write(taken, 0)
        await self._reach(taken, first)
        await self._follow(replica, follower, through or head.cycle, progress)
        # A leader has gone on meanwhile, perhaps by more than its journal holds.
        while not through and (head := await log.head()):
            if head.position - replica.engine.position <= AttemptJournal.MOST_NOTES // 4:
                return
            await self._follow(replica, follower, head.cycle, progress)

    async def _follow(
        self, replica: Replica, follower: PodFollower, through: int, progress: Progress | None
    ) -> None:
        start, unwritten, journal = replica.cycle, 0, replica.keep_journal()
        journal.is_bounded = False  # one cycle can end more attempts than a leader would keep
        async for row in self._log.rows(start, through):
            unwritten += work(replica.fold(row))
            if unwritten >= WORK_BETWEEN_WRITES or row.cycle == through:
                taken, unwritten = self.take(replica, follower.take(replica.engine)), 0
                await self._write(taken, 0)
                await self._reach(taken, row)
            if progress:
                progress("filling in the attempts", (row.cycle - start) / (through - start))

    async def _write(self, taken: Taken, after: int) -> None:
        """It uses `taken` up, since freeing many records at once would be a pause."""
        cycles, pods = taken.cycles, taken.pods
        notes = chain.from_iterable(each for cycle, each in _drained(cycles) if cycle > after)
        for batch in batched(taken.views.of(notes, _drained(pods)), self._pace.rows_at_once):
            for rows in _without_repeats(batch):
                await self._writer.write(upsert, ATTEMPTS, rows)

    async def _reach(self, taken: Taken, row: Row | None) -> None:
        self._written = await self._writer.reach(row)
        async with taken.lock:
            forgotten = taken.journal.forget_through(self._written.cycle)
        for _ in _drained(forgotten):
            await self._pace.pause()


def _drained(items: list[T]) -> Iterator[T]:
    items.reverse()
    while items:
        yield items.pop()


def _without_repeats(views: Iterable[AttemptView]) -> Iterator[list[AttemptView]]:
    """Postgres changes a row only once in a statement. Each attempt's views stay in order."""
    seen, rounds = Counter[int](), dict[int, list[AttemptView]]()
    for each in views:
        count = seen[each.arrival_event] = seen.get(each.arrival_event, 0) + 1
        rounds.setdefault(count, []).append(each)
    return iter(rounds.values())
