"""Numbered devices and pool resources, on the embedded scheduler."""

import asyncio

import pytest

import moorage
from moorage.client import InvalidEvent
from tests.builders import thing
from tests.runner.fleet import FOR_EVER, Fleet, in_virtual_time, kill
from tests.runner.test_sharing import outage

NUMBERED = {"devices": {"numbered": ["gpu"]}}


def fleet_with_gpus():
    fleet = Fleet(a=8)
    fleet.link.scheduler = moorage.Scheduler(NUMBERED)
    return fleet


def join(fleet, runner, gpus):
    fleet.join(runner)
    runner.add_node("a", cpu=8, resources={"gpu": gpus})


def submit(runner, name, gpus, seconds=FOR_EVER, **keywords):
    return runner.submit(name, seconds, cpu=1, resources={"gpu": gpus}, **keywords)


def in_use(fleet):
    attempts = (each.attempt for each in fleet.machines["a"].running())
    return {each.job: each.devices.get("gpu") for each in attempts}


async def leave_device_0_free(fleet, runner):
    """A scheduler that guessed where `late` is would then be wrong."""
    join(fleet, runner, 2)
    early = submit(runner, "early", 1, seconds=1)
    submit(runner, "late", 1)
    await early
    assert in_use(fleet) == {"late": [1]}


@in_virtual_time
async def test_start_is_told_its_devices_and_an_attempt_is_still_a_key():
    fleet = fleet_with_gpus()
    async with fleet.runner() as runner:
        join(fleet, runner, 3)
        for name, gpus in {"pair": 2, "half": "500m", "quarter": "250m", "none": 0}.items():
            submit(runner, name, gpus, seconds=5)
        await asyncio.sleep(1)
        assert in_use(fleet) == {"pair": [0, 1], "half": [2], "quarter": [2], "none": None}
        assert len({each.attempt for each in fleet.machines["a"].running()}) == 4


@in_virtual_time
async def test_work_that_is_taken_over_keeps_its_devices_through_two_restarts():
    fleet = fleet_with_gpus()
    runner = await fleet.runner().__aenter__()
    await leave_device_0_free(fleet, runner)
    for name in ("second", "third"):
        await kill(runner, fleet)
        runner = await fleet.runner().__aenter__()
        join(fleet, runner, 2)
        job = submit(runner, name, 1, seconds=3)
        await asyncio.sleep(2)
        assert in_use(fleet) == {"late": [1], name: [0]}
        await job
    await kill(runner, fleet)


@in_virtual_time
async def test_a_sync_tells_a_scheduler_that_has_lost_its_log_which_devices_are_in_use():
    fleet = fleet_with_gpus()
    runner = await fleet.runner().__aenter__()
    await leave_device_0_free(fleet, runner)
    await outage(fleet, lambda: setattr(fleet.link, "scheduler", moorage.Scheduler(NUMBERED)))
    submit(runner, "new", 1)
    await asyncio.sleep(1)
    assert in_use(fleet) == {"late": [1], "new": [0]}
    await kill(runner, fleet)


@in_virtual_time
async def test_a_job_that_could_not_start_has_the_devices_of_its_next_bind():
    fleet = fleet_with_gpus()
    async with fleet.runner() as runner:
        join(fleet, runner, 2)
        fleet.machines["a"].is_broken = True
        submit(runner, "refused", 1, seconds=5)
        while not fleet.tries:
            await asyncio.sleep(0.01)
        fleet.machines["a"].is_broken = False
        await asyncio.sleep(0.2)
        submit(runner, "other", 1, seconds=5)
        await asyncio.sleep(3)
        assert in_use(fleet) == {"other": [0], "refused": [1]}


@in_virtual_time
async def test_a_victims_device_is_handed_on_only_once_it_has_stopped():
    fleet = fleet_with_gpus()
    async with fleet.runner() as runner:
        join(fleet, runner, 1)
        victim = submit(runner, "victim", 1)
        await asyncio.sleep(1)
        fleet.unstoppable.add("victim")
        submit(runner, "urgent", "500m", seconds=100, priority=9)
        await asyncio.sleep(5)
        assert in_use(fleet) == {"victim": [0]}
        fleet.unstoppable.clear()
        await asyncio.sleep(70)
        assert in_use(fleet) == {"urgent": [0]}
        victim.cancel()


@in_virtual_time
async def test_a_removed_node_that_returns_is_cleared_of_work_on_its_devices():
    fleet = fleet_with_gpus()
    async with fleet.runner(existing=None) as runner:
        join(fleet, runner, 1)
        old = submit(runner, "old", 1)
        await asyncio.sleep(1)
        fleet.machines["a"].is_cut_off = True
        runner.remove_node("a")
        old.cancel()
        await asyncio.sleep(60)
        fleet.machines["a"].is_cut_off = False
        runner.add_node("a", cpu=8, resources={"gpu": 1})
        submit(runner, "new", 1, seconds=5)
        await asyncio.sleep(1)
        assert in_use(fleet) == {"new": [0]}


@in_virtual_time
async def test_pool_resources_limit_jobs_and_a_sync_keeps_those_of_others():
    fleet = Fleet(a=8)
    fleet.link.scheduler.apply(thing("PoolResource", "theirs", spec={"capacity": 1}))
    async with fleet.runner() as runner:
        fleet.join(runner)
        runner.add_pool_resource("ours", capacity=1)
        await outage(fleet)
        jobs = [
            runner.submit(f"{name}-{number}", 10, cpu=1, resources={name: 1})
            for name in ("ours", "theirs")
            for number in (1, 2)
        ]
        await asyncio.sleep(1)
        assert fleet.running() == ["ours-1", "theirs-1"]
        assert "Insufficient ours in the pool" in jobs[1].reason
        runner.remove_pool_resource("ours")
        await asyncio.sleep(12)
        assert fleet.running() == ["theirs-2"]
        jobs[1].cancel()


@in_virtual_time
async def test_what_the_runner_cannot_honour_is_refused_at_once():
    async with Fleet().runner() as runner:
        with pytest.raises(InvalidEvent, match="measured out by each node"):
            runner.add_pool_resource("cpu", capacity=1)
        claims = [{"name": "gpu", "resourceClaimName": "mine"}]
        with pytest.raises(InvalidEvent, match=r"use `devices\.numbered` instead"):
            runner.submit("job", spec={"resourceClaims": claims})
