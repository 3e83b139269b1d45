"""Equivalence classes, and the cache of what the nodes say to each.

A class is a shape and a size. It keeps one number for each node: 0 if a check that looks no
further than the node refuses it, else 1 plus the scores that depend on that node alone. Reading
the numbers first recomputes the rows that the journal shows to have changed. Checks and scores
that look further are laid over them by `placement`.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

import numpy as np

from moorage.core.changes import Topic
from moorage.core.cluster import Cluster
from moorage.core.nodes import NodeTable
from moorage.core.plugins import PLUGINS
from moorage.core.plugins.base import Check, Plugin, Reach, Refused, Score
from moorage.core.pod import Pod
from moorage.core.rows import Array, Column, Rows, SomeRows, Values
from moorage.core.selections import UNREAD_ROLES, Selection
from moorage.core.shape import Owner, Shape, owner_of
from moorage.core.template import Template
from moorage.wire.config import FILTERS, Profile

Stage = tuple[int, list[Check]]  # one plugin's checks, and its place in the profile's order
Weighted = tuple[str, int, Score]


class Pipeline:
    """A profile's plugins."""

    def __init__(self, cluster: Cluster, profile: Profile) -> None:
        self.profile = profile
        self.plugins = {kind.name: kind(cluster, profile) for kind in PLUGINS}
        # In the fixed order of pre-filters, which decides whose refusal is the one given.
        active = [name for name in FILTERS if name in (*profile.pre_filters, *profile.filters)]
        self._checking = {
            hook: [(getattr(self.plugins[n], hook), n) for n in active if self._has(n, hook)]
            for hook in ("checks", "size_checks", "own_checks")
        }
        self._scoring = {
            hook: [
                (getattr(self.plugins[name], hook), name, weight)
                for name, weight in profile.weights.items()
                if self._has(name, hook)
            ]
            for hook in ("score", "size_score")
        }
        self.filters_pins = "NodeAffinity" in active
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

    def _has(self, name: str, hook: str) -> bool:
        return getattr(type(self.plugins[name]), hook) is not getattr(Plugin, hook)


def reaching(reach: Reach, stages: Iterable[Stage]) -> list[Check]:
    return [check for _, checks in stages for check in checks if check.reach is reach]


class ShapePlan:
    """What the plugins make of a shape, while the nodes' descriptions stay as they are."""

    def __init__(self, nodes: NodeTable, pipeline: Pipeline, shape: Shape) -> None:
        self.version = nodes.version
        self._nodes = nodes
        self.refusal: Refused | None = None
        try:
            self.stages = pipeline.stages("checks", shape)
        except Refused as refusal:
            self.refusal, self.stages = refusal.with_traceback(None), []
        self.row_checks = reaching(Reach.ROW, self.stages)
        self.domain_checks = reaching(Reach.DOMAIN, self.stages)
        self.watches: frozenset[Topic] = frozenset(
            topic for check in self.domain_checks for topic in check.watches
        )
        self.scores = pipeline.scores("score", shape)
        self.row_scores = [
            each for each in self.scores if not (each[2].relative or each[2].constant)
        ]
        self.relative_scores = [(w, score.of) for _, w, score in self.scores if score.relative]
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


class Family:
    """The classes of one shape, which share its plan."""

    def __init__(self, nodes: NodeTable, pipeline: Pipeline, shape: Shape) -> None:
        self.nodes, self.pipeline, self.shape = nodes, pipeline, shape
        self.reads_pin = shape.reads_pin
        self._plan: ShapePlan | None = None

    def plan(self) -> ShapePlan:
        if self._plan is None or self._plan.version != self.nodes.version:
            self._plan = ShapePlan(self.nodes, self.pipeline, self.shape)
        return self._plan

    def forget(self) -> None:
        self._plan = None


class PodClass:
    """Call `prepare` before reading anything else."""

    __slots__ = (
        *("_checks", "_position", "_scores", "_stamp", "_totals", "_version", "cache", "family"),
        *("memos", "needs", "plan", "size_scores", "size_stages", "template", "used"),
    )
    # Up to this many changed rows are quicker one at a time, and beyond this share, all at once.
    FEW_ROWS = 6
    MANY_ROWS_SHARE = 0.4

    def __init__(self, cache: "ClassCache", family: Family, template: Template) -> None:
        self.cache, self.family, self.template = cache, family, template
        self.used = False
        self.forget()

    def forget(self) -> None:
        self._version = -1
        self._stamp: Hashable = None
        self._totals: Column | None = None
        self._position = -1
        self._checks: list[Callable[[Rows], Values]] = []
        self._scores: list[tuple[int, Callable[[Rows], Values]]] = []
        self.memos: dict[Hashable, object] = {}  # what preemption keeps for each node

    def prepare(self) -> None:
        family = self.family
        if self._version == family.nodes.version:
            return
        self._version = family.nodes.version
        self.plan = plan = family.plan()
        self.size_stages = family.pipeline.stages("size_checks", self.template)
        self.size_scores = family.pipeline.scores("size_score", self.template)
        room = reaching(Reach.ROOM, self.size_stages)
        self.needs = [check.need for check in room]
        self._checks = [check.passes for check in room + plan.row_checks]
        self._scores = [
            (weight, score.of) for _, weight, score in self.size_scores + plan.row_scores
        ]
        if self._stamp != plan.stamp:
            self._stamp, self._totals = plan.stamp, None
            self.memos.clear()

    def totals(self) -> Array:
        """Up to date, and not to be written to."""
        cache, nodes = self.cache, self.family.nodes
        totals = self._totals
        changed = nodes.journal.since(self._position) if totals else None
        self._position = nodes.journal.position
        if totals is None or changed is None or len(changed) > self.MANY_ROWS_SHARE * nodes.size:
            cache.computed += 1
            fresh: Array = self._judge(nodes.all)
            # Most classes that are used once are never used again.
            if self.used and cache.reuse:
                nodes.derived_bytes += 0 if totals else fresh.nbytes
                self._totals = Column(fresh)
            self.used = True
            return fresh
        cache.reused += 1
        if len(changed) > self.FEW_ROWS:
            rows = np.asarray(changed)
            totals.array[rows] = self._judge(SomeRows(nodes.size, rows))
        else:
            for row in changed:
                host = nodes.by_row[row]
                totals.cells[row] = self._judge(host) if host else 0
        return totals.array

    def _judge(self, rows: Rows) -> Values:
        feasible = rows.read(self.plan.eligible)
        for passes in self._checks:
            feasible = feasible & passes(rows)
        if feasible is False:
            return 0
        total = 1.0
        for weight, score in self._scores:
            total += score(rows) if weight == 1 else score(rows) * weight
        total *= feasible
        return total


class ClassCache:
    LIMIT_BYTES = 96 * 2**20

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._pipelines: dict[str, Pipeline] = {}
        self._families: dict[Hashable, Family] = {}
        self._classes: dict[Hashable, PodClass] = {}
        self.reuse = True  # switched off only to measure what the cache gains
        self.reused = self.computed = 0

    def __len__(self) -> int:
        return len(self._classes) + len(self._families)

    def class_of(self, pod: Pod, selections: tuple[Selection, ...]) -> PodClass:
        """`selections` are those that the pod is in. Never call this within a trial."""
        owner = owner_of(self._cluster, pod) if pod.controller else None
        key = (pod.template, selections, owner, "")
        found = self._classes.get(key) or self._create(*key)
        if pod.pin and found.family.reads_pin:
            key = (pod.template, selections, owner, pod.pin)
            return self._classes.get(key) or self._create(*key)
        return found

    def forget(self) -> None:
        """Drop every cached result; the classes themselves stay."""
        for each in (*self._classes.values(), *self._families.values()):
            each.forget()

    def reset(self) -> None:
        self._pipelines, self._families, self._classes = {}, {}, {}

    def keep_only(self, used: set[PodClass]) -> list[Shape]:
        families = {each.family for each in used}
        self._classes = {key: each for key, each in self._classes.items() if each in used}
        self._families = {key: each for key, each in self._families.items() if each in families}
        return [family.shape for family in families]

    def _create(
        self, template: Template, selections: tuple[Selection, ...], owner: Owner | None, pin: str
    ) -> PodClass:
        rules = template.rules
        own = [each.selection for each in rules.spreads]
        read = tuple([s for s in selections if s.query.role not in UNREAD_ROLES or s in own])
        family = self._families.get((rules, read, owner, pin))
        if family is None:
            pipeline = self._pipeline(rules.scheduler_name)
            shape = Shape(self._cluster, pipeline.profile, rules, read, owner, pin)
            family = Family(self._cluster.nodes, pipeline, shape)
            self._families[rules, read, owner, pin] = family
        # Pods that differ only in selections that no plugin reads are of one class.
        found = self._classes.get((template, read, owner, pin)) or PodClass(self, family, template)
        self._classes[template, read, owner, pin] = found
        self._classes[template, selections, owner, pin] = found
        return found

    def _pipeline(self, scheduler_name: str) -> Pipeline:
        profile = self._cluster.profile_for(scheduler_name) or self._cluster.config.fallback
        name = profile.scheduler_name if self._cluster.profile_for(scheduler_name) else ""
        if name not in self._pipelines:
            self._pipelines[name] = Pipeline(self._cluster, profile)
        return self._pipelines[name]
