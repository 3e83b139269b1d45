"""Logs and exports of every format that was ever released still open."""

import asyncio
import json
import sqlite3
from contextlib import closing

import msgspec
import pytest

from moorage.core.snapshot import capture
from moorage.log.replica import Replica, load, nearest_snapshot
from moorage.log.rows import FORMAT
from moorage.log.store import open_log
from moorage.wire.decisions import Bind, Preempt, Rejected, Unschedulable
from tests.builders import pod
from tests.projections.plain_attempts import attempts_in
from tests.replay.logs import Cli
from tests.service.harness import run_events
from tests.service.make_fixture import CURSOR, FIXTURES, SNAPSHOT_CYCLE


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
async def test_an_old_log_opens_and_goes_on(tmp_path, number):
    db = str(tmp_path / "log.db")
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript((FIXTURES / f"format-{number}.sql").read_text())
    expected = (FIXTURES / f"format-{number}.jsonl").read_text().splitlines()

    folded = Replica()
    async with open_log(db, "default") as log:
        cycles = [folded.fold(row) async for row in log.rows()]
        assert (await nearest_snapshot(log, folded.cycle)).cycle == SNAPSHOT_CYCLE
        assert list(capture((await load(log)).engine)) == list(capture(folded.engine))
    assert folded.cursor == CURSOR
    assert cycles[0].config.preemption.budgets == "strict"
    decisions = [decision for cycle in cycles for decision in cycle.decisions]
    assert {Bind, Preempt, Rejected, Unschedulable} <= set(map(type, decisions))
    assert {"data": "disk"} in [each.volumes for each in decisions if isinstance(each, Bind)]
    for decision, line in zip(decisions, expected, strict=True):
        # Later releases may add fields.
        assert json.loads(line).items() <= json.loads(msgspec.json.encode(decision)).items()

    # The pod that preempted still holds its room in zone a.
    later = await run_events(db, "default", [pod("new", "1", nodeSelector={"zone": "a"})])
    [refusal] = [decision for cycle in later for decision in cycle.decisions]
    assert (refusal.seq, refusal.reasons["Insufficient cpu"]) == (len(expected) + 1, 1)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_an_old_export_is_imported_with_its_snapshot(db, pool, number):
    cli = Cli(db, pool)
    cli("import", FIXTURES / f"format-{number}.export")
    nodes = {each["pod"]: each["node"] for each in cli.json("get", "pods")}
    assert nodes["default/urgent"] == "n1"  # which it had only reserved in the snapshot
    assert nodes["default/too-big"] == ""
    assert "default/web-0" not in nodes


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_an_old_log_and_its_export_get_their_attempts(db, pool, tmp_path, number):
    old, copy = Cli(tmp_path / "old.db"), Cli(db, pool)
    with closing(sqlite3.connect(old.db)) as connection:
        connection.executescript((FIXTURES / f"format-{number}.sql").read_text())
    old("tables")
    copy("import", FIXTURES / f"format-{number}.export")

    rows = asyncio.run(attempts_in(old.db, old.pool))
    names = ("arrived", "started", "ended")
    seconds = {row["pod"]: [row[name] and row[name] % 60 for name in names] for row in rows}
    assert seconds["default/web-0"] == [1, 1, 5]
    assert seconds["default/web-1"] == [1, 5, None]  # its first bind failed
    assert seconds["default/urgent"] == [3, 5, None]
    assert seconds["default/too-big"] == [2, None, None]
    assert (rows[0]["outcome"], rows[0]["evicted_by"]) == ("evicted", "default/urgent")

    # The export begins after the preemption and the failure.
    rows[0] |= {"evicted_by": None, "evict_seq": None}
    rows[1]["arrived"] += 3
    assert asyncio.run(attempts_in(db, pool)) == rows
