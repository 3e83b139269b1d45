"""Resource claims whose events are rejected, or whose decisions the orchestrator has missed."""

from moorage.core.audit import audit
from moorage.core.device_views import NodeDevices
from moorage.core.snapshot import capture, restore
from tests.builders import deleted, node, pod, thing
from tests.core.schedulers import RealScheduler, accepts, play

ONE_GPU = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}
UNREADABLE = {"devices": {"requests": [{"name": "gpu"}]}}
SLICE = {"driver": "d", "pool": {"name": "p"}, "nodeName": "n1", "devices": [{"name": "gpu-0"}]}
POOL = [node("n1"), thing("DeviceClass", "gpu"), thing("ResourceSlice", "s", spec=SLICE)]


def claim(name, spec=ONE_GPU, on=""):
    device = {"request": "gpu", "driver": "d", "pool": "p", "device": "gpu-0"}
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [on]}]}
    allocation = {"devices": {"results": [device]}, "nodeSelector": {"nodeSelectorTerms": [term]}}
    return thing("ResourceClaim", name, spec=spec, status={"allocation": allocation} if on else {})


def user(name):
    return pod(name, resourceClaims=[{"name": "gpu", "resourceClaimName": name}])


def kinds(decisions):
    return [(each["type"], each["pod"]) for each in decisions]


def test_a_rejected_claim_holds_its_devices_until_it_lets_them_go():
    scheduler = RealScheduler()
    assert not accepts(scheduler, claim("odd", UNREADABLE, on="n1"))
    assert kinds(play(scheduler, *POOL, claim("a"), user("a"))) == [("unschedulable", "default/a")]
    assert not accepts(scheduler, claim("odd", UNREADABLE))
    decided = kinds(play(scheduler, user("odd")))
    assert decided == [("bind", "default/a"), ("unschedulable", "default/odd")]


def test_a_known_claim_keeps_its_spec_and_takes_a_rejected_allocation():
    scheduler = RealScheduler()
    play(scheduler, *POOL, claim("odd"))
    assert not accepts(scheduler, claim("odd", UNREADABLE, on="n1"))
    assert kinds(play(scheduler, claim("a"), user("a"))) == [("unschedulable", "default/a")]
    assert kinds(play(scheduler, deleted(claim("odd")))) == [("bind", "default/a")]


def test_a_claim_that_a_sync_leaves_out_keeps_its_device_through_a_snapshot():
    scheduler, running = RealScheduler(), user("a")
    play(scheduler, *POOL, claim("a"), user("a"), claim("b"), user("b"))
    running["spec"]["nodeName"] = "n1"
    listing = *POOL, running, claim("b"), user("b")
    assert not play(scheduler, {"type": "SYNC_BEGIN"}, *listing, {"type": "SYNC_END"})
    audit(engine := scheduler.inner._engine)
    (view,) = NodeDevices(restore(capture(engine))).of("n1")
    assert (view.used, view.pods) == (1, {"default/a": 1})


def test_a_sync_asks_again_for_an_allocation_to_be_cleared():
    scheduler, listing = RealScheduler(), [*POOL, claim("a", on="gone"), user("a"), user("lost")]
    assert [each.get("deallocate") for each in play(scheduler, *listing)] == ["a", None]
    again = play(scheduler, {"type": "SYNC_BEGIN"}, *listing, {"type": "SYNC_END"})
    assert [each.get("deallocate") for each in again] == ["a"]


def test_each_claim_that_is_in_the_way_is_named_in_its_turn():
    names = [{"name": name, "resourceClaimName": name} for name in "ab"]
    claims, scheduler = [claim("a", on="gone"), claim("b", on="gone")], RealScheduler()
    (first,) = play(scheduler, *POOL, *claims, pod("p", resourceClaims=names))
    (second,) = play(scheduler, claim("a", {}))
    assert [first["deallocate"], second["deallocate"]] == ["a", "b"]


def test_a_claim_is_named_once_its_last_user_has_left():
    names, scheduler = [{"name": "a", "resourceClaimName": "a"}], RealScheduler()
    running = pod("running", resourceClaims=names, nodeName="gone")
    (first,) = play(scheduler, *POOL, claim("a", on="gone"), running, user("a"))
    (second,) = play(scheduler, deleted(running))
    assert [first.get("deallocate"), second["deallocate"]] == [None, "a"]
