"""`moorage get events`, `get diff` and `explain --node`."""

import pytest

from moorage.replay import node_story
from tests.builders import (
    at,
    deleted,
    event,
    large_node,
    member,
    node,
    pod,
    small_pod,
    thing,
    time_of,
    with_uid,
)

HOSTILE = "\x1b[2J\u202e"


@pytest.fixture
def night(either):
    either.run(
        at(0, node("a", "4")),
        with_uid(pod("p", labels={"team": "x"}), "u1"),
        at(1, event("BIND_FAILED", pod("p", nodeName="a"), reason=f"no disk{HOSTILE}", seq=1)),
        at(2, pod("bad", "2GB")),
        thing("Secret", "s"),
        at(3, deleted(with_uid(pod("p"), "u1")) | {"reason": "cancelled"}),
        deleted(with_uid(pod("p"), "u1")),
        at(4, {"type": "SYNC_BEGIN", "id": "s1", "kinds": ["Node"]}),
        {"type": "SYNC_END", "id": "s1"},
    )
    return either


def test_events_have_their_reasons_and_are_filtered(night):
    def positions(*flags):
        return [each["event"] for each in night.json("get", "events", *flags)]

    events = night.json("get", "events")
    assert [(each["type"], each["kind"], each["name"], each["reason"][:28]) for each in events] == [
        ("ADDED", "Node", "a", ""),
        ("ADDED", "Pod", "default/p", ""),
        ("BIND_FAILED", "Pod", "default/p", f"no disk{HOSTILE}"),
        ("REJECTED", "Pod", "default/bad", "spec.containers[0].resources"),
        ("IGNORED", "Secret", "", "its kind is not read"),
        ("DELETED", "Pod", "default/p", "cancelled"),
        ("IGNORED", "Pod", "default/p", "its attempt is over, or unkn"),
        ("SYNC_BEGIN", "", "", ""),
        ("SYNC_END", "", "", ""),
    ]
    assert (events[2]["node"], events[2]["seq"], events[2]["time"]) == ("a", 1, time_of(1))
    assert positions("--type", "bind_failed,DELETED", "--type", "SYNC_END") == [3, 6, 9]
    assert positions("--kind", "nodes") == positions("--kind", "Node", "--node", "a") == [1]
    assert positions("--node", "a") == [1, 3, 6, 9]  # the sync's end dropped it
    assert positions("--since", time_of(1), "--at", time_of(3)) == [3, 4, 5, 6, 7]
    assert positions("-l", "team=x") == [2, 3, 6]
    assert positions("--at", 1) == [1, 2]

    failures = night("get", "events", "--type", "BIND_FAILED")
    assert failures.stdout.endswith("no disk\\x1b[2J\\u202e\n")
    assert failures.stderr == "Failed binds reported, by node: a 1.\n"
    assert "\x1b" not in night("explain", "--node", "a").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("get events --type FAILED", '--type is "FAILED"; write one of ADDED, MODIFIED'),
        ("get events --kind Nod", '--kind is "Nod"; write one of CSIDriver'),
        ("get pods --type ADDED", "--type is for events; `get pods` takes --at"),
        ("get diff --at 3", "`get diff` takes --from, --to"),
        ("get diff --from 5 --to 3", "--from is later than --to"),
        ("get diff --from soon", '--from is "soon"'),
        ("explain --node east-11", "the log has no node east-11; did you mean east-1?"),
        ("explain --node east-2 --at 3", "the log has no node east-2 by then"),
        ("explain db --node east-1", "give either a POD"),
        ("explain db --since 1", "--since is for --node"),
    ],
)
def test_a_bad_question_names_its_remedy(demo, words, message):
    assert message in demo.refusal(*words.split())


def test_a_diff_says_what_changed_and_nothing_else(cli):
    taint = {"key": "k", "value": "v", "effect": "NoSchedule"}
    cli.run(
        at(0, node("a", "4")),
        node("b", "4"),
        *(with_uid(pod(name, nodeName="a"), "1") for name in ("same", "again", "gone")),
        pod("grows", "5"),
    )
    cli.run(
        at(1, node("a", "4") | {"spec": {"taints": [taint]}}),
        node("b", "8"),
        thing("Namespace", "qa"),
        with_uid(pod("again", nodeName="b"), "2"),
        deleted(pod("gone")),
        pod("brief"),
        deleted(pod("brief")),
        config={"devices": {"numbered": ["nvidia.com/gpu"]}},
    )
    result = cli("get", "diff", "--from", time_of(0))
    assert [" ".join(line.split()) for line in result.stdout.splitlines()[1:]] == [
        'changed Configuration - devices.numbered from none to ["nvidia.com/gpu"]',
        "changed Node a got the taint k=v:NoSchedule",
        "changed Node b status.allocatable.cpu from 4 to 8",
        "added Namespace qa",
        "replaced Pod default/again uid from 1 to 2; node from a to b",
        "deleted Pod default/gone was bound on a",
        "changed Pod default/grows state from waiting to bound; node from none to b",
    ]
    assert result.stderr == "7 differences, over 7 events and 1 decision.\n"
    assert cli.one("get", "diff", "--from", time_of(0), "--node", "b", "--kind", "Node") == {
        "change": "changed",
        "kind": "Node",
        "name": "b",
        "fields": [{"field": "status.allocatable.cpu", "from": "4", "to": "8"}],
    }
    assert cli.json("get", "diff", "--from", time_of(1)) == []


def test_a_diff_has_what_is_not_in_a_pods_row_and_no_defaults(cli):
    claim = thing("PersistentVolumeClaim", "c", spec={"storageClassName": "none"})
    marked = claim | {
        "metadata": {"name": "c", "annotations": {"volume.kubernetes.io/selected-node": "a"}}
    }
    attachment = thing("VolumeAttachment", "v", spec={"nodeName": "a"})
    cli.run(
        at(0, claim), pod("p"), at(1, marked), attachment, member("p"), at(2, deleted(attachment))
    )
    found = cli.json("get", "diff", "--from", time_of(0), "--to", time_of(1))
    fields = {each["name"]: [one["field"] for one in each["fields"]] for each in found}
    assert fields["default/c"] == ["metadata.annotations.volume.kubernetes.io/selected-node"]
    assert "gang" in fields["default/p"]
    assert cli.one("get", "diff", "--to", time_of(1), "--node", "a")["name"] == "v"
    assert [each["type"] for each in cli.json("get", "events", "--node", "a")] == [
        "ADDED",
        "DELETED",
    ]


def story(cli, *flags):
    return [each["text"] for each in cli.one("explain", "--node", "a", *flags)["story"]]


def test_a_node_fails_its_binds_is_suspect_for_a_while_and_goes(cli):
    failures = [event("BIND_FAILED", pod(name, nodeName="a"), reason="full") for name in "xyzz"]
    cli.run(
        at(0, large_node("a")),
        large_node("a"),
        *(small_pod(name, nodeName="a") for name in "wxyz"),
        *(at(1, each) for each in failures),
        *(deleted(pod(name)) for name in "xyz"),
        at(2, node("a", "lots")),
        at(400, deleted(node("a")) | {"reason": "retired"}),
    )
    assert [text[:48] for text in story(cli)] == [
        "was added",
        *(f"default/{name} was put here by the orchestrator" for name in "wxyz"),
        *(f"default/{name} could not start: full" for name in "xyz"),
        "became suspect",
        story(cli)[9][:48],
        "ceased to be suspect",
        "was deleted: retired",
    ]
    assert story(cli)[9].startswith("had an event rejected (")
    assert cli("explain", "--node", "a", "--at", time_of(1)).stdout.startswith(
        "a is suspect, with 1 pod"
    )
    report = cli.one("explain", "--node", "a")
    assert (report["node"], [each["pod"] for each in report["pods"]]) == (None, ["default/w"])
    assert "Still bound to it, and counted nowhere" in report["remarks"][1]["text"]


def test_a_long_story_keeps_the_nodes_own_events_and_says_what_it_leaves_out(cli, monkeypatch):
    monkeypatch.setattr(node_story, "STRETCH_EVENTS", 8)
    monkeypatch.setattr(node_story, "MOST_ENTRIES", 3)
    failure = event("BIND_FAILED", pod("first", nodeName="a"), reason="full")
    churn = [[at(n, small_pod(f"p{n}")), at(n + 1, deleted(pod(f"p{n}")))] for n in range(2, 40, 2)]
    first = small_pod("first", nodeName="a")
    cli.run(
        at(0, large_node("a")),
        first,
        at(1, failure),
        deleted(first),
        *(e for two in churn for e in two),
    )
    assert story(cli) == [
        "was added",
        "default/first was reported not to have started: full",
        "default/p36 was deleted",
        "default/p38 was bound here",
        "default/p38 was deleted",
    ]
    assert (
        "Left out: 6 earlier entries, and the pods that came"
        in cli("explain", "--node", "a").stdout
    )
    assert len(story(cli, "--since", time_of(2))) == 38

    cli.prune(30)
    assert story(cli)[0] == "was already there where the log begins; the rest was pruned"
    assert cli.json("get", "events")[0]["time"] == time_of(31)


def test_a_node_is_told_of_a_victim_that_stays_and_a_reservation_that_ends(cli):
    spared = event("PREEMPT_FAILED", pod("low"), reason="budget")
    cordoned = node("a", "1") | {"spec": {"unschedulable": True}}
    events = [pod("low", nodeName="a"), at(1, pod("high", priority=9)), at(2, spared)]
    cli.run(at(0, cordoned), node("a", "1"), *events, evict=False)
    assert story(cli) == [
        "was added (cordoned)",
        "was uncordoned",
        "default/low was put here by the orchestrator",
        "default/high reserved room here, preempting default/low",
        "default/low was not stopped after all: budget",
        "default/high gave up its reservation here",
    ]
