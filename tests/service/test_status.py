"""`moorage status` beside a real service, and when Kafka or the leader is gone."""

import asyncio
import re
import signal
import socket

import pytest

from moorage.kafka import lag
from scripts.local_services import free_port
from tests.builders import large_node, pod, small_pod
from tests.cli.commands import ROOT
from tests.replay.logs import Cli
from tests.service.harness import PATIENCE_S, Serve, Topics, eventually, run_events

PROMPT = """
from moorage.projections import tables
from moorage.server import term
tables.FOLLOW_EVERY_S = term.NOTE_PUBLISHED_EVERY_S = 0.1
"""


def kinds(found):
    return [each["kind"] for each in found["problems"]]


def send_in_transaction(topics, *events):
    topics.producer.begin_transaction()
    topics.send(*events)


def shape(text):
    """Without what differs from run to run."""
    text = re.sub(r"\S+:\d+:[0-9a-f]{8}|(?<=^Pool {11})\S+", "NAME", text)
    return re.sub(r"(\d[\d,]*[dhms]\b ?)+|\d+ (bytes|kB)|\d+", "0", text)


async def test_a_pool_from_its_leader_to_the_loss_of_its_topic(kafka, postgres, pool, topics):
    cli = Cli(postgres, pool)

    async def status():
        return await asyncio.to_thread(cli.one, "status", "--kafka", kafka)

    async def is_at_rest():
        found = await status()
        lags = found["unread"]["events"], found["unpublished"], found["tablesBehind"]["cycles"]
        return found["seq"] == 2 and lags == (0, {"decisions": 0, "cycles": 0, "since": None}, 0)

    async with Serve(kafka, postgres, pool, prelude=PROMPT) as serve:
        await serve.leading()
        topics.send(large_node("n1"), small_pod("a"), pod("big", cpu="100"))
        await eventually(is_at_rest, "no lag", every_s=0.3)
        found = await status()
        assert found["leader"]["live"]
        assert found["leader"]["holder"].split(":")[1] == str(serve.process.pid)
        assert (found["problems"], found["backlog"]["oldest"]) == ([], "default/big")
        serve.signal(signal.SIGKILL)
    await asyncio.to_thread(cli.sql, "UPDATE pools SET lease_until_ms = 1 WHERE pool = :pool")

    # Markers and aborted records take up offsets, and are no input.
    topics.reconnect(**{"transactional.id": pool, "message.timeout.ms": 60_000})
    topics.producer.init_transactions(PATIENCE_S)
    send_in_transaction(topics, small_pod("aborted"))
    topics.producer.abort_transaction(PATIENCE_S)
    send_in_transaction(topics, small_pod("open"))
    found = await status()
    assert found["unread"] == {"events": 0, "exact": True, "since": None, "uncommitted": 1}
    assert kinds(found) == ["no-leader"]

    topics.send(small_pod("old"), timestamp=1_700_000_000_000)
    topics.producer.commit_transaction(PATIENCE_S)

    async def is_committed():
        return (found := await status())["unread"]["uncommitted"] == 0 and found

    found = await eventually(is_committed, "the transaction's end")
    assert (found["unread"]["events"], found["unread"]["since"]) == (2, "2023-11-14T22:13:20Z")

    page = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
    [shown] = re.findall(r"```text\n(Pool .*?)…\n```", page, re.DOTALL)
    printed = (await asyncio.to_thread(cli, "status", "--kafka", kafka)).stdout
    assert shape(printed).startswith(shape(shown))

    await topics.recreate(topics.decisions)
    assert "is shorter than what was published" in (await status())["problems"][0]["message"]

    topics.expire(topics.events)
    found = await status()
    assert (kinds(found), found["unread"]) == (["topics", "no-leader"], None)
    token = re.search(r"--accept expired-input-\w+", found["problems"][0]["message"])[0]
    async with Serve(kafka, postgres, pool) as serve:
        assert await serve.exited() == 2
        assert token in serve.lines[-1]

    await topics.recreate(topics.events)
    assert "is not the topic that this log was read" in (await status())["problems"][0]["message"]
    topics.admin.delete_topics([topics.events])[topics.events].result(PATIENCE_S)
    await eventually(lambda: topics.events not in topics.admin.list_topics().topics, "a deletion")
    assert f"no topic {topics.events}" in (await status())["problems"][0]["message"]
    assert topics.events not in topics.admin.list_topics().topics


def test_a_pool_that_was_never_served_gets_no_topics(kafka, pool, tmp_path):
    cli, topics = Cli(tmp_path / "log.db", pool), Topics(kafka, pool)
    cli.run(large_node("n1"))
    found = cli.one("status", "--kafka", kafka)
    assert (found["unread"]["events"], found["problems"]) == (0, [])
    assert not {topics.events, topics.decisions} & set(topics.admin.list_topics().topics)


def test_a_backlog_too_long_to_count_is_told_by_its_offsets(
    kafka, pool, topics, tmp_path, monkeypatch
):
    cli = Cli(tmp_path / "log.db", pool)
    cli.run(large_node("n1"))
    topics.send(*(small_pod(f"p{n}") for n in range(30)))
    monkeypatch.setattr(lag, "COUNT_FOR_S", 0)
    found = cli.one("status", "--kafka", kafka)
    assert (found["unread"]["events"], found["unread"]["exact"]) == (30, False)
    assert kinds(found) == ["no-leader"]


@pytest.mark.parametrize("is_frozen", [False, True], ids=["down", "frozen"])
def test_without_kafka_the_rest_is_shown(tmp_path, monkeypatch, is_frozen):
    monkeypatch.setattr(lag, "ANSWER_WITHIN_S", 0.3)
    asyncio.run(run_events(tmp_path / "log.db", "default", [large_node("n1")]))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1] if is_frozen else free_port()
        result = Cli(tmp_path / "log.db")(
            "status", status=2, env={"MOORAGE_KAFKA": f"127.0.0.1:{port}"}
        )
    assert re.search(r"^PROBLEM +cannot connect to Kafka at 127", result.stdout, re.MULTILINE)
    assert "1 node, 0 pods" in result.stdout
    assert result.stderr.count("\n") == 1
