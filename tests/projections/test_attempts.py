"""What a row of `attempts` says, and that none is lost while the table is behind."""

import asyncio
import logging
from datetime import datetime

import pytest

from moorage.core.cycle import OpenCycle
from moorage.core.state.attempt_journal import AttemptJournal
from moorage.core.state.attempts import PastAttempts
from moorage.log.lease import Lease
from moorage.log.replica import Replica, load
from moorage.log.store import open_log
from moorage.projections import attempts, pruning, tables
from moorage.projections.pace import GENTLE_CHANGES, ROWS_AT_ONCE, LeadersPace, Pace
from moorage.projections.tables import Tables, keep_tables
from moorage.runtime.race import race
from moorage.wire.errors import MoorageError
from moorage.wire.events import parse_event
from tests.builders import at, deleted, event, node, pod, queue, thing, time_of, with_uid
from tests.projections.plain_attempts import attempts_in
from tests.service.harness import eventually, execute

START = datetime.fromisoformat(time_of(0)).timestamp()
P = pod("p")
BIND_FAILED = event("BIND_FAILED", pod("p", nodeName="n"))
URGENT = pod("urgent", priority=9)
STOPPING = P | {"metadata": P["metadata"] | {"deletionTimestamp": time_of(0)}}
OUT_OF_MEMORY = "Failed, OOMKilled with exit code 137"


def phase(name, **fields):
    return event("MODIFIED", thing("Pod", "p", status={"phase": name}), **fields)


def attempt(node=None, arrived=1, started=None, ended=None, outcome=None, **rest):
    times = {"arrived": arrived, "started": started, "ended": ended}
    usual = {"reason": None, "failed_binds": 0, "evicted_by": None}
    times = {name: second and START + second for name, second in times.items()}
    return {"node": node, "outcome": outcome} | times | usual | rest


# Each list of events comes a second after the last, to a pool with room for one pod on `n`.
STORIES = {
    "runs": ([[P]], [attempt("n", 1, 1, bind_seq=1)]),
    "succeeds and is deleted": (
        [[P], [phase("Succeeded")], [deleted(P)]],
        [attempt("n", 1, 1, 2, "succeeded")],
    ),
    "fails and is tried again": (
        [[P], [phase("Failed", reason="out of memory")], [P]],
        [attempt("n", 1, 1, 2, "failed", reason="out of memory"), attempt("n", 3, 3)],
    ),
    "succeeds under Kubernetes": (
        [[P], [event("DELETED", P, reason="Succeeded")]],
        [attempt("n", 1, 1, 2, "succeeded", reason="Succeeded")],
    ),
    "fails under Kubernetes": (
        [[P], [event("DELETED", P, reason=OUT_OF_MEMORY)]],
        [attempt("n", 1, 1, 2, "failed", reason=OUT_OF_MEMORY)],
    ),
    "is stopped under Kubernetes": (
        [[P], [STOPPING], [event("DELETED", P, reason="Failed")]],
        [attempt("n", 1, 1, 3, "deleted", reason="Failed")],
    ),
    "is evicted under Nomad, which calls it complete": (
        [[P], [URGENT], [STOPPING | {"status": {"phase": "Succeeded"}}]],
        [attempt("n", 1, 1, 3, "evicted", evicted_by="default/urgent")],
    ),
    "comes and goes in one cycle": (
        [[P, event("DELETED", P, reason="cancelled")]],
        [attempt(ended=1, outcome="deleted", reason="cancelled")],
    ),
    "is replaced": (
        [[with_uid(P, "a")], [with_uid(P, "b")]],
        [attempt("n", 1, 1, 2, "replaced", uid="a"), attempt("n", 2, 2, uid="b")],
    ),
    "is dropped and comes back": (
        [[P], [{"type": "SYNC_BEGIN", "kinds": ["Pod"]}, {"type": "SYNC_END"}], [P]],
        [attempt("n", 1, 1, 2, "dropped"), attempt("n", 3, 3)],
    ),
    "is evicted": (
        [[P], [URGENT], [phase("Failed")]],
        [attempt("n", 1, 1, 3, "evicted", evicted_by="default/urgent", evict_seq=2)],
    ),
    "is spared": (
        [[P], [URGENT], [deleted(URGENT), event("PREEMPT_FAILED", P)], [deleted(P)]],
        [attempt("n", 1, 1, 4, "deleted", victim=False)],
    ),
    "fails to start": ([[P], [BIND_FAILED]], [attempt(failed_binds=1)]),
    "fails to start and is bound again": (
        [[P], [BIND_FAILED], [{"type": "BOOKMARK"}]],
        [attempt("n", 1, 3, failed_binds=1)],
    ),
    "is moved": ([[P], [node("m"), pod("p", nodeName="m")]], [attempt("m", 1, 1)]),
    "arrives on its node": ([[pod("p", nodeName="n")]], [attempt("n", 1, 1, bind_seq=None)]),
    "is let through a gate": (
        [[pod("p", schedulingGates=[{"name": "g"}])], [P]],
        [attempt("n", 1, 2)],
    ),
    "loses its node": (
        [[P], [deleted(node("n"))], [deleted(P)]],
        [attempt("n", 1, 1, 3, "node_lost")],
    ),
    "keeps a queue that is deleted": (
        [[queue("q"), pod("p", labels={"moorage/queue": "q"})], [deleted(queue("q"))]],
        [attempt("n", 1, 1, queue="q")],
    ),
    "finishes and expires": (
        [[P], [phase("Succeeded")], [pod("other") | {"status": {"phase": "Failed"}}]],
        [attempt("n", 1, 1, 2, "succeeded")],
    ),
}


@pytest.mark.parametrize(("rounds", "wanted"), STORIES.values(), ids=STORIES)
def test_a_pod_that(cli, rounds, wanted, monkeypatch):
    monkeypatch.setattr(PastAttempts, "MOST_FINISHED", 1)
    events = [at(second, each) for second, round_ in enumerate(rounds, 1) for each in round_]
    cli.run(node("n", "1"), *events, evict=False)
    rows = [row for row in asyncio.run(attempts_in(cli.db, cli.pool)) if row["pod"] == "default/p"]
    assert len(rows) == len(wanted)
    assert [row | each for row, each in zip(rows, wanted, strict=True)] == rows


async def begin_to_lead(log):
    """A replica, and a function that commits a cycle in which a pod takes the last one's place."""
    lease, replica = await Lease.acquire(log), Replica()
    replica.keep_journal()

    async def replace_a_pod():
        second = replica.cycle + 1
        async with replica.lock:
            opened = OpenCycle(replica.engine, datetime.fromisoformat(time_of(second)))
            for each in (node("n"), with_uid(P, str(second))):
                opened.take(parse_event(each), "test")
            row = replica.record(opened.close(10), None, lease.epoch)
        await lease.append([row])

    return replica, replace_a_pod


async def test_a_leader_keeps_a_bounded_journal_and_has_the_rest_read_from_the_log(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(tables, "FOLLOW_EVERY_S", 0.02)
    monkeypatch.setattr(AttemptJournal, "MOST_NOTES", 5)
    caplog.set_level(logging.INFO, "moorage")
    db = str(tmp_path / "log.db")
    async with open_log(db, "default", "create") as log:
        replica, replace_a_pod = await begin_to_lead(log)

        async def is_whole():
            found = [(row["started"], row["ended"]) for row in await attempts_in(db, "default")]
            times = [START + second for second in range(1, replica.cycle + 1)]
            return found == list(zip(times, [*times[1:], None], strict=True))

        async def be_refused_for(cycles):
            caplog.clear()
            await execute(db, "ALTER TABLE attempts RENAME TO elsewhere")
            for _ in range(cycles):
                await replace_a_pod()
                assert replica.keep_journal().size <= 5
            await eventually(lambda: "no such table" in caplog.text, "a warning")
            await execute(db, "ALTER TABLE elsewhere RENAME TO attempts")
            await eventually(is_whole, "the attempts")
            await replace_a_pod()
            await eventually(is_whole, "the next attempt")
            return "filling in the attempts" in caplog.text

        async def lead():
            assert not await be_refused_for(cycles=4)
            assert await be_refused_for(cycles=20)

        await race(lead(), keep_tables(log, replica))


async def test_filling_follows_a_log_that_outgrows_the_journal_meanwhile(tmp_path, monkeypatch):
    monkeypatch.setattr(AttemptJournal, "MOST_NOTES", 5)
    async with open_log(str(tmp_path / "log.db"), "default", "create") as log:
        _, replace_a_pod = await begin_to_lead(log)
        await replace_a_pod()

        async def load_while_the_leader_goes_on(*arguments):
            for _ in range(9):
                await replace_a_pod()
            return await load(*arguments)

        monkeypatch.setattr(attempts, "load", load_while_the_leader_goes_on)
        await attempts.Attempts(log, Pace()).fill()
        assert len(await attempts_in(log.database.location, log.pool)) == 10


async def test_pruning_does_not_pass_a_leader_that_has_yet_to_write_them(db, pool, monkeypatch):
    monkeypatch.setattr(pruning, "WAIT_FOR_LEADER_S", 0)
    monkeypatch.setattr("moorage.log.lease.LEASE_MS", 600_000)
    before = datetime.fromisoformat(time_of(3))
    async with open_log(db, pool, "create") as log:
        replica, replace_a_pod = await begin_to_lead(log)
        for _ in range(4):
            await replace_a_pod()
        with pytest.raises(MoorageError, match="nothing was dropped"):
            await pruning.prune_with_tables(log, before)
        assert (await log.oldest()).cycle == 1
        await Tables(log).update(replica)
        assert (await pruning.prune_with_tables(log, before)).dropped_cycles == 2
    assert [row["uid"] for row in await attempts_in(db, pool)] == ["3", "4"]


@pytest.mark.parametrize(
    ("changes", "rows", "rests"),
    [(GENTLE_CHANGES, 100, True), (2 * GENTLE_CHANGES, ROWS_AT_ONCE, False)],
)
async def test_only_a_large_update_hurries(changes, rows, rests, monkeypatch):
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    pace = LeadersPace(is_postgres=True)
    pace.begin(changes)
    with monkeypatch.context() as patch:
        patch.setattr(asyncio, "sleep", sleep)
        await pace.pause(waited_s=1e-9)
    assert (pace.rows_at_once, slept != [0]) == (rows, rests)
