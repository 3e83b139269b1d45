"""Where the loop ends its cycles, and how its stages wait for each other."""

import asyncio
import gc
import weakref
from datetime import UTC, datetime
from math import inf

import pytest

from moorage.core.engine import Engine
from moorage.core.snapshot import capture
from moorage.log.lease import Lease
from moorage.log.replica import Replica, load, nearest_snapshot, work
from moorage.log.store import open_log
from moorage.server import loop, offline
from moorage.server.cycles import CycleRun
from moorage.server.offline import run_offline
from moorage.wire.config import parse_config
from moorage.wire.decisions import Bind
from moorage.wire.errors import MoorageError
from moorage.wire.events import parse_event
from tests.builders import at, event, large_node, node, pod, small_pod
from tests.service.harness import eventually, run_events


def outcomes(cycles):
    return [
        [f"{type(each).__name__} {each.pod.removeprefix('default/')}" for each in cycle.decisions]
        for cycle in cycles
    ]


def inputs(*events):
    return [(parse_event(event), "test") for event in events]


async def test_a_cycle_ends_when_time_moves_on():
    events = [
        at(1, small_pod("a")),
        large_node("n1"),
        at(1, small_pod("b")),
        at(2, small_pod("c")),
        at(1, small_pod("late")),
    ]
    cycles = await run_events(None, "default", events)
    assert outcomes(cycles) == [["Bind a", "Bind b"], ["Bind c", "Bind late"]]
    assert [cycle.time.second for cycle in cycles] == [1, 2]


def seconds_of_binds(cycles):
    binds = [each for cycle in cycles for each in cycle.decisions if isinstance(each, Bind)]
    return [(each.pod.removeprefix("default/"), each.time[14:19]) for each in binds]


def failed(name):
    return event("BIND_FAILED", pod(name, nodeName="n"))


async def test_a_back_off_ends_at_its_time_and_not_at_the_next_input():
    urgent = pod("urgent", "4", priority=9, preemptionPolicy="Never")
    events = [at(0, node("n")), pod("a", "4"), at(10, failed("a")), at(600, urgent)]
    cycles = await run_events(None, "default", events)
    assert seconds_of_binds(cycles) == [("a", "00:00"), ("a", "00:11")]


async def test_an_idle_sync_ends_at_its_time_and_one_that_has_ended_leaves_no_deadline():
    begin, end = {"type": "SYNC_BEGIN", "kinds": ["Service"]}, {"type": "SYNC_END"}
    events = [at(0, begin), node("n"), pod("a"), at(400, begin), at(401, end), at(999, pod("b"))]
    cycles = await run_events(None, "default", events)
    assert seconds_of_binds(cycles) == [("a", "05:00"), ("b", "16:39")]
    assert len(cycles) == 5


async def test_no_deadline_falls_before_the_first_time_or_after_the_last(tmp_path):
    db = tmp_path / "log.db"
    await run_events(db, "default", [node("n"), pod("a")])
    cycles = await run_events(db, "default", [failed("a"), at(5, pod("b")), at(6, failed("b"))])
    assert seconds_of_binds(cycles) == [("a", "00:05"), ("b", "00:05")]


async def test_a_cycle_ends_when_the_input_goes_quiet():
    delivered = []

    async def chunks():
        yield inputs(small_pod("a"))
        yield []
        await eventually(lambda: delivered, "the first cycle")
        yield []
        yield inputs(large_node("n1"))

    async def sink(cycles):
        delivered.extend(cycles)

    await run_offline(chunks(), sink, db=None, pool="default")
    assert outcomes(delivered) == [["Unschedulable a"], ["Bind a"]]


@pytest.mark.parametrize("count", [3, 4])
async def test_long_input_is_logged_in_parts_and_decided_as_one(monkeypatch, count):
    monkeypatch.setattr(offline, "INPUTS_PER_ROW", 2)
    pods = [pod(f"p{n}", "1", priority=n) for n in range(count)]
    cycles = await run_events(None, "default", [node("n1", cpu="1"), *pods])
    assert max(len(cycle.events) for cycle in cycles) == 2
    assert outcomes(cycles)[:-1] == [[], []]
    assert outcomes(cycles)[-1][0] == f"Bind p{count - 1}"


async def test_a_full_cycle_is_followed_by_another_before_time_moves(monkeypatch):
    monkeypatch.setattr(loop, "DECISIONS_PER_CYCLE", 2)
    events = [
        at(1, large_node("n1")),
        small_pod("a"),
        small_pod("b"),
        small_pod("c"),
        at(2, small_pod("d")),
    ]
    cycles = await run_events(None, "default", events)
    assert outcomes(cycles) == [["Bind a", "Bind b"], ["Bind c"], ["Bind d"]]


@pytest.mark.parametrize(("evict", "after"), [(True, [["Bind high"]]), (False, [])])
async def test_victims_are_deleted_at_once(evict, after):
    events = [at(1, node("n1", cpu="1")), pod("low", "1"), at(2, pod("high", "1", priority=9))]
    cycles = await run_events(None, "default", events, evict=evict)
    assert outcomes(cycles) == [["Bind low"], ["Preempt high"], *after]


async def test_a_second_run_goes_on_with_the_state_and_the_configuration(db, pool):
    config = parse_config({"profiles": [{"schedulerName": "ours"}]})
    await run_events(
        db, pool, [node("n1", "1"), pod("a", "1", schedulerName="ours")], config=config
    )
    cycles = await run_events(
        db, pool, [pod("b", "1", schedulerName="ours"), small_pod("not-ours")]
    )
    assert outcomes(cycles) == [["Unschedulable b"]]
    assert cycles[0].decisions[0].seq == 2


async def test_a_run_refuses_a_pool_that_has_a_leader(tmp_path):
    db = str(tmp_path / "log.db")
    async with open_log(db, "default", "create") as log:
        lease = await Lease.acquire(log)
        keeping = asyncio.create_task(lease.keep())
        with pytest.raises(MoorageError, match=f"is being scheduled by {lease.holder}"):
            await run_events(db, "default", [large_node("n1")])
        keeping.cancel()


async def test_nothing_is_delivered_before_its_commit_and_input_waits_for_delivery(
    db, pool, monkeypatch
):
    monkeypatch.setattr(loop, "MAX_BACKLOG_WORK", 50)
    read, delivered = [], []

    async def chunks():
        for number in range(200):
            read.append(number)
            yield inputs(at(number, small_pod(f"p{number}")))

    async def slow_sink(cycles):
        await asyncio.sleep(0.01)
        assert (len(read) - len(delivered) - 2) * work(cycles[0]) <= 50
        delivered.extend(cycles)
        assert (await log.head()).cycle >= len(delivered)

    async with open_log(db, pool, "create") as log:
        await run_offline(chunks(), slow_sink, db=db, pool=pool)
    assert len(delivered) == 200


async def test_snapshots_taken_on_the_move_equal_a_fold(db, pool, monkeypatch):
    monkeypatch.setattr("moorage.log.replica.SNAPSHOT_EVERY_WORK", 100)
    monkeypatch.setattr(loop, "MAX_BACKLOG_WORK", 50)
    await run_events(db, pool, [large_node("n1"), *(at(n, small_pod(f"p{n}")) for n in range(300))])
    folded, compared = Replica(), 0
    async with open_log(db, pool) as log:
        async for row in log.rows():
            folded.fold(row)
            if (restored := await nearest_snapshot(log, row.cycle)).cycle == row.cycle:
                assert list(capture(restored.engine)) == list(capture(folded.engine))
                compared += 1
        assert list(capture((await load(log)).engine)) == list(capture(folded.engine))
    assert compared >= 2


class Trickle:
    """A pod for each cycle. `on_read` gets the number of cycles so far."""

    def __init__(self, count, caught_up, on_read):
        self._numbers, self._caught_up, self._on_read = iter(range(count)), caught_up, on_read

    async def read(self, previous, deadline):
        if (number := next(self._numbers, None)) is None:
            return None
        await self._on_read(number)
        pods = inputs(small_pod(f"p{number}"))
        return loop.Batch(datetime.now(UTC), pods, caught_up=self._caught_up)

    def cursor(self):
        return None


async def discard(_):
    pass


@pytest.mark.parametrize(("caught_up", "heads"), [(True, [0, 1, 2]), (False, [0, 0, 0])])
async def test_a_cycle_waits_for_the_last_commit_unless_input_is_waiting(caught_up, heads):
    committed, seen, last_was_read = [], [], asyncio.Event()

    async def on_read(number):
        seen.append(len(committed))
        if number == 2:
            last_was_read.set()

    async def slow_append(rows):
        await (asyncio.sleep(0.02) if caught_up else last_was_read.wait())
        committed.extend(rows)

    async with open_log(None, "default", "create") as log, asyncio.timeout(30):
        lease, source = await Lease.acquire(log), Trickle(3, caught_up, on_read)
        lease.append = slow_append
        await loop.Loop(lease, Replica(), source, discard, cycle_limit_s=60).run()
    assert seen == heads


@pytest.mark.parametrize(("wait_s", "heads"), [(60, [0, 1, 2]), (0.01, [0, 0, 0])])
async def test_a_cycle_waits_for_the_last_delivery_but_not_for_long(monkeypatch, wait_s, heads):
    monkeypatch.setattr(loop, "DELIVERY_WAIT_S", wait_s)
    delivered, seen, last_was_read = [], [], asyncio.Event()

    async def on_read(number):
        seen.append(len(delivered))
        if number == 2:
            last_was_read.set()

    async def sink(cycles):
        await (asyncio.sleep(0.02) if wait_s > 1 else last_was_read.wait())
        delivered.extend(cycles)

    async with open_log(None, "default", "create") as log, asyncio.timeout(30):
        source = Trickle(3, True, on_read)
        await loop.Loop(await Lease.acquire(log), Replica(), source, sink, cycle_limit_s=60).run()
    assert seen == heads


@pytest.mark.parametrize(("caught_up", "cycles"), [(True, 5), (False, 10)])
async def test_a_snapshot_waits_for_a_burst_but_not_for_ever(
    tmp_path, monkeypatch, caught_up, cycles
):
    monkeypatch.setattr("moorage.log.replica.SNAPSHOT_EVERY_WORK", 30)  # five of these cycles
    seen = asyncio.Event()

    async def sink(_):
        await seen.wait()

    async def on_read(number):
        if number:
            await eventually(lambda: log.row(number), "the last commit", every_s=0.005)
        if number == cycles:
            assert (await eventually(lambda: log.snapshot(number), "a snapshot")).cycle == cycles
            seen.set()

    async with open_log(str(tmp_path / "log.db"), "default", "create") as log:
        source = Trickle(cycles + 1, caught_up, on_read)
        await loop.Loop(await Lease.acquire(log), Replica(), source, sink, cycle_limit_s=60).run()


def test_a_rejected_record_is_freed_without_the_garbage_collector():
    """The service hides what survives a moment from the collector, for a minute or more."""
    run = CycleRun(
        datetime.now(UTC), None, inputs(b"{", pod("a", "-1")), max_decisions=1, limit_s=inf
    )
    gc.disable()
    try:
        run.first_try(Engine())
        errors = [weakref.ref(parsed) for parsed, _ in run._drawn]
        del run
        assert [each() for each in errors] == [None, None]
    finally:
        gc.enable()
