"""The life of a pod: what each event, decision and timer does to its record."""

from collections.abc import Callable, Iterable
from operator import attrgetter

from msgspec.structs import replace

from moorage.core.model.clock import NEVER_US
from moorage.core.model.names import same_uid
from moorage.core.pods.fields import EVENT_FIELDS, SPEC_FIELDS
from moorage.core.pods.pod import Backoff, FailedStarts, HeldRoom, Pod, Reservation
from moorage.core.pods.template import Template
from moorage.core.state.claims.store import AssumedClaim
from moorage.core.state.cluster import Cluster
from moorage.core.state.device_numbers import with_devices
from moorage.core.state.mix_learning import learn_from
from moorage.core.state.pod_reader import first_labels_of, read_pod, refreshed, with_runtime_class
from moorage.core.state.storage import AssumedVolume
from moorage.core.state.storage_events import StorageEvents
from moorage.core.state.suspects import FailedBind
from moorage.wire import objects as wire
from moorage.wire.decisions import Bind, Hold, Preempt
from moorage.wire.pods import FINAL_PHASES

_spec_fields, _event_fields = attrgetter(*SPEC_FIELDS), attrgetter(*EVENT_FIELDS)


class PodEvents:
    """Each method makes a pod's next record, and gives it to `Cluster.put`."""

    def __init__(self, cluster: Cluster, storage: StorageEvents) -> None:
        self._cluster, self._storage = cluster, storage
        self.early_rules = False  # see `StateMachine.advance`
        self._last_preempt: tuple[str, int, int] | None = None  # its gang, `event` and `seq`

    def find(self, written: wire.Pod) -> Pod | None:
        pod = self._cluster.pods.get(written.key)
        return pod if pod and same_uid(pod.uid, written.metadata.uid) else None

    def upsert(
        self, written: wire.Pod, position: int, seq: int = 0, rejected: bool = False
    ) -> None:
        cluster, key = self._cluster, written.key
        old = cluster.pods.get(key)
        if old:
            if not same_uid(old.uid, written.metadata.uid):
                self._delete(old)
                self._end_uid(key, old.uid)
                old = None
            elif old.finished:
                return
        if cluster.past_attempts.left_out:
            cluster.past_attempts.take_name(key, written.metadata.uid)
        new = read_pod(cluster, written, key, position, old)
        if self.early_rules:  # the snapshots of those releases lack these
            new = replace(new, other_controller=None, has_deadline=False)
        if new.finished:
            new = self._finished(new, written, position)
        if old:
            if old.supersedes(seq):
                new = replace(new, node="", annotated_devices=old.annotated_devices)
            self._update(old, new, new.node)
            return
        if new.node:
            cluster.bindings += 1
            new = replace(new, bound_order=cluster.bindings, bound_us=self._bound_us())
            if new.template.devices:
                new = with_devices(cluster, new)
        cluster.put(None, new)
        if new.template.devices and not (rejected or new.finished):
            learn_from(cluster, new, new.template.devices)

    def count_rejected(self, written: wire.Pod, position: int, seq: int) -> None:
        """A pod that runs takes up room even if its event was rejected.

        If the pod is known, only its size and its node are taken from the event.
        """
        old = self.find(written)
        if old is None:
            # A running pod that the core fails on is deleted, and put back in this way.
            self._cluster.past_attempts.revive(written.key, written.metadata.uid)
            self.upsert(written, position, seq, rejected=True)
        elif not old.finished:
            read = read_pod(self._cluster, written, old.key, position, old)
            sized = read.template.written
            additions = replace(old.template.additions, resize=read.template.additions.resize)
            spec = replace(
                old.template.written,
                containers=sized.containers,
                init_containers=sized.init_containers,
                resources=sized.resources,
                overhead=sized.overhead,
            )
            if not self.early_rules:  # it keeps its RuntimeClass, and so that class's overhead
                spec, additions = with_runtime_class(self._cluster, spec, additions)
            same_size = read.template.requests == old.template.requests
            templates = self._cluster.templates
            template = old.template if same_size else templates.of(old, spec, additions)
            new = replace(old, template=template, uid=read.uid)
            new = self._finished(new, written, position) if read.finished else new
            self._take_place(old, new, written, seq)

    def take_report(self, written: wire.Pod, position: int, seq: int) -> None:
        old = self.find(written)
        if old and not old.finished:
            new = replace(old, uid=written.metadata.uid)
            if written.status and written.status.phase in FINAL_PHASES:
                new = self._finished(new, written, position)
            self._take_place(old, new, written, seq)

    def end(self, written: wire.Pod) -> None:
        """Apply a DELETED. The uid that it names ends even if the pod was never seen."""
        pod = self.find(written)
        if pod:
            self._delete(pod)
        self._end_uid(written.key, written.metadata.uid or (pod.uid if pod else ""))

    def expire(self, written: wire.Pod) -> None:
        if (pod := self.find(written)) and pod.gang and pod.succeeded:
            self._cluster.gangs.keep_successes(pod.gang, 1)
        self.end(written)

    def leave_out(self, pod: Pod) -> None:
        """A sync did not list the pod. That ends no uid, so it may come again."""
        self._delete(pod)
        if not self.early_rules:
            self._cluster.past_attempts.leave_out(pod.key, pod.uid)

    def bind_failed(self, written: wire.Pod, seq: int) -> None:
        pod, cluster = self.find(written), self._cluster
        if not pod or pod.finished or pod.node != written.spec.node_name or pod.supersedes(seq):
            return
        for claim in map(pod.claim_key, pod.assumed_volumes or ()):
            sharers = cluster.claim_users.get(claim, set()) - {pod.key}
            nodes = {cluster.pods[key].node for key in sharers} - {""}
            assumed = cluster.storage.assumed_volumes.get(claim)
            if assumed and not (assumed.volume or self.early_rules):
                nodes &= {assumed.node}  # a gang's members elsewhere have not asked for the volume
            if assumed and not nodes:
                self._storage.assume(claim, None)
        backoffs = dict(pod.bind_backoffs or {})
        backoffs[pod.node] = backoffs.get(pod.node, Backoff()).after_failure(cluster.now_us)
        new = replace(
            self._leaving_node(pod),
            node="",
            bind_backoffs=backoffs,
            reported=False,
            since_us=cluster.now_us,
            queue="",
            bound_us=None,
            reserved_at=None,
        )
        if pod.template.additions.resize:  # on another node it would start as its spec asks
            additions = replace(pod.template.additions, resize=None)
            new = replace(new, template=cluster.templates.of(pod, pod.template.written, additions))
        if not self.early_rules:
            cluster.suspects.note(pod.node, FailedBind(pod.arrival, cluster.now_us))
            new = self._counting(new, FailedStarts.after_failure)
        cluster.put(pod, refreshed(cluster, new))

    def preempt_failed(self, written: wire.Pod) -> None:
        pod, cluster = self.find(written), self._cluster
        if pod and pod.evicting:
            cluster.budgets.discharge(pod, gone=False)
            backoff = (pod.eviction_backoff or Backoff()).after_failure(cluster.now_us)
            new = replace(pod, evicting=False, charged_budgets=(), eviction_backoff=backoff)
            cluster.put(pod, new)

    def end_backoffs(self, key: str) -> None:
        pod, now_us = self._cluster.pods[key], self._cluster.now_us
        new = pod
        if pod.bind_backoffs:
            backoffs = {node: each.at(now_us) for node, each in pod.bind_backoffs.items()}
            new = replace(new, bind_backoffs=backoffs)
        if pod.eviction_backoff:
            new = replace(new, eviction_backoff=pod.eviction_backoff.at(now_us))
        self._cluster.put(pod, new)

    def bind(self, decision: Bind) -> None:
        cluster = self._cluster
        pod = cluster.pods[decision.pod]
        if pod.node:  # the bind is being sent again after a sync
            named = (pod.bind_devices or {}) | (decision.devices or {})
            cluster.put(
                pod,
                replace(pod, bind_seq=decision.seq, needs_resend=False, bind_devices=named or None),
            )
            return
        cluster.bindings += 1
        bound = replace(
            pod,
            waiting=False,
            node=decision.node,
            bound_order=cluster.bindings,
            bind_seq=decision.seq,
            bind_stands=True,
            bound_us=None if self.early_rules else cluster.now_us,
        )
        if pod.reservation or pod.hold:
            bound = replace(bound, reservation=None, hold=None, needs_resend=False)
        if decision.volumes:
            for name, volume in decision.volumes.items():
                self._storage.assume(pod.claim_key(name), AssumedVolume(volume, decision.node))
            bound = replace(bound, assumed_volumes=dict(decision.volumes))
        if decision.devices:
            bound = replace(bound, devices=decision.devices, bind_devices=decision.devices)
        if decision.claims:
            for each in decision.claims:
                assumed = AssumedClaim(each, pod.key)
                cluster.resource_claims.assume(pod.claim_key(each.claim), assumed)
            bound = replace(bound, allocated_claims=tuple(decision.claims))
        if self.early_rules and cluster.attempt_journal:
            cluster.attempt_journal.see_early_start(bound, cluster.now_us)
        cluster.bind(pod, bound)

    def preempt(self, decision: Preempt) -> None:
        cluster = self._cluster
        strict = cluster.config.preemption.budgets == "strict" and not self.early_rules
        named = [cluster.pods[each.pod] for each in decision.victims]
        if cluster.objects["Queue"]:
            self._remember_demand(decision, [each for each in named if not each.evicting])
        for victim in named:
            if not victim.evicting:
                budgets = cluster.budgets.charge(victim, strict) if cluster.budgets.by_key else ()
                cluster.mark_victim(victim, budgets)
                if cluster.attempt_journal:
                    cluster.attempt_journal.see_victim(victim, decision)
        pod = cluster.pods[decision.pod]
        victims = tuple([each.bound_order for each in named])
        elsewhere = tuple([each.key for each in named if each.node != decision.node])
        since_us = cluster.now_us
        if pod.reservation and pod.needs_resend:
            since_us = pod.reservation.since_us
        reservation = Reservation(decision.node, victims, since_us, elsewhere)
        reserved_at = pod.reserved_at
        if not (pod.reservation or self.early_rules):
            reserved_at = cluster.bindings, decision.seq
        new = replace(
            pod, reservation=reservation, reserved_at=reserved_at, hold=None, needs_resend=False
        )
        if not self.early_rules and not (pod.reservation and pod.needs_resend):
            new = self._counting(new, FailedStarts.after_preempt)
        cluster.put(pod, new)

    def hold(self, decision: Hold) -> None:
        cluster = self._cluster
        pod, now_us = cluster.pods[decision.pod], cluster.now_us
        hold = pod.hold or cluster.holds.of(decision.queue)  # a gang's members have one together
        if hold is None:
            last, end_us = cluster.pods.get(decision.last_to_end), now_us
            if last:
                end_us = NEVER_US if last.end_us is None else last.end_us
            hold = HeldRoom(
                node="",
                queue=decision.queue,
                seq=decision.seq,
                taken_us=now_us,
                until_us=None if end_us == NEVER_US else max(end_us, now_us),
                bindings=cluster.bindings,
                last=(end_us, -last.bound_order) if last else None,
                last_to_end=decision.last_to_end,
            )
        first_hold = pod.first_hold or (cluster.bindings, decision.seq)
        hold = hold._replace(node=decision.node)
        cluster.put(pod, replace(pod, hold=hold, first_hold=first_hold, needs_resend=False))

    def report(self, key: str) -> None:
        """Apply an `unschedulable`, which also gives up the pod's reservation or hold."""
        pod = self._cluster.pods[key]
        if pod.reservation or pod.hold:
            new = replace(
                pod,
                reservation=None,
                reserved_at=None,
                hold=None,
                hold_lost_us=self._cluster.now_us if pod.hold else pod.hold_lost_us,
                needs_resend=False,
                reported=True,
            )
            self._cluster.put(pod, new)
        else:
            self._cluster.mark_reported(pod)

    def set_aside(self, key: str, aside: bool) -> None:
        cluster, pod = self._cluster, self._cluster.pods[key]
        cluster.put(pod, refreshed(cluster, replace(pod, set_aside=aside, reported=False)))

    def review(self, keys: Iterable[str]) -> None:
        """Bring pods in line with a changed configuration, PriorityClass or RuntimeClass."""
        cluster = self._cluster
        for pod in [cluster.pods[key] for key in keys]:
            new, before = refreshed(cluster, pod), (pod.template.written, pod.template.additions)
            if (after := with_runtime_class(cluster, *before)) != before:
                new = replace(new, template=cluster.templates.of(pod, *after))
                new = with_devices(cluster, new)
            if new != pod:
                cluster.put(pod, new)

    def _take_place(self, old: Pod, new: Pod, written: wire.Pod, seq: int) -> None:
        """`_update`, for an event that is not the whole pod. Its devices go with its node."""
        node, notes = written.spec.node_name, written.metadata.annotations
        stated = notes.devices if notes else ""
        if old.supersedes(seq):
            node = ""
        elif stated or (old.node and node not in ("", old.node)):
            new = replace(new, annotated_devices=stated)
        self._update(old, new, node)

    def _update(self, old: Pod, read: Pod, node: str) -> None:
        """`read` is what the event says, and `node` is where it puts the pod, if anywhere."""
        cluster = self._cluster
        stated = dict(zip(EVENT_FIELDS, _event_fields(read), strict=True))
        stated["uid"] = old.uid or read.uid
        # The old objects are kept where the new are equal, since `put` compares by identity.
        same_spec = _content(read.template) == _content(old.template)
        if same_spec and read.template.additions == old.template.additions:
            stated["template"] = old.template
        if read.labels == old.labels:
            stated["labels"] = old.labels
        else:
            stated["first_labels"] = first_labels_of(old)
        new = replace(old, **stated)
        # A change to the additions alone, such as the end of a resize, is none of the pod's doing.
        compared = replace(new, template=old.template) if same_spec else new
        if _spec_fields(compared) != _spec_fields(old):
            hold = old.hold and old.hold._replace(is_stale=True)
            new = replace(new, reported=False, set_aside=False, hold=hold)
            relabelled = replace(compared, labels=old.labels, gang=old.gang)
            if _spec_fields(relabelled) != _spec_fields(old):
                new = self._counting(new, FailedStarts.after_change)
        if node:
            new = replace(new, set_aside=False, needs_resend=False)
        new = refreshed(cluster, new)
        if new.finished:
            new = self._leaving_node(new)
        elif node and node != old.node:
            cluster.bindings += 1
            new = replace(self._leaving_node(new), node=node, bound_order=cluster.bindings)
            new = refreshed(cluster, replace(new, bound_us=self._bound_us()))
        elif old.node:
            new = cluster.holds.keeping_prefixes(old, new)
        if old.node and cluster.ledger.is_used and not new.finished:
            name_of = cluster.ledger.names.name_of
            if (name := name_of(old)) and name != name_of(new):
                new = replace(new, queue=name)
        if new.template.devices or new.devices:
            new = with_devices(cluster, new)
        if new != old:
            cluster.put(old, new)

    def _bound_us(self) -> int | None:
        return None if self.early_rules else self._cluster.now_us

    def _remember_demand(self, decision: Preempt, victims: list[Pod]) -> None:
        """A gang's preempts follow each other, and sorting its members after each would be slow."""
        gang = self._cluster.pods[decision.pod].gang
        goes_on = self._last_preempt == (gang, decision.event, decision.seq - 1)
        self._cluster.ledger.remember_demand(victims, gang if goes_on else "")
        self._last_preempt = gang, decision.event, decision.seq

    def _delete(self, pod: Pod) -> None:
        if pod.charged_budgets:
            self._cluster.budgets.discharge(pod, gone=True)
        self._cluster.put(pod, None)

    def _finished(self, pod: Pod, written: wire.Pod, position: int) -> Pod:
        if self.early_rules:
            return replace(pod, finished=True)
        succeeded = bool(written.status and written.status.phase == "Succeeded")
        return replace(pod, finished=True, finished_at=position, succeeded=succeeded)

    def _end_uid(self, key: str, uid: str) -> None:
        if not self.early_rules:
            self._cluster.past_attempts.end(key, uid)

    def _counting(self, pod: Pod, step: Callable[[FailedStarts], FailedStarts]) -> Pod:
        """The record with its failed starts changed. For a gang's member, the gang's change."""
        before = self._cluster.failed_starts_of(pod)
        if (after := step(before)) == before:
            return pod
        if not pod.gang:
            return replace(pod, failed_starts=after)
        if pod.gang in self._cluster.gangs.by_key:
            self._cluster.gangs.set_failed_starts(pod.gang, after)
        return pod

    def _leaving_node(self, pod: Pod) -> Pod:
        """The record without all that had to do with the node that the pod was on."""
        self._cluster.budgets.discharge(pod, gone=True)
        return replace(
            pod,
            evicting=False,
            charged_budgets=(),
            bind_stands=False,
            needs_resend=False,
            assumed_volumes=None,
            earlier_ends=(),
            devices=None,
            bind_devices=None,
            allocated_claims=(),
        )


def _content(template: Template) -> object:
    """This is equal for two templates that differ only in the order of a mapping's keys."""
    return template.written, template.key_values
