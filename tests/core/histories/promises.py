"""The promises that hold in every history, checked at each decision, and a tally of what it met."""

import math
from collections import Counter

from tests.core.plain import PlainScheduler, Unreadable
from tests.core.plain.queue import Queue
from tests.core.plain.reading import dig
from tests.core.plain.records import NON_PREEMPTIBLE
from tests.core.plain.resources import is_ignored, used
from tests.core.plain.volumes import named_volume

MOST_DECISIONS = 1000


class AuditedScheduler(PlainScheduler):
    """The real scheduler's decisions must equal these, so what holds here holds for it too."""

    def __init__(self):
        super().__init__()
        self.tally = Counter()
        self.repeating = False
        self.started = []

    def apply(self, event):
        try:
            super().apply(event)
        except Unreadable as error:
            self.tally[str(error)] += 1
            raise

    def schedule(self):
        self.started = []
        decisions = super().schedule()
        queue = Queue(self.cluster)
        for pod in self.started:
            assert not queue.shortfall(pod), f"{pod.key} was bound in a gang below its minimum"
        return decisions

    def _take(self, turn):
        taken = super()._take(turn)
        self.tally.update(turn.met)
        return taken

    def _repeat(self):
        self.repeating = True
        super()._repeat()
        self.repeating = False

    def _emit(self, kind, pod, **fields):
        assert len(self.decisions) < MOST_DECISIONS, "scheduling does not end"
        queue = Queue(self.cluster)
        if self.repeating:
            self.tally[f"repeated {kind}"] += 1
        else:
            getattr(self, f"_audit_{kind}")(pod, queue, **fields)
            self.tally[f"gang {kind}" if queue.shortfall(pod) else kind] += 1
        return super()._emit(kind, pod, **fields)

    def _audit_bind(self, pod, queue, node, volumes):
        self.started.append(pod)
        profile, home = self.cluster.profile_of(pod), queue.world.node(node)
        pods = [pod, *queue.world.pods_on(home)]
        if "NodeResourcesFit" in profile.filters:
            assert len(pods) <= home.allocatable.get("pods", math.inf)
            for name, amount in pod.requests.items():
                if amount and not is_ignored(name, profile.args["NodeResourcesFit"]):
                    assert used(name, pods) <= home.allocatable[name], f"{node} is overfilled"
        claims = self.cluster.objects["PersistentVolumeClaim"].values()
        booked = [named_volume(claim, queue.world) for claim in claims]
        assert not any(volume and volume in booked for volume in volumes.values())
        self.tally["bind to a free volume"] += any(volumes.values())
        self.tally["bind that provisions"] += "" in volumes.values()
        self.tally["bind on the reserved node"] += pod.reserved == node
        self.tally["bind beside a resized pod"] += any(each.resize[0] for each in pods)
        self.tally["bind with additions"] += bool(pod.defaults and pod.scheduling)
        assert ((pod.namespace, pod.name), pod.uid) not in self.cluster.past.ended
        if suspects := self.cluster.suspects():
            self.tally["bind on a suspect node" if node in suspects else "bind elsewhere"] += 1

    def _audit_preempt(self, pod, queue, node, victims):
        critical = dig(self.cluster.config, "preemption", "criticalPriority", default=2 * 10**9)
        for named in victims:
            victim = self.cluster.pods[tuple(named["pod"].split("/"))]
            assert victim.node == node
            assert not victim.marked, f"{victim.key} is named twice"
            assert victim.priority < pod.priority
            assert victim.policy not in NON_PREEMPTIBLE or pod.priority >= critical
            self.tally["critical override"] += victim.policy in NON_PREEMPTIBLE
        assert not self.cluster.past.evicts_no_more(pod)
        self.tally["preempt beside a suspect node"] += bool(self.cluster.suspects() - {node})
        self.tally["preempt without victims"] += not victims
        self.tally["preempt of several"] += len(victims) > 1
        self.tally["reservation replaced"] += bool(pod.reserved)

    def _audit_unschedulable(self, pod, queue, reasons):
        self.tally["reservation given up"] += bool(pod.reserved)
        self.tally["gang reservation given up"] += bool(pod.reserved and queue.shortfall(pod))
        if self.cluster.past.evicts_no_more(pod):
            self.tally["gang evicts no more" if pod.gang else "pod evicts no more"] += 1
        self.tally.update(reason.split('"')[0] for reason in reasons or ())
