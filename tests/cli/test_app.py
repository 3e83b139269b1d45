"""What all commands share: help, endings, and printing users' text as text."""

import sys

import pytest
from typer.main import get_command

from moorage.cli.app import app
from moorage.cli.options import Format
from moorage.cli.printing import DecisionPrinter, Table
from tests.cli.commands import MOORAGE, moorage


def commands(group):
    for each in group.commands.values():
        yield from commands(each) if hasattr(each, "commands") else [each]


@pytest.mark.parametrize("command", list(commands(get_command(app))), ids=lambda each: each.name)
def test_each_commands_help_has_an_example(command):
    assert f" {command.name} " in f"{command.help} {command.epilog}".partition("moorage")[2]


def test_help_loads_no_heavy_library():
    result = moorage("--help", program=(sys.executable, "-X", "importtime", "-m", "moorage"))
    assert "moorage run" in result.stdout
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "sqlalchemy", "aiokafka", "aiohttp", "yaml", "rich"}


def test_version():
    assert moorage("--version").stdout.startswith("moorage 0.")


def test_an_error_is_one_line_of_text_and_status_2():
    result = moorage("run", "[red]no\n\x1b[2Jfile")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "moorage: [red]no\\n\\x1b[2Jfile: no such file or folder\n"


def test_a_closed_standard_output_is_one_line():
    result = moorage("--version", program=("sh", "-c", '"$@" >&-', "sh", *MOORAGE))
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_a_table_keeps_users_text_as_text(capsys):
    decision = {"type": "bind", "seq": 1, "pod": "[b]x\x1b]0;t\x07", "node": "é\u202e\n"}
    DecisionPrinter(Format.TABLE).print([decision])
    row = capsys.readouterr().out.splitlines()[1]
    assert row.split() == ["1", "bind", r"[b]x\x1b]0;t\x07", r"é\u202e\n"]


def test_a_table_has_its_headings_once_and_columns_that_only_widen():
    table = Table("A", "B")
    assert table.lines([]) == []
    assert table.lines([("long", 1)]) == ["A     B", "long  1"]
    assert table.lines([("x", 2)]) == ["x     2"]


@pytest.mark.parametrize(
    ("columns", "lines"),
    [
        (100, ["1  " + "x" * 30 + "  " + "word " * 9 + "end"]),
        (76, ["1  " + "x" * 30 + "  " + "word " * 7 + "word", " " * 35 + "word end"]),
        (60, ["1  " + "x" * 30, "   " + "word " * 9 + "end"]),
    ],
    ids=["whole", "in its column", "under the row"],
)
def test_a_sentence_wraps_on_a_terminal(monkeypatch, columns, lines):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(columns))
    assert Table("A", "B", "C").lines([(1, "x" * 30, "word " * 9 + "end")])[1:] == lines
