"""`moorage send` and `moorage watch`, checked with a Kafka client that is not ours."""

import json
import signal
import socket

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from tests.builders import node, pod, thing, workload
from tests.cli.commands import PATIENCE_S, as_lines, moorage, running


def sent(kafka, pool):
    consumer = Consumer({"bootstrap.servers": kafka, "group.id": pool, "enable.auto.commit": False})
    partition = TopicPartition(f"moorage.{pool}.events", 0, OFFSET_BEGINNING)
    try:
        _, count = consumer.get_watermark_offsets(partition, timeout=PATIENCE_S)
        consumer.assign([partition])
        return [
            (each.key(), json.loads(each.value())) for each in consumer.consume(count, PATIENCE_S)
        ]
    finally:
        consumer.close()


def test_send_keys_by_object_and_sends_only_what_is_read(kafka, pool):
    containers = [{"name": "c", "env": [{"name": "PASSWORD", "value": "hunter2"}]}]
    text = as_lines(
        node("n"),
        pod("a", containers=containers, resources={"requests": {"cpu": "1"}}),
        {"kind": "Secret", "stringData": {"password": "hunter2"}},
        pod("faulty", containers=containers, overhead={"memory": "2GB"}),
        workload("Job"),
    )
    result = moorage("send", "-", "--kafka", kafka, "--pool", pool, stdin=text + '{"hunter2\n')
    assert (result.returncode, result.stdout) == (1, "")
    assert "rejected: stdin:4: Pod default/faulty: spec.overhead.memory" in result.stderr
    assert "rejected: stdin:6: not valid JSON" in result.stderr
    records = sent(kafka, pool)
    keys = [b"Node/n", b"Pod/default/a", b"Pod/default/faulty", b"Pod/default/app-job-0"]
    assert [key for key, _ in records] == keys
    assert records[1][1]["object"]["spec"]["resources"] == {"requests": {"cpu": "1"}}
    assert "hunter2" not in str(records)


def test_send_reports_an_object_that_is_too_large_and_goes_on(kafka, pool):
    text = as_lines(
        thing("Service", "web", {str(key): "" for key in range(4500)}),
        pod("huge", labels={str(key): "x" * 4000 for key in range(300)}),
        node("n"),
    )
    result = moorage("send", "-", "--kafka", kafka, "--pool", pool, stdin=text)
    assert "rejected: stdin:2: Pod default/huge: metadata.labels: 1,2" in result.stderr
    assert (result.returncode, result.stderr.count("rejected:")) == (1, 1)
    keys = [key for key, _ in sent(kafka, pool)]
    assert keys == [b"Service/default/web", b"Pod/default/huge", b"Node/n"]


def test_an_unreadable_line_in_a_sync_reaches_the_service_as_unidentifiable(kafka, pool):
    text = '{"type": "SYNC_BEGIN"}\n{"kind": "Node", oops}\n{"type": "SYNC_END"}\n'
    moorage("send", "-", "--kafka", kafka, "--pool", pool, stdin=text)
    begin, unreadable, end = (value for _, value in sent(kafka, pool))
    assert (begin["type"], end["type"]) == ("SYNC_BEGIN", "SYNC_END")
    assert unreadable["object"] == {"kind": "Pod"}


def test_watch_shows_committed_decisions_from_the_start_and_follows(kafka, pool):
    assert moorage("send", "-", "--kafka", kafka, "--pool", pool).returncode == 0  # makes topics
    producer = Producer({"bootstrap.servers": kafka, "transactional.id": pool})
    producer.init_transactions(PATIENCE_S)

    def publish(value, end=producer.commit_transaction):
        producer.begin_transaction()
        producer.produce(f"moorage.{pool}.decisions", value)
        producer.flush(PATIENCE_S)
        end(PATIENCE_S)

    publish(b'{"type": "bind", "seq": 99}', end=producer.abort_transaction)
    publish(b'{"type": "bind", "seq": 1}')
    with running("watch", "--kafka", kafka, "--pool", pool, "-o", "json") as watch:
        assert watch.next_decision()["seq"] == 1
        publish(b"stray")
        publish(b'{"type": "novel", "seq": 2, "more": true}')
        assert watch.next_decision() == {"type": "novel", "seq": 2, "more": True}
        status, complaints = watch.end_with(signal.SIGINT)
    assert status == 130
    assert complaints.endswith("is no decision\n")
    assert complaints.count("\n") == 1


@pytest.mark.parametrize("command", [["send", "-"], ["watch"]], ids=["send", "watch"])
def test_an_unreachable_broker_is_one_line(command):
    with socket.socket() as closed:  # ours, and not listening
        closed.bind(("127.0.0.1", 0))
        result = moorage(*command, "--kafka", f"127.0.0.1:{closed.getsockname()[1]}")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert result.stderr.startswith("moorage: cannot connect to Kafka")
