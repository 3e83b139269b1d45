"""The metrics of waits, capacity and the tables' lag."""

import asyncio
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from moorage.core.cycle import OpenCycle
from moorage.core.model.clock import EPOCH
from moorage.log.replica import Replica
from moorage.log.store import open_log
from moorage.server import table_lag
from moorage.server.capacity_metrics import MAX_RESOURCES
from moorage.server.metrics import Metrics
from moorage.server.status import ProcessStatus
from moorage.wire.config import parse_config
from moorage.wire.events import parse_event
from tests.builders import deleted, event, node, pod, queue, queued, thing
from tests.replay.logs import Cli
from tests.service.harness import Serve, eventually, execute, run_events

GPU, LICENCE = "nvidia.com/gpu", "example.com/licence"
START = datetime(2026, 1, 5, tzinfo=UTC)


def series(page, name, label="pool", **wanted):
    """One metric's values, by a label."""
    return {
        sample.labels[label]: sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
        if sample.name == f"moorage_{name}" and wanted.items() <= sample.labels.items()
    }


def asking(name, requests, labels=None, **spec):
    return thing("Pod", name, labels, spec={"resources": {"requests": requests}} | spec)


def licences(capacity):
    return thing("PoolResource", LICENCE, spec={"capacity": capacity})


class Leader:
    """The metrics beside an engine, with no servers."""

    def __init__(self):
        self.replica = Replica()
        self.metrics = Metrics("default", self.replica, ProcessStatus())

    def decide(self, second, *events, start=START):
        opened = OpenCycle(self.replica.engine, start + timedelta(seconds=second))
        for each in events:
            opened.take(parse_event(each), "test")
        return opened.close(1000)

    def cycle(self, second, *events, **options):
        cycle = self.decide(second, *events, **options)
        self.metrics.count_waits([cycle])
        return cycle

    async def read(self, *arguments, **wanted):
        return series((await self.metrics.page()).decode(), *arguments, **wanted)

    async def waits(self):
        """Their number and their sum."""
        return [(await self.read(f"wait_seconds_{each}"))["default"] for each in ("count", "sum")]


async def test_a_leader_s_figures_are_those_of_get(kafka, postgres, pool, topics):
    gpus = thing("Node", "gpus", status={"allocatable": {"cpu": "8", "memory": "1Gi", GPU: "2"}})
    past = [
        *(gpus, node("plain", "3500m"), licences(3), queue("a"), queue("b")),
        asking("share", {"cpu": "250m", GPU: "250m"}),
        asking("solver", {"memory": "1Mi", LICENCE: "2"}),
        asking("second-solver", {"cpu": "1", LICENCE: "2"}),
        asking("two-gpus", {GPU: "2", "example.com/fpga": "1"}),
        asking("gated", {"cpu": "1"}, schedulingGates=[{"name": "later"}]),
        queued("late", "a", "20"),
    ]
    began = (datetime.now(UTC) - timedelta(minutes=30)).isoformat()
    config = parse_config({"devices": {"numbered": [GPU]}})
    await run_events(postgres, pool, [{"time": began, "object": o} for o in past], config=config)
    cli = Cli(postgres, pool)

    async def get(*words):
        return await asyncio.to_thread(cli.json, "get", *words)

    async with Serve(kafka, postgres, pool) as leader:
        await leader.leading()
        topics.send(node("large", "24"), queued("prompt", "b", "500m"))

        async def with_both_binds():
            _, page = await leader.get("/metrics")
            return series(page, "decisions_total", type="bind") == {pool: 2} and page

        page = await eventually(with_both_binds, "two binds")

    nodes, pods, [licence] = await get("nodes"), await get("pods"), await get("poolresources")
    waiting = [each for each in pods if each["state"] in ("waiting", "preempting", "holding")]
    assert len(waiting) == 2
    for name, amounts in (
        ("allocatable", [*(n["allocatable"] for n in nodes), {LICENCE: licence["capacity"]}]),
        ("requested", [*(n["requested"] for n in nodes), {LICENCE: licence["used"]}]),
        ("waiting_requests", [each["requests"] for each in waiting]),
    ):
        total = sum(map(Counter, amounts), Counter())
        total["cpu"] /= 1000
        del total["pods"]  # moorage_pods counts those
        found = series(page, name, "resource")
        assert found.keys() == {"cpu", "memory", GPU, LICENCE, "example.com/fpga"}
        assert Counter(found) == total, name
    assert series(page, "requested", "resource")[GPU] == 0.25

    queued_at = {each["pod"]: datetime.fromisoformat(each["queued"]) for each in pods}
    waited = {
        each["queue"]: (datetime.fromisoformat(each["time"]) - queued_at[each["pod"]])
        for each in await get("decisions")
        if each["type"] == "bind" and "queue" in each
    }
    seconds = {name: each.total_seconds() for name, each in waited.items()}
    assert seconds["b"] == 0 < 1800 < seconds["a"]
    assert series(page, "queue_wait_seconds_sum", "queue") == pytest.approx(seconds)
    assert series(page, "queue_wait_seconds_bucket", "queue", le="900.0") == {"a": 0, "b": 1}
    assert series(page, "wait_seconds_bucket", le="3600.0") == {pool: 2}


async def test_a_wait_counts_once_and_begins_again_after_a_failed_bind():
    leader = Leader()
    leader.cycle(0, pod("p"))
    leader.cycle(60, node("n"))
    assert await leader.waits() == [1, 60]
    buckets = await leader.read("wait_seconds_bucket", "le")
    assert (buckets["10.0"], buckets["60.0"], buckets["+Inf"]) == (0, 1, 1)

    sync = leader.cycle(70, {"type": "SYNC_BEGIN"}, node("n"), pod("p"), {"type": "SYNC_END"})
    assert [each.node for each in sync.decisions] == ["n"]
    assert await leader.waits() == [1, 60]

    leader.cycle(100, event("BIND_FAILED", pod("p", nodeName="n")))
    leader.cycle(105)
    assert await leader.waits() == [2, 65]


async def test_waits_are_right_when_the_engine_has_gone_on_before_they_are_counted():
    leader = Leader()
    cycles = [
        leader.decide(0, pod("kept"), pod("replaced")),
        leader.decide(5, node("n")),
        leader.decide(7, deleted(pod("replaced")), pod("replaced")),
    ]
    leader.metrics.count_waits(cycles)
    assert await leader.waits() == [2, 5]


async def test_a_pod_from_a_log_without_times_has_not_waited_since_1970():
    leader = Leader()
    leader.cycle(0, pod("p"), pod("large", "64"), start=EPOCH)
    assert leader.cycle(0, node("n")).decisions[0].node == "n"
    assert await leader.waits() == [0, 0]
    assert await leader.read("oldest_waiting_pod_seconds") == {"default": 0}


async def test_only_the_leaves_that_exist_have_waits():
    leader = Leader()
    tree = [queue("top"), queue("a", parent="top"), queue("b", parent="top")]
    leader.cycle(0, node("n"), *tree, queued("p", "a"), queued("q", "a"), pod("outside"))
    assert await leader.read("queue_wait_seconds_count", "queue") == {"a": 2, "b": 0}
    assert await leader.waits() == [3, 0]
    leader.cycle(1, deleted(tree[1]))
    assert await leader.read("queue_wait_seconds_count", "queue") == {"b": 0}
    leader.cycle(2, tree[1])
    assert await leader.read("queue_wait_seconds_count", "queue") == {"a": 0, "b": 0}


async def test_a_victim_s_licence_and_its_preemptor_s_both_count_as_in_get():
    leader = Leader()
    leader.cycle(0, node("n"), licences(1), asking("low", {LICENCE: "1"}))
    leader.cycle(1, asking("high", {LICENCE: "1"}, priority=10))
    assert (await leader.read("requested", "resource"))[LICENCE] == 2


async def test_pods_that_name_many_resources_crowd_out_none_that_is_offered():
    leader = Leader()
    pods = [asking(f"p{n}", {f"a.test/{n}": "1"}) for n in range(2 * MAX_RESOURCES)]
    leader.cycle(0, node("n"), licences(1), *pods)
    found = await leader.read("waiting_requests", "resource")
    assert len(found) == MAX_RESOURCES
    assert found.keys() > {"cpu", "memory", LICENCE}


async def test_the_tables_lag_by_the_age_of_the_oldest_cycle_that_they_lack(db, pool, monkeypatch):
    now = datetime.now(UTC)
    times = [(now - timedelta(hours=hours)).isoformat() for hours in (3, 2, 1)]
    await run_events(db, pool, [{"time": time, "object": node(time)} for time in times])
    await asyncio.to_thread(Cli(db, pool), "tables")
    async with open_log(db, pool, "write") as log:
        lag = table_lag.TableLag(log)

        async def hours():
            await lag.look()
            return round(lag.seconds / 3600, 1)

        assert await hours() == 0
        await execute(db, "UPDATE table_progress SET cycle = cycle - 2 WHERE pool = :pool", pool)
        assert await hours() == 2
        await execute(db, "DELETE FROM attempts_progress WHERE pool = :pool", pool)
        assert await hours() == 3
        monkeypatch.setattr(table_lag, "LOOK_EVERY_S", -1800)  # the next look is an hour overdue
        assert round(lag.seconds / 3600, 1) == 4
