"""Jobs and gangs, on the embedded scheduler."""

import asyncio
import json
import socket
import sys

import pytest

import moorage
from moorage.client import (
    InvalidEvent,
    JobCancelled,
    JobFailed,
    KafkaUnavailable,
    MoorageError,
    Preempt,
    Runner,
)
from tests.runner.fleet import FOR_EVER, Fleet, in_virtual_time


@in_virtual_time
async def test_thousands_of_jobs_run_once_each_by_priority_and_leave_nothing():
    fleet = Fleet(a=16, b=16)
    async with fleet.runner() as runner:
        fleet.join(runner)
        jobs = [runner.submit(f"j{n}", 1, cpu=1, priority=n % 2) for n in range(2000)]
        assert await asyncio.gather(*jobs) == [f"j{n} done" for n in range(2000)]
    assert set(fleet.starts.values()) == {1}
    assert all(int(name[1:]) % 2 for name in list(fleet.starts)[:992])
    assert (fleet.overfull, fleet.link.pods()) == ([], [])


@in_virtual_time
async def test_a_handle_says_where_a_job_stands_and_outlasts_a_wait_that_times_out():
    fleet = Fleet(a=1)
    async with fleet.runner() as runner:
        fleet.join(runner)
        first, second = runner.submit("ml/first", 5, cpu=1), runner.submit("second", 5, cpu=1)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(first, 1)
        assert (first.state, first.node, first.reason) == ("running", "a", "")
        assert (second.state, second.node) == ("waiting", None)
        assert "Insufficient cpu" in second.reason
    assert [await first, await first, second.state] == ["ml/first done"] * 2 + ["succeeded"]


@in_virtual_time
async def test_a_preemption_uses_no_retry_and_what_the_victim_says_is_no_result():
    fleet = Fleet(a=1)
    async with fleet.runner(retries=0) as runner:
        fleet.join(runner)
        patient = runner.submit("patient", 10, cpu=1)
        for _ in range(3):
            await asyncio.sleep(1)
            await runner.submit("urgent", 1, cpu=1, priority=9)
        assert await patient == "patient done"
    assert (fleet.starts, fleet.overfull) == ({"patient": 4, "urgent": 3}, [])


@in_virtual_time
async def test_a_victim_that_cannot_be_stopped_keeps_its_room_and_its_result():
    fleet = Fleet(a=1)
    fleet.unstoppable.add("stubborn")
    async with fleet.runner() as runner:
        fleet.join(runner)
        stubborn = runner.submit("stubborn", 20, cpu=1)
        await asyncio.sleep(1)
        await runner.submit("urgent", 1, cpu=1, priority=9)
    assert (await stubborn, fleet.starts["stubborn"], fleet.overfull) == ("stubborn done", 1, [])
    assert "PREEMPT_FAILED" in [each["type"] for each in fleet.link.events]


@in_virtual_time
async def test_a_victim_that_was_killed_by_a_stop_that_raised_runs_again():
    fleet = Fleet(a=1)

    async def stop(attempt):
        await fleet.stop(attempt)
        raise ConnectionError("the reply was lost")

    async with fleet.runner(stop=stop, retries=0) as runner:
        fleet.join(runner)
        victim = runner.submit("victim", 20, cpu=1)
        await asyncio.sleep(1)
        runner.submit("urgent", 1, cpu=1, priority=9)
    assert (await victim, fleet.overfull) == ("victim done", [])


@pytest.mark.parametrize(
    "payload", [ValueError("secret-command"), "no start"], ids=["run", "start"]
)
@in_virtual_time
async def test_a_job_is_tried_as_often_as_it_may_be_and_its_command_stays_here(payload):
    fleet = Fleet(a=1)
    async with fleet.runner(retries=9) as runner:
        fleet.join(runner)
        job = runner.submit("job", payload, cpu=1, retries=2, spec={"hostname": "secret-command"})
        with pytest.raises(JobFailed, match="no retries left") as failure:
            await job
    assert "secret-command" in str(failure.value.__cause__)
    assert (fleet.tries["job"], job.state, fleet.link.pods()) == (3, "failed", [])
    assert "secret" not in json.dumps(fleet.link.events)


@in_virtual_time
async def test_a_job_that_cannot_start_evicts_three_times_at_most():
    fleet = Fleet(a=1)
    async with fleet.runner() as runner:
        fleet.join(runner)
        runner.submit("healthy", 500, cpu=1)
        await asyncio.sleep(1)
        runner.submit("hopeless", "no start", cpu=1, priority=9, retries=10)
    assert (fleet.stops, fleet.tries["hopeless"]) == ({"healthy": 3}, 11)


@in_virtual_time
async def test_a_broken_node_fails_no_job_however_long_the_others_are_full():
    fleet = Fleet(good=1, bad=8)
    fleet.machines["bad"].is_broken = True
    async with fleet.runner(retries=0) as runner:
        fleet.join(runner)
        jobs = [runner.submit(f"j{n}", 100, cpu=1) for n in range(2)]
        assert await asyncio.gather(*jobs) == ["j0 done", "j1 done"]
    assert fleet.tries.total() > 6
    assert "disk full" in json.dumps(fleet.link.events)


@pytest.mark.parametrize("how", ["silent", "cordoned"])
@in_virtual_time
async def test_a_node_that_breaks_fails_no_job_while_the_other_is_away(how):
    fleet = Fleet(good=1, bad=8)
    async with fleet.runner(retries=0) as runner:
        fleet.join(runner)
        await runner.submit("early", 1, cpu=8)
        fleet.machines["bad"].is_broken = True
        fleet.machines["good"].awake.clear() if how == "silent" else runner.cordon("good")
        jobs = [runner.submit(f"j{n}", 1, cpu=1) for n in range(20)]
        await asyncio.sleep(60)
        fleet.machines["good"].awake.set()
        runner.uncordon("good")
    assert {each.state for each in jobs} == {"succeeded"}


@pytest.mark.parametrize("other", ["too small", "unselected", "full", "gone for good"])
@in_virtual_time
async def test_a_job_that_can_never_start_fails_though_some_node_has_not_refused_it(other):
    fleet = Fleet(a=4, b=4, other=1 if other == "too small" else 4)
    async with fleet.runner() as runner:
        fleet.join(runner)
        pinned = {"node_selector": {"kubernetes.io/hostname": "other"}}
        service = runner.submit("service", FOR_EVER, cpu=fleet.machines["other"].cpu, **pinned)
        await asyncio.sleep(1)
        if other == "full":  # these two show that they work
            await asyncio.gather(*(runner.submit(name, 1, cpu=4) for name in "xy"))
        elif other == "gone for good":
            fleet.machines["other"].awake.clear()
        selector = {"kubernetes.io/hostname": "a"} if other == "unselected" else None
        with pytest.raises(JobFailed, match="could not start"):
            await runner.submit("never", "no start", cpu=2, node_selector=selector)
        service.cancel()


@in_virtual_time
async def test_a_cancelled_job_holds_its_room_until_it_has_stopped():
    fleet = Fleet(a=1)
    fleet.unstoppable.add("running")
    async with fleet.runner() as runner:
        fleet.join(runner)
        running, waiting, last = (
            runner.submit(n, 30, cpu=1) for n in ("running", "waiting", "last")
        )
        await asyncio.sleep(1)
        running.cancel()
        waiting.cancel()
        await asyncio.sleep(5)
        assert [each.state for each in (running, waiting, last)] == [
            "running",
            "cancelled",
            "waiting",
        ]
        fleet.unstoppable.clear()
        with pytest.raises(JobCancelled):
            await running
        assert await last == "last done"
    assert (fleet.starts, fleet.overfull) == ({"running": 1, "last": 1}, [])


def submit_gang(runner, payloads, **options):
    with runner.gang("ml/train", **options) as gang:
        return [gang.submit(f"ml/m{n}", each, cpu=1) for n, each in enumerate(payloads)]


@in_virtual_time
async def test_a_gang_that_loses_a_member_to_a_preemption_starts_again_as_a_whole():
    fleet = Fleet(a=2, b=2)
    async with fleet.runner(retries=0) as runner:
        fleet.join(runner)
        members = submit_gang(runner, [1, 20, 20, 20])
        await asyncio.sleep(3)
        runner.submit("urgent", 10, cpu=2, priority=9)
        await asyncio.sleep(3)
        assert fleet.running() == ["urgent"]
        await asyncio.gather(*members)
    assert fleet.starts == {"ml/m0": 1, "ml/m1": 2, "ml/m2": 2, "ml/m3": 2, "urgent": 1}
    assert (fleet.overfull, fleet.link.pods()) == ([], [])
    assert fleet.link.events[-1]["object"]["kind"] == "PodGroup"


@pytest.mark.parametrize("payload", [ValueError(), "no start"], ids=["run", "start"])
@in_virtual_time
async def test_a_gang_fails_as_one(payload):
    fleet = Fleet(a=3)
    async with fleet.runner() as runner:
        fleet.join(runner)
        members = submit_gang(runner, [FOR_EVER, FOR_EVER, payload], retries=2)
    assert [each.state for each in members] == ["failed"] * 3
    assert (fleet.tries["ml/m2"], fleet.running(), fleet.link.pods()) == (3, [], [])


@in_virtual_time
async def test_a_gang_that_cannot_start_evicts_three_times_at_most():
    fleet = Fleet(a=2)
    async with fleet.runner() as runner:
        fleet.join(runner)
        runner.submit("healthy", 500, cpu=2, priority=-1)
        await asyncio.sleep(1)
        submit_gang(runner, [FOR_EVER, "no start"], retries=6)
    assert (fleet.stops["healthy"], fleet.tries["ml/m1"]) == (3, 7)


@in_virtual_time
async def test_a_gang_gets_past_a_broken_node_without_spinning():
    fleet = Fleet(good=2, bad=8)
    fleet.machines["bad"].is_broken = True
    async with fleet.runner(retries=0) as runner:
        fleet.join(runner)
        runner.submit("first", 60, cpu=1, node_selector={"kubernetes.io/hostname": "good"})
        await asyncio.gather(*submit_gang(runner, [5, 5]))
    assert fleet.tries.total() < 40


@in_virtual_time
async def test_a_gang_does_not_go_back_to_a_broken_node_that_wins_every_tie():
    fleet = Fleet(bad=1, a=1, b=1)
    fleet.machines["bad"].is_broken = True
    async with fleet.runner(retries=0) as runner:
        fleet.join(runner)
        assert await asyncio.gather(*submit_gang(runner, [5, 5])) == ["ml/m0 done", "ml/m1 done"]


@in_virtual_time
async def test_no_member_runs_if_anothers_node_leaves_as_the_gang_is_bound():
    fleet = Fleet(a=1, b=1)
    async with fleet.runner() as runner:
        fleet.join(runner)
        await asyncio.sleep(1)
        schedule = fleet.link.schedule

        def and_then_remove():
            if made := schedule():
                runner.remove_node("b")
            return made

        fleet.link.schedule = and_then_remove
        members = submit_gang(runner, [60, 60])
        await asyncio.sleep(10)
        assert fleet.running() == []
        members[0].cancel()


@in_virtual_time
async def test_mistakes_are_named_and_leave_no_trace():
    fleet = Fleet(a=1)
    runner = fleet.runner()
    with pytest.raises(MoorageError, match="async with"):
        runner.submit("early")
    async with runner:
        fleet.join(runner)
        runner.submit("taken", 1, cpu=1)
        with pytest.raises(InvalidEvent, match=r"Pod default/taken: .* use another name"):
            runner.submit("default/taken")
        with pytest.raises(InvalidEvent, match="write 2G or 2Gi"):
            runner.submit("job", memory="2GB")
        with pytest.raises(InvalidEvent, match=r"metadata.labels: .* bytes .* past the limit"):
            runner.submit("job", labels={str(key): "x" * 4000 for key in range(300)})
        with pytest.raises(InvalidEvent, match="node_selector="):
            runner.submit("job", spec={"nodeName": "a"})
        with pytest.raises(TypeError, match="cpus is not a keyword here; use cpu,"):
            runner.submit("job", cpus=1)
        with pytest.raises(MoorageError, match="no node b"):
            runner.cordon("b")
        with pytest.raises(InvalidEvent, match="another name"), runner.gang("g") as gang:
            member = gang.submit("twin", 1, cpu=1)
            gang.submit("twin", 1, cpu=1)
        assert member.state == "cancelled"
        with pytest.raises(MoorageError, match="inside the `with` block"):
            gang.submit("late")
    assert (fleet.starts, fleet.link.count(Preempt), fleet.link.pods()) == ({"taken": 1}, 0, [])


@in_virtual_time
async def test_a_start_that_returns_no_awaitable_fails_the_job_at_once():
    async def nothing(attempt):
        return 0

    async with Runner(moorage.Scheduler(), start=nothing, stop=nothing) as runner:
        runner.add_node("a", cpu=1)
        with pytest.raises(JobFailed, match="with an awaitable for its result"):
            await runner.submit("job")


@in_virtual_time
async def test_work_may_be_a_task_that_stop_cancels_and_awaits():
    tasks = {}

    async def start(attempt):
        tasks[attempt.uid] = asyncio.create_task(asyncio.sleep(5, attempt.job))
        return tasks[attempt.uid]

    async def stop(attempt):
        tasks[attempt.uid].cancel()
        await tasks[attempt.uid]

    async with Runner(moorage.Scheduler(), start=start, stop=stop, retries=0) as runner:
        runner.add_node("a", cpu=1)
        low = runner.submit("low", cpu=1)
        await asyncio.sleep(1)
        assert await asyncio.gather(runner.submit("high", cpu=1, priority=1), low) == [
            "high",
            "low",
        ]


@pytest.mark.parametrize("can_list", [True, False])
@in_virtual_time
async def test_an_exception_leaves_work_running_only_if_it_can_be_found_again(can_list):
    fleet = Fleet(a=1)
    with pytest.raises(ZeroDivisionError):
        async with fleet.runner(**({} if can_list else {"existing": None})) as runner:
            fleet.join(runner)
            jobs = [runner.submit(name, FOR_EVER, cpu=1) for name in ("running", "waiting")]
            await asyncio.sleep(1)
            raise ZeroDivisionError
    assert [each.state for each in jobs] == ["cancelled"] * 2
    assert fleet.running() == ["running"] * can_list
    assert fleet.link.pods() == ["default/running"] * can_list


@in_virtual_time
async def test_a_fault_leaves_nobody_waiting():
    fleet = Fleet(a=1)
    with pytest.raises(ExceptionGroup):
        async with fleet.runner() as runner:
            fleet.link.schedule = None
            with pytest.raises(JobFailed, match="the runner has failed"):
                await runner.submit("job")


def test_a_program_that_exits_from_a_callback_stops_its_work_and_leaves_nobody_waiting():
    stopped = []

    async def start(attempt):
        asyncio.get_running_loop().call_soon(sys.exit)
        return asyncio.get_running_loop().create_future()

    async def stop(attempt):
        stopped.append(attempt.job)

    async def main():
        async with Runner(moorage.Scheduler(), start=start, stop=stop) as runner:
            runner.add_node("a", cpu=1)
            job = runner.submit("job")
            try:
                await asyncio.Event().wait()
            finally:
                with pytest.raises(JobCancelled):
                    await asyncio.wait_for(job, 60)

    with pytest.raises(SystemExit):
        asyncio.run(main())
    assert stopped == ["job"]


@pytest.mark.parametrize("is_served", [True, False])
@in_virtual_time
async def test_a_pool_with_no_service_gets_a_warning(is_served, caplog):
    fleet = Fleet(a=1)
    fleet.link.moorage_is_frozen = not is_served
    async with fleet.runner() as runner:
        fleet.join(runner)
        await asyncio.sleep(60)
        runner.submit("job", 1, cpu=1)
        await asyncio.sleep(60)
        fleet.link.moorage_is_frozen = False
    assert caplog.text.count("`moorage serve` runs") == (not is_served)


async def test_no_broker_is_a_clear_error():
    fleet = Fleet()
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        hosts = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(KafkaUnavailable, match="cannot connect"):
            async with Runner(hosts, start=fleet.start, stop=fleet.stop):
                pass
