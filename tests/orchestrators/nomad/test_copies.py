"""A service with a count above 1."""

from tests.orchestrators.nomad.jobs import (
    NO_DEPLOYMENT,
    constraint,
    group,
    in_zone,
    job,
    on_node,
    reschedule,
)
from tests.orchestrators.nomad_cluster import ids


def nodes(allocations):
    return sorted(each["NodeName"] for each in allocations)


def test_copies_come_and_go_with_the_count_and_the_rest_are_left_alone(nomad, moorage, running):
    hcl = job("web", NO_DEPLOYMENT, group(extra="count = 4"))
    nomad.submit(hcl)
    first = running("web", 3)
    assert nodes(first) == ["n1", "n2", "n3"]
    moorage.until_logged(
        "web.main:4 waits: 0/3 nodes are available: 3 node(s) didn't match pod anti"
    )

    moorage.adapter.kill()
    nomad.submit(hcl)
    version = nomad.call("GET", "/v1/job/web")["Version"]
    moorage.start_adapter()
    moorage.until(lambda: all(each["JobVersion"] > version for each in nomad.allocations("web")))
    assert ids(nomad.allocations("web")) == ids(first)

    nomad.scale("web", 1)
    (kept,) = running("web")
    moorage.until(lambda: nomad.pin_of("web") == kept["NodeID"])
    for number in (2, 3, 4):
        moorage.until(lambda n=number: moorage.pod_events(f"web.main:{n}")[-1][0] == "DELETED")
    assert moorage.pod_events("web.main")[-1][::2] == ("MODIFIED", "Running")

    nomad.scale("web", 2)
    again = running("web", 2)
    assert kept["ID"] in ids(again)
    assert len(set(nodes(again))) == 2
    assert len(nomad.allocations("web")) == 4
    assert "could not start" not in moorage.adapter.log


def test_one_copy_is_drained_preempted_or_fails_and_the_other_runs_on(nomad, moorage, running):
    def replaced(copy):
        moorage.until(lambda: copy["ID"] not in ids(running("web", 2)))
        now = running("web", 2)
        assert steady["ID"] in ids(now)
        return next(each for each in now if each["ID"] != steady["ID"])

    script = f"until rm {nomad.folder}/crash-$NOMAD_ALLOC_ID; do sleep 0.2; done; exit 1"
    copies = group(cpu=800, script=script, extra=f"count = 2\n{reschedule()}")
    nomad.submit(job("web", "priority = 10", copies))
    other, steady = sorted(running("web", 2), key=lambda each: each["NodeName"])
    assert nodes([other, steady]) == ["n2", "n3"]

    nomad.call("POST", f"/v1/node/{other['NodeID']}/drain", {"DrainSpec": {"Deadline": -1}})
    other = replaced(other)
    assert other["NodeName"] == "n1"
    nomad.call("POST", f"/v1/node/{nomad.node_ids['n2']}/drain", {"MarkEligible": True})

    nomad.submit(job("high", "priority = 90", in_zone("a"), group(cpu=800)))
    running("high")
    other = replaced(other)
    assert other["NodeName"] == "n2"

    (nomad.folder / f"crash-{other['ID']}").touch()
    replaced(other)
    assert len(nomad.allocations("web")) == 5
    assert "could not start" not in moorage.adapter.log


def test_copies_that_share_a_node_are_parted_when_they_are_handed_over(nomad, moorage, running):
    pair = group(extra="count = 2")
    nomad.submit(job("web", NO_DEPLOYMENT, in_zone("a"), pair, ours=False))
    old = running("web", 2)
    nomad.submit(job("web", NO_DEPLOYMENT, pair))
    moorage.until(lambda: len(set(nodes(running("web", 2)))) == 2)
    moorage.until(lambda: nomad.pin_of("web").count(",") == 1)
    assert len(ids(running("web", 2)) & ids(old)) == 1


def test_a_group_that_an_earlier_release_pinned_can_be_scaled_up(nomad, moorage, running):
    """Its pin has no `distinct_hosts`, so Nomad first puts every copy on the one node."""
    pin = on_node(nomad.node_ids["n1"]) + "\n" + constraint("node.unique.id", "!=", "moorage:1:1")
    moorage.adapter.kill()
    nomad.submit(job("web", NO_DEPLOYMENT, group(extra=pin), ours=False))
    running("web")
    moorage.start_adapter()
    nomad.scale("web", 3)
    moorage.until(lambda: nodes(running("web", 3)) == ["n1", "n2", "n3"])
