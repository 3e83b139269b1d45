"""Two copies of the service under load, timed through each fault and audited after it.

A fault is an async context manager that takes the trial and the leading copy. It breaks something,
waits until Kafka and Postgres have leaders, and yields an `Outage`. The trial then times its
probes, which are pods sent along with the load. Only after that does the fault mend what it broke.
"""

import asyncio
import contextlib
import itertools
import random
import sys
import time
from dataclasses import dataclass, field

from scripts.proxy import Proxy
from tests.builders import deleted, gang, node, pod, small_pod
from tests.service.audit import Audit
from tests.service.harness import Serve, Topics, eventually

OFTEN_SNAPSHOT = "import moorage.log.replica as replica; replica.SNAPSHOT_EVERY_WORK = 300"
POOL = "faults"
# With its defaults librdkafka waits a minute for a frozen broker, and that is what we would time.
IMPATIENT = {
    "socket.timeout.ms": 1100,
    "socket.connection.setup.timeout.ms": 1000,
    "topic.metadata.refresh.interval.ms": 200,
    "retry.backoff.ms": 50,
    "retry.backoff.max.ms": 100,
}


@dataclass
class Outage:
    since: float = field(default_factory=time.monotonic)  # when the service could go on
    watch_s: float = 0  # how long to keep probing, for a fault that may take a while to bite
    note: str = ""


@dataclass
class Outcome:
    fault: str
    note: str
    resumed_s: float  # from `Outage.since` to a probe's decision, or a later probe's longer wait
    sending_s: float  # the part of that before Kafka had stored the probe
    messages: list[str]  # each copy's, from the fault on


def churn(rng):
    """Pods and gangs come and go on a cluster that is about full; now and then a record is bad."""
    yield from (node(f"n{number}", cpu="10") for number in range(10))
    live = []
    for number in itertools.count():
        cpu, priority = rng.choice(["250m", "1"]), rng.choice([0, 0, 5])
        if number % 40 == 0:
            group, *arrivals = gang(f"g{number}", 5, cpu, priority=priority)
            yield group
        else:
            arrivals = [pod(f"p{number}", cpu, priority=priority)]
        yield from arrivals
        live += arrivals
        while len(live) > 170:
            yield deleted(live.pop(rng.randrange(len(live))))
        if rng.random() < 0.01:
            yield b"{not json"


class Trial:
    """On one broker and one database that are ours to break."""

    def __init__(self, kafka, postgres, seed):
        self.kafka, self.postgres = kafka, postgres
        self.rng = random.Random(seed)
        self.events = churn(random.Random(seed))
        self.copies = []
        self._probes = (f"probe{number}" for number in itertools.count())

    @property
    def db(self):
        """The server that takes writes now."""
        return self.postgres.url

    async def run(self, faults, report=lambda outcome, audit: None):
        try:
            for _ in range(2):
                await self.add_copy()
            await self._whole()
            with Audit(self.db, POOL, Topics(self.kafka.hosts, POOL, **IMPATIENT)) as audit:
                await self._probe(audit, time.monotonic())
                for fault in faults:
                    report(await self._survive(fault, audit), audit)
                await audit.check_tables()
                return audit
        finally:
            for copy in self.copies:
                await copy.__aexit__(sys.exc_info()[0])

    async def add_copy(self):
        self.copies.append(await self._new_copy().start())

    def _new_copy(self):
        return Serve(self.kafka.hosts, self.postgres.url, POOL, prelude=OFTEN_SNAPSHOT)

    async def _whole(self):
        """The leader, once the other copy stands by."""

        async def role(copy):
            assert copy.is_running, copy.output
            return copy.http and (await copy.get("/readyz"))[1].strip()

        async def leader():
            roles = {await role(copy): copy for copy in self.copies}
            return roles.keys() == {"leader", "standby"} and roles["leader"]

        return await eventually(leader, "a leader and a standby", every_s=0.1)

    async def _survive(self, fault, audit):
        leader = await self._whole()
        marks = {copy: len(copy.lines) for copy in self.copies}
        load = asyncio.create_task(self._load(audit))
        try:
            await asyncio.sleep(self.rng.uniform(0.05, 0.4))
            async with fault(self, leader) as outage:
                slowest = await self._probe(audit, outage.since)
                while time.monotonic() < outage.since + outage.watch_s:
                    await asyncio.sleep(0.1)
                    slowest = max(slowest, await self._probe(audit, time.monotonic()))
            await asyncio.sleep(0.1)
        except Exception as error:
            error.add_note(f"in the fault {fault.__name__}")
            raise
        finally:
            load.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await load
        audit.db = self.db
        await audit.check()
        for copy in self.copies:
            assert copy.is_running, copy.output
        messages = [
            f"{'leader ' if copy is leader else 'standby'} {line.rstrip()}"
            for copy, mark in marks.items()
            for line in copy.lines[mark:]
        ]
        return Outcome(fault.__name__, outage.note, *slowest, messages)

    async def _probe(self, audit, since):
        """Seconds from `since` until a new pod is decided, and until Kafka had stored it."""
        name = next(self._probes)
        stored = []
        audit.send(
            small_pod(name), flush=False, on_delivery=lambda *_: stored.append(time.monotonic())
        )
        await audit.decision_on(name)
        decided = time.monotonic()
        audit.send(deleted(small_pod(name)), flush=False)
        return decided - since, min(stored, default=decided) - since

    async def _load(self, audit):
        """Hard at first, so that the fault finds commits and transactions under way."""
        for burst in itertools.count():
            audit.send(*itertools.islice(self.events, 4), flush=False)
            await asyncio.sleep(0.005 if burst < 80 else 0.1)


class ReplicatedTrial(Trial):
    """On a `KafkaCluster` and a `PostgresPair`. Only the copies reach them through proxies."""

    def __init__(self, kafka, postgres, seed):
        super().__init__(kafka, postgres, seed)
        self.db_proxies = {}  # by copy: one for each server

    @property
    def db(self):
        return self.postgres.primary.url

    async def run(self, *arguments):
        with contextlib.ExitStack() as self._proxies:
            return await super().run(*arguments)

    def _new_copy(self):
        proxies = [self._proxies.enter_context(Proxy(each.port)) for each in self.postgres.servers]
        db = self.postgres.url_of(proxy.port for proxy in proxies)
        copy = Serve(self.kafka.proxied_hosts, db, POOL, prelude=OFTEN_SNAPSHOT)
        self.db_proxies[copy] = proxies
        return copy
