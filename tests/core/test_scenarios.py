"""Small histories, each with every decision that it must give.

A file in scenarios/ holds `shapes` (YAML anchors only) and `scenarios`. A scenario has a `name`
that states the right behaviour, `steps`, and perhaps a `config` and the public `source` that it was
reduced from. In a step, `events` are applied in order, `invalid` of them must be rejected (a list
allows any of its counts), and `expect` is the whole of one `schedule()`. Only the fields given are
compared, and `victims` is an unordered list of pod keys. `queues` maps a queue's name to fields of
`queues()` after that; a resource that is left out there is 0, or null in `limit`.
"""

import copy
from pathlib import Path

import pytest
import yaml

from tests.core.schedulers import accepts, both_schedulers

SCENARIOS = [
    pytest.param(scenario, id=f"{path.stem}: {scenario['name']}")
    for path in sorted(Path(__file__).with_name("scenarios").glob("*.yaml"))
    for scenario in yaml.safe_load(path.read_bytes())["scenarios"]
]


def as_written(decision, wanted):
    found = {field: decision.get(field) for field in wanted}
    if "victims" in found:
        keys = [victim["pod"] for victim in found["victims"] or ()]
        found["victims"] = wanted["victims"] if sorted(keys) == sorted(wanted["victims"]) else keys
    return found


def queues_as_written(rows, wanted):
    def field_of(row, field, value):
        if not isinstance(value, dict):
            return row[field]
        absent = None if field == "limit" else 0
        return {resource: row[field].get(resource, absent) for resource in value}

    by_name = {row["queue"]: row for row in rows}
    return {
        name: {field: field_of(by_name[name], field, value) for field, value in fields.items()}
        for name, fields in wanted.items()
    }


@both_schedulers
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(make_scheduler, scenario):
    scheduler, seqs = make_scheduler(copy.deepcopy(scenario.get("config"))), []
    for number, step in enumerate(scenario["steps"], 1):
        invalid = sum(not accepts(scheduler, copy.deepcopy(event)) for event in step["events"])
        allowed = step.get("invalid", 0)
        assert invalid in (allowed if isinstance(allowed, list) else [allowed]), f"step {number}"
        decisions = scheduler.schedule()
        assert len(decisions) == len(step["expect"]), f"step {number}: {decisions}"
        assert list(map(as_written, decisions, step["expect"])) == step["expect"], f"step {number}"
        if queues := step.get("queues"):
            assert queues_as_written(scheduler.queues(), queues) == queues, f"step {number}"
        assert scheduler.schedule() == [], f"step {number}"
        seqs += [decision["seq"] for decision in decisions]
    assert seqs == list(range(1, len(seqs) + 1))
