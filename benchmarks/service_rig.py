"""What the benchmarks of the service share: real servers, a cluster, and a count of decisions."""

import argparse
import asyncio
import contextlib
import json
import time
import uuid
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import NamedTuple

import asyncpg

from scripts.local_services import Kafka, Postgres
from tests.builders import HOST, ZONE, deleted, thing
from tests.service.harness import Serve, Topics

NODES = 5000
POOL = "benchmark"
# As in Kafka's own start script. The tests' serial collector pauses for twice as long.
PRODUCTION_JAVA = ["-Xms1G", "-Xmx1G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"]
HERE = Path(__file__).resolve().parent.parent


def node(number: int, **labels: str) -> bytes:
    room = {"cpu": "4", "memory": "32Gi", "pods": "110"}
    labels |= {HOST: f"n{number}", ZONE: f"z{number % 3}"}
    status = {"capacity": room, "allocatable": room}
    return json.dumps(thing("Node", f"n{number}", labels, status=status)).encode()


def pod(name: str, app: str = "web", cpu: str = "100m", **spec: object) -> bytes:
    requests = {"cpu": cpu, "memory": "500Mi"}
    resources = {"requests": requests, "limits": requests}
    spec["containers"] = [{"name": "main", "image": "app:1", "resources": resources}]
    uid = str(uuid.uuid5(uuid.NAMESPACE_OID, name))
    metadata = {"name": name, "namespace": "default", "uid": uid, "labels": {"app": app}}
    return json.dumps(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    ).encode()


def deletion(kind: str, name: str) -> bytes:
    return json.dumps(deleted(thing(kind, name))).encode()


class Usage(NamedTuple):
    cpu_s: float
    resident_mb: float


async def usage(serve: Serve) -> Usage:
    metrics = await serve.metrics()
    resident_mb = metrics["process_resident_memory_bytes"] / 1e6
    return Usage(metrics["process_cpu_seconds_total"], resident_mb)


def checkout(path: str) -> Path:
    """The type of an `--against` option. Without the check, the installed code would be run."""
    if not Path(path, "service/moorage").is_dir():
        raise argparse.ArgumentTypeError(f"{path} has no service/moorage; name a checkout")
    return Path(path).resolve()


class Rig:
    def __init__(self, kafka: str, db: str, pool: str = POOL, code: Path = HERE) -> None:
        self.kafka, self.db, self.pool, self.code = kafka, db, pool, code
        self.topics = Topics(kafka, pool)
        self.topics.create(self.topics.events)
        self.topics.create(self.topics.decisions)
        self.consumer = self.topics.consumer(**{"fetch.queue.backoff.ms": 1})

    def serve(self, **options: str) -> Serve:
        env = {"PYTHONPATH": str(self.code / "service")}
        return Serve(self.kafka, self.db, self.pool, env=env, **options)

    @contextlib.asynccontextmanager
    async def apart(self, code: Path) -> AsyncIterator["Rig"]:
        """A new pool in a new database on the same servers, to be served by that checkout."""
        name = f"run{uuid.uuid4().hex[:8]}"
        connection = await asyncpg.connect(self.db)
        await connection.execute(f"CREATE DATABASE {name}")
        other = Rig(self.kafka, f"{self.db.rpartition('/')[0]}/{name}", name, code)
        try:
            yield other
        finally:
            other.consumer.close()
            # Vacuuming it would take time from the next run.
            await connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
            await connection.close()

    async def schedule(self, events: Iterable[bytes], decisions: int) -> float:
        """Seconds from producing the first event to consuming the last of that many binds."""
        return await asyncio.to_thread(self._schedule, events, decisions)

    def produce(self, events: Iterable[bytes]) -> None:
        for event in events:
            while True:
                try:
                    self.topics.producer.produce(self.topics.events, event)
                    break
                except BufferError:
                    self.topics.producer.poll(0.05)

    def _schedule(self, events: Iterable[bytes], decisions: int) -> float:
        started = time.perf_counter()
        self.produce(events)
        while decisions > 0:
            if time.perf_counter() - started > 600:
                raise TimeoutError(f"{decisions} decisions have not come")
            for message in self.consumer.consume(min(decisions, 10_000), 0.05):
                if message.error() or not message.value().startswith(b'{"type":"bind"'):
                    raise RuntimeError(f"expected a bind: {message.error() or message.value()}")
                decisions -= 1
        elapsed = time.perf_counter() - started
        self.topics.producer.poll(0)
        return elapsed

    async def fill(self, pods: int, apps: int = 1) -> None:
        """5,000 nodes, and that many pods scheduled on them."""
        await self.schedule(map(node, range(NODES)), 0)
        await self.schedule((pod(f"old{n}", f"app{n % apps}") for n in range(pods)), pods)


@contextlib.asynccontextmanager
async def rig(full_jit: bool = False) -> AsyncIterator[Rig]:
    """With `full_jit` the broker runs as in production: quicker, once it has warmed up."""
    kafka = Kafka()
    if full_jit:
        kafka.java_options = PRODUCTION_JAVA
    with kafka, Postgres() as postgres:
        started = Rig(kafka.hosts, postgres.url)
        try:
            yield started
        finally:
            started.consumer.close()
