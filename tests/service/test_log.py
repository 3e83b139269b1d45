"""One contract for the log, on SQLite and on Postgres."""

import asyncio
import dataclasses
import time
from datetime import UTC, datetime

import msgspec
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from moorage.core.snapshot import capture
from moorage.log import rows as stored
from moorage.log import schema
from moorage.log.errors import DamagedLog, DatabaseError, LostLease, NewerLog, Pruned
from moorage.log.lease import Lease, status_of
from moorage.log.migrate import migrations_folder
from moorage.log.prune import prune
from moorage.log.replica import Replica, load, nearest_snapshot
from moorage.log.snapshots import Snapshot
from moorage.log.store import Published, open_log
from moorage.wire.errors import MoorageError
from tests.builders import at, large_node, small_pod
from tests.service.harness import execute, run_events


def second(number):
    return datetime(2026, 1, 5, 10, 0, number, tzinfo=UTC)


def state(replica):
    return list(capture(replica.engine))


@pytest.fixture
async def log(db, pool):
    """Ten cycles: cycle N is at second N, and binds pod N with seq N."""
    await run_events(
        db, pool, [at(1, large_node("n1")), *(at(n, small_pod(f"p{n}")) for n in range(1, 11))]
    )
    async with open_log(db, pool, "write") as log:
        yield log


async def take_snapshot(log, cycle):
    await log.save_snapshot(Snapshot.of(cycle, (await load(log, cycle)).engine))


async def test_rows_are_found_by_range_seq_and_time(log):
    assert [(row.cycle, row.seq, row.position) async for row in log.rows(8)] == [
        (9, 9, 10),
        (10, 10, 11),
    ]
    assert [await log.cycle_of(seq) for seq in (0, 1, 7, 10, 11)] == [1, 1, 7, 10, 11]
    assert [await log.cycle_at(second(n)) for n in (0, 1, 7, 10, 59)] == [0, 1, 7, 10, 10]
    assert (await log.row(7)).decode().cycle.decisions[0].pod == "default/p7"


async def test_only_one_process_holds_the_lease(log):
    leases = await asyncio.gather(*(Lease.acquire(log) for _ in range(4)))
    [lease] = filter(None, leases)
    assert (await status_of(log)).leader == lease.holder
    await lease.release()
    assert (await Lease.acquire(log)).epoch == lease.epoch + 1


async def test_a_replaced_leader_can_write_nothing(log):
    old = await Lease.acquire(log)
    await execute(
        log.database.location, "UPDATE pools SET lease_until_ms = 0 WHERE pool = :pool", log.pool
    )
    new = await Lease.acquire(log)
    row = msgspec.structs.replace(await log.head(), cycle=11)
    for write in (
        old.append([row]),
        old.renew(),
        old.note_published(Published(1, 1)),
        old.discard_from(5),
    ):
        with pytest.raises(LostLease):
            await write
    await old.release()
    assert await status_of(log) == (10, new.holder)
    assert (await log.head()).cycle == 10


async def test_a_leader_cannot_leave_a_gap(log):
    lease = await Lease.acquire(log)
    with pytest.raises(LostLease):
        await lease.append([msgspec.structs.replace(await log.head(), cycle=12)])


async def test_cutting_the_log_takes_its_snapshots_too(log):
    before = state(await load(log, 4))
    await take_snapshot(log, 5)
    await (await Lease.acquire(log)).discard_from(5)
    assert ((await status_of(log)).head, await log.snapshot(10)) == (4, None)
    assert state(await load(log)) == before


async def test_the_lease_outlasts_a_cycle_that_blocks_the_loop(log):
    lease = await Lease.acquire(log)
    keeping = asyncio.create_task(lease.keep())
    await asyncio.sleep(0.05)
    time.sleep(3.2)
    assert (await status_of(log)).leader == lease.holder
    keeping.cancel()


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE cycles SET seq = 0 WHERE pool = :pool",
        "DELETE FROM cycles WHERE pool = :pool AND cycle = 5",
    ],
)
async def test_the_database_refuses_changes_to_the_log(log, db, pool, statement):
    await take_snapshot(log, 5)
    with pytest.raises(DatabaseError, match="append-only"):
        await execute(db, statement, pool)


async def test_postgres_refuses_to_truncate_the_log(postgres, pool):
    async with open_log(postgres, pool, "create") as log:
        with pytest.raises(DatabaseError, match="append-only"):
            async with log.database.transaction() as connection:
                await connection.execute(text("TRUNCATE cycles"))
                raise AssertionError("it was allowed")


async def test_recovery_starts_at_the_newest_snapshot_that_can_be_read(log, caplog):
    folded = state(await load(log))
    for cycle in (3, 6, 9):
        await take_snapshot(log, cycle)
    assert (await nearest_snapshot(log, 10)).cycle == 9
    assert state(await load(log)) == folded

    good = await log.snapshot(9)
    await log.save_snapshot(msgspec.structs.replace(good, body=good.body[:-1] + b"!"))
    assert (await nearest_snapshot(log, 10)).cycle == 6
    assert "passing over the snapshot of cycle 9" in caplog.text

    await log.save_snapshot(Snapshot.pack(6, [stored.compress(b'{"version": 99}')]))
    assert (await nearest_snapshot(log, 10)).cycle == 3
    assert state(await load(log)) == folded


async def test_a_replica_knows_when_it_has_left_the_log(log):
    replica = await load(log, 7)
    assert await replica.is_part_of(log)
    assert not await dataclasses.replace(replica, checksum=1).is_part_of(log)
    assert not await dataclasses.replace(replica, cycle=11).is_part_of(log)


@pytest.mark.parametrize("field", ["time_us", "position", "seq", "epoch", "format"])
async def test_the_checksum_covers_the_columns(log, field):
    row = await log.row(1)
    with pytest.raises(DamagedLog, match="cycle 1 does not match its checksum"):
        Replica().fold(msgspec.structs.replace(row, **{field: 77}))


async def test_pruning_keeps_the_state_and_the_recent_history(log, db, pool):
    before = state(await load(log))
    await take_snapshot(log, 2)
    assert await prune(log, second(6)) == (5, False)
    assert await prune(log, second(6)) == (0, False)
    assert (await log.oldest()).cycle == 6
    assert await log.snapshot(5) is None
    assert state(await load(log)) == before
    with pytest.raises(Pruned, match="no history before seq 6 at 2026-01-05T10:00:06Z"):
        await load(log, 5)

    assert await prune(log, second(59)) == (4, False)
    [cycle] = await run_events(db, pool, [small_pod("later")])
    assert cycle.decisions[0].seq == 11


async def test_pruning_never_drops_what_is_unpublished(log):
    await (await Lease.acquire(log)).note_published(Published(seq=4, offset=8))
    assert await prune(log, second(59)) == (3, True)
    assert [row.seq async for row in log.rows(4)] == [5, 6, 7, 8, 9, 10]


async def test_a_slice_fills_an_empty_log_and_no_other(log, db, pool):
    await take_snapshot(log, 4)
    snapshot, rows = await log.snapshot(4), [row async for row in log.rows(3)]
    async with open_log(db, f"{pool}-copy", "create") as copy:
        with pytest.raises(DamagedLog, match="cycle 6 is missing"):
            await copy.fill(snapshot, rows[:2] + rows[3:])
        assert await copy.fill(snapshot, rows) == 10
        assert state(await load(copy)) == state(await load(log))
        with pytest.raises(MoorageError, match="already has a log"):
            await copy.fill(snapshot, rows)


async def test_the_migrations_build_the_tables_that_the_code_uses(log):
    def differences(connection):
        options = {"version_table": schema.VERSION_TABLE}
        found = compare_metadata(
            MigrationContext.configure(connection, opts=options), schema.metadata
        )
        # Indexes, and the tables that only follow the log, are the migrations' business.
        return [each for each in found if "index" not in each[0] and each[0] != "remove_table"]

    assert ScriptDirectory(migrations_folder()).get_current_head() == schema.REVISION
    async with log.database.connect() as connection:
        assert await connection.run_sync(differences) == []


async def test_tables_from_a_newer_release_are_refused(tmp_path):
    db = str(tmp_path / "log.db")
    await run_events(db, "default", [large_node("n1")])
    await execute(db, "UPDATE moorage_version SET version_num = '9999'")
    with pytest.raises(NewerLog, match=r"newer release .* upgrade Moorage"):
        await run_events(db, "default", [large_node("n2")])


async def test_reading_creates_nothing(tmp_path):
    with pytest.raises(MoorageError, match="there is no log in"):
        async with open_log(str(tmp_path / "missing.db"), "default"):
            pass
    assert list(tmp_path.iterdir()) == []


async def test_a_wrong_pool_is_told_the_right_ones(log, db, pool):
    with pytest.raises(MoorageError, match=f"has no pool misspelt.*{pool}"):
        async with open_log(db, "misspelt"):
            pass
