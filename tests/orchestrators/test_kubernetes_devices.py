"""Resource claims and numbered devices, from a real API server through Moorage and back."""

from urllib.error import HTTPError

import pytest
import yaml

from tests.builders import GROUP_LABEL, api_node, thing
from tests.orchestrators.kubernetes_cluster import MANIFEST, KubernetesCluster
from tests.orchestrators.kubernetes_objects import (
    allocation,
    asking_for,
    claiming,
    gpu_claim,
    gpu_class,
    gpus,
    node,
    pod,
    setting,
)


def create_gpu_nodes(kube, *names):
    kube.create(gpu_class(config=[setting("hunter2")]))
    for name in names:
        kube.create(node(name, cpu=8))
        kube.create(gpus(name))


def test_claims_from_a_template_take_turns_on_a_device(kube, moorage):
    def claim_of(name):
        return kube.get("Pod", name)["status"]["resourceClaimStatuses"][0]["resourceClaimName"]

    kube.create(node("plain", cpu=64))
    create_gpu_nodes(kube, "n1")
    kube.create(thing("ResourceClaimTemplate", "one", spec={"spec": gpu_claim("")["spec"]}))
    from_template = [{"name": "gpu", "resourceClaimTemplateName": "one"}]
    kube.create(pod("first", resourceClaims=from_template))
    assert moorage.until(lambda: kube.node_of("first")) == "n1"
    assert kube.claim_state(claim_of("first")) == (["n1/gpu-0"], ["first"], True)
    written = kube.get("ResourceClaim", claim_of("first"))["status"]["allocation"]
    assert written["nodeSelector"] == allocation("n1")["nodeSelector"]
    assert "hunter2" in str(written["devices"]["config"])

    kube.create(pod("second", resourceClaims=from_template))
    moorage.until(lambda: "cannot allocate" in str(kube.condition("second", "PodScheduled")))
    kube.patch("Pod", "first/status", {"status": {"phase": "Succeeded"}})
    assert moorage.until(lambda: kube.node_of("second")) == "n1"
    assert kube.claim_state(claim_of("second")) == (["n1/gpu-0"], ["second"], True)
    assert "BIND_FAILED" not in moorage.events()
    assert "hunter2" not in moorage.events()


def test_the_device_of_a_failed_bind_goes_to_the_next_pod(kube, proxy, pool_for):
    proxy.throttle("POST .*/refused/binding", status=500, retry_after="")
    create_gpu_nodes(kube, "n1")
    for name in ("refused", "next"):
        kube.create(gpu_claim(name))
    kube.create(pod("refused", resourceClaims=claiming("refused")))
    with pool_for(proxy.kubeconfig) as moorage:
        moorage.start_adapter()
        moorage.until_logged("default/refused could not start on n1")
        assert proxy.times_of("PUT .*/resourceclaims/refused/status")
        kube.create(pod("next", resourceClaims=claiming("next")))
        assert moorage.until(lambda: kube.node_of("next")) == "n1"
        assert "BIND_FAILED" in moorage.events()
    assert kube.claim_state("next") == (["n1/gpu-0"], ["next"], True)
    assert kube.claim_state("refused") == ([], [], False)


@pytest.mark.parametrize("killed_at", ["PUT .*/shared/status", "POST .*/binding"])
def test_a_gang_shares_a_claim_though_the_adapter_is_killed(kube, proxy, pool_for, killed_at):
    proxy.throttle(killed_at)
    create_gpu_nodes(kube, "n1", "n2")
    kube.create(gpu_claim("shared"))
    kube.create_gang(gang := f"sharers-{killed_at.split()[0].lower()}", 3)
    members = ["w0", "w1", "w2"]
    for name in members:
        kube.create(pod(name, labels={GROUP_LABEL: gang}, resourceClaims=claiming("shared")))
    with pool_for(proxy.kubeconfig) as moorage:
        moorage.start_adapter()
        moorage.until(lambda: proxy.times_of(killed_at))
        moorage.adapter.kill()
        proxy.lift()
        moorage.start_adapter()
        moorage.until(lambda: all(map(kube.node_of, members)))
        assert "BIND_FAILED" not in moorage.events()
    [on] = set(map(kube.node_of, members))
    assert kube.claim_state("shared") == ([f"{on}/gpu-0"], members, True)


def test_an_unused_allocation_that_is_in_the_way_is_cleared(kube, pool_for):
    create_gpu_nodes(kube, "n1")
    kube.create(gpu_claim("mine"))
    kube.allocate("mine", allocation("gone"))
    kube.create(pod("job", resourceClaims=claiming("mine")))
    with pool_for(kube.adapter_kubeconfig) as moorage:
        moorage.start_adapter()
        assert moorage.until(lambda: kube.node_of("job")) == "n1"
    assert kube.claim_state("mine") == (["n1/gpu-0"], ["job"], True)


def test_a_role_without_resource_claims_stops_only_the_pods_that_have_them(kube, pool_for):
    _, account, role, binding = yaml.safe_load_all(
        MANIFEST.read_text().replace("moorage-adapter", "unclaiming")
    )
    older = [each for each in role["rules"] if each["apiGroups"] != ["resource.k8s.io"]]
    for each in (account, role | {"rules": older}, binding):
        kube.create(each)
    create_gpu_nodes(kube, "n1")
    kube.create(gpu_claim("mine"))
    kube.create(pod("claiming", resourceClaims=claiming("mine")))
    kube.create(pod("plain"))
    with pool_for(kube.kubeconfig_of("unclaiming")) as moorage:
        moorage.start_adapter()
        moorage.until(lambda: kube.node_of("plain") and kube.events("claiming"))
        assert "apply deploy/kubernetes-rbac.yaml" in moorage.adapter.log
        assert not kube.node_of("claiming")
        kube.patch("ClusterRole", "unclaiming", {"rules": role["rules"]})
        moorage.until(lambda: kube.node_of("claiming"))


def test_a_server_without_resource_claims_needs_no_setting(pool_for):
    with KubernetesCluster("--runtime-config=resource.k8s.io/v1=false") as kube:
        assert kube.get("ResourceSlice", "") is None
        kube.create(node("n1"))
        kube.create(pod("plain"))
        with pool_for(kube.adapter_kubeconfig) as moorage:
            moorage.start_adapter()
            moorage.until(lambda: kube.node_of("plain"))
            assert "resource claims" not in moorage.adapter.log


def test_device_numbers_are_neither_written_nor_believed_and_no_share_is_bound(kube, pool_for):
    gpu, divisible = "nvidia.com/gpu", "kubernetes.io/gpu"
    kube.create(api_node("n1", {"cpu": "8", gpu: "2", divisible: "1"}))
    with pytest.raises(HTTPError) as refusal:
        kube.create(asking_for("half", gpu, "500m"))
    assert b"must be an integer" in refusal.value.read()
    running = asking_for("running", gpu, "1")
    running["metadata"]["annotations"] = {"moorage/devices": '{"nvidia.com/gpu": [1]}'}
    kube.create_running(running, "n1")
    kube.create(asking_for("whole", gpu, "1"))
    kube.create(asking_for("share", divisible, "500m"))
    config = {"devices": {"numbered": [gpu, divisible]}}
    with pool_for(kube.adapter_kubeconfig, config=config) as moorage:
        moorage.start_adapter()
        moorage.until(lambda: kube.node_of("whole"))
        moorage.until(lambda: f"shares no {divisible} device" in str(kube.all_events("share")))
        assert moorage.adapter.log.count(f"the cluster picks its own {gpu} devices") == 1
        assert "moorage/devices" not in moorage.events()
    assert "annotations" not in kube.get("Pod", "whole")["metadata"]
    assert not kube.node_of("share")
