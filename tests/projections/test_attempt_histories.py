"""On random histories, the attempts table is right, and the same whoever writes it."""

import contextlib
import io
import os
import random
from collections import Counter
from dataclasses import replace

import pytest

from moorage.core.state.attempt_journal import AttemptJournal
from moorage.log.errors import DatabaseError
from moorage.log.lease import Lease
from moorage.log.replica import Replica, load
from moorage.log.store import open_log
from moorage.projections import attempts, pace
from moorage.projections.pruning import prune_with_tables
from moorage.projections.tables import Tables, start_over
from moorage.projections.writer import Writer
from moorage.replay.archive import Archive, export_log
from moorage.replay.history import History
from tests.core.histories import THEMES, write_history
from tests.core.histories.players import NO_LIMIT, one_cycle
from tests.pinned.test_histories import cycles, logs_of
from tests.projections.plain_attempts import PlainAttempts, assert_as_plain, attempts_in, lives_in

SEEDS = range(int(os.environ.get("MOORAGE_HISTORIES", "1")))
PLAYED = THEMES if len(SEEDS) > 1 else ("many-producers", "failing-starts", "changing-queues")
OUTCOMES = {"succeeded", "evicted", "node_lost", "failed", "replaced", "dropped", "deleted", None}


def history_of(theme, seed):
    def explained(event):
        return event | {"reason": f"why {len(str(event))}"} if "type" in event else event

    history = write_history(THEMES[theme], f"attempts {seed}")
    return [replace(each, events=[*map(explained, each.events)]) for each in history]


def no_progress(*_):
    pass


def outlasting(rows, position):
    return [each for each in rows if not each["outcome"] or each["end_event"] > position]


@contextlib.contextmanager
def failing_after(writes):
    write, left = Writer.write, iter(range(writes))

    async def failing(*arguments):
        if next(left, None) is None:
            raise DatabaseError("refused")
        await write(*arguments)

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(DatabaseError):
        patch.setattr(Writer, "write", failing)
        yield


async def lead(log, history, dice):
    """Updates come seldom and are cut off, and leaders change, with and without a standby."""
    lease, plain = await Lease.acquire(log), PlainAttempts()
    replica, standby, tables = Replica(), Replica(), Tables(log)
    replica.keep_journal()
    standby.keep_journal()
    for round_ in history:
        plain.play(round_)
        row = replica.record(one_cycle(replica.engine, round_, NO_LIMIT), None, lease.epoch)
        await lease.append([row])
        standby.fold(row)
        match dice.randrange(12):
            case 0 | 1:
                await tables.update(replica)
                assert_as_plain(await attempts_in(log.database.location, log.pool), plain.rows)
            case 2 | 3:
                with failing_after(dice.randrange(4)):
                    await tables.update(replica)
            case 4:
                replica, standby, tables = standby, replica, Tables(log)
            case 5:
                replica, tables = await load(log), Tables(log)
                replica.keep_journal()
    await tables.update(replica)
    await lease.release()
    return plain.rows


async def rebuilt(log):
    await start_over(log)
    await Tables(log).update(await load(log))
    return await attempts_in(log.database.location, log.pool)


async def imported(log, db):
    history, file = await History(log).refresh(), io.BytesIO()
    await export_log(history, *await history.span(None, None), file)
    file.seek(0)
    async with open_log(db, f"{log.pool}-copy", "create") as copy:
        await Archive(file, "export").import_into(copy, no_progress)
        return await attempts_in(db, copy.pool)


@pytest.mark.parametrize("seed", SEEDS)
async def test_they_are_the_same_live_imported_rebuilt_and_pruned(db, pool, seed, monkeypatch):
    monkeypatch.setattr(pace, "ROWS_AT_ONCE", 8)
    monkeypatch.setattr(attempts, "WORK_BETWEEN_WRITES", 100)
    monkeypatch.setattr(AttemptJournal, "MOST_NOTES", 10)
    met = Counter()
    for theme in PLAYED:
        async with open_log(db, f"{pool}-{theme}", "create") as log:
            history = history_of(theme, seed)
            wanted = await lead(log, history, random.Random(f"{theme} {seed}"))
            live = await attempts_in(db, log.pool)
            assert_as_plain(live, wanted)
            assert await imported(log, db) == live
            assert await rebuilt(log) == live

            await prune_with_tables(log, (await log.row(len(history) * 2 // 3)).time)
            cut = (await log.oldest()).position
            kept = outlasting(live, cut)
            assert await attempts_in(db, log.pool) == kept
            assert await rebuilt(log) == kept
        met.update(each["outcome"] for each in live)
        met["pruned"] += len(live) - len(kept)
        met["spans the cut"] += sum(e["arrival_event"] <= cut and e["failed_binds"] for e in kept)
    assert seed or set(+met) == {*OUTCOMES, "pruned", "spans the cut"}


@pytest.mark.parametrize("rules", [1, 2])
async def test_logs_whose_records_have_no_time_of_binding(tmp_path, rules):
    db, starts = str(tmp_path / "log.db"), 0
    for number, stored in enumerate(logs_of(rules)[:: 1 if len(SEEDS) > 1 else 20]):
        replica, rows = Replica(), []
        for cycle, replica.engine, lives in lives_in(cycles(stored.earlier + stored.later)):
            rows.append(replica.record(cycle, None, 1))
            wanted = lives
        async with open_log(db, f"pool-{number}", "create") as log:
            await log.fill(None, rows)
            whole = await rebuilt(log)
            assert_as_plain(whole, wanted)
            await prune_with_tables(log, rows[len(rows) // 2].time)
            cut = (await log.oldest()).position
            assert await rebuilt(log) == outlasting(whole, cut)
        starts += sum(each["started"] not in (None, each["arrived"]) for each in wanted)
    assert starts > 5
