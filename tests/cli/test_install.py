"""The wheel works in an empty environment outside the checkout, migrations included."""

import os
import signal
import subprocess
import sys
import venv

import pytest

from tests.builders import node, pod
from tests.cli.commands import EXAMPLES, ROOT, as_lines, decisions, moorage, running


def check(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with the installed environment. The wheel is built from the source archive."""
    home = tmp_path_factory.mktemp("install")
    check(sys.executable, "-m", "build", "--outdir", home / "dist", ROOT)
    venv.create(home / "env")
    (wheel,) = (home / "dist").glob("*.whl")
    pip = (sys.executable, "-m", "pip", "--python", home / "env/bin/python")
    check(*pip, "install", "--no-compile", wheel)
    return home


@pytest.fixture
def installed(home, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return {"program": [home / "env/bin/moorage"], "cwd": home}


def test_run(home, installed):
    result = moorage("run", EXAMPLES / "cluster.yaml", "--db", "log.db", "-o", "json", **installed)
    assert (result.returncode, result.stderr) == (0, "")
    assert decisions(result)[0]["type"] == "bind"
    assert (home / "log.db").stat().st_size
    assert list(home.glob("env/lib/*/site-packages/moorage/py.typed"))


def test_the_page_is_shipped(home):
    [shipped] = home.glob("env/lib/*/site-packages/moorage/ui/page")
    assert sorted(os.listdir(shipped)) == sorted(os.listdir(ROOT / "service/moorage/ui/page"))


def test_serve(kafka, postgres, pool, installed):
    where = ("--kafka", kafka, "--pool", pool)
    sending = moorage("send", "-", *where, stdin=as_lines(node("n"), pod("a")), **installed)
    assert sending.returncode == 0, sending.stderr
    with (
        running("serve", *where, "--db", postgres, "--http", "127.0.0.1:0", **installed) as serve,
        running("watch", *where, "-o", "json", **installed) as watch,
    ):
        assert watch.next_decision()["node"] == "n"
        status, log = serve.end_with(signal.SIGTERM)
    assert status == 0, log
