"""What is remembered of attempts that are over is bounded, and is in every snapshot."""

import pytest

from moorage.core.engine import Engine
from moorage.core.snapshot import capture, fork
from moorage.core.state.attempts import PastAttempts
from moorage.core.views import pod_keys
from moorage.wire.decisions import Bind, Unschedulable
from moorage.wire.events import parse_event
from tests.builders import deleted, group, member, node, pod


def attempt(number):
    return pod("job") | {"metadata": {"name": "job", "uid": str(number)}}


def accepts(engine, event):
    return engine.accept(parse_event(event))[1] is None


def finished(subject, phase="Succeeded"):
    return {
        "kind": "Pod",
        "metadata": {"name": subject["metadata"]["name"]},
        "status": {"phase": phase},
    }


def test_the_last_200_000_ended_uids_survive_a_snapshot_and_older_ones_go():
    engine = Engine()
    for number in range(215_000):
        engine.machine.cluster.past_attempts.end("default/job", str(number))
    restored = fork(engine)
    assert list(capture(restored)) == list(capture(engine))
    assert not any(accepts(restored, attempt(number)) for number in (15_000, 214_999))
    assert accepts(restored, attempt(0))


@pytest.mark.parametrize("group_stays", [True, False])
def test_finished_pods_go_in_the_order_of_finishing_and_their_gang_keeps_its_count(
    monkeypatch, group_stays
):
    monkeypatch.setattr(PastAttempts, "MOST_FINISHED", 2)
    engine, pods = Engine(), [pod("last"), pod("later"), attempt(1), member("first")]
    for event in (node("n1"), group(2), *pods, finished(pods[3]), finished(pods[2])):
        assert accepts(engine, event)
    engine = fork(engine)
    for event in (finished(pods[1]), finished(pods[0], "Failed")):
        assert accepts(engine, event)
    engine = fork(engine)
    assert list(pod_keys(engine)) == ["default/last", "default/later"]
    assert not accepts(engine, attempt(1))
    for event in (*([] if group_stays else [deleted(group(2)), group(2)]), member("second")):
        assert accepts(engine, event)
    assert list(map(type, engine.schedule())) == [Bind if group_stays else Unschedulable]
