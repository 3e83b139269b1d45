"""How `moorage adapter` ends when it cannot start. Every address is a socket held by the test."""

import os
import socket
import subprocess
import sys

import pytest


@pytest.fixture
def adapter(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"

        def run(*arguments, without="nothing"):
            start = f"import sys; sys.modules[{without!r}] = None; import moorage.cli.app"
            done = subprocess.run(
                [sys.executable, "-c", f"{start}; moorage.cli.app.main()", "adapter", *arguments],
                env={
                    "PATH": os.environ["PATH"],
                    "MOORAGE_KAFKA": address,
                    "NOMAD_ADDR": f"http://{address}",
                    "KUBECONFIG": str(tmp_path / "absent"),
                },
                capture_output=True,
                text=True,
            )
            assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
            return done.stderr

        yield run


@pytest.mark.parametrize(
    ("name", "module"), [("nomad", "re2"), ("kubernetes", "kubernetes_asyncio")]
)
def test_a_missing_extra_is_named(adapter, name, module):
    assert f"pip install '.[{name}]'" in adapter(name, without=module)


def test_a_missing_kubeconfig_is_named(adapter):
    assert "absent" in adapter("kubernetes", without="re2")


def test_an_address_needs_a_scheme(adapter):
    told = adapter("nomad", "--address", "4646", without="kubernetes_asyncio")
    assert "write it as http://" in told
