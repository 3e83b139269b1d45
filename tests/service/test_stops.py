"""Each loss stops the service with a way to go on, and that way works."""

import re
from urllib.parse import urlsplit

import asyncpg
import pytest

from moorage.log.replica import load
from moorage.log.store import open_log
from tests.builders import large_node, small_pod
from tests.service.harness import Serve, execute


class Pool:
    """A pool in a database of its own, which can be copied, replaced and damaged."""

    def __init__(self, kafka, postgres, name, topics):
        self.kafka, self.name, self.topics = kafka, name, topics
        self._postgres = postgres
        self._databases = []

    async def new_database(self, copy_of="template0"):
        """Its name, which `use` takes."""
        self._databases.append(f"{self.name}-{len(self._databases)}")
        await self._administer(f'CREATE DATABASE "{self._databases[-1]}" TEMPLATE "{copy_of}"')
        return self._databases[-1]

    def use(self, database):
        self.database = database
        self.db = urlsplit(self._postgres)._replace(path=database).geturl()

    async def drop_databases(self):
        for database in self._databases:
            await self._administer(f'DROP DATABASE "{database}" WITH (FORCE)')

    async def _administer(self, statement):
        connection = await asyncpg.connect(self._postgres)
        try:
            await connection.execute(statement)
        finally:
            await connection.close()

    async def serve_until(self, count, *arguments, **options):
        """The topic's decisions, as (seq, pod), once there are `count`."""
        async with Serve(self.kafka, self.db, self.name, *arguments, **options) as serve:
            await serve.leading()
            await self.topics.read(count)
        assert serve.process.returncode == 0, serve.output
        return [(each["seq"], each["pod"][8:]) for each in await self.topics.read(count)]

    async def stop(self, *arguments):
        """The last line of a service that refuses to go on."""
        async with Serve(self.kafka, self.db, self.name, *arguments) as serve:
            assert await serve.exited() == 2, serve.output
        assert "Traceback" not in serve.output
        return serve.lines[-1]


def accepting(message):
    return re.search(r"start again with (--accept \S+)$", message)[1].split()


@pytest.fixture
async def served(kafka, postgres, pool, topics):
    served = Pool(kafka, postgres, pool, topics)
    served.use(await served.new_database())
    topics.send(large_node("n1"), small_pod("a"))
    assert await served.serve_until(1) == [(1, "a")]
    yield served
    await served.drop_databases()


async def test_expired_input(served, topics):
    topics.send(small_pod("lost"))
    topics.expire(topics.events)
    topics.send(small_pod("b"))
    message = await served.stop()
    assert f"offsets 2 to 2 of {topics.events}:0 expired before they were read" in message
    assert await served.serve_until(2, *accepting(message)) == [(1, "a"), (2, "b")]

    topics.send(small_pod("lost-too"))
    topics.expire(topics.events)
    assert "offsets 4 to 4" in await served.stop(*accepting(message))


async def test_input_that_expired_after_it_was_read_is_no_loss(served, topics):
    topics.expire(topics.events)
    topics.expire(topics.decisions)
    topics.send(small_pod("b"))
    assert await served.serve_until(1) == [(2, "b")]


async def test_a_recreated_events_topic_that_has_grown_past_our_offset(served, topics):
    await topics.recreate(topics.events)
    topics.send(small_pod("b"), small_pod("c"), small_pod("d"))
    message = await served.stop()
    assert f"{topics.events} is not the topic that this log was read from" in message
    decisions = await served.serve_until(4, *accepting(message))
    assert decisions == [(1, "a"), (2, "b"), (3, "c"), (4, "d")]


async def test_topics_recreated_under_a_running_leader(served, topics):
    async with Serve(served.kafka, served.db, served.name) as serve:
        await serve.leading()
        topics.admin.delete_topics([topics.events, topics.decisions])[topics.events].result()
        assert await serve.exited() == 2
    assert f"{topics.events} is not the topic" in serve.lines[-1]
    first = accepting(serve.lines[-1])

    message = await served.stop(*first)
    assert f"{topics.decisions} ends at offset 0" in message
    topics.reconnect()
    topics.send(small_pod("b"))
    assert await served.serve_until(1, *first, *accepting(message)) == [(2, "b")]


async def test_a_restored_database(served, topics):
    backup = await served.new_database(copy_of=served.database)
    topics.send(small_pod("b"), small_pod("c"))
    await served.serve_until(3)
    topics.send({"type": "MODIFIED", "seq": 2, "object": small_pod("b", nodeName="n1")})
    served.use(backup)

    message = await served.stop()
    assert "is ahead of the database: it holds seq 3, and the log ends at 1" in message
    # The orchestrator had confirmed b, so only c is decided again; no seq is used twice.
    decisions = await served.serve_until(4, *accepting(message))
    assert decisions == [(1, "a"), (2, "b"), (3, "c"), (4, "c")]
    async with open_log(served.db, served.name) as log:
        assert (await load(log)).engine.seq == 4


async def test_a_new_database_on_old_topics(served, topics):
    served.use(await served.new_database())
    message = await served.stop()
    assert "holds decisions of log" in message
    assert await served.serve_until(2, *accepting(message)) == [(1, "a"), (1, "a")]
    old, new = [dict(record.headers())["moorage-log"] for record in await topics.records(2)]
    assert old != new


async def test_a_checksum_mismatch(served, topics):
    topics.send(small_pod("b"))
    await served.serve_until(2)
    await execute(served.db, "DROP TRIGGER cycles_never_change ON cycles")
    [(cycle,)] = await execute(served.db, "SELECT min(cycle) FROM cycles WHERE seq = 2")
    await execute(served.db, f"UPDATE cycles SET body = 'rotten' WHERE cycle = {cycle}")

    message = await served.stop()
    assert f"cycle {cycle} does not match its checksum" in message
    message = await served.stop(*accepting(message))
    assert "is ahead of the database" in message
    assert await served.serve_until(3, *accepting(message)) == [(1, "a"), (2, "b"), (3, "b")]


async def test_a_log_from_a_newer_release(served, topics):
    newer = "import moorage.log.rows as rows; rows.FORMAT += 1; rows.RELEASE = '99.0'"
    await served.serve_until(1, prelude=newer)
    message = await served.stop()
    assert "was written by Moorage 99.0" in message
    assert "run 99.0 or a newer release" in message
    topics.send(small_pod("b"))
    assert await served.serve_until(2, prelude=newer) == [(1, "a"), (2, "b")]
