"""Keeps a pod in the zones and regions that its volumes are labelled with."""

from collections.abc import Iterable, Iterator

from moorage.core.columns.rows import Array
from moorage.core.model.selectors import Requirement
from moorage.core.nodes.masks import labelled, meeting
from moorage.core.plugins.base import Filter, PreFilterFailed
from moorage.core.plugins.volumes import VolumePlugin, named_claims
from moorage.core.pods.pod import Pod
from moorage.core.state.storage import Storage
from moorage.wire.objects import PersistentVolume

# Each label, and the newer one that is read instead on a node that lacks it.
_LABELS = {
    f"{prefix}/{scope}": f"topology.kubernetes.io/{scope}"
    for prefix in ("failure-domain.beta.kubernetes.io", "topology.kubernetes.io")
    for scope in ("zone", "region")
}


class VolumeZone(VolumePlugin):
    def pod_filters(self, pod: Pod) -> Iterable[Filter]:
        wanted = frozenset(
            each for volume in self._volumes(pod, self.storage) for each in _zones(volume)
        )
        if not wanted:
            return ()
        reason = "node(s) had no available volume zone"
        return self.static_filter(reason, lambda: self._within(wanted), shared_by=wanted)

    def _volumes(self, pod: Pod, storage: Storage) -> Iterator[PersistentVolume]:
        for claim in named_claims(storage, pod):
            name = storage.volume_name(claim.key)
            if name in storage.volumes:
                yield storage.volumes[name]
            elif name:
                raise PreFilterFailed(f'persistentvolume "{name}" not found')
            elif not storage.waits_for_consumer(claim):
                raise PreFilterFailed("PersistentVolume had no name")

    def _within(self, wanted: frozenset[Requirement]) -> Array:
        nodes = self.nodes
        within = nodes.present.array.copy()
        nowhere = nodes.present.array.copy()
        for each in wanted:
            by_newer_label = meeting(nodes, each._replace(key=_LABELS[each.key]))
            within &= meeting(nodes, each) | (by_newer_label & ~labelled(nodes, [each.key]))
        for key in _LABELS:
            nowhere &= ~labelled(nodes, [key])
        return within | nowhere


def _zones(volume: PersistentVolume) -> Iterator[Requirement]:
    for key in _LABELS.keys() & volume.metadata.labels.keys():
        zones = frozenset(each.strip() for each in volume.metadata.labels[key].split("__"))
        if "" not in zones:
            yield Requirement(key, "In", zones)
