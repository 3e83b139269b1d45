"""Real `moorage serve` processes, and a view of their topics through a client that is not ours."""

import asyncio
import contextlib
import inspect
import json
import os
import signal
import sys
import time

import aiohttp
import confluent_kafka
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from moorage.log.database import Database
from moorage.server.offline import run_offline
from moorage.wire.events import parse_event

PATIENCE_S = 90


async def eventually(check, what, patience_s=PATIENCE_S, every_s=0.02):
    """The first true result of `check`. `what` may be a function, called on giving up."""
    give_up = time.monotonic() + patience_s
    while True:
        result = check()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        if time.monotonic() > give_up:
            raise AssertionError(f"gave up waiting for {what() if callable(what) else what}")
        await asyncio.sleep(every_s)


async def run_events(db, pool, events, **options):
    """Schedule events as `moorage run` does. Returns the cycles, as they were delivered."""
    delivered = []

    async def chunks():
        yield [(parse_event(event), f"event:{n}") for n, event in enumerate(events, 1)]

    async def sink(cycles):
        delivered.extend(cycles)

    await run_offline(chunks(), sink, db=str(db) if db else None, pool=pool, **options)
    return delivered


async def execute(db, statement, pool=None):
    """Run SQL as an operator would; it may name :pool."""
    database = Database(str(db))
    try:
        async with database.transaction() as connection:
            result = await connection.execute(text(statement), {"pool": pool})
            return result.all() if result.returns_rows else None
    finally:
        await database.close()


class Serve:
    """One `moorage serve` process. `prelude` is Python to run in it first, to plant a fault."""

    def __init__(self, kafka, db, pool, *arguments, env=None, prelude=""):
        self._command = [
            sys.executable,
            "-c",
            f"{prelude}\nfrom moorage.cli.app import main; main()",
            "serve",
            "--kafka",
            kafka,
            "--db",
            str(db),
            "--pool",
            pool,
            "--http",
            "127.0.0.1:0",
            *arguments,
        ]
        self._env = {**os.environ, **(env or {})}
        self.lines = []
        self.records = []

    async def start(self):
        self.process = await asyncio.create_subprocess_exec(
            *self._command, env=self._env, stderr=asyncio.subprocess.PIPE, limit=2**20
        )
        self._reading = asyncio.create_task(self._read())
        return self

    async def _read(self):
        async for line in self.process.stderr:
            self.lines.append(line.decode())
            if line.startswith(b"{"):
                self.records.append(json.loads(line))

    __aenter__ = start

    async def __aexit__(self, failure, *_):
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGKILL if failure else signal.SIGTERM)
        try:
            await self.exited()
        finally:
            self.signal(signal.SIGKILL)
            if failure:
                print(self.output)

    @property
    def output(self):
        return "".join(self.lines)

    @property
    def is_running(self):
        return self.process.returncode is None

    @property
    def role(self):
        """By its own last word: "leading", "standing by", or None."""
        for record in reversed(self.records):
            if record["message"] in ("leading", "standing by"):
                return record["message"]
            if record["message"].startswith(("will try again", "stopped")):
                break
        return None

    def signal(self, number):
        # send_signal would reap a process that has just ended, and asyncio then reports 255.
        if self.is_running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.process.pid, number)

    async def exited(self):
        """Its exit status."""
        await eventually(lambda: not self.is_running, lambda: f"an exit:\n{self.output}")
        await self._reading
        return self.process.returncode

    async def leading(self):
        await self._reaches("leading")

    async def standing_by(self):
        await self._reaches("standing by")

    async def _reaches(self, role):
        await eventually(
            lambda: self.role == role or self._reading.done(), lambda: f"{role}:\n{self.output}"
        )
        assert self.role == role, self.output

    @property
    def http(self):
        """Its host:port, or None until it listens."""
        return next((each["http"] for each in self.records if each["message"] == "started"), None)

    async def get(self, path):
        async with aiohttp.request("GET", f"http://{self.http}{path}") as response:
            return response.status, await response.text()

    async def metrics(self):
        """By name, or by name:type for those with that label."""
        _, page = await self.get("/metrics")
        return {
            ":".join(filter(None, [sample.name, sample.labels.get("type")])): sample.value
            for family in text_string_to_metric_families(page)
            for sample in family.samples
        }


class Topics:
    """A pool's topics, through librdkafka. `settings` are for each of its clients."""

    def __init__(self, kafka, pool, **settings):
        self.events = f"moorage.{pool}.events"
        self.decisions = f"moorage.{pool}.decisions"
        self._settings = {
            "bootstrap.servers": kafka,
            "log_level": 0,
            "reconnect.backoff.max.ms": 200,
            **settings,
        }
        self.admin = AdminClient(self._settings)
        self.reconnect()

    def reconnect(self, **settings):
        """A producer's sequence numbers do not outlive the topic."""
        self.producer = confluent_kafka.Producer(
            self._settings | {"enable.idempotence": True, "message.timeout.ms": 0} | settings
        )

    def create(self, topic, partitions=1, **config):
        created = self.admin.create_topics([NewTopic(topic, partitions, 1, config=config)])
        created[topic].result(PATIENCE_S)

    async def recreate(self, topic):
        self.admin.delete_topics([topic])[topic].result(PATIENCE_S)
        await eventually(lambda: topic not in self.admin.list_topics().topics, "a deletion")
        self.create(topic)
        self.reconnect()

    def expire(self, topic):
        """What retention would do in time."""
        end = TopicPartition(topic, 0, confluent_kafka.OFFSET_END)
        next(iter(self.admin.delete_records([end]).values())).result(PATIENCE_S)

    def send(self, *events, flush=True, **options):
        for event in events:
            value = json.dumps(event).encode() if isinstance(event, dict) else event
            self.producer.produce(self.events, value, **options)
        assert not (flush and self.producer.flush(PATIENCE_S))

    def consumer(self, isolation="read_committed", **settings):
        consumer = confluent_kafka.Consumer(
            self._settings
            | {
                "group.id": "unused",
                "enable.auto.commit": False,
                "isolation.level": isolation,
                "fetch.wait.max.ms": 50,
            }
            | settings
        )
        consumer.assign([TopicPartition(self.decisions, 0, confluent_kafka.OFFSET_BEGINNING)])
        return consumer

    async def records(self, count, isolation="read_committed"):
        """Everything in the decisions topic, once that is at least `count` records."""
        consumer = self.consumer(isolation, **{"enable.partition.eof": True})
        records, at_end = [], False

        def has_all():
            nonlocal at_end
            while messages := consumer.consume(10_000, 0.01):
                for message in messages:
                    error = message.error()
                    at_end = bool(error) and error.code() == error._PARTITION_EOF
                    if not error:
                        records.append(message)
            return at_end and len(records) >= count

        try:
            await eventually(has_all, lambda: f"{count} decisions; have {len(records)}")
        finally:
            consumer.close()
        return records

    async def read(self, count):
        return [json.loads(record.value()) for record in await self.records(count)]
