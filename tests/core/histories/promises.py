"""The promises that hold in every history, checked at each decision, and a tally of what it met."""

import math
from collections import Counter

from tests.core.plain import PlainScheduler, Unreadable
from tests.core.plain.devices import choices, device_requests, loads_of
from tests.core.plain.moment import Moment, holders_of
from tests.core.plain.reading import WHOLE, dig
from tests.core.plain.resource_claims import in_use
from tests.core.plain.resources import is_ignored, used
from tests.core.plain.units import Units
from tests.core.plain.volumes import named_volume

MOST_DECISIONS = 1000
CLAIM_REASONS = ("fails on a device", "is not valid CEL", "to be whole", "does not exist")
CLAIM_REASONS += ("has 2 users",)


def is_share(pod):
    return any(amount < WHOLE for amount in device_requests(pod).values())


class AuditedScheduler(PlainScheduler):
    """The real scheduler's decisions must equal these, so what holds here holds for it too."""

    def __init__(self):
        super().__init__()
        self.tally = Counter()
        self.repeating = False
        self.started, self.numbered = [], None

    def apply(self, event):
        try:
            super().apply(event)
        except Unreadable as error:
            self.tally[str(error)] += 1
            raise

    def schedule(self):
        if any(pod.devices for pod in self.cluster.pods.values()) and self.numbered is not None:
            self.tally["running pods get numbers"] += bool(self.cluster.numbered - self.numbered)
        self.started, self.numbered = [], self.cluster.numbered
        decisions = super().schedule()
        units = Units(self.cluster)
        for pod in self.started:
            assert not units.shortfall(pod), f"{pod.key} was bound in a gang below its minimum"
        self.tally["past usage lowers a weight"] += any(
            any(each.values()) for each in self.cluster.ledger.used_then.values()
        )
        self.tally["demand is remembered"] += bool(self.cluster.ledger.memories)
        self.tally["queue is cut off"] += not all(map(units.tree.path, units.tree.specs))
        self.tally["cohort has no object"] += len(units.tree.specs) > len(
            self.cluster.objects["Queue"]
        )
        return decisions

    def _take(self, turn):
        taken = super()._take(turn)
        self.tally.update(turn.met)
        return taken

    def _give_up(self, hold, cause):
        self.tally[f"hold given up: {cause}"] += 1
        super()._give_up(hold, cause)

    def _repeat(self):
        self.repeating = True
        super()._repeat()
        self.repeating = False

    def _emit(self, kind, pod, **fields):
        assert len(self.decisions) < MOST_DECISIONS, "scheduling does not end"
        moment = Moment(self.cluster)
        if self.repeating:
            self.tally[f"repeated {kind}"] += 1
            self.tally["repeated devices"] += bool(fields.get("devices"))
            self.tally["repeated claims"] += bool(fields.get("claims"))
        else:
            getattr(self, f"_audit_{kind}")(pod, moment, **fields)
            self.tally[f"gang {kind}" if moment.units.shortfall(pod) else kind] += 1
        return super()._emit(kind, pod, **fields)

    def _audit_bind(self, pod, moment, node, volumes, devices, claims, queue):
        self.started.append(pod)
        profile, home = self.cluster.profile_of(pod), moment.world.node(node)
        pods = [pod, *moment.world.pods_on(home)]
        if "NodeResourcesFit" in profile.filters:
            assert len(pods) <= home.allocatable.get("pods", math.inf)
            for name, amount in pod.requests.items():
                if amount and not is_ignored(name, profile.args["NodeResourcesFit"], moment.world):
                    assert used(name, pods) <= home.allocatable[name], f"{node} is overfilled"
        stored = self.cluster.objects["PersistentVolumeClaim"].values()
        booked = [named_volume(claim, moment.world) for claim in stored]
        assert not any(volume and volume in booked for volume in volumes.values())
        self.tally["bind to a free volume"] += any(volumes.values())
        self.tally["bind that provisions"] += "" in volumes.values()
        self.tally["bind on the reserved node"] += pod.reserved == node
        self.tally["bind beside a resized pod"] += any(each.resize[0] for each in pods)
        self.tally["bind with additions"] += bool(pod.defaults and pod.scheduling)
        assert ((pod.namespace, pod.name), pod.uid) not in self.cluster.past.ended
        if suspects := self.cluster.suspects():
            self.tally["bind on a suspect node" if node in suspects else "bind elsewhere"] += 1
        self._audit_shared_bind(pod, moment, node, queue)
        self._audit_devices(pod, moment.world, home, devices or {})
        self._audit_claims(pod, moment.world, claims or ())

    def _audit_claims(self, pod, world, claims):
        taken = in_use(world)
        for claim in claims:
            if (pod.namespace, claim["claim"]) in world.assumed:
                self.tally["claim named again"] += 1
                continue
            for each in claim["devices"]:
                device = each["driver"], each["pool"], each["device"]
                assert device not in taken or each.get("adminAccess"), f"{device} is given twice"
                self.tally["admin access to a device in use"] += device in taken
                self.tally["later alternative"] += each["request"].endswith("/second")
                taken |= set() if each.get("adminAccess") else {device}
            self.tally["claim of several devices"] += len(claim["devices"]) > 1
            self.tally["claim for a gang"] += bool(pod.gang)
        self.tally["bind with an allocated claim"] += len(claims) < len(pod.claims)

    def _audit_devices(self, pod, world, home, devices):
        assert devices.keys() == device_requests(pod).keys()
        numbers = {each: each.devices for each in world.pods_on(home)} | {pod: devices}
        for name, own in devices.items():
            loads = loads_of(name, numbers)
            assert all(loads[number] <= WHOLE for number in own), "a device is overfilled"
            assert max(own) * WHOLE < home.allocatable[name], "the node has no such device"
            self.tally["bind on a shared device"] += loads[own[0]] > pod.requests[name]
            self.tally["bind beside an overfilled device"] += max(loads.values()) > WHOLE
        self.tally["bind with two kinds of device"] += len(devices) > 1
        best = self.cluster.profile_of(pod).choices(pod, home, world)[0]
        self.tally["Fragmentation chooses another device"] += best != choices(pod, home, world)[0]
        if devices != best:
            is_held = any(home.name in hold.nodes.values() for hold in self.cluster.holds)
            cause = "a gang" if pod.gang else "a hold" if is_held else "a reservation"
            self.tally[f"device passed over for {cause}"] += 1
        for name, capacity in world.pool.items():
            if holders_of(name, [pod]):
                taken = used(name, [pod, *(each for each, _ in world.placed)])
                assert taken <= capacity, f"the pool has too little {name}"
                self.tally["bind that empties the pool"] += taken == capacity

    def _audit_shared_bind(self, pod, moment, node, queue):
        for name in moment.tree.path(queue):
            pods = [pod, *moment.units.under(name, moment.units.bound)]
            for resource, limit in moment.tree.limit(name).items():
                amounts = [1 if resource == "pods" else p.requests.get(resource, 0) for p in pods]
                assert not amounts[0] or sum(amounts) <= limit, f"{name} is over its limit"
        for hold in self.cluster.holds:
            if pod in hold.nodes:
                self.tally[f"holder binds {'there' if hold.nodes[pod] == node else 'away'}"] += 1
            elif node in hold.nodes.values():
                self.tally["backfill" if hold.outlasts(pod, self.cluster.now) else "lent"] += 1
        self.tally["non-preemptible bind in a queue"] += bool(queue and pod.is_protected)

    def _audit_hold(self, pod, moment, node, until, lastToEnd, queue):
        assert not pod.reserved
        assert all(hold.leaf != queue for hold in self.cluster.holds), "a leaf has two holds"
        self.tally["hold for a share"] += is_share(pod)
        self.tally["hold for a pool resource"] += bool(
            moment.passed_limits(pod, moment.world)
        ) and (not queue)
        self.tally["hold without an end"] += not until
        self.tally["hold beside another"] += bool(self.cluster.holds)

    def _audit_preempt(self, pod, moment, node, victims, queue, criticalOverride):
        critical = dig(self.cluster.config, "preemption", "criticalPriority", default=2 * 10**9)
        units, named = moment.units, [each["pod"] for each in victims]
        for victim in (self.cluster.pods[tuple(key.split("/"))] for key in named):
            unit = units.of[victim]
            is_holder = any(holders_of(name, [victim]) for name in self.cluster.pool)
            assert victim.node == node or unit.gang or (queue and unit.leaf) or is_holder
            assert not victim.marked, f"{victim.key} is named twice"
            assert unit.leaf or not queue, f"{victim.key} is outside"
            if not (victim.gang or pod.gang) and queue in (None, unit.leaf):
                assert victim.priority < pod.priority
            assert not victim.is_protected or units.of[pod].priority_of(pod) >= critical
            assert all(each.key in named for each in unit.pods), "a minimum is divided"
            self.tally["reclaim"] += bool(queue and unit.leaf != queue)
            self.tally["victim in the same leaf"] += bool(queue and unit.leaf == queue)
            self.tally["queued victim of an outside pod"] += bool(unit.leaf and not queue)
            self.tally["remote victim under a limit"] += victim.node != node and not unit.gang
            if is_holder and victim.node != node and not (unit.gang or queue):
                self.tally["remote holder of a pool resource"] += 1
                self.tally["remote holder overridden"] += victim.is_protected
            self.tally["victim on a shared device"] += is_share(victim) and is_share(pod)
            self.tally["whole gang evicted"] += len(unit.pods) > 1
            self.tally["further member evicted"] += bool(unit.minimum)
        self.tally["critical override"] += bool(criticalOverride)
        self.tally["holder preempts"] += bool(self.cluster.hold_of(pod))
        assert not self.cluster.past.evicts_no_more(pod)
        self.tally["preempt beside a suspect node"] += bool(self.cluster.suspects() - {node})
        self.tally["preempt without victims"] += not victims
        self.tally["preempt of several"] += len(victims) > 1
        self.tally["reservation replaced"] += bool(pod.reserved)

    def _audit_unschedulable(self, pod, moment, reasons, deallocate=None):
        self.tally["deallocate"] += bool(deallocate)
        self.tally["reservation given up"] += bool(pod.reserved)
        self.tally["gang reservation given up"] += bool(
            pod.reserved and moment.units.shortfall(pod)
        )
        if self.cluster.past.evicts_no_more(pod):
            self.tally["gang evicts no more" if pod.gang else "pod evicts no more"] += 1
        self.tally.update(reason.split('"')[0] for reason in reasons or ())
        self.tally.update(each for each in CLAIM_REASONS if each in str(reasons))
