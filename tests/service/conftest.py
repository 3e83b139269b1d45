import pytest

from tests.service.audit import Audit
from tests.service.harness import Topics


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    return str(tmp_path / "log.db")


@pytest.fixture
def topics(kafka, pool):
    topics = Topics(kafka, pool)
    topics.create(topics.events)
    topics.create(topics.decisions)
    return topics


@pytest.fixture
def audit(postgres, pool, topics):
    with Audit(postgres, pool, topics) as audit:
        yield audit
