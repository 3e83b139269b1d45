"""Beside a real leader, on real Kafka and Postgres, and through a failover."""

import asyncio
import re
import signal
from datetime import UTC, datetime

from moorage.server.lateness import LATE_MS
from tests.builders import deleted, node, pod, small_pod
from tests.cli.commands import ROOT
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


async def test_the_time_in_kafka_while_the_service_was_down_is_told(kafka, postgres, pool):
    topics, cli = Topics(kafka, pool), Cli(postgres, pool)
    topics.create(topics.events)
    topics.create(topics.decisions)
    async with Serve(kafka, postgres, pool) as first:
        await first.leading()
        topics.send(node("a", "1"), pod("prompt"), pod("waits"))
        await topics.read(2)
    topics.send(deleted(pod("prompt")), pod("late", "0"))
    sent = datetime.now(UTC)
    await asyncio.sleep(LATE_MS / 1000)
    async with Serve(kafka, postgres, pool):
        await topics.read(4)

    async def in_kafka(name):
        causes = (await asyncio.to_thread(cli.one, "explain", name))["causes"]
        return [each["text"] for each in causes if each["type"] == "kafka"]

    manual = (ROOT / "docs" / "debugging.md").read_text(encoding="utf-8")
    [shown] = re.findall(r"^Its first event was produced.*", manual, re.MULTILINE)
    [told] = await in_kafka("late")
    figures = r"[0-9][-0-9:. dhms]*[0-9dhms]"
    assert re.sub(figures, "", told) == re.sub(figures, "", shown)
    assert (await in_kafka("waits"))[-1].startswith("That event was produced at")
    last = (await asyncio.to_thread(cli.json, "get", "events"))[-1]
    produced, taken = (datetime.fromisoformat(last[each]) for each in ("produced", "time"))
    assert produced <= sent < taken
