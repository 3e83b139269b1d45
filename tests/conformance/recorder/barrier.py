"""Proves that kube-scheduler has seen every change made so far.

Each kind reaches the scheduler through one ordered watch. So after changing objects of a kind we
change a marker object of that kind and wait for evidence of the marker: a log line, an event
counter or, for the kinds that the scheduler only reads on demand, the fate of a probe pod.
Markers live in their own namespace and on their own node, which is gone when `wait` returns.
The API server's admission has watches too, and there the evidence is what it fills in.
"""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from .allocations import Device
from .api import KINDS, Api, Obj
from .scheduler_log import PATIENCE_SECONDS, SchedulerLog

NAME = "barrier"
NODE = {
    "kind": "Node",
    "metadata": {"name": NAME, "labels": {NAME: ""}},
    "status": {"allocatable": {"cpu": "2", "pods": "10"}},
}
_ADMIN = {"resource.kubernetes.io/admin-access": "true"}
NAMESPACE = {"kind": "Namespace", "metadata": {"name": NAME, "labels": _ADMIN}}
# Under this profile a pod is unschedulable as soon as a Service or its owner selects it.
_UNSATISFIABLE = {"maxSkew": 1, "topologyKey": "absent", "whenUnsatisfiable": "DoNotSchedule"}
PROFILE = {
    "schedulerName": NAME,
    "pluginConfig": [
        {
            "name": "PodTopologySpread",
            "args": {"defaultingType": "List", "defaultConstraints": [_UNSATISFIABLE]},
        }
    ],
}
_STORAGE = {"storage": "1Gi"}
_MODES = ["ReadWriteOnce"]
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_EMPTY_POOL = {
    "driver": NAME,
    "nodeName": NAME,
    "pool": {"name": NAME, "generation": 1, "resourceSliceCount": 1},
}


def _meta(name: str, **more: Any) -> Obj:
    return {"name": name, "namespace": NAME, **more}


def _pod(meta: Obj, cpu: str = "0", **spec: Any) -> Obj:
    container = {"name": "c", "image": NAME, "resources": {"requests": {"cpu": cpu}}}
    return {"kind": "Pod", "metadata": meta, "spec": {"containers": [container], **spec}}


def _claim(name: str) -> Obj:
    spec = {"resources": {"requests": _STORAGE}, "accessModes": _MODES}
    return {"kind": "PersistentVolumeClaim", "metadata": _meta(name), "spec": spec}


RESIDENT = _pod(_meta("resident"), nodeName=NAME)
# In a namespace apart, so that it gives the probe pods nothing. It is never deleted: in a namespace
# with no LimitRange, admission may go around its watch.
_LIMITED = {"name": NAME, "namespace": f"{NAME}-limits"}
LIMIT_RANGE = {"kind": "LimitRange", "metadata": _LIMITED}


def install(api: Api) -> None:
    """Create the markers that last as long as the control plane."""
    api.create(NAMESPACE)
    api.create(RESIDENT)
    api.create({"kind": "Namespace", "metadata": {"name": _LIMITED["namespace"]}})
    api.create(LIMIT_RANGE)


def _attempts() -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(0.005)
    raise TimeoutError("a marker was never seen")


class Barrier:
    """Serves one run of kube-scheduler, which must have started on an emptied cluster."""

    _ticks = itertools.count()

    def __init__(self, api: Api, log: SchedulerLog, metrics: Callable[[], str]) -> None:
        self.api, self.log, self.metrics = api, log, metrics
        api.created.clear()
        api.patched.clear()

    def wait(self, kinds: set[str], refresh: list[str]) -> None:
        """Wait for all changes to `kinds`, and have the nodes in `refresh` snapshotted anew."""
        signals: dict[str, Callable[[], None]] = {
            "PersistentVolume": self._volume,
            "PersistentVolumeClaim": self._claim,
            "CSINode": lambda: self._counted("CSINode", spec={"drivers": []}),
            "StorageClass": lambda: self._counted("StorageClass", provisioner=NAME),
            "CSIDriver": self._driver,
            "CSIStorageCapacity": lambda: self._counted(
                "CSIStorageCapacity", metadata=_meta(self._tick()), storageClassName=NAME
            ),
            "VolumeAttachment": self._attachment,
            "DeviceClass": lambda: self._counted("DeviceClass", spec={}),
            "ResourceSlice": lambda: self._counted("ResourceSlice", spec=_EMPTY_POOL),
            "ResourceClaim": lambda: self.api.delete(self._resource_claim()),
        }
        probes = {
            "Namespace": self._namespace,
            "Service": self._service,
            "ReplicaSet": lambda: self._owner("ReplicaSet"),
            "StatefulSet": lambda: self._owner("StatefulSet"),
            "ReplicationController": lambda: self._owner("ReplicationController"),
            "PodDisruptionBudget": self._budget,
        }
        for kind in sorted(kinds & signals.keys()):
            signals[kind]()
        probed = sorted(kinds & probes.keys())
        if probed or "Node" in kinds:
            self.api.create(NODE)
            self.log.wait_for("Added node to NodeTree", node={"name": NAME})
            for kind in probed:
                probes[kind]()
            self.api.delete(NODE)
            # Logged under the cache's lock, so no scheduling cycle can see the node any more.
            self.log.wait_for("Removed node from NodeTree", node={"name": NAME})
        if refresh:
            for node in refresh:
                self.api.create(_pod(_meta(self._tick(), labels={"visitor": ""}), nodeName=node))
            self.api.delete_all("Pod", NAME, "visitor")
        if refresh or "Pod" in kinds:
            self._pods()

    def wait_for_admission(self) -> None:
        """Wait until the API server fills in new objects from the present ranges and classes."""
        self._limit_range()
        self._default_class()

    def why_held(self, pod: Obj) -> str:
        """Any new claim makes kube-scheduler say what a held pod is waiting for."""
        marker = self.api.create({"kind": "ResourceClaim", "metadata": _meta(self._tick())})
        entry = self.log.wait_for(
            "pod is not schedulable after resource claim change",
            pod={key: pod["metadata"][key] for key in ("name", "namespace")},
            claim=_meta(marker["metadata"]["name"]),
        )
        self.api.delete(marker)
        return str(entry["reason"])

    def accepted_devices(self, request: Obj, nodes: list[str]) -> dict[str, set[Device]]:
        """By node, the devices that a request's class and selectors accept, in use or not.

        A probe adds a last selector that nothing passes. The log names each device that got so far.
        """
        last = f'device.driver == "{NAME}"'
        selectors = [*request.get("selectors", ()), {"cel": {"expression": last}}]
        exactly = request | {"selectors": selectors, "adminAccess": True}
        claim = self._resource_claim({"name": NAME, "exactly": exactly})
        rules = [{"key": "metadata.name", "operator": "In", "values": [node]} for node in nodes]
        required = {"nodeSelectorTerms": [{"matchFields": [rule]} for rule in rules]}
        spec = {
            "schedulerName": NAME,
            "tolerations": [{"operator": "Exists"}],
            "affinity": {"nodeAffinity": {_REQUIRED: required}},
            "resourceClaims": [{"name": NAME, "resourceClaimName": claim["metadata"]["name"]}],
        }
        entries: list[Obj] = []
        probe = self.api.create(_pod(_meta(self._tick()), **spec))
        outcome = self.log.outcome(probe, watch=entries.append)
        self.api.delete(probe)
        self.api.delete(claim)
        if outcome.get("reasons", {}).get("cannot allocate all claims") != len(nodes):
            raise RuntimeError(f"the devices of {nodes} were not all tried: {outcome}")
        accepted: dict[str, set[Device]] = {node: set() for node in nodes}
        for entry in entries:
            if entry["msg"] == "CEL result" and entry["expression"] == last:
                driver, *pool, name = entry["device"].split("/")
                accepted[entry["node"]["name"]].add(Device(driver, "/".join(pool), name))
        return accepted

    def _limit_range(self) -> None:
        amounts = {f"example.com/{self._tick()}": "1"}
        limits = [{"type": "Container", "default": amounts}]
        self.api.patch(LIMIT_RANGE, {"spec": {"limits": limits}})
        for _ in _attempts():
            (container,) = self.api.rehearse(_pod(_LIMITED))["spec"]["containers"]
            if container["resources"].get("limits") == amounts:
                return

    def _default_class(self) -> None:
        name = f"0-{self._tick()}"  # of the defaults made in one second, the first by name counts
        notes = {"storageclass.kubernetes.io/is-default-class": "true"}
        marker = {"kind": "StorageClass", "metadata": {"name": name, "annotations": notes}}
        for change, given in ((self.api.create, True), (self.api.delete, False)):
            change(marker | {"provisioner": NAME})
            for _ in _attempts():
                claim = self.api.rehearse(_claim(NAME))
                if given == (claim["spec"].get("storageClassName") == name):
                    break

    def _tick(self) -> str:
        return f"tick-{next(self._ticks)}"

    def _pods(self) -> None:
        self.api.patch(RESIDENT, {"metadata": {"annotations": {"tick": self._tick()}}})
        self.log.wait_for("Update event for scheduled pod", pod=_meta("resident"))

    def _volume(self) -> None:
        name = self._tick()
        spec = {"capacity": _STORAGE, "accessModes": _MODES}
        spec["csi"] = {"driver": NAME, "volumeHandle": name}
        self._cached({"kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}, name)

    def _claim(self) -> None:
        name = self._tick()
        self._cached(_claim(name), f"{NAME}/{name}")

    def _cached(self, marker: Obj, key: str) -> None:
        self.api.create(marker)
        self.log.wait_for("Adding object to assume cache", cacheKey=key)
        self.api.delete(marker)

    def _counted(self, kind: str, **fields: Any) -> None:
        marker = self.api.create({"kind": kind, "metadata": {"name": self._tick()}, **fields})
        self._await_events(f"{kind}Add", self.api.created[kind])
        self.api.delete(marker)

    def _driver(self) -> None:
        """Only updates of a CSIDriver are counted, so every patch of one must change it."""
        marker = self.api.create({"kind": "CSIDriver", "metadata": {"name": self._tick()}})
        self.api.patch(marker, {"spec": {"storageCapacity": True}})
        self._await_events("CSIDriverUpdate", self.api.patched["CSIDriver"])
        self.api.delete(marker)

    def _resource_claim(self, *requests: Obj) -> Obj:
        name, spec = self._tick(), {"devices": {"requests": requests}}
        marker = self.api.create({"kind": "ResourceClaim", "metadata": _meta(name), "spec": spec})
        self.log.wait_for("Adding object to assume cache", cacheKey=f"{NAME}/{name}")
        return marker

    def _attachment(self) -> None:
        """Only deletions of a VolumeAttachment are counted."""
        kind = "VolumeAttachment"
        spec = {"attacher": NAME, "nodeName": NAME, "source": {"persistentVolumeName": NAME}}
        marker = self.api.create({"kind": kind, "metadata": {"name": self._tick()}, "spec": spec})
        self.api.delete(marker)
        self._await_events(f"{kind}Delete", self.api.created[kind] - len(self.api.list(kind)))

    def _await_events(self, event: str, count: int) -> None:
        counter = re.compile(rf'handling_duration_seconds_count{{event="[^"]*/{event}"}} (\d+)')
        for _ in _attempts():
            found = counter.search(self.metrics())
            if found and int(found[1]) >= count:
                return

    def _namespace(self) -> None:
        labels = {"tick": self._tick()}
        self.api.patch(NAMESPACE, {"metadata": {"labels": labels}})
        term = {"labelSelector": {}, "namespaceSelector": {"matchLabels": labels}}
        rule = {_REQUIRED: [term | {"topologyKey": NAME}]}
        self._probe_until("anti-affinity", {}, affinity={"podAntiAffinity": rule})

    def _service(self) -> None:
        name = self._tick()
        spec = {"clusterIP": "None", "selector": {"tick": name}}
        marker = self.api.create({"kind": "Service", "metadata": _meta(name), "spec": spec})
        self._probe_until("topology spread", {"labels": {"tick": name}})
        self.api.delete(marker)

    def _owner(self, kind: str) -> None:
        name = self._tick()
        template = {"metadata": {"labels": {"tick": name}}, "spec": _pod({})["spec"]}
        labels = {"tick": name}
        selector = labels if kind == "ReplicationController" else {"matchLabels": labels}
        spec = {"selector": selector, "template": template}
        marker = self.api.create({"kind": kind, "metadata": _meta(name), "spec": spec})
        owner = {"apiVersion": KINDS[kind][0], "kind": kind, "name": name, "uid": name}
        self._probe_until("topology spread", {"ownerReferences": [owner | {"controller": True}]})
        self.api.delete(marker)

    def _budget(self) -> None:
        """Two pods fill the node; the less important one is spared once its budget is known."""
        name = self._tick()
        labels = {"visitor": name}
        spec = {"minAvailable": 1, "selector": {"matchLabels": labels}}
        marker = {"kind": "PodDisruptionBudget", "metadata": _meta(name), "spec": spec}
        self.api.create(marker)
        for _ in _attempts():
            major = _meta(self._tick(), labels={"visitor": ""})
            self.api.create(_pod(_meta(self._tick(), labels=labels), "1", nodeName=NAME))
            self.api.create(
                _pod(major, "1", nodeName=NAME, priorityClassName="system-cluster-critical")
            )
            self._pods()
            outcome = self._probe({}, cpu="1", priorityClassName="system-node-critical")
            self.api.delete_all("Pod", NAME, "visitor")
            self._pods()
            if outcome.get("victims") == [f"{NAME}/{major['name']}"]:
                break
        self.api.delete(marker)

    def _probe_until(self, reason: str, meta: Obj, **spec: Any) -> None:
        for _ in _attempts():
            if any(reason in text for text in self._probe(meta, **spec).get("reasons", ())):
                return

    def _probe(self, meta: Obj, cpu: str = "0", **spec: Any) -> Obj:
        spec |= {"schedulerName": NAME, "nodeSelector": {NAME: ""}}
        probe = self.api.create(_pod(_meta(self._tick(), **meta), cpu, **spec))
        outcome = self.log.outcome(probe)
        self.api.delete(probe)
        return outcome
