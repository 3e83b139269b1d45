"""What Moorage says of a pod that it cannot give devices or a licence."""

import pytest

import moorage
from tests.builders import queue, thing
from tests.core.device_backlogs import CONFIG, GPU, LICENCE, asking, machines
from tests.core.schedulers import decide


def test_a_limit_is_told_in_devices():
    pods = [asking(name, {GPU: "600m"}, {"moorage/queue": "q"}) for name in "ab"]
    _, waiting = decide(*machines(1), queue("q", limit={GPU: "1"}), *pods, config=CONFIG)
    assert waiting["reasons"] == {f'queue "q" is limited to 1 {GPU}: 0.6 in use, 0.6 more asked': 1}


def test_a_pool_resource_is_the_only_reason():
    none = thing("PoolResource", LICENCE, spec={"capacity": 0})
    (waiting,) = decide(*machines(2), none, asking("a", {LICENCE: "1", "cpu": "99"}))
    assert waiting["reasons"] == {f"Insufficient {LICENCE} in the pool": 2}


def annotated(text):
    subject = asking("a", {GPU: "2"}, nodeName="n0")
    subject["metadata"]["annotations"] = {"moorage/devices": text}
    return subject


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        (asking("a", {GPU: "1500m"}), "ask for a whole number, or for a share below 1"),
        (annotated("0,1"), "write JSON such as"),
        (annotated(f'{{"{GPU}": [1, 1]}}'), "name each device once"),
        (thing("Node", "n", status={"allocatable": {GPU: "1000"}}), "a whole number up to 256"),
        (thing("PoolResource", LICENCE), "say how many the pool has"),
        (thing("PoolResource", "cpu", spec={"capacity": 1}), "is measured out by each node"),
    ],
)
def test_bad_input_is_told_the_remedy(subject, message):
    with pytest.raises(moorage.InvalidEvent, match=message):
        moorage.Scheduler(CONFIG).apply(subject)
