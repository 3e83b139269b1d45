"""The Kubernetes adapter against a real API server, as the account in deploy/.

No kubelet runs, so a test removes an evicted pod itself.
"""

import asyncio
import json
import signal
from itertools import product

import pytest
import yaml
from kubernetes_asyncio.config import incluster_config

from moorage.adapters.kubernetes.api import open_api
from moorage.adapters.kubernetes.cluster import Cluster
from moorage.adapters.kubernetes.errors import ApiError
from moorage.adapters.kubernetes.resources import DEVICE_PATHS, OPTIONAL, PATHS
from moorage.client import Bind, Client
from moorage.client.orchestrator import Refused
from moorage.client.outbox import Outbox
from moorage.wire.foreign.kinds import RENAMED
from moorage.wire.objects import KINDS
from tests.builders import GROUP_LABEL, thing
from tests.orchestrators.kubernetes_cluster import MANIFEST, KubernetesCluster
from tests.orchestrators.kubernetes_objects import node, pod
from tests.orchestrators.waiting import PATIENCE_S


def test_binds_its_own_pods_around_those_of_other_schedulers(kube, moorage):
    kube.create(node("n1", cpu=8))
    kube.create(node("n2", cpu=2))
    moorage.until(lambda: "'n2'" in moorage.events())
    kube.create(pod("theirs-running", 8, schedulerName="other", nodeName="n1"))
    kube.create(pod("theirs-waiting", schedulerName="other"))
    kube.create(pod("ours"))

    assert moorage.until(lambda: kube.node_of("ours")) == "n2"
    told = moorage.until(lambda: kube.events("ours").get("Scheduled"))
    assert told == "Successfully assigned default/ours to n2"
    assert kube.node_of("theirs-waiting") is None
    topic = moorage.events()
    assert "theirs-running" in topic
    assert "theirs-waiting" not in topic
    assert "hunter2" not in topic

    moorage.adapter.process.terminate()
    assert moorage.adapter.process.wait() == 0


def test_says_why_a_pod_waits_and_binds_it_when_another_finishes(kube, moorage):
    kube.create(node("n1"))
    kube.create(pod("first", 2))
    moorage.until(lambda: kube.node_of("first"))
    kube.create(pod("second", 2))

    reason = "0/1 nodes are available: 1 Insufficient cpu."
    assert moorage.until(lambda: kube.events("second"))["FailedScheduling"].startswith(reason)
    condition = kube.condition("second", "PodScheduled")
    assert (condition["status"], condition["reason"]) == ("False", "Unschedulable")
    assert condition["message"].startswith(reason)

    kube.patch("Pod", "first/status", {"status": {"phase": "Succeeded"}})
    assert moorage.until(lambda: kube.node_of("second")) == "n1"


@pytest.mark.parametrize("labels", [{}, {GROUP_LABEL: "job"}], ids=["alone", "of a gang"])
def test_a_pod_that_returns_after_its_end_holds_its_room_and_can_be_evicted(kube, moorage, labels):
    kube.create(node("n1"))
    kube.create(pod("back", 2, nodeName="n1") | {"metadata": {"name": "back", "labels": labels}})
    moorage.until(lambda: moorage.pod_events("back"))
    for phase in ("Succeeded", "Running"):
        kube.patch("Pod", "back/status", {"status": {"phase": phase}})
    moorage.returning_pods = 1
    moorage.until(lambda: "~" in moorage.pod_events("back")[-1][1])

    kube.create(pod("urgent", 2, priorityClassName="urgent"))
    moorage.until(lambda: kube.condition("back", "DisruptionTarget"))
    assert kube.node_of("urgent") is None
    kube.remove("Pod", "back")
    assert moorage.until(lambda: kube.node_of("urgent")) == "n1"


def test_a_failed_pod_frees_its_room_and_moorage_is_told_why(kube, moorage):
    kube.create(node("n1"))
    kube.create(pod("p", 2))
    moorage.until(lambda: kube.node_of("p"))
    kube.create(pod("next", 2))
    ended = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "a secret"}}
    container = {"name": "main", "image": "i", "imageID": "", "ready": False, "restartCount": 0}
    status = {"phase": "Failed", "containerStatuses": [container | {"state": ended}]}
    kube.patch("Pod", "p/status", {"status": status})
    moorage.until(lambda: kube.node_of("next"))
    assert moorage.pod_events("p")[-1][0] == "DELETED"
    assert moorage.last_reason("p") == "Failed, OOMKilled with exit code 137"


def test_a_finished_pod_stays_gone_and_its_namesakes_are_new_pods(kube, moorage):
    kube.create(node("n1"))
    first = kube.create(pod("p"))["metadata"]["uid"]
    moorage.until(lambda: kube.node_of("p"))
    kube.patch("Pod", "p/status", {"status": {"phase": "Succeeded"}})
    kube.patch("Pod", "p", {"metadata": {"labels": {"seen": "yes"}}})
    moorage.until(lambda: moorage.pod_events("p")[-1][:2] == ("DELETED", first))
    moorage.adapter.kill()
    moorage.start_adapter()

    kube.remove("Pod", "p")
    kube.create(pod("p", schedulerName="other"))
    kube.remove("Pod", "p")
    last = kube.create(pod("p"))["metadata"]["uid"]
    moorage.until(lambda: kube.node_of("p"))
    assert {uid for _, uid, _ in moorage.pod_events("p")} == {first, last}


def test_a_pod_that_is_being_shrunk_holds_its_room_until_it_has_shrunk(kube, moorage):
    def kubelet_reports(cpu):
        has = {"resources": {"requests": {"cpu": cpu}}, "allocatedResources": {"cpu": cpu}}
        status = {"containerStatuses": [{"name": "main", "image": "app"} | has]}
        kube.patch("Pod", "big/status", {"status": status})

    kube.create(node("n1"))
    kube.create_running(pod("big", 2), "n1")
    kubelet_reports("2")
    smaller = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}]}}
    path = f"{kube.path('Pod')}/big/resize"
    kube.request("PATCH", path, smaller, "application/strategic-merge-patch+json")
    kube.create(pod("next"))
    assert "Insufficient cpu" in moorage.until(lambda: kube.events("next"))["FailedScheduling"]

    kubelet_reports("1")
    moorage.until(lambda: kube.node_of("next"))


def test_a_limit_range_is_not_applied_to_a_pod_that_was_admitted_before_it(kube, pool_for):
    kube.create(node("n1"))
    kube.create(pod("early", containers=[{"name": "main", "image": "app"}]))
    limits = [{"type": "Container", "defaultRequest": {"cpu": "3"}}]
    kube.create(thing("LimitRange", "usual", spec={"limits": limits}))
    with pool_for(kube.adapter_kubeconfig) as moorage:
        moorage.start_adapter()
        moorage.until(lambda: kube.node_of("early"))
        assert "defaultRequest" in moorage.events()


def test_says_why_a_pod_was_rejected(kube, moorage):
    typo = {"moorage/preemption-policy": "Sometimes"}
    kube.create(pod("odd") | {"metadata": {"name": "odd", "annotations": typo}})
    assert "Sometimes" in moorage.until(lambda: kube.events("odd"))["FailedScheduling"]


def test_a_bind_decided_while_the_adapter_was_away_is_carried_out(kube, moorage):
    kube.create(node("n1"))
    kube.create(pod("first"))
    moorage.until(lambda: kube.node_of("first"))
    moorage.serve.process.send_signal(signal.SIGSTOP)
    kube.create(pod("missed"))
    moorage.until(lambda: "missed" in moorage.events())
    moorage.adapter.kill()
    moorage.serve.process.send_signal(signal.SIGCONT)
    asyncio.run(bind_of(moorage, "default/missed"))

    moorage.start_adapter()
    assert moorage.until(lambda: kube.node_of("missed")) == "n1"


async def bind_of(moorage, name):
    async with (
        asyncio.timeout(PATIENCE_S),
        Client(moorage.kafka, pool=moorage.pool) as client,
        client.decisions(start=1) as decisions,
    ):
        async for decision in decisions:
            if isinstance(decision, Bind) and decision.pod == name:
                return


async def test_a_stale_decision_touches_nothing(kube):
    """The watch lags, so the API server's own checks are the last guard."""
    uid = kube.create(pod("p"))["metadata"]["uid"]
    async with open_api(str(kube.adapter_kubeconfig), None) as api:
        outbox = Outbox()
        adapter = Cluster(api, outbox, "moorage")
        following = asyncio.create_task(adapter.follow())
        await asyncio.wait_for(outbox.wait_for_listing(), PATIENCE_S)
        following.cancel()

        await adapter.bind(Bind(1, 1, "", "default/p", uid, "n1"))
        await adapter.bind(Bind(2, 1, "", "default/p", uid, "n1"))
        with pytest.raises(Refused, match="HTTP 409"):
            await adapter.bind(Bind(3, 1, "", "default/p", uid, "n2"))
        assert kube.node_of("p") == "n1"

        kube.remove("Pod", "p")
        kube.create(pod("p"))
        with pytest.raises(Refused, match="HTTP 409"):
            await adapter.bind(Bind(4, 1, "", "default/p", uid, "n1"))
        assert kube.node_of("p") is None


async def test_in_a_pod_its_service_account_is_used(kube, tmp_path, monkeypatch):
    token = tmp_path / "token"
    token.write_text(json.loads(kube.adapter_kubeconfig.read_text())["users"][0]["user"]["token"])
    certificate = kube.folder / "certs" / "apiserver.crt"
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(certificate))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(kube.port))
    async with open_api(None, None) as api:
        assert (await api.call("GET", "/api/v1/nodes"))["kind"] == "NodeList"
        with pytest.raises(ApiError, match=r"serviceaccount:moorage:moorage-adapter.*HTTP 403"):
            await api.call("GET", "/api/v1/secrets")


def test_gangs_work_once_their_resource_is_installed(kube, moorage):
    kube.create_gang("train", 3)
    moorage.until(lambda: "minMember" in moorage.events())
    kube.create(node("n1"))
    members = ["w0", "w1", "w2"]
    for name in members:
        kube.create(pod(name, labels={GROUP_LABEL: "train"}))
    moorage.until(lambda: all(map(kube.events, members)))
    assert not any(map(kube.node_of, members))

    kube.create(node("n2"))
    moorage.until(lambda: all(map(kube.node_of, members)))


def test_a_member_that_has_succeeded_counts_for_its_gang(kube, pool_for):
    kube.create_gang("steps", 2)
    kube.create(node("n1"))
    for name in ("first", "second"):
        kube.create(pod(name, labels={GROUP_LABEL: "steps"}))
    with pool_for(kube.adapter_kubeconfig) as moorage:
        moorage.start_adapter()
        moorage.until(lambda: kube.node_of("first") and kube.node_of("second"))
        kube.patch("Pod", "first/status", {"status": {"phase": "Succeeded"}})
        kube.patch("Pod", "second/status", {"status": {"phase": "Failed"}})
        kube.create(pod("retry", 2, labels={GROUP_LABEL: "steps"}))
        moorage.until(lambda: kube.node_of("retry"))

        moorage.adapter.kill()
        kube.remove("Pod", "retry")
        kube.create(pod("after-sync", 2, labels={GROUP_LABEL: "steps"}))
        moorage.start_adapter()
        moorage.until(lambda: kube.node_of("after-sync"))
        kube.remove("Pod", "first")
        moorage.until(lambda: moorage.pod_events("first")[-1][0] == "DELETED")


def test_every_kind_that_is_read_is_followed_and_may_be():
    assert {*PATHS, *DEVICE_PATHS, *(kind for _, kind in OPTIONAL)} == {*KINDS, *RENAMED}
    rules = list(yaml.safe_load_all(MANIFEST.read_text()))[2]["rules"]
    allowed = {pair for each in rules for pair in product(each["apiGroups"], each["resources"])}
    plurals = {(group, f"{kind.lower()}s".replace("ys", "ies")) for group, kind in OPTIONAL}
    assert plurals <= allowed


def test_an_account_with_an_older_role_is_told_what_it_lacks(kube, pool_for):
    older = MANIFEST.read_text().replace("moorage-adapter", "older").replace("csidrivers, ", "")
    for each in list(yaml.safe_load_all(older))[1:]:
        kube.create(each)
    adapter = pool_for(kube.kubeconfig_of("older")).adapter
    adapter.start()
    try:
        assert adapter.process.wait(PATIENCE_S) == 2
    finally:
        adapter.kill()
    assert 'cannot list resource "csidrivers" in API group "storage.k8s.io"' in adapter.log
    assert "apply deploy/kubernetes-rbac.yaml" in adapter.log


def test_an_expired_watch_becomes_a_sync(pool_for):
    # This server ends watches within seconds, and has by then forgotten their versions.
    flags = ["--watch-cache=false", "--etcd-compaction-interval=2s", "--min-request-timeout=5"]
    with (
        KubernetesCluster(*flags) as kube,
        pool_for(kube.adapter_kubeconfig, "--scheduler-name", "harbour") as moorage,
    ):
        moorage.start_adapter()
        kube.create(node("n1"))
        moorage.until_logged("objects expired")
        kube.create(pod("later", schedulerName="harbour"))
        assert moorage.until(lambda: kube.node_of("later")) == "n1"
        assert moorage.adapter.log.count("synced") >= 2


def test_a_sync_leaves_the_queues_of_a_cluster_that_has_no_such_kind(kube, pool_for):
    kube.create(node("n1"))
    kube.create(pod("queued", 1, {"moorage/queue": "lab"}))
    with pool_for(kube.adapter_kubeconfig) as moorage:
        moorage.start_adapter()
        moorage.adapter.kill()
        moorage.send(thing("Queue", "lab", spec={"limit": {"pods": 0}}))
        kube.create(pod("later", 1, {"moorage/queue": "lab"}))
        moorage.start_adapter()
        moorage.until_logged("default/later waits: 0/1 nodes are available: queue")
        moorage.until_logged("is limited to 0 pods")
