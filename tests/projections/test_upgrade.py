"""What the last release stored opens whole, with its attempts, and its leader hands over.

These run that release's own code, which is taken from the repository's history.
"""

import asyncio
import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import tarfile
import uuid
from datetime import datetime

import pytest

from moorage.log.store import open_log
from moorage.projections.rows import ATTEMPTS_PROGRESS
from moorage.projections.writer import reached
from moorage.runtime.race import race
from tests.builders import at, deleted, event, node, pod, time_of, with_uid
from tests.cli.commands import ROOT
from tests.conftest import _missing
from tests.projections.plain_attempts import assert_as_plain, attempts_in, lives_in
from tests.replay.logs import Cli
from tests.service.audit import Audit
from tests.service.harness import Serve, Topics, eventually, execute

RELEASED = "67eeb58"
REVISION = "SELECT * FROM moorage_version"
START = datetime.fromisoformat(time_of(0)).timestamp()
EVENTS = [
    at(60, node("n", "2")),
    pod("early", priority=1),
    pod("evicted"),
    at(61, pod("late", priority=1, preemptionPolicy="Never")),
    at(600, deleted(pod("early"))),
    at(1200, pod("never", "9")),
    at(2400, pod("urgent", priority=9)),
    at(3000, {"type": "BOOKMARK"}),
]
CUT = 1800
# Each pod's arrival, start and end, and its outcome.
WHOLE = {
    "early": (60, 60, 600, "deleted"),
    "evicted": (60, 60, 2400, "evicted"),
    "late": (61, 600, None, None),
    "never": (1200, None, None, None),
    "urgent": (2400, 2400, None, None),
}
STORE = """
import json, sys
from typer.testing import CliRunner
from moorage.cli.app import app
for words in json.loads(sys.argv[1]):
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The environment in which Python runs that release."""
    folder = tmp_path_factory.mktemp("released")
    archive = ["git", "archive", "-o", folder / "code.tar", RELEASED, "service", "migrations"]
    if subprocess.run(archive, cwd=ROOT, capture_output=True, check=False).returncode:
        _missing(f"NO RELEASE: commit {RELEASED} is not here; run `git fetch --unshallow`")
    with tarfile.open(folder / "code.tar") as code:
        code.extractall(folder, filter="data")
    return {"PYTHONPATH": str(folder / "service")}


@pytest.fixture
def new_postgres(postgres):
    """A database that this release has never migrated."""
    name = f"old_{uuid.uuid4().hex}"

    async def outside_a_transaction(statement):
        async with open_log(postgres, "default", "create") as log, log.database.connect() as each:
            await each.exec_driver_sql(statement)

    asyncio.run(outside_a_transaction(f"CREATE DATABASE {name}"))
    server, _, rest = postgres.partition("?")
    yield f"{server.rpartition('/')[0]}/{name}{'?' * bool(rest)}{rest}"
    asyncio.run(outside_a_transaction(f"DROP DATABASE {name} WITH (FORCE)"))


def lives(cli):
    return {
        row["pod"].removeprefix("default/"): (
            *(row[name] and row[name] - START for name in ("arrived", "started", "ended")),
            row["outcome"],
        )
        for row in asyncio.run(attempts_in(cli.db, cli.pool))
    }


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_its_logs_and_exports_open_whole_with_their_attempts(request, released, kind, tmp_path):
    db = request.getfixturevalue("new_postgres") if kind == "postgres" else str(tmp_path / "old.db")
    (tmp_path / "events").write_text("\n".join(map(json.dumps, EVENTS)))
    age = f"{datetime.now().timestamp() - START - CUT:.0f}s"
    pools = ("whole", "pruned", "to-prune")
    commands = [["run", "events", "--pool", each] for each in pools]
    commands.append(["prune", "--keep", age, "--pool", "pruned"])
    commands += [["export", f"{each}.export", "--pool", each] for each in pools[:2]]
    store = [sys.executable, "-c", STORE, json.dumps([[*each, "--db", db] for each in commands])]
    subprocess.run(store, cwd=tmp_path, env=os.environ | released, check=True)

    whole, pruned, to_prune = (Cli(db, each) for each in pools)
    pods = whole.json("get", "pods")
    assert len(pods) == 3
    whole("export", tmp_path / "read.export")
    assert whole.sql(REVISION) == [("0002",)], "reading changes nothing"

    after_the_cut = {name: each for name, each in WHOLE.items() if name != "early"}
    # That release's snapshot says only since when the pod had waited.
    estimated = after_the_cut | {"late": (61, 61, None, None)}
    for cli, wanted in (whole, WHOLE), (pruned, estimated):
        copy = Cli(db, f"{cli.pool}-copy")
        copy("import", tmp_path / f"{cli.pool}.export")
        assert cli("tables").stdout.startswith("The tables are up to date")
        for each in (cli, copy):
            assert lives(each) == wanted
            assert each.json("get", "pods") == pods
            each("replay")
    copy = Cli(tmp_path / "copy.db")
    copy("import", tmp_path / "read.export")
    assert lives(copy) == WHOLE

    to_prune("prune", "--keep", age)
    to_prune("tables", "--rebuild")
    assert lives(to_prune) == after_the_cut


async def keep_sending(audit):
    for number in itertools.count():
        audit.send(with_uid(pod(f"p{number}"), f"u{number}"), flush=False)
        if number >= 6:  # the pool has room for four, so each has had to wait
            oldest = with_uid(pod(f"p{number - 6}"), f"u{number - 6}")
            succeeded = event("MODIFIED", oldest | {"status": {"phase": "Succeeded"}})
            audit.send(*[succeeded] * (number % 2), deleted(oldest), flush=False)
        await asyncio.sleep(0.02)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
async def test_its_leader_hands_over_to_a_standby(released, kafka, new_postgres, pool, stop):
    db, topics = new_postgres, Topics(kafka, pool)
    topics.create(topics.events)
    topics.create(topics.decisions)
    sooner = "import moorage.{}.tables as t; t.FOLLOW_EVERY_S = 0.1"
    # A standby that starts from a snapshot has not seen the earlier attempts.
    has_snapshots = stop == signal.SIGTERM
    snapshots = "; import moorage.server.loop as s; s.SNAPSHOT_EVERY_WORK = 50" * has_snapshots
    old = Serve(kafka, db, pool, env=released, prelude=sooner.format("log") + snapshots)
    new = Serve(kafka, db, pool, prelude=sooner.format("projections"))

    async def tables_move_on(table):
        async def seq():
            return (await execute(db, f"SELECT coalesce(max(seq), 0) FROM {table}"))[0][0]

        async def is_further():
            return await seq() > first + 20

        first = await seq()
        await eventually(is_further, table, every_s=0.1)

    async def hand_over():
        await tables_move_on("table_progress")
        assert await execute(db, REVISION) == [("0002",)]
        await stack.enter_async_context(new)
        await new.standing_by()
        await tables_move_on("table_progress")  # the old leader writes to the migrated tables
        old.signal(stop)
        await new.leading()
        await tables_move_on("table_progress")

    async with contextlib.AsyncExitStack() as stack:
        audit = stack.enter_context(Audit(db, pool, topics))
        await stack.enter_async_context(old)
        await old.leading()
        audit.send(node("n", "4"))
        await race(hand_over(), keep_sending(audit))
        await audit.check()
        await audit.check_tables()
        async with open_log(db, pool) as log:
            recorded = [row.decode().cycle async for row in log.rows()]

            async def has_all():
                found = await reached(log, ATTEMPTS_PROGRESS)
                return found and found.cycle >= len(recorded)

            await eventually(has_all, "the attempts", every_s=0.1)
    assert len({cycle.rules for cycle in recorded}) == 2, "both have decided"
    assert not [each for each in old.records + new.records if each["level"] != "info"]
    assert ("filling in the attempts" in new.output) == has_snapshots
    *_, (_, _, wanted) = lives_in(recorded)
    found = await attempts_in(db, pool)
    assert_as_plain(found, wanted)
    ended = [("deleted", "succeeded")[n % 2] for n in range(len(found) - 6)]
    assert [row["outcome"] for row in found] == ended + [None] * 6
    assert (await asyncio.to_thread(Cli(db, pool), "replay")).exit_code == 0
