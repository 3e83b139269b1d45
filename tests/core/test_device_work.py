"""Beside devices and pool resources, an event causes no more work in a larger pool."""

import pytest

from tests.core.device_backlogs import CASES, CONFIG
from tests.core.work import work_of


def work(name, count, monkeypatch):
    return work_of(CONFIG, *CASES[name](count), monkeypatch)


@pytest.mark.parametrize("name", CASES)
def test_an_event_causes_no_more_work_in_a_larger_pool(name, monkeypatch):
    assert work(name, 72, monkeypatch) <= work(name, 24, monkeypatch) + 8
