"""`moorage explain`."""

import asyncio

import pytest

from moorage.log.store import Log
from tests.builders import (
    at,
    avoiding,
    deleted,
    event,
    group,
    large_node,
    member,
    node,
    pod,
    small_pod,
    time_of,
    with_uid,
)
from tests.cli.commands import as_lines

HOSTILE = "[red]\x1b[2J\u202e<b>"


def entries(report):
    return [(entry["type"], entry["text"]) for entry in report["story"]]


def kinds(report):
    return [entry["type"] for entry in report["story"]]


def test_verdicts_are_as_of_just_before_the_decision_in_the_middle_of_a_cycle(either):
    either.run(node("a", "2"), node("b", "2"), node("c", "1"), *(pod(name, "2") for name in "pqr"))
    first, second = (either.one("explain", name)["decided"] for name in "pq")
    assert (list(first["feasible"]), list(first["infeasible"])) == (["a", "b"], ["c"])
    assert first["note"] == "2 nodes share the best total, and a was added first."
    assert second["infeasible"] == {"a": ["Insufficient cpu"], "c": ["Insufficient cpu"]}
    assert second["feasible"]["b"]["total"] == sum(second["feasible"]["b"]["scores"].values())

    untried = either.one("explain", "q", "--at", 1)
    assert (untried["decided"], untried["pod"]["reason"]) == (
        None,
        "fits, and its turn has not come",
    )


def test_both_sides_of_a_preemption(demo):
    victim, preemptor = demo.one("explain", "render"), demo.one("explain", "default/fraud-check")
    assert kinds(victim) == ["arrived", "bound", "evicted", "gone"]
    assert victim["story"][2]["others"] == ["default/fraud-check"]
    assert "priority 5000" in victim["story"][2]["text"]
    assert (victim["pod"]["state"], victim["pod"]["priority"]) == ("gone", 10)
    assert kinds(preemptor) == ["arrived", "preempted", "bound"]
    assert preemptor["story"][1]["others"] == ["default/render"]
    assert demo.one("explain", "render", "--at", 6)["pod"]["state"] == "evicting"


def test_a_life_with_everything_in_it(cli):
    gated = pod("p", "1", schedulingGates=[{"name": "quota"}])
    stopping = pod("p", "1", {"v": "2"})
    stopping["metadata"]["deletionTimestamp"] = time_of(8)
    cli.run(
        node("a", "1"),
        at(0, gated),
        at(1, pod("p", "1")),
        at(1, pod("p", "1")),
        at(2, event("BIND_FAILED", small_pod("p", nodeName="elsewhere"))),
        at(2, event("BIND_FAILED", small_pod("p", nodeName="a"), reason="no disk")),
        at(4, pod("p", "1", {"v": "2"})),
        at(5, pod("p", "2GB")),
        at(6, pod("high", "1", priority=9)),
        at(7, event("PREEMPT_FAILED", small_pod("p"))),
        at(7, deleted(with_uid(small_pod("high"), ""))),
        at(8, stopping),
        at(9, stopping | {"status": {"phase": "Succeeded"}}),
        at(10, deleted(stopping)),
        evict=False,
    )
    report = cli.one("explain", "p")
    assert kinds(report) == [
        "arrived",
        "changed",
        "bound",
        "failed",
        "waiting",
        "bound",
        "changed",
        "rejected",
        "evicted",
        "spared",
        "stopping",
        "finished",
        "gone",
    ]
    texts = [text for _, text in entries(report)]
    assert texts[:2] == ["arrived, with schedulingGates quota", "changed its schedulingGates"]
    assert texts[3] == "could not start on a, and waits again: no disk"
    assert texts[-2:] == ["ended in phase Succeeded", "was deleted"]
    assert report["story"][3]["time"] == time_of(2)
    held = cli("explain", "p", "--at", time_of(0)).stdout
    assert held.startswith("default/p has schedulingGates: quota\n")


def test_a_sync_repeats_one_pods_bind_and_drops_another(cli):
    listing = [{"type": "SYNC_BEGIN"}, large_node("a"), small_pod("p"), {"type": "SYNC_END"}]
    cli.run(
        large_node("a"),
        at(0, small_pod("p")),
        small_pod("q"),
        *(at(n, e) for n, e in enumerate(listing, 1)),
    )
    kept = cli.one("explain", "p")
    assert entries(kept)[-1] == ("bound", "had its bind to a said again, after a sync")
    assert kept["decided"]["decision"]["seq"] == 1
    assert entries(cli.one("explain", "q"))[-1] == (
        "gone",
        "was dropped, as a sync did not list it",
    )


def test_reports_reasons_and_late_records_are_in_the_story(cli):
    first, second = (with_uid(small_pod("p"), uid) for uid in ("u1", "u2"))
    ending = {"kind": "Pod", "metadata": second["metadata"], "status": {"phase": "Failed"}}
    cli.run(
        large_node("a"),
        at(0, first),
        at(1, deleted(first) | {"reason": "its node was silent"}),
        second,
        at(2, first),
        deleted(first),
        {"type": "MODIFIED", "reason": "exit status 3", "object": ending},
    )
    assert entries(cli.one("explain", "p", "--at", 1))[-1][0] == "bound"
    assert entries(cli.one("explain", "p", "--uid", "u1"))[-1] == (
        "gone",
        "was deleted: its node was silent",
    )
    report = cli.one("explain", "p")
    assert kinds(report) == ["arrived", "bound", "rejected", "finished"]
    assert entries(report)[-1][1] == "ended in phase Failed: exit status 3"


def test_a_suspect_node_is_shown_as_why_the_best_score_lost(cli):
    failing = [small_pod(name, nodeName="bad") for name in "xyz"]
    failures = [{"type": "BIND_FAILED", "object": each} for each in failing]
    cli.run(large_node("bad"), node("good"), *failing, *failures, *map(deleted, failing), pod("p"))
    output = cli("explain", "p").stdout
    assert "bad scores higher, but pods have lately failed to start there." in output
    assert "bad (suspect)" in output
    assert [each["suspect"] for each in cli.json("get", "nodes")] == [True, False]


def test_a_dry_run_takes_a_copy_of_a_real_pod(cli, tmp_path):
    cli.run(large_node("a"), real := with_uid(small_pod("p"), "u1"))
    (tmp_path / "pod.json").write_text(as_lines(real))
    assert "would be bound to a" in cli("explain", "-f", tmp_path / "pod.json").stdout


def test_nearest_misses_say_by_how_much_and_what_else_stands_in_the_way(cli):
    cli.run(
        node("far", "1"),
        node("near", "7"),
        node("shunned", "8"),
        node("reserved", "8"),
        pod("enemy", "1", {"app": "x"}, nodeName="shunned", priority=99),
        pod("low", "4", nodeName="reserved"),
        pod("high", "5", priority=9, nodeSelector={"kubernetes.io/hostname": "reserved"}),
        pod("p", "7500m", affinity=avoiding({"app": "x"})),
        evict=False,
    )
    misses = cli.one("explain", "p")["now"]["nearestMisses"]
    assert [(each["node"], each["short"], len(each["reasons"])) for each in misses] == [
        ("near", {"cpu": 500}, 0),
        ("far", {"cpu": 6500}, 0),
        ("reserved", {"cpu": 8500}, 0),
        ("shunned", {"cpu": 500}, 1),
    ]


def test_no_node_is_a_near_miss_for_a_pod_over_its_quota(cli):
    config = {"preemption": {"nonPreemptibleQuota": {"*": {"cpu": "1"}}}}
    cli.run(node("a", "1"), pod("p", "2", preemptionPolicy="NonPreemptible"), config=config)
    report = cli.one("explain", "p")
    assert "nonPreemptibleQuota" in report["pod"]["reason"]
    assert report["now"]["nearestMisses"] == []


def test_a_reused_name(cli):
    first, second = (with_uid(small_pod("p"), uid) for uid in ("one", "two"))
    cli.run(large_node("a"), at(0, first), at(1, second), at(2, deleted(first)))
    latest, earlier = cli.one("explain", "p"), cli.one("explain", "p", "--uid", "one")
    assert (latest["pod"]["uid"], kinds(latest)) == ("two", ["arrived", "bound"])
    assert entries(earlier)[-1] == ("gone", "was replaced by a pod of the same name, with uid two")
    assert earlier["decided"]["decision"]["seq"] == 1
    assert "see it with --uid one" in cli("explain", "p").stdout
    assert 'no pod default/p with uid "three"' in cli.refusal("explain", "p", "--uid", "three")


def test_a_name_reused_without_uids(cli):
    cli.run(large_node("a"), at(0, pod("p", "1")), at(1, deleted(small_pod("p"))), pod("p", "2"))
    assert "see it with --at 1" in cli("explain", "p").stdout
    assert cli.one("explain", "p", "--at", 1)["pod"]["requests"] == {"cpu": 1000}


def test_a_gang(cli):
    first, later = node("a", "2", "256Gi"), node("b", "1", "256Gi")
    cli.run(first, at(0, group(3)), *(member(name) for name in "pqr"), at(1, later))
    waiting = cli("explain", "p", "--at", time_of(0)).stdout
    assert 'is waiting: gang "job": 2 of the 3 pods needed fit' in waiting
    assert "Its gang default/job needs 3: 0 bound, 3 waiting." in waiting
    assert "It would fit by itself" in waiting
    last = cli.one("explain", "r")["decided"]
    assert (last["gang"]["bound"], list(last["feasible"])) == (2, ["b"])


def test_a_pod_older_than_the_pruned_log(cli):
    cli.run(
        large_node("a"),
        at(0, small_pod("p")),
        small_pod("q"),
        at(1, small_pod("r")),
        at(2, deleted(small_pod("q"))),
    )
    cli.prune(1)
    report = cli.one("explain", "p")
    assert "already on a where the log begins" in report["story"][0]["text"]
    assert (report["decided"], list(report["now"]["feasible"])) == (None, ["a"])
    assert kinds(cli.one("explain", "q")) == ["arrived", "gone"]
    assert "no history before seq 3" in cli.refusal("explain", "p", "--at", 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["db"], "no pod default/db; did you mean shop/db?"),
        (["shop/db", "--at", "2020-01-01"], "no pod shop/db by then"),
        (
            ["bad"],
            'was rejected (event:3): spec.containers[0].resources.requests.cpu: "2GB" is not',
        ),
        (["db", "--at", "noon"], '--at is "noon"; write a seq'),
        ([], "give either a POD"),
        (["db", "-f", "pod.yaml"], "give either a POD"),
    ],
)
def test_what_cannot_be_explained(cli, words, message):
    db = small_pod("db") | {"metadata": {"name": "db", "namespace": "shop"}}
    cli.run(at(0, large_node("a")), db, pod("bad", "2GB"))
    assert message in cli.refusal("explain", *words)


def test_users_text_stays_text_on_the_terminal(cli):
    cli.run(
        large_node(HOSTILE),
        with_uid(small_pod(HOSTILE), HOSTILE),
        with_uid(small_pod(HOSTILE), "2"),
        pod("big", "99"),
    )
    for words in (["explain", HOSTILE], ["explain", "big"], ["get", "pods"], ["get", "nodes"]):
        shown = cli(*words, color=True).stdout
        assert r"[red]\x1b[2J\u202e<b>" in shown
        assert shown.replace("\n", "").isprintable()


def test_a_dry_run_places_a_workload_and_writes_nothing(demo, tmp_path):
    manifest = tmp_path / "app.yaml"
    manifest.write_bytes(
        b"\xef\xbb\xbfapiVersion: apps/v1\r\nkind: Deployment\r\nmetadata: {name: api}\r\n"
        b"spec:\r\n  replicas: 4\r\n  selector: {matchLabels: {app: api}}\r\n  template:\r\n"
        b"    metadata: {labels: {app: api}}\r\n"
        b"    spec: {containers: [{name: c, resources: {requests: {cpu: 3}}}]}\r\n"
    )
    forecasts = demo.json("explain", "-f", manifest)
    assert [(each["decision"].get("node"), bool(each["judgement"])) for each in forecasts] == [
        ("west-1", True),
        ("west-1", False),
        (None, True),
        (None, False),
    ]
    assert forecasts[2]["judgement"]["nearestMisses"][0]["short"] == {"cpu": 1000}
    assert len(demo.json("get", "decisions")) == 10


def test_a_dry_run_of_a_preemptor_a_gang_and_a_bad_pod(demo, tmp_path):
    def dry_run(*objects, words=(), status=0):
        (tmp_path / "pods.json").write_text(as_lines(*objects))
        return demo("explain", "-f", tmp_path / "pods.json", *words, status=status)

    urgent = pod("db", "8", priorityClassName="urgent")
    assert "would preempt on east-2, stopping default/daily-report" in dry_run(urgent).stdout
    assert "would be bound to east-1" in dry_run(urgent, words=["--at", 0]).stdout
    assert "2 of the 3 pods" in dry_run(group(3), *(member(name, "3") for name in "pqr")).stdout
    assert "pods.json:1: Pod default/bad: spec" in dry_run(pod("bad", "2GB"), status=1).stderr
    assert "no pod in" in dry_run(large_node("a"), status=2).stderr
    assert (
        "it has schedulingGates: g"
        in dry_run(small_pod("p", schedulingGates=[{"name": "g"}])).stdout
    )


def test_a_nominated_node_is_no_puzzle_though_another_scores_higher(cli):
    nominated = pod("p") | {"status": {"nominatedNodeName": "small"}}
    cli.run(node("large", "64"), node("small", "1"), nominated)
    assert cli.one("explain", "p")["decided"]["note"].startswith("It was nominated for small")


def test_a_prune_that_passes_the_pods_arrival_meanwhile_has_it_asked_again(cli, monkeypatch):
    cli.run(large_node("a"), at(1, small_pod("p")), *(at(n, small_pod(f"q{n}")) for n in (2, 3, 4)))
    cycle_with = Log.cycle_with

    async def after_a_prune(log, position):
        monkeypatch.setattr(Log, "cycle_with", cycle_with)
        await asyncio.to_thread(cli.prune, 4)
        return await cycle_with(log, position)

    monkeypatch.setattr(Log, "cycle_with", after_a_prune)
    assert "the rest was pruned" in cli.one("explain", "p")["story"][0]["text"]
