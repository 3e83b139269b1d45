"""The Kubernetes adapter against a real API server, as the account in deploy/.

No kubelet runs, so a test removes an evicted pod itself.
"""

import asyncio
import json
import signal
from unittest.mock import AsyncMock

import pytest
from kubernetes_asyncio.config import incluster_config

from moorage.adapters.kubernetes.api import ApiError, open_api
from moorage.adapters.kubernetes.cluster import Cluster
from moorage.client import Bind, Client, Preempt, Victim
from moorage.client.orchestrator import Refused
from moorage.client.outbox import Outbox
from tests.builders import api_node, thing
from tests.orchestrators.kubernetes_cluster import KubernetesCluster
from tests.orchestrators.programs import Moorage
from tests.orchestrators.waiting import PATIENCE_S

SELECTED_NODE = "volume.kubernetes.io/selected-node"


def node(name, cpu=2):
    room = {"cpu": str(cpu), "memory": "8Gi"}
    return api_node(name, room)


def pod(name, cpu=1, labels=None, **spec):
    container = {
        "name": "main",
        "image": "app",
        "env": [{"name": "PASSWORD", "value": "hunter2"}],
        "resources": {"requests": {"cpu": str(cpu)}},
    }
    spec = {"schedulerName": "moorage", "containers": [container]} | spec
    return thing("Pod", name, labels, spec=spec)


def claim(name, storage_class):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
        "resources": {"requests": {"storage": "1Gi"}},
    }
    return thing("PersistentVolumeClaim", name, spec=spec)


def volume(name, storage_class, on, **spec):
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [on]}
    spec |= {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
        "capacity": {"storage": "1Gi"},
        "local": {"path": "/mnt/disk"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    return thing("PersistentVolume", name, spec=spec)


def using(claim_name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}]


@pytest.fixture(scope="module")
def cluster():
    with KubernetesCluster() as cluster:
        cluster.start_controllers("persistentvolume-binder-controller")
        cluster.create(thing("PriorityClass", "urgent", value=1000))
        for name, provisioner in (("local", "kubernetes.io/no-provisioner"), ("made", "a.test/b")):
            late = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
            cluster.create(thing("StorageClass", name, **late))
        yield cluster


@pytest.fixture
def kube(cluster):
    yield cluster
    for kind in ("Pod", "Node", "PodDisruptionBudget", "PersistentVolumeClaim", "PersistentVolume"):
        cluster.remove(kind)


@pytest.fixture
def pool_for(tmp_path, kafka, postgres, pool):
    def make(kubeconfig, *flags):
        arguments = ["kubernetes", "--kubeconfig", kubeconfig, *flags]
        return Moorage(tmp_path, kafka, postgres, pool, *arguments)

    return make


@pytest.fixture
def moorage(kube, pool_for):
    with pool_for(kube.adapter_kubeconfig) as moorage:
        moorage.start_adapter()
        yield moorage


def is_terminating(kube, name):
    return "deletionTimestamp" in kube.get("Pod", name)["metadata"]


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


def test_says_why_a_pod_was_rejected(kube, moorage):
    typo = {"moorage/preemption-policy": "Sometimes"}
    kube.create(pod("odd") | {"metadata": {"name": "odd", "annotations": typo}})
    assert "Sometimes" in moorage.until(lambda: kube.events("odd"))["FailedScheduling"]


@pytest.mark.parametrize("budget", [False, True], ids=["evicted", "budget broken"])
def test_preemption_survives_a_restart(kube, moorage, budget):
    kube.create(node("n1"))
    if budget:
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "low"}}}
        kube.create(thing("PodDisruptionBudget", "low", spec=spec))
        status = {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1}
        kube.patch("PodDisruptionBudget", "low/status", {"status": status})
        moorage.until(lambda: "currentHealthy" in moorage.events())
    kube.create(pod("low", 2, labels={"app": "low"}))
    moorage.until(lambda: kube.node_of("low"))
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    kube.patch("Pod", "low/status", {"status": ready})

    kube.create(pod("high", 2, priorityClassName="urgent"))
    moorage.until(lambda: "Preempted" in kube.events("low"))
    assert is_terminating(kube, "low")
    how = "PreemptionByScheduler" if budget else "EvictionByEvictionAPI"
    assert kube.condition("low", "DisruptionTarget")["reason"] == how
    assert moorage.until(lambda: kube.get("Pod", "high")["status"].get("nominatedNodeName")) == "n1"
    assert kube.node_of("high") is None

    moorage.adapter.kill()
    kube.remove("Pod", "low")
    kube.create(pod("low", 2))
    moorage.start_adapter()
    assert moorage.until(lambda: kube.node_of("high")) == "n1"
    assert not is_terminating(kube, "low")  # the victim's namesake is another pod


def test_a_budget_that_moorage_meant_to_keep_is_never_broken(kube, moorage):
    # The API server distrusts a status that the budget's controller has not brought up to date.
    spec = {"minAvailable": 0, "selector": {"matchLabels": {"app": "low"}}}
    kube.create(thing("PodDisruptionBudget", "low", spec=spec))
    kube.patch("PodDisruptionBudget", "low/status", {"status": {"disruptionsAllowed": 1}})
    moorage.until(lambda: "'disruptionsAllowed': 1" in moorage.events())
    kube.create(node("n1"))
    kube.create(pod("low", 2, labels={"app": "low"}, nodeName="n1"))
    kube.patch("Pod", "low/status", {"status": {"phase": "Running"}})
    kube.create(pod("high", 2, priorityClassName="urgent"))
    moorage.until(lambda: "PREEMPT_FAILED" in moorage.events())
    assert not is_terminating(kube, "low")

    kube.patch("PodDisruptionBudget", "low/status", {"status": {"observedGeneration": 1}})
    moorage.until(lambda: is_terminating(kube, "low"))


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

        # As if the namesake had come between the adapter's last look and its eviction.
        adapter._node_of = AsyncMock(return_value="n1")
        preempt = Preempt(5, 1, "", "a/b", "", "n1", [], 1, "", [], False, "")
        with pytest.raises(Refused, match="HTTP 409"):
            await adapter.evict(Victim("default/p", uid, 0, ""), preempt)
        assert not is_terminating(kube, "p")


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


def test_a_claim_is_bound_to_the_volume_that_was_chosen(kube, moorage):
    kube.create(node("n1", cpu=8))
    kube.create(node("n2"))
    kube.create(volume("disk", "local", on="n2"))
    kube.create(claim("data", "local"))
    kube.create(pod("db", volumes=using("data")))
    assert moorage.until(lambda: kube.node_of("db")) == "n2"
    assert kube.get("PersistentVolumeClaim", "data")["spec"]["volumeName"] == "disk"


def test_failed_provisioning_is_a_failed_bind(kube, moorage):
    def selected():
        found = kube.get("PersistentVolumeClaim", "data")
        return found["metadata"].get("annotations", {}).get(SELECTED_NODE)

    kube.create(node("n1", cpu=8))
    kube.create(claim("data", "made"))
    kube.create(pod("db", volumes=using("data")))
    assert moorage.until(selected) == "n1"
    kube.create(node("n2"))
    moorage.until(lambda: "'n2'" in moorage.events())
    assert kube.node_of("db") is None

    # The test is the provisioner: it gives up on n1, and then serves n2.
    kube.patch(
        "PersistentVolumeClaim", "data", {"metadata": {"annotations": {SELECTED_NODE: None}}}
    )
    assert moorage.until(selected) == "n2"
    assert "cannot be provisioned on n1" in moorage.adapter.log
    assert "BIND_FAILED" in moorage.events()
    owner = kube.get("PersistentVolumeClaim", "data")["metadata"]
    reference = {key: owner[key] for key in ("namespace", "name", "uid")}
    kube.create(volume("new", "made", on="n2", claimRef=reference))
    assert moorage.until(lambda: kube.node_of("db")) == "n2"


def test_gangs_work_once_their_resource_is_installed(kube, moorage):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1alpha1", "served": True, "storage": True}
    definition = {
        "group": "scheduling.x-k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "PodGroup", "plural": "podgroups"},
        "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
    }
    kube.create(thing("CustomResourceDefinition", "podgroups.scheduling.x-k8s.io", spec=definition))
    moorage.until(lambda: kube.get("PodGroup", ""))
    api_version = "scheduling.x-k8s.io/v1alpha1"
    kube.create(thing("PodGroup", "train", apiVersion=api_version, spec={"minMember": 3}))
    moorage.until(lambda: "minMember" in moorage.events())
    kube.create(node("n1"))
    members = ["w0", "w1", "w2"]
    for name in members:
        kube.create(pod(name, labels={"scheduling.x-k8s.io/pod-group": "train"}))
    moorage.until(lambda: all(map(kube.events, members)))
    assert not any(map(kube.node_of, members))

    kube.create(node("n2"))
    moorage.until(lambda: all(map(kube.node_of, members)))


def test_an_account_without_the_role_is_told_what_to_apply(kube, pool_for):
    kube.create({"kind": "ServiceAccount", "metadata": {"name": "bare", "namespace": "moorage"}})
    adapter = pool_for(kube.kubeconfig_of("bare")).adapter
    adapter.start()
    try:
        assert adapter.process.wait(PATIENCE_S) == 2
    finally:
        adapter.kill()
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
