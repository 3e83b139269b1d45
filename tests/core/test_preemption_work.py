"""A turn that preempts, or respects reservations, searches few nodes and moves few pods.

The arithmetic that makes it so is checked here too, since small clusters do not call for it.
"""

from collections import Counter

import pytest

from benchmarks import growth_preemption as cases
from moorage.core.placement import preemption
from moorage.core.placement.beside_reservations import _RoomBesideReservations
from moorage.core.placement.drift import drifted
from moorage.core.placement.eviction_bounds import EvictionBounds
from moorage.core.placement.reclaimable import Reclaimable
from moorage.core.placement.victims import VictimSearch
from moorage.core.policy.precedence import Precedence
from moorage.core.scheduling import loop
from moorage.core.state.transaction import Transaction
from tests.builders import ZONE, avoiding, deleted, gang, node, pod, spread_over, thing
from tests.core.histories import THEMES, write_history
from tests.core.histories.players import compare
from tests.core.schedulers import RealScheduler, play

WEB = {"app": "web"}
RULES = {
    "plain": {},
    "spread": {"topologySpreadConstraints": spread_over(ZONE, WEB, 1)},
    "one to a node": {"affinity": avoiding(WEB)},
}


@pytest.fixture
def work(monkeypatch):
    """How many nodes are searched for victims, pods moved in transactions, and pods read."""
    done = Counter()

    def count(owner, method, name, amount=lambda *_: 1):
        original = getattr(owner, method)

        def counted(self, *arguments):
            done[name] += amount(*arguments)
            return original(self, *arguments)

        monkeypatch.setattr(owner, method, counted)

    count(VictimSearch, "run", "searched")
    count(Transaction, "add", "moved")
    count(Transaction, "remove", "moved")
    count(Precedence, "shields", "read", lambda pods, _: len(pods))
    return done


def with_holders(count, cpu="4", **spec):
    scheduler = RealScheduler()
    holders = [pod(f"w{i}", cpu, WEB, priority=9, **spec) for i in range(count)]
    return scheduler, play(scheduler, *cases.full_nodes(120), *holders)


def types(decisions):
    return [each["type"] for each in decisions]


@pytest.mark.parametrize("allowed", [None, 0, 1, 1000])
def test_a_pod_of_a_new_size_and_priority_searches_one_node(work, allowed):
    scheduler, budgets = RealScheduler(), []
    if allowed is not None:
        spec = {"selector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}}
        status = {"disruptionsAllowed": allowed}
        budgets = [thing("PodDisruptionBudget", "all", spec=spec, status=status)]
    first, *others = cases.unlike_preemptors(12)
    play(scheduler, *cases.mixed_nodes(150), *budgets, first)
    for each in others:
        work.clear()
        assert types(play(scheduler, each)) == ["preempt"]
        assert work["searched"] == 1
        assert work["read"] < 40


def test_no_node_is_searched_where_a_strict_budget_forbids_every_victim(work):
    scheduler = RealScheduler({"preemption": {"budgets": "strict"}})
    budget = thing("PodDisruptionBudget", "all", spec={"selector": {}})
    events = [*cases.full_nodes(60), budget | {"status": {"disruptionsAllowed": 0}}]
    assert types(play(scheduler, *events, pod("p", "4", priority=9))) == ["unschedulable"]
    assert work["searched"] == 0
    assert types(play(scheduler, budget | {"status": {"disruptionsAllowed": 1}})) == ["preempt"]


def test_a_gang_of_unlike_members_searches_a_few_nodes_for_each(work):
    events = gang("job", 10, priority=9)
    for i, each in enumerate(events[1:]):
        each["spec"]["containers"][0]["resources"]["requests"]["cpu"] = f"{4000 - i}m"
    assert types(play(RealScheduler(), *cases.full_nodes(120), *events)) == ["preempt"] * 10
    assert work["searched"] <= 50


@pytest.mark.parametrize("rule", RULES)
def test_a_holder_moves_only_the_pods_of_the_nodes_that_it_asks_about(work, monkeypatch, rule):
    scheduler, made = with_holders(90, **RULES[rule])
    most, attempt = Counter(), loop.attempt

    def measured(*arguments):
        nonlocal most
        work.clear()
        outcome = attempt(*arguments)
        most |= work
        return outcome

    monkeypatch.setattr(loop, "attempt", measured)
    # The first holder takes the room of a later one, which then has to preempt again.
    victim = made[60]["victims"][0]["pod"].removeprefix("default/")
    assert {"bind", "preempt"} <= set(types(play(scheduler, deleted(pod(victim)))))
    assert 0 < most["searched"] <= 3
    assert most["moved"] <= 30


@pytest.mark.parametrize("rule", RULES)
def test_saying_why_a_pod_waits_moves_no_reservation(work, rule):
    scheduler, _ = with_holders(90, **RULES[rule])
    work.clear()
    assert types(play(scheduler, pod("p", "4", WEB, **RULES[rule]))) == ["unschedulable"]
    assert work["moved"] == 0


def test_a_node_that_refuses_a_shape_is_not_searched_again_for_another_size(work):
    scheduler, _ = with_holders(90, affinity=avoiding(WEB))
    work.clear()
    made = play(scheduler, pod("p", "3", WEB, priority=9, affinity=avoiding(WEB)))
    assert types(made) == ["preempt"]
    assert work["searched"] <= 2


def test_a_gang_that_preempts_leaves_the_reservations_of_full_nodes_where_they_are(work):
    scheduler, _ = with_holders(90, "16")
    work.clear()
    assert types(play(scheduler, *gang("job", 2, "16", priority=9))) == ["preempt"] * 2
    assert work["moved"] < 90


def test_levels_that_outrank_the_same_pods_share_their_reclaimable_room():
    scheduler = RealScheduler()
    running = [pod(f"b{each}", "1", nodeName="n", priority=each) for each in (0, 50)]
    play(scheduler, node("n", "2"), *running)
    of = scheduler.inner._engine.loop.reclaimables.of
    assert of(0) is None
    assert of(1) is of(50) is not of(51)
    assert [of(level).room("cpu").cells[0] for level in (50, 51)] == [1000, 2000]


def test_requests_whose_sum_is_beyond_64_bits_are_added_exactly():
    def sized(name, memory, **spec):
        resources = {"requests": {"memory": memory}}
        return thing("Pod", name, spec={"containers": [{"resources": resources}], **spec})

    events = [node(f"n{i}", memory="7Ei") for i in range(30)]
    events += [sized(f"b{i}", "4Ei", nodeName=f"n{i // 5}") for i in range(149)]
    (made,) = play(RealScheduler(), *events, sized("p", "3Ei", priority=9))
    assert (made["node"], len(made["victims"])) == ("n29", 3)


def test_arrays_that_have_drifted_are_named():
    engine = with_holders(3)[0].inner._engine
    precedence, reclaimables = engine.precedence, engine.loop.reclaimables
    assert not drifted(precedence, reclaimables)
    precedence.under_way.rows += 1
    assert drifted(precedence, reclaimables) == ["the preemptions under way"]
    reclaimables.bound_pods.amounts("cpu")[0] += 1
    reclaimables.of(9).room("cpu").cells[0] += 1
    assert len(drifted(precedence, reclaimables)) == 3


@pytest.mark.parametrize(
    "theme",
    ["preemption", "preemption-by-rules", "preemption-for-volumes", "gangs", "many-victims"],
)
def test_the_arithmetic_for_many_nodes_decides_as_the_plain_scheduler_does(monkeypatch, theme):
    monkeypatch.setattr(preemption._Evictions, "FEW_ROWS", 0)
    monkeypatch.setattr(_RoomBesideReservations, "FEW_ROWS", 0)
    monkeypatch.setattr(Reclaimable, "FEW_ROWS", 1)
    checked = Counter()

    def checked_bounds(context, pods, allowances, override, uncacheable, wanted):
        """No search may find what is cheaper than its node's bound, or where there is no bound."""
        bounds = EvictionBounds(context, pods, allowances, override, uncacheable, wanted)
        keys = {row: bounds.key(rank) for rank, row in enumerate(bounds.rows.array.tolist())}
        for each in context.cluster.nodes.at(wanted):
            if found := VictimSearch(context, each, context.node_filters, override).run(allowances):
                assert keys[each.row] <= found[:-1]
                checked["bounds"] += 1
        return bounds

    monkeypatch.setattr(preemption, "EvictionBounds", checked_bounds)
    for number in range(2):
        compare(write_history(THEMES[theme], f"arithmetic {number}"))
    assert checked
