"""Seeded faults under load, with an audit after each. For a long run:

python -m tests.service.faults COUNT [SEED]
"""

import asyncio
import collections
import contextlib
import itertools
import random
import signal
import sys

from scripts.local_services import Kafka, Postgres
from tests.service.audit import Audit
from tests.service.harness import Serve, Topics, deleted, eventually, gang, node, pod

FAULTS = {"kill": 40, "pause": 20, "terminate": 10, "database": 20, "broker": 10}  # weights
OFTEN_SNAPSHOT = "import moorage.server.loop as loop; loop.SNAPSHOT_EVERY_WORK = 300"
POOL = "faults"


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
    """Two copies of the service on a broker and a database that are ours to crash."""

    def __init__(self, kafka, postgres, seed):
        self.kafka, self.postgres = kafka, postgres
        self.rng = random.Random(seed)
        self.events = churn(random.Random(seed))
        self.copies = []

    async def run(self, faults, report=lambda fault, audit: None):
        try:
            for _ in range(2):
                await self._add_copy()
            await self._leader()
            with Audit(self.postgres.url, POOL, Topics(self.kafka.hosts, POOL)) as audit:
                for fault in faults:
                    await self._survive(fault, audit)
                    report(fault, audit)
                await audit.check_tables()
                return audit
        finally:
            for copy in self.copies:
                await copy.__aexit__(sys.exc_info()[0])

    async def _survive(self, fault, audit):
        # An unreachable server is fatal at the start, so each copy must be past that.
        await eventually(lambda: all(copy.records for copy in self.copies), "both copies")
        leader = await self._leader()
        load = asyncio.create_task(self._load(audit))
        try:
            await asyncio.sleep(self.rng.uniform(0.05, 0.4))
            await getattr(self, fault)(leader)
            await asyncio.sleep(0.1)
        finally:
            load.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await load
        await audit.check()
        for copy in self.copies:
            assert copy.is_running, copy.output

    async def _load(self, audit):
        """Hard at first, so that the fault finds commits and transactions under way."""
        for burst in itertools.count():
            audit.send(*itertools.islice(self.events, 4), flush=False)
            await asyncio.sleep(0.005 if burst < 80 else 0.1)

    async def _add_copy(self):
        copy = Serve(self.kafka.hosts, self.postgres.url, POOL, prelude=OFTEN_SNAPSHOT)
        self.copies.append(await copy.start())

    async def _leader(self, other_than=None):
        def find():
            leaders = [c for c in self.copies if c.role == "leading" and c is not other_than]
            return len(leaders) == 1 and leaders[0]

        return await eventually(find, "a leader")

    async def _replace(self, leader, number, status):
        leader.signal(number)
        assert await leader.exited() == status, leader.output
        self.copies.remove(leader)
        await self._add_copy()

    async def kill(self, leader):
        await self._replace(leader, signal.SIGKILL, -signal.SIGKILL)

    async def terminate(self, leader):
        await self._replace(leader, signal.SIGTERM, 0)

    async def pause(self, leader):
        leader.signal(signal.SIGSTOP)
        await self._leader(other_than=leader)
        await asyncio.sleep(self.rng.uniform(0, 0.2))
        leader.signal(signal.SIGCONT)

    async def broker(self, _):
        self.kafka.crash()
        await asyncio.to_thread(self.kafka.start)

    async def database(self, _):
        self.postgres.crash()
        await asyncio.to_thread(self.postgres.start)


def main(count, seed=1):
    faults = random.Random(seed).choices(list(FAULTS), list(FAULTS.values()), k=count)
    survived = collections.Counter()

    def report(fault, audit):
        survived[fault] += 1
        totals = f"{len(audit.logged)} inputs, {len(audit.decisions)} decisions"
        print(f"{survived.total()}: survived {fault}; {totals}", flush=True)

    with Kafka() as kafka, Postgres() as postgres:
        asyncio.run(Trial(kafka, postgres, seed).run(faults, report))
    print(f"seed {seed}: {dict(survived)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
