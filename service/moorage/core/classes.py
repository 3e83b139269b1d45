"""Equivalence classes, and the cache of what the nodes say to each.

A class is a shape and a size. It keeps one number for each node: 0 if a check that looks no
further than the node refuses it, else 1 plus the scores that depend on that node alone. Reading
the numbers first recomputes the rows that the journal shows to have changed. Checks and scores
that look further are laid over them by `placement`.
"""

from collections.abc import Hashable

import numpy as np

from moorage.core.cluster import Cluster
from moorage.core.nodes import Host, NodeTable
from moorage.core.pipeline import Pipeline, ShapePlan, SizePlan, adding, passing
from moorage.core.pod import Pod
from moorage.core.rows import Array, Column, Rows, SomeRows, Values
from moorage.core.selections import UNREAD_ROLES, Selection
from moorage.core.shape import Owner, Shape, owner_of
from moorage.core.template import Template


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
    __slots__ = (
        *("_plans", "_position", "_stamp", "_totals"),
        *("cache", "family", "memos", "template", "used"),
    )
    # Up to this many changed rows are quicker one at a time, and beyond this share, all at once.
    FEW_ROWS = 6
    MANY_ROWS_SHARE = 0.4

    def __init__(self, cache: "ClassCache", family: Family, template: Template) -> None:
        self.cache, self.family, self.template = cache, family, template
        self.used = False
        self.forget()

    def forget(self) -> None:
        self._plans: tuple[ShapePlan, SizePlan] | None = None
        self._stamp: Hashable = None
        self._totals: Column | None = None
        self._position = -1
        self.memos: dict[Hashable, object] = {}  # what preemption keeps for each node

    def plans(self) -> tuple[ShapePlan, SizePlan]:
        family, plans = self.family, self._plans
        if plans is None or plans[0].version != family.nodes.version:
            plans = family.plan(), SizePlan(family.pipeline, self.template)
            if self._stamp != plans[0].stamp:
                self._stamp, self._totals = plans[0].stamp, None
                self.memos.clear()
            # Most classes that are used once are never used again, so they keep nothing.
            self._plans, self.used = plans if self.used else None, True
        return plans

    def totals(self, plan: ShapePlan, size: SizePlan) -> Array:
        """Up to date, and not to be written to."""
        cache, nodes = self.cache, self.family.nodes
        totals, journal = self._totals, nodes.journal
        changed = journal.since(self._position) if totals else None
        self._position = journal.position
        if totals is None or changed is None or len(changed) > self.MANY_ROWS_SHARE * nodes.size:
            cache.computed += 1
            fresh: Array = _judge(plan, size, nodes.all)
            if self._plans and cache.reuse:
                fresh = fresh.astype(self.family.pipeline.total_type)
                nodes.derived_bytes += 0 if totals else fresh.nbytes
                self._totals = Column(fresh)
            return fresh
        cache.reused += 1
        if len(changed) > self.FEW_ROWS:
            rows = np.asarray(changed)
            fresh = _judge(plan, size, SomeRows(nodes.size, rows))
            totals.array[rows] = fresh.astype(totals.array.dtype)
        else:
            for row in changed:
                host = nodes.by_row[row]
                totals.cells[row] = int(_judge(plan, size, host)) if host else 0
        return totals.array


def _judge(plan: ShapePlan, size: SizePlan, rows: Rows) -> Values:
    feasible, total = size.judge_host(rows) if type(rows) is Host else size.judge(rows)
    feasible &= rows.read(plan.eligible)
    if plan.row_checks and (passed := passing(plan.row_checks, rows)) is not True:
        feasible &= passed
    if plan.row_scores:
        total = adding(plan.row_scores, rows, total)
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
        self._cluster.judged = pod
        owner = owner_of(self._cluster, pod) if pod.controller else None
        key = (pod.template, selections, owner, "")
        found = self._classes.get(key) or self._create(*key)
        if pod.pin and found.family.reads_pin:
            key = (pod.template, selections, owner, pod.pin)
            return self._classes.get(key) or self._create(*key)
        return found

    def forget(self) -> None:
        """Drop every cached result; the classes themselves stay."""
        for pod_class in self._classes.values():
            pod_class.forget()
        for family in self._families.values():
            family.forget()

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
