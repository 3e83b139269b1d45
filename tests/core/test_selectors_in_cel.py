"""Device selectors: what they read, what they may cost, and how they fail."""

import subprocess
import sys

import msgspec
import pytest

from moorage.core.model.cel.program import Program
from moorage.core.state.claims import selectors
from moorage.wire.resource_claims import Device
from tests.builders import node
from tests.claim_builders import (
    DRIVER,
    GPU,
    claiming,
    device,
    device_class,
    device_slice,
    gpus,
    request,
)
from tests.core.schedulers import RealScheduler, decide, play

CARD = device("card", model="a100", index=3, mig=True, firmware={"version": "1.2.3-rc.1"})
CARD["attributes"]["example.com/numa"] = {"int": 1}
CARD["capacity"] = {"memory": {"value": "80Gi"}}
MEMORY = f'device.capacity["{DRIVER}"].memory'
TEN = str(list(range(10)))


def verdict(expression):
    program = Program(expression)
    return program.problem or program.verdict(DRIVER, msgspec.convert(CARD, Device))


@pytest.mark.parametrize(
    "expression",
    [
        "device.attributes[device.driver].model == 'a100'",
        "device['attributes']['example.com']['nu' + 'ma'] == 1",
        "cel.bind(all, device.attributes, all['absent.io'] == {} && all.absent == {})",
        f"[{GPU}][0].index == 3 && (true ? {GPU} : {{}}).mig",
        f"size({GPU}) == 4 && size(device.attributes) == 2",
        f"device.attributes[?'{DRIVER}'].?index.orValue(0) == 3",
        f"device.attributes[?'{DRIVER}'].orValue({{}}).mig",
        f"{GPU}.?model.optMap(name, name.size()).value() == 4",
        "device.attributes.exists(domain, 'numa' in device.attributes[domain])",
        "[1].all(device, device == 1 && .device.driver != '')",
        f"{GPU}.map(name, name) == ['firmware', 'index', 'mig', 'model']",
        "{'d': 1, 'c': 1, 'b': 1, 'a': 1, 'e': 1}.filter(key, true).join() == 'abcde'",
        "{'a': optional.of(1)}.all(key, key == 'a')",
        f"sign(quantity('-1').add({MEMORY})) == 1 && sign(quantity('-500m')) == -1",
        f"{GPU}.firmware.isLessThan(semver('01.02.03', true)) && !isSemver('1..3', true)",
        f"!{GPU}.model.matches('^[0-9a-f]{{8}}-[0-9a-f]{{4}}-[0-9a-f]{{4}}-[0-9a-f]{{12}}$')",
    ],
)
def test_these_hold(expression):
    assert verdict(expression) is True


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ("".join(f"{TEN}.all(v{n}, " for n in range(9)) + "true" + ")" * 9, "could cost too much"),
        ("cel.bind(s, 'ab', " + "cel.bind(s, s + s, " * 25 + "s == ''" + ")" * 26, "could cost"),
        ("cel.bind(s, 1, " + "cel.bind(s, [s,s,s,s], " * 20 + "s == s" + ")" * 21, "could cost"),
        (f"{GPU}.model" + f".replace('', {GPU}.model)" * 5 + " == ''", "could cost too much"),
        (rf"{GPU}.model.matches(r'\pL{{400}}')", "could cost too much"),
        (f"'a'.matches({GPU}.model)", "write it as a literal"),
        ("(" * 4000 + "true" + ")" * 4000, "is not valid CEL"),
        ("{1: 1}.all(x, " * 25 + "true" + ")" * 25, "is nested too deeply"),
        ("[1]" + ".map(x, [[[[[[x]]]]]])" * 7 + " == []", "nests its lists and maps too deeply"),
        ("1 +", "is not valid CEL (1:4: Syntax error"),
        ("gpu.model == 'a100'", "names gpu, which is unknown"),
        ("device.model == 'a100'", "reads device.model"),
        ("url('a').getHost() == ''", "calls url(), which Moorage does not have"),
        ("moorage.Quantity{}.isInteger()", "builds a moorage.Quantity"),
        (
            f"{GPU}.absent",
            'Key not found in map : "absent"; check its spelling, or test for it with has()',
        ),
        (f"{GPU}.index", "it gives no bool"),
        (f"{MEMORY} < quantity('1Gi')", "as in x.compareTo(quantity("),
        ("device.capacity.memory.isLessThan(quantity('1'))", 'device.capacity["DOMAIN"].memory'),
        (rf"{GPU}.model.matches(r'((a{{99}}\Q(\E[(]){{99}})(?i){{99}}')", "could cost too much"),
        (f"{MEMORY}.compareTo({GPU}.firmware) == 0", "a quantity() is needed here"),
        ("quantity('2GB').isInteger()", "write 2G or 2Gi"),
        ("{?1: device} == {}", "a value is of the wrong type"),
    ],
    ids=lambda text: text[:30],
)
def test_these_fail_and_say_why(expression, problem):
    assert problem in verdict(expression)


def unique_cards(nodes):
    for n in range(nodes):
        cards = [device(f"g{i}", uuid=f"{n}-{i}", model=f"m{i % 2}") for i in range(4)]
        yield from (node(f"n{n}"), device_slice(f"n{n}", cards))


def test_a_selector_is_evaluated_once_for_each_kind_of_device_that_it_can_tell_apart(calls):
    evaluated = calls(Program, "_evaluate")
    wanted = f"cel.bind(once, {GPU}, has(once.model) && once.model == 'm1')"
    pods = [e for n in range(9) for e in claiming(f"p{n}", request("g", wanted, count=1 + n % 2))]
    decisions = decide(device_class(), *unique_cards(10), *pods)
    assert [each["type"] for each in decisions] == ["bind"] * 9
    assert len(evaluated) == 2


def test_an_attribute_that_is_only_compared_with_texts_makes_few_kinds(calls):
    evaluated = calls(Program, "_evaluate")
    wanted = request("g", f"{GPU}.uuid in ['7-1', '7-2'] && '7-1' != {GPU}.uuid")
    (bind,) = decide(device_class(), *unique_cards(10), *claiming("p", wanted))
    assert (bind["node"], bind["claims"][0]["devices"][0]["device"]) == ("n7", "g2")
    assert len(evaluated) == 3


def test_a_pattern_for_a_uuid_may_be_tried_on_each_device_of_a_large_pool():
    program = Program(GPU + ".uuid.matches('^GPU-[0-9a-f]{8}-([0-9a-f]{4}-){3}[0-9a-f]{12}$')")
    assert 0 < 40_000 * (program.cost + selectors._EVALUATION) < selectors.MOST_COST_IN_POOL


@pytest.mark.parametrize(
    ("expression", "remedy"),
    [
        ("device.attributes.model == 'a100'", 'device.attributes["DOMAIN"].model'),
        (f"device.attributes['{DRIVER}/model'] == 'a100'", f"{GPU}.model"),
        (f"{MEMORY} == '80Gi'", 'one as in quantity("40Gi")'),
    ],
)
def test_a_comparison_that_never_holds_is_pointed_out_and_refuses_nothing_more(expression, remedy):
    pods = (
        *claiming("a", request("g", expression)),
        *claiming("b", request("g", f"!({expression})")),
    )
    bind, refusal = decide(device_class(), node("n"), device_slice("n", [CARD]), *pods)
    assert bind["pod"] == "default/b"
    assert "cannot allocate all claims (request g: selector 0 " in refusal["message"]
    assert refusal["message"].endswith(f"; write {remedy}).")


def test_a_costly_selector_is_refused_while_it_can_tell_too_many_kinds_apart(monkeypatch):
    monkeypatch.setattr(selectors, "MOST_COST_IN_POOL", 10_000)
    scheduler, pool = RealScheduler(), list(unique_cards(20))
    by_name = claiming("by-name", request("g", f"{GPU}.model.matches('^m{{1,99}}1')"))
    by_loop = claiming("by-loop", request("g", f"{GPU}.exists(name, name.startsWith('m'))"))
    bind, refusal = play(scheduler, device_class(), *pool, *by_name, *by_loop)
    assert bind["pod"] == "default/by-name"
    assert "cost too much for this many kinds of device" in refusal["message"]
    alike = [device_slice(f"n{n}", gpus(4, model="m1")) for n in range(20)]
    assert [each["type"] for each in play(scheduler, *alike)] == ["bind"]


def test_a_bad_expression_costs_only_its_claim_until_it_is_mended():
    scheduler, broken = RealScheduler(), device_class("broken", "true", "device.driver ==")
    bad = claiming("bad", request("card", deviceClassName="broken"))
    bind, refusal = play(scheduler, device_class(), broken, *unique_cards(1), *bad, *claiming("ok"))
    assert bind["pod"] == "default/ok"
    assert refusal["message"].startswith(
        '0/1 nodes are available: claim "devices": request card: selector 1 of device class broken '
        "is not valid CEL (1:17: Syntax error"
    )
    (bind,) = play(scheduler, device_class("broken", "true"))
    assert bind["pod"] == "default/bad"


def test_a_selector_that_fails_on_a_device_refuses_only_the_nodes_that_reach_it():
    pool = [*unique_cards(3), node("other"), device_slice("other", gpus(1, uuid="1", mig=True))]
    wanted = request("card", f"quantity({GPU}.uuid).isInteger()")
    bind, refusal = decide(device_class(), *pool, *claiming("a", wanted), *claiming("b", wanted))
    assert bind["node"] == "other"
    failure = 'claim "devices": request card: selector 0 fails on a device; mend it '
    detail = '("0-0" is not a quantity; write a number with an optional suffix, such as 2, 500m'
    assert refusal["reasons"] == {"cannot allocate all claims": 1, f"{failure}{detail} or 4Gi)": 3}


def test_the_library_is_not_loaded_until_a_selector_is_met():
    code = "import sys, moorage; moorage.Scheduler(); print('cel_expr_python' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
