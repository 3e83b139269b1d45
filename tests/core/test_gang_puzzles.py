"""Small random gangs that barely fit, or barely do not. The random histories seldom meet such."""

from collections import Counter
from itertools import product

from tests.builders import HOST, deleted, group, thing
from tests.core.histories.dice import Dice
from tests.core.histories.players import as_plain
from tests.core.histories.promises import AuditedScheduler
from tests.core.schedulers import RealScheduler, play
from tests.core.test_gang_search import GPU, member, node, pod
from tests.core.test_histories import LENGTH, SEED


def puzzle(dice, apart=0.0):
    """Nodes, and members of up to three roles."""
    nodes = [
        node(f"n{n}", dice.pick(2, 4, 4, 6, 8), dice.choice("abc"), dice.pick(0, 0, 1, 2, 4))
        for n in range(dice.randint(2, 5))
    ]
    roles, members = "xyz"[: dice.randint(1, 3)], []
    for role in roles:
        size = dice.randint(1, 4), dice.pick(0, 0, 0, 1, 2)
        rules = dice.maybe(0.55, near=(dice.pick("rack", HOST), dice.choice(roles)))
        rules |= dice.maybe(apart, apart=True)
        members += [member(f"{role}{n}", *size, **rules) for n in range(dice.pick(1, 1, 2, 3))]
    return nodes, members[:5]


def tenants_of(dice, nodes):
    for each in nodes:
        name, free = each["metadata"]["name"], each["status"]["allocatable"]["cpu"]
        while free and dice.chance(0.97):
            cpu = dice.pick(1, free, dice.randint(1, free))
            labels, priority = dice.maybe(0.3, app="db"), dice.pick(0, 1, 2, 3, 4, 5, 9)
            yield pod(f"{name}-{free}", cpu, labels=labels, nodeName=name, priority=priority)
            free -= cpu


def starts(nodes, members):
    return play(RealScheduler(), *nodes, group(len(members)), *members)[0]["type"] == "bind"


def test_both_schedulers_arrange_them_alike():
    tally = Counter()
    for number in range(round(500 * LENGTH)):
        dice = Dice(f"{SEED} {number}")
        nodes, members = puzzle(dice, apart=0.1)
        if len(members) < 3 or not starts(nodes, members):  # it would only take time
            continue
        tenants = list(tenants_of(dice, nodes)) if dice.chance(0.8) else []
        spec = {"selector": {"matchLabels": {"app": "db"}}, "maxUnavailable": dice.pick(0, 1, 9)}
        minimum = max(1, len(members) - dice.pick(0, 0, 0, 1))
        events = [*nodes, *tenants, thing("PodDisruptionBudget", "db", spec=spec), group(minimum)]
        events += members
        config = {"preemption": dice.maybe(0.3, budgets="strict")}
        real, plain = RealScheduler(config), AuditedScheduler()
        plain.cluster.configure(config)
        while events:
            got, wanted = play(real, *events), play(plain, *events)
            assert [as_plain(*pair) for pair in zip(got, wanted, strict=True)] == wanted, number
            victims = [victim["pod"] for each in got for victim in each.get("victims", ())]
            events = [deleted(pod(key.removeprefix("default/"), 0)) for key in victims]
        assert not any(each.reserved for each in plain.cluster.pods.values()), number
        tally += plain.tally
    assert all(tally[each] for each in ("search for room", "search for victims", "victim spared"))


def has_room(members, homes):
    return all(
        sum(
            m["spec"]["resources"]["requests"][name]
            for m, h in zip(members, homes, strict=True)
            if h is home
        )
        <= home["status"]["allocatable"][name]
        for home in homes
        for name in ("cpu", GPU)
    )


def may_join(joining, home, started):
    for terms in joining["spec"]["affinity"].get("podAffinity", {}).values():
        role, key = terms[0]["labelSelector"]["matchLabels"]["role"], terms[0]["topologyKey"]
        homes = [h for m, h in started if m["metadata"]["labels"]["role"] == role]
        if not homes:
            return joining["metadata"]["labels"]["role"] == role
        domain = (lambda h: h["metadata"]["labels"]) if key == "rack" else id
        return domain(home) in map(domain, homes)
    return True


def can_start(waiting, started=()):
    return not waiting or any(
        may_join(*each, started)
        and can_start([w for w in waiting if w is not each], [*started, each])
        for each in waiting
    )


def test_nearly_all_that_can_start_do_and_no_other():
    """Every assignment of members to nodes is tried, in every order."""
    outcomes = Counter()
    for number in range(round(300 * LENGTH)):
        nodes, members = puzzle(Dice(f"{SEED} {number}"))
        could = any(
            has_room(members, homes) and can_start(list(zip(members, homes, strict=True)))
            for homes in product(nodes, repeat=len(members))
        )
        outcomes[could, starts(nodes, members)] += 1
    assert not outcomes[False, True]
    assert outcomes[True, False] < outcomes[True, True] / 50
