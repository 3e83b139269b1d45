"""A preemptor gets its room, whatever arrives while its victims drain."""

import pytest

from tests.builders import deleted, group, member, node, pod
from tests.core.schedulers import RealScheduler, play

PREEMPTORS = {
    "one pod": [pod("big", "8", priority=10)],
    "a gang": [group(2), member("big", "4", priority=10), member("too", "4", priority=10)],
}


@pytest.mark.parametrize("priority", [10, 5, 0])
@pytest.mark.parametrize("preemptors", PREEMPTORS.values(), ids=PREEMPTORS)
def test_a_stream_of_small_pods_never_takes_the_room_and_no_second_set_is_evicted(
    preemptors, priority
):
    scheduler = RealScheduler()
    victims = [pod(f"v{number}", nodeName="n") for number in range(8)]
    first = play(scheduler, node("n", "8"), *victims, *preemptors)
    assert sum(len(each["victims"]) for each in first) == 8
    later = []
    for number, victim in enumerate(victims):
        small = [pod(f"s{number}-{each}", "500m", priority=priority) for each in range(3)]
        later += play(scheduler, *small, deleted(victim))
    acted = [(each["type"], each["pod"]) for each in later if each["type"] != "unschedulable"]
    assert acted == [("bind", each["pod"]) for each in first]
