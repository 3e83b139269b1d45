"""The devices of running pods while `devices.numbered` changes, and where a search runs out."""

from itertools import count, islice
from random import Random

from moorage.core.model.packing import fit_together
from moorage.wire.config import parse_config
from tests.builders import GROUP_LABEL, deleted, group, thing
from tests.core.device_backlogs import CONFIG, GPU, asking, machines
from tests.core.schedulers import RealScheduler, decide, play

WHOLE = {GPU: "1"}


def configure(scheduler, config):
    scheduler.inner._engine.configure(parse_config(config))


def test_an_annotation_corrects_the_guess_for_a_bind_that_named_no_devices():
    scheduler = RealScheduler()
    play(scheduler, *machines(1), asking("old", WHOLE))
    configure(scheduler, CONFIG)
    reported = asking("old", WHOLE, nodeName="n0")
    reported["metadata"]["annotations"] = {"moorage/devices": f'{{"{GPU}": [1]}}'}
    (bind,) = play(scheduler, reported, asking("new", WHOLE))
    assert bind["devices"] == {GPU: [0]}


def test_a_bind_keeps_its_devices_through_a_configuration_that_does_not_number_them():
    scheduler = RealScheduler()
    play(scheduler, *machines(1), asking("older", WHOLE), asking("gone", WHOLE))
    configure(scheduler, CONFIG)
    (first,) = play(scheduler, asking("kept", WHOLE))
    play(scheduler, deleted(asking("gone", {})))
    configure(scheduler, None)
    configure(scheduler, CONFIG)
    (second,) = play(scheduler, asking("new", WHOLE))
    assert [first["devices"], second["devices"]] == [{GPU: [2]}, {GPU: [1]}]


def test_a_tight_gang_of_many_sizes_starts_if_the_filter_has_found_an_arrangement():
    machine = thing("Node", "n0", status={"allocatable": {"cpu": "64", GPU: "8"}})
    drawn = (Random(seed).sample(range(200, 460), 24) for seed in count())
    fitting = (sizes for sizes in drawn if sum(sizes) > 7500 and fit_together([1000] * 8, sizes))
    for sizes in islice(fitting, 8):
        members = [asking(str(size), {GPU: f"{size}m"}, {GROUP_LABEL: "job"}) for size in sizes]
        members.sort(key=lambda each: each["metadata"]["name"])
        loads = [0] * 8
        for bind in decide(machine, group(len(sizes)), *members, config=CONFIG):
            loads[bind["devices"][GPU][0]] += int(bind["pod"].removeprefix("default/"))
        assert sum(loads) == sum(sizes) and max(loads) <= 1000
