"""A log as a sequence of states, any of which can be reached from the nearest snapshot."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from moorage.core.cycle import Cycle, Fold
from moorage.core.engine import Engine
from moorage.log.replica import Replica, nearest_snapshot
from moorage.log.rows import Entry, Row
from moorage.log.store import Log, pruned
from moorage.replay.when import When
from moorage.wire.decisions import Decision
from moorage.wire.errors import MoorageError
from moorage.wire.events import Event

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is done

WHOLE = 2**31 - 1
# In inputs and decisions: folding this many takes about as long as loading a large snapshot.
_WORTH_A_SNAPSHOT = 50_000
_TURN_S = 0.02
_RETRIES = 3
T = TypeVar("T")


class Moment(NamedTuple):
    """In a cycle, after that many of its steps: first its events, then its decisions."""

    cycle: int
    steps: int = WHOLE

    def steps_in(self, number: int) -> int:
        """How many steps of this or an earlier cycle lie before the moment."""
        return self.steps if number == self.cycle else WHOLE

    def decisions_in(self, number: int, cycle: Cycle) -> list[Decision]:
        return cycle.decisions[: max(self.steps_in(number) - len(cycle.events), 0)]


class Playhead:
    """An engine that moves forward through the log, and can stop in the middle of a cycle."""

    def __init__(self, replica: Replica) -> None:
        self.engine = replica.engine
        self.moment = Moment(replica.cycle)
        self.checksum = replica.checksum
        self._fold: Fold | None = None

    def enter(self, row: Row, decoded: Cycle | None = None) -> Cycle:
        """Finish the present cycle, and begin the next one."""
        self.play()
        cycle = decoded or row.decode().cycle
        self._row, self._fold = row, Fold(self.engine, cycle)
        self.moment, self.checksum = Moment(row.cycle, 0), row.checksum
        return cycle

    def play(self, steps: int = WHOLE) -> None:
        """Go on until that many steps of the present cycle are done."""
        if self._fold is None or steps <= self.moment.steps:
            return
        self._fold.through(steps)
        if self._fold.is_complete:
            self._row.check_reached_by(self.engine)
        self.moment = Moment(self.moment.cycle, steps)


class Step(NamedTuple):
    """An event, a decision, or with no `item` the start of a cycle: its time and configuration."""

    item: Event | Decision | None
    moment: Moment  # just after it
    row: Row
    entry: Entry
    playhead: Playhead

    @property
    def engine(self) -> Engine:
        """In the state just before the step, until that is taken."""
        return self.playhead.engine

    def take(self) -> None:
        if self.playhead.moment.cycle < self.moment.cycle:
            self.playhead.enter(self.row, self.entry.cycle)
        self.playhead.play(self.moment.steps)


class History:
    """Only reads. What a leader appends is seen after the next `refresh`."""

    def __init__(self, log: Log, progress: Progress | None = None, playheads: int = 1) -> None:
        self.log = log
        self.progress: Progress = progress or (lambda doing, share: None)
        self.head: Row | None = None
        self.base: Row | None = None  # in a pruned log, the cycle after which history begins
        self._playheads: list[Playhead] = []  # the last used is last
        self._most_playheads = playheads

    async def refresh(self) -> "History":
        oldest, self.head = await self.log.oldest(), await self.log.head()
        self.base = oldest if oldest and oldest.cycle > 1 else None
        return self

    async def in_spite_of_pruning(self, question: Callable[[], Awaitable[T]]) -> T:
        """A prune takes rows from under a reading, which may then fail or tell half a story."""
        for _ in range(_RETRIES):
            start = self.start
            try:
                found = await question()
            except Exception:
                if (await self.refresh()).start == start:
                    raise
            else:
                if (await self.refresh()).start == start:
                    return found
        return await question()

    @property
    def start(self) -> Moment:
        return Moment(self.base.cycle if self.base else 0)

    @property
    def end(self) -> Moment:
        return Moment(self.head.cycle if self.head else 0)

    async def through(self, when: When | None) -> Moment:
        """Just after a decision, or after all that happened by a time. By default, the end."""
        if when is None:
            return self.end
        if isinstance(when, datetime):
            moment = min(Moment(await self.log.cycle_at(when)), self.end)
            if self.base and moment < self.start:
                raise pruned(self.base)
            return moment
        if self.base and when < self.base.seq:
            raise pruned(self.base)
        if when > (last := self.head.seq if self.head else 0):
            raise MoorageError(f"there is no seq {when}: the log ends at {last}; ask about that")
        if self.base and when == self.base.seq:
            return self.start
        if not last:
            return self.end
        row = await self.row(await self.log.cycle_of(max(when, 1)))
        cycle = row.decode().cycle
        if when == row.seq:
            return Moment(row.cycle)
        return Moment(row.cycle, len(cycle.events) + len(cycle.decisions) - (row.seq - when))

    async def before(self, when: When | None) -> Moment:
        """The end of the last cycle that lies wholly before `when`, or else the start."""
        if when is None:
            return self.start
        if isinstance(when, datetime):
            cycle = await self.log.cycle_at(when - timedelta(microseconds=1))
        else:
            cycle = await self.log.cycle_of(when) - 1
        return max(self.start, min(Moment(cycle), self.end))

    async def span(self, since: When | None, until: When | None) -> tuple[Moment, Moment]:
        """The cycles between --from and --to, of which there is at least one."""
        after, through = await self.before(since), await self.through(until)
        if through.cycle <= after.cycle and (since is not None or until is not None):
            raise MoorageError("the log has nothing between --from and --to; widen them")
        return after, through

    async def moved(self, moment: Moment, events: int) -> Moment:
        """The end of a cycle that is at least so many events later, or if negative earlier."""
        row = await self.log.row(moment.cycle)
        cycle = await self.log.cycle_with((row.position if row else 0) + events)
        return max(self.start, min(Moment(cycle - (events < 0)), self.end))

    def scope_of(self, at: Moment) -> str:
        """To end a sentence that says what the log lacks."""
        return (" by then" if at < self.end else "") + (" since it was pruned" if self.base else "")

    async def row(self, cycle: int) -> Row:
        [row] = [each async for each in self.log.rows(cycle - 1, cycle)]
        return row

    async def rows(self, after: int, through: int, doing: str) -> AsyncIterator[Row]:
        due = 0.0
        async for row in self.log.rows(after, through):
            yield row
            if time.monotonic() > due:  # let Ctrl-C and other tasks have a turn
                self.progress(doing, (row.cycle - after) / (through - after))
                await asyncio.sleep(0)
                due = time.monotonic() + _TURN_S

    async def state_at(self, moment: Moment) -> Engine:
        """To be read, not changed, and only until the next call."""
        playhead = await self._playhead_for(moment)
        async for row in self.rows(playhead.moment.cycle, moment.cycle, "restoring the state"):
            playhead.enter(row)
        playhead.play(moment.steps)
        self._playheads.append(playhead)  # only now: after a failure its state is in doubt
        return playhead.engine

    async def steps(self, after: Moment, through: Moment, doing: str) -> AsyncIterator[Step]:
        """From the end of a cycle. A step that the caller has not taken is taken for it."""
        await self.state_at(after)
        playhead = self._playheads.pop()
        async for row in self.rows(after.cycle, through.cycle, doing):
            entry = row.decode()
            items: list[Event | Decision | None] = [None, *entry.cycle.events]
            items += entry.cycle.decisions
            for number, item in enumerate(items[: through.steps_in(row.cycle) + 1]):
                step = Step(item, Moment(row.cycle, number), row, entry, playhead)
                yield step
                step.take()
        self._playheads.append(playhead)

    async def take_state_at(self, moment: Moment) -> Engine:
        """The caller's own, to change."""
        await self.state_at(moment)
        return self._playheads.pop().engine

    async def _playhead_for(self, moment: Moment) -> Playhead:
        if self.base and moment < self.start:
            raise pruned(self.base)
        behind = [each for each in self._playheads if each.moment <= moment]
        nearest = max(behind, key=lambda each: each.moment, default=None)
        if nearest and await self._is_close(nearest, moment):
            self._playheads.remove(nearest)
            return nearest
        del self._playheads[: len(self._playheads) + 1 - self._most_playheads]
        self.progress("loading a snapshot", 0)
        # A snapshot holds the state after its cycle, which is too late for a moment inside it.
        return Playhead(await nearest_snapshot(self.log, moment.cycle - (moment.steps < WHOLE)))

    async def _is_close(self, playhead: Playhead, moment: Moment) -> bool:
        here, there = await self.log.row(playhead.moment.cycle), await self.log.row(moment.cycle)
        if not (here and there and here.checksum == playhead.checksum):
            return False  # the log was pruned or cut meanwhile
        return there.position + there.seq - here.position - here.seq <= _WORTH_A_SNAPSHOT
