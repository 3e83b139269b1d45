"""The Kubernetes tests share one control plane, which each leaves empty."""

import pytest

from tests.builders import thing
from tests.orchestrators.api_proxy import ApiProxy
from tests.orchestrators.kubernetes_cluster import KubernetesCluster
from tests.orchestrators.programs import Moorage
from tests.orchestrators.waiting import until

LEFT_BY_TESTS = (
    "Pod",
    "Node",
    "Service",
    "PodDisruptionBudget",
    "PersistentVolumeClaim",
    "PersistentVolume",
    "LimitRange",
    "CSINode",
    "CSIDriver",
    "CSIStorageCapacity",
    "VolumeAttachment",
    "ResourceClaim",
    "ResourceClaimTemplate",
    "ResourceSlice",
    "DeviceClass",
)


@pytest.fixture(scope="session")
def control_plane():
    with KubernetesCluster() as cluster:
        cluster.start_controllers("persistentvolume-binder-controller", "resourceclaim-controller")
        cluster.create(thing("PriorityClass", "urgent", value=1000))
        for name, provisioner in (("local", "kubernetes.io/no-provisioner"), ("made", "a.test/b")):
            late = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
            cluster.create(thing("StorageClass", name, **late))
        yield cluster


@pytest.fixture
def kube(control_plane):
    yield control_plane
    for kind in LEFT_BY_TESTS:
        control_plane.remove(kind)
    until(lambda: not control_plane.get("ResourceClaim", "")["items"])  # they have finalizers


@pytest.fixture
def pool_for(tmp_path, kafka, postgres, pool):
    def make(kubeconfig, *flags, config=None):
        arguments = ["kubernetes", "--kubeconfig", kubeconfig, *flags]
        return Moorage(tmp_path, kafka, postgres, pool, *arguments, config=config)

    return make


@pytest.fixture
def moorage(kube, pool_for):
    with pool_for(kube.adapter_kubeconfig) as moorage:
        moorage.start_adapter()
        yield moorage


@pytest.fixture
def proxy(kube):
    with ApiProxy(kube) as proxy:
        yield proxy
