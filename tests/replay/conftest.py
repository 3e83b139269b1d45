import pytest

from tests.cli.commands import EXAMPLES, moorage
from tests.replay.logs import Cli


@pytest.fixture
def cli(tmp_path):
    """The commands on a new SQLite log."""
    return Cli(tmp_path / "log.db")


@pytest.fixture
def either(db, pool):
    """The commands on a new log in each kind of database."""
    return Cli(db, pool)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The commands on the demo's log, which no test changes."""
    db = tmp_path_factory.mktemp("demo") / "demo.db"
    assert moorage("run", EXAMPLES / "cluster.yaml", "--db", db).returncode == 0
    return Cli(db)
