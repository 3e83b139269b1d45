"""The stage that scenarios play on: makes each change in the real cluster and records it."""

from __future__ import annotations

import random

from .api import Api, ApiError, Obj
from .barrier import Barrier
from .scheduler_log import SchedulerLog
from .tidy import Tidier
from .volume_controller import VolumeController

Key = tuple[str, str | None, str]

# Never deleted between scenarios: a namespace needs a controller to go away, and the classes
# are read only by admission, and mean the same in every scenario.
LASTING = ("Namespace", "PriorityClass", "RuntimeClass")


def _key(obj: Obj) -> Key:
    return obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]


class LiveStage:
    """Records one scenario. `unseen` holds the kinds with changes the scheduler may not know."""

    def __init__(self, api: Api, log: SchedulerLog, barrier: Barrier, unseen: set[str]) -> None:
        self.api, self.log, self.barrier, self.unseen = api, log, barrier, unseen
        self.steps: list[Obj] = []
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
        self.unseen.add(obj["kind"])
        return self._record("ADDED", created)

    def patch(self, obj: Obj, patch: Obj) -> Obj:
        return self._modified(self.api.patch(obj, patch))

    def terminate(self, pod: Obj) -> Obj:
        return self._modified(self.api.delete(pod, gracefully=True))

    def delete(self, obj: Obj) -> None:
        self.api.delete(obj)
        self.unseen.add(obj["kind"])
        stub = self.tidier.stub(self.objects.pop(_key(obj)))
        self.steps.append({"apply": {"type": "DELETED", "object": stub}})

    def submit(self, pod: Obj) -> Obj:
        self._catch_up()
        gated = _key(pod) in self.objects
        lifted = {"spec": {"schedulingGates": None}}
        created = self.api.patch(pod, lifted) if gated else self.api.create(pod)
        controller = VolumeController(self.api, created)
        expect = self.log.outcome(created, controller.complete)
        if controller.chosen:
            expect["volumes"] = controller.chosen
        if expect["outcome"] == "bind":
            picked, movable = expect["node"], not gated and not any(controller.chosen.values())
            created = self._settle_tie(pod, created, expect, movable)
            if expect["node"] != picked:
                controller.move(expect["node"])
        self.steps.append({"pod": self._shown(created), "expect": expect})
        for obj in controller.changed:
            self.unseen.add(obj["kind"])
            self._record("MODIFIED" if _key(obj) in self.objects else "ADDED", obj)
        if expect["outcome"] == "bind":
            spec = created["spec"] | {"nodeName": expect["node"]}
            self.objects[_key(created)] = created | {"spec": spec}
            return expect
        if expect["outcome"] == "preempt":
            self._require_unique_answer()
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

    def _settle_tie(self, pod: Obj, created: Obj, expect: Obj, movable: bool) -> Obj:
        """Replace kube-scheduler's random pick among the top nodes with a repeatable one."""
        totals = {node: sum(each.values()) for node, each in expect.get("scores", {}).items()}
        best = [node for node, total in totals.items() if total == max(totals.values())]
        best = best or expect["feasible"]
        if expect["node"] not in best:
            raise RuntimeError(f"bound to a node without the top score: {expect}")
        if len(best) > 1 and not movable:
            raise RuntimeError(f"a pod that was gated or takes a volume must not tie: {expect}")
        node = random.Random(len(self.steps)).choice(best)
        if node == expect["node"]:
            return created
        expect["node"] = node
        self.api.delete(created)
        moved = self.api.create(pod | {"spec": pod["spec"] | {"nodeName": node}})
        self.unseen.add("Pod")
        return created | {"metadata": moved["metadata"]}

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

    def _record(self, change: str, obj: Obj) -> Obj:
        self.objects[_key(obj)] = obj
        self.steps.append({"apply": {"type": change, "object": self._shown(obj)}})
        return obj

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
