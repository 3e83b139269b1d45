"""The scheduling loop, step for step as it is defined."""

import math
from collections import Counter
from dataclasses import replace

from .cluster import Cluster
from .holds import OUT_OF_PATIENCE, cause_to_give_up, find_hold, out_of_patience
from .moment import QUEUE_AT_LIMIT, Moment
from .outlook import outlook_of
from .preemption import by_importance
from .reading import as_text
from .records import Given, Seat
from .resource_claims import to_deallocate
from .turns import Turn
from .units import place_of

EVICTS_NO_MORE = "failed to start after 3 preemptions, and takes only free room"
HELD = "node(s) were held for a waiting pod"
OUT_OF_DOMAIN = "node(s) were outside the domain that the gang requires"


class PlainScheduler:
    """Like `moorage.Scheduler`, with dicts for decisions, and None for a field that is left out.

    `reasons` is None where the wording is Moorage's own: for gangs and for blocked pods.
    """

    def __init__(self, config=None):
        self.cluster = Cluster(config)
        self.seq = 0
        self.decisions = []

    def apply(self, event):
        self.cluster.apply(event)

    def queues(self):
        moment = Moment(self.cluster)
        return [moment.shares.row(name) for name in sorted(moment.tree.specs)]

    def schedule(self):
        self.decisions = []
        if self.cluster.sync:
            return []
        self._repeat()
        moment = Moment(self.cluster)
        while self._give_up_a_hold(moment) or self._take_first_turn(moment):
            moment = Moment(self.cluster)
        for pod in moment.pods:
            if not (pod.reserved or self.cluster.hold_of(pod) or pod.reported):
                self._report(pod, moment)
        return self.decisions

    def _give_up_a_hold(self, moment):
        for cause_of in (cause_to_give_up, out_of_patience):
            for hold in self.cluster.holds:
                if cause := cause_of(moment, hold):
                    self._give_up(hold, cause)
                    return True
        return False

    def _give_up(self, hold, cause):
        """Until it is a matter of patience, other holds may go too, and so give no reasons."""
        for pod in sorted(hold.nodes, key=place_of):
            self._report(pod, Moment(self.cluster), heeds_holds=cause == OUT_OF_PATIENCE)

    def _take_first_turn(self, moment):
        return any(self._take(Turn(outlook_of(moment, unit))) for unit in moment.turns())

    def _take(self, turn):
        binds, was_reserved = turn.binds(), turn.unit.is_reserved
        if not binds and turn.has_valid_reservations():
            return False
        if binds := binds or turn.binds_found_by_preempting():
            binds = turn.numbered(binds) or []
            for each in binds:
                decision = self._emit_bind(each.pod, each.node.name, each.given, turn.moment)
                self.cluster.bind(each.pod, decision)
            return bool(binds)
        preemptions = turn.preemptions()
        renewed = [each.pod for each in preemptions]
        for pod in sorted(turn.party, key=place_of):
            if pod.reserved and pod not in renewed:
                self._report(pod, Moment(self.cluster))
        for each in preemptions:
            self._emit_preempt(each.pod, each.node.name, each.victims, turn.moment)
            self.cluster.reserve(each.pod, each.node.name, each.victims)
        return was_reserved or bool(preemptions) or self._hold(turn)

    def _hold(self, turn):
        if hold := find_hold(turn.moment, turn.unit):
            for pod in hold.nodes:
                self._emit_hold(pod, hold)
            self.cluster.take_hold(hold)
        return bool(hold)

    def _repeat(self):
        """Tell a client that has just synced what it may have missed."""
        if not (owed := [pod for pod in self.cluster.pods.values() if pod.owed]):
            return
        moment = Moment(self.cluster)
        for pod in sorted(owed, key=lambda pod: pod.bound_order):
            pod.owed = False
            if pod.bind:
                given = Given(pod.bind["volumes"], pod.devices, pod.bind["claims"])
                pod.bind = self._emit_bind(pod, pod.node, given, moment)
                pod.bind_devices = pod.bind_devices | pod.devices
        for pod in (each for each in moment.pods if each in owed):
            if (hold := self.cluster.hold_of(pod)) and moment.world.node(hold.nodes[pod]):
                self._emit_hold(pod, hold)
            elif moment.world.node(pod.reserved):
                pod.victims = by_importance(remaining_victims(pod, moment), moment.units)
                self._emit_preempt(pod, pod.reserved, pod.victims, moment)

    def _report(self, pod, moment, heeds_holds=True):
        outlook, reasons = outlook_of(moment, moment.units.of[pod]), None
        if not heeds_holds:
            outlook.holds = []
        is_alone = not (moment.units.shortfall(pod) or outlook.layout.widest)
        fields = {"deallocate": None} if is_alone else {}
        if is_alone and is_up_to_the_nodes(pod, outlook):
            verdicts = verdicts_on(pod, outlook)
            reasons = dict(Counter(reason for each in verdicts.values() for reason in each))
            fields["deallocate"] = to_deallocate(pod, verdicts, outlook.world)
            if self.cluster.past.evicts_no_more(pod) and verdicts:
                reasons[EVICTS_NO_MORE] = len(verdicts)
        self._emit("unschedulable", pod, reasons=reasons, **fields)
        self.cluster.report(pod)

    def _emit_bind(self, pod, node, given, moment):
        fields = {"volumes": given.volumes, "devices": given.devices or None}
        fields["claims"] = given.claims or None
        return self._emit("bind", pod, node=node, queue=moment.units.leaf(pod), **fields)

    def _emit_preempt(self, pod, node, victims, moment):
        leaf = moment.units.leaf
        named = [{"pod": v.key, "uid": v.uid, "node": v.node, "queue": leaf(v)} for v in victims]
        override = any(each.is_protected for each in victims)
        self._emit(
            "preempt", pod, node=node, victims=named, queue=leaf(pod), criticalOverride=override
        )

    def _emit_hold(self, pod, hold):
        until = as_text(hold.until) if hold.until < math.inf else None
        node, last = hold.nodes[pod], hold.last_to_end
        self._emit("hold", pod, node=node, until=until, lastToEnd=last, queue=hold.leaf)

    def _emit(self, kind, pod, **fields):
        self.seq += 1
        decision = {"type": kind, "seq": self.seq, "pod": pod.key, "uid": pod.uid, **fields}
        self.decisions.append(decision)
        return decision

    def explain(self, subject):
        """A dry run for a pod object or a known pod's key; None if the pod is blocked."""
        if isinstance(subject, str):
            pod = self.cluster.pods[tuple(subject.split("/"))]
        else:
            pod = self.cluster.new_pod(subject, arrival=math.inf)
            known = self.cluster.pods.get((pod.namespace, pod.name))
            if known and known.uid and known.uid == pod.uid:
                pod.defaults, pod.scheduling = known.defaults, known.scheduling
            self.cluster.fill_in(pod)
        moment, profile = Moment(self.cluster), self.cluster.profile_of(pod)
        if pod.node:  # it is off its node, and is judged as one more pod of its queue would be
            moment.world = moment.world.without([pod])
            pod = replace(pod, bound_order=math.inf, reserved_since=math.inf, marked=False)
        outlook = outlook_of(moment, moment.units.as_if_waiting(pod))
        if pod.node:
            outlook.holds = []
        if not profile or not is_up_to_the_nodes(pod, outlook):
            return None
        if pod not in outlook.unit.pods and moment.shares.passes_guarantee(moment.units.lone(pod)):
            return None
        verdicts = verdicts_on(pod, outlook)
        scored = [
            node for node, reasons in verdicts.items() if reasons in ([], [HELD], [OUT_OF_DOMAIN])
        ]
        return {
            "feasible": {
                node.name: {"total": sum(scores.values()), "scores": scores}
                for node, scores in profile.scores(pod, scored, outlook.world).items()
                if not verdicts[node]
            },
            "infeasible": {node.name: reasons for node, reasons in verdicts.items() if reasons},
        }


def remaining_victims(pod, moment):
    """Its own, and those on its node whose preemptor has gone."""
    of_others = [victim for each, _ in moment.reservations(but=[pod]) for victim in each.victims]
    return [
        each
        for each in moment.units.bound
        if each.marked
        and (each in pod.victims or (each.node == pod.reserved and each not in of_others))
    ]


def is_up_to_the_nodes(pod, outlook):
    """Whether the verdicts of the nodes, each by itself, say why the pod waits."""
    passed = outlook.moment.passed_limits(pod, outlook.crowded(outlook.world))
    is_limited = passed and (pod.node or passed[0].reason == QUEUE_AT_LIMIT)
    return not (is_limited or outlook.is_blocked(pod))


def verdicts_on(pod, outlook):
    def seat_on(node):
        return Seat(pod, node, outlook.cluster.profile_of(pod).given(pod, node, outlook.world))

    return {
        node: outlook.failures(pod, node, outlook.world)
        or ([] if outlook.holds_allow(seat_on(node), [], binding=True) else [HELD])
        or ([] if outlook.layout.allows([node]) else [OUT_OF_DOMAIN])
        for node in outlook.world.nodes
    }
