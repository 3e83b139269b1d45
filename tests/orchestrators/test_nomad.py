"""The Nomad adapter against a real server and three clients (900, 1900 and 2900 MHz)."""

import os
import subprocess

import pytest

from tests.orchestrators.nomad_cluster import ADDRESS, NomadCluster
from tests.orchestrators.programs import Moorage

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
    def scale(count):
        nomad.call("POST", "/v1/job/web/scale", {"Count": count, "Target": {"Group": "main"}})

    nomad.submit(job("web", "update { max_parallel = 0 }", group()))
    running("web")
    scale(0)
    moorage.until(lambda: pin_of(nomad, "web") == "moorage")
    scale(1)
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
    def nomad_job(verb, *arguments, hcl=""):
        command = ["nomad", "job", verb, f"-address={ADDRESS}", *arguments]
        environment = {"PATH": os.environ["PATH"], "CHECKPOINT_DISABLE": "1"}
        return subprocess.check_output(command, input=hcl, env=environment, text=True)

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
