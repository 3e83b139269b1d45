"""Objects other than pods: storing each, and passing its change on to what rests on it."""

from collections.abc import Collection

from msgspec.structs import replace

from moorage.core.model.names import same_uid
from moorage.core.state.changes import (
    BUDGET_SELECTORS,
    BUDGETS,
    OBJECTS,
    TOPOLOGIES,
    budget_wake_key,
    gang_wake_key,
)
from moorage.core.state.cluster import Cluster
from moorage.core.state.controllers import AnyController
from moorage.core.state.idle_claims import report_users_again
from moorage.core.state.node_events import NodeEvents
from moorage.core.state.pod_events import PodEvents
from moorage.core.state.resource_changes import follow_resource_kinds
from moorage.core.state.storage_events import StorageEvents
from moorage.wire import objects as wire
from moorage.wire.sharing import QUEUE_LABEL


class ObjectEvents:
    """Stores and deletes every kind of object but pods."""

    def __init__(self, cluster: Cluster, pod_events: PodEvents, storage: StorageEvents) -> None:
        self._cluster, self._pod_events, self._storage = cluster, pod_events, storage
        self.nodes = NodeEvents(cluster, pod_events, self._storage)

    def store(self, new: wire.AnyObject) -> None:
        stored, key = self._cluster.objects[new.kind], new.key
        old = stored.get(key)
        if old != new:
            self._replace(key, new, old, exists=True)

    def count_rejected(self, claim: wire.ResourceClaim) -> None:
        """A claim holds the devices of its status even if the rest of it cannot be read."""
        known = self._cluster.resource_claims.claims.get(claim.key)
        if known and same_uid(known.metadata.uid, claim.metadata.uid) and known.spec != claim.spec:
            if claim.status.allocation:
                self.store(replace(known, status=claim.status))
        elif claim.status.allocation:
            self.store(claim)
        elif known and known.spec == claim.spec:  # with no spec, it would need no device
            self.delete(claim.kind, claim.key)

    def delete(self, kind: str, key: str) -> None:
        old = self._cluster.objects[kind][key]
        self._replace(key, old, old, exists=False)

    def _replace(
        self, key: str, subject: wire.AnyObject, old: wire.AnyObject | None, exists: bool
    ) -> None:
        if renamed := self._renamed_by(key, subject if exists else None, old):
            with self._cluster.renaming(renamed):
                self._change(key, subject, old, exists)
        else:
            self._change(key, subject, old, exists)

    def _renamed_by(
        self, key: str, new: wire.AnyObject | None, old: wire.AnyObject | None
    ) -> Collection[str]:
        """The keys of the pods that may name another queue once the object is replaced."""
        cluster, subject = self._cluster, new or old
        if isinstance(subject, wire.Queue):
            # Another scheduler's names count only while the pool has some queue.
            is_only = len(cluster.objects["Queue"]) == (old is not None)
            return cluster.pods if is_only and not (old and new) else ()
        if _queues_named(old) == _queues_named(new):
            return ()
        if isinstance(subject, wire.PodGroup):
            gang = cluster.gangs.by_key.get(key)
            return gang.members if gang else ()
        return cluster.pod_sets.in_namespace(key.partition("/")[0])

    def _change(
        self, key: str, subject: wire.AnyObject, old: wire.AnyObject | None, exists: bool
    ) -> None:
        cluster = self._cluster
        if exists:
            cluster.objects[subject.kind][key] = subject
        else:
            del cluster.objects[subject.kind][key]
        if isinstance(subject, wire.PriorityClass | wire.RuntimeClass | wire.LimitRange):
            cluster.templates.models.clear()
        match subject:
            case wire.Node():
                with self._storage.changing_node(key):
                    self.nodes.change(key, subject if exists else None)
                cluster.resource_claims.node_changed(key)
            case wire.Namespace():
                self._namespace(key, subject.metadata.labels if exists else {})
            case wire.PriorityClass():
                self._priority_class(key, subject if exists else None)
            case wire.RuntimeClass():
                if exists:  # a pod keeps what it has been given
                    self._pod_events.review(cluster.dependents.lacking_part_of(subject))
            case wire.LimitRange():
                cluster.admission.set_limit_range(key, subject if exists else None)
            case wire.PodDisruptionBudget():
                self._budget(key, subject if exists else None)
            case wire.PodGroup():
                self._pod_group(key, subject if exists else None, old)
            case wire.Queue():
                cluster.ledger.queue_changed(key, exists)
            case wire.Topology():
                cluster.changes.notify(TOPOLOGIES)
            case wire.PoolResource():
                follow_resource_kinds(cluster)
            case wire.DeviceClass():
                cluster.resource_claims.set_class(key, subject if exists else None)
            case wire.ResourceSlice():
                cluster.resource_claims.set_slice(key, subject if exists else None)
            case wire.ResourceClaim():
                cluster.resource_claims.set_claim(key, subject if exists else None)
                if exists and getattr(old, "status", None) != subject.status:
                    report_users_again(cluster, [key])
            case wire.Service():
                cluster.pod_sets.set_service(key, subject.spec.selector if exists else {})
            case wire.ReplicaSet() | wire.StatefulSet() | wire.ReplicationController():
                if not exists or getattr(old, "spec", None) != subject.spec:
                    self._controller(subject, exists)
            case wire.PersistentVolumeClaim():
                self._storage.claim(key, subject if exists else None, self._pod_events.early_rules)
            case wire.PersistentVolume():
                self._storage.volume(key, subject if exists else None)
            case wire.StorageClass():
                self._storage.storage_class(key, subject if exists else None)
            case wire.CSINode():
                self._storage.csi_node(key, subject if exists else None)
            case wire.CSIDriver():
                self._storage.csi_driver(key, subject if exists else None)
            case wire.CSIStorageCapacity():
                self._storage.capacity(old, subject if exists else None)
            case wire.VolumeAttachment():
                self._storage.attachments.set(key, subject if exists else None)

    def _pod_group(self, key: str, group: wire.PodGroup | None, old: wire.AnyObject | None) -> None:
        gangs = self._cluster.gangs
        is_same = group and old and same_uid(group.metadata.uid, old.metadata.uid)
        if not is_same:
            gangs.forget_successes(key)
        minimum = (group.spec.minimum or 0) if group else None
        if key in gangs.failed_starts and not (is_same and minimum == gangs.minimums[key]):
            gangs.set_failed_starts(key, gangs.failed_starts[key].after_change())
        if group and (group.spec.queue or group.spec.disruption_mode or group.spec.topology):
            self._cluster.ledger.use()
        gangs.declare(key, group.spec if group else None)
        self._cluster.changes.notify(gang_wake_key(key))

    def _controller(self, controller: AnyController, exists: bool) -> None:
        cluster, reference = self._cluster, (controller.kind, controller.key)
        cluster.controllers.set(reference, controller if exists else None)
        for key in cluster.dependents.waiting_under(reference):
            cluster.changes.requeue(cluster.pods[key])

    def _priority_class(self, name: str, new: wire.PriorityClass | None) -> None:
        cluster, admission = self._cluster, self._cluster.admission
        own, default = admission.given_by(name), admission.given_by("")
        admission.set_priority_class(name, new)
        if admission.given_by(name) != own:
            self._pod_events.review(cluster.dependents.ranked_by(name))
        if admission.given_by("") != default:
            self._pod_events.review([*cluster.waiting, *cluster.held])

    def _namespace(self, name: str, labels: dict[str, str]) -> None:
        cluster, pod_sets = self._cluster, self._cluster.pod_sets
        cluster.ledger.names.of_namespace.pop(name, None)
        if queue := labels.get(QUEUE_LABEL):
            cluster.ledger.names.of_namespace[name] = queue
            cluster.ledger.use()
        if moved := pod_sets.moved_by_labels(name, labels):
            cluster.changes.notify(OBJECTS)
        with cluster.reindexing(moved):
            pod_sets.label_namespace(name, labels)

    def _budget(self, key: str, budget: wire.PodDisruptionBudget | None) -> None:
        budgets, changes = self._cluster.budgets, self._cluster.changes
        version = budgets.version
        budgets.set(key, budget)
        changes.notify(BUDGETS)
        changes.notify(budget_wake_key(key) if budgets.version == version else BUDGET_SELECTORS)
        self._cluster.changes.notify(OBJECTS)


def _queues_named(subject: wire.AnyObject | None) -> tuple[str, str]:
    match subject:
        case wire.Namespace():
            return subject.metadata.labels.get(QUEUE_LABEL, ""), ""
        case wire.LocalQueue():
            return subject.spec.cluster_queue, subject.key  # a stopped one gives another reason
        case wire.PodGroup():
            return subject.spec.queue, subject.spec.foreign_queue
    return "", ""
