"""A job that is submitted again while it runs."""

from itertools import pairwise

from tests.orchestrators.nomad.jobs import HAND_OVER, group, in_zone, job, reschedule, update
from tests.orchestrators.nomad_cluster import ended_s, ids, made_s, started_s

NEW = "exec sleep 601"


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


def test_an_update_that_does_not_fit_leaves_the_old_copy_running(nomad, moorage, running):
    nomad.submit(job("web", in_zone("a"), group(cpu=800)))
    nomad.submit(job("other", in_zone("b"), group(cpu=1500)))
    old, _ = running("web"), running("other")
    nomad.submit(job("web", in_zone("b"), group(cpu=1000)))
    moorage.until_logged("default/web.main:move waits")
    moorage.adapter.kill()
    moorage.start_adapter()
    nomad.submit(job("next", in_zone("a"), group(cpu=800)))
    moorage.until_logged("default/next.main waits: 0/3 nodes are available: 1 Insufficient cpu")
    assert ids(running("web")) == ids(old)

    nomad.call("DELETE", "/v1/job/other")
    running("next")
    assert running("web")[0]["NodeName"] == "n2"
    assert "could not start" not in moorage.adapter.log


def test_an_update_fits_in_the_room_and_the_port_that_the_old_copy_frees(nomad, moorage, running):
    def web(cpu):
        port = 'network {\n port "http" { static = 18080 }\n}\nshutdown_delay = "2s"'
        service = 'service {\n provider = "nomad"\n name = "web"\n port = "http"\n}'
        return job("web", in_zone("a"), group(cpu=cpu, extra=f"{port}\n{service}"))

    nomad.submit(web(500))
    nomad.submit(job("low", "priority = 10", in_zone("a"), group(cpu=200)))
    running("web")
    low = running("low")
    nomad.submit(web(700))
    moorage.until(lambda: len(nomad.allocations("web")) == 2)
    running("web")
    assert ids(running("low")) == ids(low)

    nomad.submit(web(900))
    moorage.until(lambda: len(nomad.allocations("web")) == 3)
    running("web")
    moorage.until_logged("default/low.main waits")
    nomad.submit(web(100))
    moorage.until(lambda: len(nomad.allocations("low")) == 2)
    copies = nomad.allocations("web")
    assert made_s(nomad.allocations("low")[1]) >= ended_s(copies[2])
    assert all(started_s(new) >= ended_s(old) for old, new in pairwise(copies[:3]))
    assert "could not start" not in moorage.adapter.log


def test_an_update_that_nomad_refuses_leaves_the_old_copy_running(nomad, moorage, running):
    nomad.submit(job("web", group()))
    old = running("web")
    # Moorage is not told of host networks, and no node has this one.
    nomad.submit(job("web", group(extra='network {\n port "p" { host_network = "absent" }\n}')))
    moorage.until_logged("default/web.main:move could not start")
    nomad.submit(job("web", group()))
    moorage.until(lambda: moorage.pod_events("web.main:move")[-1][0] == "DELETED")
    moorage.until(lambda: nomad.pin_of("web") == old[0]["NodeID"])
    assert ids(nomad.allocations("web")) == ids(old)


def test_copies_roll_one_at_a_time_whatever_else_rewrites_the_job(nomad, moorage, running):
    def web(*more, **fields):
        return job("web", update(1, healthy_s=2), group(extra="count = 3", **fields), *more)

    nomad.submit(web(cpu=800))
    running("web", 3)
    nomad.submit(web(cpu=900))
    moorage.until(lambda: len(nomad.allocations("web")) == 4)
    moorage.adapter.kill()
    nomad.submit(web(cpu=900))
    moorage.start_adapter()
    moorage.until(lambda: len(nomad.allocations("web")) == 6)
    moorage.until(lambda: nomad.call("GET", "/v1/job/web/deployment")["Status"] == "successful")
    new = nomad.allocations("web")[3:]
    assert ids(running("web", 3)) == ids(new)
    assert all(made_s(later) - started_s(first) >= 2 for first, later in pairwise(new))


def test_a_version_that_crashes_takes_no_more_copies_than_max_parallel(nomad, moorage, running):
    def web(script):
        return job(
            "web", update(2, healthy_s=3), group(script=script, extra=f"count = 3\n{reschedule()}")
        )

    def failed():
        return [each for each in nomad.allocations("web") if each["ClientStatus"] == "failed"]

    nomad.submit(web("exec sleep 600"))
    old = running("web", 3)
    nomad.submit(web("exit 1"))
    moorage.until(lambda: len(failed()) >= 4)
    (survivor,) = running("web")
    assert survivor["ID"] in ids(old)

    nomad.submit(web(NEW))
    moorage.until(lambda: not ids(running("web", 3)) & ids(old))
    assert nomad.call("GET", "/v1/job/web")["TaskGroups"][0]["Update"]["MaxParallel"] == 2


def test_a_paused_deployment_holds_the_update(nomad, moorage, running):
    def pause(paused):
        deployment = nomad.call("GET", "/v1/job/web/deployment")["ID"]
        request = {"DeploymentID": deployment, "Pause": paused}
        nomad.call("POST", f"/v1/deployment/pause/{deployment}", request)

    nomad.submit(job("web", group(extra="count = 2")))
    running("web", 2)
    manual = 'update { health_check = "manual" }'
    nomad.submit(job("web", manual, group(script=NEW, extra="count = 2")))
    moorage.until(lambda: len(nomad.allocations("web")) == 3)
    new = nomad.allocations("web")[2]["ID"]
    moorage.until(lambda: new in ids(running("web", 2)))
    pause(True)
    deployment = nomad.call("GET", "/v1/job/web/deployment")["ID"]
    health = {"DeploymentID": deployment, "HealthyAllocationIDs": [new]}
    nomad.call("POST", f"/v1/deployment/allocation-health/{deployment}", health)
    moorage.until_logged("the update of default/web waits: its deployment is paused")
    nomad.submit(job("later", group()))
    running("later")
    assert len(nomad.allocations("web")) == 3
    pause(False)
    moorage.until(lambda: len(nomad.allocations("web")) == 4)


def until_deployed(nomad, moorage):
    def deployed():
        deployment = nomad.call("GET", "/v1/job/web/deployment")
        version = nomad.call("GET", "/v1/job/web")["Version"]
        return (deployment["Status"], deployment["JobVersion"]) == ("successful", version)

    moorage.until(deployed)


def test_a_copy_that_starts_as_the_job_is_rewritten_is_found_healthy(nomad, moorage, running):
    """After a revert Nomad replaces the first copy itself, just as the adapter writes."""
    versions = []
    for script in ("exec sleep 600", NEW):
        nomad.submit(job("web", update(1), group(script=script, extra="count = 2")))
        moorage.until(lambda: len(nomad.allocations("web")) == 2 + 2 * len(versions))
        until_deployed(nomad, moorage)
        versions.append(nomad.call("GET", "/v1/job/web")["Version"])
    for _ in range(4):
        old = ids(running("web", 2))
        nomad.call("POST", "/v1/job/web/revert", {"JobID": "web", "JobVersion": versions[-2]})
        moorage.until(lambda old=old: not old & ids(running("web", 2)))
        until_deployed(nomad, moorage)
        versions.append(nomad.call("GET", "/v1/job/web")["Version"])


def test_an_update_that_drops_a_failed_copy_keeps_another_running(nomad, moorage, running):
    nomad.submit(job("web", update(1), group(extra="count = 3")))
    last = max(running("web", 3), key=lambda each: each["Name"])
    until_deployed(nomad, moorage)
    nomad.call("POST", f"/v1/client/allocation/{last['ID']}/signal", {"Signal": "SIGKILL"})
    path = f"/v1/allocation/{last['ID']}"
    moorage.until(lambda: nomad.call("GET", path).get("DesiredTransition"))
    old = ids(running("web", 2))

    nomad.submit(job("web", update(1, healthy_s=2), group(script=NEW, extra="count = 2")))
    moorage.until(lambda: not old & ids(running("web", 2)))
    first, second = running("web", 2)
    assert made_s(second) - started_s(first) >= 2


def test_a_group_that_is_left_to_nomad_does_not_lose_its_rolling_update(nomad, moorage, running):
    def web(script, *ours):
        return job("web", update(1), group(script=script, extra="count = 3"), *ours, ours=False)

    nomad.submit(web("exec sleep 600"))
    old = ids(running("web", 3))
    until_deployed(nomad, moorage)
    nomad.submit(web("exit 1", group("ours", extra=HAND_OVER)))
    moorage.until_logged("refusing job default/web: group main is left to Nomad")
    nomad.submit(job("later", group()))
    running("later")
    assert ids(running("web", 2)) < old
    assert nomad.call("GET", "/v1/job/web")["Version"] == 1
