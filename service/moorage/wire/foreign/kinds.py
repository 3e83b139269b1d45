"""Whose an object is, as its `apiVersion` tells."""

from typing import NamedTuple

from moorage.wire.foreign import kai, kubernetes, kueue, volcano
from moorage.wire.foreign.base import ForeignSpec

# A custom resource's group needs a dot, so in a Kubernetes cluster `moorage/v1` has this name.
CLUSTER_GROUP = "moorage.internal"
COSCHEDULING_GROUP = "scheduling.x-k8s.io"  # its PodGroup is Moorage's own, with fewer fields
VOLCANO_GROUP = "scheduling.volcano.sh"
KUEUE_GROUP = "kueue.x-k8s.io"
SHARING_KINDS = ("Queue", "LocalQueue", "Topology", "PodGroup")
_OWN_GROUPS = ("", "moorage", CLUSTER_GROUP)


class Translation(NamedTuple):
    kind: str  # Moorage's
    spec: type[ForeignSpec]


# By API group and kind. No version of a group gives a field another meaning.
TRANSLATIONS = {
    ("scheduling.k8s.io", "PodGroup"): Translation("PodGroup", kubernetes.PodGroup),
    ("scheduling.run.ai", "Queue"): Translation("Queue", kai.Queue),
    ("scheduling.run.ai", "PodGroup"): Translation("PodGroup", kai.PodGroup),
    ("kai.scheduler", "Topology"): Translation("Topology", kueue.Topology),
    (VOLCANO_GROUP, "Queue"): Translation("Queue", volcano.Queue),
    (VOLCANO_GROUP, "PodGroup"): Translation("PodGroup", volcano.PodGroup),
    (KUEUE_GROUP, "Cohort"): Translation("Queue", kueue.Cohort),
    (KUEUE_GROUP, "ClusterQueue"): Translation("Queue", kueue.ClusterQueue),
    (KUEUE_GROUP, "LocalQueue"): Translation("LocalQueue", kueue.LocalQueue),
    (KUEUE_GROUP, "Topology"): Translation("Topology", kueue.Topology),
}
# The kinds that have another name here. Only Kueue has them, so they need no `apiVersion`.
RENAMED = {kind: each.kind for (_, kind), each in TRANSLATIONS.items() if kind != each.kind}
_OTHER_POD_GROUP = Translation("PodGroup", kubernetes.OtherPodGroup)


def group_of(api_version: object) -> str:
    return str(api_version).rpartition("/")[0]


def translation_of(kind: str, api_version: object) -> Translation | None:
    group = group_of(api_version) or (KUEUE_GROUP if kind in RENAMED else "")
    is_other_gang = kind == "PodGroup" and group not in (*_OWN_GROUPS, COSCHEDULING_GROUP)
    return TRANSLATIONS.get((group, kind), _OTHER_POD_GROUP if is_other_gang else None)


def is_namesake(kind: str, api_version: object) -> bool:
    """Custom resources reuse names: Knative has a Service, Longhorn a Node and RabbitMQ a Queue."""
    group = group_of(api_version)
    if kind in SHARING_KINDS:
        return kind != "PodGroup" and group not in _OWN_GROUPS
    if kind == "PoolResource":
        return group not in _OWN_GROUPS
    return "." in group and not group.endswith(".k8s.io")
