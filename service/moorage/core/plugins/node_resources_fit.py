"""Refuses nodes without room for a pod's requests, and scores how full it would leave them."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np

from moorage.core.demand import PODS, Amounts
from moorage.core.nodes import Resource
from moorage.core.plugins.base import Check, Plugin, Reach, Score
from moorage.core.rows import Column, Rows, Values
from moorage.core.template import Template
from moorage.wire.plugin_args import ResourceWeight, ShapePoint

_ALWAYS_SCORED = ("cpu", "memory", "ephemeral-storage")
Parts = list[tuple[Resource, float, int]]  # with what the pod would add, and the weight


def scored_among(resources: tuple[ResourceWeight, ...], amounts: Amounts) -> list[ResourceWeight]:
    """Any other resource counts only for a pod that asks for it."""
    return [
        each
        for each in resources
        if each.name in _ALWAYS_SCORED or (each.name in amounts and each.name != PODS)
    ]


class NodeResourcesFit(Plugin):
    def size_checks(self, template: Template) -> Iterable[Check]:
        return [
            self._room_for(name, amount)
            for name, amount in template.demand.requests.items()
            if "/" not in name or not self._ignores(name)
        ]

    def size_score(self, template: Template) -> Score:
        strategy, amounts = self.profile.fit.scoring_strategy, template.demand.scored
        scored = scored_among(strategy.resources, amounts)
        parts = [
            (self.nodes.resource(each.name), float(amounts.get(each.name, 0)), each.weight or 1)
            for each in scored
        ]
        if strategy.type == "RequestedToCapacityRatio":
            return Score(_by_curve(parts, self._curve))
        # A resource that a node lacks scores 0 there, and its weight is left out of the mean.
        weights = self.nodes.memo((self.name, *scored), lambda: self._weights_present(parts))
        share = _percent_left if strategy.type == "LeastAllocated" else _percent_taken

        def mean(rows: Rows) -> Values:
            total = 0.0
            for resource, wanted, weight in parts:
                score = share(rows, resource, wanted)
                total += score if weight == 1 else score * weight
            total /= rows.read(weights)
            return rows.floor(total)

        return Score(mean)

    def _room_for(self, name: str, amount: int) -> Check:
        free = self.nodes.resource(name).free
        reason = "Too many pods" if name == PODS else f"Insufficient {name}"
        return Check(
            reason,
            Reach.ROOM,
            lambda rows: rows.read(free) >= amount,
            need=(name, amount),
            jointly=True,
        )

    def _ignores(self, name: str) -> bool:
        arguments, group = self.profile.fit, name.partition("/")[0]
        listed = name in arguments.ignored_resources or group in arguments.ignored_resource_groups
        return listed and not group.endswith("kubernetes.io")

    def _weights_present(self, parts: Parts) -> Column:
        total = np.zeros(self.nodes.size)
        for resource, _, weight in parts:
            total += weight * (resource.capacity.array > 0)
        return Column(np.maximum(total, 1))

    @cached_property
    def _curve(self) -> Column:
        points = self.profile.fit.scoring_strategy.requested_to_capacity_ratio.shape
        return Column(np.array([_on_curve(points, percent) for percent in range(101)], float))


def _percent_left(rows: Rows, resource: Resource, wanted: float) -> Values:
    left = rows.maximum(rows.read(resource.spare) - wanted, 0.0)
    left *= 100.0
    left /= rows.read(resource.divisor)
    return rows.floor(left)


def _percent_taken(rows: Rows, resource: Resource, wanted: float) -> Values:
    taken = rows.read(resource.capacity) - rows.maximum(rows.read(resource.spare) - wanted, 0.0)
    taken *= 100.0
    taken /= rows.read(resource.divisor)
    return rows.floor(taken)


def _by_curve(parts: Parts, curve: Column) -> Callable[[Rows], Values]:
    def rounded_mean(rows: Rows) -> Values:
        total = weights = 0.0
        for resource, wanted, weight in parts:
            score = rows.look_up(curve, _percent_taken(rows, resource, wanted))
            counted = ((score > 0) & (rows.read(resource.capacity) > 0)) * weight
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
