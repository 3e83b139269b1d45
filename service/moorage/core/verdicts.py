"""Why each node refuses a pod, and how the others score. Nothing here reads the cached totals."""

from typing import TypedDict

import numpy as np

from moorage.core.applicant import Applicant
from moorage.core.occupancy import Trial
from moorage.core.outlook import Outlook
from moorage.core.rows import Array, Feasible


class NodeScores(TypedDict):
    total: int
    scores: dict[str, int]


class Explanation(TypedDict):
    feasible: dict[str, NodeScores]
    infeasible: dict[str, list[str]]


class Verdicts:
    def __init__(self, applicant: Applicant, outlook: Outlook, refusal: str = "") -> None:
        self._applicant = applicant
        cluster = applicant.cluster
        self.feasible = cluster.nodes.present.array.copy()
        self.refusing: dict[str, Array] = {}  # by reason, the nodes that give it
        self.refusal = refusal or applicant.refusal
        if self.refusal:
            self.refusing[self.refusal], self.feasible = self.feasible, np.zeros_like(self.feasible)
            return
        if reserved := list(filter(outlook.sees, cluster.reserved.values())):
            with Trial(cluster.occupancy) as trial:
                outlook.take_up(trial, reserved)
                self._judge()
        self._judge()

    def reasons(self) -> dict[str, int]:
        return {
            reason: int(np.count_nonzero(mask)) for reason, mask in sorted(self.refusing.items())
        }

    def summary(self) -> str:
        count = len(self._applicant.cluster.nodes.hosts)
        if not count and not self.refusal:
            return "no nodes available to schedule pods"
        counted = sorted(f"{nodes} {reason}" for reason, nodes in self.reasons().items())
        return f"0/{count} nodes are available: {self.refusal or ', '.join(counted)}."

    def explanation(self) -> Explanation:
        applicant, nodes = self._applicant, self._applicant.cluster.nodes
        infeasible: dict[str, list[str]] = {
            host.name: [] for host in nodes.hosts_at(nodes.present.array > self.feasible)
        }
        for reason, mask in self.refusing.items():
            for host in nodes.hosts_at(mask):
                infeasible[host.name].append(reason)
        names = [host.name for host in nodes.hosts_at(self.feasible)]
        rows = Feasible(self.feasible)
        scored = applicant.size.scores + applicant.plan.scores if names else []
        columns = {
            plugin: (np.broadcast_to(score.of(rows), len(names)).astype(int) * weight).tolist()
            for plugin, weight, score in scored
        }
        feasible = {}
        for index, name in enumerate(names):
            scores = {plugin: column[index] for plugin, column in columns.items()}
            feasible[name] = NodeScores(total=sum(scores.values()), scores=scores)
        return Explanation(feasible=feasible, infeasible=infeasible)

    def _judge(self) -> None:
        """A node gives its first failure only."""
        rows = self._applicant.cluster.nodes.all
        for checks in self._applicant.stages():
            reaching_plugin = self.feasible
            for check in checks:
                failed = (reaching_plugin if check.jointly else self.feasible) > check.passes(rows)
                if failed.any():
                    self.refusing[check.reason] = failed | self.refusing.get(check.reason, False)
                    self.feasible = self.feasible > failed
