"""Tasks that fail, and nodes that are lost."""

import pytest

from tests.orchestrators.nomad.jobs import group, in_zone, job, reschedule
from tests.orchestrators.nomad_cluster import ended_s, made_s


@pytest.mark.parametrize("kind", ["service", "batch"])
def test_a_task_that_cannot_start_is_tried_again(nomad, moorage, running, kind):
    command = nomad.folder / f"late-{kind}"
    nomad.submit(job("late", f'type = "{kind}"', in_zone("b"), group(command=command)))
    moorage.until_logged("Driver Failure")
    moorage.until(lambda: moorage.adapter.log.count("Driver Failure") > 1)
    command.symlink_to("/bin/sh")
    assert running("late")[0]["NodeName"] == "n2"


def test_a_service_that_crashes_moves_after_its_delay_and_blames_no_node(nomad, moorage, running):
    tried = nomad.folder / "tried"
    script = f"test -e {tried} && exec sleep 600; touch {tried}; exit 1"
    nomad.submit(job("web", group(script=script, extra=reschedule())))
    moorage.until(lambda: len(nomad.allocations("web")) == 2)
    (after,) = running("web")
    before = nomad.allocations("web")[0]
    assert before["ClientStatus"] == "failed"
    assert after["NodeID"] != before["NodeID"]
    assert "BIND_FAILED" not in moorage.events()
    assert made_s(after) - ended_s(before) >= 5


def test_a_group_that_fails_runs_as_often_as_its_reschedule_block_says(nomad, moorage, running):
    jobs = {  # the type, the block and the number of runs
        "default": ("batch", "", 2),
        "never": ("batch", reschedule(attempts=0), 1),
        "twice": ("batch", reschedule(attempts=2), 3),
        "service": ("service", reschedule(attempts=1), 2),
    }
    for name, (kind, block, _) in jobs.items():
        nomad.submit(job(name, f'type = "{kind}"', group(script="exit 1", extra=block)))

    def failed():
        return {
            name: [each["ClientStatus"] for each in nomad.allocations(name)].count("failed")
            for name in jobs
        }

    moorage.until_logged("default/service.main has failed, and its reschedule block allows no more")
    moorage.until(lambda: moorage.pod_events("service.main")[-1][0] == "DELETED")
    moorage.until(lambda: failed()["twice"] >= 2)
    moorage.adapter.kill()
    moorage.start_adapter()
    runs = {name: count for name, (_, _, count) in jobs.items()}
    moorage.until(lambda: failed() == runs)
    moorage.until(lambda: moorage.pod_events("twice.main")[-1][::2] == ("MODIFIED", "Failed"))
    assert moorage.last_reason("twice.main").startswith("Terminated; see nomad alloc status ")
    assert len(nomad.allocations()) == sum(runs.values())
    last = {name: moorage.pod_events(f"{name}.main")[-1] for name in jobs}
    assert all(kind == "DELETED" or phase == "Failed" for kind, _, phase in last.values())

    nomad.submit(job("service", group(extra=reschedule(attempts=0))))
    running("service")


def test_a_finished_batch_job_frees_its_room_and_never_runs_again(nomad, moorage, running):
    for name, script in (("done", "exit 0"), ("broken", "exit 1")):
        nomad.submit(
            job(
                name,
                'type = "batch"',
                in_zone("a"),
                group(cpu=800, script=script, extra=reschedule(attempts=0)),
            )
        )
    nomad.submit(job("next", in_zone("a"), group(cpu=800)))
    running("next")
    moorage.adapter.kill()
    moorage.start_adapter()
    nomad.submit(job("later", group()))
    running("later")
    assert [each["ClientStatus"] for each in nomad.allocations("done")] == ["complete"]
    assert [each["ClientStatus"] for each in nomad.allocations("broken")] == ["failed"]


def test_what_a_lost_node_ran_moves_and_does_not_return_with_it(nomad, moorage, running):
    drawn = 'affinity {\n attribute = "${meta.zone}"\n value = "c"\n weight = 100\n}'
    blocks = {"web": "", "alone": 'disconnect { stop_on_client_after = "3s" }'}
    for name, block in blocks.items():
        nomad.submit(job(name, drawn, group(extra=block)))
    nomad.submit(job("pair", drawn, group(extra="count = 2")))
    assert [running(name)[0]["NodeName"] for name in blocks] == ["n3", "n3"]
    (survivor,) = (each for each in running("pair", 2) if each["NodeName"] != "n3")
    path = f"/v1/node/{nomad.node_ids['n3']}"
    nomad.agents["n3"].kill()
    nomad.agents["n3"].wait()
    try:
        moorage.until(lambda: len(nomad.allocations("web")) == 2)
        # Neither of these may make the adapter forget that the old copy can still be running.
        moorage.adapter.kill()
        nomad.submit(job("alone", drawn, group(extra=blocks["alone"])))
        moorage.start_adapter()
        moorage.until(lambda: len(nomad.allocations("alone")) == 2)
        down_s = nomad.call("GET", path)["StatusUpdatedAt"]
        assert made_s(nomad.allocations("alone")[1]) - down_s >= 3 + 5  # and its kill_timeout
        assert running("web")[0]["NodeName"] != "n3"
        assert survivor["ID"] in [each["ID"] for each in running("pair", 2)]
    finally:
        nomad.start_agent("n3")
        moorage.until(lambda: nomad.call("GET", path)["Status"] == "ready")
    moorage.until(lambda: nomad.allocations("web")[0]["TaskStates"]["task"]["State"] == "dead")
    assert [len(nomad.allocations(name)) for name in ("web", "pair")] == [2, 3]
    # A healthy client may stop a copy of `alone` too, as 3 s is less than between two heartbeats.
    lost, *replaced, _ = nomad.allocations("alone")
    assert lost["DesiredStatus"] == "stop"
    assert all(each["ClientStatus"] == "complete" for each in replaced)
