"""A profile's plugins, and what they make of a shape and of a size.

A plan holds while the nodes' descriptions stay as they are.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from moorage.core.changes import Topic
from moorage.core.cluster import Cluster
from moorage.core.contenders import Contenders
from moorage.core.nodes import Host, NodeTable
from moorage.core.plugins import PLUGINS
from moorage.core.plugins.base import Check, Plugin, Reach, Refused, RelativeScore, Score
from moorage.core.pod import Pod
from moorage.core.rows import Column, Rows, Values
from moorage.core.shape import Shape
from moorage.core.template import Template
from moorage.wire.config import FILTERS, Profile

Stage = tuple[int, list[Check]]  # one plugin's checks, and its place in the profile's order
Weighted = tuple[str, int, Any]  # a plugin's name, its weight and its score of either kind


class Pipeline:
    def __init__(self, cluster: Cluster, profile: Profile) -> None:
        self.profile = profile
        self.plugins = {kind.name: kind(cluster, profile) for kind in PLUGINS}
        # In the fixed order of pre-filters, which decides whose refusal is the one given.
        active = [name for name in FILTERS if name in (*profile.pre_filters, *profile.filters)]
        self._checking = {
            hook: [(ask, name) for name in active if (ask := self._overridden(name, hook))]
            for hook in ("checks", "size_checks", "own_checks")
        }
        self._scoring = {
            hook: [
                (ask, name, weight)
                for name, weight in profile.weights.items()
                if (ask := self._overridden(name, hook))
            ]
            for hook in ("score", "size_score")
        }
        self.filters_pins = "NodeAffinity" in active
        self.total_type = np.min_scalar_type(1 + 100 * sum(profile.weights.values()))
        self._places = {name: place for place, name in enumerate(profile.filters)}

    def stages(self, hook: str, subject: Shape | Template | Pod) -> list[Stage]:
        stages = []
        for ask, name in self._checking[hook]:
            checks = list(ask(subject))
            if name not in self._places:
                checks = [check for check in checks if check.early]
            if checks:
                stages.append((self._places.get(name, -1), checks))
        return stages

    def scores(self, hook: str, subject: Shape | Template) -> list[Weighted]:
        return [
            (name, weight, score)
            for ask, name, weight in self._scoring[hook]
            if (score := ask(subject))
        ]

    def _overridden(self, name: str, hook: str) -> Callable[[Any], Any] | None:
        plugin = self.plugins[name]
        return (
            None if getattr(type(plugin), hook) is getattr(Plugin, hook) else getattr(plugin, hook)
        )


def reaching(reach: Reach, stages: Iterable[Stage]) -> list[Check]:
    return [check for _, checks in stages for check in checks if check.reach is reach]


def passing(checks: list[Check], rows: Rows) -> Values:
    passed: Values = True
    for check in checks:
        # NumPy is several times slower with a bool for one operand than with an array.
        verdict = check.passes(rows)
        if verdict is False:
            return False
        if verdict is not True:
            passed = verdict if passed is True else passed & verdict
    return passed


def adding(scores: list[Weighted], rows: Rows, total: Values) -> Values:
    for _, weight, score in scores:
        total += score.of(rows) if weight == 1 else score.of(rows) * weight
    return total


class ShapePlan:
    def __init__(self, nodes: NodeTable, pipeline: Pipeline, shape: Shape) -> None:
        self.version = nodes.version
        self._nodes, self._total_type = nodes, pipeline.total_type
        self.refusal = ""
        try:
            self.stages = pipeline.stages("checks", shape)
        except Refused as refusal:
            self.refusal, self.stages = refusal.reason, []
        self.row_checks = reaching(Reach.ROW, self.stages)
        self.domain_checks = reaching(Reach.DOMAIN, self.stages)
        self.watches: frozenset[Topic] = frozenset(
            topic for check in self.domain_checks for topic in check.watches
        )
        self.scores = scores = pipeline.scores("score", shape)
        self.row_scores = [s for s in scores if isinstance(s[2], Score) and not s[2].constant]
        self.relative_scores = [each for each in scores if isinstance(each[2], RelativeScore)]
        # While this stays the same, so does the meaning of a row that has not changed.
        self.stamp = (nodes.layout, len(self.row_checks), *(s.stamp for _, _, s in self.row_scores))

    @cached_property
    def eligible(self) -> Column:
        """The nodes whose descriptions allow the shape."""
        eligible = self._nodes.present
        for check in reaching(Reach.NODE, self.stages):
            eligible = Column(eligible.array & check.passes(self._nodes.all))
            self._nodes.derived_bytes += self._nodes.size
        return eligible

    @cached_property
    def contenders(self) -> Contenders:
        reads = {each for _, _, score in self.relative_scores for each in score.reads}
        return Contenders(self._nodes, reads, self._total_type)


class SizePlan:
    __slots__ = ("_by_totals", "checks", "needs", "scores", "stages")
    REMEMBERED = 16

    def __init__(self, pipeline: Pipeline, template: Template) -> None:
        self.stages = pipeline.stages("size_checks", template)
        self.checks = [check for _, checks in self.stages for check in checks]
        self.needs = [check.need for check in self.checks]
        self.scores = pipeline.scores("size_score", template)
        self._by_totals: dict[object, tuple[bool, int]] = {}

    def judge(self, rows: Rows) -> tuple[Values, Values]:
        """Whether there is room, and 1 plus the scores."""
        return passing(self.checks, rows), adding(self.scores, rows, 1.0)

    def judge_host(self, host: Host) -> tuple[bool, int]:
        """Nodes of one size with the same load fare alike, and a rollout meets them in a row."""
        key = tuple(host.totals.items())
        verdict = self._by_totals.get(key)
        if verdict is None:
            if len(self._by_totals) == self.REMEMBERED:
                self._by_totals.clear()
            verdict = self._by_totals[key] = self.judge(host)
        return verdict
