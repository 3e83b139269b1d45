"""Where a group goes, and what holds room there."""

import os
from itertools import combinations

from moorage.adapters.nomad.resources import wanted_by
from tests.builders import thing
from tests.orchestrators.nomad.jobs import constraint, group, in_zone, job, on_node, task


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
    assert nomad.pin_of("low") == "moorage"

    nomad.call("DELETE", "/v1/job/high")
    assert running("low")[0]["ID"] != first["ID"]


def test_what_nomad_placed_holds_its_room_and_is_never_stopped(nomad, moorage, running):
    own_pin = on_node(nomad.node_ids["n1"])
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
    moorage.until(lambda: nomad.pin_of("odd") == "moorage")
    assert nomad.allocations("odd") == []


def test_a_drained_job_moves(nomad, moorage, running):
    nomad.submit(job("web", group()))
    (before,) = running("web")
    nomad.call("POST", f"/v1/node/{before['NodeID']}/drain", {"DrainSpec": {"Deadline": -1}})
    moorage.until(lambda: len(nomad.allocations("web")) == 2)
    (after,) = running("web")
    assert after["NodeID"] != before["NodeID"]
    assert nomad.pin_of("web") == after["NodeID"]


def test_a_job_that_is_stopped_or_scaled_to_nothing_loses_its_pin(nomad, moorage, running):
    nomad.submit(job("web", "update { max_parallel = 0 }", group()))
    running("web")
    nomad.scale("web", 0)
    moorage.until(lambda: nomad.pin_of("web") == "moorage")
    nomad.scale("web", 1)
    running("web")

    nomad.call("DELETE", "/v1/job/web")
    moorage.until(lambda: nomad.pin_of("web") == "moorage")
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


def test_a_periodic_jobs_child_is_placed(nomad, moorage, running):
    yearly = 'periodic { crons = ["0 0 29 2 *"] }'
    nomad.submit(job("cron", 'type = "batch"', yearly, in_zone("c"), group()))
    nomad.call("POST", "/v1/job/cron/periodic/force", {})
    (child,) = running(None)
    assert (child["JobID"].startswith("cron/periodic-"), child["NodeName"]) == (True, "n3")
    assert nomad.call("GET", "/v1/job/cron")["Version"] == 0


def test_jobs_that_cannot_be_handled_are_refused_aloud(nomad, moorage, running):
    def run(name, kind, block=""):
        hcl = job(name, f'type = "{kind}"', group(extra=block))
        nomad.command("job", "run", "-detach", "-", hcl=hcl)

    jobs = {
        "sticky": ("service", "ephemeral_disk { sticky = true }", "has a sticky or migrating"),
        "single": ("service", "disconnect { replace = false }", "has replace = false"),
        "many": ("batch", "count = 3", "has count 3"),
    }
    for name, (kind, block, words) in jobs.items():
        run(name, kind, block)
        moorage.until_logged(f"refusing job default/{name}: group main {words}")
        told = f"moorage refuses this job: group main {words}"
        moorage.until(lambda name=name, told=told: told in nomad.command("job", "status", name))
    assert nomad.allocations() == []

    run("many", "batch")
    running("many")


def test_a_namespace_that_is_made_later_is_followed(nomad, moorage, running):
    for name in ("theirs", "ours"):
        nomad.call("POST", f"/v1/namespace/{name}", {"Name": name})
    on_n1 = on_node(nomad.node_ids["n1"])
    nomad.submit(job("big", 'namespace = "theirs"', on_n1, group(cpu=800), ours=False))
    running("big")
    nomad.submit(job("web", 'namespace = "ours"', in_zone("a"), group(cpu=800)))
    moorage.until_logged("ours/web.main waits: 0/3 nodes are available: 1 Insufficient cpu")
    nomad.call("DELETE", "/v1/job/big?namespace=theirs")
    running("web")
    assert "could not start" not in moorage.adapter.log
    assert moorage.adapter.log.count("synced") == 1


def helper(hook, cpu, *, sidecar=False):
    lifecycle = f'lifecycle {{\n hook = "{hook}"\n sidecar = {str(sidecar).lower()}\n}}'
    script = "exec sleep 600" if sidecar else "exit 0"
    return task(f"{hook}-{sidecar}", cpu=cpu, script=script, extra=lifecycle)


def test_lifecycle_tasks_are_counted_as_nomad_counts_them(nomad):
    """Every pair of kinds is too large for n1 if their tasks are counted side by side."""
    kinds = [
        (hook, each) for hook in ("prestart", "poststart", "poststop") for each in (False, True)
    ]
    shapes = [(500, [kind]) for kind in kinds] + [(1, pair) for pair in combinations(kinds, 2)]
    ours, nomads = [], []
    for main_cpu, shape in shapes:
        helpers = "\n".join(helper(hook, 500, sidecar=sidecar) for hook, sidecar in shape)
        on_n1 = on_node(nomad.node_ids["n1"])
        parsed = nomad.parse(job("j", on_n1, group(cpu=main_cpu, extra=helpers), ours=False))
        ours.append(wanted_by(parsed["TaskGroups"][0]).amounts["cpu"] <= 900)
        nomads.append(not nomad.call("POST", "/v1/job/j/plan", {"Job": parsed})["FailedTGAllocs"])
    assert ours == nomads
    assert set(nomads) == {True, False}


def test_lifecycle_tasks_hold_the_room_of_their_largest_phase(nomad, moorage, running):
    phases = "\n".join([helper("prestart", 400), helper("poststop", 300)])
    nomad.submit(job("theirs", on_node(nomad.node_ids["n1"]), group(extra=phases), ours=False))
    running("theirs")
    phases += "\n" + helper("prestart", 100, sidecar=True)
    nomad.submit(job("ours", in_zone("a"), group(extra=phases)))
    running("ours")
    nomad.submit(job("last", in_zone("a"), group(cpu=1)))
    moorage.until_logged("default/last.main waits: 0/3 nodes are available: 1 Insufficient cpu")
    assert "could not start" not in moorage.adapter.log


def test_a_namespace_keeps_the_queue_that_it_was_sent_through_a_sync(nomad, moorage, running):
    namespace = thing("Namespace", "default", {"moorage/queue": "lab"})
    moorage.send(thing("Queue", "lab", spec={"limit": {"pods": 0}}), namespace)
    moorage.adapter.kill()
    moorage.start_adapter()
    nomad.submit(job("web", group()))
    moorage.until_logged("is limited to 0 pods")
    moorage.send(thing("Queue", "lab"))
    running("web")
