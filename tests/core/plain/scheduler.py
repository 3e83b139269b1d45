"""The scheduling loop, step for step as it is defined."""

import math
from collections import Counter

from .cluster import Cluster
from .preemption import by_importance
from .queue import Queue
from .turns import Turn

EVICTS_NO_MORE = "failed to start after 3 preemptions, and takes only free room"


class PlainScheduler:
    """Like `moorage.Scheduler`, with dicts for decisions.

    `reasons` is None where the wording is Moorage's own: for gangs and for blocked pods.
    """

    def __init__(self, config=None):
        self.cluster = Cluster(config)
        self.seq = 0
        self.decisions = []

    def apply(self, event):
        self.cluster.apply(event)

    def schedule(self):
        self.decisions = []
        if self.cluster.sync:
            return []
        self._repeat()
        while self._take_first_turn():
            pass
        for pod in Queue(self.cluster).pods:
            if not pod.reserved and not pod.reported:
                self._report(pod)
        return self.decisions

    def _take_first_turn(self):
        queue = Queue(self.cluster)
        for pod in queue.pods:
            party = queue.party(pod)
            if pod is party[0] and self._take(Turn(queue, party)):
                return True
        return False

    def _take(self, turn):
        binds = turn.binds()
        if not binds and turn.holds_valid_reservations():
            return False
        if binds := binds or turn.binds_found_by_preempting():
            for each in binds:
                decision = self._emit("bind", each.pod, node=each.node.name, volumes=each.volumes)
                self.cluster.bind(each.pod, decision)
            return True
        preemptions = turn.preemptions()
        renewed = [each.pod for each in preemptions]
        for pod in turn.party:
            if pod.reserved and pod not in renewed:
                self._report(pod)
        for each in preemptions:
            self._emit_preempt(each.pod, each.node.name, each.victims)
            self.cluster.reserve(each.pod, each.node.name, each.victims)
        return turn.holder or bool(preemptions)

    def _repeat(self):
        """Tell a client that has just synced what it may have missed."""
        owed = [pod for pod in self.cluster.pods.values() if pod.owed]
        for pod in sorted(owed, key=lambda pod: pod.bound_order):
            pod.owed = False
            if pod.bind:
                pod.bind = self._emit("bind", pod, node=pod.node, volumes=pod.bind["volumes"])
        queue = Queue(self.cluster)
        for pod, node in queue.reservations(party=[]):
            if pod in owed:
                others = [
                    victim for each, _ in queue.reservations([pod]) for victim in each.victims
                ]
                pod.victims = by_importance(
                    each
                    for each in queue.world.pods_on(node)
                    if each.marked and (each in pod.victims or each not in others)
                )
                self._emit_preempt(pod, node.name, pod.victims)

    def _report(self, pod):
        queue, reasons = Queue(self.cluster), None
        holder = bool(pod.reserved)
        if not queue.shortfall(pod) and not queue.is_blocked(pod, [pod], holder):
            world = queue.world
            verdicts = [queue.failures(pod, node, world, [pod], holder) for node in world.nodes]
            reasons = dict(Counter(reason for verdict in verdicts for reason in verdict))
            if self.cluster.past.evicts_no_more(pod) and world.nodes:
                reasons[EVICTS_NO_MORE] = len(world.nodes)
        self._emit("unschedulable", pod, reasons=reasons)
        pod.reserved, pod.reported = None, True

    def _emit_preempt(self, pod, node, victims):
        named = [{"pod": victim.key, "uid": victim.uid} for victim in victims]
        self._emit("preempt", pod, node=node, victims=named)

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
        queue, profile = Queue(self.cluster), self.cluster.profile_of(pod)
        world, party = queue.world.without([pod]), queue.party(pod)
        holder = any(each.reserved for each in party)
        if not profile or queue.is_blocked(pod, party, holder):
            return None
        verdicts = {node: queue.failures(pod, node, world, party, holder) for node in world.nodes}
        table = profile.scores(pod, [node for node in world.nodes if not verdicts[node]], world)
        return {
            "feasible": {
                node.name: {"total": sum(scores.values()), "scores": scores}
                for node, scores in table.items()
            },
            "infeasible": {node.name: reasons for node, reasons in verdicts.items() if reasons},
        }
