"""Why each node refuses a pod, and how the others score. Nothing here reads the cached totals."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from moorage.core.columns.rows import Array, Feasible, Values
from moorage.core.model.explanation import Explanation, NodeScores
from moorage.core.placement.beside_holds import HELD
from moorage.core.placement.beside_reservations import hold_test, passes_beside_reservations
from moorage.core.placement.context import PodContext
from moorage.core.plugins.base import Filter


class FitError(NamedTuple):
    """What an `unschedulable` says."""

    reasons: dict[str, int]  # how many nodes give each
    message: str
    deallocate: str = ""


class Diagnosis:
    """Every node's verdict on one pod, as things stand when it is made."""

    def __init__(self, context: PodContext) -> None:
        self._context, self._nodes = context, context.cluster.nodes
        self.feasible = self._nodes.present.array.copy()
        self._refusing: dict[str, Array] = {}  # by reason, the nodes that give it
        self._deallocate = ""
        self._blocker = context.blocker or context.over_limit
        if self._blocker:
            self._refusing[self._blocker] = self.feasible
            self._scored = self.feasible = np.zeros_like(self.feasible)
            return
        if context.reservations.reserved:
            self._filter(partial(passes_beside_reservations, context))
        self._filter(lambda each, _: each.passes(self._nodes.all))
        self._scored = self.feasible  # relative scores range over held nodes too
        # Like a limit, a hold has nothing to say to a pod that is already bound.
        if context.reservations.heeds_holds and not context.pod.node and self.feasible.any():
            self.restrict(HELD, hold_test(context).allowed(self.feasible))

    def restrict(self, reason: str, allowed: Array) -> None:
        """The feasible nodes that are not in that mask give the reason."""
        if (refusing := self.feasible & ~allowed).any():
            self._refusing[reason] = refusing
            self.feasible = self.feasible & allowed

    def fit_error(self) -> FitError:
        reasons = {
            reason: int(np.count_nonzero(mask)) for reason, mask in sorted(self._refusing.items())
        }
        count, blocked = len(self._nodes.by_name), self._blocker
        if not count and not blocked:
            return FitError(reasons, "no nodes available to schedule pods")
        counted = ", ".join(sorted(f"{nodes} {reason}" for reason, nodes in reasons.items()))
        return FitError(
            reasons, f"0/{count} nodes are available: {blocked or counted}.", self._deallocate
        )

    def explanation(self) -> Explanation:
        context, nodes = self._context, self._nodes
        infeasible: dict[str, list[str]] = {
            node.name: [] for node in nodes.at(nodes.present.array & ~self.feasible)
        }
        for reason, mask in self._refusing.items():
            for node in nodes.at(mask):
                infeasible[node.name].append(reason)
        names = [node.name for node in nodes.at(self.feasible)]
        rows = Feasible(self._scored)
        shown = self.feasible[self._scored]
        scored = [*context.size.scores, *context.shape.scores] if names else []
        weighted: dict[str, Array] = {}
        for plugin, weight, score in scored:  # a plugin may have both a `score` and a `size_score`
            points = np.broadcast_to(score.of(rows), len(shown))[shown].astype(int) * weight
            weighted[plugin] = points + weighted.get(plugin, 0)
        columns = {plugin: points.tolist() for plugin, points in weighted.items()}
        feasible = {}
        for index, name in enumerate(names):
            scores = {plugin: column[index] for plugin, column in columns.items()}
            feasible[name] = NodeScores(total=sum(scores.values()), scores=scores)
            if name in context.cluster.suspects.names:
                feasible[name]["suspect"] = True
        return Explanation(feasible=feasible, infeasible=infeasible)

    def _filter(self, passes: Callable[[Filter, Array], Values]) -> None:
        """A node gives only its first failure, as in kube-scheduler."""
        for filters in self._context.stages():
            before_plugin = self.feasible
            for each in filters:
                asked = before_plugin if each.reported_together else self.feasible
                failed = asked & np.logical_not(passes(each, asked))
                if failed.any():
                    self._refusing[each.reason] = failed | self._refusing.get(each.reason, False)
                    self.feasible = self.feasible & ~failed
                    self._deallocate = self._deallocate or each.deallocate
