"""Damage in old history stops no leader, so it must stop neither the tables nor pruning."""

import logging
from datetime import datetime

import pytest

from moorage.log.errors import DamagedLog
from moorage.log.replica import load
from moorage.log.snapshots import Snapshot
from moorage.log.store import open_log
from moorage.projections import tables
from moorage.projections.pruning import prune_with_tables
from moorage.runtime.race import race
from tests.builders import at, deleted, node, pod, time_of
from tests.projections.plain_attempts import attempts_in
from tests.service.harness import eventually, execute, run_events

START = datetime.fromisoformat(time_of(0)).timestamp()
# Each pod's start and end. Every second from 1 to 9 has a cycle of that number.
LIVES = {"before": (1, 2), "across": (1, 8), "into": (3, 5), "out-of": (4, 9), "after": (7, None)}
SNAPSHOT = 6
DAMAGES = {
    "changed": "UPDATE cycles SET body = x'00' WHERE cycle = 4",
    "missing": "DELETE FROM cycles WHERE cycle IN (4, 5)",
}
LEFT = {name: life for name, life in LIVES.items() if name != "into"}


@pytest.fixture
async def log(tmp_path):
    """Its tables are to be filled from the start, as after an upgrade."""
    db, events = str(tmp_path / "log.db"), [(1, node("n", "9")), (SNAPSHOT, node("m"))]
    for name, (start, end) in LIVES.items():
        events += [(start, pod(name)), (end, deleted(pod(name)))][: 1 + bool(end)]
    await run_events(db, "default", [at(*each) for each in sorted(events, key=lambda e: e[0])])
    async with open_log(db, "default", "write") as log:
        await log.save_snapshot(Snapshot.of(SNAPSHOT, (await load(log, SNAPSHOT)).engine))
        await tables.start_over(log)
        for trigger in ("cycles_never_change", "cycles_stay_while_needed"):
            await execute(db, f"DROP TRIGGER {trigger}")
        await execute(db, "DELETE FROM attempts")
        yield log


async def lives(log):
    return {
        row["pod"].removeprefix("default/"): tuple(
            row[name] and row[name] - START for name in ("started", "ended")
        )
        for row in await attempts_in(log.database.location, log.pool)
    }


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
async def test_the_tables_go_on_after_it(log, damage, caplog):
    await execute(log.database.location, damage)
    await tables.Tables(log).update(await load(log))
    assert await lives(log) == LEFT
    bound = await execute(log.database.location, "SELECT pod FROM decisions ORDER BY seq")
    assert [name for (name,) in bound] == [f"default/{x}" for x in LIVES if x != "out-of"]
    assert "attempts table lacks those that ended from there to cycle 6" in caplog.text
    assert "decisions table lacks its decisions" in caplog.text


async def test_a_leader_fills_past_it_and_the_pool_can_be_pruned(log, monkeypatch, caplog):
    monkeypatch.setattr(tables, "FOLLOW_EVERY_S", 0.02)
    caplog.set_level(logging.INFO, "moorage")
    await execute(log.database.location, DAMAGES["changed"])
    warning = eventually(lambda: "attempts table lacks" in caplog.text, lambda: caplog.text)
    await race(warning, tables.keep_tables(log, await load(log)))
    assert await lives(log) == LEFT
    assert (await prune_with_tables(log, datetime.fromisoformat(time_of(7)))).dropped_cycles == 6


async def test_pruning_keeps_what_can_be_read_and_needs_a_snapshot_after_it(log):
    await execute(log.database.location, DAMAGES["changed"])
    with pytest.raises(DamagedLog, match="cycle 4"):
        await prune_with_tables(log, datetime.fromisoformat(time_of(5)))
    assert (await log.oldest()).cycle == 1
    await prune_with_tables(log, datetime.fromisoformat(time_of(7)))
    await tables.Tables(log).update(await load(log))
    assert await lives(log) == {name: life for name, life in LEFT.items() if name != "before"}
