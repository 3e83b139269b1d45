import contextlib
import socket

import pytest

from moorage.client import Client, InvalidEvent, KafkaUnavailable, MoorageError, OutOfStep
from moorage.client.oversize import MAX_RECORD_BYTES
from tests.client.topics import sent
from tests.service.harness import Topics


def event(type, kind, metadata, beside=None, **fields):
    subject = {"kind": kind, "metadata": metadata, **fields}
    return {"type": type, **(beside or {}), "object": subject}


async def test_keyword_arguments_become_events(client, kafka, pool):
    taint = {"key": "gpu", "effect": "NoSchedule"}
    await client.add_node("n1", cpu=4, resources={"gpu": 2}, labels={"zone": "a"}, taints=[taint])
    await client.add_gang("ml/train", min_member=2)
    await client.submit_pod(
        "ml/job/0",
        uid="u1",
        memory="1Gi",
        priority=0,
        preemption_policy="Never",
        node_selector={"zone": "a"},
        gang="ml/train",
        node="n1",
        seq=3,
        spec={"tolerations": [{"key": "gpu"}], "hostname": "unread"},
    )
    await client.bind_failed("web", node="n1", seq=7, reason="disk full")
    await client.preempt_failed("web", uid="u2")
    await client.finish_pod("web", failed=True, reason="exit 1")
    await client.delete_pod("web", reason="tidied")
    await client.remove_gang("ml/train")
    await client.remove_node("n1")

    node = {"spec": {"taints": [taint]}, "status": {"allocatable": {"cpu": 4, "gpu": 2}}}
    gang, web = {"name": "train", "namespace": "ml"}, {"name": "web"}
    member = {"name": "job/0", "namespace": "ml", "uid": "u1"}
    member["labels"] = {"scheduling.x-k8s.io/pod-group": "train"}
    spec = {
        "nodeName": "n1",
        "resources": {"requests": {"memory": "1Gi"}},
        "priority": 0,
        "preemptionPolicy": "Never",
        "nodeSelector": {"zone": "a"},
        "tolerations": [{"key": "gpu"}],
    }
    failure = {"seq": 7, "reason": "disk full"}
    keys, events = zip(*await sent(kafka, pool), strict=True)
    assert events == (
        event("ADDED", "Node", {"name": "n1", "labels": {"zone": "a"}}, **node),
        event("ADDED", "PodGroup", gang, spec={"minMember": 2}),
        event("ADDED", "Pod", member, {"seq": 3}, spec=spec),
        event("BIND_FAILED", "Pod", web, failure, spec={"nodeName": "n1"}),
        event("PREEMPT_FAILED", "Pod", web | {"uid": "u2"}, spec={}),
        event("MODIFIED", "Pod", web, {"reason": "exit 1"}, spec={}, status={"phase": "Failed"}),
        event("DELETED", "Pod", web, {"reason": "tidied"}, spec={}),
        event("DELETED", "PodGroup", gang, spec={}),
        event("DELETED", "Node", {"name": "n1"}, spec={}, status={}),
    )
    assert keys[:4] == ("Node/n1", "PodGroup/ml/train", "Pod/ml/job/0", "Pod/default/web")


async def test_pool_resources_and_the_devices_of_a_running_pod(client, kafka, pool):
    await client.add_pool_resource("a.test/licence", capacity=10)
    await client.submit_pod("web", node="n1", devices={"gpu": [2, 3]})
    await client.remove_pool_resource("a.test/licence")
    licence, notes = {"name": "a.test/licence"}, {"moorage/devices": '{"gpu":[2,3]}'}
    assert [each for _, each in await sent(kafka, pool)] == [
        event("ADDED", "PoolResource", licence, spec={"capacity": 10}),
        event("ADDED", "Pod", {"name": "web", "annotations": notes}, spec={"nodeName": "n1"}),
        event("DELETED", "PoolResource", licence, spec={}),
    ]


async def test_queues_topologies_and_what_pods_and_gangs_ask_of_them(client, kafka, pool):
    amounts = {"guarantee": {"gpu": 4}, "limit": {"gpu": 8}}
    await client.add_queue("vision", parent="lab", weight=2, min_runtime=600, **amounts)
    await client.add_topology("dc", levels=["block", "rack"])
    await client.add_gang("train", min_member=2, queue="vision", preferred_topology="rack")
    await client.submit_pod("web", queue="vision", run_time="1h30m")
    await client.remove_topology("dc")
    await client.remove_queue("vision")

    queue = {"parent": "lab", "weight": 2, "minRuntime": "600s", **amounts}
    levels = [{"nodeLabel": "block"}, {"nodeLabel": "rack"}]
    gang = {"minMember": 2, "queue": "vision", "topology": {"preferred": "rack"}}
    web = {"labels": {"moorage/queue": "vision"}, "annotations": {"moorage/run-time": "1h30m"}}
    assert [each for _, each in await sent(kafka, pool)] == [
        event("ADDED", "Queue", {"name": "vision"}, spec=queue),
        event("ADDED", "Topology", {"name": "dc"}, spec={"levels": levels}),
        event("ADDED", "PodGroup", {"name": "train"}, spec=gang),
        event("ADDED", "Pod", {"name": "web", **web}, spec={}),
        event("DELETED", "Topology", {"name": "dc"}, spec={}),
        event("DELETED", "Queue", {"name": "vision"}, spec={}),
    ]


async def test_a_long_listing_keeps_its_order(client, kafka, pool):
    names = [f"n{number}" for number in range(4500)]
    async with client.sync(["Node"]) as sync_id:
        await client.send(*({"kind": "Node", "metadata": {"name": name}} for name in names))
    begin, *listed, end = await sent(kafka, pool)
    assert begin == (None, {"type": "SYNC_BEGIN", "kinds": ["Node"], "id": sync_id})
    assert [key for key, _ in listed] == [f"Node/{name}" for name in names]
    assert end == (None, {"type": "SYNC_END", "id": sync_id})


async def test_a_sync_is_aborted_after_any_error(client, kafka, pool):
    with pytest.raises(ConnectionError):
        async with client.sync():
            raise ConnectionError("the listing broke off")
    for mistake in ({"memory": "2GB"}, {"gang": "other/train"}):
        with pytest.raises(OutOfStep, match="sync again"):
            async with client.sync():
                with contextlib.suppress(InvalidEvent):
                    await client.submit_pod("web", **mistake)
    async with client.sync():
        pass
    events = [each for _, each in await sent(kafka, pool)]
    begins, closes = events[::2], events[1::2]
    assert [each["type"] for each in closes] == [*["SYNC_ABORT"] * 3, "SYNC_END"]
    assert [each["id"] for each in begins] == [each["id"] for each in closes]
    assert len({each["id"] for each in begins}) == 4


async def test_a_sync_that_would_be_rejected_raises_before_it_sends(kafka, pool):
    topics = Topics(kafka, pool)
    topics.create(topics.events, partitions=2)
    async with Client(kafka, pool=pool) as client:
        with pytest.raises(MoorageError, match="has 2 partitions"):
            async with client.sync():
                pytest.fail("the block ran")


async def test_nothing_is_sent_beside_an_invalid_event(client, kafka, pool):
    good = {"kind": "Node", "metadata": {"name": "n1"}}
    with pytest.raises(InvalidEvent, match=r"Node n1: status.capacity.memory: .* write 2G or 2Gi"):
        await client.send(good, good | {"status": {"capacity": {"memory": "2GB"}}})
    assert await sent(kafka, pool) == []


async def test_an_object_that_is_too_large_leaves_the_client_open(client, kafka, pool):
    def with_labels(name, size):
        labels = {f"{key:03}": "x" * (size // 500 - 9) for key in range(500)}
        return {"kind": "Node", "metadata": {"name": name, "labels": labels}}

    with pytest.raises(InvalidEvent, match=r"Node n1: metadata.labels: 1,200,0\d\d bytes"):
        await client.send(with_labels("n1", 1_200_000))
    async with client.sync():
        await client.send(with_labels("n2", 1_200_000), check=False)
        await client.send(with_labels("largest", MAX_RECORD_BYTES - 500))
    records = await sent(kafka, pool)
    assert [key for key, _ in records] == [None, "Node/n2", "Node/largest", None]
    assert records[-1][1]["type"] == "SYNC_END"


async def test_a_failed_send_closes_the_client_until_it_is_opened_again(kafka, pool):
    topics = Topics(kafka, pool)
    topics.create(topics.events, **{"max.message.bytes": "2000"})
    client = Client(kafka, pool=pool)
    async with client:
        with pytest.raises(KafkaUnavailable, match="MessageSizeTooLarge"):
            await client.add_node("n1", labels={"key": "x" * 4000})
        with pytest.raises(KafkaUnavailable, match="closed"):
            await client.add_node("n2")
    async with client:
        await client.add_node("n3")
    assert [key for key, _ in await sent(kafka, pool)] == ["Node/n3"]


async def test_no_broker_is_a_clear_error():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        hosts = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(KafkaUnavailable, match=f"cannot connect to Kafka at {hosts}"):
            async with Client(hosts):
                pass
