"""The limits on resource claims, what is left out or rejected, and the manual's example."""

import json
import re
from pathlib import Path

import pytest

import moorage
from moorage.core.audit import audit
from moorage.wire.decisions import MAX_CLAIMS_BYTES
from tests.builders import GROUP_LABEL, deleted, group, large_node, small_pod
from tests.claim_builders import (
    claiming,
    device,
    device_class,
    device_slice,
    gpus,
    request,
    resource_claim,
    using,
)
from tests.core.schedulers import RealScheduler, decide, play
from tests.core.test_manual import example

FULL = 'resourceclaim "shared" has 256 users, the most that it may'


def pool(devices):
    return [large_node("n"), device_class(), device_slice("n", devices)]


def test_the_manuals_example_is_given_the_devices_that_are_shown():
    page = (Path(__file__).parents[2] / "docs/resource-claims.md").read_text()
    (shown,) = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    (bind,) = decide(*example("resource-claims.md"))
    assert {"claims": bind["claims"]} == json.loads(shown)


def test_a_claim_takes_256_users_whether_they_are_bound_or_listed_or_both():
    def listing(*names):
        users = [{"resource": "pods", "name": name} for name in names]
        return resource_claim("shared") | {"status": {"allocation": {}, "reservedFor": users}}

    scheduler, pods = RealScheduler(), [using(f"p{n}", "shared") for n in range(259)]
    decisions = play(scheduler, *pool([]), listing("p0", "stranger"), *pods)
    assert [each["type"] for each in decisions] == ["bind"] * 255 + ["unschedulable"] * 4
    assert decisions[-1]["reasons"] == {FULL: 1}
    for change, admitted in [
        (deleted(pods[9]), "p255"),
        (listing("p0", "stranger", "p258"), "p258"),
        (listing("p0", "p258"), None),
        (deleted(pods[8]), "p256"),
    ]:
        bound = [each["pod"] for each in play(scheduler, change)]
        assert bound == ([f"default/{admitted}"] if admitted else [])
        audit(scheduler.inner._engine)


def test_a_gang_cannot_pass_the_limit_on_users_together():
    running = [using(f"p{n}", "shared", nodeName="n") for n in range(254)]
    members = [using(f"m{n}", "shared", {GROUP_LABEL: "job"}) for n in range(3)]
    scheduler = RealScheduler()
    told = play(scheduler, *pool(gpus(1)), resource_claim("shared"), *running, group(3), *members)
    assert [FULL in each["message"] for each in told] == [True] * 3
    assert [each["type"] for each in play(scheduler, deleted(running[0]))] == ["bind"] * 3


@pytest.mark.parametrize(("claims", "fits"), [(100, True), (256, False)])
def test_a_binds_claims_fit_in_one_record(claims, fits):
    long = "x" * 390
    names = [f"{long}{n}" for n in range(claims)]
    entries = [{"name": str(n), "resourceClaimName": name} for n, name in enumerate(names)]
    wanted = request(long, adminAccess=True)
    (decision,) = decide(
        *pool([device(long)]),
        *[resource_claim(name, wanted) for name in names],
        small_pod("p", resourceClaims=entries),
    )
    if fits:
        assert len(decision["claims"]) == claims
        assert len(json.dumps(decision["claims"])) < MAX_CLAIMS_BYTES
    else:
        assert "too many for one bind" in decision["message"]


@pytest.mark.parametrize(
    "feature",
    [
        {"consumesCounters": [{"counterSet": "card", "counters": {}}]},
        {"taints": [{"key": "broken", "effect": "NoSchedule"}]},
        {"bindingConditions": ["Attached"]},
        {"bindsToNode": True},
        {"allowMultipleAllocations": True},
    ],
    ids=lambda feature: next(iter(feature)),
)
def test_a_device_with_an_unsupported_feature_is_never_allocated(feature):
    everything = claiming("all", request(allocationMode="All"))
    devices = [device("special") | feature, device("plain")]
    bind, *refusals = decide(*pool(devices), *everything, *claiming("a"), *claiming("b"))
    assert [each["device"] for each in bind["claims"][0]["devices"]] == ["plain"]
    assert [each["pod"] for each in refusals] == ["default/all", "default/b"]


@pytest.mark.parametrize(
    ("part", "reason"),
    [
        ({"distinctAttribute": "a.io/numa"}, "constraint 0: only matchAttribute is supported"),
        ({"matchAttribute": "a.io/numa", "requests": ["typo"]}, "there is no request typo"),
        (request(capacity={"requests": {"memory": "1Gi"}}), "request gpu: part of a device's"),
        (request(count=33), "33 devices are more than the 32 of one claim; split it"),
    ],
)
def test_a_claim_that_cannot_be_honoured_waits_and_says_why(part, reason):
    (refusal,) = decide(*pool(gpus(40)), *claiming("p", part))
    assert 'claim "devices": ' in refusal["message"]
    assert reason in refusal["message"]


@pytest.mark.parametrize(
    ("written", "error"),
    [
        (device_slice("n", [], allNodes=False), "spec.nodeName: give exactly one"),
        (device_slice("n", [], nodeSelector={}), "nodeSelectorTerms: give exactly one term"),
        (device_slice("n", [device("g", v={"version": "1.2"})]), "is no semantic version"),
        (device_slice("n", [device("g", v={"int": 1, "bool": True})]), "give exactly one of int"),
        (device_slice("n", [{"name": "g", "capacity": {"m": {"value": "2GB"}}}]), "write 2G"),
        (
            device_slice("n", [{"name": "g", "attributes": {"n": {"int": "1"}, "a.io/m": "A100"}}]),
            'attributes.a.io/m: found "A100"; write a mapping, as in {string: A100}',
        ),
        (
            device_slice("n", [{"name": "g", "capacity": {"n": {"value": 1}, "memory": "4Gi"}}]),
            'capacity.memory: found "4Gi"; write a mapping, as in {value: 4Gi}',
        ),
        (
            device_slice("n", [device("g", n=1, v={"version": 8.0})]),
            "attributes.v.version: 8.0 is a number, not text",
        ),
    ],
)
def test_a_slice_that_cannot_be_read_is_rejected(written, error):
    with pytest.raises(moorage.InvalidEvent, match=error):
        RealScheduler().apply(written)
