import asyncio
import uuid

import pytest

from tests.cli.commands import EXAMPLES, moorage
from tests.replay.logs import Cli
from tests.service.harness import execute


@pytest.fixture
def cli(tmp_path):
    """The commands on a new SQLite log."""
    return Cli(tmp_path / "log.db")


@pytest.fixture
def either(db, pool):
    """The commands on a new log in each kind of database."""
    return Cli(db, pool)


@pytest.fixture
def own_database(postgres):
    """The commands on tables in Postgres that no other test shares."""
    schema = f"own_{uuid.uuid4().hex}"
    asyncio.run(execute(postgres, f"CREATE SCHEMA {schema}"))
    yield Cli(f"{postgres}{'&' if '?' in postgres else '?'}search_path={schema}")
    asyncio.run(execute(postgres, f"DROP SCHEMA {schema} CASCADE"))


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The commands on the demo's log, which no test changes."""
    db = tmp_path_factory.mktemp("demo") / "demo.db"
    assert moorage("run", EXAMPLES / "cluster.yaml", "--db", db).returncode == 0
    return Cli(db)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """The commands on the log of the example with queues, which no test changes."""
    cli = Cli(tmp_path_factory.mktemp("shared") / "sharing.db")
    cli("run", EXAMPLES / "sharing.yaml", "--config", EXAMPLES / "sharing-config.yaml")
    return cli
