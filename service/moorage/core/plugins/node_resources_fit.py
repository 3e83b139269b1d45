"""Refuses nodes without room for a pod's requests, and scores how full it would leave them."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np

from moorage.core.columns.rows import Column, Rows, Values
from moorage.core.model.requests import PODS, Amounts
from moorage.core.nodes.resource import Resource
from moorage.core.plugins.base import Need, Plugin, Score
from moorage.core.pods.template import Template
from moorage.wire.plugin_args import ResourceWeight, ShapePoint

_ALWAYS_SCORED = ("cpu", "memory", "ephemeral-storage")
Parts = list[tuple[Resource, float, int]]  # with 100 times what the pod adds, and the weight


def scored_among(resources: tuple[ResourceWeight, ...], amounts: Amounts) -> list[ResourceWeight]:
    """Any other resource counts only for a pod that asks for it."""
    return [
        each
        for each in resources
        if each.name in _ALWAYS_SCORED or (each.name in amounts and each.name != PODS)
    ]


class NodeResourcesFit(Plugin):
    def needs(self, template: Template) -> Iterable[Need]:
        return [
            Need(name, amount, "Too many pods" if name == PODS else f"Insufficient {name}")
            for name, amount in template.requests.amounts.items()
            if name not in self.nodes.kinds.pooled and ("/" not in name or not self._ignores(name))
        ]

    def size_score(self, template: Template) -> Score:
        amounts = template.requests.scored
        scored, weights = self.nodes.memo.get((self, *amounts), lambda: self._scored(amounts))
        parts = [(resource, amounts.get(name, 0) * 100.0, w) for name, resource, w in scored]
        strategy = self.profile.fit.scoring_strategy.type
        if strategy == "RequestedToCapacityRatio":
            return Score(_by_curve(parts, self._curve), resources_only=True, recordable=True)
        share = _percent_left if strategy == "LeastAllocated" else _percent_taken

        def mean(rows: Rows) -> Values:
            total = None
            for resource, wanted, weight in parts:
                score = share(rows, resource, wanted)
                if weight != 1:
                    score *= weight
                if total is not None:
                    score += total
                total = score
            if total is None:
                return 0.0
            return rows.floor(
                total / (rows.read(weights) if isinstance(weights, Column) else weights)
            )

        return Score(mean, resources_only=True, recordable=True)

    def _ignores(self, name: str) -> bool:
        arguments, group = self.profile.fit, name.partition("/")[0]
        listed = name in arguments.ignored_resources or group in arguments.ignored_resource_groups
        return listed and not group.endswith("kubernetes.io")

    def _scored(self, amounts: Amounts) -> tuple[list[tuple[str, Resource, int]], Column | float]:
        """The resources that count, with their weights, and their sum on each node or on all."""
        scored = [
            (each.name, self.nodes.resource(each.name), each.weight or 1)
            for each in scored_among(self.profile.fit.scoring_strategy.resources, amounts)
        ]
        # A resource that a node lacks scores 0 there, and its weight is left out of the mean.
        total = np.zeros(self.nodes.size)
        for _, resource, weight in scored:
            total += weight * (resource.capacity.array > 0)
        most = float(sum(weight for _, _, weight in scored))
        everywhere = (total[self.nodes.present.array] == most).all()
        return scored, most if everywhere else Column(np.maximum(total, 1))

    @cached_property
    def _curve(self) -> Column:
        points = self.profile.fit.scoring_strategy.requested_to_capacity_ratio.shape
        return Column(np.array([_on_curve(points, percent) for percent in range(101)], float))


def _percent_left(rows: Rows, resource: Resource, wanted_x100: float) -> Values:
    left = rows.maximum(rows.read(resource.spare_x100) - wanted_x100, rows.zero)
    left /= rows.read(resource.divisor)
    return rows.floor(left)


def _percent_taken(rows: Rows, resource: Resource, wanted_x100: float) -> Values:
    taken = rows.read(resource.capacity) * 100.0
    taken -= rows.maximum(rows.read(resource.spare_x100) - wanted_x100, rows.zero)
    taken /= rows.read(resource.divisor)
    return rows.floor(taken)


def _by_curve(parts: Parts, curve: Column) -> Callable[[Rows], Values]:
    def rounded_mean(rows: Rows) -> Values:
        total = weights = 0.0
        for resource, wanted, weight in parts:
            score = rows.look_up(curve, _percent_taken(rows, resource, wanted))
            counted = ((score > 0) & (rows.read(resource.capacity) > 0)) * float(weight)
            total += score * counted
            weights += counted
        return rows.floor(total / rows.maximum(weights, 1.0) + 0.5)

    return rounded_mean


def _on_curve(points: tuple[ShapePoint, ...], percent: int) -> int:
    """Points score from 0 to 10; between two of them, the step is cut toward the earlier one."""
    if percent <= points[0].utilization:
        return 10 * points[0].score
    for left, right in pairwise(points):
        if percent <= right.utilization:
            rise = 10 * (right.score - left.score) * (percent - left.utilization)
            return 10 * left.score + int(rise / (right.utilization - left.utilization))
    return 10 * points[-1].score
