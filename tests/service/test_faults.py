"""No fault loses or repeats a decision."""

import signal

import pytest

from moorage.log.store import open_log
from moorage.server.loop import DECISIONS_PER_CYCLE
from scripts.local_services import Kafka, Postgres
from tests.builders import gang, large_node, node, small_pod
from tests.service.faults import FAULTS, Trial
from tests.service.harness import Serve, eventually

# Each plants a fault in a real process, at the point where the decision for pod "doomed" passes.
BETWEEN_COMMIT_AND_PUBLISH = """
import os, signal
from moorage.kafka.publisher import Publisher
publish = Publisher.publish
async def die_first(self, decisions):
    if any(decision.pod == "default/doomed" for decision in decisions):
        os.kill(os.getpid(), signal.SIGKILL)
    await publish(self, decisions)
Publisher.publish = die_first
"""
AROUND = """
import os, signal
from {module} import {owner} as owner
from moorage.server.loop import Loop
run_cycle, original, armed = Loop._run_cycle, owner.{method}, []
async def arm(self, *arguments):
    cycle = await run_cycle(self, *arguments)
    armed.extend(each for each in cycle.decisions if each.pod == "default/doomed")
    return cycle
async def faulty(self, *arguments):
    if not armed:
        return await original(self, *arguments)
    armed.clear()
    {fault}
Loop._run_cycle, owner.{method} = arm, faulty
"""
COMMIT = {"module": "moorage.log.lease", "owner": "Lease", "method": "append"}
END_TRANSACTION = {
    "module": "aiokafka",
    "owner": "AIOKafkaProducer",
    "method": "commit_transaction",
}
GO_ON = "await original(self, *arguments)"
DIE = "os.kill(os.getpid(), signal.SIGKILL)"
PAUSE = "os.kill(os.getpid(), signal.SIGSTOP)"
AFTER_THE_FIRST_BATCH = """
import os, signal
from moorage.kafka.publisher import Publisher
batches = Publisher._batches
def first_only(self, decisions):
    yield next(batches(self, decisions))
    os.kill(os.getpid(), signal.SIGKILL)
Publisher._batches = first_only
"""
COUNT_STATES = """
import gc, logging
from moorage.core.state.cluster import Cluster
from moorage.runtime import garbage
from moorage.server.term import Term
garbage.STEP_S, run = 0.001, Term.run
async def count_first(self):
    gc.unfreeze()
    states = sum(isinstance(each, Cluster) and bool(each.pods) for each in gc.get_objects())
    logging.warning("counted", extra={"states": states})
    await run(self)
Term.run = count_first
"""
DOUBT = "from moorage.log.errors import DatabaseError; raise DatabaseError('connection lost')"


def pods(prefix, count=20):
    return [small_pod(f"{prefix}{number}") for number in range(count)]


async def warm_up(leader, audit):
    await leader.leading()
    audit.send(large_node("n1"), *pods("before"))
    await audit.check()
    # The cycle that holds the fault must be the only one under way.
    audit.send(small_pod("doomed"))


async def head_seq(postgres, pool):
    async with open_log(postgres, pool) as log:
        return (await log.head()).seq


async def test_each_kind_of_fault_under_load(kafka, postgres):
    """Asks for the shared servers only to be skipped where none can be had."""
    with Kafka() as own_kafka, Postgres() as own_postgres:
        audit = await Trial(own_kafka, own_postgres, seed=1).run(FAULTS)
    assert {"bind", "rejected"} <= {decision["type"] for decision in audit.decisions}


async def test_a_restart_in_mid_stream(kafka, postgres, pool, topics, audit):
    audit.send(node("n1", cpu="1000"), *pods("a", 3000))
    async with Serve(kafka, postgres, pool) as first:
        await first.leading()
        audit.send(*pods("b", 3000), flush=False)
    assert first.process.returncode == 0
    # It drained: what it had committed is published, with no successor's help.
    committed = await head_seq(postgres, pool)
    assert len(await topics.read(committed)) == committed

    audit.send(*pods("c"))
    async with Serve(kafka, postgres, pool):
        await audit.check()
    assert len(audit.decisions) == 6020


@pytest.mark.parametrize(
    ("fault", "records_left_open"),
    [
        (BETWEEN_COMMIT_AND_PUBLISH, 0),
        (AROUND.format(**END_TRANSACTION, fault=DIE), 1),
    ],
    ids=["between commit and publish", "in the middle of a transaction"],
)
async def test_a_crash(kafka, postgres, pool, topics, audit, fault, records_left_open):
    async with Serve(kafka, postgres, pool, prelude=fault) as leader:
        await warm_up(leader, audit)
        assert await leader.exited() == -signal.SIGKILL
    assert await head_seq(postgres, pool) == 21
    assert len(await topics.read(20)) == 20
    assert len(await topics.records(20, "read_uncommitted")) == 20 + records_left_open

    audit.send(*pods("after"))
    async with Serve(kafka, postgres, pool):
        await audit.check()
    assert len(audit.decisions) == 41


async def test_a_crash_shows_no_part_of_a_gang(kafka, postgres, pool, topics, audit):
    size = 2 * DECISIONS_PER_CYCLE
    group, *members = gang("with-a-name-that-fills-several-batches", size)
    # A sync holds the scheduling back until all the members are there.
    begin, end = {"type": "SYNC_BEGIN"}, {"type": "SYNC_END"}
    audit.send(begin, large_node("n1"), group, *members, end)
    async with Serve(kafka, postgres, pool, prelude=AFTER_THE_FIRST_BATCH) as leader:
        assert await leader.exited() == -signal.SIGKILL
    assert 0 < len(await topics.records(1, "read_uncommitted")) < size
    assert await topics.read(0) == []

    async with Serve(kafka, postgres, pool):
        await audit.check()
    assert audit.cycles == [(1, size)]
    assert {decision["type"] for decision in audit.decisions} == {"bind"}


@pytest.mark.parametrize("where", [COMMIT, END_TRANSACTION], ids=["commit", "publish"])
async def test_a_paused_leader_wakes_to_find_that_it_cannot(kafka, postgres, pool, audit, where):
    fault = AROUND.format(**where, fault=f"{PAUSE}; {GO_ON}")
    async with Serve(kafka, postgres, pool, prelude=fault) as paused:
        await warm_up(paused, audit)
        async with Serve(kafka, postgres, pool) as successor:
            await successor.leading()
            audit.send(*pods("meanwhile"))
            await audit.check()

            paused.signal(signal.SIGCONT)
            await paused.standing_by()
            audit.send(*pods("after"))
            await audit.check()
    assert len(audit.decisions) == 61


@pytest.mark.parametrize("fault", [DOUBT, f"{GO_ON}; {DOUBT}"], ids=["failed", "took effect"])
async def test_a_doubtful_commit_that(kafka, postgres, pool, audit, fault):
    once = AROUND.format(**COMMIT, fault=f"Loop._run_cycle = run_cycle; {fault}")
    async with Serve(kafka, postgres, pool, prelude=once + COUNT_STATES) as serve:
        await warm_up(serve, audit)
        await eventually(lambda: "connection lost" in serve.output, "the fault")
        audit.send(*pods("after"))
        await audit.check()
    assert len(audit.decisions) == 41
    counts = [record["states"] for record in serve.records if "states" in record]
    assert counts[-1] == 1, "a state that was dropped is freed"
