"""What becomes of a copy when its allocation ends, and when it may run again."""

import math

import pytest

from moorage.adapters.nomad.attempts import copy_states
from moorage.adapters.nomad.groups import Group
from moorage.adapters.nomad.pins import Copy, Pin
from moorage.adapters.nomad.rescheduling import after_failure, retry_ms, surely_stopped_ms
from tests.adapters.nomad_objects import NODE_ID, allocation, group, job

PINNED, WAITING = Copy(7, NODE_ID, 10, pinned=True, bound=True, outdated=False), Copy(7)
NEXT = Copy(21)
S = 10**9


def states(subject, copies, allocations):
    return copy_states(subject, Pin(()).of(copies), allocations)


@pytest.mark.parametrize(
    ("kind", "copy", "allocations", "due", "is_pod", "failed"),
    [
        ("service", WAITING, [allocation("complete", "stop")], WAITING, False, False),
        ("service", PINNED, [allocation()], PINNED, True, False),
        ("service", PINNED, [], WAITING, False, False),
        ("service", PINNED, [allocation("failed", index=9)], WAITING, False, False),
        ("service", PINNED, [allocation("running", "stop")], PINNED, True, False),
        ("service", PINNED, [allocation("lost", "stop")], NEXT, False, False),
        ("service", PINNED, [allocation("failed", started=False)], WAITING, False, True),
        ("service", PINNED, [allocation("failed")], Copy(21, given_up=True), False, True),
        (
            "service",
            WAITING,
            [allocation()],
            Copy(21, NODE_ID, 14, True, outdated=False),
            True,
            False,
        ),
        ("service", WAITING, [allocation("running", "stop")], WAITING, False, False),
        ("service", Copy(18, NODE_ID, 14, pinned=True), [], NEXT, False, False),
        ("batch", PINNED, [allocation("complete")], PINNED, True, False),
        ("batch", PINNED, [allocation("complete", JobVersion=-1)], NEXT, False, False),
        ("batch", PINNED, [allocation("failed")], PINNED, True, False),
        ("batch", PINNED, [allocation("failed", started=False)], WAITING, False, True),
        ("batch", PINNED, [allocation("complete", "stop")], NEXT, False, False),
        ("batch", PINNED, [allocation("failed", "stop")], NEXT, False, False),
        ("batch", PINNED, [allocation("lost")], NEXT, False, False),
    ],
)
def test_copy_state(kind, copy, allocations, due, is_pod, failed):
    (now,) = states(job(Type=kind), [copy], allocations)
    assert (now.copy, bool(now.allocation), bool(now.failed)) == (due, is_pod, failed)


def test_a_copy_takes_over_from_one_that_was_scaled_away_but_runs_on():
    kept = allocation(index=16, NodeID="other")
    (now,) = states(job(), [PINNED], [allocation(desired="stop"), kept])
    assert (now.copy.attempt, now.copy.node, now.allocation) == (21, "other", kept)


def delays_s(policy, lives_s):
    """The delay after each of so many runs, until no more are allowed."""
    failures, now_ms, delays = (), 0, []
    for life_s in lives_s:
        failed = allocation("failed", ModifyTime=(now_ms + 1000 * life_s) * 10**6)
        if not (failures := after_failure(policy, failures, failed)):
            break
        now_ms = retry_ms(failures[-1])
        delays.append(failures[-1].delay_ms // 1000)
    return delays


@pytest.mark.parametrize(
    ("function", "lives_s", "expected"),
    [
        ("constant", [1] * 3, [5, 5, 5]),
        ("exponential", [1] * 5, [5, 10, 20, 30, 30]),
        ("exponential", [1, 1, 1, 31, 1], [5, 10, 20, 5, 10]),
        ("fibonacci", [1] * 7, [5, 5, 10, 15, 25, 30, 30]),
        ("fibonacci", [1] * 6 + [31, 1, 1], [5, 5, 10, 15, 25, 30, 5, 5, 10]),
    ],
)
def test_delays_grow_to_their_ceiling_and_begin_again_after_a_long_run(function, lives_s, expected):
    policy = {"Unlimited": True, "DelayFunction": function, "Delay": 5 * S, "MaxDelay": 30 * S}
    assert delays_s(policy, lives_s) == expected


@pytest.mark.parametrize(("life_s", "retries"), [(1, 3), (25, 6)])
def test_attempts_count_only_within_the_interval(life_s, retries):
    policy = {"Attempts": 3, "Interval": 60 * S, "DelayFunction": "constant", "Delay": 5 * S}
    assert len(delays_s(policy, [life_s] * 6)) == retries


@pytest.mark.parametrize(
    ("client", "expected_ms"), [("lost", 131_000), ("running", math.inf), ("complete", 0)]
)
def test_stop_on_client_after_waits_until_the_old_copy_must_be_dead(client, expected_ms):
    spec = group(Disconnect={"StopOnClientAfter": 10 * S}, Tasks=[{"KillTimeout": 21 * S}])
    old = [allocation(client, "stop", ModifyTime=100 * S)]
    assert (surely_stopped_ms(spec, old), surely_stopped_ms(group(), old)) == (expected_ms, 0)


def test_a_job_that_was_written_while_a_copy_started_is_written_once_more():
    def seen(pin, client):
        return Group(job(), group(), pin, [allocation(client)])

    first = Pin((), max_parallel=1).of([PINNED])
    assert not seen(first, "pending").is_due
    assert not seen(first, "running").is_due
    meanwhile = seen(first, "pending").pin()
    assert not seen(meanwhile, "pending").is_due
    assert seen(meanwhile, "running").is_due
    assert not seen(seen(meanwhile, "running").pin(), "running").is_due
