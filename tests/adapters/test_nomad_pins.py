import pytest

from moorage.adapters.nomad.attempts import group_state
from moorage.adapters.nomad.pins import Pin, pins_of, users_constraints, with_pins
from moorage.adapters.nomad.refusals import may_rewrite, refusal
from tests.adapters.nomad_objects import HAND_OVER, NODE_ID, allocation, group, job, rule, task

OWN_PIN = rule("${node.unique.id}", "=", "theirs")
PINNED, WAITING = Pin(NODE_ID, 7, 10), Pin("moorage", 7)


def test_a_users_own_pin_hands_nothing_over():
    assert pins_of(job(group(Constraints=[OWN_PIN]), Constraints=None)) == {}


@pytest.mark.parametrize(
    "subject",
    [
        job(group(Constraints=[OWN_PIN])),
        job(group(Constraints=[OWN_PIN, HAND_OVER]), Constraints=None),
        job(
            group(Constraints=[OWN_PIN], Tasks=[task() | {"Constraints": [HAND_OVER]}]),
            Constraints=None,
        ),
    ],
    ids=["job", "group", "task"],
)
def test_pins_are_read_back_and_the_users_rules_kept(subject):
    assert pins_of(subject) == {"main": Pin("moorage", 20)}
    for pin in (PINNED, WAITING, PINNED):
        subject = with_pins(subject, {"main": pin})
        assert pins_of(subject) == {"main": pin}
        assert users_constraints(subject["TaskGroups"][0]) == [OWN_PIN]


@pytest.mark.parametrize(
    "change", [{"Version": 2}, {"CreateIndex": 19}], ids=["a later version", "purged since"]
)
def test_a_receipt_that_someone_else_copied_begins_a_new_attempt(change):
    assert pins_of(with_pins(job(), {"main": PINNED}) | change) == {"main": Pin(NODE_ID, 20, 10)}


def test_an_earlier_releases_receipt_keeps_its_node_and_its_allocation():
    rules = [
        rule("${node.unique.id}", "=", NODE_ID),
        rule("${node.unique.id}", "!=", "moorage:7:10"),
    ]
    subject = job(group(Constraints=rules), Constraints=None)
    assert pins_of(subject) == {"main": Pin(NODE_ID, 20, 10)}
    assert users_constraints(subject["TaskGroups"][0]) == []


def test_a_new_version_of_a_finished_batch_job_is_a_new_attempt():
    now = group_state(job(Type="batch", Version=1), PINNED, [allocation("complete")])
    assert (now.pin, now.allocation) == (Pin("moorage", 20), None)


@pytest.mark.parametrize(
    ("kind", "pin", "allocations", "due", "is_pod", "failed"),
    [
        ("service", WAITING, [allocation("complete", "stop")], WAITING, False, False),
        ("service", PINNED, [allocation()], PINNED, True, False),
        ("service", PINNED, [], WAITING, False, False),
        ("service", PINNED, [allocation("failed", index=9)], WAITING, False, False),
        ("service", PINNED, [allocation("running", "stop")], PINNED, True, False),
        ("service", PINNED, [allocation("lost", "stop")], Pin("moorage", 20), False, False),
        ("service", PINNED, [allocation("failed")], WAITING, False, True),
        ("service", WAITING, [allocation()], Pin(NODE_ID, 7, 14), True, False),
        ("service", WAITING, [allocation("running", "stop")], WAITING, False, False),
        ("service", Pin(NODE_ID, 18, 14), [], Pin("moorage", 20), False, False),
        ("batch", PINNED, [allocation("complete")], PINNED, True, False),
        ("batch", PINNED, [allocation("failed")], PINNED, True, False),
        ("batch", PINNED, [allocation("failed", started=False)], WAITING, False, True),
        ("batch", PINNED, [allocation("complete", "stop")], Pin("moorage", 20), False, False),
        ("batch", PINNED, [allocation("failed", "stop")], Pin("moorage", 20), False, False),
        ("batch", PINNED, [allocation("lost")], Pin("moorage", 20), False, False),
    ],
)
def test_group_state(kind, pin, allocations, due, is_pod, failed):
    now = group_state(job(Type=kind), pin, allocations)
    assert (now.pin, bool(now.allocation), bool(now.failed)) == (due, is_pod, failed)


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (job(Type="system"), "every node"),
        (job(Dispatched=True), "dispatched"),
        (job(group("a"), group("b"), Type="batch"), "a batch job for each group"),
        (job(group(Count=2)), "count 2"),
        (job(group(Volumes={"data": {}})), "volume"),
        (job(group(Update={"Canary": 1})), "canary"),
        (job(group(Disconnect={"LostAfter": 1})), "lost_after"),
        (job(Meta={"moorage_preemption_policy": "Maybe"}), "write one of PreemptLowerPriority"),
        (job(group(Tasks=[task(Cores=1)])), "cores"),
        (job(group(Tasks=[task(Devices=[{"Constraints": [OWN_PIN]}])])), "device"),
        (job(group(Constraints=[rule("a", "like", "b")])), "operator like"),
        (job(group(Constraints=[rule("${meta.x}", "distinct_property", "2")])), "above 1"),
    ],
)
def test_refusal(subject, words):
    assert words in refusal(subject, pins_of(subject))


def test_groups_left_to_nomad_are_neither_judged_nor_run_again():
    groups = group("ours", Constraints=[HAND_OVER]), group("theirs", Count=5)
    assert refusal(job(*groups, Constraints=None), ["ours"]) is None
    assert not may_rewrite(job(*groups, Constraints=None, Type="batch"), ["ours"])
