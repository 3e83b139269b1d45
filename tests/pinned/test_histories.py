"""Stored logs are decided the same again, for as long as RULES_VERSION stays the same.

The plain scheduler cannot show this, since a change can be made to both schedulers alike.
"""

import lzma
from datetime import UTC, datetime

import msgspec
import pytest

from moorage.core.cycle import RULES_VERSION, Cycle, fold, redecide
from moorage.core.engine import Engine
from moorage.core.snapshot import capture, restore
from moorage.core.views import pod_views
from moorage.replay import verify
from moorage.wire.events import parse_event
from tests.builders import deleted, pod, thing, with_uid
from tests.pinned.make_histories import PinnedLog, path_of

# Later rules may decide the logs of earlier ones alike. Those are held to that while it lasts.
OLDEST_DECIDED_ALIKE = 3
DECIDED_ALIKE = sorted({*range(OLDEST_DECIDED_ALIKE, RULES_VERSION), RULES_VERSION})
REMEDY = "if that is meant, raise RULES_VERSION, and set OLDEST_DECIDED_ALIKE to it"


def logs_of(rules_version):
    assert path_of(rules_version).exists(), "run `python -m tests.pinned.make_histories`"
    with lzma.open(path_of(rules_version)) as file:
        return msgspec.json.Decoder(PinnedLog).decode_lines(file.read())


def cycles(stored):
    return [msgspec.json.decode(each, type=Cycle) for each in stored]


def without_wording(decisions):
    return [verify.without_wording(each) for each in decisions]


@pytest.mark.parametrize("start", ["the beginning", "the snapshot"])
@pytest.mark.parametrize("rules_version", DECIDED_ALIKE)
def test_the_logs_are_decided_the_same_again(rules_version, start):
    for log in logs_of(rules_version):
        if start == "the beginning":
            engine, stored = Engine(), log.earlier + log.later
        else:
            engine, stored = restore(map(bytes, log.snapshot)), log.later
        for cycle in cycles(stored):
            again, recorded = redecide(engine, cycle), cycle.decisions
            message = f"history {log.name} is decided differently; {REMEDY}"
            assert without_wording(again) == without_wording(recorded), message


@pytest.mark.parametrize("rules_version", range(1, RULES_VERSION + 1))
def test_the_logs_of_any_rules_fold_to_the_state_in_their_snapshot(rules_version):
    for log in logs_of(rules_version):
        folded, restored = Engine(), restore(map(bytes, log.snapshot))
        for cycle in cycles(log.earlier):
            fold(folded, cycle)
        assert list(capture(folded)) == list(capture(restored)), log.name
        for cycle in cycles(log.later):
            fold(folded, cycle)


def test_a_log_of_early_rules_folds_without_the_rules_for_late_and_partial_records():
    """Each of these would now be settled in another way before it was logged."""
    back, bare = with_uid(pod("back", nodeName="n1"), "u1"), thing("Pod", "zeroed")
    minutes = {
        0: [back, deleted(back), pod("unlisted"), pod("zeroed"), {"type": "SYNC_BEGIN"}],
        4: [back, bare | {"spec": {"nodeName": "n1"}}],
        8: [{"type": "SYNC_END"}, {"type": "SYNC_BEGIN"}],
        13: [],
    }
    engine = Engine()
    for minute, events in minutes.items():
        time = datetime(2026, 1, 5, 10, minute, tzinfo=UTC)
        fold(engine, Cycle(time, 0, 1, list(map(parse_event, events)), []))
    requests = {each.pod: each.requests for each in pod_views(engine)}
    assert requests == {"default/back": {"cpu": 1000}, "default/zeroed": {}}
    assert not engine.is_syncing
