"""What the plugins have returned for a shape and for a size, sorted by how each part is used.

Both hold only until a node object or a mix of pods changes, which `version` tells.
"""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from moorage.core.cache.contenders import Contenders
from moorage.core.cache.pipeline import Pipeline, Stage, Weighted, of_scope
from moorage.core.columns.recording import is_parameter
from moorage.core.columns.rows import Column
from moorage.core.model.errors import BrokenPlugin
from moorage.core.nodes.info import Totals
from moorage.core.nodes.table import NodeTable
from moorage.core.plugins.base import Filter, Need, PreFilterFailed, RelativeScore, Scope, Score
from moorage.core.plugins.shape import Shape
from moorage.core.pods.template import Template


class CompiledShape:
    """A shape's filters and scores."""

    def __init__(self, nodes: NodeTable, pipeline: Pipeline, shape: Shape) -> None:
        self.version = nodes.memo.version
        self._nodes, self._total_type = nodes, pipeline.total_type
        self._pipeline, self._shape = pipeline, shape
        self.pre_filter_failure = ""
        try:
            self.stages = pipeline.filters(shape)
        except PreFilterFailed as failure:
            self.pre_filter_failure, self.stages = failure.reason, []
        self.node_filters = of_scope(Scope.NODE_PODS, self.stages)
        self.topology_filters = of_scope(Scope.TOPOLOGY, self.stages)
        self.watches = frozenset(key for each in self.topology_filters for key in each.watches)

        self.scores = pipeline.scores(shape)
        self.node_scores: list[Weighted[Score]] = []
        self.relative_scores: list[Weighted[RelativeScore]] = []
        for name, weight, score in self.scores:
            if isinstance(score, RelativeScore):
                self.relative_scores.append((name, weight, score))
            elif score.costly:
                raise BrokenPlugin(f"{name}.score is `costly`; return that from `size_score`")
            elif not score.constant:
                self.node_scores.append((name, weight, score))
        # While this stays the same, the cached total of a row that has not changed stays right.
        stamps = [
            (name, score.reads_all_nodes and self.version) for name, _, score in self.node_scores
        ]
        self.stamp = (nodes.layout, len(self.node_filters), *stamps, *pipeline.stamps())
        self.recorded: dict[Hashable, Any] = {}  # what `recorded_total` has found for it
        self.total_is_recordable = (
            self._total_type == np.uint16
            and all(each.recordable for each in self.node_filters)
            and all(score.recordable for _, _, score in self.node_scores)
        )

    @cached_property
    def eligible(self) -> Column:
        """The nodes that pass the STATIC filters."""
        nodes = self._nodes
        mask = nodes.present.array.copy()
        for each in of_scope(Scope.STATIC, self.stages):
            mask &= each.passes(nodes.all)
        return nodes.memo.get(mask.tobytes(), lambda: Column(mask))

    @cached_property
    def static_filters(self) -> list[Filter]:
        """With those that refuse none of the nodes that there are now."""
        return self._pipeline.static_filters(self._shape)

    @cached_property
    def contenders(self) -> Contenders:
        return Contenders(self._nodes, self.relative_scores, self._total_type)


class CompiledSize:
    """A template's needs, a filter for each of them, and the scores that read its size."""

    __slots__ = (
        "costly_scores",
        "filters",
        "needs",
        "quick_scores",
        "recent_loads",
        "resources_only",
        "scores",
        "stages",
    )

    def __init__(self, nodes: NodeTable, pipeline: Pipeline, template: Template) -> None:
        self.needs: list[tuple[str, int]] = []  # a resource and an amount for each of `filters`
        self.filters: list[Filter] = []
        self.stages: list[Stage[Filter]] = []
        for place, needs in pipeline.needs(template):
            filters = [_room_for(nodes, need) for need in needs]
            self.stages.append((place, filters))
            self.filters += filters
            self.needs += [(need.resource, need.amount) for need in needs]
        self.scores = pipeline.size_scores(template)
        self.costly_scores = [each for each in self.scores if each[2].costly]
        self.quick_scores = [each for each in self.scores if not each[2].costly]
        self.resources_only = all(score.resources_only for _, _, score in self.quick_scores)
        # Some nodes' totals, each with whether such a node has room, and its score.
        self.recent_loads: list[tuple[dict[str, Totals], tuple[bool, float]]] = []


def _room_for(nodes: NodeTable, need: Need) -> Filter:
    if not is_parameter(need.amount) and need.amount <= 0:
        raise BrokenPlugin(f'need "{need.reason}" is for {need.amount}; leave it out')
    free, amount = nodes.resource(need.resource).free, need.amount
    return Filter(
        need.reason,
        Scope.NODE_PODS,
        lambda rows: rows.read(free) >= amount,
        helped_by=(),
        reported_together=True,
    )
