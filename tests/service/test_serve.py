"""`moorage serve` as an operator meets it."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
import time
from datetime import UTC, datetime

import confluent_kafka
import msgspec
import pytest
from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.producer import sender
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from confluent_kafka.admin import NewPartitions
from msgspec.structs import replace

from moorage.kafka.brokers import Brokers
from moorage.kafka.fetching import as_fetched
from moorage.kafka.publisher import open_publisher
from moorage.kafka.records import MAX_RECORD_BYTES, encode
from moorage.log.prune import prune
from moorage.log.rows import decompress
from moorage.log.store import open_log
from moorage.wire.decisions import MAX_CLAIMS_BYTES, AllocatedClaim, Bind, Unschedulable
from moorage.wire.fields import MAX_EVENT_BYTES
from moorage.wire.resource_claims import AllocatedDevice
from scripts.local_services import free_port
from tests.builders import at, deleted, large_node, node, pod, small_pod
from tests.service.audit import Audit
from tests.service.harness import Serve, Topics, eventually, execute, run_events

GATED = """
import asyncio, os
from moorage.kafka.publisher import Publisher
from moorage.server import loop
loop.MAX_BACKLOG_WORK, publish = 10, Publisher.publish
async def wait_first(self, decisions):
    while decisions and not os.path.exists({gate!r}):
        await asyncio.sleep(0.02)
    await publish(self, decisions)
Publisher.publish = wait_first
"""


async def metrics_show(serve, name, value):
    async def look():
        metrics = await serve.metrics()
        return metrics.get(name) == value and metrics

    return await eventually(look, f"{name} to be {value}")


async def test_health_metrics_and_a_handover(kafka, postgres, pool):
    topics = Topics(kafka, pool)  # serve creates them
    async with Serve(kafka, postgres, pool) as first:
        await first.leading()
        assert first.records[0]["http"].startswith("127.0.0.1:")
        assert await first.get("/healthz") == (200, "ok\n")
        assert await first.get("/readyz") == (200, "leader\n")
        topics.send(
            large_node("n1"), small_pod("a"), small_pod("b"), pod("big", cpu="100"), b"nonsense"
        )
        await metrics_show(first, "moorage_decisions_total:unschedulable", 1)
        metrics = await metrics_show(first, "moorage_decisions_total:rejected", 1)
        expected = {
            "moorage_leader": 1,
            "moorage_input_lag_records": 0,
            "moorage_publish_lag_decisions": 0,
            "moorage_decisions_total:bind": 2,
            "moorage_decisions_total:preempt": 0,
            "moorage_nodes": 1,
            "moorage_waiting_pods": 1,
            "moorage_oldest_reservation_seconds": 0,
            "moorage_open_sync_seconds": 0,
        }
        assert {name: metrics[name] for name in expected} == expected
        assert metrics["moorage_oldest_waiting_pod_seconds"] > 0
        assert metrics["moorage_cycle_seconds_count"] >= 1
        assert metrics["moorage_cache_reused_total"] > 0

        async with Serve(kafka, postgres, pool) as second:
            await second.standing_by()
            assert await second.get("/readyz") == (200, "standby\n")
            topics.send(large_node("n2"), {"type": "SYNC_BEGIN", "kinds": ["Service"]})
            warm = await metrics_show(second, "moorage_nodes", 2)
            assert warm["moorage_leader"] == 0

            first.signal(signal.SIGTERM)
            assert await first.exited() == 0
            await second.leading()
            assert (await second.metrics())["moorage_open_sync_seconds"] > 0
            urgent = pod("c", cpu="64", priority=9, nodeSelector={"kubernetes.io/hostname": "n1"})
            topics.send({"type": "SYNC_END"}, urgent)
            records = await topics.records(5)
            metrics = await metrics_show(second, "moorage_decisions_total:preempt", 1)
            assert metrics["moorage_oldest_reservation_seconds"] > 0

    assert [json.loads(record.value())["seq"] for record in records] == [1, 2, 3, 4, 5]
    assert records[-1].key() == b"default/c"
    assert dict(records[-1].headers()) == {"moorage-log": first.records[0]["log"].encode()}
    assert len(first.records) == len(first.lines), "every line is JSON"


async def test_it_is_not_ready_while_it_cannot_publish(kafka, postgres, pool):
    topics = Topics(kafka, pool)
    topics.create(topics.decisions, **{"max.message.bytes": "100"})
    async with Serve(kafka, postgres, pool) as serve:
        await serve.leading()
        topics.send(large_node("n1"), small_pod("a"))
        await eventually(lambda: "MessageSizeTooLarge" in serve.output, "the refusal")
        assert (await serve.get("/readyz"))[0] == 503
        assert (await serve.get("/healthz"))[0] == 200
    assert await topics.read(0) == []


async def test_input_waits_for_publishing_and_both_lags_show(
    kafka, postgres, pool, audit, tmp_path
):
    gate = tmp_path / "open"
    audit.send(large_node("n1"), *(small_pod(f"p{number}") for number in range(1500)))
    async with Serve(kafka, postgres, pool, prelude=GATED.format(gate=str(gate))) as serve:
        await serve.leading()

        async def stalled():
            metrics = await serve.metrics()
            return metrics.get("moorage_publish_lag_decisions") and metrics

        metrics = await eventually(stalled, "decisions that are not published")
        assert metrics["moorage_publish_lag_decisions"] == metrics["moorage_pods"]
        assert metrics["moorage_input_lag_records"] == 1500 - metrics["moorage_pods"] > 0
        assert (await serve.metrics())["moorage_pods"] == metrics["moorage_pods"]
        gate.touch()
        await audit.check()
        await metrics_show(serve, "moorage_input_lag_records", 0)


async def test_a_deadline_runs_a_cycle_with_no_input(kafka, postgres, pool, topics):
    async with Serve(kafka, postgres, pool):
        topics.send(large_node("n1"), small_pod("a"))
        await topics.read(1)
        topics.send({"type": "BIND_FAILED", "object": small_pod("a", nodeName="n1")})
        decisions = await topics.read(3)
    assert [each["type"] for each in decisions] == ["bind", "unschedulable", "bind"]


async def test_pools_do_not_touch_each_other(kafka, postgres, pool, topics, audit):
    other = f"{pool}-other"
    async with Serve(kafka, postgres, pool) as one, Serve(kafka, postgres, other) as two:
        await asyncio.gather(one.leading(), two.leading())
        with Audit(postgres, other, Topics(kafka, other)) as other_audit:
            audit.send(large_node("here"), small_pod("a"), small_pod("b"))
            other_audit.send(large_node("there"), small_pod("a"))
            await audit.check()
            await other_audit.check()
    assert [each["node"] for each in audit.decisions] == ["here", "here"]
    assert [each["node"] for each in other_audit.decisions] == ["there"]
    assert "try again" not in one.output + two.output


async def test_no_record_stalls_the_stream(kafka, postgres, pool, topics, audit):
    bad = [
        None,
        b"",
        b"\xff\xfe",
        b'{"kind": "Pod", "metadata": {"name": "\xff"}}',
        b"[" * 100_000,
        json.dumps(small_pod("nul\0")).encode(),
        json.dumps(pod("negative", cpu="-1")).encode(),
        json.dumps(pod("huge", cpu="1e999999999")).encode(),
        json.dumps(small_pod("x" * 500_000)).encode(),
    ]
    audit.send(large_node("n1"), *bad, small_pod("good"))
    async with Serve(kafka, postgres, pool) as serve:
        await serve.leading()
        await audit.check()
    *rejected, last = audit.decisions
    assert [each["source"] for each in rejected] == [f"{topics.events}:0:{n}" for n in range(1, 10)]
    assert last["pod"] == "default/good"
    assert "try again" not in serve.output


async def test_what_other_producers_write_is_read_or_passed(kafka, postgres, pool, monkeypatch):
    class NotUtf8(str):
        def encode(self, *_):
            return b"\xff"

    async def send_alone(value, timestamp=None, headers=()):
        async with Brokers(kafka).producer() as producer:
            batch = producer.create_batch()
            batch.append(timestamp=timestamp, key=None, value=value, headers=headers)
            await (await producer.send_batch(batch, topics.events, partition=0))

    builder = "aiokafka.producer.message_accumulator.DefaultRecordBatchBuilder"
    monkeypatch.setattr(builder, _DefaultRecordBatchBuilderPy)
    topics = Topics(kafka, pool)
    topics.create(topics.events, **{"max.message.bytes": str(2 * MAX_EVENT_BYTES)})
    topics.create(topics.decisions)
    topics.send(large_node("n1"))
    await send_alone(b"{}", headers=[(NotUtf8("?"), b"")])
    await send_alone(json.dumps(small_pod("long")).encode() + b" " * MAX_EVENT_BYTES)
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        topics.reconnect(**{"compression.type": codec})
        topics.send(small_pod(codec, labels={"worth-compressing": "a" * 1000}))
    await send_alone(json.dumps(small_pod("timeless")).encode(), timestamp=-1)
    async with Serve(kafka, postgres, pool):
        decisions = await topics.read(7)
    assert {each.get("pod") or each["source"] for each in decisions} == {
        *(f"default/{name}" for name in [*codecs, "timeless"]),
        *(f"{topics.events}:0:{offset}" for offset in (1, 2)),
    }


async def test_aborted_input_is_not_read(kafka, postgres, pool, topics):
    producer = confluent_kafka.Producer({"bootstrap.servers": kafka, "transactional.id": pool})
    producer.init_transactions()
    for name, end in ("aborted", producer.abort_transaction), ("kept", producer.commit_transaction):
        producer.begin_transaction()
        producer.produce(topics.events, json.dumps(small_pod(name)))
        producer.flush()
        end()
    async with Serve(kafka, postgres, pool):
        assert [each["pod"] for each in await topics.read(1)] == ["default/kept"]


async def test_partitions_added_later_are_read_and_sync_is_then_refused(
    kafka, postgres, pool, topics
):
    async with Serve(kafka, postgres, pool):
        topics.send(large_node("n1"), small_pod("a"))
        await topics.read(1)
        topics.admin.create_partitions([NewPartitions(topics.events, 2)])[topics.events].result()
        topics.reconnect()
        topics.send(small_pod("b"), {"type": "SYNC_BEGIN"}, partition=1)
        decisions = {each["type"]: each for each in (await topics.read(3))[1:]}
    assert decisions["bind"]["pod"] == "default/b"
    assert decisions["rejected"]["source"] == f"{topics.events}:1:1"
    assert "several partitions" in decisions["rejected"]["message"]


async def test_a_decision_too_large_to_publish_is_cut_and_marked(kafka, pool, topics):
    reasons = {f"untolerated taint {number:01000}": 1 for number in range(3000)}
    decisions = [
        Unschedulable(1, 1, "", "default/a", "", reasons, "0/3000 nodes are available"),
        *(Bind(seq, 1, "", f"default/p{seq}", "", "n1") for seq in range(2, 20_001)),
    ]
    async with open_publisher(Brokers(kafka), pool, "log") as publisher:
        await publisher.publish(decisions)
    large, *rest = await topics.records(20_000)
    assert len(large.value()) <= MAX_RECORD_BYTES
    assert len(json.loads(large.value())["reasons"]) == 375
    assert "moorage-truncated" in dict(large.headers())
    assert [record.offset() for record in rest] == list(range(1, 20_000))


async def test_a_bind_keeps_its_claims_and_devices_however_large(kafka, pool, topics):
    device = AllocatedDevice("r" * 400, "d" * 400, "p" * 400, "g" * 400)
    claims = [AllocatedClaim(f"c{n}", (device,) * 32) for n in range(9)]
    assert 0.9 * MAX_CLAIMS_BYTES < len(encode(claims)) <= MAX_CLAIMS_BYTES
    devices = {"\1" * 398 + f"{n:02}": list(range(256)) for n in range(16)}
    volumes = {"\1" * 397 + f"{n:03}": "\1" * 400 for n in range(128)}
    whole = Bind(1, 1, "", "default/a", "", "n1", devices=devices, claims=claims)
    async with open_publisher(Brokers(kafka), pool, "log") as publisher:
        await publisher.publish([whole, replace(whole, seq=2, volumes=volumes)])
    for record, is_cut in zip(await topics.records(2), (False, True), strict=True):
        read = msgspec.json.decode(record.value(), type=Bind)
        assert (read.devices, read.claims) == (devices, claims)
        assert ("moorage-truncated" in dict(record.headers())) == is_cut


def test_the_pause_that_the_publisher_shortens_is_still_read_by_aiokafka():
    handler = sender.AddPartitionsToTxnHandler.handle_response
    assert "BACKOFF_OVERRIDE" in handler.__code__.co_names


async def test_only_a_consumer_that_asks_gets_its_records_uncopied(kafka, topics):
    topics.send(b"value")
    partition, got = TopicPartition(topics.events, 0), []
    for options in ({}, {"value_deserializer": as_fetched}):
        async with Brokers(kafka).consumer(**options) as consumer:
            consumer.assign([partition])
            consumer.seek(partition, 0)
            record = await consumer.getone()
        got.append((isinstance(record, ConsumerRecord), record.value))
    assert got == [(True, b"value"), (False, b"value")]


async def test_secrets_in_a_pod_never_reach_the_database(kafka, postgres, pool, topics):
    container = {"name": "c", "env": [{"name": "K", "value": "hunter2"}], "args": ["hunter2"]}
    good = small_pod("good", containers=[container])
    good["metadata"]["annotations"] = {"vault.example/token": "hunter2"}
    refused = good | {"spec": good["spec"] | {"priority": "high", "nodeName": "n1"}}
    refused["metadata"] = good["metadata"] | {"name": "refused"}
    topics.send(large_node("n1"), good, refused, json.dumps(good).encode()[:-1])
    often = "import moorage.log.replica as replica; replica.SNAPSHOT_EVERY_WORK = 1"
    async with Serve(kafka, postgres, pool, prelude=often) as serve:
        decisions = await topics.read(3)
        async with open_log(postgres, pool) as log:
            snapshot = await eventually(lambda: log.snapshot(2**62), "a snapshot")
            stored = b"".join([decompress(row.body) async for row in log.rows()])
    stored += b"".join(snapshot.chunks())
    tables = await execute(postgres, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    for (table,) in tables:
        stored += str(await execute(postgres, f'SELECT t::text FROM "{table}" t')).encode()
    assert b"good" in stored
    assert "hunter2" not in f"{stored} {decisions} {serve.output}"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ({"db": "postgresql://me:hunter2@127.0.0.1:{closed}/x"}, "cannot use the database"),
        ({"db": "postgresql://me:hunter2/x@127.0.0.1:{closed}/x"}, "percent-encode"),
        ({"db": "postgresql://127.0.0.1:hunter2/x"}, "a port or an option"),
        ({"db": "{tmp}/no/such/folder.db"}, "unable to open database file"),
        ({"kafka": "127.0.0.1:{closed}"}, "cannot connect to Kafka at 127.0.0.1"),
        ({"http": "127.0.0.1:{taken}"}, "cannot listen on"),
    ],
)
async def test_what_cannot_be_reached_is_one_line(kafka, tmp_path, pool, flags, complaint):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        places = {"closed": free_port(), "taken": taken.getsockname()[1], "tmp": tmp_path}
        flags = {"kafka": kafka, "db": "{tmp}/log.db", "pool": pool} | flags
        env = {f"MOORAGE_{flag.upper()}": value.format(**places) for flag, value in flags.items()}
        done = subprocess.run(
            [sys.executable, "-m", "moorage", "serve"], env=env, capture_output=True, text=True
        )
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert complaint in line
    assert "hunter2" not in line


async def test_pruning_beside_a_leader(kafka, postgres, pool, audit):
    async with Serve(kafka, postgres, pool) as serve, open_log(postgres, pool, "create") as log:
        await serve.leading()
        for name in "ab":
            audit.send(node(name, cpu="1"), pod(name, cpu="1"))
            await audit.check()

        async def is_noted():
            return (await log.published()).seq == len(audit.decisions)

        await eventually(is_noted, "the note of what is published")
        assert (await prune(log, datetime.now(UTC))).dropped_cycles > 0
        audit.send(pod("c", cpu="1"))
        await audit.check()
    async with Serve(kafka, postgres, pool):
        audit.send(deleted(small_pod("b")))
        await audit.check()
    assert [each.get("node") for each in audit.decisions] == ["a", "b", None, "b"]


async def test_prune_from_the_command_line(tmp_path):
    now = {"time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "object": small_pod("new")}
    old = [at(n, small_pod(f"p{n}")) for n in range(3)]
    old = [event | {"time": event["time"].replace("2026", "2020")} for event in old]
    await run_events(tmp_path / "log.db", "default", [*old, now])

    def run(keep):
        command = [sys.executable, "-m", "moorage", "prune", "--db", "log.db", "--keep", keep]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert run("30d") == (0, "Dropped 2 cycles of pool default.\n")
    assert run("30") == (
        2,
        "moorage: --keep is '30'; write a number and s, m, h or d, such as 30d\n",
    )
