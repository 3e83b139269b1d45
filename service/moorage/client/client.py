"""The client itself."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, Unpack

from aiokafka import AIOKafkaProducer

from moorage.batching import batched
from moorage.client.decisions import OutOfStep, follow
from moorage.client.records import Record, to_record
from moorage.client.shapes import (
    GangKeywords,
    NodeKeywords,
    PodKeywords,
    QueueKeywords,
    bind_failure,
    gang_object,
    named,
    node_object,
    on_node,
    pod_object,
    pool_resource_object,
    preempt_failure,
    queue_object,
    topology_object,
    with_devices,
    with_uid,
)
from moorage.client.syncs import bracket
from moorage.kafka.brokers import Brokers, KafkaUnavailable
from moorage.kafka.topics import ensure_topics, events_topic
from moorage.wire.decisions import Decision
from moorage.wire.errors import MoorageError
from moorage.wire.quantity import Quantity

_RECORDS_PER_DEADLINE = 2000


class Client:
    """One pool's topics, as an orchestrator uses them. Open it with `async with`.

    A pod or a gang is named `namespace/name`, or by a bare name in `default`. Each method returns
    once Kafka has the event, and raises `InvalidEvent` or `KafkaUnavailable` otherwise.
    """

    def __init__(self, kafka: str, *, pool: str = "default") -> None:
        self._brokers = Brokers(kafka)
        self._pool = pool
        self._topic = events_topic(pool)
        self._producer: AIOKafkaProducer | None = None
        self._opened = contextlib.AsyncExitStack()
        self._failed_sends = 0

    async def __aenter__(self) -> Self:
        await ensure_topics(self._brokers, self._pool)
        self._producer = await self._opened.enter_async_context(self._brokers.producer())
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._close()

    async def add_node(
        self,
        name: str,
        *,
        unschedulable: bool = False,
        uid: str = "",
        **keywords: Unpack[NodeKeywords],
    ) -> None:
        """Add a node, or replace all that is known of it."""
        with self._counting_failure():
            subject = node_object(name, keywords, unschedulable=unschedulable)
        await self.send(with_uid(subject, uid))

    async def remove_node(self, name: str, *, uid: str = "") -> None:
        """Its pods are not rescheduled: delete them, and submit those that should run again."""
        await self.send({"type": "DELETED", "object": named("Node", name, uid)})

    async def add_queue(self, name: str, **keywords: Unpack[QueueKeywords]) -> None:
        """Add a queue, or replace all that is known of it."""
        with self._counting_failure():
            subject = queue_object(name, keywords)
        await self.send(subject)

    async def remove_queue(self, name: str) -> None:
        """Its running pods go on outside any queue, and its waiting ones wait for its return."""
        await self.send({"type": "DELETED", "object": named("Queue", name)})

    async def add_topology(self, name: str, *, levels: Sequence[str]) -> None:
        """`levels` are the keys of node labels, the widest first."""
        with self._counting_failure():
            subject = topology_object(name, levels)
        await self.send(subject)

    async def remove_topology(self, name: str) -> None:
        await self.send({"type": "DELETED", "object": named("Topology", name)})

    async def add_pool_resource(self, name: str, *, capacity: Quantity) -> None:
        """Count something that no node has, such as a licence, or change its capacity."""
        with self._counting_failure():
            subject = pool_resource_object(name, capacity)
        await self.send(subject)

    async def remove_pool_resource(self, name: str) -> None:
        await self.send({"type": "DELETED", "object": named("PoolResource", name)})

    async def add_gang(
        self, gang: str, *, min_member: int, **keywords: Unpack[GangKeywords]
    ) -> None:
        """None of the pods submitted with this `gang` is bound until `min_member` can be."""
        with self._counting_failure():
            subject = gang_object(gang, min_member, keywords)
        await self.send(subject)

    async def remove_gang(self, gang: str) -> None:
        await self.send({"type": "DELETED", "object": named("PodGroup", gang)})

    async def submit_pod(
        self,
        pod: str,
        *,
        gang: str | None = None,
        node: str | None = None,
        devices: Mapping[str, Sequence[int]] | None = None,
        uid: str = "",
        seq: int = 0,
        **keywords: Unpack[PodKeywords],
    ) -> None:
        """Add a pod, or replace all that is known of it.

        `node` says where it already runs, `devices` on which devices, and `seq` which bind put it
        there. With `node` and no amounts, nothing else of a known pod changes.
        """
        with self._counting_failure():
            subject = with_devices(with_uid(pod_object(pod, keywords, gang=gang), uid), devices)
        placed = subject if node is None else on_node(subject, node)
        await self.send({"type": "ADDED", "seq": seq, "object": placed})

    async def finish_pod(
        self, pod: str, *, failed: bool = False, reason: str = "", uid: str = ""
    ) -> None:
        """Free the pod's room for good. It stays known, as finished, until it is deleted."""
        subject = named("Pod", pod, uid) | {
            "status": {"phase": "Failed" if failed else "Succeeded"}
        }
        await self.send({"type": "MODIFIED", "reason": reason, "object": subject})

    async def delete_pod(self, pod: str, *, reason: str = "", uid: str = "") -> None:
        """Free the pod's room and forget it. Its `uid` cannot be used again."""
        await self.send({"type": "DELETED", "reason": reason, "object": named("Pod", pod, uid)})

    async def bind_failed(
        self, pod: str, *, node: str, reason: str = "", uid: str = "", seq: int = 0
    ) -> None:
        """The pod could not start on the node. Give the bind's `seq`, in case another followed."""
        await self.send(bind_failure(pod, uid, node, reason, seq))

    async def preempt_failed(self, victim: str, *, reason: str = "", uid: str = "") -> None:
        """This victim will not be stopped."""
        await self.send(preempt_failure(victim, uid, reason))

    async def send(self, *events: Mapping[str, Any] | bytes, check: bool = True) -> None:
        """Send Kubernetes-shaped objects or events, less the fields and kinds that are not read.

        If one is invalid, none is sent. With `check=False` it goes too, for Moorage to reject:
        then it counts as listed in a sync, and a running pod holds its room.
        """
        with self._counting_failure():
            records = [record for each in events if (record := to_record(each, check=check))]
            for batch in batched(records, _RECORDS_PER_DEADLINE):
                await self._produce(batch)

    @contextlib.asynccontextmanager
    async def sync(self, kinds: Iterable[str] = ()) -> AsyncIterator[str]:
        """Send every object (of these kinds) inside the block; Moorage deletes the others.

        It yields the sync's id. After an error the sync is aborted, and nothing is deleted.
        """
        partitions = (await ensure_topics(self._brokers, self._pool)).event_partitions
        if partitions > 1:
            raise MoorageError(
                f"{self._topic} has {partitions} partitions, and a sync needs an order between "
                "objects; use a pool whose events topic has one"
            )
        async with bracket(self.send, kinds) as sync_id:
            failed_before = self._failed_sends
            yield sync_id
            if self._failed_sends != failed_before:
                raise OutOfStep("an event in this sync was not sent, so it was aborted; sync again")

    def decisions(
        self, start: int | None = None
    ) -> contextlib.AbstractAsyncContextManager[AsyncIterator[Decision]]:
        """Committed decisions in order, from the `seq` given or from when the block is entered.

        The iterator never ends. It skips types and fields that this release does not know, and
        raises `OutOfStep` rather than miss a decision.
        """
        if start is not None and start < 1:
            raise ValueError(f"start is {start}; give a seq, which counts from 1, or None for now")
        return follow(self._brokers, self._pool, start)

    @contextlib.contextmanager
    def _counting_failure(self) -> Iterator[None]:
        """A sync must know of an object that was left out, even if the caller catches the error."""
        try:
            yield
        except BaseException:
            self._failed_sends += 1
            raise

    async def _produce(self, records: Sequence[Record]) -> None:
        producer = self._producer
        if producer is None:
            raise KafkaUnavailable("the client is closed; open it with `async with`, and sync")
        try:
            async with self._brokers.deadline("send to"):
                stored = [await producer.send(self._topic, value, key) for key, value in records]
                await asyncio.gather(*stored)
        except KafkaUnavailable:
            # Left alone it would go on retrying, and deliver stale events after newer ones.
            await self._close()
            raise

    async def _close(self) -> None:
        self._producer = None
        await self._opened.aclose()
