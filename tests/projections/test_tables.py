"""The SQL tables hold what the log says, however they came to be behind."""

import asyncio
import json
from datetime import datetime

import pytest

from moorage.core.cycle import OpenCycle
from moorage.core.views import NodesView, pod_views, queue_views
from moorage.log.lease import Lease
from moorage.log.replica import Replica, load
from moorage.log.store import open_log
from moorage.projections import pace, tables
from moorage.projections.tables import Tables, keep_tables
from moorage.projections.writer import Displaced, reached
from moorage.runtime.race import race
from moorage.wire.config import parse_config
from moorage.wire.events import parse_event
from tests.builders import at, deleted, large_node, node, pod, queue, queued, small_pod, time_of
from tests.replay.logs import random_rows
from tests.service.harness import eventually, execute

NEW_TABLES = ("attempts", "attempts_progress")


def parsed(value):
    return json.loads(value) if isinstance(value, str) else value


async def assert_follows(log, replica):
    async def select(columns, table):
        query = f"SELECT {columns} FROM {table} WHERE pool = :pool"
        return await execute(log.database.location, query, log.pool)

    engine = replica.engine
    pods = await select("pod, state, node, labels, requests", "pods")
    assert {key: (state, on or "", *map(parsed, rest)) for key, state, on, *rest in pods} == {
        each.pod: (each.state, each.node, each.labels, each.requests) for each in pod_views(engine)
    }
    assert sorted(
        await select("pod, coalesce(queue, ''), coalesce(held_node, '')", "pods")
    ) == sorted((each.pod, each.queue, each.held_node) for each in pod_views(engine))
    queues = await select("queue, waiting, limits, entitlement, usage", "queues")
    assert {name: (waiting, *map(parsed, rest)) for name, waiting, *rest in queues} == {
        q.queue: (q.waiting, q.limit, q.entitlement, q.usage) for q in queue_views(engine)
    }
    nodes = await select("node, labels, requested", "nodes")
    assert {name: tuple(map(parsed, rest)) for name, *rest in nodes} == {
        each.node: (each.labels, each.requested) for each in NodesView(engine)
    }
    assert sorted(await select("seq", "decisions")) == [(n + 1,) for n in range(engine.seq)]
    assert (await reached(log))[:2] == (replica.cycle, engine.seq)


async def test_they_follow_a_random_history_through_changes_of_writer(db, pool, monkeypatch):
    monkeypatch.setattr(pace, "ROWS_AT_ONCE", 3)
    async with open_log(db, pool, "create") as log:
        lease, writer = await Lease.acquire(log), Tables(log)
        for row, replica in random_rows("everything", 3, max_decisions=1):
            await lease.append([row])
            if row.cycle % 11 == 0:
                writer = Tables(log)
            if row.cycle % 4 == 0:
                await writer.update(replica)
                await assert_follows(log, replica)
        assert replica.cycle > 22


async def test_one_writer_follows_a_replica_that_has_been_given_another_engine(db, pool):
    async with open_log(db, pool, "create") as log:
        lease, writer = await Lease.acquire(log), Tables(log)
        for row, replica in random_rows("nodes", 2):
            await lease.append([row])
            if row.cycle % 3 == 0:
                await writer.update(await load(log) if row.cycle % 4 == 0 else replica)
                await assert_follows(log, replica)
        assert replica.cycle > 15


async def test_a_writer_that_is_displaced_stops_and_the_next_mends_what_it_left(db, pool):
    async with open_log(db, pool, "create") as log:
        lease, first = await Lease.acquire(log), Tables(log)
        for row, replica in random_rows("life", 1):
            await lease.append([row])
            if row.cycle == 5:
                await first.update(replica)
        write = first._writer.write

        async def write_then_be_displaced(*arguments):
            await write(*arguments)
            await execute(db, "UPDATE table_progress SET writer = 'x' WHERE pool = :pool", pool)

        first._writer.write = write_then_be_displaced
        with pytest.raises(Displaced):
            await first.update(replica)
        assert (await reached(log)).cycle == 5
        await Tables(log).update(replica)
        await assert_follows(log, replica)


async def test_a_displaced_writer_changes_no_row(db, pool):
    async with open_log(db, pool, "create") as log:
        await log.fill(None, [row for row, _ in random_rows("life", 1)])
        displaced, replica = Tables(log), await load(log)
        await displaced.update(replica)
        await Tables(log).update(replica)
        keys = [each.pod for each in pod_views(replica.engine)]
        assert keys
        for change, table, rows in [
            (tables.removal, tables.PODS, keys),
            (tables.upsert, tables.PROGRESS, [displaced._writer._progress_at(None)]),
        ]:
            with pytest.raises(Displaced):
                await displaced._writer.write(change, table, rows)
        await assert_follows(log, replica)


async def test_they_wait_for_a_lock_for_longer_than_a_commit_would(postgres, pool, monkeypatch):
    async with open_log(postgres, pool, "create") as log:
        await log.fill(None, [row for row, _ in random_rows("life", 1)])
        writer, replica = Tables(log), await load(log)
        await writer.update(replica)
        monkeypatch.setattr("moorage.log.postgres.LONGEST_CHANGE_S", 0.25)
        async with log.database.transaction() as connection:
            await connection.exec_driver_sql(
                f"SELECT FROM table_progress WHERE pool = '{pool}' FOR UPDATE"
            )
            write = writer._writer.write(tables.removal, tables.PODS, ["none"])
            writing = asyncio.create_task(write)
            assert not (await asyncio.wait([writing], timeout=0.8))[0]
        await writing


async def test_they_go_back_with_a_log_that_was_cut(db, pool):
    async with open_log(db, pool, "create") as log:
        lease = await Lease.acquire(log)
        await lease.append([row for row, _ in random_rows("life", 1)])
        await Tables(log).update(await load(log))
        await lease.discard_from(6)
        await Tables(log).update(replica := await load(log))
        await assert_follows(log, replica)


async def test_nothing_that_is_not_committed_reaches_them(tmp_path):
    async with open_log(str(tmp_path / "log.db"), "default", "create") as log:
        lease, rows = await Lease.acquire(log), random_rows("life", 1)
        _, replica = next(rows)
        updating = asyncio.create_task(Tables(log).update(replica))
        await asyncio.sleep(0.05)
        await lease.append([next(random_rows("gangs", 2))[0]])  # another leader's first cycle
        await updating
        assert await reached(log) is None


def test_run_fills_them_and_they_are_rebuilt_and_pruned(either):
    odd = "é'\"\\%:x $1 :pool :rows"
    huge = pod("huge", "1") | {
        "spec": {"containers": [{"resources": {"requests": {"memory": "8Ei"}}}] * 2}
    }
    either.run(
        large_node(odd, labels={odd: odd}),
        at(0, small_pod(odd)),
        at(1, small_pod("q")),
        at(2, huge),
    )
    either.run(at(3, deleted(small_pod("q"))), {"kind": "Pod", "metadata": {"name": "nul\0"}})

    def contents():
        return [
            either.sql(f"SELECT * FROM {table} WHERE pool = :pool ORDER BY 2")
            for table in ("nodes", "pods", "decisions")
        ]

    nodes, pods, decisions = whole = contents()
    assert (nodes[0].node, parsed(nodes[0].labels)[odd], nodes[0].pods) == (odd, odd, 1)
    assert {each.pod: each.memory_bytes for each in pods} == {
        "default/huge": 2**64,
        f"default/{odd}": 0,
    }
    assert [each.type for each in decisions] == ["bind", "bind", "unschedulable", "rejected"]
    assert parsed(decisions[2].reasons) == {"Insufficient memory": 1}

    either.sql("UPDATE pods SET state = 'wrong' WHERE pool = :pool")
    either.sql("DELETE FROM decisions WHERE pool = :pool AND seq = 2")
    assert either("tables", "--rebuild").stdout == "The tables are up to date, at seq 4, cycle 5.\n"
    assert contents() == whole

    either.prune(1)  # the log alone, as if the command had been interrupted
    assert contents() == whole
    assert either("prune", "--keep", "99999d").stdout.startswith("Dropped 0 cycles")
    assert contents() == [nodes, pods, decisions[2:]]
    either("tables", "--rebuild")
    assert contents() == [nodes, pods, decisions[2:]]
    either("prune", "--keep", "0s")
    assert contents() == [nodes, pods, []]


def test_a_log_from_before_the_tables_is_read_as_it_is_and_then_given_them(cli):
    cli.run(large_node("a"), small_pod("p"))
    for table in ("nodes", "pods", "queues", "decisions", "table_progress", *NEW_TABLES):
        cli.sql(f"DROP TABLE {table}")
    cli.sql("UPDATE moorage_version SET version_num = '0001'")
    assert cli.one("explain", "p")["pod"]["node"] == "a"
    cli("tables")
    assert cli.sql("SELECT pod, node FROM pods") == [("default/p", "a")]


async def test_they_follow_queues_and_holds_though_no_event_names_the_pods(db, pool):
    rounds = [
        [node("n", "2"), queue("a", limit={"cpu": 2}), queued("runs", "a", "2", "1h")],
        [queued("waits", "b", "2")],
        [queue("b")],
        [],  # `waits` takes a hold
        [deleted(queue("a"))],
        [deleted(queue("b"))],
    ]
    replica, config = Replica(), parse_config({"holds": {"after": "2s"}})
    async with open_log(db, pool, "create") as log:
        lease, writer = await Lease.acquire(log), Tables(log)
        for second, events in enumerate(rounds):
            opened = OpenCycle(replica.engine, datetime.fromisoformat(time_of(second)), config)
            for event in events:
                opened.take(parse_event(event), "test")
            await lease.append([replica.record(opened.close(100), None, 1)])
            await writer.update(replica)
            await assert_follows(log, replica)
    holds = "SELECT queue, node, until FROM decisions WHERE pool = :pool AND type = 'hold'"
    [(name, held, until)] = await execute(db, holds, pool)
    assert (name, held) == ("b", "n")
    assert datetime.fromisoformat(str(until)) == datetime.fromisoformat("2026-01-05T11:00:00Z")


@pytest.mark.parametrize("kind", ["cli", "own_database"])
def test_tables_from_before_queues_keep_their_rows_and_views(request, kind):
    cli = request.getfixturevalue(kind)
    cli.run(large_node("a"), small_pod("p"))
    for table in ("queues", *NEW_TABLES):
        cli.sql(f"DROP TABLE {table}")
    added = {
        "pods": ["queue", "held_node", "held_until", "devices"],
        "decisions": ["queue", "until", "devices", "claims"],
    }
    for table, columns in added.items():
        for column in columns:
            cli.sql(f"ALTER TABLE {table} DROP COLUMN {column}")
    cli.sql("UPDATE moorage_version SET version_num = '0002'")
    cli.sql("CREATE VIEW placed AS SELECT pod, node FROM pods")
    assert cli.json("get", "queues") == []
    cli.run(queue("q"), queued("later", "q"))
    assert cli.sql("SELECT pod, queue FROM decisions ORDER BY seq") == [
        ("default/p", None),
        ("default/later", "q"),
    ]
    assert cli.sql("SELECT count(*) FROM placed, queues") == [(2,)]


async def test_postgres_finds_a_label_by_its_index(postgres, pool):
    async with open_log(postgres, pool, "create") as log, log.database.transaction() as connection:
        await connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        for table in ("pods", "nodes"):
            query = f"""EXPLAIN SELECT * FROM {table} WHERE labels @> '{{"app": "web"}}'"""
            assert f"{table}_by_label" in str((await connection.exec_driver_sql(query)).all())


async def test_a_failure_is_logged_and_the_leader_tries_again(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(tables, "FOLLOW_EVERY_S", 0.01)
    db = str(tmp_path / "log.db")
    async with open_log(db, "default", "create") as log:
        await log.fill(None, [row for row, _ in random_rows("life", 1)])
        replica = await load(log)
        await execute(db, "ALTER TABLE pods RENAME TO elsewhere")

        async def has_caught_up():
            return (await reached(log)).cycle == replica.cycle

        async def mend_and_wait():
            await eventually(lambda: "no such table: pods" in caplog.text, "a warning")
            await execute(db, "ALTER TABLE elsewhere RENAME TO pods")
            await eventually(has_caught_up, "the tables")

        await race(mend_and_wait(), keep_tables(log, replica))
        await assert_follows(log, replica)


async def test_they_stop_giving_way_to_a_burst_that_never_ends(db, pool, monkeypatch):
    monkeypatch.setattr(pace, "GIVE_WAY_S", 0)
    monkeypatch.setattr(pace, "_LONGEST_REST_S", 3600)
    monkeypatch.setattr(pace, "_GENTLE_REST", 0.1)
    async with open_log(db, pool, "create") as log, asyncio.timeout(60):
        lease = await Lease.acquire(log)
        for row, replica in random_rows("nodes", 1):
            await lease.append([row])
            latest = replica
        giving_way = pace.LeadersPace(log.database.is_postgres, lambda: True)
        await Tables(log, pace=giving_way).update(latest)
        await assert_follows(log, latest)
