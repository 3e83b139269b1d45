"""`moorage run`, from files to printed decisions."""

import contextlib
import os
import pty
import signal
import subprocess

from tests.builders import node, pod, workload
from tests.cli.commands import (
    EXAMPLES,
    MOORAGE,
    PATIENCE_S,
    as_lines,
    decisions,
    moorage,
    outline,
    running,
)


def run(*objects, args=(), **options):
    return moorage("run", "-", "-o", "json", *args, stdin=as_lines(*objects), **options)


def test_the_example_cluster_does_what_its_comments_say():
    result = moorage("run", EXAMPLES / "cluster.yaml", "-o", "json")
    assert (result.returncode, result.stderr) == (0, "")
    made = decisions(result)
    assert outline(made) == [
        ("bind", "default/db", "east-1"),
        ("bind", "default/web-0", "west-1"),
        ("bind", "default/web-1", "east-1"),
        ("bind", "default/render", "gpu-1"),
        ("bind", "default/train", "gpu-1"),
        ("preempt", "default/fraud-check", "gpu-1"),
        ("bind", "default/fraud-check", "gpu-1"),
        ("unschedulable", "default/daily-report", None),
        ("unschedulable", "default/yearly-report", None),
        ("bind", "default/daily-report", "east-2"),
    ]
    assert [victim["pod"] for victim in made[5]["victims"]] == ["default/render"]
    assert made[8]["reasons"]["Insufficient memory"] == 2


def test_the_demo_lines_up_and_names_the_survivor_and_the_pod_that_waits(tmp_path):
    result = moorage("run", EXAMPLES / "cluster.yaml", "--db", tmp_path / "demo.db")
    heading, *rows = result.stdout.splitlines()
    assert {row.index("default/") for row in rows} == {heading.index("POD")}
    assert result.stderr.splitlines()[-2:] == [
        "Non-preemptible, still running: default/train.",
        "Still waiting: default/yearly-report.",
    ]


def test_a_table_does_not_wait_for_the_end_of_a_pipe():
    with running("run", "-") as process:
        process.write(as_lines(node("n"), pod("a")))
        assert process.next_line().startswith("SEQ")
        assert process.next_line().split() == ["1", "-", "bind", "default/a", "n"]


def test_without_its_policy_the_survivor_is_the_victim_and_no_evict_leaves_it():
    text = (EXAMPLES / "cluster.yaml").read_text().replace(": NonPreemptible", ": Never")
    made = decisions(moorage("run", "-", "-o", "json", "--no-evict", stdin=text))
    assert [victim["pod"] for victim in made[5]["victims"]] == ["default/train"]
    assert ("bind", "default/fraud-check", "gpu-1") not in outline(made)


def test_the_example_manifests_fit_only_when_packed():
    spread = decisions(moorage("run", EXAMPLES / "manifests.yaml", "-o", "json"))
    assert outline(spread)[-1] == ("unschedulable", "default/reindex-job-0", None)
    config = ("--config", EXAMPLES / "bin-packing.yaml")
    packed = decisions(moorage("run", EXAMPLES / "manifests.yaml", "-o", "json", *config))
    assert [each["type"] for each in packed] == ["bind"] * 9


def test_a_deployment_is_spread_by_default():
    # By resources alone, every pod would go to the large node.
    nodes = [node("large", cpu=1000), node("small", cpu=10)]
    made = decisions(run(*nodes, workload("Deployment", replicas=2)))
    assert [each["node"] for each in made] == ["large", "small"]


def test_a_rejection_names_its_place_gives_status_1_and_the_rest_goes_on(tmp_path):
    text = as_lines(node("n")) + '{"kind": "Pod",\n' + as_lines(pod("a"))
    (tmp_path / "in.jsonl").write_text(text)
    result = moorage("run", "in.jsonl", "-o", "json", cwd=tmp_path)
    rejected, bind = decisions(result)
    assert (result.returncode, rejected["source"], bind["pod"]) == (1, "in.jsonl:2", "default/a")


def test_a_second_run_goes_on_from_the_log(tmp_path):
    db = ("--db", tmp_path / "log.db")
    run(node("n", cpu=2), pod("a"), args=db)
    made = decisions(run(workload("DaemonSet"), pod("b"), args=db))
    assert [(each["seq"], each["type"], each["pod"]) for each in made] == [
        (2, "bind", "default/app-ds-n"),
        (3, "unschedulable", "default/b"),
    ]


def test_the_services_log_in_the_environment_is_left_alone(tmp_path):
    result = run(node("n"), pod("a"), env=os.environ | {"MOORAGE_DB": str(tmp_path / "live.db")})
    assert (len(decisions(result)), list(tmp_path.iterdir())) == (1, [])


def test_input_that_can_do_nothing_is_warned_of():
    other = pod("b", schedulerName="other")
    config = ("--config", EXAMPLES / "bin-packing.yaml")
    result = run(pod("a"), other, {"type": "SYNC_BEGIN"}, args=config)
    assert result.returncode == 0
    for part in ("has no nodes", "schedulerName other", "stdin:3: nothing is scheduled"):
        assert part in result.stderr


def test_it_schedules_when_standard_input_goes_quiet_and_ends_quietly_on_ctrl_c():
    with running("run", "-", "-o", "json") as process:
        process.write(as_lines(workload("DaemonSet"), node("n")))
        assert process.next_decision()["pod"] == "default/app-ds-n"
        process.write(as_lines(pod("a")).replace(",", ",\n").rstrip())
        assert process.next_decision()["pod"] == "default/a"
        assert process.end_with(signal.SIGINT) == (130, "")


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*MOORAGE, "run", EXAMPLES / "cluster.yaml"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=PATIENCE_S)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_terminal_gets_progress_a_table_and_a_summary(tmp_path):
    (tmp_path / "in.json").write_text(as_lines(node("n"), pod("\x1b[2J[bold]"), {"kind": "Secret"}))
    ours, theirs = pty.openpty()
    command, env = [*MOORAGE, "run", tmp_path], os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    screen = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert b"\x1b[K3 events: 1 bind" in screen
    assert b"\x1b[32mbind\x1b[0m" in screen
    assert rb"default/\x1b[2J[bold]" in screen
    assert b"At the end: 1 pod on 1 node, 0 waiting." in screen
    assert b"1 Secret" in screen
