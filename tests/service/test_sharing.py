"""Holds and usage history in `moorage serve`, and the metrics of queues."""

import asyncio
import signal
from datetime import UTC, datetime, timedelta

from prometheus_client.parser import text_string_to_metric_families

from moorage.log.replica import Replica
from moorage.server.metrics import Metrics
from moorage.server.status import ProcessStatus
from moorage.wire.config import parse_config
from moorage.wire.events import parse_event
from tests.builders import deleted, node, pod, queue, queued
from tests.replay.logs import Cli
from tests.service.harness import Serve, eventually, execute, run_events

CONFIG = {"sharing": {"resources": ["cpu"], "halfLife": "7d"}, "holds": {"after": "1s"}}


def by_queue(page):
    """The values by their metric's short name, queue and resource."""
    return {
        " ".join(filter(None, (name, *map(sample.labels.get, ("queue", "resource"))))): sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
        if (name := sample.name.removeprefix("moorage_queue_")) != sample.name
    }


async def test_a_hold_comes_at_its_deadline_and_outlasts_a_failover_and_pruning_as_history_does(
    kafka, postgres, pool, topics
):
    began = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
    past = [node("n", "13"), queue("busy"), queue("idle"), queued("long", "busy", "12", "1d")]
    events = [{"time": began.isoformat(), "object": each} for each in past]
    await run_events(postgres, pool, events, config=parse_config(CONFIG))

    first, second = Serve(kafka, postgres, pool), Serve(kafka, postgres, pool)
    async with first, second:
        await eventually(lambda: first.role and second.role, "both copies")
        await eventually(lambda: "leading" in (first.role, second.role), "a leader")
        leader, standby = (first, second) if first.role == "leading" else (second, first)
        topics.send(queued("large", "idle", "13"))
        _, waits, hold = await topics.read(3)
        assert (hold["type"], hold["node"], hold["event"]) == ("hold", "n", waits["event"])
        assert datetime.fromisoformat(hold["until"]) == began + timedelta(days=1)

        leader.signal(signal.SIGTERM)
        await standby.leading()
        topics.send(pod("endless", "1"))
        assert "held for a waiting pod" in (await topics.read(4))[3]["message"]
        metrics = by_queue((await standby.get("/metrics"))[1])
        # Without the history, equal weights would give each half.
        assert metrics["entitlement busy cpu"] < 4 < 9 < metrics["entitlement idle cpu"]

    cli = Cli(postgres, pool)
    await asyncio.to_thread(cli, "prune", "--keep", "0s")
    assert await execute(postgres, "SELECT count(*) FROM cycles WHERE pool = :pool", pool) == [(1,)]
    busy, idle = await asyncio.to_thread(cli.json, "get", "queues")
    assert busy["entitlement"]["cpu"] < 4000 < 9000 < idle["entitlement"]["cpu"]
    large = await asyncio.to_thread(cli.one, "get", "pods", "-l", "moorage/queue=idle")
    assert (large["state"], large["heldUntil"]) == ("holding", hold["until"])


async def test_each_queue_has_series_until_it_is_deleted():
    replica = Replica()
    metrics = Metrics("default", replica, ProcessStatus())

    async def after(*events):
        for event in events:
            replica.engine.accept(parse_event(event))
        metrics.count([], replica.engine.schedule())
        return by_queue((await metrics.page()).decode())

    odd = 'a"\\\n{b}'
    queues = [queue("lent", guarantee={"cpu": "1500m"}), queue(odd, limit={"cpu": 2})]
    idle = await after(node("n", "2"), *queues, queued("p", odd, "1"), queued("q", odd, "1"))
    assert (idle["usage lent cpu"], idle["entitlement lent cpu"]) == (0, 0)
    found = await after(queued("owner", "lent", "1"))
    expected = {
        "guarantee lent cpu": 1.5,
        "entitlement lent cpu": 1,
        "waiting_pods lent": 1,
        "victims_total lent": 0,
        f"limit {odd} cpu": 2,
        f"demand {odd} cpu": 2,
        f"usage {odd} cpu": 1,
        f"binds_total {odd}": 2,
        f"victims_total {odd}": 1,
        f"holds_total {odd}": 0,
    }
    assert {name: found[name] for name in expected} == expected
    assert {name.split()[1] for name in await after(deleted(queues[1]))} == {"lent"}
    assert (await after(queues[1]))[f"binds_total {odd}"] == 0


async def test_a_share_that_is_rounded_up_is_logged_once(kafka, postgres, pool, topics):
    def asking(name, amount):
        return pod(name, resources={"requests": {"nvidia.com/gpu": amount}})

    async with Serve(kafka, postgres, pool) as serve:
        topics.send(asking("whole", 1), asking("half", "500m"), asking("quarter", "250m"))
        await topics.read(3)
    [line] = [each for each in serve.lines if "rounded up" in each]
    assert "default/half" in line
    assert "0.5 nvidia.com/gpu is rounded up to 1; to share devices, add" in line
