import pytest

from tests.service.audit import Audit
from tests.service.harness import Topics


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
