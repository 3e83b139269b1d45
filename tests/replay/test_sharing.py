"""What the commands tell a tenant about queues and holds."""

import json

import pytest

from tests.builders import at, deleted, event, gang, node, pod, queue, queued, thing, time_of

GPU = "nvidia.com/gpu"
HOLDS = {"holds": {"after": "10s"}}


def when(clock):
    return f"2026-01-05T{clock}:00Z"


def test_the_example_lends_reclaims_holds_and_backfills_on_time(shared):
    assert [
        f"{each['time'][11:16]} {each['type']} {each['pod'].removeprefix('default/')}"
        for each in shared.json("get", "decisions", "--since", when("09:06"))
        if each["type"] != "unschedulable"
    ] == [
        "09:10 preempt asr-1",
        "09:10 bind asr-1",
        "09:35 hold train-0",
        "09:35 hold train-1",
        "09:50 bind evaluate",
        "10:00 hold tune",
        "10:30 bind train-0",
        "10:30 bind train-1",
    ]
    assert shared("replay").stdout.startswith("Equal")


def test_queues_and_the_queues_of_pods_at_a_moment(shared):
    queues = shared.json("get", "queues", "--at", when("09:05"))
    assert [(q["queue"], q["parent"], q["entitlement"][GPU], q["usage"][GPU]) for q in queues] == [
        ("lab", None, 16, 16),
        ("speech", "lab", 8, 4),
        ("vision", "lab", 8, 12),
    ]
    heading, first, *_ = shared("get", "pods").stdout.splitlines()
    assert (heading.split()[3], first.split()[3]) == ("QUEUE", "speech")
    assert "`get queues` takes --at\n" in shared.refusal("get", "queues", "--node", "a1")


def test_a_queue_that_is_cut_off_is_listed_with_a_warning(cli):
    cli.run(node("n"), queue("\x1b[2Jorphan", parent="nobody", limit={"pods": 3}))
    result = cli("get", "queues")
    assert result.stdout.splitlines()[1].split()[:2] == ["\\x1b[2Jorphan", "nobody"]
    assert result.stderr.startswith("warning: queue \\x1b[2Jorphan")
    assert "nobody" in result.stderr


def test_a_borrower_learns_how_long_it_is_safe_and_then_who_reclaimed_its_room(shared):
    standing = shared.one("explain", "sweep-2", "--at", when("09:05"))["standing"]
    assert (standing["covered"], standing["protectedUntil"]) == (False, when("09:10"))
    assert shared.one("explain", "sweep-1", "--at", when("09:05"))["standing"]["covered"]

    report = shared.one("explain", "sweep-2")
    eviction, then = report["eviction"], report["eviction"]["standing"]
    assert (report["pod"]["state"], report["pod"]["queue"]) == ("gone", "vision")
    assert (eviction["preemptor"], eviction["queue"]) == ("default/asr-1", "speech")
    assert (eviction["reclaimed"], then["covered"], then["queue"]["usage"][GPU]) == (
        True,
        False,
        12,
    )
    assert shared.one("explain", "sweep-2", "--at", when("09:09"))["eviction"] is None


def test_a_waiting_pod_learns_who_is_ahead_and_who_has_its_queues_hold(cli):
    waiting = [queued("first", "a", "2"), queued("last", "a", "2"), pod("outside", "2")]
    cli.run(node("n", "2"), queue("a"), at(0, queued("runs", "a", "2", "1h")), config=HOLDS)
    cli.run(at(1, waiting[0]), *waiting[1:])
    said = cli("explain", "last").stdout
    assert (
        "2 waiting pods are ahead of it (1 outside, 1 of a): default/outside, default/first."
        in said
    )
    assert "It may take a hold from 2026-01-05 10:00:11, if it would fit once" in said
    cli.run(deleted(waiting[2]), at(11, {"type": "BOOKMARK"}))
    assert "one hold at a time, and default/first has it." in cli("explain", "last").stdout


def test_an_eviction_by_priority_is_no_reclaim_and_one_that_failed_is_none(cli):
    low = queued("low", "a", "2")
    cli.run(
        node("n", "2"), queue("a"), at(0, low), at(1, pod("high", "2", priority=9)), evict=False
    )
    said = cli("explain", "low").stdout
    assert "default/high from outside the queues evicted it by priority." in said
    assert "reclaimed" not in said
    cli.run(deleted(pod("high")), event("PREEMPT_FAILED", low), at(2, deleted(low)))
    assert cli.one("explain", "low")["eviction"] is None


def test_the_story_of_a_hold_that_is_repeated_and_given_up(cli):
    config = {"holds": {"after": "10s", "patience": "5s"}}
    sync = [at(12, {"type": "SYNC_BEGIN", "kinds": ["Service"]}), {"type": "SYNC_END"}]
    pods = [at(0, pod("runs", "2")), pod("large", "2")]
    cli.run(node("n", "2"), *pods, *sync, at(16, {"type": "BOOKMARK"}), config=config)
    story = [each["text"].partition(":")[0] for each in cli.one("explain", "large")["story"]]
    assert story[2:] == [
        "took a hold on n, behind default/runs, which states no run time",
        "had its hold on n said again, after a sync",
        "lost its hold on n",
    ]
    assert "waits for default/runs, which states no run time" in cli("get", "decisions").stdout
    holding = cli.json("get", "pods", "--node", "n", "--at", time_of(12))[0]
    assert (holding["state"], holding["heldNode"], holding["heldUntil"]) == ("holding", "n", None)


def test_a_victim_on_another_node_is_shown_there(cli):
    group, *members = gang("g", 2, "2")
    group["spec"]["disruptionMode"] = {"all": {}}
    cli.run(
        node("a", "2"), node("b", "2"), at(0, group), *members, at(1, pod("p", "2", priority=9))
    )
    assert [each["type"] for each in cli.json("get", "decisions", "--node", "b")] == [
        "bind",
        "preempt",
    ]
    assert "stops default/g-0, default/g-1 on b" in cli("get", "decisions").stdout
    assert "reserved a, preempting default/g-0 on a and default/g-1 on b" in (
        cli("explain", "p").stdout
    )


def test_a_what_if_takes_its_holds_between_the_recorded_cycles(cli, tmp_path):
    """The log has no cycle at which the hold is due, and by the next one `endless` is first."""
    (tmp_path / "holds.yaml").write_text(json.dumps(HOLDS))
    runs = queued("runs", "a", "1", "1m")
    cli.run(
        node("n", "2"),
        queue("a"),
        at(0, runs),
        queued("large", "a", "2"),
        at(30, pod("endless", "1")),
        at(60, deleted(runs)),
    )
    result = cli.one("replay", "--config", tmp_path / "holds.yaml")
    assert [result[side]["utilisation"]["cpu"] for side in ("recorded", "whatIf")] == [0.5, 1]


def test_a_dry_run_says_that_a_pod_would_borrow_and_its_queue_is_entitled_to_nothing(cli, tmp_path):
    cli.run(node("n", "2"), queue("a", guarantee={"cpu": 2}), queue("b"), queued("p", "a", "2"))
    (tmp_path / "pod.json").write_text(json.dumps(queued("new", "b")))
    said = cli("explain", "-f", tmp_path / "pod.json").stdout
    assert "Queue b uses cpu 0, and is entitled to 0 (demand 1).\nIt would be borrowing" in said


def test_a_bind_on_its_reserved_node_is_explained_though_a_later_reservation_is_there(cli):
    low = [queued(f"low-{n}", "a") for n in range(2)]
    high = [at(1, queued(name, "a", priority=9)) for name in ("first", "second")]
    cli.run(node("n", "2"), queue("a"), at(0, low[0]), low[1], *high, evict=False)
    cli.run(at(2, deleted(low[1])), evict=False)
    assert cli.one("explain", "first")["decided"]["note"].startswith("It had reserved n")


def run_file(cli, tmp_path, *inputs, config=None):
    """The warnings, with the file's name shortened."""
    (path := tmp_path / "in").write_text("\n".join(map(json.dumps, inputs)))
    (tmp_path / "config").write_text(json.dumps(config or {}))
    said = cli("run", path, "--config", tmp_path / "config").stderr.replace(str(path), "in")
    return [line.removeprefix("warning: ") for line in said.splitlines() if "warning" in line]


@pytest.mark.parametrize(
    ("spec", "part"),
    [
        ({"guarantee": {"gpu": 2}}, f"are shared fairly; did you mean {GPU}?"),
        ({"limit": {"requests.cpu": 2}}, '"requests.cpu", which no node has; did you mean cpu?'),
        ({"limit": {"disk": 2, "pods": 9}}, f"write one of cpu, {GPU}"),
        ({"guarantee": {"cpu": 8}, "limit": {"cpu": 2}}, "of cpu, 8, is above its limit, 2,"),
    ],
)
def test_a_queue_that_cannot_do_what_it_says_is_warned_of(cli, tmp_path, spec, part):
    gpus = thing("Node", "n", status={"allocatable": {"cpu": 4, GPU: 4}})
    inputs = queue("lab"), queue("a", parent="lab", **spec), queued("p", "a"), gpus
    (warning,) = run_file(cli, tmp_path, *inputs)
    assert warning.startswith("in:2: queue a: ")
    assert part in warning
    assert part in cli("get", "queues").stderr
    assert part in cli("explain", "p").stdout


def test_a_counted_resource_that_no_node_has_is_warned_of(cli, tmp_path):
    assert run_file(cli, tmp_path, node("n"), config={"sharing": {"resources": ["CPU"]}}) == [
        'the configuration\'s sharing.resources: no node has "CPU"; did you mean cpu?'
    ]


def test_a_numbered_resource_that_no_node_has_is_warned_of(cli, tmp_path):
    (warning,) = run_file(cli, tmp_path, node("n"), config={"devices": {"numbered": ["x/gpus"]}})
    assert warning.startswith('the configuration\'s devices.numbered: no node has "x/gpus"')


def test_pods_before_the_first_time_are_warned_of_where_their_age_counts(cli, tmp_path):
    inputs = node("n"), queue("a", minRuntime="10m"), queued("p", "a"), at(0, pod("late"))
    (warning,) = run_file(cli, tmp_path, *inputs)
    assert warning.startswith("in:4: this is the first time given")
    assert run_file(cli, tmp_path, *inputs) == []  # the log has a time by now


def test_a_pod_that_no_hold_could_help_is_promised_none(cli):
    cli.run(node("n"), at(0, pod("huge", "9")), at(99, {"type": "BOOKMARK"}), config=HOLDS)
    assert (
        "has waited long enough for a hold, but takes one only if" in cli("explain", "huge").stdout
    )


def test_a_stopped_local_queue_and_volcanos_default_are_told_from_a_slip(cli):
    stopped = thing("LocalQueue", "l", spec={"clusterQueue": "a", "stopPolicy": "Hold"})
    pods = [pod(name, labels={"kueue.x-k8s.io/queue-name": name}) for name in ("l", "m")]
    stopped["apiVersion"] = "kueue.x-k8s.io/v1beta2"
    cli.run(node("n"), queue("a"), stopped, *pods, queued("v", "default"))
    assert [each["message"] for each in cli.json("get", "decisions")] == [
        f"0/1 nodes are available: {reason}."
        for reason in (
            'localqueue "l" is stopped by its stopPolicy, or names no clusterQueue',
            'localqueue "m" not found',
            'queue "default" not found; it is not built in, as it is in Volcano, so add it',
        )
    ]


@pytest.mark.parametrize(
    ("change", "why"), [(queue("below", parent="a"), "no leaf"), (deleted(queue("a")), "not found")]
)
def test_a_running_pod_that_has_lost_its_leaf_is_said_to_be_outside(cli, change, why):
    cli.run(node("n"), queue("a"), queue("b"), at(0, queued("p", "a")), at(1, change))
    assert f'It is outside the queues, as queue "a" is {why}:' in cli("explain", "p").stdout
    said = cli("get", "queues").stderr
    assert f'1 running pod is outside, beyond any limit, as queue "a" is {why};' in said


def test_a_covered_pod_is_told_whether_and_when_it_may_reclaim(cli):
    memory = queued("memory", "b") | {"spec": {"resources": {"requests": {"memory": "9Gi"}}}}
    queues = queue("a", minRuntime="1m"), queue("b", guarantee={"cpu": 4})
    waiting = queued("never", "b", preemptionPolicy="Never"), memory, queued("soon", "b")
    cli.run(node("n"), *queues, at(0, queued("p", "a", "4")), at(1, waiting[0]), *waiting[1:])
    assert "but it may not preempt" in cli("explain", "never").stdout
    assert "It requests no counted resource" in cli("explain", "memory").stdout
    assert "minRuntime; the next ends at 2026-01-05 10:01:00." in cli("explain", "soon").stdout
