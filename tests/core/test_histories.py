"""The cached scheduler makes exactly the plain one's decisions, however it is run.

MOORAGE_HISTORIES=50 makes every test here fifty times as long, and MOORAGE_SEED changes the dice.
Every other history is played without the compiled kernel.
A failing history is cut down and printed; it belongs in scenarios/regressions.yaml.
"""

import os
from collections import Counter
from dataclasses import replace
from itertools import pairwise, product

import msgspec
import pytest

from moorage.core import kernel
from moorage.core.audit import audit
from moorage.core.cache import classes
from moorage.core.cache.classes import ClassCache, PodClass
from moorage.core.cache.contenders import Contenders
from moorage.core.cache.similar_sizes import SimilarSizes
from moorage.core.columns.journal import Journal
from moorage.core.cycle import Cycle, fold, redecide
from moorage.core.engine import Engine
from moorage.core.nodes.table import NodeTable
from moorage.core.placement import preemption
from moorage.core.placement.beside_reservations import _RoomBesideReservations
from moorage.core.placement.reclaimable import Reclaimable
from moorage.core.plugins import ALWAYS_FIRST, ALWAYS_LAST, PLUGINS, dynamic_resources
from moorage.core.scheduling.waking import shared_room, sharers, waiters
from moorage.core.scheduling.waking import wanted as room_wanted
from moorage.core.scheduling.waking.waiters import Waiters
from moorage.core.snapshot import capture, restore
from moorage.core.state.attempts import PastAttempts
from moorage.core.state.claims import store as claim_store
from moorage.core.state.pod_sets import PodSets
from moorage.wire.events import parse_event
from tests.core.histories import THEMES, write_history
from tests.core.histories.dice import GPU
from tests.core.histories.players import (
    NO_LIMIT,
    compare,
    cut_down,
    decisions_of,
    describe,
    one_cycle,
    play_round,
)
from tests.core.plain import resource_claims
from tests.core.plain.past import Past

LENGTH = float(os.environ.get("MOORAGE_HISTORIES", 1))
SEED = int(os.environ.get("MOORAGE_SEED", 0))
MOST_EXTRA = 60  # histories that are played for want of something that a theme must meet

every_theme = pytest.mark.parametrize("theme", THEMES)


def for_histories(theme, count, check, wants_more=lambda: False):
    """Run `check` on `count` histories of a small cluster, or on fewer of a large one."""
    least = max(1, round(count * LENGTH * THEMES[theme].length * min(1, 5 / THEMES[theme].nodes)))
    for number in range(least + MOST_EXTRA):
        if number >= least and not wants_more():
            return
        history = write_history(THEMES[theme], f"{SEED} {check.__name__} {number}")
        with pytest.MonkeyPatch.context() as patch:
            if number % 2:
                patch.setattr(kernel, "module", None)
            try:
                check(history)
            except Exception:
                history = cut_down(check, history)
                way = "with the kernel" if kernel.module else "with NumPy"
                print(f"history {number}, {way}", describe(history), sep="\n")
                check(history)
                raise


def snapshot(engine):
    return b"".join(capture(engine))


def all_decisions(history, **options):
    engine = Engine()
    return [decisions_of(play_round(engine, round_, **options)) for round_ in history]


# What a theme's histories must come across, lest they agree by never meeting anything hard.
MUST_MEET = {
    "life": ["repeated bind", "node(s) recently failed to start the pod"],
    "many-producers": [
        "the attempt has ended",
        "the attempt has finished",
        "that sync is not open",
    ],
    "failing-starts": [
        *("bind on a suspect node", "bind elsewhere", "preempt beside a suspect node"),
        *("pod evicts no more", "gang evicts no more"),
    ],
    "nodes": ["node(s) didn't satisfy plugin(s) [NodeAffinity]", "Too many pods"],
    "admission": ["bind with additions", "bind beside a resized pod"],
    "affinity": ["node(s) didn't satisfy existing pods anti-affinity rules"],
    "spread": ["node(s) didn't match pod topology spread constraints"],
    "volumes": [
        "bind to a free volume",
        "bind that provisions",
        "node(s) exceed max volume count",
        "node(s) did not have enough free storage",
    ],
    "preemption": [
        *("preempt of several", "preempt without victims", "repeated preempt"),
        *("reservation given up", "reservation replaced", "critical override"),
        "nominated pod waits",
    ],
    "gangs": ["gang bind", "gang preempt", "gang reservation given up"],
    "whole-gangs": ["gang bind", "gang preempt"],
    "queues": [
        *("reclaim", "victim in the same leaf", "queued victim of an outside pod"),
        *("demand is remembered", "past usage lowers a weight", "non-preemptible bind in a queue"),
    ],
    "queue-limits": ["remote victim under a limit", "preempt without victims", "gang preempt"],
    "changing-queues": ["queue is cut off", "cohort has no object", "hold given up: holds are off"],
    "holds": [
        *("backfill", "lent", "node passed over for a hold", "node(s) were held for a waiting pod"),
        *("gang hold", "repeated hold", "hold without an end"),
        *("holder binds there", "holder binds away", "holder preempts"),
        *("hold given up: a pod changed", "hold given up: its unit changed"),
        *("hold given up: it would not fit", "hold given up: patience ran out"),
        "hold given up: it is blocked",
    ],
    "holds-in-queues": ["backfill", "hold beside another", "hold given up: its leaf changed"],
    "indivisible-gangs": [
        *("whole gang evicted", "further member evicted", "unit spared"),
        *("gang bind", "gang preempt", "gang reservation given up"),
    ],
    "topology": [
        *("placed at the preferred level", "placed wider than the preferred level"),
        *("placed at the required level", "placed in the whole cluster"),
        "choice of domains to preempt in",
    ],
    "sharing-by-rules": ["reclaim", "gang hold", "whole gang evicted"],
    "devices": [
        *("bind on a shared device", "bind with two kinds of device", "victim on a shared device"),
        "running pods get numbers",
        *("more than one device, but no whole number", "the annotation does not match the request"),
    ],
    "shared-devices": ["hold for a share", "reclaim", "gang preempt"],
    "device-puzzles": [
        *("device passed over for a hold", "device passed over for a gang"),
        *("node passed over for a hold", "gang preempt"),
        *(f"Insufficient {GPU} on any one device", f"Insufficient {GPU} as whole devices"),
    ],
    "resource-claims": [
        *("claim of several devices", "later alternative", "admin access to a device in use"),
        *("bind with an allocated claim", "claim named again", "repeated claims", "deallocate"),
        *("cannot allocate all claims", "resourceclaim not available on the node"),
        *("fails on a device", "is not valid CEL", "to be whole", "does not exist"),
    ],
    "shared-claims": ["claim for a gang", "gang preempt", "preempt", "hold"],
    "fragmentation": ["Fragmentation chooses another device", "gang bind"],
    "pool-resources": [
        *("bind that empties the pool", "remote holder of a pool resource"),
        *("hold for a pool resource", "gang preempt"),
    ],
}


@every_theme
def test_every_decision_and_explanation_is_the_plain_schedulers(theme):
    tally = Counter()

    def equal(history):
        tally.update(compare(history))

    def unmet():
        return [each for each in MUST_MEET.get(theme, ["bind"]) if not tally[each]]

    for_histories(theme, 13, equal, wants_more=unmet)
    assert unmet() == []


@every_theme
def test_decisions_are_equal_with_no_dry_run_to_refresh_the_cache(theme):
    def unprobed(history):
        compare(history, probing=False)

    for_histories(theme, 5, unprobed)


@every_theme
def test_the_indexes_equal_a_rebuild_after_every_event_and_decision(theme):
    def audited(history):
        engine = Engine()
        for round_ in history:
            one_cycle(engine, replace(round_, events=[]), 0)
            audit(engine)
            for event in round_.events:
                engine.accept(parse_event(event))
                audit(engine)
            for _ in engine.steps([], NO_LIMIT):
                audit(engine)

    for_histories(theme, 1, audited)


@every_theme
def test_restoring_a_snapshot_after_any_decision_changes_nothing(theme):
    def restored(history):
        steady, engine = Engine(), Engine()
        for round_ in history:
            wanted = decisions_of(play_round(steady, round_))
            cycles = []
            while not cycles or cycles[-1].full:
                engine = restore(capture(engine))
                cycles.append(one_cycle(engine, round_, 1, again=bool(cycles)))
            assert decisions_of(cycles) == wanted, "decisions"
            assert snapshot(engine) == snapshot(steady), "snapshots"

    for_histories(theme, 2, restored)


@every_theme
def test_the_log_folds_to_the_same_state_and_is_decided_the_same_again(theme):
    def folded(history):
        leader, standby, verifier = Engine(), Engine(), Engine()
        for round_ in history:
            for cycle in play_round(leader, round_, max_decisions=3):
                row = msgspec.json.encode(cycle)
                fold(standby, msgspec.json.decode(row, type=Cycle))
                again = redecide(verifier, msgspec.json.decode(row, type=Cycle))
                assert again == cycle.decisions, "decisions"
            assert snapshot(standby) == snapshot(leader), "snapshots"
        assert snapshot(verifier) == snapshot(leader), "snapshots"

    for_histories(theme, 2, folded)


@every_theme
def test_a_standby_that_takes_over_decides_as_the_leader_would_have(theme):
    def taken_over(history):
        engines = [Engine(), Engine()]
        for index, (round_, wanted) in enumerate(zip(history, all_decisions(history), strict=True)):
            leader, standby = engines[:: 1 if index // 3 % 2 else -1]
            cycles = play_round(leader, round_)
            assert decisions_of(cycles) == wanted, "decisions"
            for cycle in cycles:
                fold(standby, msgspec.json.decode(msgspec.json.encode(cycle), type=Cycle))

    for_histories(theme, 2, taken_over)


@every_theme
def test_a_small_cap_gives_the_same_decisions(theme):
    def capped(history):
        assert all_decisions(history, max_decisions=1) == all_decisions(history), "decisions"

    for_histories(theme, 2, capped)


def test_finished_pods_expire_as_in_the_plain_scheduler(monkeypatch):
    monkeypatch.setattr(PastAttempts, "MOST_FINISHED", 1)
    monkeypatch.setattr(Past, "MOST_FINISHED", 1)
    for_histories("many-producers", 15, compare)


def test_a_resource_claim_takes_as_many_users_as_in_the_plain_scheduler(monkeypatch):
    for module in (claim_store, dynamic_resources):
        monkeypatch.setattr(module, "MAX_CLAIM_USERS", 2)
    monkeypatch.setattr(resource_claims, "MOST_USERS", 2)
    tally = Counter()

    def limited_users(history):
        tally.update(compare(history, probing=False))

    for_histories("resource-claims", 15, limited_users, lambda: not tally["has 2 users"])
    assert tally["has 2 users"]


TINY_LIMITS = {
    "caches dropped and swept at every chance": [
        (ClassCache, "LIMIT_BYTES", 0),
        (Engine, "SWEEP_AFTER", -(10**9)),
        (PodSets, "MEMO_ENTRIES", 1),
    ],
    "short journal, tight table": [
        (Journal, "LENGTH", 4),
        (NodeTable, "SPARE_ROWS", 1),
        (Waiters, "CELLS_PER_TEST", 2),
        (Contenders, "MOST_CELLS", 2),
        (Contenders, "MOST_EXCEPTIONS", 1),
    ],
    "rows refreshed one by one": [
        (kernel, "module", None),
        (PodClass, "FEW_ROWS", 999),
        (PodClass, "MANY_ROWS_SHARE", 999),
    ],
    "rows refreshed together, and ceilings for unlike sizes": [
        (PodClass, "FEW_ROWS", 0),
        (PodClass, "MANY_ROWS_SHARE", 999),
        (SimilarSizes, "LEADING_BITS", 1),
        (SimilarSizes, "MOST_CHANGED_SHARE", 999),
    ],
    "the arithmetic that is meant for many nodes": [
        (preemption._Evictions, "FEW_ROWS", 0),
        (_RoomBesideReservations, "FEW_ROWS", 0),
        (Reclaimable, "FEW_ROWS", 1),
        *[(module, "_FEW_ROWS", 0) for module in (shared_room, sharers, waiters, room_wanted)],
    ],
}


@every_theme
def test_the_limits_of_the_cache_change_no_decision(theme):
    def limited(history):
        wanted = all_decisions(history)
        for name, limits in TINY_LIMITS.items():
            with pytest.MonkeyPatch.context() as patch:
                for limit in limits:
                    patch.setattr(*limit)
                assert all_decisions(history) == wanted, f"decisions with {name}"

    for_histories(theme, 3, limited)


def test_large_histories_reach_every_size_of_refresh_and_of_table(monkeypatch):
    met, judge = set(), classes.cached_total

    def spy(shape, size, rows):
        met.add(type(rows).__name__)
        return judge(shape, size, rows)

    def watched(history):
        engine, sizes = Engine(), []
        for round_ in history:
            play_round(engine, round_)
            sizes.append(engine.machine.cluster.nodes.size)
        met.update(
            "grown" if new > old else "compacted" for old, new in pairwise(sizes) if new != old
        )
        compare(history, probing=False)

    monkeypatch.setattr(classes, "cached_total", spy)
    monkeypatch.setattr(kernel, "module", None)
    wanted = {"NodeInfo", "SomeRows", "AllRows", "grown", "compacted"}
    for number in range(40):
        watched(write_history(THEMES["large"], number))
        if met == wanted:
            break
    assert met == wanted, "the theme `large` no longer reaches these; give it more churn"


def test_every_plugin_has_something_to_say_in_some_history(monkeypatch):
    """Without this, the two schedulers could agree on a plugin by never using it."""
    silent = set()

    def listen(kind, hook):
        original = getattr(kind, hook)

        def heard(*arguments):
            answer = original(*arguments)
            if "score" not in hook:
                answer = list(answer)
            if answer:
                silent.discard(f"{kind.name}.{hook}")
            return answer

        silent.add(f"{kind.name}.{hook}")
        monkeypatch.setattr(kind, hook, heard)

    for kind in (*PLUGINS, *ALWAYS_FIRST, *ALWAYS_LAST):
        for hook in vars(kind).keys() & {"filters", "score", "needs", "size_score", "pod_filters"}:
            listen(kind, hook)
    for number, theme in product(range(60), THEMES.values()):
        if silent and theme.nodes < 10:
            all_decisions(write_history(theme, number))
    assert not silent, "give pods a feature that uses it, and add that feature to a theme"
