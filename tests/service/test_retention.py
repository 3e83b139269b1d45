"""`serve --keep`, and what pruning looks like to those who read the log meanwhile."""

import asyncio
import logging
import signal
import sys
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from moorage.cli.app import app
from moorage.log import prune as pruning
from moorage.log.errors import Pruned
from moorage.log.lease import Lease
from moorage.log.replica import load, nearest_snapshot
from moorage.log.snapshots import Snapshot
from moorage.log.store import Log, Published, open_log
from moorage.runtime import child
from moorage.server import retention
from moorage.wire.errors import MoorageError
from tests.builders import at, deleted, node, pod, small_pod, time_of
from tests.service.harness import Serve, eventually, execute, run_events

OFTEN = """
from moorage.projections import tables
from moorage.server import retention, term
retention.SHORTEST_WAIT_S = tables.FOLLOW_EVERY_S = term.NOTE_PUBLISHED_EVERY_S = 0.1
"""


def second(number):
    return datetime.fromisoformat(time_of(number))


@pytest.fixture
async def log(db, pool):
    """Ten cycles of one decision each, a second apart."""
    await run_events(db, pool, [at(n, small_pod(f"p{n}")) for n in range(1, 11)])
    async with open_log(db, pool, "write") as log:
        yield log


@pytest.fixture
async def sqlite_log(tmp_path):
    db = str(tmp_path / "log.db")
    await run_events(db, "default", [at(n, small_pod(f"p{n}")) for n in range(1, 11)])
    async with open_log(db, "default", "write") as log:
        yield log


async def test_a_standby_that_was_pruned_past_takes_over(kafka, db, pool, topics):
    def copy():
        return Serve(kafka, db, pool, env={"MOORAGE_KEEP": "1s"}, prelude=OFTEN)

    async def is_pruned_to_the_head():
        head, oldest = await log.head(), await log.oldest()
        rows = await execute(db, "SELECT count(*) FROM cycles WHERE pool = :pool", pool)
        return head.seq == 3 and oldest == head and rows == [(1,)]

    async with copy() as leader:
        await leader.leading()
        topics.send(node("a", cpu="1"), pod("a", cpu="1"))
        await topics.read(1)
        async with copy() as standby, open_log(db, pool) as log:
            await standby.standing_by()
            standby.signal(signal.SIGSTOP)
            topics.send(node("b", cpu="1"), pod("b", cpu="1"))
            await topics.read(2)
            topics.send(pod("c", cpu="1"))
            await eventually(is_pruned_to_the_head, lambda: leader.output, every_s=0.1)
            await eventually(lambda: '"pruned"' in leader.output, "word of the pruning")
            assert await leader.get("/readyz") == (200, "leader\n")
            assert "will try again" not in leader.output

            standby.signal(signal.SIGCONT)
            leader.signal(signal.SIGTERM)
            await standby.leading()
            topics.send(deleted(small_pod("a")))
            decisions = await topics.read(4)
    assert [(each["seq"], each["pod"], each.get("node")) for each in decisions] == [
        (1, "default/a", "a"),
        (2, "default/b", "b"),
        (3, "default/c", None),
        (4, "default/c", "a"),
    ]


async def test_without_keep_nothing_is_deleted(kafka, pool, topics, sqlite_log):
    db = sqlite_log.database.location
    await run_events(db, pool, [at(n, small_pod(f"p{n}")) for n in range(3)])
    # Pruning would begin only after seconds. This way, any attempt to start it is a crash.
    prelude = "from moorage.server import service; del service.keep_pruning"
    async with Serve(kafka, db, pool, env={"MOORAGE_KEEP": ""}, prelude=prelude) as serve:
        await serve.leading()
    assert await execute(db, "SELECT min(cycle) FROM cycles WHERE pool = :pool", pool) == [(1,)]


async def test_a_failure_is_a_message_and_a_retry(sqlite_log, monkeypatch, caplog, tmp_path):
    log, working = sqlite_log, sys.executable
    await (await Lease.acquire(log)).note_published(Published(seq=7, offset=8))
    caplog.set_level(logging.INFO, "moorage")
    monkeypatch.setattr(retention, "FIRST_WAIT_S", 0.01)
    killed = tmp_path / "killed"
    killed.write_text("#!/bin/sh\nkill -9 $$\n")
    killed.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))

    async def says(text):
        await eventually(lambda: text in caplog.text, lambda: f"{text} in {caplog.text}")

    task = asyncio.create_task(retention.keep_pruning(log, datetime.now(UTC) - second(30)))
    try:
        await says("cannot prune, and will try again: [Errno 2]")
        sys.executable = str(killed)
        await says("ended by signal 9")
        sys.executable = working
        await says("its decisions are not published yet")
    finally:
        task.cancel()
    assert [record.cycles for record in caplog.records if record.message == "pruned"] == [6]
    kept = await execute(log.database.location, "SELECT seq FROM decisions ORDER BY seq")
    assert kept == [(8,), (9,), (10,)]


async def test_another_release_does_not_prune_for_a_running_one(sqlite_log, monkeypatch):
    monkeypatch.setattr(child, "_RELEASE", "0.0.1")
    with pytest.raises(MoorageError, match=r"installed over 0\.0\.1; restart the service"):
        await retention._prune(sqlite_log, datetime.now(UTC) - timedelta(1), even_if_idle=True)
    assert (await sqlite_log.oldest()).cycle == 1


@pytest.mark.parametrize(
    ("keep", "complaint"), [("30", "write a number and s, m, h or d"), ("0d", "delete all history")]
)
def test_a_bad_age_is_refused_at_the_start(tmp_path, keep, complaint):
    words = ["serve", "--kafka", "127.0.0.1:1", "--db", str(tmp_path / "log.db"), "--keep", keep]
    result = CliRunner().invoke(app, words)
    assert (result.exit_code, complaint in result.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


async def test_half_way_through_pruning_the_log_is_not_damaged(log, db, pool):
    await pruning.prune(log, second(2))
    await log.save_snapshot(Snapshot.of(8, (await load(log, 8)).engine))
    await execute(db, "DELETE FROM snapshots WHERE pool = :pool AND cycle < 8", pool)
    await execute(db, "DELETE FROM cycles WHERE pool = :pool AND cycle < 4", pool)

    assert (await log.oldest()).cycle == 8
    with pytest.raises(Pruned, match="no history before seq 8"):
        await load(log, 6)
    assert await pruning.prune(log, second(6)) == (0, False)
    assert await pruning.prune(log, second(8)) == (4, False)


async def test_a_snapshot_that_is_pruned_as_it_is_read_is_no_damage(log, monkeypatch):
    await pruning.prune(log, second(2))

    async def prune_first(cycle):
        monkeypatch.undo()
        await pruning.prune(log, second(8))
        return await log.row(cycle)

    monkeypatch.setattr(log, "row", prune_first)
    assert (await nearest_snapshot(log, 10)).cycle == 8


async def test_nothing_is_dropped_for_a_snapshot_that_does_not_come_back(sqlite_log, monkeypatch):
    save = Log.save_snapshot
    monkeypatch.setattr(
        Log, "save_snapshot", lambda log, good: save(log, Snapshot(good.cycle, 0, b""))
    )
    with pytest.raises(MoorageError, match="nothing was dropped"):
        await pruning.prune(sqlite_log, second(8))
    assert (await load(sqlite_log)).engine.seq == 10
