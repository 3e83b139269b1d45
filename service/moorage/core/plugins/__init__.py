"""One file for each filter or score. `wire.config` gives their order and weights."""

from moorage.core.plugins.balanced_allocation import NodeResourcesBalancedAllocation
from moorage.core.plugins.base import Plugin
from moorage.core.plugins.image_locality import ImageLocality
from moorage.core.plugins.inter_pod_affinity import InterPodAffinity
from moorage.core.plugins.least_requested import LeastRequested
from moorage.core.plugins.node_affinity import NodeAffinity
from moorage.core.plugins.node_ports import NodePorts
from moorage.core.plugins.node_resources_fit import NodeResourcesFit
from moorage.core.plugins.node_unschedulable import NodeUnschedulable
from moorage.core.plugins.node_volume_limits import NodeVolumeLimits
from moorage.core.plugins.pod_topology_spread import PodTopologySpread
from moorage.core.plugins.resource_limits import ResourceLimits
from moorage.core.plugins.taint_toleration import TaintToleration
from moorage.core.plugins.volume_binding import VolumeBinding
from moorage.core.plugins.volume_restrictions import VolumeRestrictions
from moorage.core.plugins.volume_zone import VolumeZone

PLUGINS: tuple[type[Plugin], ...] = (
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
