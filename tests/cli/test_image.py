"""The Dockerfile, as far as reading it can tell. No test builds it."""

import re
import tomllib

from typer.main import get_command

from moorage.cli.adapter import adapters
from tests.cli.commands import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text()
ADAPTERS = get_command(adapters).commands


def test_it_installs_each_adapter_s_extra():
    [extras] = re.findall(r"pip install .*'\.\[(.*)\]'", DOCKERFILE)
    defined = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert set(extras.split(",")) == ADAPTERS.keys() <= defined.keys()


def test_what_it_copies_exists_and_is_not_ignored():
    kept = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    copied = " ".join(re.findall(r"^COPY (?!--from)(.*) \S+$", DOCKERFILE, re.MULTILINE)).split()
    assert sorted(copied) == sorted(kept)
    assert all((ROOT / each).exists() for each in copied)


def test_the_health_check_finds_an_adapter_too():
    [port] = re.findall(r"127\.0\.0\.1:(\d+)/readyz", DOCKERFILE)
    for command in ADAPTERS.values():
        [variable] = [each.envvar for each in command.params if each.name == "http"]
        assert f" {variable}=0.0.0.0:{port}" in DOCKERFILE
