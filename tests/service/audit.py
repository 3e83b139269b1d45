"""The service's promises, checked against the log, the topic and what was sent."""

import json

import msgspec

from moorage.core.cycle import redecide
from moorage.core.engine import Engine
from moorage.core.snapshot import capture
from moorage.log.errors import DatabaseError
from moorage.log.replica import Replica, load
from moorage.log.store import open_log
from tests.service.harness import eventually, execute


def summary(event):
    """What a sent event is known by in the log. Bytes are sent only to be rejected."""
    if not isinstance(event, dict):
        return "REJECTED", None
    return event.get("type", "ADDED"), event.get("object", event).get("metadata", {}).get("name")


class Audit:
    """Send through it, and `check` as often as you like: each goes on from the last."""

    def __init__(self, db, pool, topics):
        self.db, self._pool, self._topics = str(db), pool, topics
        self._consumer = topics.consumer()
        self._folded = Replica()
        self._redecided = Engine()
        self.sent, self.logged = [], []
        self.cycles, self.decisions, self.records = [], [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._consumer.close()

    def send(self, *events, **options):
        self.sent += map(summary, events)
        self._topics.send(*events, **options)

    async def decision_on(self, name):
        """Returns when a read_committed consumer has seen one for the pod that was just sent."""
        start = len(self.records)

        def has_come():
            self._topics.producer.poll(0)
            self._read_topic()
            return any(value.get("pod") == f"default/{name}" for _, value in self.records[start:])

        await eventually(has_come, f"a decision on {name}")

    async def check(self):
        await eventually(
            self._read_log, lambda: f"{len(self.sent)} inputs; {len(self.logged)}", every_s=0.1
        )
        assert self.logged == self.sent, "every input is in the log once, in order"

        await eventually(self._read_topic, lambda: f"{len(self.decisions)} decisions")
        published = [value for _, value in self.records]
        assert [each["seq"] for each in published] == list(range(1, len(published) + 1))
        assert published[: len(self.decisions)] == self.decisions
        for first, last in self.cycles:
            # A transaction's end takes up an offset.
            span = self.records[last - 1][0] - self.records[first - 1][0]
            assert span == last - first, "a cycle lies within one transaction"

        async with open_log(self.db, self._pool) as log:
            recovered = await load(log, self._folded.cycle)
        assert list(capture(recovered.engine)) == list(capture(self._folded.engine))

    async def check_tables(self):
        """The SQL tables catch up, however often their writer was cut off."""
        pods = self._folded.engine.machine.cluster.pods
        expected = (
            [(each["seq"], each["type"]) for each in self.decisions],
            {key: pod.node or None for key, pod in pods.items()},
        )

        async def agree():
            mine = "WHERE pool = :pool"
            decisions = f"SELECT seq, type FROM decisions {mine} ORDER BY seq"
            return expected == (
                await execute(self.db, decisions, self._pool),
                dict(await execute(self.db, f"SELECT pod, node FROM pods {mine}", self._pool)),
            )

        await eventually(agree, "the SQL tables", every_s=0.2)

    async def _read_log(self):
        self._topics.producer.poll(0)
        try:
            async with open_log(self.db, self._pool) as log:
                async for row in log.rows(self._folded.cycle):
                    self._take(row)
        except DatabaseError:
            return False
        return len(self.logged) >= len(self.sent)

    def _take(self, row):
        cycle = self._folded.fold(row)
        # Only if each leader's memory equalled the fold would it have decided the same.
        assert redecide(self._redecided, row.decode().cycle) == cycle.decisions
        for event in cycle.events:
            named = event.type != "REJECTED" and event.object
            self.logged.append((event.type, named.metadata.name if named else None))
        if cycle.decisions:
            self.decisions += json.loads(msgspec.json.encode(cycle.decisions))
            self.cycles.append((cycle.decisions[0].seq, cycle.decisions[-1].seq))

    def _read_topic(self):
        while messages := self._consumer.consume(10_000, 0.01):
            self.records += [(m.offset(), json.loads(m.value())) for m in messages if not m.error()]
        return len(self.records) >= len(self.decisions)
