"""The commands and queries in docs/sql.md give what it shows."""

import re
import shlex
from typing import get_args

import pytest

from moorage.core.state.attempt_journal import Outcome
from tests.cli.commands import EXAMPLES, ROOT

PAGE = (ROOT / "docs" / "sql.md").read_text(encoding="utf-8")
ON_TEAMS, _, ON_THE_DEMO = PAGE.partition("## The other tables")
QUERY = re.compile(r"^-- ([^\n]*)\n(.*?);\n((?:--> [^\n]*\n)+)", re.DOTALL | re.MULTILINE)


@pytest.fixture(params=["SQLite", "Postgres"])
def dialect(request):
    return request.param


@pytest.fixture
def alone(request, dialect):
    return request.getfixturevalue("cli" if dialect == "SQLite" else "own_database")


def check_queries(cli, dialect, text):
    queries = [each[1:] for each in QUERY.findall(text) if dialect in each[0]]
    assert len(queries) == 3
    for query, shown in queries:
        found = cli.sql(query)
        rows = [
            found[0]._fields,
            *(["NULL" if x is None else str(x) for x in row] for row in found),
        ]
        assert "".join(f"--> {' | '.join(row)}\n" for row in rows) == shown


def test_the_commands_and_the_queries_about_teams(alone, dialect, monkeypatch):
    monkeypatch.chdir(ROOT)
    steps = re.findall(r"^\$ moorage (.*) --db teams\.db\n(.*\n)", PAGE, re.MULTILINE)
    assert len(steps) == 2
    for words, shown in steps:
        assert shown in ("…\n", alone(*shlex.split(words)).stdout)
    check_queries(alone, dialect, ON_TEAMS)


def test_the_queries_about_the_demo(alone, dialect):
    alone("run", EXAMPLES / "cluster.yaml")
    check_queries(alone, dialect, ON_THE_DEMO)


def first_column_under(heading):
    [rows] = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE)
    return re.findall(r"`(\w+)`", " ".join(row.split("|")[1] for row in rows.splitlines()))


def test_the_columns_and_the_outcomes(cli):
    cli.run()
    listed = {"attempts": first_column_under("Column of `attempts`")}
    for table in first_column_under("Table"):
        [columns] = re.findall(rf"^\| `{table}` \|.*\| (.*) \|$", PAGE, re.MULTILINE)
        listed[table] = re.findall(r"`(\w+)`", columns)
    assert len(listed) == 5
    for table, columns in listed.items():
        assert ["pool", *columns] == [row.name for row in cli.sql(f"PRAGMA table_info({table})")]
    assert first_column_under("`outcome`") == list(get_args(Outcome))
