"""Keeps a pod in the zones and regions that its volumes are labelled with."""

from collections.abc import Iterable, Iterator

from moorage.core.node_masks import labelled, meeting
from moorage.core.plugins.base import Check, Plugin, Refused
from moorage.core.plugins.volume_restrictions import named_claims
from moorage.core.pod import Pod
from moorage.core.rows import Array
from moorage.core.selectors import Requirement
from moorage.wire.objects import PersistentVolume

# Each label, and the one that stands in for it on a node that lacks it.
_LABELS = {
    f"{prefix}/{scope}": f"topology.kubernetes.io/{scope}"
    for prefix in ("failure-domain.beta.kubernetes.io", "topology.kubernetes.io")
    for scope in ("zone", "region")
}


class VolumeZone(Plugin):
    def own_checks(self, pod: Pod) -> Iterable[Check]:
        wanted = frozenset(each for volume in self._volumes(pod) for each in _zones(volume))
        if not wanted:
            return ()
        reason = "node(s) had no available volume zone"
        return self.node_check(reason, wanted, lambda: self._within(wanted))

    def _volumes(self, pod: Pod) -> Iterator[PersistentVolume]:
        storage = self.cluster.storage
        for claim in named_claims(storage, pod):
            name = storage.volume_name(claim.key)
            if name in storage.volumes:
                yield storage.volumes[name]
            elif name:
                raise Refused(f'persistentvolume "{name}" not found')
            elif not storage.waits_for_consumer(claim):
                raise Refused("PersistentVolume had no name")

    def _within(self, wanted: frozenset[Requirement]) -> Array:
        nodes = self.nodes
        within = nodes.present.array.copy()
        nowhere = nodes.present.array.copy()
        for each in wanted:
            by_stand_in = meeting(nodes, each._replace(key=_LABELS[each.key]))
            within &= meeting(nodes, each) | (by_stand_in & ~labelled(nodes, [each.key]))
        for key in _LABELS:
            nowhere &= ~labelled(nodes, [key])
        return within | nowhere


def _zones(volume: PersistentVolume) -> Iterator[Requirement]:
    for key in _LABELS.keys() & volume.metadata.labels.keys():
        zones = frozenset(each.strip() for each in volume.metadata.labels[key].split("__"))
        if "" not in zones:
            yield Requirement(key, "In", zones)
