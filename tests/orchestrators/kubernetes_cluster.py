"""A real API server with RBAC on, and the adapter's account as deploy/ defines it."""

import json
import urllib.error
from pathlib import Path
from urllib.request import Request, urlopen

import yaml

from moorage.adapters.kubernetes.resources import DEVICE_API, DEVICE_PATHS, PATHS
from tests.builders import thing
from tests.conformance.control_plane import ControlPlane
from tests.orchestrators.kubernetes_objects import definition
from tests.orchestrators.waiting import until

MANIFEST = Path(__file__).parents[2] / "deploy" / "kubernetes-rbac.yaml"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"
COLLECTIONS = (
    PATHS
    | DEVICE_PATHS
    | {
        "ResourceClaimTemplate": f"{DEVICE_API}/resourceclaimtemplates",
        "PodGroup": "/apis/scheduling.x-k8s.io/v1alpha1/podgroups",
        "ServiceAccount": "/api/v1/serviceaccounts",
        "Event": "/api/v1/events",
        "ClusterRole": "/apis/rbac.authorization.k8s.io/v1/clusterroles",
        "ClusterRoleBinding": "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
        "CustomResourceDefinition": "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        "ValidatingAdmissionPolicy": f"{ADMISSION}/validatingadmissionpolicies",
        "ValidatingAdmissionPolicyBinding": f"{ADMISSION}/validatingadmissionpolicybindings",
    }
)
NAMESPACED = {
    "Pod",
    "PodGroup",
    "PodDisruptionBudget",
    "PersistentVolumeClaim",
    "ResourceClaim",
    "ResourceClaimTemplate",
    "Service",
    "LimitRange",
    "CSIStorageCapacity",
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

    def kubeconfig_through(self, url):
        """The adapter's, for a proxy in front of the API server."""
        file = self.folder / "proxied.kubeconfig"
        file.write_text(self.adapter_kubeconfig.read_text().replace(self.url, url))
        return file

    def path(self, kind, namespace="default"):
        group, _, resource = COLLECTIONS[kind].rpartition("/")
        scope = f"/namespaces/{namespace}" if kind in NAMESPACED else ""
        return f"{group}{scope}/{resource}"

    def create(self, subject):
        namespace = subject["metadata"].get("namespace", "default")
        return self.request("POST", self.path(subject["kind"], namespace), subject)

    def create_running(self, pod, on):
        """As if a kubelet had started it."""
        self.create(pod | {"spec": pod["spec"] | {"nodeName": on}})
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        self.patch("Pod", f"{pod['metadata']['name']}/status", {"status": ready})

    def create_budget(self, budget, allowed):
        """With the status that its controller would write."""
        self.create(budget)
        self.allow(budget["metadata"]["name"], allowed)

    def allow(self, budget, count, seen=1):
        status = {"observedGeneration": seen, "disruptionsAllowed": count}
        self.patch("PodDisruptionBudget", f"{budget}/status", {"status": status})

    def create_gang(self, name, minimum):
        """PodGroups are installed with the first."""
        if self.get("PodGroup", "") is None:
            self.create(definition("scheduling.x-k8s.io/v1alpha1", "PodGroup", "Namespaced"))
            until(lambda: self.get("PodGroup", ""))
        api_version = "scheduling.x-k8s.io/v1alpha1"
        self.create(thing("PodGroup", name, apiVersion=api_version, spec={"minMember": minimum}))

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

    def refuses_to_delete(self, name):
        """Whether the adapter's account is refused, as it is once a new policy is in force."""
        user = json.loads(self.adapter_kubeconfig.read_text())["users"][0]["user"]
        url = f"{self.url}{self.path('Pod')}/{name}?dryRun=All"
        headers = {"Authorization": f"Bearer {user['token']}"}
        try:
            urlopen(Request(url, headers=headers, method="DELETE"), context=self.tls).close()
        except urllib.error.HTTPError:
            return True
        return False

    def node_of(self, name):
        return self.get("Pod", name)["spec"].get("nodeName")

    def allocate(self, claim, allocation):
        """As someone else would."""
        self.patch("ResourceClaim", f"{claim}/status", {"status": {"allocation": allocation}})

    def claim_state(self, name):
        """Its devices, the names of its users, and whether it is kept from deletion."""
        claim = self.get("ResourceClaim", name)
        results = claim["status"].get("allocation", {}).get("devices", {}).get("results", ())
        return (
            [f"{each['pool']}/{each['device']}" for each in results],
            sorted(each["name"] for each in claim["status"].get("reservedFor", ())),
            claim["metadata"].get("finalizers") == ["resource.kubernetes.io/delete-protection"],
        )

    def is_terminating(self, name):
        return "deletionTimestamp" in self.get("Pod", name)["metadata"]

    def events(self, name):
        """By reason. Of several with one reason, any may be given."""
        return {each["reason"]: each["message"] for each in self.all_events(name)}

    def all_events(self, name):
        """Found as `kubectl describe` finds them."""
        uid = self.get("Pod", name)["metadata"]["uid"]
        selector = f"involvedObject.name%3D{name},involvedObject.uid%3D{uid}"
        return self.request("GET", f"{self.path('Event')}?fieldSelector={selector}")["items"]

    def condition(self, name, kind):
        conditions = self.get("Pod", name)["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == kind), None)
