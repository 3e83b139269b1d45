"""Equivalence classes, and the cache of what the nodes say to each.

A class is a shape and a size. It keeps one number for each node (see `cached_total`). Reading the
numbers first works out again the rows that the journal shows to have changed. Filters and scores
that look beyond one node are not cached: `placement/choose.py` applies them on top.
"""

from collections.abc import Hashable, Iterator

import numpy as np

from moorage.core.cache.compiled import CompiledShape, CompiledSize
from moorage.core.cache.evaluate import cached_total
from moorage.core.cache.pipeline import Pipeline
from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Array, Column, SomeRows
from moorage.core.nodes.table import NodeTable
from moorage.core.plugins.base import Plugin
from moorage.core.plugins.shape import Shape, ShapeKey
from moorage.core.pods.pod import Pod
from moorage.core.pods.pod_set import UNREAD_ROLES, PodSet
from moorage.core.pods.template import Template
from moorage.core.state.cluster import Cluster
from moorage.core.state.controllers import Controller


class ShapeEntry:
    """One shape, and its compiled form, which all the classes of that shape share."""

    def __init__(self, nodes: NodeTable, pipeline: Pipeline, shape: Shape) -> None:
        self._nodes, self.pipeline, self.shape = nodes, pipeline, shape
        self._compiled: CompiledShape | None = None

    def compiled(self) -> CompiledShape:
        if self._compiled is None or self._compiled.version != self._nodes.memo.version:
            self._compiled = CompiledShape(self._nodes, self.pipeline, self.shape)
        return self._compiled

    def forget(self) -> None:
        self._compiled = None


class PodClass:
    """Pods that no `filters`, `score`, `needs` or `size_score` hook can tell apart."""

    __slots__ = (
        "_compiled",
        "_nodes",
        "_position",
        "_stamp",
        "_totals",
        "cache",
        "entry",
        "memos",
        "per_pod_plugins",
        "pipeline",
        "template",
        "worth_caching",
    )
    # Up to this many changed rows are quicker one at a time, and beyond this share, all at once.
    FEW_ROWS = 6
    MANY_ROWS_SHARE = 0.4

    def __init__(
        self,
        cache: "ClassCache",
        entry: ShapeEntry,
        template: Template,
        per_pod_plugins: tuple[Plugin, ...],
    ) -> None:
        self.cache, self.entry, self.template = cache, entry, template
        self.per_pod_plugins = per_pod_plugins  # they are asked about each pod of the class
        self._nodes, self.pipeline = cache.nodes, entry.pipeline
        # Most classes that are used once are never used again, so nothing is kept at first.
        self.worth_caching = False
        self.forget()

    def forget(self) -> None:
        self._compiled: tuple[CompiledShape, CompiledSize] | None = None
        self._stamp: Hashable = None
        self._totals: Column | None = None
        self._position = -1  # in the journal, when `_totals` was last brought up to date
        self.memos: dict[Hashable, RowMemo] = {}

    def compiled(self) -> tuple[CompiledShape, CompiledSize]:
        compiled = self._compiled
        if compiled is None or compiled[0].version != self._nodes.memo.version:
            shape = self.entry.compiled()
            compiled = shape, CompiledSize(self._nodes, self.pipeline, self.template)
            if self._stamp != shape.stamp:
                self._stamp, self._totals = shape.stamp, None
                self.memos.clear()
            if self.worth_caching:
                self._compiled = compiled
            self.worth_caching = True
        return compiled

    def totals(self, shape: CompiledShape, size: CompiledSize) -> Array:
        """The `cached_total` of every row, up to date. The caller must not write to it."""
        cache, nodes, totals = self.cache, self._nodes, self._totals
        if cache.transactions:
            cache.transactions.refuse_unjournalled("reading a class's totals")
        journal = nodes.journal
        changed = None if totals is None else journal.since(self._position)
        self._position = journal.position
        if totals is None or changed is None or len(changed) > self.MANY_ROWS_SHARE * nodes.size:
            cache.computed += 1
            fresh: Array = cached_total(shape, size, nodes.all)
            if self._compiled and cache.reuse:
                fresh = fresh.astype(self.pipeline.total_type)
                if totals is None:
                    nodes.memo.charge(fresh.nbytes)
                self._totals = Column(fresh)
            return fresh
        cache.reused += 1
        if len(changed) > self.FEW_ROWS:
            rows = np.asarray(changed)
            fresh = cached_total(shape, size, SomeRows(nodes.size, rows))
            totals.array[rows] = fresh.astype(totals.array.dtype)
        else:
            for row in changed.tolist():
                node = nodes.by_row[row]
                totals.cells[row] = 0 if node is None else int(cached_total(shape, size, node))
        return totals.array

    def trusted_totals(self, shape: CompiledShape) -> dict[int, int]:
        """By row, the cached totals that `totals` would not work out again. It is for audits."""
        changed = self._nodes.journal.since(self._position)
        if self._totals is None or changed is None or self._stamp != shape.stamp:
            return {}
        totals = enumerate(self._totals.array.tolist())
        return {row: total for row, total in totals if row not in changed}


class ClassCache:
    """Finds the class of a pod, and keeps the classes, shapes and pipelines that are in use."""

    LIMIT_BYTES = 96 * 2**20

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self.nodes, self.transactions = cluster, cluster.nodes, cluster.transactions
        self._pipelines: dict[str, Pipeline] = {}
        self._shapes: dict[ShapeKey, ShapeEntry] = {}
        self._classes: dict[Hashable, PodClass] = {}
        self.reuse = True  # switched off only to measure what the cache gains
        self.reused = self.computed = 0

    def __len__(self) -> int:
        return len(self._classes) + len(self._shapes)

    def __iter__(self) -> Iterator[PodClass]:
        return iter(dict.fromkeys(self._classes.values()))

    def class_of(self, pod: Pod, pod_sets: tuple[PodSet, ...] | None = None) -> PodClass:
        """Give `pod_sets`, those that the pod would be in, if it may not be in the cluster."""
        cluster = self._cluster
        if self.transactions:  # a new class may need a new set of pods
            self.transactions.refuse_any("finding a pod's class")
        cluster.in_hand = pod
        if pod_sets is None:
            pod_sets = cluster.pod_sets.of.get(pod.key, ())
        controller = cluster.controllers.of(pod) if pod.controller else None
        key = (pod.template, pod_sets, controller, "", ())
        plain = self._classes.get(key) or self._create(*key)
        if not (pod.required_node or any(plain.pipeline.per_pod_values(pod))):
            return plain
        required_node = pod.required_node if plain.entry.shape.reads_required_node else ""
        full = (*key[:3], required_node, plain.pipeline.per_pod_plugins(pod))
        return self._classes.get(full) or self._create(*full)

    def forget(self) -> None:
        """Drop every cached result; the classes themselves stay."""
        for pod_class in self._classes.values():
            pod_class.forget()
        for entry in self._shapes.values():
            entry.forget()

    def reset(self) -> None:
        self._pipelines, self._shapes, self._classes = {}, {}, {}

    def keep_only(self, used: set[PodClass]) -> list[Shape]:
        """Drop the other classes, and return the shapes that remain."""
        entries = {each.entry for each in used}
        self._classes = {key: each for key, each in self._classes.items() if each in used}
        self._shapes = {key: each for key, each in self._shapes.items() if each in entries}
        return [entry.shape for entry in entries]

    def _create(
        self,
        template: Template,
        pod_sets: tuple[PodSet, ...],
        controller: Controller | None,
        required_node: str,
        per_pod_plugins: tuple[Plugin, ...],
    ) -> PodClass:
        spread = [each.pod_set for each in template.rules.spreads]
        read = tuple([s for s in pod_sets if s.query.role not in UNREAD_ROLES or s in spread])
        key = ShapeKey(template.rules, read, controller, required_node)
        entry = self._shapes.get(key)
        if entry is None:
            pipeline = self._pipeline(template.spec.scheduler_name)
            shape = Shape(key, pipeline.profile, self._cluster.pod_sets.get)
            entry = self._shapes[key] = ShapeEntry(self.nodes, pipeline, shape)
        # Pods that differ only in sets that no plugin is shown are of one class.
        rest = (controller, required_node, per_pod_plugins)
        found = self._classes.get((template, read, *rest))
        found = found or PodClass(self, entry, template, per_pod_plugins)
        self._classes[(template, read, *rest)] = self._classes[(template, pod_sets, *rest)] = found
        return found

    def _pipeline(self, scheduler_name: str) -> Pipeline:
        """A pod that no profile serves can still be explained, by the default profile."""
        profile = self._cluster.profile_for(scheduler_name)
        name = profile.scheduler_name if profile else ""
        if name not in self._pipelines:
            self._pipelines[name] = Pipeline(
                self._cluster, profile or self._cluster.config.fallback
            )
        return self._pipelines[name]
