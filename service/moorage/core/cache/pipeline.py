"""The plugins of one profile, in the order in which they are asked."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from moorage.core.columns.rows import Rows, Values
from moorage.core.model.errors import BrokenPlugin
from moorage.core.nodes.info import NodeInfo
from moorage.core.plugins import ALWAYS_FIRST, ALWAYS_LAST, PLUGINS
from moorage.core.plugins.base import Filter, Need, Plugin, RelativeScore, Scope, Score, every_node
from moorage.core.plugins.shape import Shape
from moorage.core.pods.pod import NO_ALLOCATION, Allocation, Pod
from moorage.core.pods.template import Template
from moorage.core.state.cluster import Cluster
from moorage.wire.config import FILTERS, Profile

_Kind = TypeVar("_Kind")
# What one plugin returned, and the plugin's place in the order in which a node gives its reasons.
Stage = tuple[int, list[_Kind]]
# A plugin's name, its weight and its score.
Weighted = tuple[str, int, _Kind]
_FIRST_PLACE, _PRE_FILTER_ONLY_PLACE = -2, -1
_MOST_CHOICES = 256


class Pipeline:
    """Asks each hook of the plugins that the profile enables for it."""

    def __init__(self, cluster: Cluster, profile: Profile) -> None:
        self.profile, unlisted = profile, (*ALWAYS_FIRST, *ALWAYS_LAST)
        plugins = {kind.name: kind(cluster, profile) for kind in (*PLUGINS, *unlisted)}
        in_order = (*profile.filters, *[kind.name for kind in ALWAYS_LAST])
        self._places = {name: place for place, name in enumerate(in_order)}
        self._places |= {kind.name: _FIRST_PLACE for kind in ALWAYS_FIRST}
        # They are asked in the fixed order of FILTERS, which decides whose PreFilterFailed counts.
        enabled = {*self._places, *profile.pre_filters}
        names = [*FILTERS, *(kind.name for kind in unlisted)]
        filtering = [plugins[name] for name in names if name in enabled]
        self._filtering = [each for each in filtering if each.overrides(Plugin.filters)]
        self._needing = [
            each for each in filtering if each.overrides(Plugin.needs) and each.name in self._places
        ]
        # Every pod has a key, so a plugin that names no attribute applies to all.
        per_pod = [
            (each, each.applies_if_set or ("key",))
            for each in filtering
            if each.overrides(Plugin.pod_filters, Plugin.allocate, Plugin.choices)
        ]
        self._per_pod = [(plugin, _values_of(names)) for plugin, names in per_pod]
        self.per_pod_values = _values_of({name for _, names in per_pod for name in names})
        scoring = [(plugins[name], weight) for name, weight in profile.weights.items()]
        self._scoring = [each for each in scoring if each[0].overrides(Plugin.score)]
        self._size_scoring = [each for each in scoring if each[0].overrides(Plugin.size_score)]
        self._choice_scoring = [each for each in scoring if each[0].overrides(Plugin.choice_scores)]
        self._stamping = [plugin for plugin, _ in scoring if plugin.overrides(Plugin.stamp)]
        self.honours_required_node = "NodeAffinity" in enabled
        # The kernel takes only uint16, which is enough unless the weights add up to over 655.
        highest_total = 1 + 100 * sum(profile.weights.values())
        self.total_type = np.promote_types(np.min_scalar_type(highest_total), np.uint16)

    def filters(self, shape: Shape) -> list[Stage[Filter]]:
        return self._stages((plugin, plugin.filters(shape)) for plugin in self._filtering)

    def scores(self, shape: Shape) -> list[Weighted[Score | RelativeScore]]:
        return [
            (plugin.name, weight, score)
            for plugin, weight in self._scoring
            if (score := plugin.score(shape))
        ]

    def stamps(self) -> list[Hashable]:
        return [plugin.stamp() for plugin in self._stamping]

    def needs(self, template: Template) -> list[Stage[Need]]:
        return [(self._places[each.name], list(each.needs(template))) for each in self._needing]

    def size_scores(self, template: Template) -> list[Weighted[Score]]:
        scores = []
        for plugin, weight in self._size_scoring:
            if score := plugin.size_score(template):
                if not isinstance(score, Score) or score.reads_all_nodes:
                    raise BrokenPlugin(
                        f"{plugin.name}.size_score depends on other nodes; return that from `score`"
                    )
                scores.append((plugin.name, weight, score))
        return scores

    def per_pod_plugins(self, pod: Pod) -> tuple[Plugin, ...]:
        """The plugins that want to see the whole pod. There are none without `per_pod_values`."""
        return tuple([plugin for plugin, values in self._per_pod if any(values(pod))])

    def pod_filters(self, plugins: Iterable[Plugin], pod: Pod) -> list[Stage[Filter]]:
        return self._stages((plugin, plugin.pod_filters(pod)) for plugin in plugins)

    def static_filters(self, shape: Shape) -> list[Filter]:
        """With those that refuse none of the nodes that there are now."""
        found = [f for each in self._filtering for f in self._enabled(each, each.filters(shape))]
        return [each for each in found if each.scope is Scope.STATIC]

    def static_pod_filters(self, plugins: Iterable[Plugin], pod: Pod) -> list[Filter]:
        """The same, of those for one pod."""
        found = [f for p in plugins for f in self._enabled(p, p.pod_filters(pod))]
        return [each for each in found if each.scope is Scope.STATIC]

    def allocate(self, plugins: Iterable[Plugin], pod: Pod, node: NodeInfo) -> Allocation:
        allocation = NO_ALLOCATION
        for plugin in plugins:
            if plugin.name in self._places:
                allocation = plugin.allocate(pod, node, allocation)
        return allocation

    def choosing(self, plugins: Iterable[Plugin]) -> list[Plugin]:
        return [p for p in plugins if p.name in self._places and p.overrides(Plugin.choices)]

    def choices(
        self, choosing: Iterable[Plugin], pod: Pod, node: NodeInfo, so_far: Allocation
    ) -> list[Allocation]:
        """The best first."""
        found = [so_far]
        for plugin in choosing:
            ways = (way for each in found for way in plugin.choices(pod, node, each))
            found = list(islice(ways, _MOST_CHOICES))
        if len(found) < 2 or not self._choice_scoring:
            return found
        totals = [0] * len(found)
        for plugin, weight in self._choice_scoring:
            for index, score in enumerate(plugin.choice_scores(pod, node, found)):
                totals[index] += weight * score
        return [found[index] for index in sorted(range(len(found)), key=lambda i: -totals[i])]

    def _stages(self, returned: Iterable[tuple[Plugin, Iterable[Filter]]]) -> list[Stage[Filter]]:
        stages = []
        for plugin, filters in returned:
            if kept := [f for f in self._enabled(plugin, filters) if f.passes is not every_node]:
                stages.append((self._places.get(plugin.name, _PRE_FILTER_ONLY_PLACE), kept))
        return stages

    def _enabled(self, plugin: Plugin, filters: Iterable[Filter]) -> Iterable[Filter]:
        return filters if plugin.name in self._places else [f for f in filters if f.pre_filter]


def adding(scores: Sequence[Weighted[Any]], rows: Rows, total: Values) -> Values:
    """`total` plus the weighted scores. An array is added to in place."""
    for _, weight, score in scores:
        total += score.of(rows) if weight == 1 else score.of(rows) * weight
    return total


def of_scope(scope: Scope, stages: Iterable[Stage[Filter]]) -> list[Filter]:
    return [each for _, filters in stages for each in filters if each.scope is scope]


def _values_of(names: Collection[str]) -> Callable[[Pod], tuple[object, ...]]:
    # `attrgetter` gives a tuple only for two names or more, so a lone one is named twice.
    return attrgetter(*names) if len(names) > 1 else attrgetter(*names, *names)
