"""The state, and what each event and each decision does to it."""

import copy
import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from fractions import Fraction
from itertools import count

from . import devices
from .admission import defaults_in, filled_in, resize_of, was_admitted
from .budgets import charged_for
from .claim_events import (
    keep_devices,
    left_of_rejected,
    report_again,
    report_users_again,
    status_of,
    still_assumed,
)
from .entitlement import Shares
from .events import (
    GLOBAL,
    NAMESPACED,
    check,
    demand,
    key_of,
    mend,
    new_node,
    wishes,
)
from .fragmentation import learn
from .ledger import Ledger, half_life_in
from .membership import named_queue
from .past import Past, is_report, phase_of, says_only_that_it_runs
from .placement import Profile
from .reading import (
    WHOLE,
    Unreadable,
    annotation,
    dig,
    exact,
    labels_of,
    minimum_of,
    rounded,
    same_uid,
    uid_of,
)
from .records import BackOff, Pod, World, assumed_for
from .resource_claims import entries_in
from .resources import requests_of
from .units import Units
from .volumes import (
    claim_names,
    is_bound,
    is_default,
    named_volume,
    promises,
    selected_node,
    written_class,
)

BUILT_IN = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
SYNC_SECONDS = 300


@dataclass
class Sync:
    kinds: list
    id: str
    began: float
    listed: set = field(default_factory=set)
    unechoed: set = field(default_factory=set)  # pods last listed without a node
    deletes: bool = True


@dataclass
class Charge:
    victim: Pod
    present: bool = True


class Cluster:
    def __init__(self, config):
        self.objects = defaultdict(dict)
        self.pods, self.settled, self.charges = {}, {}, {}
        self.deleted_nodes, self.given_classes = set(), {}
        self.now, self.clock_is_set = 0, False
        self.sync = None
        self.past, self.ledger, self.holds = Past(), Ledger(), []
        self.numbered, self.pool, self.mixes, self.assumed = frozenset(), {}, {}, {}
        self.ticks = count(1)
        self.configure(config)

    def configure(self, config):
        self.config = config or {}
        self.strict = dig(self.config, "preemption", "budgets") == "strict"
        self.profiles = {
            each.get("schedulerName", "default-scheduler"): Profile(each, self.config)
            for each in self.config.get("profiles") or []
        }
        self.only_profile = None if self.profiles else Profile({}, self.config)
        if not half_life_in(self.config):
            self.ledger.forget_history()
        self._review_pods()

    def profile_of(self, pod):
        name = pod.spec.get("schedulerName") or "default-scheduler"
        return self.only_profile or self.profiles.get(name)

    def is_waiting(self, pod):
        profile = self.profile_of(pod)
        if pod.node or pod.finished or pod.terminating or not profile:
            return False
        return not (profile.honours_gates and pod.spec.get("schedulingGates"))

    def hold_of(self, pod):
        return next((hold for hold in self.holds if pod in hold.nodes), None)

    def world(self):
        nodes = {name: self._node(name) for _, name in self.objects["Node"]}
        placed = [(pod, nodes[pod.node]) for pod in self.pods.values() if pod.node in nodes]
        rest = self.deleted_nodes, self.given_classes, self.numbered, self.pool
        rest += self.mixes, self.assumed, [pod for pod in self.pods.values() if pod.node]
        return World(list(nodes.values()), placed, self.settled, self.objects, self.now, *rest)

    def _node(self, name):
        obj = self.objects["Node"].get(("", name))
        return obj and new_node(obj, self.numbered, self.pool)

    def new_pod(self, obj, arrival):
        pod = Pod(*key_of(obj), uid_of(obj), arrival, labels_of(obj), obj)
        pod.defaults = defaults_in(pod.namespace, self.objects)
        self._take(pod, obj)
        pod.spec = filled_in(pod)
        return pod

    def _take(self, pod, obj):
        """The pod keeps what it was given, unless an API server has done that."""
        if was_admitted(obj):
            pod.defaults = None
        same_class = pod.written.get("runtimeClassName") == dig(obj, "spec", "runtimeClassName")
        if was_admitted(obj) or not same_class:
            pod.overhead = pod.scheduling = None
            pod.admitted = was_admitted(obj)
        pod.resize = resize_of(obj if pod.node or dig(obj, "spec", "nodeName") else {})
        pod.obj, pod.claims = obj, entries_in(obj, pod.claims)

    # Events

    def apply(self, event):
        event = copy.deepcopy(event if "type" in event else {"type": "ADDED", "object": event})
        kind, obj = event["type"], event.get("object")
        try:
            check(kind, obj)
            if self.numbered and kind in ("ADDED", "MODIFIED"):
                self._check_devices(obj, event.get("seq"))
        except Unreadable:
            self._reject(event)
            raise
        if "time" in event:
            self.advance(datetime.fromisoformat(event["time"]).timestamp())
        if kind == "SYNC_BEGIN":
            kinds = event.get("kinds") or [*NAMESPACED, *GLOBAL]
            self.sync = Sync(kinds, event.get("id", ""), self.now)
        elif kind in ("SYNC_END", "SYNC_ABORT"):
            self._end_sync(event.get("id", ""), deletes=kind == "SYNC_END")
        elif obj and obj["kind"] in NAMESPACED + GLOBAL:
            if kind in ("ADDED", "MODIFIED") and self._is_passed_over(obj, event.get("seq")):
                return
            if kind in ("ADDED", "MODIFIED"):
                self._note_listed(obj)
            known = self.pods.get(key_of(obj)) if obj["kind"] == "Pod" else None
            used = known.claim_keys if known and known.node else set()
            self._change(kind, obj, event.get("seq"))
            if used and not known.node:
                report_users_again(used, self)
            pod = self.pods.get(key_of(obj)) if obj["kind"] == "Pod" else None
            if pod and pod is not known and not pod.finished:
                self.fill_in(pod)
                learn(self.mixes, pod, self.numbered)
        self._review_pods(obj)

    def advance(self, now):
        if (half_life := half_life_in(self.config)) and 0 < self.now < now:
            self.ledger.pass_time(int(self.now), int(now), half_life, Shares(Units(self)))
        self.now = max(self.now, now)
        self.ledger.expire(self.now)
        if self.sync and not self.clock_is_set:
            self.sync.began = self.now
        self.clock_is_set = True
        if self.sync and self.now - self.sync.began >= SYNC_SECONDS:
            self._close_sync()

    def _check_devices(self, obj, seq):
        if obj["kind"] == "Node":
            devices.check_node(obj, self.numbered)
        if obj["kind"] != "Pod" or phase_of(obj) in ("Succeeded", "Failed"):
            return
        known = self.pods.get(key_of(obj))
        known = known if known and same_uid(known.uid, uid_of(obj)) else None
        if not (self._is_passed_over(obj, seq) or (known and is_report(obj, known))):
            pod = self._as_offered(known, obj) if known else self.new_pod(obj, arrival=0)
            self.fill_in(pod)
            devices.check_pod(pod)

    def _reject(self, event):
        obj = event["object"]
        if not dig(obj, "metadata", "name"):
            if self.sync:
                self.sync.deletes = False
            return
        self._note_listed(obj)
        if obj["kind"] == "ResourceClaim":
            known = self.objects["ResourceClaim"].get(key_of(obj))
            if left := left_of_rejected(obj, known):
                self._put("ResourceClaim", key_of(obj), left)
            elif known:
                self._delete("ResourceClaim", key_of(obj))
        elif obj["kind"] == "Pod" and dig(obj, "spec", "nodeName") and not self._has_ended(obj):
            mend(obj)
            known = self.pods.get(key_of(obj))
            if known and same_uid(known.uid, uid_of(obj)) and not is_report(obj, known):
                self._put_pod(self._resized(known, obj), event.get("seq"), rejected=obj)
            else:
                self._put_pod(obj, event.get("seq"))
            self._review_pods()

    def _as_offered(self, known, obj):
        offered = replace(known)
        self._take(offered, obj)
        self.fill_in(offered)
        return offered

    def _resized(self, known, rejected):
        """The last accepted version of a pod, with the size and place of a rejected one."""
        offered, taken = self._as_offered(known, rejected), ["nodeName"]
        if demand(offered) != demand(known):
            taken += ["containers", "initContainers", "resources", "overhead"]
            known.overhead, known.resize = offered.overhead, offered.resize
            rejected["spec"] |= {"overhead": offered.overhead} if offered.overhead else {}
        spec = {key: value for key, value in known.written.items() if key not in taken}
        spec |= {key: value for key, value in offered.written.items() if key in taken}
        return known.obj | {
            "spec": spec,
            "metadata": known.obj["metadata"] | {"uid": uid_of(rejected)},
        }

    def _note_listed(self, obj):
        if self.sync:
            self.sync.listed.add((obj["kind"], key_of(obj)))

    def _has_ended(self, obj):
        return obj["kind"] == "Pod" and (key_of(obj), uid_of(obj)) in self.past.ended

    def _is_passed_over(self, obj, seq):
        if obj["kind"] != "Pod" or self._has_ended(obj):
            return False
        known, node = self.pods.get(key_of(obj)), dig(obj, "spec", "nodeName")
        if not (known and same_uid(known.uid, uid_of(obj))):
            return says_only_that_it_runs(obj)
        is_elsewhere = node and known.node and node != known.node
        return phase_of(obj) == "Failed" and is_elsewhere and self._is_superseded(known, seq)

    def _end_sync(self, sync_id, deletes):
        if not self.sync or self.sync.id != sync_id:
            raise Unreadable("that sync is not open")
        for kind in self.sync.kinds if deletes and self.sync.deletes else ():
            for key in list(self.pods if kind == "Pod" else self.objects[kind]):
                if (kind, key) not in self.sync.listed:
                    if kind == "Pod" and self.pods[key].uid:
                        self.past.left_out[key] = self.pods[key].uid
                    self._delete(kind, key)
        if deletes and self.sync.deletes and "Node" in self.sync.kinds:
            world = self.world()
            for claim in self.objects["PersistentVolumeClaim"].values():
                names = () if named_volume(claim, world) else promises(claim, world)
                self.deleted_nodes |= {name for name in names if not world.node(name)}
        self._close_sync()

    def _close_sync(self):
        for pod in self.pods.values():
            unechoed = pod.bind and pod in self.sync.unechoed
            is_reserved = ("", pod.reserved) in self.objects["Node"]
            pod.owed |= bool(unechoed or is_reserved or self.hold_of(pod))
        report_again([pod for pod in self.pods.values() if pod in self.sync.unechoed], self)
        self.sync = None

    def _change(self, change, obj, seq):
        kind, key = obj["kind"], key_of(obj)
        if self._has_ended(obj):
            if change in ("ADDED", "MODIFIED"):
                raise Unreadable("the attempt has ended")
            return None
        if change in ("ADDED", "MODIFIED"):
            return self._put_pod(obj, seq) if kind == "Pod" else self._put(kind, key, obj)
        if change == "DELETED" and kind == "Pod":
            self.past.end(key, uid_of(obj))
        if change == "DELETED" and kind == "Node" and key not in self.objects[kind]:
            self.deleted_nodes.add(key[1])
        known = self.pods.get(key) if kind == "Pod" else self.objects[kind].get(key)
        if not known or not same_uid(known.uid if kind == "Pod" else uid_of(known), uid_of(obj)):
            return None
        if change == "DELETED" and kind == "Pod":
            self._end_pod(key)
        elif change == "DELETED":
            self._delete(kind, key)
        elif change == "PREEMPT_FAILED":
            self._spare(known)
        elif known.node == obj["spec"]["nodeName"] and not self._is_superseded(known, seq):
            self._fail_bind(known)
        return None

    def _put(self, kind, key, obj):
        obj["metadata"]["namespace"] = key[0]
        old = self.objects[kind].get(key)
        replaced = old is None or not same_uid(uid_of(old), uid_of(obj))
        if kind == "PodDisruptionBudget" and (replaced or old.get("status") != obj.get("status")):
            self.charges[key] = []
        if kind == "PersistentVolumeClaim":
            given_back = old and not selected_node(obj) and ("", selected_node(old))
            if replaced or is_bound(obj) or self.settled.get(key) == given_back:
                self.settled.pop(key, None)
            if replaced:
                self.given_classes.pop(key, None)
        if kind == "ResourceClaim" and old and replaced:
            keep_devices(old, self)
        if kind == "ResourceClaim" and (replaced or "allocation" in obj.get("status", ())):
            self.assumed.pop(key, None)
        if kind == "Node":
            self.deleted_nodes.discard(key[1])
        if kind == "PodGroup" and (replaced or minimum_of(old) != minimum_of(obj)):
            self.past.gang_tries[key].wasted = 0
        if kind == "PodGroup" and replaced:
            self.past.expired_successes.pop(key, None)
        self.objects[kind][key] = obj
        if kind == "ResourceClaim" and status_of(obj) != status_of(old or {}):
            report_users_again({key}, self)
        self._give_default_class()

    def _give_default_class(self):
        defaults = [
            key[1] for key, each in self.objects["StorageClass"].items() if is_default(each)
        ]
        for key, claim in self.objects["PersistentVolumeClaim"].items():
            if written_class(claim) is not None or dig(claim, "spec", "volumeName"):
                self.given_classes.pop(key, None)
            elif defaults:
                self.given_classes.setdefault(key, defaults[-1])

    def _delete(self, kind, key):
        if kind == "Pod":
            self._release(self.pods[key])
            self._unbind(self.pods.pop(key))
            self._forget_empty_gangs()
        else:
            if kind == "ResourceClaim":
                keep_devices(self.objects[kind][key], self)
            del self.objects[kind][key]
        self.assumed = still_assumed(self)
        if kind == "PodGroup":
            self.past.gang_tries[key].wasted = 0
        if kind == "PersistentVolumeClaim":
            self.settled.pop(key, None)
        if kind == "Node":
            self.deleted_nodes.add(key[1])
        if kind == "Queue":
            self.ledger.forget_queue(key[1])

    def _end_pod(self, key):
        self.past.end(key, self.pods[key].uid)
        self._delete("Pod", key)

    def _put_pod(self, obj, seq, rejected=None):
        """With `rejected`, the object is the last accepted one with that one's size and place."""
        is_news, annotated = not rejected, devices.annotated(rejected or obj)
        key, node, phase = key_of(obj), dig(obj, "spec", "nodeName"), phase_of(obj)
        has_run = node or phase in ("Succeeded", "Failed")
        known, is_whole = self.pods.get(key), True
        if known and not same_uid(known.uid, uid_of(obj)):
            self._end_pod(key)
        elif known and known.finished and not has_run and known.uid and uid_of(obj):
            raise Unreadable("the attempt has finished")
        elif known and is_report(obj, known):
            is_whole = False
            obj = known.obj | {"metadata": known.obj["metadata"] | {"uid": uid_of(obj)}}
        elif known and known.finished and not has_run:
            self._end_pod(key)
        pod = self.pods.setdefault(key, self.new_pod(obj, next(self.ticks)))
        if self.sync and node:
            self.sync.unechoed.discard(pod)
        elif self.sync and is_whole:
            self.sync.unechoed.add(pod)
        if pod.finished:
            return
        if is_whole:
            self.past.take_name(key, uid_of(obj))
        pod.uid = pod.uid or uid_of(obj)
        has_other_claims = is_whole and is_news and entries_in(obj, pod.claims) != pod.claims
        if wishes(pod.obj) != wishes(obj) or has_other_claims:
            pod.reported = False
            if hold := self.hold_of(pod):
                hold.is_outdated = True
        spec_changed = wishes(pod.obj)[1] != wishes(obj)[1] or has_other_claims
        moves = pod.node and node and node != pod.node
        says_devices = (is_whole and is_news) or annotated is not None or moves
        if says_devices and not self._is_superseded(pod, seq):
            pod.annotated_devices = annotated
        if is_whole and is_news:
            self._take(pod, obj)
        pod.obj = obj
        if spec_changed:
            self.past.tries_of(pod).wasted = 0
        if not pod.node:
            self.fill_in(pod)
        if phase in ("Succeeded", "Failed"):
            pod.finished, pod.succeeded = True, phase == "Succeeded"
            self._unbind(pod)
            for oldest in self.past.note_finished(pod, self.pods.values()):
                self._end_pod((oldest.namespace, oldest.name))
        elif node and node != pod.node and not self._is_superseded(pod, seq):
            self._unbind(pod)
            self._place(pod, node)
        if node and not self._is_superseded(pod, seq):
            pod.owed = False

    def _is_superseded(self, pod, seq):
        return seq is not None and pod.ever_bound_by_us and seq != dig(pod.bind or {}, "seq")

    def _fail_bind(self, pod):
        pod.failed_on.setdefault(pod.node, BackOff()).fail(self.now)
        self.past.note_failure(pod, self.now)
        for claim in dig(pod.bind or {}, "volumes", default={}):
            users = [p for p in self.pods.values() if p.node and p.namespace == pod.namespace]
            volume, node = self.settled.get((pod.namespace, claim), ("", ""))
            users = [each for each in users if volume or each.node == node]
            if not any(claim in claim_names(each) for each in users if each is not pod):
                self.settled.pop((pod.namespace, claim), None)
        self._unbind(pod)
        pod.reported, pod.resize = False, resize_of({})
        pod.queue, pod.reserved_since = None, math.inf

    def _spare(self, pod):
        if pod.marked:
            pod.marked = False
            pod.spared.fail(self.now)
            for charges in self.charges.values():
                charges[:] = [c for c in charges if not (c.victim is pod and c.present)]

    def _place(self, pod, node):
        pod.node, pod.bound_order, pod.bound_at = node, next(self.ticks), self.now
        self._review_place(pod)
        for hold in self.holds:
            if hold.outlasts(pod, self.now):
                hold.backfilled.add(pod.bound_order)

    def _release(self, pod):
        """It has no reservation or hold any more."""
        pod.reserved = None
        if not pod.node:
            pod.reserved_since = math.inf
        self._leave_hold(pod)

    def _leave_hold(self, pod):
        if hold := self.hold_of(pod):
            del hold.nodes[pod]
            self.holds = [each for each in self.holds if each.nodes]

    def _unbind(self, pod):
        pod.node, pod.bind, pod.marked, pod.owed = None, None, False, False
        pod.devices, pod.bind_devices = {}, {}
        for other in self.pods.values():
            other.victims = [each for each in other.victims if each is not pod]
        for charges in self.charges.values():
            for charge in charges:
                charge.present &= charge.victim is not pod

    def _review_pods(self, changed=None):
        is_about_one = changed and changed["kind"] == "Pod"
        self._review_kinds_of_resource()
        for key, pod in self.pods.items():
            if not is_about_one or key == key_of(changed):
                self.fill_in(pod)
            self._review_place(pod)
        devices.review(self.pods.values(), self._node)
        self.assumed = still_assumed(self)
        self._forget_empty_gangs()
        if self.ledger.memories:
            units = Units(self)
            leaves = [units.leaf(pod) for pod in units.bound if pod.marked]
            self.ledger.note_victims(leaves, self.now)

    def _review_kinds_of_resource(self):
        stated = self.objects["PoolResource"].items()
        capacities = {key[1]: dig(obj, "spec", "capacity", default=0) for key, obj in stated}
        self.pool = rounded(exact(capacities))
        numbered = frozenset(dig(self.config, "devices", "numbered", default=())) - set(self.pool)
        for name in numbered ^ self.numbered:
            self.ledger.change_unit(name, WHOLE if name in numbered else Fraction(1, WHOLE))
            self.mixes.pop(name, None)
        self.numbered, new = numbered, numbered - self.numbered
        for pod in self.pods.values() if new else ():
            if not pod.finished:
                self.fill_in(pod)
                learn(self.mixes, pod, new)

    def _review_place(self, pod):
        if not self.is_waiting(pod):
            pod.waiting_since = None
            self._release(pod)
        elif pod.waiting_since is None:
            pod.waiting_since = self.now
        if pod.node:
            pod.queue = pod.queue or named_queue(pod, self.objects) or None

    def _forget_empty_gangs(self):
        present = {pod.gang for pod in self.pods.values() if pod.node or self.is_waiting(pod)}
        for gang in self.past.gang_tries.keys() - present:
            del self.past.gang_tries[gang]

    def suspects(self):
        return self.past.suspects(self.now)

    def fill_in(self, pod):
        """Do what an API server would have done."""
        spec = pod.written
        runtime = self.objects["RuntimeClass"].get(("", spec.get("runtimeClassName")))
        runtime = {} if pod.admitted else runtime or {}
        kept = spec.get("runtimeClassName") and pod.overhead
        pod.overhead = spec.get("overhead") or kept or dig(runtime, "overhead", "podFixed")
        pod.scheduling = pod.scheduling or runtime.get("scheduling")
        pod.spec, pod.numbered = filled_in(pod), self.numbered
        pod.requests = requests_of(pod)
        if pod.node and pod.priority is not None:
            return
        found = self._priority_class(spec)
        pod.priority = spec.get("priority", found.get("value"))
        pod.policy = (
            annotation(pod.obj, "moorage/preemption-policy")
            or spec.get("preemptionPolicy")
            or found.get("preemptionPolicy", "PreemptLowerPriority")
        )

    def _priority_class(self, spec):
        classes = self.objects["PriorityClass"]
        if name := spec.get("priorityClassName"):
            return classes.get(("", name), {"value": BUILT_IN.get(name)})
        defaults = [
            c for c in classes.values() if c.get("globalDefault") and "priority" not in spec
        ]
        return min(defaults, key=lambda c: (c["value"], key_of(c)), default={"value": 0})

    # Decisions

    def bind(self, pod, decision):
        self._place(pod, decision["node"])
        pod.bind, pod.ever_bound_by_us = decision, True
        pod.devices = pod.bind_devices = decision["devices"] or {}
        self.assumed = self.assumed | assumed_for(pod, decision["claims"] or ())
        for claim, volume in decision["volumes"].items():
            self.settled[pod.namespace, claim] = volume, pod.node

    def reserve(self, pod, node, victims):
        shares = Shares(Units(self))
        for leaf in filter(None, {shares.units.leaf(each) for each in victims}):
            self.ledger.remember(leaf, shares.demand(leaf))
        self._leave_hold(pod)
        pod.reserved, pod.victims = node, victims
        pod.reserved_since = min(pod.reserved_since, next(self.ticks))
        self.past.tries_of(pod).preempted = True
        for victim in victims:
            victim.marked = True
            for key in charged_for(victim, self):
                self.charges[key].append(Charge(victim))

    def take_hold(self, hold):
        self.holds.append(hold)
        for pod in hold.nodes:
            pod.first_hold = min(pod.first_hold, next(self.ticks))

    def report(self, pod):
        if self.hold_of(pod):
            pod.waiting_since = self.now
        self._release(pod)
        pod.reported = True
