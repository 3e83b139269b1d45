"""A real API server with RBAC on, and the adapter's account as deploy/ defines it."""

import json
import urllib.error
from pathlib import Path

import yaml

from moorage.adapters.kubernetes.mirror import PATHS
from tests.conformance.control_plane import ControlPlane

MANIFEST = Path(__file__).parents[2] / "deploy" / "kubernetes-rbac.yaml"
COLLECTIONS = PATHS | {
    "ServiceAccount": "/api/v1/serviceaccounts",
    "Event": "/api/v1/events",
    "ClusterRole": "/apis/rbac.authorization.k8s.io/v1/clusterroles",
    "ClusterRoleBinding": "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
    "CustomResourceDefinition": "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
}
NAMESPACED = {
    "Pod",
    "PodGroup",
    "PodDisruptionBudget",
    "PersistentVolumeClaim",
    "ServiceAccount",
    "Event",
}


class KubernetesCluster(ControlPlane):
    def __init__(self, *flags):
        super().__init__("--authorization-mode=RBAC", *flags)

    def __enter__(self):
        super().__enter__()
        try:
            for each in yaml.safe_load_all(MANIFEST.read_text()):
                self.create(each)
            self.adapter_kubeconfig = self.kubeconfig_of("moorage-adapter")
        except BaseException:
            self.__exit__()
            raise
        return self

    def kubeconfig_of(self, account):
        path = f"{self.path('ServiceAccount', 'moorage')}/{account}/token"
        config = json.loads(self.kubeconfig.read_text())
        token = self.request("POST", path, {"spec": {}})["status"]["token"]
        config["users"][0]["user"] = {"token": token}
        file = self.folder / f"{account}.kubeconfig"
        file.write_text(json.dumps(config))
        return file

    def path(self, kind, namespace="default"):
        group, _, resource = COLLECTIONS[kind].rpartition("/")
        scope = f"/namespaces/{namespace}" if kind in NAMESPACED else ""
        return f"{group}{scope}/{resource}"

    def create(self, subject):
        namespace = subject["metadata"].get("namespace", "default")
        return self.request("POST", self.path(subject["kind"], namespace), subject)

    def get(self, kind, name):
        try:
            return self.request("GET", f"{self.path(kind)}/{name}")
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return None

    def patch(self, kind, name, patch):
        self.request("PATCH", f"{self.path(kind)}/{name}", patch, "application/merge-patch+json")

    def remove(self, kind, name=""):
        """At once, as the kubelet does when a pod has stopped; with no name, all of the kind."""
        path = f"{self.path(kind)}/{name}".rstrip("/")
        self.request("DELETE", path, {"gracePeriodSeconds": 0})

    def node_of(self, name):
        return self.get("Pod", name)["spec"].get("nodeName")

    def events(self, name):
        """By reason, found as `kubectl describe` finds them."""
        uid = self.get("Pod", name)["metadata"]["uid"]
        selector = f"involvedObject.name%3D{name},involvedObject.uid%3D{uid}"
        found = self.request("GET", f"{self.path('Event')}?fieldSelector={selector}")["items"]
        return {each["reason"]: each["message"] for each in found}

    def condition(self, name, kind):
        conditions = self.get("Pod", name)["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == kind), None)
