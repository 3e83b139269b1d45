"""The stage that scenarios play on: makes each change in the real cluster and records it."""

from __future__ import annotations

import random

from .api import Api, ApiError, Obj
from .barrier import Barrier
from .device_claims import DeviceClaims
from .scheduler_log import SchedulerLog
from .tidy import Tidier
from .volume_controller import VolumeController

Key = tuple[str, str | None, str]

# Never deleted between scenarios: a namespace needs a controller to go away, and the classes
# are read only by admission, and mean the same in every scenario.
LASTING = ("Namespace", "PriorityClass", "RuntimeClass")
_LIFTED = {"spec": {"schedulingGates": None}}


def _key(obj: Obj) -> Key:
    return obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]


def _top_nodes(expect: Obj) -> list[str]:
    totals = {node: sum(each.values()) for node, each in expect.get("scores", {}).items()}
    best = [node for node, total in totals.items() if total == max(totals.values())]
    best = best or expect["feasible"]
    if expect["node"] not in best:
        raise RuntimeError(f"bound to a node without the top score: {expect}")
    return best


class LiveStage:
    """Records one scenario. `unseen` holds the kinds with changes the scheduler may not know."""

    def __init__(self, api: Api, log: SchedulerLog, barrier: Barrier, unseen: set[str]) -> None:
        self.api, self.log, self.barrier, self.unseen = api, log, barrier, unseen
        self.steps: list[Obj] = []
        self.late: list[Obj] = []  # steps kept back until an object is next changed or deleted
        self.objects: dict[Key, Obj] = {}
        self.tidier = Tidier()
        self.images: dict[str, list[Obj]] = {}

    def live(self, kind: str) -> list[Obj]:
        return [obj for obj in self.objects.values() if obj["kind"] == kind]

    def add(self, obj: Obj) -> Obj:
        if obj["kind"] in LASTING:
            return self._record("ADDED", self._ensure(obj))
        created = self.api.create(obj)
        if "status" in obj and obj["kind"] != "Node":
            created = self.api.patch(obj, {"status": obj["status"]})
        spec = obj["spec"] if obj["kind"] == "Pod" else {}
        if "resourceClaims" in spec and "nodeName" not in spec:
            self.log.wait_for("Status after running PreEnqueue plugin")
        self.unseen.add(obj["kind"])
        return self._record("ADDED", created)

    def patch(self, obj: Obj, patch: Obj) -> Obj:
        return self._modified(self.api.patch(obj, patch))

    def terminate(self, pod: Obj) -> Obj:
        return self._modified(self.api.delete(pod, gracefully=True))

    def delete(self, obj: Obj) -> None:
        known = self.objects.pop(_key(obj))
        self.api.delete(known)
        self._finalize(known)
        self.unseen.add(obj["kind"])
        self._write("DELETED", self.tidier.stub(known))

    def submit(self, pod: Obj) -> Obj:
        self._catch_up()
        is_known, names_claims = _key(pod) in self.objects, "resourceClaims" in pod["spec"]
        change = {"status": pod.get("status")} if names_claims else _LIFTED
        created = self.api.patch(pod, change) if is_known else self.api.create(pod)
        controller = VolumeController(self.api, created)
        expect = self.log.outcome(created, controller.complete)
        if controller.chosen:
            expect["volumes"] = controller.chosen
        if expect["outcome"] == "bind":
            self._bound(pod, created, expect, controller, gated=is_known and not names_claims)
            return expect
        if expect["outcome"] == "held":
            reason = self.barrier.why_held(created)
            reasons = {reason: len(self.live("Node"))}
            expect = {"outcome": "unschedulable", "message": reason, "reasons": reasons}
        self.steps.append({"pod": self._shown(created), "expect": expect})
        if expect["outcome"] == "preempt":
            self._require_unique_answer()
        for claim in self.live("ResourceClaim"):
            if "allocation" in claim["status"] and "reservedFor" not in claim["status"]:
                self._modified(self.api.get(claim))  # kube-scheduler may have released it
        self.objects[_key(created)] = created
        self.delete(created)
        for victim in expect.get("victims", ()):
            namespace, name = victim.split("/")
            self.delete(self.objects["Pod", namespace, name])
        return expect

    def clear(self) -> None:
        """Remove the scenario's objects from the cluster, unrecorded."""
        for kind, namespace in {key[:2] for key in self.objects if key[0] not in LASTING}:
            self.api.delete_all(kind, namespace, "!component")  # spares the API server's Service
            self.unseen.add(kind)
        for obj in self.objects.values():
            self._finalize(obj)

    def _catch_up(self) -> None:
        # kube-scheduler recounts an image's holders only for nodes that changed since its last
        # cycle. That lag is an accident of timing, so have every holder snapshotted anew.
        images = {
            node["metadata"]["name"]: node["status"]["images"]
            for node in self.live("Node")
            if node["status"].get("images")
        }
        self.barrier.wait(self.unseen, refresh=list(images) if images != self.images else [])
        self.images = images
        self.unseen.clear()

    def _bound(
        self, pod: Obj, created: Obj, expect: Obj, controller: VolumeController, *, gated: bool
    ) -> None:
        """Record a bind, and what it did to the pod's claims of both kinds."""
        best, bound_to = _top_nodes(expect), expect["node"]
        if len(best) > 1 and (gated or any(controller.chosen.values())):
            raise RuntimeError(f"a pod that was gated or takes a volume must not tie: {expect}")
        rng = random.Random(len(self.steps))
        expect["node"] = rng.choice(best)  # kube-scheduler's own pick is not repeatable
        if expect["node"] != bound_to:
            created = self._move(pod, created, expect["node"])
            controller.move(expect["node"])
        claims = DeviceClaims(self.api, self.barrier, self.live, created)
        claims.settle(best, bound_to, expect, rng)
        self.steps.append({"pod": self._shown(created), "expect": expect})
        for obj in controller.changed:
            self.unseen.add(obj["kind"])
            self._record("MODIFIED" if _key(obj) in self.objects else "ADDED", obj)
        spec = created["spec"] | {"nodeName": expect["node"]}
        self.objects[_key(created)] = created | {"spec": spec}
        # Where only one answer is right, a scheduler must hold the devices without being told.
        certain = sum(map(len, expect.get("claims", {}).values())) == 1
        for claim in map(self.api.get, claims.used):
            self.unseen.add("ResourceClaim")
            self._record("MODIFIED", claim, late=certain)

    def _move(self, pod: Obj, created: Obj, node: str) -> Obj:
        self.api.delete(created)
        moved = self.api.create(pod | {"spec": pod["spec"] | {"nodeName": node}})
        if "status" in pod:
            self.api.patch(pod, {"status": pod["status"]})
        self.unseen.add("Pod")
        self.tidier.originals[moved["metadata"]["uid"]] = created["metadata"]["uid"]
        return created | {"metadata": moved["metadata"]}

    def _finalize(self, obj: Obj) -> None:
        """Let go of an object that is being deleted; no controller would."""
        if obj["metadata"].get("finalizers"):
            self.api.patch(obj, {"metadata": {"finalizers": None}})

    def _require_unique_answer(self) -> None:
        pods = self.live("Pod")
        times = {pod["status"].get("startTime") for pod in pods} - {None}
        if len(times) < len(pods) or any("deletionTimestamp" in pod["metadata"] for pod in pods):
            raise RuntimeError("preemption needs distinct start times and no terminating pods")

    def _ensure(self, obj: Obj) -> Obj:
        try:
            present = self.api.get(obj)
        except ApiError as error:
            if error.status != 404:
                raise
            self.unseen.add(obj["kind"])
            return self.api.create(obj)
        if obj["kind"] != "Namespace":
            return present
        replaced = self.api.replace(obj)
        if replaced["metadata"]["resourceVersion"] != present["metadata"]["resourceVersion"]:
            self.unseen.add("Namespace")
        return replaced

    def _modified(self, obj: Obj) -> Obj:
        self.unseen.add(obj["kind"])
        if self.tidier.whole(obj) == self.tidier.whole(self.objects[_key(obj)]):
            return obj  # nothing changed, so there was no event
        return self._record("MODIFIED", obj)

    def _record(self, change: str, obj: Obj, *, late: bool = False) -> Obj:
        self.objects[_key(obj)] = obj
        self._write(change, self._shown(obj), late=late)
        return obj

    def _write(self, change: str, tidy: Obj, *, late: bool = False) -> None:
        if change != "ADDED" and not late:
            self.steps += self.late
            self.late.clear()
        (self.late if late else self.steps).append({"apply": {"type": change, "object": tidy}})

    def _shown(self, obj: Obj) -> Obj:
        return self.tidier.whole(obj)


class SubmittedStage(LiveStage):
    """Records each new object as it was submitted, so that the answers test admission too."""

    def __init__(self, api: Api, log: SchedulerLog, barrier: Barrier, unseen: set[str]) -> None:
        super().__init__(api, log, barrier, unseen)
        self.submitted: dict[Key, Obj] = {}

    def add(self, obj: Obj) -> Obj:
        if obj["kind"] in ("Pod", "PersistentVolumeClaim"):
            self.barrier.wait_for_admission()
        self.submitted[_key(obj)] = obj
        return super().add(obj)

    def submit(self, pod: Obj) -> Obj:
        self.barrier.wait_for_admission()
        spec = {key: value for key, value in pod["spec"].items() if key != "schedulingGates"}
        self.submitted[_key(pod)] = pod | {"spec": spec}
        return super().submit(pod)

    def clear(self) -> None:
        super().clear()
        self.barrier.wait_for_admission()

    def _shown(self, obj: Obj) -> Obj:
        if written := self.submitted.pop(_key(obj), None):
            meta = written["metadata"] | {"uid": obj["metadata"]["uid"]}
            obj = {"apiVersion": obj["apiVersion"], **written, "metadata": meta}
        return super()._shown(obj)
