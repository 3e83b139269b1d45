"""`moorage status` on logs that no service runs on. `tests/service/test_status.py` has those."""

import asyncio
import json
import re
import sqlite3
from contextlib import closing
from datetime import datetime

import pytest
from typer.testing import CliRunner

from moorage.cli.app import app
from moorage.core.cycle import OpenCycle
from moorage.log import rows, survey
from moorage.log.lease import Lease
from moorage.log.replica import Replica, load
from moorage.log.snapshots import Snapshot
from moorage.log.store import Published, open_log
from moorage.projections.rows import ATTEMPTS_PROGRESS
from moorage.replay import status
from moorage.wire.config import parse_config
from moorage.wire.errors import InvalidEvent
from tests.builders import at, node, pod, small_pod, time_of
from tests.cli.commands import EXAMPLES, ROOT
from tests.replay.logs import Cli
from tests.service.make_fixture import FIXTURES

STRICT = {"preemption": {"budgets": "strict"}}
HOLDS = {"holds": {"after": "5m"}}


def of_all_pools(db, *words, **options):
    return CliRunner().invoke(app, ["status", "--db", str(db), *words], **options)


def kinds(found):
    return [each["kind"] for each in found["problems"]]


def write_terms(cli, *terms, max_decisions=1):
    """Each is an epoch, a configuration to log or None, and a number of cycles of one decision."""

    def made():
        replica = Replica()
        for epoch, config, count in terms:
            for place in range(count):
                now = datetime.fromisoformat(time_of(replica.cycle))
                logged = parse_config(config) if config is not None and not place else None
                opened = OpenCycle(replica.engine, now, logged)
                opened.take(InvalidEvent("bad"), "test")
                yield replica.record(opened.close(max_decisions), None, epoch)

    async def write():
        async with open_log(cli.db, cli.pool, "create") as log:
            await log.fill(None, made())

    asyncio.run(write())


def test_the_figures_are_those_of_get(shared):
    found, pods = shared.one("status"), shared.json("get", "pods")
    decisions = shared.json("get", "decisions")
    [(cycles, events, size)] = shared.sql(
        "SELECT count(*), max(position), sum(length(body)) FROM cycles"
    )
    assert (found["nodes"], found["pods"]) == (len(shared.json("get", "nodes")), len(pods))
    assert found["size"] | {"keptSince": None} == {
        "cycles": cycles,
        "events": events,
        "decisions": len(decisions),
        "logBytes": size,
        "logBytesExact": True,
        "snapshotBytes": 0,
        "keptSince": None,
        "pruned": False,
    }
    [holding] = [each for each in pods if each["state"] == "holding"]
    backlog = found["backlog"]
    assert (backlog["waiting"], backlog["holds"], backlog["reservations"]) == (1, 1, 0)
    assert (backlog["oldest"], backlog["oldestSince"]) == (holding["pod"], holding["queued"])
    assert (found["leader"]["served"], found["unpublished"], found["problems"]) == (False, None, [])


def test_a_sync_suspects_and_a_reservation_are_problems_once_they_last(either):
    bad, hostile = "n\x1b[2J1", "list\u202e\n7"
    on_bad = [small_pod(name, priority=10) for name in "abc"]
    failures = [{"type": "BIND_FAILED", "object": small_pod(name, nodeName=bad)} for name in "abc"]
    either.run(at(1, node(bad, cpu="4")), at(1, pod("low", cpu="3")), evict=False)
    either.run(at(2, pod("high", cpu="3", priority=9)), at(3, pod("huge", cpu="99")), evict=False)
    assert either.one("status")["problems"] == []

    either.run(*(at(400, each) for each in on_bad), evict=False)
    sync = {"type": "SYNC_BEGIN", "id": hostile, "time": time_of(402)}
    either.run(*(each | {"time": time_of(401)} for each in failures), sync, evict=False)
    assert kinds(either.one("status")) == ["suspect-nodes", "reservation"]

    either.run({"type": "BOOKMARK", "time": time_of(500)}, evict=False)
    found = either.one("status")
    assert kinds(found) == ["sync", "suspect-nodes", "reservation"]
    assert (found["sync"], found["suspectNodes"]) == ({"id": hostile, "since": time_of(402)}, [bad])
    assert found["backlog"]["causes"][0] == {
        "cause": "A sync is open",
        "pods": 4,
        "example": "default/huge",
    }
    text = either("status").stdout
    assert r"pods fail to start on n\x1b[2J1;" in text
    assert r"list\u202e\n7, for 1m 38s" in text
    assert all(line.isprintable() for line in text.split("\n"))


def test_the_tables_are_as_far_behind_as_the_last_of_them(cli):
    cli.run(*(at(n, small_pod(f"p{n}")) for n in range(3)))
    assert cli.one("status")["tablesBehind"]["cycles"] == 0
    cli.sql(f"UPDATE {ATTEMPTS_PROGRESS.name} SET cycle = 1, seq = 1")
    assert cli.one("status")["tablesBehind"] == {"decisions": 2, "cycles": 2, "since": time_of(1)}


def test_causes_are_sought_for_a_bounded_time(cli, monkeypatch):
    cli.run(node("n1", cpu="1"), *(pod(f"p{n}", cpu=str(n + 2)) for n in range(4)))
    assert "4 pods: Insufficient cpu (such as default/p0)" in cli("status").stdout
    monkeypatch.setattr(status, "EXPLAIN_FOR_S", -1)
    assert "3 more, which `moorage get pods` explains" in cli("status").stdout


def test_a_dead_leader_and_what_it_left_undone(either):
    write_terms(either, (1, {}, 10))

    async def lead():
        async with open_log(either.db, either.pool, "write") as log:
            lease = await Lease.acquire(log)
            await lease.note_published(Published(seq=6, offset=9))
            return lease

    lease = asyncio.run(lead())
    either.sql("UPDATE pools SET lease_until_ms = 1000 WHERE pool = :pool")
    found = either.one("status")
    assert found["leader"] == {
        "live": False,
        "holder": lease.holder,
        "epoch": lease.epoch,
        "leaseUntil": "1970-01-01T00:00:01Z",
        "served": True,
    }
    assert found["unpublished"] == {"decisions": 4, "cycles": 4, "since": time_of(6)}
    assert found["tablesBehind"] == {"decisions": 10, "cycles": 10, "since": time_of(0)}
    assert kinds(found) == ["no-leader", "unpublished", "tables"]
    assert "not known without --kafka" in either("status").stdout


@pytest.mark.parametrize(
    ("terms", "since_seq", "changed"),
    [
        ([(1, STRICT, 3), (2, None, 3), (3, STRICT, 3)], 1, None),
        ([(1, {}, 3), (2, STRICT, 3), (5, STRICT, 3), (6, None, 3)], 4, ["preemption.budgets"]),
        ([(1, {}, 3), (2, HOLDS, 1), (3, {}, 3)], 5, ["holds.after"]),
        ([(1, None, 3), (2, {}, 3)], 1, None),
        ([(1, None, 3), (2, HOLDS, 3)], 4, ["holds.after"]),
        ([(1, {}, 3), (1, HOLDS, 3), (2, None, 3)], 4, ["holds.after"]),
    ],
    ids=[
        "never changed",
        "given again since",
        "rolled back",
        "defaults that 0.1.0 did not log",
        "changed from those",
        "changed within a term",
    ],
)
def test_since_when_the_configuration_is_in_force(cli, terms, since_seq, changed):
    write_terms(cli, *terms)
    config = cli.one("status")["configuration"]
    assert (config["sinceSeq"], config["since"]) == (since_seq, time_of(since_seq - 1))
    assert changed == (config["lastChange"] and [each["setting"] for each in config["lastChange"]])


def test_a_rollback_is_found_behind_cycles_that_stand_in_for_lost_decisions(cli):
    write_terms(cli, (1, {}, 1), (2, None, 2), (2, HOLDS, 1), (3, {}, 1), max_decisions=0)
    assert cli.one("status")["configuration"]["sinceSeq"] == 5


def test_a_long_log_is_not_read_whole(either, monkeypatch):
    write_terms(either, (1, {}, 333), (2, HOLDS, 1), (4, STRICT, 411), (9, None, 255))

    async def snapshot():
        async with open_log(either.db, either.pool, "write") as log:
            await log.save_snapshot(Snapshot.of(1000, (await load(log)).engine))

    asyncio.run(snapshot())
    decoded, decode = [], rows.Row.decode
    monkeypatch.setattr(rows.Row, "decode", lambda row: decoded.append(row.cycle) or decode(row))
    monkeypatch.setattr(survey, "WINDOW_ROWS", 2)
    found = either.one("status")
    assert found["configuration"]["sinceSeq"] == 335
    assert set(decoded) == {1000, 746, 335, 334}
    [(size,)] = either.sql("SELECT sum(length(body)) FROM cycles WHERE pool = :pool")
    assert not found["size"]["logBytesExact"]
    assert found["size"]["logBytes"] == pytest.approx(int(size), rel=0.05)


def test_a_change_after_an_import_is_found(cli):
    write_terms(cli, (1, {}, 2), (2, None, 2))
    cli.run(at(10, small_pod("a")), config=HOLDS)
    cli.run(at(11, small_pod("b")), config={"holds": {}})
    assert cli.one("status")["configuration"]["sinceSeq"] == 6
    assert [each for (each,) in cli.sql("SELECT DISTINCT epoch FROM cycles")] == [1, 2, 4, 5]


def test_a_pruned_log_says_what_it_still_knows(cli):
    write_terms(cli, (1, HOLDS, 4), (2, STRICT, 6))
    cli.prune(1)
    config = cli.one("status")["configuration"]
    assert (config["sinceSeq"], len(config["lastChange"])) == (5, 2)
    cli.prune(6)
    found = cli.one("status")
    size = found["size"]
    assert (size["cycles"], size["events"], size["decisions"]) == (3, 3, 3)
    assert (size["keptSince"], size["pruned"], size["snapshotBytes"] > 0) == (
        time_of(6),
        True,
        True,
    )
    assert "but for 1 setting, since seq 8 (2026-01-05 10:00:06) or earlier" in cli("status").stdout


def test_a_profile_of_another_name_differs_only_in_what_it_sets(cli):
    plugins = {"postFilter": {"disabled": [{"name": "DefaultPreemption"}]}}
    cli.run(node("n1"), config={"profiles": [{"schedulerName": "batch", "plugins": plugins}]})
    config = cli.one("status")["configuration"]
    assert config["fromDefaults"] == [
        {"setting": "profiles", "before": [], "after": ["batch"]},
        {"setting": "profiles.batch.preempts", "before": True, "after": False},
    ]
    assert config["settings"]["preemption.budgets"] == "best-effort"


def test_every_pool_is_shown_and_a_damaged_one_hides_no_other(cli):
    for name in ("a", "b", "c"):
        Cli(cli.db, name).run(node("n1"), small_pod(name))
    write_terms(Cli(cli.db, "empty"))
    cli.sql("DROP TRIGGER cycles_never_change")
    cli.sql("UPDATE cycles SET body = x'00' WHERE pool = 'b'")

    result = of_all_pools(cli.db, "-o", "json", env={"MOORAGE_POOL": "a"})
    found = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(each["pool"], each["pods"], kinds(each)) for each in found] == [
        ("a", 1, []),
        ("b", None, ["unreadable"]),
        ("c", 1, []),
        ("empty", 0, []),
    ]
    assert result.exit_code == 2
    assert result.stderr == "moorage: the log is damaged: cycle 1 does not match its checksum\n"
    lines = of_all_pools(cli.db).stdout.splitlines()
    assert lines[1].split() == ["b", "none", "?", "?", "unreadable"]
    assert Cli(cli.db, "c").one("status")["pods"] == 1
    assert "no pool d; give --pool (it has: a, b, c, empty)" in Cli(cli.db, "d").refusal("status")


def test_a_database_of_the_first_release_is_read_and_left_as_it_is(cli):
    with closing(sqlite3.connect(cli.db)) as connection:
        connection.executescript((FIXTURES / "format-1.sql").read_text())
        before = list(connection.iterdump())
        found = cli.one("status")
        assert list(connection.iterdump()) == before
    assert found["seq"] == len((FIXTURES / "format-1.jsonl").read_text().splitlines())
    assert "default/too-big" in [each["example"] for each in found["backlog"]["causes"]]
    [differing] = found["configuration"]["fromDefaults"]
    assert (differing["after"], found["configuration"]["sinceSeq"]) == ("strict", 1)


def test_a_missing_database_is_not_created(cli, tmp_path):
    assert "there is no log in" in cli.refusal("status")
    assert not list(tmp_path.iterdir())


def test_the_manual(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
    session = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    steps = re.findall(r"^\$ moorage (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE)
    assert len(steps) == 4
    for line, shown in steps:
        result = CliRunner().invoke(app, line.split())
        assert result.exit_code == 0, result.output
        pattern = "(?:.*\n)*".join(map(re.escape, shown.split("…\n")))
        assert re.fullmatch(pattern, result.stdout), result.stdout
