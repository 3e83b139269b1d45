"""A few hundred samples of a whole log, evenly spaced in inputs and decisions."""

import asyncio
from datetime import datetime
from itertools import islice

import msgspec
from msgspec.structs import replace

from moorage.core.views import count_waiting, usage_of
from moorage.log.errors import DamagedLog
from moorage.log.replica import Replica
from moorage.log.rows import Row
from moorage.log.store import Log
from moorage.replay.history import History, Moment, Playhead
from moorage.wire.decisions import Preempt, Rejected
from moorage.wire.errors import MoorageError
from moorage.wire.fields import stated

SAMPLES = 400  # up to twice as many, as a live log grows
POLL_S = 1.0
RETRY_S = 5.0
_MOST_NAMES = 500_000


class Sample(msgspec.Struct, rename="camel"):
    moment: Moment
    seq: int
    time: datetime | None
    utilisation: dict[str, float]
    # These are since the sample before.
    most_waiting: int
    preemptions: int
    last_preemption: int  # its seq


class Timeline:
    """Folds the log in the background, and then follows it. `turn` gives way to questions."""

    def __init__(self, log: Log, turn: asyncio.Lock) -> None:
        self._history, self._turn = History(log), turn
        self._playhead: Playhead | None = None
        self._samples: list[Sample] = []
        self.names: dict[str, None] = {}  # of the latest pods that were decided on
        self.share_read = 0.0
        self.error = ""

    def samples(self) -> list[Sample]:
        """The last is as far as the log has been read."""
        if not self._playhead:
            return []
        is_sampled = self._samples[-1].moment == self._playhead.moment
        return self._samples if is_sampled else [*self._samples, self._sample(self._playhead)]

    async def follow(self) -> None:
        while True:
            try:
                await self.catch_up()
                self.error = ""
                await asyncio.sleep(POLL_S)
            except MoorageError as error:
                self.error, self._playhead = str(error), None
                await asyncio.sleep(RETRY_S)

    async def catch_up(self) -> None:
        history = await self._history.refresh()
        playhead = self._playhead
        if playhead and playhead.moment.cycle:
            row = await history.log.row(playhead.moment.cycle)
            if row and row.checksum != playhead.checksum:
                raise DamagedLog(row.cycle, "has been replaced")
        if not playhead or self._samples[0].moment < history.start:
            playhead = await self._begin(history)
        start, end = history.start.cycle, history.end.cycle
        async for row in history.rows(playhead.moment.cycle, end, ""):
            async with self._turn:
                self._read(playhead, row)
            self.share_read = max(self.share_read, (row.cycle - start) / (end - start))
        self.share_read = 1.0

    async def _begin(self, history: History) -> Playhead:
        engine = await history.take_state_at(history.start)
        checksum = history.base.checksum if history.base else 0
        playhead = Playhead(Replica(engine, history.start.cycle, checksum))
        self._sampled_work = engine.position + engine.seq
        work = history.head.position + history.head.seq if history.head else 0
        self._stride = max(1, (work - self._sampled_work) // SAMPLES)
        self._most_waiting = self._preemptions = self._last_preemption = 0
        self._playhead, self._samples, self.share_read = playhead, [self._sample(playhead)], 0.0
        return playhead

    def _read(self, playhead: Playhead, row: Row) -> None:
        cycle = playhead.enter(row)
        steps = len(cycle.events) + len(cycle.decisions)
        for step, decision in enumerate(cycle.decisions, len(cycle.events) + 1):
            if isinstance(decision, Preempt):
                self._preemptions += 1
                self._last_preemption = decision.seq
            if not isinstance(decision, Rejected):
                self.names[decision.pod] = None
            # Inside a short cycle, pods that are about to be bound would show as a spike.
            is_due = row.position + decision.seq >= self._sampled_work + self._stride
            if is_due and self._stride < steps > step:
                playhead.play(step)
                self._keep_sample(playhead)
        playhead.play()
        self._most_waiting = max(self._most_waiting, count_waiting(playhead.engine))
        if row.position + row.seq >= self._sampled_work + self._stride:
            self._keep_sample(playhead)
        if len(self.names) > _MOST_NAMES:
            self.names = dict.fromkeys(islice(self.names, _MOST_NAMES // 4, None))

    def _keep_sample(self, playhead: Playhead) -> None:
        self._samples.append(self._sample(playhead))
        self._sampled_work = playhead.engine.position + playhead.engine.seq
        self._most_waiting = self._preemptions = self._last_preemption = 0
        if len(self._samples) > 2 * SAMPLES:
            first, *rest = self._samples
            self._samples = [first, *map(_merged, rest[::2], rest[1::2])]
            self._stride *= 2

    def _sample(self, playhead: Playhead) -> Sample:
        engine = playhead.engine
        usage = usage_of(engine)
        shares = {name: usage.requested[name] / n for name, n in usage.allocatable.items() if n}
        return Sample(
            moment=playhead.moment,
            seq=engine.seq,
            time=stated(engine.time),
            utilisation=shares,
            most_waiting=max(self._most_waiting, usage.waiting),
            preemptions=self._preemptions,
            last_preemption=self._last_preemption,
        )


def _merged(earlier: Sample, later: Sample) -> Sample:
    return replace(
        later,
        most_waiting=max(earlier.most_waiting, later.most_waiting),
        preemptions=earlier.preemptions + later.preemptions,
        last_preemption=max(earlier.last_preemption, later.last_preemption),
    )
