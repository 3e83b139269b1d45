"""What sharing promises, on random pools. The test keeps its own books, from the decisions alone.

The histories show that the two schedulers agree. These would fail if both had misread a rule.
"""

from collections import Counter
from dataclasses import replace
from datetime import datetime

import pytest

from tests.core.histories.dice import Dice
from tests.core.plain import PlainScheduler
from tests.core.pools import DevicePool, Pool
from tests.core.schedulers import RealScheduler
from tests.core.test_histories import LENGTH, SEED

every_kind = pytest.mark.parametrize(
    ("make_scheduler", "make_pool"),
    [(RealScheduler, Pool), (PlainScheduler, Pool), (RealScheduler, DevicePool)],
    ids=["real", "plain", "devices"],
)


def for_pools(make_scheduler, make_pool, count, config, run):
    """Run on `count` pools, or a fifth as many with the slow scheduler, and return the tally."""
    tally = Counter()
    for number in range(round(count * LENGTH / (1 if make_scheduler is RealScheduler else 5))):
        pool = make_pool(make_scheduler, config, Dice(f"{SEED} {run.__name__} {number}"))
        try:
            run(pool)
        except AssertionError as error:
            error.add_note(f"in pool {number}")
            raise
        tally += pool.tally
    return tally


def victims_in(decisions):
    return [victim["pod"] for each in decisions for victim in each.get("victims", ())]


@every_kind
def test_preemption_stops_although_every_victim_is_submitted_again(make_scheduler, make_pool):
    def contended(pool):
        pool.add_queues(limited=0.1)
        for _ in range(3):
            for _ in range(pool.dice.randint(2, 4)):
                pool.submit(pool.job(["a", "a", "b", "b", "c", "c", "d", ""], [0, 0, 1, 2]))
            come_to_rest(pool)

    def come_to_rest(pool):
        # Twice over, with a pause that is long enough for remembered demand to be forgotten.
        quiet = 0
        for _ in range(40):
            victims = victims_in(pool.schedule())
            quiet = 0 if victims else quiet + 1
            if quiet == 2:
                return
            for key in victims:
                pool.add_pod(*pool.delete(key))
            pool.now += pool.dice.pick(0, 1, 600) if victims else 600
        raise AssertionError("it evicts for ever")

    assert for_pools(make_scheduler, make_pool, 150, {}, contended)["preempt"] > 20


@every_kind
def test_no_bind_passes_a_limit_while_victims_are_slow_to_go(make_scheduler, make_pool):
    def limited(pool):
        pool.add_queues(limited=0.5)
        dice, marked = pool.dice, []
        for _ in range(15):
            pool.submit(pool.job("aabbc", [0, 1, 2, 3]))
            marked += victims_in(pool.schedule())
            for key in list(pool.bound):
                if dice.chance(0.4 if key in marked else 0.1):
                    pool.delete(key)
            pool.now += 60

    tally = for_pools(make_scheduler, make_pool, 50, {"holds": {"after": "1m"}}, limited)
    assert all(tally[each] for each in ("preempt", "hold", "bind up to a limit"))


@every_kind
def test_a_holder_starts_by_its_time_if_pods_keep_to_theirs(make_scheduler, make_pool):
    """All are in one leaf and of one priority, so that nothing outranks a holder."""

    def punctual(pool):
        dice, due = pool.dice, {}
        pool.add_queues(limited=0.2)
        queue = dice.pick("", "a")
        for minute in range(30):
            for key, (_, since) in list(pool.bound.items()):
                if since + pool.pods[key][1].spec["activeDeadlineSeconds"] <= pool.now:
                    pool.delete(key)
            if minute < 20 and dice.chance(0.7):
                spec = {"activeDeadlineSeconds": 60 * dice.pick(1, 2, 3, 5, 8)}
                job = replace(pool.job([queue], [0]), spec=spec)
                pool.submit(pool.small(job) if dice.chance(0.5) else job)
            for each in pool.schedule():
                if each["type"] == "hold":
                    due.setdefault(each["pod"], datetime.fromisoformat(each["until"]).timestamp())
                elif each["type"] == "bind":
                    pool.tally["holder starts"] += bool(due.pop(each["pod"], None))
                    pool.tally["bind past a holder"] += bool(due)
            assert [key for key, until in due.items() if until <= pool.now] == [], "holder is late"
            pool.now += 60

    tally = for_pools(make_scheduler, make_pool, 50, {"holds": {"after": "1m"}}, punctual)
    assert min(tally["holder starts"], tally["bind past a holder"]) > 10
