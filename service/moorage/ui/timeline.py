"""A whole log in a few hundred columns, evenly spaced in inputs and decisions.

Every figure is read at the end of every cycle, so no peak falls between two columns.
"""

import asyncio
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime

import msgspec

from moorage.core.load_views import Load, PoolLoad, QueueLoads, count_untried
from moorage.core.views import count_waiting
from moorage.log.errors import DamagedLog, DatabaseError, Pruned
from moorage.log.replica import Replica
from moorage.log.rows import Row
from moorage.log.store import Log
from moorage.replay.history import History, Moment, Playhead
from moorage.ui.lanes import WAITING, Key, Lanes, Owner, Peak
from moorage.ui.search import Names
from moorage.wire.decisions import Preempt
from moorage.wire.errors import MoorageError
from moorage.wire.fields import stated

COLUMNS = 400  # up to twice as many, as a live log grows
_COARSEST = 4  # times as wide as new columns would be
POLL_S = 0.5
RETRY_S = 5.0


class Column(msgspec.Struct):
    """The end of a stretch of the log."""

    moment: Moment
    seq: int
    time: datetime | None


class Chart:
    """Folds the rows that it is given into columns. `work` is how many steps are to be expected."""

    def __init__(self, playhead: Playhead, work: int) -> None:
        engine = playhead.engine
        self.playhead, self.start = playhead, playhead.moment
        self.names = Names(engine, self.start.cycle)
        self._pool, self._queues, self._lanes = PoolLoad(engine), QueueLoads(engine), Lanes()
        self._columns: list[Column] = []
        self._stride, self._closed_at = max(1, work // COLUMNS), engine.position + engine.seq
        self._is_at_rest = True  # the scheduler had done all that it could
        self._is_new = True  # no cycle has ended in the open column
        if self.start.cycle:
            self._close()

    def columns(self) -> list[Column]:
        """The last is as far as the log has been read."""
        return [*self._columns, self._column()] if self._is_open else self._columns

    def lanes(self, owner: Owner) -> dict[str, list[Peak | None]]:
        return self._lanes.of(owner, self._loads() if self._is_open else None)

    def read(self, row: Row) -> None:
        playhead, engine = self.playhead, self.playhead.engine
        if not self._is_at_rest and row.time > engine.time:  # so even the untried have waited
            self._is_at_rest = True
            self._lanes.note(WAITING, self._waiting(), playhead.moment)
        if self._is_due(engine.position + engine.seq):
            self._close()
        cycle, self._is_at_rest = playhead.enter(row), False
        self.names.add(cycle.events, row.cycle)
        steps = len(cycle.events) + len(cycle.decisions)
        for step, decision in enumerate(cycle.decisions, len(cycle.events) + 1):
            if isinstance(decision, Preempt):
                self._lanes.count_preemption(Moment(row.cycle, step))
            if self._stride < steps > step and self._is_due(row.position + decision.seq):
                playhead.play(step)
                self._close()
        playhead.play()
        self._is_at_rest = not cycle.full
        # A column's first cycle also has the usage that the queues bring with them.
        for key, load in self._loads(only_risen=not self._is_new):
            self._lanes.note(key, load, playhead.moment)
        self._is_new = False

    def cut(self, base: Row) -> bool:
        """Drop each column that begins in what was pruned, as its peaks may lie there.

        False if too few would be left. Then so little log is left that a new chart is soon made.
        """
        start, engine = Moment(base.cycle), self.playhead.engine
        count = bisect_left(self._columns, start, key=lambda each: each.moment) + 1
        work = engine.position + engine.seq - base.position - base.seq
        if count >= len(self._columns) or self._stride > _COARSEST * max(1, work // COLUMNS):
            return False
        self.start, self._columns = start, self._columns[count:]
        self._lanes.drop(count)
        self.names.forget(base.cycle, Names(engine, self.playhead.moment.cycle))
        return True

    @property
    def _is_open(self) -> bool:
        return not self._columns or self._columns[-1].moment != self.playhead.moment

    def _is_due(self, work: int) -> bool:
        return work >= self._closed_at + self._stride

    def _waiting(self) -> Load:
        engine = self.playhead.engine
        untried = 0 if self._is_at_rest else count_untried(engine)
        return Load(count_waiting(engine) - untried, None)

    def _loads(self, only_risen: bool = False) -> Iterator[tuple[Key, Load]]:
        yield WAITING, self._waiting()
        for name, load in self._pool.read().items():
            yield ("", name), load
        for queue, name, load in self._queues.risen() if only_risen else self._queues.read():
            yield (queue, name), load

    def _column(self) -> Column:
        engine = self.playhead.engine
        return Column(self.playhead.moment, engine.seq, stated(engine.time))

    def _close(self) -> None:
        self._columns.append(self._column())
        self._lanes.close(self._loads())
        self._is_new = True
        self._closed_at = self.playhead.engine.position + self.playhead.engine.seq
        if len(self._columns) == 2 * COLUMNS:
            self._lanes.halve([each.moment for each in self._columns])
            self._columns, self._stride = self._columns[1::2], 2 * self._stride


class Timeline:
    """Reads the log in the background, then follows it. It waits while a turn is taken."""

    def __init__(self, log: Log, *turns: asyncio.Lock) -> None:
        self._history, self._turns = History(log), turns
        self.chart: Chart | None = None
        self.share_read = 0.0
        self.error = ""

    async def follow(self) -> None:
        while True:
            try:
                await self.catch_up()
                self.error = ""
            except Pruned:  # faster than it was read; the next round begins at what is left
                pass
            except DatabaseError as error:  # it comes between two rows, so the chart still holds
                self.error = str(error)
            except MoorageError as error:
                self.error, self.chart = str(error), None
                await asyncio.sleep(RETRY_S)
            await asyncio.sleep(POLL_S)

    async def catch_up(self) -> None:
        history, chart = await self._history.refresh(), self.chart
        if chart and chart.playhead.moment.cycle:
            row = await history.log.row(cycle := chart.playhead.moment.cycle)
            if cycle > history.end.cycle or (row and row.checksum != chart.playhead.checksum):
                raise DamagedLog(cycle, "has been replaced")
        base = history.base
        if not chart or (base and chart.start < history.start and not chart.cut(base)):
            chart = self.chart = await self._begin(history)
        start, end = history.start.cycle, history.end.cycle
        async for row in history.rows(chart.playhead.moment.cycle, end, ""):
            for turn in self._turns:
                async with turn:
                    pass
            chart.read(row)
            self.share_read = max(self.share_read, (row.cycle - start) / (end - start))
        self.share_read = 1.0

    async def _begin(self, history: History) -> Chart:
        engine, self.share_read = await history.take_state_at(history.start), 0.0
        checksum = history.base.checksum if history.base else 0
        work = history.head.position + history.head.seq if history.head else 0
        playhead = Playhead(Replica(engine, history.start.cycle, checksum))
        return Chart(playhead, work - engine.position - engine.seq)
