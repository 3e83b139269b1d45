"""One file for each filter or score. `wire.config` gives their order and weights."""

from collections.abc import Sequence

from moorage.core.model.errors import BrokenPlugin
from moorage.core.plugins.balanced_allocation import NodeResourcesBalancedAllocation
from moorage.core.plugins.base import Plugin
from moorage.core.plugins.bind_backoff import BindBackoff
from moorage.core.plugins.dynamic_resources import DynamicResources
from moorage.core.plugins.fragmentation import Fragmentation
from moorage.core.plugins.image_locality import ImageLocality
from moorage.core.plugins.inter_pod_affinity import InterPodAffinity
from moorage.core.plugins.least_requested import LeastRequested
from moorage.core.plugins.node_affinity import NodeAffinity
from moorage.core.plugins.node_ports import NodePorts
from moorage.core.plugins.node_resources_fit import NodeResourcesFit
from moorage.core.plugins.node_unschedulable import NodeUnschedulable
from moorage.core.plugins.node_volume_limits import NodeVolumeLimits
from moorage.core.plugins.numbered_devices import NumberedDevices
from moorage.core.plugins.pod_topology_spread import PodTopologySpread
from moorage.core.plugins.resource_limits import ResourceLimits
from moorage.core.plugins.taint_toleration import TaintToleration
from moorage.core.plugins.volume_binding import VolumeBinding
from moorage.core.plugins.volume_restrictions import VolumeRestrictions
from moorage.core.plugins.volume_zone import VolumeZone
from moorage.wire.config import FILTERS, SCORES

PLUGINS: tuple[type[Plugin], ...] = (
    Fragmentation,
    ImageLocality,
    InterPodAffinity,
    LeastRequested,
    NodeAffinity,
    NodePorts,
    NodeResourcesBalancedAllocation,
    NodeResourcesFit,
    NodeUnschedulable,
    NodeVolumeLimits,
    PodTopologySpread,
    ResourceLimits,
    TaintToleration,
    VolumeBinding,
    VolumeRestrictions,
    VolumeZone,
)
# No profile lists these. A node gives their reasons before and after those of all the others.
ALWAYS_FIRST: tuple[type[Plugin], ...] = (BindBackoff,)
ALWAYS_LAST: tuple[type[Plugin], ...] = (NumberedDevices, DynamicResources)


def check_names(plugins: Sequence[type[Plugin]]) -> None:
    """A profile runs only the plugins that `wire/config.py` names, so the two have to agree."""
    filtering = (Plugin.filters, Plugin.needs, Plugin.pod_filters, Plugin.allocate, Plugin.choices)
    scoring = (Plugin.score, Plugin.size_score, Plugin.choice_scores)
    for hooks, list_name, listed in ((filtering, "FILTERS", FILTERS), (scoring, "SCORES", SCORES)):
        having = {plugin.name for plugin in plugins if plugin.overrides(*hooks)}
        if unlisted := having.difference(listed):
            raise BrokenPlugin(
                f"{min(unlisted)} would never run; add it to {list_name} in wire/config.py"
            )
        if missing := set(listed) - having:
            raise BrokenPlugin(
                f"{list_name} in wire/config.py names {min(missing)}, but PLUGINS in "
                "core/plugins/__init__.py has no such plugin with a hook of that kind; add it"
            )


check_names(PLUGINS)
