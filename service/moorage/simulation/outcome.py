"""What a stretch of scheduling came to, in figures that two configurations can be compared by."""

from array import array
from collections import Counter
from collections.abc import Mapping
from datetime import datetime

import msgspec
import numpy as np

from moorage.core.engine import Engine
from moorage.core.views import Usage, pod_view, pod_views, usage_of
from moorage.wire.decisions import Bind, Decision, Preempt
from moorage.wire.fields import stated


class Waited(msgspec.Struct):
    """Seconds from joining the queue to the bind, of the pods that were placed."""

    mean: float
    p95: float
    longest: float


class Outcome(msgspec.Struct, rename="camel"):
    """Means are over time, and None if no time passed. Utilisation is of the nodes in use."""

    placed: int
    waiting: int
    evicted: int
    nodes: int
    nodes_in_use: int
    peak_nodes_in_use: int
    mean_nodes_in_use: float | None
    utilisation: dict[str, float]
    mean_utilisation: dict[str, float] | None
    waited: Waited | None


class Scorekeeper:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._began = stated(engine.time)
        # Pods go by their arrival. A sync says binds again, even those from before the start.
        self._placed = {pod.arrival for pod in pod_views(engine) if pod.node}
        self._evicted: set[int] = set()
        self._waits_s = array("d")
        self._peak = 0
        self._seconds = self._node_seconds = 0.0
        self._requested: Counter[str] = Counter()  # these two in amounts times seconds
        self._offered: Counter[str] = Counter()

    def pass_time(self, until: datetime) -> None:
        """Call it before the engine advances."""
        if until <= self._engine.time:
            return
        usage = self._sample_usage()
        if not self._began:
            self._began = until
            return
        seconds = (until - self._engine.time).total_seconds()
        self._seconds += seconds
        self._node_seconds += seconds * usage.nodes_in_use
        self._requested.update({name: seconds * n for name, n in usage.requested.items()})
        self._offered.update({name: seconds * n for name, n in usage.allocatable_in_use.items()})

    def note(self, decisions: list[Decision]) -> dict[int, str]:
        """Count decisions that were just applied. Returns the newly placed: node by arrival."""
        engine, placed = self._engine, {}
        for decision in decisions:
            if isinstance(decision, Preempt):
                victims = (pod_view(engine, each.pod) for each in decision.victims)
                self._evicted.update(each.arrival for each in victims if each)
            elif isinstance(decision, Bind):
                pod = pod_view(engine, decision.pod)
                if pod and pod.arrival not in self._placed:
                    self._placed.add(pod.arrival)
                    placed[pod.arrival] = decision.node
                    since = pod.queued or self._began or engine.time
                    self._waits_s.append((engine.time - since).total_seconds())
        return placed

    def outcome(self) -> Outcome:
        usage, timed, waits = self._sample_usage(), self._seconds > 0, np.array(self._waits_s)
        waited = None
        if timed and len(waits):
            p95 = np.percentile(waits, 95, method="inverted_cdf")
            waited = Waited(mean=float(waits.mean()), p95=float(p95), longest=float(waits.max()))
        return Outcome(
            placed=len(waits),
            waiting=usage.waiting,
            evicted=len(self._evicted),
            nodes=usage.nodes,
            nodes_in_use=usage.nodes_in_use,
            peak_nodes_in_use=self._peak,
            mean_nodes_in_use=self._node_seconds / self._seconds if timed else None,
            utilisation=_shares(usage.requested, usage.allocatable_in_use),
            mean_utilisation=_shares(self._requested, self._offered) if timed else None,
            waited=waited,
        )

    def _sample_usage(self) -> Usage:
        usage = usage_of(self._engine)
        self._peak = max(self._peak, usage.nodes_in_use)
        return usage


def _shares(requested: Mapping[str, float], offered: Mapping[str, float]) -> dict[str, float]:
    return {name: requested[name] / amount for name, amount in offered.items() if amount}
