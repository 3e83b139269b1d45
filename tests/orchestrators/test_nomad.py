"""The Nomad adapter against a real server and three clients (900, 1900 and 2900 MHz)."""

import asyncio
import os
import subprocess
from unittest.mock import AsyncMock, Mock

import pytest

from moorage.adapters.nomad.api import open_api
from moorage.adapters.nomad.cluster import Cluster
from moorage.client import Bind
from moorage.client.orchestrator import Refused
from tests.orchestrators.nomad_cluster import ADDRESS, NomadCluster
from tests.orchestrators.programs import Moorage
from tests.orchestrators.uids import reused_uids
from tests.orchestrators.waiting import until

HAND_OVER = 'constraint {\n attribute = "${node.unique.id}"\n value = "moorage"\n}'


def constraint(attribute, operator, value):
    fields = f'attribute = "${{{attribute}}}"\n operator = "{operator}"\n value = "{value}"'
    return f"constraint {{\n {fields}\n}}"


def in_zone(zone):
    return constraint("meta.zone", "=", zone)


def group(name="main", *, cpu=100, script="exec sleep 600", command="/bin/sh", extra=""):
    return f"""
    group "{name}" {{
      {extra}
      restart {{ attempts = 0 }}
      task "task" {{
        driver = "raw_exec"
        config {{
          command = "{command}"
          args = ["-c", "{script}"]
        }}
        resources {{
          cpu = {cpu}
          memory = 32
        }}
      }}
    }}"""


def job(name, *parts, ours=True):
    return "\n".join([f'job "{name}" {{', HAND_OVER if ours else "", *parts, "}"])


@pytest.fixture(scope="module")
def cluster():
    with NomadCluster() as cluster:
        yield cluster


@pytest.fixture
def nomad(cluster):
    yield cluster
    cluster.clear()


@pytest.fixture
def moorage(nomad, kafka, postgres, pool, tmp_path):
    with Moorage(tmp_path, kafka, postgres, pool, "nomad", "--address", ADDRESS) as moorage:
        moorage.start_adapter()
        yield moorage


@pytest.fixture
def running(nomad, moorage):
    """Waits until a job has so many running allocations, and returns them."""

    def wait(name, count=1):
        def found():
            state = ("run", "running")
            every = nomad.allocations(name)
            live = [a for a in every if (a["DesiredStatus"], a["ClientStatus"]) == state]
            return live if len(live) == count else None

        return moorage.until(found)

    return wait


def pin_of(nomad, name):
    return nomad.call("GET", f"/v1/job/{name}")["TaskGroups"][0]["Constraints"][0]["RTarget"]


def scale(nomad, name, count):
    nomad.call("POST", f"/v1/job/{name}/scale", {"Count": count, "Target": {"Group": "main"}})


def nomad_job(verb, *arguments, hcl=""):
    command = ["nomad", "job", verb, f"-address={ADDRESS}", *arguments]
    environment = {"PATH": os.environ["PATH"], "CHECKPOINT_DISABLE": "1"}
    return subprocess.check_output(command, input=hcl, env=environment, text=True)


def test_distinct_hosts_keeps_groups_apart_and_the_extra_one_waits(nomad, moorage, running):
    groups = [group(f"copy.{index}") for index in range(4)]
    nomad.submit(job("web", "constraint { distinct_hosts = true }", *groups))
    assert sorted(each["NodeName"] for each in running("web", 3)) == ["n1", "n2", "n3"]
    moorage.until_logged("3 node(s) didn't match pod anti-affinity rules")
    assert len(nomad.allocations("web")) == 3  # pinning one group restarted no other
    assert "could not start" not in moorage.adapter.log  # it was Moorage that kept them apart


def test_constraints_that_need_a_computed_label(nomad, moorage, running):
    rules = [
        constraint("meta.zone", "regexp", "^[ab]$"),
        constraint("attr.cpu.totalcompute", "<=", "1000"),
        constraint("attr.nomad.version", "version", "~> 1.10"),
    ]
    nomad.submit(job("picky", 'datacenters = ["dc*"]', *rules, group()))
    assert running("picky")[0]["NodeName"] == "n1"
    assert "could not start" not in moorage.adapter.log


def test_preemption_stops_the_victim_and_it_returns_later(nomad, moorage, running):
    pid_file = nomad.folder / "victim.pid"
    victim = group(cpu=800, script=f"echo $$ > {pid_file}; exec sleep 600")
    nomad.submit(job("low", "priority = 10", in_zone("a"), victim))
    (first,) = running("low")
    pid = int(moorage.until(lambda: pid_file.exists() and pid_file.read_text().strip()))
    assert os.path.exists(f"/proc/{pid}")

    nomad.submit(job("high", "priority = 90", in_zone("a"), group(cpu=800)))
    assert running("high")[0]["NodeName"] == "n1"
    assert not os.path.exists(f"/proc/{pid}")
    moorage.until_logged("default/low.main waits")
    assert pin_of(nomad, "low") == "moorage"

    nomad.call("DELETE", "/v1/job/high")
    assert running("low")[0]["ID"] != first["ID"]


def test_what_nomad_placed_holds_its_room_and_is_never_stopped(nomad, moorage, running):
    own_pin = constraint("node.unique.id", "=", nomad.node_ids["n1"])
    nomad.submit(job("theirs", "priority = 1", own_pin, group(cpu=800), ours=False))
    (theirs,) = running("theirs")
    nomad.submit(job("ours", "priority = 100", in_zone("a"), group(cpu=800)))
    moorage.until_logged("1 Insufficient cpu")
    assert running("theirs")[0]["ID"] == theirs["ID"]
    assert nomad.call("GET", "/v1/job/theirs")["Version"] == 0
    assert "evicting" not in moorage.adapter.log

    nomad.call("DELETE", "/v1/job/theirs?purge=true")
    assert running("ours")[0]["NodeName"] == "n1"


def test_a_pin_that_nomad_refuses_is_taken_back_and_tried_elsewhere(nomad, moorage, running):
    # Moorage is not told of host networks, and no node has this one.
    network = 'network {\n port "p" { host_network = "absent" }\n}'
    nomad.submit(job("odd", group(extra=network)))
    for name in nomad.node_ids:
        moorage.until_logged(f"could not start on {name}-")
    assert "missing host network" in moorage.adapter.log
    moorage.until(lambda: pin_of(nomad, "odd") == "moorage")
    assert nomad.allocations("odd") == []


@pytest.mark.parametrize("kind", ["service", "batch"])
def test_a_task_that_cannot_start_is_tried_again(nomad, moorage, running, kind):
    command = nomad.folder / f"late-{kind}"
    nomad.submit(job("late", f'type = "{kind}"', in_zone("b"), group(command=command)))
    moorage.until_logged("Driver Failure")
    moorage.until(lambda: moorage.adapter.log.count("Driver Failure") > 1)
    command.symlink_to("/bin/sh")
    assert running("late")[0]["NodeName"] == "n2"


def test_a_service_that_crashes_is_moved_to_another_node(nomad, moorage, running):
    tried = nomad.folder / "tried"
    script = f"test -e {tried} && exec sleep 600; touch {tried}; exit 1"
    nomad.submit(job("web", group(script=script)))
    moorage.until(lambda: len(nomad.allocations("web")) == 2)
    (after,) = running("web")
    before = nomad.allocations("web")[0]
    assert before["ClientStatus"] == "failed"
    assert after["NodeID"] != before["NodeID"]


def test_a_drained_job_moves(nomad, moorage, running):
    nomad.submit(job("web", group()))
    (before,) = running("web")
    nomad.call("POST", f"/v1/node/{before['NodeID']}/drain", {"DrainSpec": {"Deadline": -1}})
    moorage.until(lambda: len(nomad.allocations("web")) == 2)
    (after,) = running("web")
    assert after["NodeID"] != before["NodeID"]
    assert pin_of(nomad, "web") == after["NodeID"]


def test_a_lost_job_moves_and_does_not_return_with_its_node(nomad, moorage, running):
    nomad.submit(job("web", group()))
    (before,) = running("web")
    agent = nomad.agents[before["NodeName"]]
    agent.kill()
    agent.wait()
    try:
        moorage.until(lambda: len(nomad.allocations("web")) == 2)
        (after,) = running("web")
    finally:
        nomad.start_agent(before["NodeName"])
        moorage.until(
            lambda: nomad.call("GET", f"/v1/node/{before['NodeID']}")["Status"] == "ready"
        )
    moorage.until(lambda: nomad.allocations("web")[0]["TaskStates"]["task"]["State"] == "dead")
    assert after["NodeID"] != before["NodeID"]
    assert [each["ID"] for each in nomad.allocations("web")] == [before["ID"], after["ID"]]


def test_a_job_that_is_stopped_or_scaled_to_nothing_loses_its_pin(nomad, moorage, running):
    nomad.submit(job("web", "update { max_parallel = 0 }", group()))
    running("web")
    scale(nomad, "web", 0)
    moorage.until(lambda: pin_of(nomad, "web") == "moorage")
    scale(nomad, "web", 1)
    running("web")

    nomad.call("DELETE", "/v1/job/web")
    moorage.until(lambda: pin_of(nomad, "web") == "moorage")
    assert nomad.call("GET", "/v1/job/web")["Stop"]
    assert len(nomad.allocations("web")) == 2


def test_a_job_submitted_while_its_last_run_is_stopping_runs_again(nomad, moorage, running):
    deaf = nomad.folder / "deaf"  # from then on it stops only when it is killed, 5 s later
    script = f"trap '' INT TERM; touch {deaf}; exec sleep 600"
    slow = job("web", in_zone("a"), group(cpu=800, script=script))
    nomad.submit(slow)
    (first,) = running("web")
    moorage.until(deaf.exists)
    nomad.call("DELETE", "/v1/job/web")
    moorage.until(lambda: "deletionTimestamp" in moorage.events())
    nomad.submit(slow)
    assert running("web")[0]["ID"] != first["ID"]


def test_a_finished_batch_job_frees_its_room_and_never_runs_again(nomad, moorage, running):
    for name, script in (("done", "exit 0"), ("broken", "exit 1")):
        nomad.submit(job(name, 'type = "batch"', in_zone("a"), group(cpu=800, script=script)))
    nomad.submit(job("next", in_zone("a"), group(cpu=800)))
    running("next")
    moorage.adapter.kill()
    moorage.start_adapter()
    nomad.submit(job("later", group()))
    running("later")
    assert [each["ClientStatus"] for each in nomad.allocations("done")] == ["complete"]
    assert [each["ClientStatus"] for each in nomad.allocations("broken")] == ["failed"]


def test_a_restart_disturbs_nothing_and_catches_up(nomad, moorage, running):
    nomad.submit(job("steady", in_zone("b"), group()))
    nomad.submit(job("leaves", in_zone("a"), group(cpu=800)))
    (steady,), _ = running("steady"), running("leaves")
    version = nomad.call("GET", "/v1/job/steady")["Version"]
    nomad.submit(job("waits", in_zone("a"), group(cpu=800)))
    moorage.until_logged("default/waits.main waits")

    moorage.adapter.kill()
    nomad.call("DELETE", "/v1/job/leaves?purge=true")
    nomad.submit(job("comes", group()))
    moorage.start_adapter()

    running("waits")
    running("comes")
    assert [each["ID"] for each in nomad.allocations("steady")] == [steady["ID"]]
    assert nomad.call("GET", "/v1/job/steady")["Version"] == version
    assert len({uid for _, uid, _ in moorage.pod_events("steady.main")}) == 1


def test_submitting_again_keeps_the_node_unless_the_job_has_outgrown_it(nomad, moorage, running):
    nomad.submit(job("web", in_zone("a"), group()))
    (first,) = running("web")

    nomad.submit(job("web", in_zone("a"), group()))
    moorage.until(lambda: nomad.allocations("web")[-1]["JobVersion"] >= 3)
    assert [each["ID"] for each in nomad.allocations("web")] == [first["ID"]]

    nomad.submit(job("web", group(script="exec sleep 601")))
    moorage.until(lambda: len(nomad.allocations("web")) == 2)
    assert running("web")[0]["NodeName"] == "n1"

    nomad.submit(job("web", in_zone("b"), group(script="exec sleep 601")))
    moorage.until(lambda: len(nomad.allocations("web")) == 3)
    assert running("web")[0]["NodeName"] == "n2"

    nomad.submit(job("web", group(cpu=2500)))
    moorage.until(lambda: len(nomad.allocations("web")) == 4)
    assert running("web")[0]["NodeName"] == "n3"


def test_a_job_that_cannot_be_handled_is_refused_aloud(nomad, moorage, running):
    nomad_job("run", "-detach", "-", hcl=job("many", group(extra="count = 3")))
    moorage.until_logged("refusing job default/many: group main has count 3")
    told = "moorage refuses this job: group main has count 3"
    moorage.until(lambda: told in nomad_job("status", "many"))
    assert nomad.allocations("many") == []

    nomad_job("run", "-detach", "-", hcl=job("many", group()))
    running("many")


def test_a_periodic_jobs_child_is_placed(nomad, moorage, running):
    yearly = 'periodic { crons = ["0 0 29 2 *"] }'
    nomad.submit(job("cron", 'type = "batch"', yearly, in_zone("c"), group()))
    nomad.call("POST", "/v1/job/cron/periodic/force", {})
    (child,) = running(None)
    assert (child["JobID"].startswith("cron/periodic-"), child["NodeName"]) == (True, "n3")
    assert nomad.call("GET", "/v1/job/cron")["Version"] == 0


# The tests below take jobs along the paths on which a uid could come again. Whether one did is
# checked when the `moorage` fixture ends.

NO_DEPLOYMENT = "update { max_parallel = 0 }"  # Nomad scales no job during a deployment


def start(name):
    nomad_job("start", "-detach", name)


def until_last_event(moorage, name, kind, phase=None):
    def matches():
        events = moorage.pod_events(f"{name}.main")
        return events and (events[-1][0], events[-1][2]) == (kind, phase)

    moorage.until(matches)


def test_a_waiting_job_that_goes_and_comes_back_is_a_new_pod(nomad, moorage):
    stored = {}

    def purge(name):
        stored.update(nomad.call("GET", f"/v1/job/{name}"))
        nomad.call("DELETE", f"/v1/job/{name}?purge=true")

    ways = {
        "stopped": (lambda name: nomad_job("stop", "-detach", name), start),
        "scaled": (lambda name: scale(nomad, name, 0), lambda name: scale(nomad, name, 1)),
        "refused": (lambda name: scale(nomad, name, 2), lambda name: scale(nomad, name, 1)),
        "purged": (purge, lambda _: nomad.call("POST", "/v1/jobs", {"Job": stored})),
    }
    for name in ways:
        nomad.submit(job(name, NO_DEPLOYMENT, in_zone("a"), group()))
    moorage.until(lambda: [a["ClientStatus"] for a in nomad.allocations()] == ["running"] * 4)
    # Having run, each waits with its uid stored in the job.
    nomad.call("POST", f"/v1/node/{nomad.node_ids['n1']}/drain", {"DrainSpec": {"Deadline": -1}})
    for name, (go, _) in ways.items():
        until_last_event(moorage, name, "MODIFIED")
        go(name)
        until_last_event(moorage, name, "DELETED")

    moorage.adapter.kill()
    for name, (_, come_back) in ways.items():
        come_back(name)
    moorage.start_adapter()
    for name in ways:
        until_last_event(moorage, name, "MODIFIED")


def test_a_running_job_that_is_refused_and_mended_holds_its_room(nomad, moorage, running):
    nomad.submit(job("web", NO_DEPLOYMENT, in_zone("a"), group(cpu=800)))
    (first,) = running("web")
    for count, *last in ((2, "DELETED"), (1, "MODIFIED", "Running"), (2, "DELETED")):
        scale(nomad, "web", count)
        until_last_event(moorage, "web", *last)
    nomad.submit(job("next", in_zone("a"), group(cpu=800)))
    moorage.until_logged("default/next.main waits: 0/3 nodes are available: 1 Insufficient cpu")
    assert running("web")[0]["ID"] == first["ID"]


def test_a_job_that_is_reverted_to_an_old_pin_is_a_new_pod(nomad, moorage, running):
    nomad.submit(job("web", NO_DEPLOYMENT, in_zone("a"), group()))
    running("web")
    version = nomad.call("GET", "/v1/job/web")["Version"]
    nomad.submit(job("web", NO_DEPLOYMENT, in_zone("b"), group()))
    moorage.until(lambda: running("web")[0]["NodeName"] == "n2")
    until_last_event(moorage, "web", "MODIFIED", "Running")
    seen = len(moorage.pod_events("web.main"))

    nomad.call("POST", "/v1/job/web/revert", {"JobID": "web", "JobVersion": version})
    moorage.until(lambda: running("web")[0]["NodeName"] == "n1")
    moorage.until(lambda: len(moorage.pod_events("web.main")) > seen)
    until_last_event(moorage, "web", "MODIFIED", "Running")


def test_a_finished_batch_job_that_is_started_again_is_a_new_pod(nomad, moorage, running):
    ran = nomad.folder / "ran"
    script = f"test -e {ran} && exec sleep 600; touch {ran}"
    nomad.submit(job("twice", 'type = "batch"', group(script=script)))
    until_last_event(moorage, "twice", "MODIFIED", "Succeeded")
    nomad_job("stop", "-detach", "twice")
    start("twice")
    until_last_event(moorage, "twice", "MODIFIED", "Running")


def test_a_finished_batch_job_that_is_collected_does_not_run_again(nomad, moorage):
    nomad.submit(job("done", 'type = "batch"', group(script="exit 0")))
    until_last_event(moorage, "done", "MODIFIED", "Succeeded")
    moorage.until(lambda: nomad.call("PUT", "/v1/system/gc") or not nomad.call("GET", "/v1/jobs"))
    until_last_event(moorage, "done", "DELETED")
    assert nomad.allocations("done") == []


def test_jobs_that_an_earlier_release_pinned_are_left_as_they_are(nomad, moorage, running):
    def pinned(target, since):
        receipt = constraint("node.unique.id", "!=", f"moorage:1:{since}")
        return f"{constraint('node.unique.id', '=', target)}\n{receipt}\n{in_zone('a')}"

    moorage.adapter.kill()
    on_n1 = pinned(nomad.node_ids["n1"], 1)
    nomad.submit(job("done", 'type = "batch"', group(script="exit 0", extra=on_n1), ours=False))
    moorage.until(lambda: [a["ClientStatus"] for a in nomad.allocations("done")] == ["complete"])
    nomad.submit(job("web", group(cpu=800, extra=on_n1), ours=False))
    nomad.submit(job("waits", group(cpu=800, extra=pinned("moorage", 0)), ours=False))
    running("web")
    moorage.start_adapter()
    moorage.until_logged("default/waits.main waits: 0/3 nodes are available: 1 Insufficient cpu")
    assert [nomad.call("GET", f"/v1/job/{name}")["Version"] for name in ("done", "web")] == [0, 0]

    nomad.call("DELETE", "/v1/job/web")
    running("waits")


async def test_a_uid_is_not_sent_until_the_job_holds_it(nomad):
    """Nomad runs a group again through a pin that the adapter was not allowed to take back."""
    events, outbox, node_id = [], Mock(), nomad.node_ids["n1"]
    outbox.put = lambda subject: events.append({"type": "MODIFIED", "object": subject})
    outbox.delete = lambda subject: events.append({"type": "DELETED", "object": subject})

    def pods():
        return [each["object"] for each in events if each["object"]["kind"] == "Pod"]

    def runs(pod):
        return "status" in pod and "deletionTimestamp" not in pod["metadata"]

    async def wait(condition):
        return await asyncio.to_thread(until, condition)

    nomad.submit(job("web", NO_DEPLOYMENT, group()))
    async with open_api(ADDRESS) as api, asyncio.TaskGroup() as tasks:
        adapter = Cluster(api, outbox)
        following = tasks.create_task(adapter.follow())
        uid = (await wait(pods))[0]["metadata"]["uid"]
        await adapter.bind(Bind(1, 1, "", "default/web.main", uid, f"n1-{node_id[:8]}"))

        api.post = AsyncMock(side_effect=Refused("Permission denied"))
        nomad.call("POST", f"/v1/node/{node_id}/drain", {"DrainSpec": {"Deadline": -1}})
        await wait(lambda: api.post.called)
        nomad.call("POST", f"/v1/node/{node_id}/drain", {"MarkEligible": True})
        nomad.call("POST", "/v1/job/web/evaluate", {"JobID": "web"})
        await wait(lambda: len(nomad.allocations("web")) == 2)
        await wait(lambda: runs(pods()[-1]))
        following.cancel()
    assert reused_uids(events) == []
