"""`moorage get`, and WHEN."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.builders import at, large_node, small_pod
from tests.cli.commands import EXAMPLES


def names(found):
    return " ".join(
        str(each.get("seq") or each.get("pod") or each["node"]) for each in found
    ).replace("default/", "")


QUESTIONS = {
    "pods -l app=report": "daily-report yearly-report",
    "pods --node gpu-1": "fraud-check train",
    "pods --node gpu-1 --at 5": "render train",
    "pods --node gpu-1 --at 6": "fraud-check render train",
    "pods --node east-1 --at 2": "db",
    "pods --at 2026-01-05T09:04:59Z": "db web-0 web-1",
    "pods --at 2026-01-05T10:05+01:00 -l app!=web": "db render train",
    "pods --at 2026-01-05": "",
    "pods --since 10": "daily-report",
    "pods --since 2026-01-05T09:10": "daily-report fraud-check yearly-report",
    "nodes": "east-1 east-2 gpu-1 west-1",
    "nodes --at 9 -l topology.kubernetes.io/zone=east": "east-1",
    "nodes --node gpu-1": "gpu-1",
    "decisions --at 2": "1 2",
    "decisions --at 0": "",
    "decisions --since 3 --at 5": "3 4 5",
    "decisions --since 2026-01-05T09:15:00Z": "8 9 10",
    "decisions --since 11": "",
    "decisions --node gpu-1": "4 5 6 7",
    "decisions -l app=render": "4",
}


def test_questions(either):
    either("run", EXAMPLES / "cluster.yaml")
    assert {words: names(either.json("get", *words.split())) for words in QUESTIONS} == QUESTIONS


def test_what_a_pod_and_a_node_show(demo):
    waiting = demo.one("get", "pods", "-l", "app=report", "--since", 8, "--node", "")
    assert (waiting["state"], waiting["requests"]) == ("waiting", {"cpu": 2000, "memory": 48 << 30})
    assert waiting["reason"].startswith("0/4 nodes are available")
    row = demo("get", "nodes", "--node", "gpu-1").stdout.splitlines()[1]
    assert " ".join(row.split()) == "gpu-1 2 8/16 24Gi/64Gi nvidia.com/gpu 4/4 gpu:NoSchedule"


def test_a_selector_reads_the_labels_of_the_time(cli):
    cli.run(
        large_node("a"),
        at(0, small_pod("p", labels={"v": "1"})),
        at(1, small_pod("p", labels={"v": "2"})),
    )
    assert [len(cli.json("get", "decisions", "-l", text)) for text in ("v=1", "v=2")] == [1, 0]


def test_an_age_counts_back_from_now(cli):
    def ago(hours):
        time = datetime.now(UTC) - timedelta(hours=hours)
        return {"time": time.isoformat(), "object": small_pod(f"p{hours}")}

    cli.run(large_node("a"), ago(3), ago(1))
    assert names(cli.json("get", "pods", "--at", "2h")) == "p3"
    assert names(cli.json("get", "pods", "--since", "120m")) == "p1"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pods -l app~web", "cannot read"),
        ("pods --at -1", "write a seq"),
        ("pods --at 11", "the log ends at 10"),
        ("nodes --since 1", "--since is for pods, events, decisions"),
    ],
)
def test_a_bad_question_names_its_remedy(demo, words, message):
    assert message in demo.refusal("get", *words.split())


def test_an_empty_log_has_nothing_and_is_equal(cli):
    cli.run()
    assert cli("get", "pods").stderr == "No pods found.\n"
    assert cli("replay").stdout.startswith("Equal: no decisions")
