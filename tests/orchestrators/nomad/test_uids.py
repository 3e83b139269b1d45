"""The paths on which a uid could come again. The `moorage` fixture checks that none did."""

import asyncio
from unittest.mock import AsyncMock, Mock

from moorage.adapters.nomad.api import open_api
from moorage.adapters.nomad.cluster import Cluster
from moorage.client import Bind
from moorage.client.orchestrator import Refused
from tests.orchestrators.nomad.jobs import NO_DEPLOYMENT, constraint, group, in_zone, job
from tests.orchestrators.nomad_cluster import ADDRESS
from tests.orchestrators.uids import reused_uids
from tests.orchestrators.waiting import until


def set_limit(nomad, name, limit):
    """Has a job refused with 2, or mends it with 1, and leaves the adapter's receipt in it."""
    stored = nomad.call("GET", f"/v1/job/{name}")
    rule = {"LTarget": "${meta.zone}", "Operand": "distinct_property", "RTarget": str(limit)}
    others = [each for each in stored["Constraints"] if each["Operand"] != rule["Operand"]]
    nomad.call("POST", "/v1/jobs", {"Job": stored | {"Constraints": [*others, rule]}})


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

    def order(verb):
        return lambda name: nomad.command("job", verb, "-detach", name)

    ways = {
        "stopped": (order("stop"), order("start")),
        "scaled": (lambda name: nomad.scale(name, 0), lambda name: nomad.scale(name, 1)),
        "refused": (lambda name: set_limit(nomad, name, 2), lambda name: set_limit(nomad, name, 1)),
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
    for limit, *last in ((2, "DELETED"), (1, "MODIFIED", "Running"), (2, "DELETED")):
        set_limit(nomad, "web", limit)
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
    nomad.command("job", "stop", "-detach", "twice")
    nomad.command("job", "start", "-detach", "twice")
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


async def test_a_uid_is_not_sent_until_the_job_holds_it(nomad, monkeypatch):
    """Nomad runs a group again through a pin that the adapter was not allowed to take back."""
    monkeypatch.setenv("NOMAD_TOKEN", nomad.adapter_token)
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
