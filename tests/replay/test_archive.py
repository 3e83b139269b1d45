"""`moorage export` and `moorage import`."""

import gzip
import os

import pytest

from tests.cli.commands import EXAMPLES, moorage
from tests.replay.logs import Cli


@pytest.fixture
def exported(demo, tmp_path):
    demo("export", tmp_path / "demo.log")
    return tmp_path / "demo.log"


def test_a_log_moves_there_and_back(demo, exported, either, tmp_path, monkeypatch):
    monkeypatch.setattr("moorage.log.replica.SNAPSHOT_EVERY_WORK", 20)
    either("import", exported)
    assert either("replay").stdout == demo("replay").stdout
    assert either.json("explain", "render") == demo.json("explain", "render")
    assert either.sql("SELECT count(*) FROM decisions WHERE pool = :pool") == [(10,)]
    assert either.sql("SELECT cycle FROM snapshots WHERE pool = :pool")
    assert either("export", "-").stdout_bytes == exported.read_bytes()
    assert "already has a log" in either.refusal("import", exported)


def test_a_slice_replays_and_explains_as_the_whole_log_does(demo, either, tmp_path):
    demo("export", tmp_path / "slice.log", "--from", "2026-01-05T09:10:00Z", "--to", 9)
    either("import", tmp_path / "slice.log")
    assert "4 decisions (seq 6 to 9)" in either("replay").stdout
    assert either.json("explain", "fraud-check") == demo.json("explain", "fraud-check")
    assert either.json("get", "pods") == demo.json("get", "pods", "--at", 9)
    assert either.sql("SELECT min(seq) FROM decisions WHERE pool = :pool") == [(6,)]

    again = Cli(tmp_path / "again.db")
    either("export", tmp_path / "again.log")
    again("import", tmp_path / "again.log")
    assert again("replay").stdout == either("replay").stdout


def test_through_a_pipe_with_windows_line_ends(exported, cli):
    text = exported.read_text().replace("\n", "\r\n")
    assert moorage("import", "-", "--db", cli.db, stdin=text).returncode == 0
    assert cli.one("replay")["equalDecisions"] == 10


def without_line(number):
    return lambda data: b"".join(x for n, x in enumerate(data.splitlines(True), 1) if n != number)


FAULTS = {
    "demo.log:8 is damaged": lambda data: data[:-20],
    "is cut short, at cycle 6 of 7": without_line(8),
    "cycle 3 is missing": without_line(4),
    "cycle 2 does not match its checksum": lambda data: data.replace(b'"seq":3', b'"seq":4'),
    "unpack it if it is compressed": gzip.compress,
    "are for `moorage run`": lambda _: (EXAMPLES / "cluster.yaml").read_bytes(),
    "by a newer release": lambda data: data.replace(b'Export":1', b'Export":2'),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_damaged_file_imports_nothing(exported, cli, message):
    whole = exported.read_bytes()
    exported.write_bytes(FAULTS[message](whole))
    assert message in cli.refusal("import", exported)
    exported.write_bytes(whole)
    assert "Imported 7 cycles" in cli("import", exported).stderr


def test_an_export_overwrites_nothing_and_leaves_no_part_of_a_file(demo, exported, cli, tmp_path):
    assert "File exists" in demo.refusal("export", demo.db)
    cli("import", exported)
    cli.sql("DROP TRIGGER cycles_stay_while_needed")
    cli.sql("DELETE FROM cycles WHERE cycle = 4")
    assert "cycle 4 is missing" in cli.refusal("export", tmp_path / "part.log")
    assert not os.path.exists(tmp_path / "part.log")
