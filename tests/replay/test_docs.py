"""The commands in the manual give what it shows."""

import re
import shlex

import pytest
from typer.testing import CliRunner

from moorage.cli.app import app
from tests.cli.commands import EXAMPLES, ROOT, moorage


def output_of(line):
    if piped := re.fullmatch(r"echo '(.*)' \| moorage (.*)", line):
        result = moorage(*shlex.split(piped[2]), stdin=piped[1])
        assert result.returncode == 0, result.stderr
    else:
        result = CliRunner().invoke(app, shlex.split(line.removeprefix("moorage ")))
        assert result.exit_code == ("\nNo: " in result.stdout), result.output
    return result.stdout


@pytest.mark.parametrize("name", ["debugging.md", "sharing.md", "simulate.md", "planning.md"])
def test_the_commands(name, tmp_path, monkeypatch):
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    session = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    steps = [each.partition("\n") for each in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]]
    assert len(steps) > 1
    for line, _, shown in steps:
        start, elided, _ = shown.partition("…\n")
        printed = output_of(line)
        assert (printed[: len(start)] if elided else printed) == start, line
