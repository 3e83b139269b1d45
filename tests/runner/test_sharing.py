"""Queues, topologies and holds, on the embedded scheduler."""

import asyncio
from datetime import timedelta

import pytest

from moorage.client import InvalidEvent
from tests.runner.fleet import Fleet, in_virtual_time


def sent(fleet, kind):
    """The type and the object of each event of that kind."""
    events = (each for each in fleet.link.events if "object" in each)
    return [(each["type"], each["object"]) for each in events if each["object"]["kind"] == kind]


async def outage(fleet, meanwhile=lambda: None):
    await asyncio.sleep(1)
    fleet.link.kafka_is_down = True
    await asyncio.sleep(1)
    meanwhile()
    fleet.link.kafka_is_down = False
    await asyncio.sleep(10)


@in_virtual_time
async def test_a_gang_keeps_its_terms_as_members_end_and_gives_them_its_queue_and_run_time():
    fleet = Fleet(a=2)
    async with fleet.runner() as runner:
        runner.add_node("a", cpu=2, labels={"block": "1", "rack": "1"})
        runner.add_queue("vision")
        runner.add_topology("dc", levels=["block", "rack"])
        terms = {"required_topology": "block", "preferred_topology": "rack"}
        with runner.gang(
            "g", queue="vision", run_time=89.5, disruption_mode="all", **terms
        ) as gang:
            gang.submit("short", 1, cpu=1)
            gang.submit("long", 2, cpu=1, run_time=timedelta(hours=1))
            with pytest.raises(InvalidEvent, match="its gang is in vision"):
                gang.submit("stray", 1, cpu=1, queue="speech")
    terms = {
        "queue": "vision",
        "topology": {"required": "block", "preferred": "rack"},
        "disruptionMode": {"all": {}},
    }
    specs = [each["spec"] for _, each in sent(fleet, "PodGroup")[:2]]
    assert specs == [terms | {"minMember": 2}, terms | {"minMember": 1}]
    assert [
        (each["metadata"]["labels"]["moorage/queue"], each["metadata"]["annotations"])
        for _, each in sent(fleet, "Pod")[:2]
    ] == [("vision", {"moorage/run-time": "90s"}), ("vision", {"moorage/run-time": "3600s"})]
    assert fleet.starts == {"short": 1, "long": 1}


@in_virtual_time
async def test_a_bad_value_names_its_remedy_at_once():
    async with Fleet().runner() as runner:
        for mistake, remedy in [
            (lambda: runner.submit("j", run_time="soon"), "write 90s, 10m"),
            (lambda: runner.submit("j", run_time=0), "write 1s or more"),
            (lambda: runner.submit("j", run_time=float("inf")), "write 90s, 10m"),
            (lambda: runner.add_queue("q", weight=0), "write 1 or more"),
            (lambda: runner.add_queue("q", limit={"memory": "2GB"}), "write 2G or 2Gi"),
            (lambda: runner.add_topology("t", levels=["a", "a"]), "list each label once"),
            (lambda: runner.gang("g", disruption_mode="some").__enter__(), 'write "all" or'),
        ]:
            with pytest.raises(InvalidEvent, match=remedy):
                mistake()
        with pytest.raises(TypeError, match="quota is not a keyword here; use parent"):
            runner.add_queue("q", quota={"cpu": 1})
