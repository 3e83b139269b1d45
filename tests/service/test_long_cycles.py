"""A core that is slowed on purpose holds up neither the process nor any pod."""

from datetime import UTC, datetime

from moorage.core.cycle import redecide
from moorage.core.engine import Engine
from moorage.core.scheduling.loop import SchedulingLoop
from moorage.log.lease import Lease
from moorage.log.replica import Replica
from moorage.log.store import open_log
from moorage.server.loop import Batch, Loop
from moorage.wire.events import parse_event
from tests.builders import large_node, pod, small_pod
from tests.service.harness import Serve, eventually

SLOW_TURNS = """
import time
from moorage.core.scheduling.loop import SchedulingLoop
turn = SchedulingLoop._take_turn
def slow(self, *arguments):
    time.sleep(0.04)
    turn(self, *arguments)
SchedulingLoop._take_turn = slow
"""
SLOW_EVENTS = """
import time
from moorage.core.engine import Engine
accept = Engine.accept
def slow(self, event):
    time.sleep(0.04)
    return accept(self, event)
Engine.accept = slow
"""
# The turn of the pod "long" keeps the processor busy until the file "gate" exists.
ONE_LONG_TURN = """
import logging, os
from moorage.core.scheduling.loop import SchedulingLoop
from moorage.kafka import brokers
brokers.DEADLINE_S, turn = 3, SchedulingLoop._take_turn
def long(self, out, lane, pod):
    if pod.key == "default/long":
        logging.warning("in the long turn")
        while not os.path.exists({gate!r}):
            sum(range(100_000))
    turn(self, out, lane, pod)
SchedulingLoop._take_turn = long
"""


async def test_slow_turns_are_published_as_they_go_and_replay_alike(kafka, postgres, pool, audit):
    fitting = [small_pod(f"p{number}") for number in range(30)]
    hopeless = [pod(f"big{number}", cpu=f"{100 + number}", priority=9) for number in range(20)]
    audit.send(large_node("n1"), *hopeless, *fitting)
    async with Serve(kafka, postgres, pool, prelude=SLOW_TURNS) as serve:
        await serve.leading()
        await eventually(lambda: _checked(audit, 50), "every pod's decision")
    assert [each["type"] for each in audit.decisions] == ["bind"] * 30 + ["unschedulable"] * 20
    binds_together = [last - first + 1 for first, last in audit.cycles if last <= 30]
    assert max(binds_together) <= 7, "a cycle has time for seven of these turns"
    assert "try again" not in serve.output


async def test_slow_events_are_logged_in_parts_and_a_successor_reads_the_rest(
    kafka, postgres, pool, audit, topics
):
    audit.send(large_node("n1"), *(small_pod(f"p{number}") for number in range(200)))
    async with Serve(kafka, postgres, pool, prelude=SLOW_EVENTS):
        await topics.read(1)
    async with open_log(postgres, pool) as log:
        assert 0 < (await log.head()).position < 201
    async with Serve(kafka, postgres, pool):
        await audit.check()
    assert len(audit.decisions) == 200


async def test_one_long_turn_stops_neither_health_nor_the_lease_nor_publishing(
    kafka, postgres, pool, audit, topics, tmp_path
):
    gate = tmp_path / "open"
    audit.send(large_node("n1"), small_pod("long"))
    async with Serve(kafka, postgres, pool, prelude=ONE_LONG_TURN.format(gate=str(gate))) as serve:
        await eventually(lambda: "in the long turn" in serve.output, "the first cycle")
        async with Serve(kafka, postgres, pool) as standby:
            await standby.standing_by()
            for _ in range(6):  # past the lease and Kafka's deadline, as /metrics waits 0.5 s
                assert await serve.get("/healthz") == (200, "ok\n")
                assert await serve.get("/readyz") == (200, "leader\n")
                assert (await serve.metrics())["moorage_leader"] == 1
            gate.touch()
            await audit.check()
            assert standby.role == "standing by"
    assert [each["pod"] for each in audit.decisions] == ["default/long"]
    assert serve.output.count("in the long turn") == 1


async def test_a_leader_can_be_stopped_in_a_long_turn(kafka, postgres, pool, audit, tmp_path):
    audit.send(large_node("n1"), small_pod("long"))
    impatient = "from moorage.server import service; service.DRAIN_S = 0.1"
    prelude = ONE_LONG_TURN.format(gate=str(tmp_path / "never")) + impatient
    async with Serve(kafka, postgres, pool, prelude=prelude) as serve:
        await eventually(lambda: "in the long turn" in serve.output, "the first cycle")
    assert serve.process.returncode == 0
    async with Serve(kafka, postgres, pool):
        await audit.check()
    assert [each["pod"] for each in audit.decisions] == ["default/long"]


async def _checked(audit, count):
    await audit.check()
    return len(audit.decisions) >= count


class RestlessSource:
    """After the first events, it always has a change to a node, which wakes every waiting pod."""

    def __init__(self, first, is_done):
        self._first, self._is_done, self._cycles = list(first), is_done, 0

    async def read(self, previous, deadline):
        self._cycles += 1
        assert self._cycles < 2000, "the last pod never has its turn"
        if previous and self._is_done(previous):
            return None
        return Batch(datetime.now(UTC), self._inputs(), partial=len(self._first) > 1)

    def _inputs(self):
        while self._first:
            yield parse_event(self._first.pop(0)), "test"
        yield parse_event(large_node("n1", labels={"version": str(self._cycles)})), "test"

    def cursor(self):
        return None


async def test_input_that_keeps_waking_hopeless_pods_does_not_starve_those_behind():
    replica, cycles = Replica(), []

    async def sink(delivered):
        cycles.extend(delivered)

    hopeless = [
        small_pod(f"p{n}", priority=9, nodeSelector={"version": f"no{n}"}) for n in range(10)
    ]
    source = RestlessSource(
        [large_node("n1"), *hopeless, small_pod("last")], lambda cycle: cycle.decisions
    )
    async with open_log(None, "default", "create") as log:
        # With no time at all, each cycle takes one event and one step.
        await Loop(await Lease.acquire(log), replica, source, sink, cycle_limit_s=0).run()
    assert [each.pod for each in cycles[-1].decisions] == ["default/last"]
    verifier = Engine()
    assert [redecide(verifier, cycle) for cycle in cycles] == [each.decisions for each in cycles]


class LateSource:
    """It has one more pod once `is_due`."""

    def __init__(self, first, late, is_due):
        self._inputs, self._late, self._is_due = list(first), [late], is_due

    async def read(self, previous, deadline):
        if previous and previous.decisions:
            return None
        partial = bool(self._late) and len(self._inputs) > 0
        if self._late and self._is_due():
            self._inputs.append(self._late.pop())
        return Batch(datetime.now(UTC), self._draw(), partial=partial)

    def _draw(self):
        while self._inputs:
            yield parse_event(self._inputs.pop(0)), "test"

    def cursor(self):
        return None


async def test_an_urgent_pod_does_not_wait_for_the_turns_of_hopeless_ones(monkeypatch):
    turns, turn = [], SchedulingLoop._take_turn

    def counted(self, out, lane, pod):
        turns.append(pod.key)
        turn(self, out, lane, pod)

    async def sink(_):
        pass

    monkeypatch.setattr(SchedulingLoop, "_take_turn", counted)
    hopeless = [pod(f"p{number}", cpu=f"{100 + number}") for number in range(30)]
    source = LateSource(
        [large_node("n1"), *hopeless], small_pod("urgent", priority=9), lambda: len(turns) == 5
    )
    async with open_log(None, "default", "create") as log:
        await Loop(await Lease.acquire(log), Replica(), source, sink, cycle_limit_s=0).run()
    assert turns.index("default/urgent") == 5
