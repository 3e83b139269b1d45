"""The runner against `moorage serve`, as that fails."""

import asyncio
import signal

from moorage.client import Client, Runner
from tests.service.harness import Serve, eventually

SHORT_SYNCS = "from moorage.core.state import sync; sync.LIMIT_US = 1_000_000"


async def test_work_goes_on_while_the_service_is_dead(kafka, postgres, pool):
    outcomes, stopped = {}, []

    async def start(attempt):
        assert attempt.job not in outcomes
        outcomes[attempt.job] = asyncio.get_running_loop().create_future()
        return outcomes[attempt.job]

    async def stop(attempt):
        stopped.append(attempt)

    async with Runner(kafka, pool=pool, start=start, stop=stop) as runner:
        runner.add_node("n1", cpu=2)
        short, long, later = (runner.submit(name, cpu=1) for name in ("short", "long", "later"))
        async with Serve(kafka, postgres, pool) as first:
            await eventually(lambda: len(outcomes) == 2, "two starts")
            first.signal(signal.SIGKILL)
        outcomes["short"].set_result(1)
        assert await short == 1
        async with Serve(kafka, postgres, pool):
            await eventually(lambda: "later" in outcomes, "the last start")
        outcomes["long"].set_result(2)
        outcomes["later"].set_result(3)
    assert (await long, await later, stopped) == (2, 3, [])


async def test_an_abandoned_sync_is_aborted_with_no_further_event(kafka, postgres, pool):
    async with (
        Serve(kafka, postgres, pool, prelude=SHORT_SYNCS) as serve,
        Client(kafka, pool=pool) as client,
        client.decisions() as decisions,
    ):
        await client.send({"type": "SYNC_BEGIN", "id": "abandoned"})
        await client.add_node("n1", cpu=1)
        await client.submit_pod("job", cpu=1)
        assert (await asyncio.wait_for(anext(decisions), 90)).node == "n1"

        async def is_counted():
            return (await serve.metrics())["moorage_aborted_syncs_total"] == 1

        await eventually(is_counted, "the metric")
