"""Nodes that fall silent, outages of Kafka and Moorage, and restarts of the runner."""

import asyncio
import contextlib
import os
import random

import pytest

from tests.runner.fleet import FOR_EVER, TIMEOUT_S, Fleet, in_virtual_time, kill

LENGTH = float(os.environ.get("MOORAGE_HISTORIES", 1))


def on(node):
    return {"cpu": 1, "node_selector": {"kubernetes.io/hostname": node}}


@in_virtual_time
async def test_heartbeats_reach_no_log_and_leave_a_cordon_alone():
    fleet = Fleet(a=1)
    async with fleet.runner() as runner:
        fleet.join(runner)
        runner.cordon("a")
        job = runner.submit("job", 1, cpu=1)
        await asyncio.sleep(1)
        sent = len(fleet.link.events)
        runner.add_node("a", cpu=1)
        await asyncio.sleep(10 * TIMEOUT_S)
        assert len(fleet.link.events) == sent
        fleet.machines["a"].awake.clear()
        await asyncio.sleep(2 * TIMEOUT_S)
        fleet.machines["a"].awake.set()
        await asyncio.sleep(TIMEOUT_S)
        assert job.state == "waiting"
        runner.uncordon("a")
    assert job.state == "succeeded"


@pytest.mark.parametrize("options", [{}, {"existing": None}], ids=["listed", "remembered"])
@in_virtual_time
async def test_a_silent_nodes_jobs_move_and_it_takes_none_until_its_stale_work_stops(options):
    fleet = Fleet(a=2, b=1)
    async with fleet.runner(retries=0, **options) as runner:
        fleet.join(runner)
        job = runner.submit("job", 100, cpu=1)
        await asyncio.sleep(1)
        assert job.node == "a"
        fleet.machines["a"].awake.clear()
        await asyncio.sleep(TIMEOUT_S - 2)
        assert job.node == "a"
        await asyncio.sleep(4)
        assert (job.node, fleet.running()) == ("b", ["job", "job"])
        large = runner.submit("large", 1, cpu=2)
        fleet.unstoppable.add("job")
        fleet.machines["a"].awake.set()
        await asyncio.sleep(5)
        assert large.state == "waiting"
        fleet.unstoppable.clear()
        await large
        assert (fleet.running("a"), await job) == ([], "job done")
    assert fleet.overfull == []


@in_virtual_time
async def test_a_removed_nodes_jobs_move_at_once():
    fleet = Fleet(a=2, b=1)
    async with fleet.runner(retries=0) as runner:
        fleet.join(runner)
        job = runner.submit("job", 100, cpu=1)
        await asyncio.sleep(1)
        runner.remove_node("a")
        await asyncio.sleep(1)
        assert (job.node, fleet.running()) == ("b", ["job"])


@in_virtual_time
async def test_a_node_that_is_removed_and_added_again_waits_for_its_work_to_stop():
    fleet = Fleet(a=1)
    async with fleet.runner(existing=None) as runner:
        fleet.join(runner)
        runner.submit("job", 10, cpu=1)
        await asyncio.sleep(1)
        fleet.delay = iter([2, *[0] * 99]).__next__
        runner.remove_node("a")
        runner.add_node("a", cpu=1)
    assert (fleet.starts, fleet.overfull) == ({"job": 2}, [])


@pytest.mark.parametrize("options", [{}, {"existing": None}], ids=["listed", "remembered"])
@in_virtual_time
async def test_a_dropped_connection_overfills_no_node(options):
    fleet = Fleet(a=1)
    async with fleet.runner(**options) as runner:
        fleet.join(runner)
        job = runner.submit("job", 100, cpu=1)
        await asyncio.sleep(1)
        fleet.cut_off("a", 5)
    assert (await job, fleet.stops, fleet.overfull) == ("job done", {"job": 1}, [])


@in_virtual_time
async def test_an_outage_of_kafka_kills_nothing_even_if_it_holds_up_heartbeats():
    fleet = Fleet(a=2)
    async with fleet.runner() as runner:
        fleet.join(runner)
        long, short, later = (runner.submit(f"{s}s", s, cpu=1) for s in (300, 20, 5))
        await asyncio.sleep(1)
        fleet.link.kafka_is_down = True
        fleet.beating.cancel()
        await asyncio.sleep(100)
        assert [each.state for each in (long, short, later)] == ["running", "succeeded", "waiting"]
        fleet.link.kafka_is_down = False
        await asyncio.sleep(TIMEOUT_S / 2)
        fleet.join(runner)
    assert (set(fleet.starts.values()), fleet.stops, fleet.link.pods()) == ({1}, {}, [])


@in_virtual_time
async def test_a_pause_of_the_runner_itself_loses_no_node():
    fleet = Fleet(a=1)
    async with fleet.runner(existing=None) as runner:
        runner.add_node("a", cpu=1)
        runner.submit("job", 10 * TIMEOUT_S + 5, cpu=1)
        runner.heartbeat("a")
        await asyncio.sleep(1)
        asyncio.get_running_loop().jump(10 * TIMEOUT_S)
        await asyncio.sleep(1)
        runner.heartbeat("a")
    assert (fleet.starts, fleet.stops) == ({"job": 1}, {})


@in_virtual_time
async def test_a_sync_that_was_replaced_is_made_again():
    fleet = Fleet(a=1)
    fleet.link.apply({"type": "ADDED", "object": {"kind": "Pod", "metadata": {"name": "ghost"}}})
    apply, intruded = fleet.link.apply, []

    def with_an_intruder(event):
        if isinstance(event, dict) and event["type"] == "SYNC_END" and not intruded:
            intruded.append(apply({"type": "SYNC_BEGIN", "id": "another"}))
        apply(event)

    fleet.link.apply = with_an_intruder
    async with fleet.runner() as runner:
        fleet.join(runner)
        await asyncio.wait_for(runner.submit("job", 1, cpu=1), 60)
    assert fleet.link.pods() == []


async def killed_while_running(fleet, submit):
    runner = await fleet.runner().__aenter__()
    fleet.join(runner)
    submit(runner)
    await asyncio.sleep(2)
    await kill(runner, fleet)


@pytest.mark.parametrize("loses_its_log", [False, True])
@pytest.mark.parametrize("submits_after_s", [0, 5])
@in_virtual_time
async def test_a_new_runner_takes_over_work_and_results(submits_after_s, loses_its_log):
    fleet = Fleet(a=1, b=2)

    def submit(runner):
        return [runner.submit(f"{seconds}s", seconds, cpu=1) for seconds in (1, 4, 50, 60, 70)]

    await killed_while_running(fleet, submit)
    await asyncio.sleep(5)
    if loses_its_log:
        fleet.link = type(fleet.link)()
    fleet.machines["b"].awake.clear()  # it is slow to answer
    asyncio.get_running_loop().call_later(3, fleet.machines["b"].awake.set)
    async with fleet.runner() as runner:
        fleet.join(runner)
        extra = runner.submit("extra", 1, cpu=2)
        await asyncio.sleep(submits_after_s)
        results = await asyncio.gather(*submit(runner), extra)
    assert results == [f"{name} done" for name in ("1s", "4s", "50s", "60s", "70s", "extra")]
    assert (set(fleet.starts.values()), fleet.overfull, fleet.link.pods()) == ({1}, [], [])


@in_virtual_time
async def test_a_restart_beside_a_node_whose_jobs_keep_ending_starts_none_again():
    fleet = Fleet(busy=200)

    def submit(runner):
        return [runner.submit(f"j{n}", 2 + n / 10, cpu=1) for n in range(200)]

    await killed_while_running(fleet, submit)
    async with fleet.runner() as runner:
        fleet.machines["idle"] = Fleet(idle=200).machines["idle"]
        fleet.join(runner)
        submit(runner)
    assert set(fleet.starts.values()) == {1}


@pytest.mark.parametrize("then_raises", [False, True])
@in_virtual_time
async def test_a_job_that_is_cancelled_before_its_node_has_answered_is_stopped(then_raises):
    fleet = Fleet(a=1)
    await killed_while_running(fleet, lambda runner: runner.submit("job", FOR_EVER, cpu=1))
    with contextlib.suppress(ZeroDivisionError):
        async with fleet.runner() as runner:
            fleet.join(runner)
            runner.submit("job", FOR_EVER, cpu=1).cancel()
            if then_raises:
                raise ZeroDivisionError
    assert (fleet.running(), fleet.link.pods()) == ([], [])


@in_virtual_time
async def test_work_whose_uid_has_ended_still_holds_its_room_when_it_is_taken_over():
    fleet = Fleet(a=1)
    first = await fleet.runner().__aenter__()
    fleet.join(first)
    first.submit("job", 100, cpu=1)
    await asyncio.sleep(1)
    fleet.machines["a"].awake.clear()
    await asyncio.sleep(2 * TIMEOUT_S)
    await kill(first, fleet)
    fleet.machines["a"].awake.set()
    async with fleet.runner() as runner:
        fleet.join(runner)
        runner.submit("job", 100, cpu=1)
        runner.submit("other", 1, cpu=1)
    assert (fleet.starts, fleet.overfull) == ({"job": 1, "other": 1}, [])


@pytest.mark.parametrize("whole", [True, False])
@in_virtual_time
async def test_a_new_runner_keeps_a_gang_only_if_it_finds_all_of_it(whole):
    fleet = Fleet(a=1, b=1)

    def submit(runner):
        with runner.gang("g") as gang:
            return [gang.submit(node, 30, **on(node)) for node in "ab"]

    await killed_while_running(fleet, submit)
    if not whole:
        fleet.machines["b"].work.clear()
    async with fleet.runner() as runner:
        fleet.join(runner)
        assert await asyncio.gather(*submit(runner)) == ["a done", "b done"]
    assert fleet.starts == dict.fromkeys("ab", 1 if whole else 2)


@in_virtual_time
async def test_a_node_that_comes_back_after_the_restart_has_its_copy_stopped():
    fleet = Fleet(a=2, b=1)
    await killed_while_running(fleet, lambda runner: runner.submit("job", FOR_EVER, cpu=1))
    fleet.machines["a"].awake.clear()
    async with fleet.runner() as runner:
        fleet.join(runner)
        await runner.submit("job", 30, cpu=1)
        fleet.machines["a"].awake.set()
        await runner.submit("large", 1, cpu=2)
    assert (fleet.running(), fleet.overfull) == ([], [])


@pytest.mark.parametrize("seed", range(round(25 * LENGTH)))
@in_virtual_time
async def test_whatever_fails_every_job_ends_rightly_and_no_node_is_overfull(seed):
    dice, fleet = random.Random(seed), Fleet(a=4, b=4, c=3, bad=4)
    fleet.machines["bad"].is_broken = True
    fleet.delay = lambda: dice.choice([0, 0.01, 0.01, 0.3, 2])
    plan = [
        (
            f"j{n}",
            dice.choice([1, 1, 1, 2, 3]),
            dice.randrange(3),
            dice.uniform(0, 8),
            dice.random(),
        )
        for n in range(30)
    ]

    async def submit_all(runner):
        jobs = [runner.submit("never", "no start", cpu=2, priority=5, retries=1)]
        for name, size, priority, seconds, pause_s in plan:
            await asyncio.sleep(pause_s / 4)
            if size == 1:
                jobs.append(runner.submit(name, seconds, cpu=2, priority=priority))
                continue
            with runner.gang(name) as gang:
                for n in range(size):
                    jobs.append(gang.submit(f"{name}-{n}", seconds + n, cpu=1, priority=priority))
        return jobs

    async def make_trouble():
        link = fleet.link
        while True:
            await asyncio.sleep(dice.uniform(0, 3))
            machine, roll = dice.choice(list(fleet.machines.values())), dice.random()
            link.kafka_is_down, link.moorage_is_frozen = roll < 0.15, dice.random() < 0.3
            if 0.7 < roll < 0.8:
                fleet.cut_off(dice.choice(list(fleet.machines)), dice.uniform(0, 5))
            if roll > 0.85 and machine.awake.is_set():
                machine.awake.clear()
                asyncio.get_running_loop().call_later(dice.uniform(0, 25), machine.awake.set)

    for is_last in (False, False, True):
        fleet.link.kafka_is_down = False
        runner = await fleet.runner(retries=8).__aenter__()
        fleet.join(runner)
        trouble, submitting = map(asyncio.create_task, (make_trouble(), submit_all(runner)))
        await asyncio.sleep(dice.uniform(0, 60))
        trouble.cancel()
        if not is_last:
            submitting.cancel()
            await kill(runner, fleet)
    fleet.link.kafka_is_down = fleet.link.moorage_is_frozen = False
    never, *jobs = await submitting
    assert await asyncio.gather(*jobs) == [f"{each.name} done" for each in jobs]
    await runner.__aexit__(None)
    assert (never.state, fleet.overfull, fleet.link.pods()) == ("failed", [], [])
    assert [each for each in fleet.link.rejections if each.kind == "Pod"] == []
