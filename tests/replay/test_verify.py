"""`moorage replay` finds no difference where there is none, and shows one that there is."""

import asyncio
import json
import os
import subprocess
import sys

import pytest
import yaml
from msgspec.structs import replace

from moorage.log.rows import encode_row
from moorage.log.store import open_log
from moorage.wire.decisions import Victim
from tests.builders import at, deleted, node, pod, small_pod, time_of
from tests.cli.commands import moorage
from tests.replay.logs import BIN_PACKING, Cli, random_log

PACKING = yaml.safe_load(BIN_PACKING.read_text())


def tampered(cli, tmp_path, change):
    """A copy of a log, with `change` made to each cycle."""

    def rewritten(row):
        entry = row.decode()
        place = {"cycle": row.cycle, "position": row.position, "seq": row.seq, "epoch": row.epoch}
        return encode_row(replace(entry, cycle=change(entry.cycle)), **place)

    async def copy():
        async with open_log(cli.db, cli.pool) as log, open_log(other.db, "default", "create") as to:
            await to.fill(None, [rewritten(row) async for row in log.rows()])

    other = Cli(tmp_path / "tampered.db")
    asyncio.run(copy())
    return other


def with_decision(seq, **fields):
    return lambda cycle: replace(
        cycle, decisions=[replace(d, **fields) if d.seq == seq else d for d in cycle.decisions]
    )


def test_equal_across_restarts_snapshots_and_changes_of_configuration(either, monkeypatch):
    monkeypatch.setattr("moorage.log.replica.SNAPSHOT_EVERY_WORK", 10)
    either.run(node("a", "8"), node("b", "8"), *(at(n, pod(f"p{n}", "1")) for n in range(4)))
    either.run(at(5, deleted(small_pod("p0"))), pod("bad", "2GB"), pod("q0", "1"), config=PACKING)
    either.run(*(at(5 + n, pod(f"q{n}", "1")) for n in range(1, 4)))
    places = [each.get("node") for each in either.json("get", "decisions")]
    assert places == ["a", "b", "a", "b", None, "b", "b", "b", "b"]
    assert len(either.sql("SELECT cycle FROM snapshots WHERE pool = :pool")) > 1
    assert either("replay").stdout == "Equal: 9 decisions (seq 1 to 9) on 12 events.\n"
    assert "2 decisions (seq 7 to 8)" in either("replay", "--from", 7, "--to", time_of(7)).stdout

    either.prune(5)
    assert "3 decisions (seq 7 to 9)" in either("replay").stdout
    assert "no history before seq 6" in either.refusal("replay", "--to", 2)


def test_equal_in_other_processes_with_other_hash_seeds(tmp_path):
    async def make():
        async with random_log(tmp_path / "log.db", "default", "everything", 7) as log:
            return (await log.head()).seq

    decisions = asyncio.run(make())
    for seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        result = moorage("replay", "--db", tmp_path / "log.db", "-o", "json", env=environment)
        assert (result.returncode, json.loads(result.stdout)["equalDecisions"]) == (0, decisions)


def test_a_difference_shows_both_decisions_and_the_events_before(demo, tmp_path):
    other = tampered(demo, tmp_path, with_decision(2, node="east-1"))
    difference = other.one("replay", status=1)["difference"]
    assert (difference["recorded"]["node"], difference["replayed"]["node"]) == ("east-1", "west-1")
    assert list(difference["events"]) == ["5", "6", "7", "8", "9"]
    shown = other("replay", status=1).stdout
    assert shown.startswith("Decision 2 differs, after 1 decision that did not.")
    assert '9: {"type":"ADDED"' in shown
    assert "rules" not in shown
    assert other.one("replay", "--to", 1)["equalDecisions"] == 1


def test_a_decision_that_only_one_side_made_is_a_difference(demo, tmp_path):
    other = tampered(demo, tmp_path, lambda cycle: replace(cycle, max_decisions=2))
    assert "replayed: no decision" in other("replay", status=1).stdout


def test_messages_are_not_compared(demo, tmp_path):
    other = tampered(demo, tmp_path, with_decision(8, message="in other words"))
    assert other.one("replay")["equalDecisions"] == 10


@pytest.mark.parametrize(("place", "status"), [("", 0), ("gpu-1", 0), ("east-1", 1)])
def test_a_victim_that_names_no_node_is_on_its_preemptors(demo, tmp_path, place, status):
    victim = Victim("default/render", "", 10, "PreemptLowerPriority", place)
    other = tampered(demo, tmp_path, with_decision(6, victims=[victim]))
    assert other.one("replay", status=status)["equalDecisions"] == (5 if status else 10)


@pytest.mark.parametrize(("place", "status"), [("west-1", 0), ("east-1", 1)])
def test_a_log_under_older_rules_says_so(demo, tmp_path, place, status):
    change = with_decision(2, node=place)
    other = tampered(demo, tmp_path, lambda cycle: replace(change(cycle), rules=0))
    assert "under older placement rules (version 0;" in other("replay", status=status).stdout


def test_the_services_configuration_does_not_turn_a_check_into_an_estimate(demo):
    assert demo("replay", env={"MOORAGE_CONFIG": str(BIN_PACKING)}).stdout.startswith("Equal")


def test_a_span_with_nothing_in_it_is_refused(demo):
    assert "nothing between --from and --to" in demo.refusal("replay", "--from", 9, "--to", 2)
    assert "the log ends at 10" in demo.refusal("replay", "--to", 11)


def test_progress_is_shown_on_a_terminal_and_cleared(demo):
    eager = "from moorage.cli import app, log_query; log_query.Meter.EVERY_S = 0; app.main()"
    screen, terminal = os.openpty()
    with open(screen, "rb", 0) as shown, open(terminal, "wb") as stderr:
        command = [sys.executable, "-c", eager, "replay", "--db", demo.db]
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
        subprocess.run(
            command, stdout=subprocess.DEVNULL, stderr=stderr, env=environment, check=True
        )
        text = shown.read(4096)
    assert b"deciding again: 14%" in text
    assert text.endswith(b"\r\x1b[K")
