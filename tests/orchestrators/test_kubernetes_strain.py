"""Large objects, throttling and dead connections, on a real API server."""

import asyncio
from itertools import pairwise

from moorage.adapters.kubernetes import api as api_module
from moorage.adapters.kubernetes.api import open_api
from scripts.proxy import Proxy
from tests.builders import thing
from tests.orchestrators.kubernetes_objects import node, pod
from tests.orchestrators.waiting import PATIENCE_S

MANY_LABELS = {f"{'a' * 60}.{'b' * 60}.{'c' * 60}/k{n}": "v" * 63 for n in range(4500)}


def with_args(name, **spec):
    """JSON writes each `<` as six characters, so a watch's line has 8 MB."""
    subject = pod(name, **spec)
    subject["spec"]["containers"][0]["args"] = ["<" * 1_400_000]
    return subject


def test_large_objects_cost_only_themselves(kube, moorage):
    crowded = node("n1", cpu=6)
    crowded["status"]["images"] = [{"names": [f"{n:0100}"], "sizeBytes": n} for n in range(11_000)]
    kube.create(crowded)
    service = {"clusterIP": "None", "selector": {"app": "web"}}
    kube.create(thing("Service", "web", MANY_LABELS, spec=service))
    kube.create(pod("running", 2, MANY_LABELS, nodeName="n1"))
    many = pod("many", "10m", nodeName="n1")
    containers = many["spec"]["containers"]
    containers[:] = [containers[0] | {"name": f"c{n}"} for n in range(300)]
    kube.create(many)
    kube.create(pod("labelled", "1m", MANY_LABELS))
    kube.create(with_args("wordy"))
    assert moorage.until(lambda: kube.node_of("wordy")) == "n1"
    told = moorage.until(lambda: kube.events("labelled"))["FailedScheduling"]
    assert told.startswith("metadata.labels: ") and "too many to send" in told
    assert "rejected Service" not in moorage.adapter.log
    assert moorage.adapter.log.count("synced") == 1

    moorage.adapter.kill()
    kube.create(pod("more", "1m"))
    moorage.start_adapter()
    assert "Insufficient cpu" in moorage.until(lambda: kube.events("more"))["FailedScheduling"]
    kube.remove("Pod", "wordy")
    moorage.until(lambda: kube.node_of("more"))
    kube.remove("Pod", "running")
    kube.create(pod("last", 2))
    moorage.until(lambda: kube.node_of("last"))


async def test_a_page_that_is_too_long_is_read_in_smaller_ones(kube, monkeypatch):
    names = [f"n{number}" for number in range(9)]
    for name in names:
        kube.create(node(name))
    monkeypatch.setattr(api_module, "_PAGE_BYTES", 3000)
    async with open_api(str(kube.adapter_kubeconfig), None) as api:
        pages = [page["items"] async for page in api.pages("/api/v1/nodes")]
    assert [each["metadata"]["name"] for page in pages for each in page] == names
    assert max(map(len, pages)) < 9


def test_every_request_waits_as_long_as_it_is_told(kube, proxy, pool_for):
    throttled = (
        r"GET /api/v1/nodes\?limit",
        r"GET /api/v1/pods\?.*watch=true",
        r"GET .*/pods/low$",
        "PATCH .*/low/status",
        "PATCH .*/high/status",
        "DELETE .*/low",
    )
    for pattern in throttled:
        proxy.throttle(pattern, times=1)
    proxy.throttle("/binding", times=1, retry_after="2")
    proxy.throttle("/binding", times=1, status=503)
    proxy.throttle("/binding", times=1, retry_after=None)
    kube.create(node("n1"))
    kube.create_running(pod("low", 2), "n1")
    kube.create(pod("high", 2, priorityClassName="urgent"))
    with pool_for(proxy.kubeconfig) as moorage:
        moorage.start_adapter()
        moorage.until(lambda: kube.is_terminating("low"))
        assert kube.condition("low", "DisruptionTarget")
        assert kube.get("Pod", "high")["status"]["nominatedNodeName"] == "n1"
        kube.remove("Pod", "low")
        moorage.until(lambda: kube.node_of("high"))
        assert "_FAILED" not in moorage.events()
        assert moorage.adapter.log.count("synced") == 1
    for pattern in throttled:
        first, second, *_ = proxy.times_of(pattern)
        assert second - first >= 1, pattern
    pauses = [later - earlier for earlier, later in pairwise(proxy.times_of("/binding"))]
    assert all(pause >= least for pause, least in zip(pauses, (2, 1, 1), strict=True))


def test_a_request_that_stays_throttled_holds_up_no_other(kube, proxy, pool_for):
    for pattern in ("/stuck-.*/binding", "/events", "/late/status"):
        proxy.throttle(pattern)
    kube.create(node("n1"))
    for number in range(20):  # more than are made at once
        kube.create(pod(f"stuck-{number}", "100m"))
    kube.create(pod("late", 3))
    with pool_for(proxy.kubeconfig) as moorage:
        moorage.start_adapter()
        moorage.until(lambda: proxy.times_of("/late/status"))
        kube.create(node("n2", cpu=3))
        moorage.until(lambda: kube.node_of("late"))
        proxy.lift()
        moorage.until(lambda: all(kube.node_of(f"stuck-{number}") for number in range(20)))
        assert kube.condition("late", "PodScheduled")["status"] == "True"
        assert "BIND_FAILED" not in moorage.events()


async def test_a_watch_whose_connection_is_lost_in_silence_goes_on_from_where_it_was(kube):
    version = kube.create(node("before"))["metadata"]["resourceVersion"]
    with Proxy(kube.port) as wire:
        kubeconfig = kube.kubeconfig_through(f"https://127.0.0.1:{wire.port}")
        async with open_api(str(kubeconfig), None, 1) as api, asyncio.timeout(PATIENCE_S / 3):
            events = api.watch("/api/v1/nodes", version)
            kube.create(node("seen"))
            assert (await anext(events))["object"]["metadata"]["name"] == "seen"
            wire.drop()
            kube.create(node("missed"))
            assert (await anext(events))["object"]["metadata"]["name"] == "missed"
            await events.aclose()
