"""What the adapter writes to resource claims on a real API server. The test plays Moorage."""

import asyncio
import contextlib
import json
from itertools import count

import msgspec
import pytest

from moorage.adapters.kubernetes.cluster import connect
from moorage.client import Bind, Refused, Unschedulable
from moorage.client.outbox import Outbox
from tests.orchestrators.kubernetes_objects import (
    DRIVER,
    allocation,
    claiming,
    gpu_claim,
    gpu_class,
    gpus,
    node,
    pod,
    setting,
)
from tests.orchestrators.waiting import until

UNTOUCHED = ([], [], False)
SEQS = count(1)


@pytest.fixture(autouse=True)
def _cluster(kube):
    for each in (node("n1"), node("n2"), gpu_class(config=[setting("class")]), gpu_claim("c")):
        kube.create(each)
    for name in "ab":
        kube.create(pod(name, resourceClaims=claiming("c")))


class Adapter:
    def __init__(self, cluster, outbox):
        self._cluster, self._outbox = cluster, outbox

    async def bind(self, *decisions):
        """Side by side, as the loop does. Returns each one's refusal, or None."""

        async def attempt(decision):
            try:
                await self._cluster.bind(decision)
            except Refused as why:
                return str(why)

        for each in decisions:
            self._cluster.foresee(each)
        return await asyncio.gather(*map(attempt, decisions))

    async def explain(self, decision):
        self._cluster.foresee(decision)
        await self._cluster.explain(decision)

    def sent(self, kind):
        objects = (json.loads(each)["object"] for each in self._outbox._unsent)
        return [each for each in objects if each["kind"] == kind]


@contextlib.asynccontextmanager
async def adapter_on(kubeconfig):
    outbox, names = Outbox(), {"context": None, "scheduler_name": "moorage"}
    async with (
        connect(outbox, kubeconfig=str(kubeconfig), **names) as cluster,
        asyncio.TaskGroup() as tasks,
    ):
        following = tasks.create_task(cluster.follow())
        await outbox.wait_for_listing()
        yield Adapter(cluster, outbox)
        following.cancel()


def uid_of(kube, kind, name):
    return kube.get(kind, name)["metadata"]["uid"]


def given(kube, claim="c", device="gpu-0", results=None):
    written = allocation("n1", device)
    return {
        "claim": claim,
        "uid": uid_of(kube, "ResourceClaim", claim),
        "devices": results or written["devices"]["results"],
        "nodeSelector": written["nodeSelector"],
    }


def about(kube, name, kind, **fields):
    named = {"pod": f"default/{name}", "uid": uid_of(kube, "Pod", name)}
    return msgspec.convert({"seq": next(SEQS), "event": 1, "time": ""} | named | fields, kind)


def bind(kube, name, *claims, to="n1", **fields):
    return about(kube, name, Bind, node=to, claims=claims, **fields)


def refuse(proxy, pattern):
    proxy.throttle(pattern, status=500, retry_after="")


async def test_an_allocation_is_the_one_that_kube_scheduler_writes(kube):
    ways = [{"name": "many", "count": 20}, {"name": "one"}]
    requests = [
        {"name": "first", "exactly": {"deviceClassName": "gpu"}},
        {"name": "second", "firstAvailable": [each | {"deviceClassName": "gpu"} for each in ways]},
    ]
    config = [setting("all"), *(setting(n, n) for n in ("second/many", "second/one", "second"))]
    kube.create(gpus("n1", 4))
    for name, scheduler in (("theirs", "default-scheduler"), ("ours", "moorage")):
        kube.create(gpu_claim(name, requests=requests, config=config))
        kube.create(pod(name, resourceClaims=claiming(name), schedulerName=scheduler))
    kube.start_scheduler({}, "--authentication-skip-lookup")
    try:
        until(lambda: kube.node_of("theirs"))
    finally:
        kube.stop("kube-scheduler")
    expected = kube.get("ResourceClaim", "theirs")["status"]["allocation"]
    for result, device in zip(expected["devices"]["results"], ("gpu-2", "gpu-3"), strict=True):
        result["device"] = device
    async with adapter_on(kube.adapter_kubeconfig) as adapter:
        claim = given(kube, "ours", results=expected["devices"]["results"])
        assert await adapter.bind(bind(kube, "ours", claim)) == [None]
    user = {"resource": "pods", "name": "ours", "uid": uid_of(kube, "Pod", "ours")}
    status = kube.get("ResourceClaim", "ours")["status"]
    assert status == {"allocation": expected, "reservedFor": [user]}
    assert len(expected["devices"]["config"]) == 4
    assert "opaque" not in str(adapter.sent("ResourceClaim") + adapter.sent("DeviceClass"))


async def test_a_failed_bind_is_undone_and_moorage_hears_of_that_first(kube, proxy):
    kube.create(gpu_claim("d"))
    kube.create(pod("two", resourceClaims=claiming("c", "d")))
    refuse(proxy, "POST .*/binding")
    proxy.freeze("resourceclaims.*watch")
    async with adapter_on(proxy.kubeconfig) as adapter:
        [why] = await adapter.bind(bind(kube, "two", given(kube), given(kube, "d", "gpu-1")))
    assert "HTTP 500" in why
    assert kube.claim_state("c") == kube.claim_state("d") == UNTOUCHED
    story = [each for each in adapter.sent("ResourceClaim") if each["metadata"]["name"] == "c"]
    assert ["allocation" in each.get("status", {}) for each in story] == [False, True, False]


@pytest.mark.parametrize("stop_at", ["PUT .*/c/status", "POST .*/binding"])
async def test_a_bind_is_finished_by_its_repeat_after_a_restart(kube, proxy, stop_at):
    proxy.throttle(stop_at)
    decision = bind(kube, "a", given(kube))
    async with adapter_on(proxy.kubeconfig) as adapter:
        binding = asyncio.create_task(adapter.bind(decision))
        await asyncio.to_thread(until, lambda: proxy.times_of(stop_at))
        binding.cancel()
    assert kube.claim_state("c") != UNTOUCHED
    async with adapter_on(kube.adapter_kubeconfig) as adapter:
        assert await adapter.bind(decision) == [None]
    assert (kube.node_of("a"), kube.claim_state("c")) == ("n1", (["n1/gpu-0"], ["a"], True))


async def test_a_write_by_another_is_kept_and_fails_no_bind(kube, proxy):
    proxy.throttle("PUT .*/c/status", times=1)
    async with adapter_on(proxy.kubeconfig) as adapter:
        binding = asyncio.create_task(adapter.bind(bind(kube, "a", given(kube))))
        await asyncio.to_thread(until, lambda: proxy.times_of("PUT .*/c/status"))
        kube.patch("ResourceClaim", "c", {"metadata": {"labels": {"a": "b"}}})
        assert await binding == [None]
    assert kube.get("ResourceClaim", "c")["metadata"]["labels"] == {"a": "b"}


async def test_pods_that_share_a_claim_are_bound_in_any_order(kube):
    names = [f"member-{number}" for number in range(20)]
    for name in names:
        kube.create(pod(name, resourceClaims=claiming("c")))
    binds = [*(bind(kube, name) for name in names), bind(kube, "a", given(kube))]
    async with adapter_on(kube.adapter_kubeconfig) as adapter:
        assert not any(await adapter.bind(*binds))
    assert kube.claim_state("c") == (["n1/gpu-0"], sorted([*names, "a"]), True)


@pytest.mark.parametrize(
    ("refused", "left"),
    [
        ("a", (["n1/gpu-0"], ["b"], True)),
        ("b", (["n1/gpu-0"], ["a"], True)),
        ("[ab]", UNTOUCHED),
    ],
)
async def test_a_shared_allocation_goes_only_with_its_last_user(kube, proxy, refused, left):
    refuse(proxy, f"POST .*/{refused}/binding")
    async with adapter_on(proxy.kubeconfig) as adapter:
        await adapter.bind(bind(kube, "a", given(kube)), bind(kube, "b"))
    assert kube.claim_state("c") == left


async def test_a_pod_that_was_bound_elsewhere_meanwhile_keeps_its_claim(kube, proxy):
    proxy.throttle("POST .*/binding", times=1)
    proxy.freeze("/pods.*watch")
    async with adapter_on(proxy.kubeconfig) as adapter:
        binding = asyncio.create_task(adapter.bind(bind(kube, "a", given(kube))))
        await asyncio.to_thread(until, lambda: proxy.times_of("POST .*/binding"))
        elsewhere = {"metadata": {"name": "a"}, "target": {"name": "n2"}}
        kube.request("POST", f"{kube.path('Pod')}/a/binding", elsewhere)
        assert "HTTP 409" in str(await binding)
    assert kube.claim_state("c") == (["n1/gpu-0"], ["a"], True)


async def test_a_claim_that_was_replaced_gets_no_devices(kube):
    decision = bind(kube, "a", given(kube))
    kube.remove("ResourceClaim", "c")
    kube.create(gpu_claim("c"))
    async with adapter_on(kube.adapter_kubeconfig) as adapter:
        assert await adapter.bind(decision) == ["resource claim default/c has been replaced"]
    assert (kube.node_of("a"), kube.claim_state("c")) == (None, UNTOUCHED)


async def test_someone_elses_allocation_is_used_only_as_it_is_and_never_undone(kube, proxy):
    async with adapter_on(proxy.kubeconfig) as adapter:
        assert "has no devices" in str(await adapter.bind(bind(kube, "a")))
        kube.allocate("c", allocation("n2"))
        assert "given other devices" in str(await adapter.bind(bind(kube, "a", given(kube))))
        assert "does not reach" in str(await adapter.bind(bind(kube, "a")))
        refuse(proxy, "POST .*/binding")
        assert "HTTP 500" in str(await adapter.bind(bind(kube, "a", to="n2")))
        assert kube.claim_state("c") == (["n2/gpu-0"], [], False)
        proxy.lift()
        assert await adapter.bind(bind(kube, "a", to="n2")) == [None]
    assert kube.claim_state("c") == (["n2/gpu-0"], ["a"], False)


async def test_no_device_is_given_twice_but_for_admin_access(kube, proxy):
    label = {"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}}
    kube.patch("Namespace", "default", label)
    admin = {"name": "gpu", "exactly": {"deviceClassName": "gpu", "adminAccess": True}}
    for claim in (gpu_claim("rival"), gpu_claim("theirs"), gpu_claim("admin", requests=[admin])):
        kube.create(claim)
        name = claim["metadata"]["name"]
        kube.create(pod(name, resourceClaims=claiming(name)))
    kube.allocate("theirs", allocation("n1", "gpu-1"))
    taken = f"device {DRIVER}/n1/gpu-{{}} has been allocated to another resource claim".format
    proxy.freeze("resourceclaims.*watch")
    async with adapter_on(proxy.kubeconfig) as adapter:
        assert await adapter.bind(bind(kube, "a", given(kube, "c", "gpu-1"))) == [taken(1)]
        both = bind(kube, "a", given(kube)), bind(kube, "rival", given(kube, "rival"))
        assert set(await adapter.bind(*both)) == {None, taken(0)}
        results = [allocation("n1")["devices"]["results"][0] | {"adminAccess": True}]
        watching = bind(kube, "admin", given(kube, "admin", results=results))
        assert await adapter.bind(watching) == [None]
    assert UNTOUCHED in (kube.claim_state("c"), kube.claim_state("rival"))
    written = kube.get("ResourceClaim", "admin")["status"]["allocation"]
    assert written["devices"]["results"] == results


async def test_only_an_unused_allocation_is_cleared_on_request_even_after_an_error(kube, proxy):
    def waits():
        return about(kube, "a", Unschedulable, reasons={}, message="waits", deallocate="c")

    kube.allocate("c", allocation("n1"))
    proxy.throttle("PUT .*/c/status", times=1, status=500, retry_after="")
    async with adapter_on(proxy.kubeconfig) as adapter:
        await adapter.explain(waits())
        assert kube.claim_state("c") == UNTOUCHED
        await adapter.bind(bind(kube, "b", given(kube)))
        await adapter.explain(waits())
    assert kube.claim_state("c") == (["n1/gpu-0"], ["b"], True)
