"""Queues, topologies and holds, on the embedded scheduler."""

import asyncio
from datetime import timedelta

import pytest

import moorage
from moorage.client import InvalidEvent
from moorage.client.shapes import queue_object
from tests.builders import deleted, thing
from tests.runner.fleet import FOR_EVER, Fleet, in_virtual_time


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


@in_virtual_time
async def test_syncs_keep_others_queues_and_make_up_for_a_removal_in_an_outage_once():
    fleet = Fleet()
    scheduler = fleet.link.scheduler

    def queues():
        return [each.queue for each in scheduler.queues()]

    scheduler.apply(thing("Queue", "theirs"))
    async with fleet.runner() as runner:
        for name in ("kept", "removed", "removed-late", "restored"):
            runner.add_queue(name)
        runner.remove_queue("removed")

        def change():
            runner.remove_queue("removed-late")
            runner.remove_queue("restored")
            runner.add_queue("restored")

        await outage(fleet, change)
        assert queues() == ["kept", "restored", "theirs"]

        scheduler.apply(thing("Queue", "removed"))
        scheduler.apply(thing("Queue", "removed-late"))
        scheduler.apply(deleted(thing("Queue", "kept")))
        await outage(fleet)
        assert queues() == ["kept", "removed", "removed-late", "restored", "theirs"]
        runner.remove_queue("theirs")
    fleet.link.schedule()
    assert "theirs" not in queues()


@in_virtual_time
async def test_a_handle_shows_a_hold_through_a_sync_while_short_jobs_are_backfilled():
    fleet = Fleet(a=2)
    fleet.link.scheduler = moorage.Scheduler({"holds": {"after": "2s"}})
    async with fleet.runner() as runner:
        fleet.join(runner)
        runner.submit("first", 30, cpu=1, run_time="30s")
        large = runner.submit("large", 1, cpu=2)
        await asyncio.sleep(1)
        assert large.hold is None
        await asyncio.sleep(2)
        hold = large.hold
        assert (large.state, hold.node, hold.last_to_end) == ("waiting", "a", "default/first")
        assert large.reason == f"has a hold on a, and expects to start by {hold.until}"
        await outage(fleet)
        assert (large.hold.until, large.hold.seq > hold.seq) == (hold.until, True)
        runner.submit("long", 1, cpu=1)
        runner.submit("short", 1, cpu=1, run_time=5)
        await large
        assert (large.hold, large.reason) == (None, "")
    assert list(fleet.starts) == ["first", "short", "large", "long"]


@in_virtual_time
async def test_a_reclaimed_gang_is_stopped_on_every_node_and_runs_again():
    fleet = Fleet(a=1, b=1)
    async with fleet.runner(retries=0) as runner:
        fleet.join(runner)
        for name in ("vision", "speech"):
            runner.add_queue(name, guarantee={"cpu": 1})
        with runner.gang("g", queue="vision") as gang:
            members = [gang.submit(name, 10, cpu=1) for name in ("m0", "m1")]
        await asyncio.sleep(1)
        owner = runner.submit("owner", FOR_EVER, cpu=1, queue="speech")
        await asyncio.sleep(1)
        assert fleet.running() == ["owner"]
        owner.cancel()
        assert await asyncio.gather(*members) == ["m0 done", "m1 done"]
    assert (fleet.starts, fleet.overfull) == ({"m0": 2, "m1": 2, "owner": 1}, [])


@pytest.mark.parametrize("keyword", ["guarantee", "limit"])
def test_an_amount_without_its_resource_is_refused_with_the_form(keyword):
    with pytest.raises(InvalidEvent, match=f'{keyword}: found 4; write a mapping, as in {{"nvidia'):
        queue_object("a", {keyword: 4})
