import pytest

from moorage.adapters.nomad.pins import Copy, pins_of, users_constraints, with_pins
from moorage.adapters.nomad.refusals import may_rewrite, refusal
from tests.adapters.nomad_objects import HAND_OVER, NODE_ID, group, job, rule, task

OWN_PIN = rule("${node.unique.id}", "=", "theirs")
PINNED, WAITING = Copy(7, NODE_ID, 10, pinned=True, bound=True), Copy(7)


def pinned(subject, *copies, **options):
    return with_pins(subject, {"main": pins_of(subject)["main"].of(copies)}, **options)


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
    assert pins_of(subject)["main"].copies == (Copy(20),)
    for copy in (PINNED, WAITING, PINNED):
        subject = pinned(subject, copy)
        assert pins_of(subject)["main"][:2] == ((copy,), {copy.node} - {""})
        assert users_constraints(subject["TaskGroups"][0]) == [OWN_PIN]


def test_the_users_reschedule_and_max_parallel_outlast_the_adapters_own():
    policy = {"Attempts": 3, "Unlimited": False}
    subject = job(group(Count=3, ReschedulePolicy=policy, Update={"MaxParallel": 3}))
    outdated = Copy(7, "other", 10, outdated=True)
    for replacing, written in (("", 1), ("", 1), ("main", 2), ("", 1)):
        subject = pinned(subject, PINNED, outdated, WAITING, replacing=replacing)
        assert subject["TaskGroups"][0]["Update"]["MaxParallel"] == written
        assert pins_of(subject)["main"][3:] == (policy, 3)

    edited = {"Attempts": 5, "Unlimited": False}
    subject["TaskGroups"][0] |= {"ReschedulePolicy": edited, "Update": {"MaxParallel": 4}}
    assert pins_of(subject)["main"][3:] == (edited, 4)


@pytest.mark.parametrize(
    "change", [{"Version": 2}, {"CreateIndex": 19}], ids=["a later version", "purged since"]
)
def test_a_receipt_that_someone_else_copied_begins_a_new_attempt(change):
    assert pins_of(pinned(job(), PINNED) | change)["main"].copies == (Copy(20, NODE_ID, 10, True),)


@pytest.mark.parametrize(
    ("receipt", "copy"),
    [
        ("moorage:7:10", Copy(20, NODE_ID, 10, pinned=True)),
        ("moorage:7:10:0", PINNED),
        ("moorage:{edited", Copy(20)),
    ],
)
def test_a_receipt_of_another_form_still_hands_the_group_over(receipt, copy):
    rules = [rule("${node.unique.id}", "=", NODE_ID), rule("${node.unique.id}", "!=", receipt)]
    subject = job(group(Constraints=rules), Constraints=None)
    assert pins_of(subject)["main"][:2] == ((copy,), {NODE_ID})
    assert users_constraints(subject["TaskGroups"][0]) == []


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (job(Type="system"), "every node"),
        (job(Dispatched=True), "dispatched"),
        (job(group("a"), group("b"), Type="batch"), "a batch job for each group"),
        (job(group(Count=2), Type="batch"), "count 2"),
        (job(group(EphemeralDisk={"Sticky": True})), "ephemeral_disk"),
        (job(group(EphemeralDisk={"Migrate": True})), "ephemeral_disk"),
        (job(group(Volumes={"data": {}})), "volume"),
        (job(group(Update={"Canary": 1})), "canary"),
        (job(group(Disconnect={"LostAfter": 1})), "lost_after"),
        (job(group(Disconnect={"Replace": False})), "replace = false"),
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


@pytest.mark.parametrize(
    ("update", "refused"),
    [
        ({"MaxParallel": 1}, True),
        ({"MaxParallel": 2}, False),
        ({"MaxParallel": 0}, False),
        ({"MaxParallel": 2, "Canary": 1}, True),
        ({"MaxParallel": 2, "AutoRevert": True}, True),
    ],
)
def test_a_group_left_to_nomad_must_not_need_its_deployment(update, refused):
    groups = group("ours", Constraints=[HAND_OVER]), group("theirs", Count=2, Update=update)
    subject = job(*groups, Constraints=None)
    assert bool(refusal(subject, ["ours"])) == refused
    assert may_rewrite(subject, ["ours"]) != refused
