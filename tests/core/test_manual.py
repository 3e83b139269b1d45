"""The examples in the manual's pages on placement, preemption and gangs are true."""

import re
from pathlib import Path

import pytest
import yaml

from tests.builders import node
from tests.core.schedulers import RealScheduler, play

DOCS = Path(__file__).parents[2] / "docs"


def example(page):
    (text,) = re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    return list(yaml.safe_load_all(text))


@pytest.mark.parametrize("page", ["placement.md", "preemption.md"])
def test_the_configuration_schedules_a_pod(page):
    scheduler = RealScheduler(*example(page))
    (decision,) = play(scheduler, node("n"), {"kind": "Pod", "metadata": {"name": "p"}})
    assert decision["type"] == "bind"


def test_a_gang_gives_the_reason_that_is_shown():
    group, member = example("gangs.md")
    fellow = member | {"metadata": member["metadata"] | {"name": "train-1"}}
    decisions = play(RealScheduler(), node("n", "4"), group, member, fellow)
    assert decisions[0]["message"] in (DOCS / "gangs.md").read_text()
