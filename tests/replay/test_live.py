"""Beside a real leader, on real Kafka and Postgres, and through a failover."""

import asyncio
import signal

from tests.builders import deleted, node, pod, small_pod
from tests.replay.logs import BIN_PACKING, Cli
from tests.service.harness import Serve, Topics, eventually, execute


async def test_questions_and_tables_beside_a_leader_and_after_a_failover(kafka, postgres, pool):
    topics, cli = Topics(kafka, pool), Cli(postgres, pool)
    topics.create(topics.events)
    topics.create(topics.decisions)

    async def tables_show(wanted):
        async def is_so():
            query = "SELECT pod, node FROM pods WHERE pool = :pool"
            return dict(await execute(postgres, query, pool)) == wanted

        await eventually(is_so, f"the tables to show {wanted}", every_s=0.2)

    async with Serve(kafka, postgres, pool) as first:
        topics.send(node("a", "4"), node("b", "4"), pod("p", "1"), pod("q", "1"))
        await first.leading()
        async with Serve(kafka, postgres, pool, "--config", str(BIN_PACKING)) as second:
            await tables_show({"default/p": "a", "default/q": "b"})
            await second.standing_by()

            async def keep_sending():
                for number in range(20):
                    topics.send(pod(f"brief-{number}", "9"), deleted(small_pod(f"brief-{number}")))
                    await asyncio.sleep(0.02)

            sending = asyncio.create_task(keep_sending())
            assert (await asyncio.to_thread(cli.one, "explain", "q"))["pod"]["node"] == "b"
            assert (await asyncio.to_thread(cli.one, "replay"))["equalDecisions"] >= 2
            await sending
            assert first.role == "leading"

            first.signal(signal.SIGKILL)
            topics.send(deleted(small_pod("p")), pod("r", "1"))
            await tables_show({"default/q": "b", "default/r": "b"})  # packed, by the new leader

            await execute(postgres, "UPDATE pods SET node = 'wrong' WHERE pool = :pool", pool)
            assert "catching up" in (await asyncio.to_thread(cli, "tables", "--rebuild")).stdout
            await tables_show({"default/q": "b", "default/r": "b"})

            listed = await asyncio.to_thread(cli.json, "get", "decisions")
            assert listed == await topics.read(len(listed))
            assert (await asyncio.to_thread(cli.one, "replay"))["equalDecisions"] == len(listed)
            epochs = "SELECT DISTINCT epoch FROM cycles WHERE pool = :pool"
            assert len(await execute(postgres, epochs, pool)) >= 2
