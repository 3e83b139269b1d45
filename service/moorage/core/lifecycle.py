"""The life of a pod: what each event, decision and passing second does to its record."""

import heapq
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from moorage.core.admission import split_own
from moorage.core.changes import claim_topic, free_volumes_topic
from moorage.core.cluster import Cluster
from moorage.core.pod import Backoff, Pod, Reservation
from moorage.core.storage import Settlement, class_of
from moorage.core.template import Template
from moorage.wire import objects as wire
from moorage.wire.decisions import Bind, Preempt
from moorage.wire.fields import Amounts
from moorage.wire.pods import PodSpec

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
_CONTROLLERS = ("ReplicaSet", "StatefulSet", "ReplicationController")


def microseconds(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND


def same_uid(a: str, b: str) -> bool:
    return a == b or not a or not b


def _superseded(pod: Pod, seq: int) -> bool:
    return bool(seq and pod.bind_seq) and not (seq == pod.bind_seq and pod.bind_stands)


class Lifecycle:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def find(self, written: wire.Pod) -> Pod | None:
        pod = self._cluster.pods.get(written.key)
        return pod if pod and same_uid(pod.uid, written.metadata.uid) else None

    def upsert(self, written: wire.Pod, position: int, seq: int = 0) -> None:
        cluster, key = self._cluster, written.key
        old = cluster.pods.get(key)
        if old and not same_uid(old.uid, written.metadata.uid):
            self.delete(old)
            old = None
        if old and old.finished:
            return
        new = self.read(written, key, position, old)
        if old:
            self._update(old, new, "" if _superseded(old, seq) else new.node)
            return
        if new.node:
            cluster.bindings += 1
            new = replace(new, bound_order=cluster.bindings)
        cluster.put(None, new)

    def read(self, written: wire.Pod, key: str, position: int, old: Pod | None = None) -> Pod:
        """The record of a pod that is new. From `old` it takes only what was fixed on arrival."""
        cluster, meta, status = self._cluster, written.metadata, written.status
        namespace, labels = meta.namespace or "default", meta.labels
        spec, pin, claims = split_own(written.spec, meta.name)
        if spec.runtime_class_name and not spec.overhead:
            known = old.template.spec if old else spec
            same_class = known.runtime_class_name == spec.runtime_class_name
            overhead = (same_class and known.overhead) or self._overhead_for(spec)
            spec = replace(spec, overhead=overhead)
        template = cluster.templates.get(namespace, spec, _first_labels(old) if old else labels)
        annotated = meta.annotations.preemption_policy if meta.annotations else ""
        priority, policy, ranked = cluster.priorities.rank(spec, annotated)
        node, terminating = written.spec.node_name, meta.deletion_timestamp is not None
        finished = status is not None and status.phase in ("Succeeded", "Failed")
        waiting = not (node or terminating or finished) and self._is_scheduled(spec)
        pod = Pod(
            key,
            namespace,
            meta.uid,
            labels,
            template,
            position,
            cluster.now_us,
            waiting,
            priority,
            policy,
            ranked,
            node,
        )
        if (
            pin
            or claims
            or annotated
            or terminating
            or status
            or meta.owner_references
            or wire.GANG_LABEL in labels
        ):
            gang = labels.get(wire.GANG_LABEL)
            pod = replace(
                pod,
                pin=pin,
                claims=claims,
                gang=f"{namespace}/{gang}" if gang else "",
                controller=_controller(meta, namespace),
                annotated_policy=annotated,
                terminating=terminating,
                finished=finished,
                ready=not status or all(each.status == "True" for each in status.conditions),
                start_us=microseconds(status.start_time) if status and status.start_time else None,
            )
        return pod

    def hold_room(self, written: wire.Pod, position: int, seq: int) -> None:
        """For a rejected pod with a node: one that is known keeps all but its size and place."""
        old = self.find(written)
        if old is None:
            self.upsert(written, position, seq)
        elif not old.finished:
            read = self.read(written, old.key, position, old)
            sized = read.template.spec
            spec = replace(
                old.template.spec,
                containers=sized.containers,
                init_containers=sized.init_containers,
                resources=sized.resources,
                overhead=sized.overhead,
            )
            same_size = read.template.demand == old.template.demand
            template = old.template if same_size else self._with_spec(old, spec)
            new = replace(old, template=template, uid=read.uid, finished=read.finished)
            self._update(old, new, "" if _superseded(old, seq) else read.node)

    def delete(self, pod: Pod) -> None:
        if pod.charged:
            self._cluster.budgets.discharge(pod, gone=True)
        self._cluster.put(pod, None)

    def bind_failed(self, written: wire.Pod, seq: int) -> None:
        pod, cluster = self.find(written), self._cluster
        if not pod or pod.finished or pod.node != written.spec.node_name or _superseded(pod, seq):
            return
        for claim in map(pod.claim_key, pod.settled or ()):
            sharers = cluster.claim_users.get(claim, set()) - {pod.key}
            if claim in cluster.storage.settled and not any(cluster.pods[k].node for k in sharers):
                self._settle(claim, None)
        backoffs = dict(pod.backoffs or {})
        backoffs[pod.node] = backoffs.get(pod.node, Backoff()).after_failure(cluster.now_us)
        new = replace(self._unseated(pod), node="", backoffs=backoffs, reported=False)
        cluster.put(pod, new := self._current(replace(new, since_us=cluster.now_us)))
        cluster.start_timers(new)

    def preempt_failed(self, written: wire.Pod) -> None:
        pod, cluster = self.find(written), self._cluster
        if pod and pod.marked:
            cluster.budgets.discharge(pod, gone=False)
            spared = (pod.spared or Backoff()).after_failure(cluster.now_us)
            cluster.put(pod, new := replace(pod, marked=False, charged=(), spared=spared))
            cluster.start_timers(new)

    def end_backoffs(self) -> None:
        cluster, now_us = self._cluster, self._cluster.now_us
        while cluster.timers and cluster.timers[0][0] <= now_us:
            pod = cluster.pods.get(heapq.heappop(cluster.timers)[1])
            if pod and any(until_us <= now_us for until_us in pod.timers_us):
                backoffs = pod.backoffs and {n: each.at(now_us) for n, each in pod.backoffs.items()}
                spared = pod.spared and pod.spared.at(now_us)
                cluster.put(pod, replace(pod, backoffs=backoffs, spared=spared))

    def bind(self, decision: Bind) -> None:
        cluster = self._cluster
        pod = cluster.pods[decision.pod]
        if pod.node:  # said again after a sync
            cluster.put(pod, replace(pod, bind_seq=decision.seq, owed=False))
            return
        for name, volume in decision.volumes.items() if decision.volumes else ():
            self._settle(pod.claim_key(name), Settlement(volume, decision.node))
        cluster.bindings += 1
        bound = replace(
            pod,
            waiting=False,
            node=decision.node,
            bound_order=cluster.bindings,
            bind_seq=decision.seq,
            bind_stands=True,
        )
        if pod.reservation or decision.volumes:
            bound = replace(
                bound,
                reservation=None,
                owed=False,
                settled=decision.volumes and dict(decision.volumes),
            )
        cluster.put(pod, bound)

    def preempt(self, decision: Preempt) -> None:
        cluster = self._cluster
        for victim in (cluster.pods[each.pod] for each in decision.victims):
            if not victim.marked:
                charged = cluster.budgets.charge(victim) if cluster.budgets.by_key else ()
                cluster.put(victim, replace(victim, marked=True, charged=charged))
        pod = cluster.pods[decision.pod]
        victims = tuple([cluster.pods[each.pod].bound_order for each in decision.victims])
        since_us = pod.reservation.since_us if pod.reservation and pod.owed else cluster.now_us
        reservation = Reservation(decision.node, victims, since_us)
        cluster.put(pod, replace(pod, reservation=reservation, owed=False))

    def report(self, key: str) -> None:
        pod = self._cluster.pods[key]
        if pod.reservation:
            self._cluster.put(pod, replace(pod, reservation=None, owed=False, reported=True))
        else:
            self._cluster.note_reported(replace(pod, reported=True))

    def set_aside(self, key: str, aside: bool) -> None:
        pod = self._cluster.pods[key]
        self._cluster.put(pod, self._current(replace(pod, set_aside=aside, reported=False)))

    def review(self, concerned: Callable[[Pod], bool]) -> None:
        """Bring pods in line with a changed configuration, PriorityClass or RuntimeClass."""
        for pod in [
            pod for pod in self._cluster.pods.values() if concerned(pod) and not pod.finished
        ]:
            new, spec = self._current(pod), pod.template.spec
            if not spec.overhead and (overhead := self._overhead_for(spec)):
                new = replace(new, template=self._with_spec(pod, replace(spec, overhead=overhead)))
            if new != pod:
                self._cluster.put(pod, new)

    def _update(self, old: Pod, read: Pod, node: str) -> None:
        """`read` is what the event says, and `node` where it puts the pod, if anywhere."""
        cluster, template = self._cluster, read.template
        if _described(template) == _described(old.template):
            template = old.template
        relabelled = read.labels != old.labels
        changed = relabelled or (template, read.pin, read.claims) != (
            old.template,
            old.pin,
            old.claims,
        )
        new = replace(
            old,
            uid=old.uid or read.uid,
            labels=read.labels if relabelled else old.labels,
            first_labels=_first_labels(old) if relabelled else old.first_labels,
            template=template,
            reported=old.reported and not changed,
            set_aside=old.set_aside and not (changed or node),
            pin=read.pin,
            claims=read.claims,
            gang=read.gang,
            controller=read.controller,
            annotated_policy=read.annotated_policy,
            terminating=read.terminating,
            finished=read.finished,
            ready=read.ready,
            start_us=read.start_us,
            owed=old.owed and not node,
        )
        new = self._current(new)
        if new.finished:
            new = self._unseated(new)
        elif node and node != old.node:
            cluster.bindings += 1
            new = self._current(
                replace(self._unseated(new), node=node, bound_order=cluster.bindings)
            )
        if new != old:
            cluster.put(old, new)

    def _current(self, pod: Pod) -> Pod:
        """With its priority, its policy and whether it waits worked out afresh."""
        spec = pod.template.spec
        if not (pod.node and pod.ranked):
            priority, policy, ranked = self._cluster.priorities.rank(spec, pod.annotated_policy)
            pod = replace(pod, priority=priority, policy=policy, ranked=ranked)
        held = pod.node or pod.terminating or pod.finished or pod.set_aside
        waiting = not held and self._is_scheduled(spec)
        if pod.waiting and not waiting:
            return replace(pod, waiting=False, reservation=None, owed=False)
        return (
            replace(pod, waiting=True, since_us=self._cluster.now_us)
            if waiting > pod.waiting
            else pod
        )

    def _unseated(self, pod: Pod) -> Pod:
        """Without what belonged to the place that it is leaving."""
        self._cluster.budgets.discharge(pod, gone=True)
        return replace(pod, marked=False, charged=(), bind_stands=False, owed=False, settled=None)

    def _is_scheduled(self, spec: PodSpec) -> bool:
        profile = self._cluster.profile_for(spec.scheduler_name)
        return profile is not None and not (spec.scheduling_gates and profile.honours_gates)

    def _overhead_for(self, spec: PodSpec) -> Amounts | None:
        found = self._cluster.objects["RuntimeClass"].get(spec.runtime_class_name)
        overhead = found.overhead if isinstance(found, wire.RuntimeClass) else None
        return (overhead and overhead.pod_fixed) or None

    def _with_spec(self, pod: Pod, spec: PodSpec) -> Template:
        return self._cluster.templates.get(pod.namespace, spec, dict(pod.template.key_values))

    def _settle(self, key: str, settlement: Settlement | None) -> None:
        cluster = self._cluster
        with cluster.recounting(cluster.claim_users.get(key, ())):
            cluster.storage.settle(key, settlement)
        cluster.changes.stir(claim_topic(key))
        cluster.changes.stir(free_volumes_topic(class_of(cluster.storage.claims[key])))


def _first_labels(pod: Pod) -> dict[str, str]:
    return pod.labels if pod.first_labels is None else pod.first_labels


def _described(template: Template) -> object:
    """Equal for two templates that differ only in the order of a mapping's keys."""
    return template.spec, template.key_values


def _controller(meta: wire.Metadata, namespace: str) -> tuple[str, str] | None:
    for owner in meta.owner_references:
        if owner.controller and owner.kind in _CONTROLLERS:
            return owner.kind, f"{namespace}/{owner.name}"
    return None
