"""Making logs, and asking about them through the commands, in this process."""

import asyncio
import json
from contextlib import asynccontextmanager
from datetime import datetime
from functools import cache

from typer.testing import CliRunner

from moorage.cli.app import app
from moorage.core.cycle import Fold
from moorage.core.engine import Engine
from moorage.log.prune import prune
from moorage.log.replica import Replica
from moorage.log.snapshots import Snapshot
from moorage.log.store import open_log
from moorage.replay.history import Moment
from moorage.wire.config import parse_config
from tests.builders import time_of
from tests.cli.commands import EXAMPLES
from tests.core.histories import THEMES, write_history
from tests.core.histories.players import one_cycle
from tests.service.harness import execute, run_events

BIN_PACKING = EXAMPLES / "bin-packing.yaml"


class Cli:
    def __init__(self, db, pool="default"):
        self.db, self.pool = str(db), pool

    def __call__(self, *words, status=0, **options):
        words = [*map(str, words), "--db", self.db, "--pool", self.pool]
        result = CliRunner().invoke(app, words, catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    def json(self, *words, status=0):
        lines = self(*words, "-o", "json", status=status).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def one(self, *words, status=0):
        [only] = self.json(*words, status=status)
        return only

    def refusal(self, *words):
        return self(*words, status=2).stderr

    def run(self, *events, config=None, **options):
        config = parse_config(config) if config else None
        return asyncio.run(run_events(self.db, self.pool, events, config=config, **options))

    def sql(self, statement):
        return asyncio.run(execute(self.db, statement, self.pool))

    def prune(self, second):
        async def work():
            async with open_log(self.db, self.pool, "write") as log:
                await prune(log, datetime.fromisoformat(time_of(second)))

        asyncio.run(work())


def random_rows(theme, seed, max_decisions=3):
    """A random history's rows, each with the replica just after it. Many cycles are full."""
    replica = Replica()
    for round_ in write_history(THEMES[theme], f"replay {seed}"):
        cycle = None
        while cycle is None or cycle.full:
            cycle = one_cycle(replica.engine, round_, max_decisions, again=cycle is not None)
            yield replica.record(cycle, None, 1), replica


@cache
def _rows_and_snapshots(theme, seed):
    rows, snapshots = [], []
    for row, replica in random_rows(theme, seed):
        rows.append(row)
        if row.cycle % 7 == 0:
            snapshots.append(Snapshot.of(row.cycle, replica.engine))
    return rows, snapshots


@asynccontextmanager
async def random_log(db, pool, theme, seed):
    """With a snapshot after every seventh cycle."""
    rows, snapshots = _rows_and_snapshots(theme, seed)
    async with open_log(db and str(db), pool, "create") as log:
        await log.fill(None, rows)
        for snapshot in snapshots:
            await log.save_snapshot(snapshot)
        yield log


async def each_step(history):
    """The moment after each step, the state then, and the decision that comes next, if one does."""
    engine = Engine()
    async for row in history.log.rows():
        cycle = row.decode().cycle
        Fold(engine, cycle)
        steps = [*cycle.events, *cycle.decisions]
        for done in range(len(steps) + 1):
            deciding = len(cycle.events) <= done < len(steps)
            yield Moment(row.cycle, done), engine, steps[done] if deciding else None
            if done < len(steps):
                (engine.record if deciding else engine.apply)(steps[done])
