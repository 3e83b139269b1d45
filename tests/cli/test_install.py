"""The wheel works in an empty environment outside the checkout, with or without a compiler."""

import os
import signal
import subprocess
import sys
import venv
import zipfile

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


@pytest.mark.usefixtures("compiled_kernel")
def test_the_kernel_is_shipped_and_can_be_switched_off(home, installed, monkeypatch):
    (wheel,) = (home / "dist").glob("*.whl")
    assert "-cp311-abi3-" in wheel.name
    assert "(compiled kernel)" in moorage("--version", **installed).stdout
    monkeypatch.setenv("MOORAGE_NO_KERNEL", "1")
    assert "(NumPy, " in moorage("--version", **installed).stdout


def test_a_machine_with_no_compiler_installs_and_decides_the_same(home, installed, monkeypatch):
    run = ("run", EXAMPLES / "cluster.yaml", "-o", "json")
    wanted = decisions(moorage(*run, **installed))
    monkeypatch.setenv("CC", str(home / "no-such-compiler"))
    check(sys.executable, "-m", "build", "--wheel", "--outdir", home / "plain", ROOT)
    (wheel,) = (home / "plain").glob("*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(home / "plain")
    monkeypatch.setenv("PYTHONPATH", str(home / "plain"))
    assert "(NumPy, " in moorage("--version", **installed).stdout
    assert decisions(moorage(*run, **installed)) == wanted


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
