"""Queues, gangs and holds on a real API server, in Moorage's own kinds and in others'."""

from urllib.error import HTTPError

import pytest
import yaml

from tests.builders import thing
from tests.orchestrators.kubernetes_cluster import MANIFEST
from tests.orchestrators.kubernetes_objects import asking_for, definition, node, pod
from tests.orchestrators.waiting import until

OWN, KUEUE = "moorage.internal/v1", "kueue.x-k8s.io/v1beta2"
VOLCANO = "scheduling.volcano.sh/v1beta1"


@pytest.fixture(scope="module")
def create(control_plane):
    """Installs the custom resources, and makes an object of one of them."""
    definitions = [
        *yaml.safe_load_all(MANIFEST.with_name("kubernetes-crds.yaml").read_text()),
        definition(KUEUE, "ClusterQueue", "Cluster"),
        definition(KUEUE, "LocalQueue", "Namespaced"),
        definition(VOLCANO, "Queue", "Cluster"),
        definition(VOLCANO, "PodGroup", "Namespaced"),
    ]
    for each in definitions:
        control_plane.create(each)

    def create(api_version, kind, name, **spec):
        scope = "" if kind in ("Queue", "ClusterQueue", "PoolResource") else "/namespaces/default"
        path = f"/apis/{api_version}{scope}/{kind.lower()}s"
        subject = thing(kind, name, apiVersion=api_version, spec=spec)

        def is_made():
            try:
                return control_plane.request("POST", f"{path}?fieldValidation=Strict", subject)
            except HTTPError as error:
                if error.code != 404:  # until the definition takes effect
                    raise

        until(is_made)
        return f"{path}/{name}"

    yield create
    for each in definitions:
        control_plane.remove("CustomResourceDefinition", each["metadata"]["name"])


def annotated(subject, annotations):
    return subject | {"metadata": subject["metadata"] | {"annotations": annotations}}


def quota(*flavors):
    resources = [{"name": "cpu", "nominalQuota": 2}]
    return [{"flavors": [{"name": name, "resources": resources} for name in flavors]}]


def test_a_queue_takes_its_quota_back_from_a_whole_gang_on_two_nodes(kube, create, pool_for):
    create(VOLCANO, "Queue", "guests", parent="root")
    create(VOLCANO, "PodGroup", "guest", minMember=2, queue="guests")
    create(KUEUE, "ClusterQueue", "lab", resourceGroups=quota("std"))
    create(KUEUE, "ClusterQueue", "mixed", resourceGroups=quota("std", "spot"))
    create(KUEUE, "LocalQueue", "jobs", clusterQueue="lab")
    namesake = create(OWN, "Queue", "lab", limit={"pods": 0}, minRuntime="1h30m")
    for name in ("n1", "n2"):
        kube.create(node(name))
        member = annotated(pod(f"on-{name}", 2), {"scheduling.k8s.io/group-name": "guest"})
        kube.create_running(member, name)
    kube.create(pod("owner", 2, {"kueue.x-k8s.io/queue-name": "jobs"}))
    with pool_for(kube.adapter_kubeconfig) as moorage:
        moorage.start_adapter()
        moorage.until_logged("rejected Queue mixed: spec.resourceGroups[0].flavors[1]")
        assert "lab names a Queue of moorage.internal and a ClusterQueue" in moorage.adapter.log
        moorage.until(lambda: kube.events("owner"))
        assert not kube.is_terminating("on-n1")

        kube.request("DELETE", namesake)
        moorage.until(lambda: kube.is_terminating("on-n1") and kube.is_terminating("on-n2"))
        kube.remove("Pod", "on-n1")
        kube.remove("Pod", "on-n2")
        moorage.until(lambda: kube.node_of("owner"))


def test_a_hold_is_explained_and_nominates_no_node(kube, create, pool_for):
    create(OWN, "PodGroup", "large", minMember=1, disruptionMode={"all": {}})
    kube.create(node("n1"))
    kube.create_running(annotated(pod("short"), {"moorage/run-time": "1h"}), "n1")
    kube.create(annotated(pod("large", 2), {"moorage/pod-group": "large"}))
    with pool_for(kube.adapter_kubeconfig, config={"holds": {"after": "1s"}}) as moorage:
        moorage.start_adapter()
        moorage.until(lambda: "hold on n1" in str(kube.condition("large", "PodScheduled")))
        assert "nominatedNodeName" not in kube.get("Pod", "large")["status"]
        kube.remove("Pod", "short")
        assert moorage.until(lambda: kube.node_of("large")) == "n1"


def test_a_pool_resource_limits_pods_though_no_node_offers_it(kube, create, pool_for):
    licence, form = "example.com/licence", "application/merge-patch+json"
    path = create(OWN, "PoolResource", "licences", resourceName=licence, capacity=1)
    with pytest.raises(HTTPError, match="422"):
        create(OWN, "PoolResource", "bare", resourceName="licence", capacity=1)
    with pytest.raises(HTTPError, match="422"):
        kube.request("PATCH", path, {"spec": {"resourceName": "example.com/other"}}, form)
    kube.create(node("n1", cpu=8))
    for name in "ab":
        kube.create(asking_for(name, licence, "1"))
    with pool_for(kube.adapter_kubeconfig) as moorage:
        moorage.start_adapter()
        moorage.until(lambda: f"Insufficient {licence} in the pool" in str(kube.events("b")))
        moorage.until(lambda: kube.node_of("a"))
        kube.request("PATCH", path, {"spec": {"capacity": 2}}, form)
        moorage.until(lambda: kube.node_of("b"))
        kube.request("DELETE", path)
        moorage.until(lambda: moorage.pod_events(licence)[-1][0] == "DELETED")
