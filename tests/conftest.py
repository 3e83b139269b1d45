"""The real services that `scripts/services` starts."""

import os
import signal
import uuid

import pytest

from moorage.core import kernel

ADDRESSES = {name: os.environ.get(name, "") for name in ("MOORAGE_KAFKA", "MOORAGE_DB")}


@pytest.fixture(scope="session", autouse=True)
def _hidden_addresses():
    """A command under test sees only what its test gives it."""
    for name in ADDRESSES:
        os.environ.pop(name, None)


@pytest.fixture(scope="session", autouse=True)
def _interruptible_commands():
    """A shell ignores Ctrl-C in what it runs with `&`, and our commands would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _missing(why):
    if os.environ.get("CI") == "true":
        pytest.fail(why, pytrace=False)
    pytest.skip(why)


def _address(variable, service):
    if not ADDRESSES[variable]:
        _missing(
            f"NO {service}: {variable} is not set; run `make test` or `scripts/services pytest`"
        )
    return ADDRESSES[variable]


@pytest.fixture(scope="session")
def compiled_kernel():
    if kernel.module is None:
        _missing(
            "NO KERNEL: it was not compiled, so only NumPy is tested; install a C compiler and "
            "Python's headers, and then run `.venv/bin/pip install --editable .`"
        )
    return kernel.module


@pytest.fixture(scope="session")
def kafka():
    """The hosts of a real broker, shared by all tests."""
    return _address("MOORAGE_KAFKA", "KAFKA")


@pytest.fixture(scope="session")
def postgres():
    """The URL of a real database, shared by all tests."""
    return _address("MOORAGE_DB", "POSTGRES")


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    """The location of a database of each kind."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    return str(tmp_path / "log.db")


@pytest.fixture
def pool():
    """A pool that no other test uses."""
    return f"test-{uuid.uuid4().hex[:12]}"
