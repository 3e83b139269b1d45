"""The log on a Postgres that goes silent, fails over, is slow, or stands behind PgBouncer."""

import asyncio
import contextlib
import os
import time
import uuid

import pytest
from sqlalchemy import text

from moorage.log import connection as connections
from moorage.log.conninfo import parse
from moorage.log.database import Database
from moorage.log.errors import DatabaseError
from moorage.log.lease import Lease, status_of
from moorage.log.prune import prune
from moorage.log.rows import Row
from moorage.log.settings import settings_of
from moorage.log.snapshots import Snapshot
from moorage.log.store import Published, open_log
from moorage.log.watchdog import SILENCE_S
from scripts.local_services import Postgres
from scripts.proxy import Proxy
from scripts.replicated_services import PostgresPair
from tests.builders import at, large_node, small_pod
from tests.service.harness import PATIENCE_S, eventually, execute, run_events
from tests.service.pgbouncer import PgBouncer

WAITING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
SLEEP = text(f"SELECT 1 FROM pg_sleep({SILENCE_S + 0.5})")


@pytest.fixture(scope="module")
def server(postgres):
    server = Postgres()
    server.settings["fsync"] = "off"
    with server:
        yield server


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as proxy:
        yield proxy


def url(*ports):
    return PostgresPair.url_of(ports)


def row(cycle, body=b"'\\\0%(x)s"):
    return Row(cycle, 0, cycle, cycle, 1, 1, "it's \\ :a $1", 0, body)


async def failures(*waits):
    """What each raises. A wait that never ends fails the test."""
    async with asyncio.timeout(PATIENCE_S):
        return [type(each) for each in await asyncio.gather(*waits, return_exceptions=True)]


async def fill_pool(database, size):
    async with contextlib.AsyncExitStack() as held:
        for _ in range(size):
            await held.enter_async_context(database.connect())


async def scalar(begin, statement):
    async with begin() as connection:
        return await connection.scalar(statement)


async def test_every_wait_on_a_dropped_connection_ends(proxy, pool):
    async with open_log(url(proxy.port), pool, "create") as log:
        lease = await Lease.acquire(log)
        await fill_pool(log.database, 5)
        begun = asyncio.Barrier(4)

        async def in_a_transaction(then):
            async with log.database.transaction() as connection:
                await connection.execute(text("SELECT 1"))
                await begun.wait()
                proxy.drop()
                await then(connection)

        async def commit(_):
            pass

        async def roll_back(_):
            raise ValueError

        async def send_many(connection):
            await connection.execute(text("SELECT :x"), [{"x": "x" * 1000}] * 200)

        waits = [asyncio.create_task(in_a_transaction(f)) for f in (commit, roll_back, send_many)]
        await begun.wait()
        proxy.drop()
        waits += [status_of(log), lease.append([row(1)])]
        assert await failures(*waits) == [DatabaseError] * 5
        await lease.append([row(1)])
        assert await log.head() == row(1)


async def test_one_failure_drops_every_connection(proxy, pool):
    async with open_log(url(proxy.port), pool, "create") as log:
        await fill_pool(log.database, 4)
        proxy.drop()
        assert await failures(log.head()) == [DatabaseError]
        assert [await log.head() for _ in range(4)] == [None] * 4


async def test_stopping_waits_for_no_silent_server(proxy, pool, monkeypatch):
    monkeypatch.setattr(connections, "SILENCE_S", 3600)
    async with asyncio.timeout(PATIENCE_S), open_log(url(proxy.port), pool, "create") as log:
        lease = await Lease.acquire(log)
        await fill_pool(log.database, 4)
        begun = asyncio.Event()

        async def between_statements():
            async with log.database.transaction() as connection:
                await connection.execute(text("SELECT 1"))
                begun.set()
                await asyncio.Event().wait()

        tasks = [asyncio.create_task(between_statements())]
        await begun.wait()
        proxy.silence()
        tasks.append(asyncio.create_task(lease.append([row(1)])))
        await lease.release()
        for task in tasks:
            task.cancel()
        assert await failures(*tasks) == [asyncio.CancelledError] * 2


async def test_a_statement_that_is_given_up_does_not_stay_on_the_server(server, pool):
    async with open_log(server.url, pool, "create") as log, log.database.transaction() as holder:
        await holder.execute(text("SELECT FROM pools FOR UPDATE"))
        taking = asyncio.create_task(Lease.acquire(log))
        await eventually(lambda: server.sql(WAITING) == "1", "the statement to wait")
        taking.cancel()
        await eventually(lambda: server.sql(WAITING) == "0", "the statement to end")
        assert taking.cancelled()


async def test_a_server_at_work_is_waited_for(server):
    with PgBouncer(server.port, pool_size=2) as roomy, PgBouncer(server.port, pool_size=1) as full:
        direct, pooled, last = databases = [Database(each.url) for each in (server, roomy, full)]
        ways = [direct.connect, direct.transaction, pooled.connect, last.transaction]
        assert await asyncio.gather(*(scalar(begin, SLEEP) for begin in ways)) == [1] * 4
        for database in databases:
            await database.close()


async def test_a_busy_process_can_connect(server):
    async def run_cycles():
        while True:
            time.sleep(0.15)
            await asyncio.sleep(0)

    settings = settings_of(parse(f"{server.url}?connect_timeout=1"), read_only=False)
    busy = asyncio.create_task(run_cycles())
    connection = await connections.connect(settings, settings.hosts[0])
    busy.cancel()
    assert await connection.count("SELECT") == 1
    connection.drop()


async def test_a_process_that_was_busy_does_not_blame_the_server(server, monkeypatch):
    monkeypatch.setattr(connections, "SILENCE_S", 1.5)
    database = Database(server.url)
    async with database.connect() as connection:
        asyncio.get_running_loop().call_later(0.05, time.sleep, 1.75)
        assert await connection.scalar(text("SELECT 1 FROM pg_sleep(2)"))
    await database.close()


@contextlib.asynccontextmanager
async def slow_link(server_port, bytes_per_s):
    async def carry(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(16384):
                await asyncio.sleep(len(data) / bytes_per_s)
                writer.write(data)

    async def link(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", server_port)
        with contextlib.suppress(asyncio.CancelledError):  # as the test ends
            await asyncio.gather(carry(reader, requests), carry(answers, writer))

    async with await asyncio.start_server(link, "127.0.0.1", 0) as listener:
        yield listener.sockets[0].getsockname()[1]


async def test_large_rows_pass_a_slow_link(server, pool, monkeypatch):
    monkeypatch.setattr(connections, "SILENCE_S", 1.5)
    speed = 400_000
    body = os.urandom(2 * speed)
    async with open_log(server.url, pool, "create") as log:
        await log.save_snapshot(Snapshot(1, 0, body))
    async with slow_link(server.port, speed) as port, open_log(url(port), pool, "write") as log:
        lease = await Lease.acquire(log)
        fetched, *_ = await asyncio.gather(
            log.snapshot(1), log.save_snapshot(Snapshot(2, 0, body)), lease.append([row(1, body)])
        )
        assert fetched.body == body
        assert (await status_of(log)).head == 1


async def test_failing_over_from_a_frozen_primary_that_comes_back(postgres, pool, monkeypatch):
    with PostgresPair() as pair:
        old, new = pair.servers
        # So long that a copy which waited for the silent host would fail the test.
        both = f"{pair.url}?connect_timeout=3600"
        async with asyncio.timeout(PATIENCE_S), open_log(both, pool, "create") as log:
            lease = await Lease.acquire(log)
            await lease.append([row(1)])
            async with open_log(url(new.port, old.port), pool, "write") as writer:
                assert writer.database.host.port == old.port
            strict = "?options=-c%20default_transaction_isolation%3Dserializable"
            replayed = (
                f"SELECT pg_last_wal_replay_lsn() >= '{old.sql('SELECT pg_current_wal_lsn()')}'"
            )
            await eventually(lambda: new.sql(replayed) == "t", "the replica to catch up")
            async with open_log(new.url + strict, pool) as reader:
                assert reader.id == log.id
            with pytest.raises(DatabaseError, match="the server is read-only"):
                await execute(new.url, "SELECT 1")

            old.freeze()
            keeping = asyncio.create_task(lease.keep())
            newcomer = Database(both)
            port = asyncio.create_task(scalar(newcomer.connect, text("SELECT inet_server_port()")))
            await asyncio.sleep(0.2)  # for it to find the replica read-only
            await asyncio.to_thread(pair.promote)
            assert await failures(keeping) == [DatabaseError]
            await lease.append([row(2)])
            assert await port == new.port
            await newcomer.close()

            old.thaw()
            log.database.reset_connections()
            await lease.append([row(3)])
            assert new.sql("SELECT count(*) FROM cycles") == "3"

            # With no replica to confirm it, a commit on the old primary never ends.
            monkeypatch.setattr("moorage.log.postgres.LONGEST_CHANGE_S", 1)
            async with open_log(old.url, pool, "write") as stale:
                assert await failures(Lease.acquire(stale)) == [DatabaseError]


async def test_connections_to_a_server_that_was_read_only_are_dropped(server, pool):
    async with open_log(server.url, pool, "create") as log:
        await fill_pool(log.database, 3)
        async with log.database.connect() as first, log.database.connect() as second:
            for each in (first, second):
                await each.execute(text("SET default_transaction_read_only = on"))
        outcomes = [(await failures(Lease.acquire(log)))[0] for _ in range(6)]
        assert outcomes.count(DatabaseError) == 1


async def test_each_host_says_why_it_was_refused(proxy, server):
    proxy.silence()
    both = f"{url(proxy.port, server.port)}?connect_timeout=1&target_session_attrs=standby"
    with pytest.raises(DatabaseError, match=rf"no answer in time \(127.0.0.1:{proxy.port}\), "):
        await execute(both, "SELECT 1")


@pytest.mark.parametrize(
    ("isolation", "pooled"),
    [("repeatable read", False), ("serializable", True)],
)
async def test_copies_start_and_commit_side_by_side(server, isolation, pooled):
    name = f"test_{uuid.uuid4().hex}"
    server.sql(f"CREATE DATABASE {name}")
    server.sql(f"ALTER DATABASE {name} SET default_transaction_isolation = '{isolation}'")
    rows = [row(cycle) for cycle in range(1, 21)]

    async def lead(db, pool):
        async with open_log(db, pool, "create") as log:
            lease = await Lease.acquire(log)

            async def commit():
                for each in rows:
                    await lease.append([each])

            async def renew():
                for each in rows:
                    await lease.renew()
                    await log.save_snapshot(Snapshot(1, each.cycle, b""))

            async def note():
                for each in rows:
                    await lease.note_published(Published(each.seq, 0))
                    assert (await status_of(log)).leader == lease.holder

            await asyncio.gather(commit(), renew(), note())
            assert [each async for each in log.rows()] == rows

    with PgBouncer(server.port, pool_size=2) if pooled else contextlib.nullcontext(server) as front:
        db = front.url.removesuffix("postgres") + name
        await asyncio.gather(*(lead(db, pool) for pool in "abc"))
        await run_events(
            db, "d", [at(1, large_node("n1")), at(2, small_pod("a")), at(3, small_pod("b"))]
        )
        async with open_log(db, "d", "write") as log:
            assert (await prune(log, (await log.head()).time)).dropped_cycles == 2

            # The pool's row changes after the commit has begun, as when the lease is renewed.
            lease = await Lease.acquire(log)
            async with log.database.transaction() as renewal:
                await renewal.execute(text("UPDATE pools SET holder = holder"))
                committing = asyncio.create_task(lease.append([row(4)]))
                await eventually(lambda: server.sql(WAITING) == "1", "the commit to wait")
            await committing


async def test_a_leader_that_hears_no_answer_keeps_no_successor_out(server, pool):
    with PgBouncer(server.port, pool_size=1) as bouncer:
        async with open_log(bouncer.url, pool, "create") as log:
            lease = await Lease.acquire(log)
            async with log.database.connect() as connection:
                driver = (await connection.get_raw_connection()).driver_connection
            driver._transport.pause_reading()  # as if the process were paused once it has sent
            committing = asyncio.create_task(lease.append([row(1)]))
            async with open_log(bouncer.url, pool, "write") as other:
                await eventually(other.head, "the commit")
                await execute(bouncer.url, "UPDATE pools SET lease_until_ms = 0")
                await (await Lease.acquire(other)).append([row(2)])
                assert await other.head() == row(2)
            committing.cancel()
            await failures(committing)
