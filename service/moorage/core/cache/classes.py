"""Equivalence classes, and the cache of what the nodes say to each.

A class is a shape and a size. It keeps one number for each node (see `cached_total`). Reading the
numbers first works out again the rows that the journal shows to have changed: in the kernel if the
class has a record (see `records.py`), and otherwise with NumPy. Filters and scores that look beyond
one node are not cached: `placement/choose.py` applies them on top.
"""

from collections.abc import Hashable, Iterator

import numpy as np

from moorage.core.cache.compiled import CompiledShape, CompiledSize
from moorage.core.cache.evaluate import cached_total
from moorage.core.cache.pipeline import Pipeline
from moorage.core.cache.records import recorded_total
from moorage.core.cache.row_memo import RowMemo
from moorage.core.cache.similar_sizes import SimilarSizes
from moorage.core.columns.rows import Array, SomeRows, first_of_best
from moorage.core.kernel import Record
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.plugins.base import Plugin
from moorage.core.plugins.shape import Shape, ShapeKey
from moorage.core.pods.pod import Allocation, Pod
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
        "_choosing",
        "_nodes",
        "_parameters",
        "_position",
        "_record",
        "_shape",
        "_size",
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
    # NumPy is quicker on this few changed rows one at a time. Beyond this share, all are redone.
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
        self._choosing = self.pipeline.choosing(per_pod_plugins) if per_pod_plugins else ()
        # Most classes that are used once are never used again, so at first a class keeps what it
        # has worked out only until the next new class is used.
        self.worth_caching = False
        self.forget()

    def forget(self) -> None:
        self._shape: CompiledShape | None = None
        self._size: CompiledSize | None = None
        self._record: Record | None = None
        self._parameters: tuple[int, ...] = ()  # until a record has been looked for
        self._stamp: Hashable = None
        self._totals: Array | None = None
        self._position = -1  # in the journal, when `_totals` was last brought up to date
        self.memos: dict[Hashable, RowMemo] = {}

    @property
    def has_choices(self) -> bool:
        return bool(self._choosing)

    def choices(self, pod: Pod, node: NodeInfo, so_far: Allocation) -> list[Allocation]:
        return self.pipeline.choices(self._choosing, pod, node, so_far)

    def shape(self) -> CompiledShape:
        shape = self._shape
        if shape is None or shape.version != self._nodes.memo.version:
            if not self.worth_caching:
                self.cache.make_newest(self)
            shape = self._shape = self.entry.compiled()
            self._size, self._record, self._parameters = None, None, ()
            if self._stamp != shape.stamp:
                self._stamp, self._totals = shape.stamp, None
                self.memos.clear()
        return shape

    def compiled(self) -> tuple[CompiledShape, CompiledSize]:
        shape = self.shape()
        if self._size is None:
            self._size = CompiledSize(self._nodes, self.pipeline, self.template)
        return shape, self._size

    def totals(self, shape: CompiledShape) -> tuple[Array, int]:
        """The `cached_total` of every row, up to date and not to be written to, and the best row.

        That is the first with the highest total, or -1 if all are 0.
        """
        cache, nodes = self.cache, self._nodes
        if shape is not self._shape:  # the class has forgotten it since
            shape = self.shape()
        if cache.transactions:
            cache.transactions.refuse_unjournalled("reading a class's totals")
        if not self._parameters:
            self._find_record(shape)
        journal, totals, changed = nodes.journal, self._totals, None
        if totals is None:
            totals = np.empty(nodes.size, self.pipeline.total_type)
            if self.worth_caching:
                nodes.memo.charge(totals.nbytes)
        elif cache.reuse:
            changed = journal.since(self._position)
            if changed and not self._record and self.compiled()[1].costly_scores:
                changed = _each_once(changed, nodes.size)
        if changed is None or len(changed) > self.MANY_ROWS_SHARE * nodes.size:
            cache.computed += 1
            changed = None
        else:
            cache.reused += 1
        if self._record:
            best = self._record.refresh(totals, changed, self._parameters)
        else:
            best = self._refresh(totals, changed)
        self._totals, self._position = totals, journal.position
        return totals, best

    def best_at_first_use(self, shape: CompiledShape) -> int | None:
        """The best row, if it can be had without the totals, which may never be needed again."""
        cache = self.cache
        if self._parameters or shape is not self._shape or cache.transactions or not cache.reuse:
            return None
        similar_sizes = self._find_record(shape)
        ceilings = similar_sizes and similar_sizes.ceilings(self._parameters)
        if ceilings is None or self._record is None:
            return None
        cache.reused += 1
        return self._record.best_under(ceilings, self._parameters)

    def _find_record(self, shape: CompiledShape) -> SimilarSizes | None:
        requests = self.template.requests
        total, self._parameters = recorded_total(self._nodes, self.pipeline, shape, requests)
        self._record = total.record if total else None
        return total.similar_sizes if total else None

    def _refresh(self, totals: Array, changed: memoryview | None) -> int:
        """As `Record.refresh` does it, but with NumPy."""
        nodes, (shape, size) = self._nodes, self.compiled()
        if changed is None:
            totals[:] = cached_total(shape, size, nodes.all)
        elif len(changed) > (0 if size.costly_scores else self.FEW_ROWS):
            rows = np.asarray(changed)
            fresh = cached_total(shape, size, SomeRows(nodes.size, rows))
            totals[rows] = fresh.astype(totals.dtype)
        else:
            for row in changed.tolist():
                node = nodes.by_row[row]
                totals[row] = 0 if node is None else int(cached_total(shape, size, node))
        return first_of_best(totals)

    def trusted_totals(self, shape: CompiledShape) -> dict[int, int]:
        """By row, the cached totals that `totals` would not work out again. It is for audits."""
        totals = self._totals if self._stamp == shape.stamp else None
        return self._nodes.journal.unchanged(self._position, totals)

    def trusted_ceilings(self) -> dict[int, int]:
        """The same, of the ceilings that it shares with similar sizes."""
        shape, requests = self.entry.compiled(), self.template.requests
        total, parameters = recorded_total(self._nodes, self.pipeline, shape, requests)
        similar_sizes = total.similar_sizes if total else None
        return similar_sizes.trusted_ceilings(parameters) if similar_sizes else {}


def _each_once(rows: memoryview, size: int) -> memoryview:
    listed = np.zeros(size, bool)
    listed[np.asarray(rows)] = True
    return listed.nonzero()[0].data


class ClassCache:
    """Finds the class of a pod, and keeps the classes, shapes and pipelines that are in use."""

    LIMIT_BYTES = 96 * 2**20

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self.nodes, self.transactions = cluster, cluster.nodes, cluster.transactions
        self._pipelines: dict[str, Pipeline] = {}
        self._shapes: dict[ShapeKey, ShapeEntry] = {}
        self._entries: dict[Hashable, ShapeEntry] = {}  # the same, by all the sets of a pod
        self._classes: dict[Hashable, PodClass] = {}
        self._newest: PodClass | None = None
        self.reuse = True  # switched off only to measure what the cache gains
        self.reused = self.computed = 0

    def __len__(self) -> int:
        return len(self._classes) + len(self._shapes)

    def __iter__(self) -> Iterator[PodClass]:
        return iter(dict.fromkeys(self._classes.values()))

    def class_of(self, pod: Pod, pod_sets: tuple[PodSet, ...] | None = None) -> PodClass:
        """Give `pod_sets`, those that the pod would be in, if it may not be in the cluster."""
        if self.transactions:  # a new class may need a new set of pods
            self.transactions.refuse_any("finding a pod's class")
        return self.known_class_of(pod, pod_sets)

    def known_class_of(self, pod: Pod, pod_sets: tuple[PodSet, ...] | None = None) -> PodClass:
        """In a transaction, this may be asked about a pod whose class was found for this turn."""
        cluster = self._cluster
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

    def make_newest(self, pod_class: PodClass) -> None:
        """The new class before it forgets all, but is worth caching if it is used again."""
        before, self._newest = self._newest, pod_class
        if before and before is not pod_class:
            before.forget()
            before.worth_caching = True

    def forget(self) -> None:
        """Drop every cached result; the classes themselves stay."""
        for pod_class in self._classes.values():
            pod_class.forget()
        for entry in self._shapes.values():
            entry.forget()

    def reset(self) -> None:
        self._pipelines, self._shapes, self._entries, self._classes = {}, {}, {}, {}

    def keep_only(self, used: set[PodClass]) -> list[Shape]:
        """Drop the other classes, and return the shapes that remain."""
        entries = {each.entry for each in used}
        self._classes = {key: each for key, each in self._classes.items() if each in used}
        self._shapes = {key: each for key, each in self._shapes.items() if each in entries}
        self._entries.clear()
        return [entry.shape for entry in entries]

    def _create(
        self,
        template: Template,
        pod_sets: tuple[PodSet, ...],
        controller: Controller | None,
        required_node: str,
        per_pod_plugins: tuple[Plugin, ...],
    ) -> PodClass:
        seen = (template.rules, pod_sets, controller, required_node)
        entry = self._entries.get(seen) or self._entries.setdefault(
            seen, self._entry(template, *seen[1:])
        )
        # Pods that differ only in sets that no plugin is shown are of one class.
        rest = (controller, required_node, per_pod_plugins)
        key = (template, entry.shape.pod_sets, *rest)
        found = self._classes.get(key)
        if found is None:
            found = self._classes[key] = PodClass(self, entry, template, per_pod_plugins)
        if pod_sets != entry.shape.pod_sets:
            self._classes[(template, pod_sets, *rest)] = found
        return found

    def _entry(
        self,
        template: Template,
        pod_sets: tuple[PodSet, ...],
        controller: Controller | None,
        required_node: str,
    ) -> ShapeEntry:
        spread = [each.pod_set for each in template.rules.spreads]
        read = tuple([s for s in pod_sets if s.query.role not in UNREAD_ROLES or s in spread])
        key = ShapeKey(template.rules, read, controller, required_node)
        if key not in self._shapes:
            pipeline = self._pipeline(template.spec.scheduler_name)
            shape = Shape(key, pipeline.profile, self._cluster.pod_sets.get)
            self._shapes[key] = ShapeEntry(self.nodes, pipeline, shape)
        return self._shapes[key]

    def _pipeline(self, scheduler_name: str) -> Pipeline:
        """A pod that no profile serves can still be explained, by the default profile."""
        profile = self._cluster.profile_for(scheduler_name)
        name = profile.scheduler_name if profile else ""
        if name not in self._pipelines:
            self._pipelines[name] = Pipeline(
                self._cluster, profile or self._cluster.config.fallback
            )
        return self._pipelines[name]
