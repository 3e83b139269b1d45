"""Keeps a pod where its volumes can be reached, and finds volumes for claims that wait for it."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from moorage.core.columns.rows import Array, Column, Values
from moorage.core.model.names import ZONE
from moorage.core.model.selectors import EVERYTHING
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.masks import named
from moorage.core.nodes.table import NodeTable
from moorage.core.plugins.base import Filter, PreFilterFailed, Scope, Supply
from moorage.core.plugins.volumes import VolumePlugin, find_claim
from moorage.core.pods.pod import Allocation, Pod, VolumeClaim
from moorage.core.state.changes import WakeKey, free_volumes_wake_key
from moorage.core.state.shelf import NO_OFFER, grade
from moorage.core.state.storage import Storage
from moorage.core.state.storage_events import capacity_wake_key, claim_state_wake_key
from moorage.core.state.storage_terms import Demand, VolumeKind, kind_of, size_of, storage_class_of
from moorage.core.state.storage_topology import OnlyLabels, labels_required_by, nodes_allowed_by
from moorage.wire.objects import PersistentVolumeClaim, StorageClass
from moorage.wire.quantity import LARGEST

_UNREACHABLE = "node(s) didn't match PersistentVolume's node affinity"
_NONE_TO_BIND = "node(s) didn't find available persistent volumes to bind"
_NO_SPACE = "node(s) did not have enough free storage"
_MISSING = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"


class VolumeBinding(VolumePlugin):
    def pod_filters(self, pod: Pod) -> Iterator[Filter]:
        storage = self.storage
        claims = [self._usable(pod, storage, claim) for claim in pod.volume_claims]
        bound = [claim for claim in claims if storage.has_volume(claim)]
        unbound = [claim for claim in claims if not storage.has_volume(claim)]
        if not all(map(storage.waits_for_consumer, unbound)):
            raise PreFilterFailed("pod has unbound immediate PersistentVolumeClaims")
        volumes = [storage.volumes.get(storage.volume_name(claim.key)) for claim in bound]
        if volumes:
            reachable = self.nodes.present.array.copy()
            labels: OnlyLabels = []
            for volume in filter(None, volumes):
                reachable &= nodes_allowed_by(self.nodes, volume)
                labels += labels_required_by(self.nodes, volume)
            yield replace(self._filter(_UNREACHABLE, reachable), only_labels=labels)
            if not all(volumes):
                yield self._filter(_MISSING, ~reachable)
        for claim in unbound:
            if _is_made_for_gang(pod, storage, claim):
                yield self._filter(_NONE_TO_BIND, self._near_selected_node(storage, claim))
        if unbound := [each for each in unbound if not _is_made_for_gang(pod, storage, each)]:
            unserved, short_of_space = _Matching(self.nodes, storage, unbound).refusals()
            yield self._filter(_NONE_TO_BIND, ~unserved)
            if short_of_space.any():
                yield self._filter(_NO_SPACE, ~short_of_space)

    def allocate(self, pod: Pod, node: NodeInfo, so_far: Allocation) -> Allocation:
        storage = self.storage
        claims = [storage.claims[pod.claim_key(claim.name)] for claim in pod.volume_claims]
        unbound = [claim for claim in claims if not storage.has_volume(claim)]
        unbound = [
            claim
            for claim in unbound
            if not _is_made_for_gang(pod, storage, claim)
            or storage.promised_node(claim) == node.name
        ]
        if not unbound:
            return so_far
        return replace(so_far, volumes=_Matching(self.nodes, storage, unbound).on(node))

    def wake_keys(self, pod: Pod) -> Iterator[WakeKey]:
        storage = self.storage
        yield from super().wake_keys(pod)
        for claim in pod.volume_claims:
            found = storage.claims.get(pod.claim_key(claim.name))
            if not found or storage.volume_name(found.key):
                continue
            # The loss of a volume can end a reservation or a hold, or lead a gang elsewhere.
            if pod.reservation or pod.hold or pod.gang:
                yield free_volumes_wake_key(storage_class_of(found))
            else:
                yield from (Demand.of(found), capacity_wake_key(storage_class_of(found)))

    def supplies(self, pod: Pod) -> Iterator[Supply]:
        storage = self.storage
        for key in storage.unsettled_claims(pod) if self.name in self.profile.filters else ():
            claim, until = storage.claims[key], claim_state_wake_key(key)
            if storage.free_volumes.kept_for(claim):
                continue
            # Claims with selectors of their own can be ruled out together only by the first.
            own, is_sized = Demand.of(claim), _is_sized(claim)
            for demand in dict.fromkeys([own._replace(selector=EVERYTHING), own]):
                of_nodes = partial(self._highest_grades, storage, demand, is_sized)
                yield Supply(f"\0{demand, is_sized}", grade(size_of(claim)), of_nodes, until)

    def _highest_grades(self, storage: Storage, demand: Demand, is_sized: bool) -> Array:
        """Of the largest volume that each node has free, or could have provisioned."""
        grades = storage.free_volumes.highest_grades(demand, self.nodes.size)
        storage_class = storage.classes.get(demand.kind.storage_class)
        if storage_class and _provisions(storage_class):
            most: Values = LARGEST
            if is_sized and storage_class.provisioner in storage.capacities.drivers:
                most = storage.capacities.highest_grades(storage_class.key, self.nodes.size)
            np.maximum(grades, most, out=grades, where=nodes_allowed_by(self.nodes, storage_class))
        return grades

    def _usable(self, pod: Pod, storage: Storage, claim: VolumeClaim) -> PersistentVolumeClaim:
        found = find_claim(storage, pod, claim)
        subject = f'persistentvolumeclaim "{claim.name}"'
        if found.status.phase == "Lost":
            volume = found.spec.volume_name
            raise PreFilterFailed(f'{subject} bound to non-existent persistentvolume "{volume}"')
        if found.metadata.deletion_timestamp:
            raise PreFilterFailed(f"{subject} is being deleted")
        if claim.ephemeral and not pod.owns(found.metadata):
            raise PreFilterFailed(
                f"PVC {found.key} was not created for pod {pod.key} (pod is not owner)"
            )
        return found

    def _near_selected_node(self, storage: Storage, claim: PersistentVolumeClaim) -> Array:
        """A volume that is made for one node is taken to reach its zone, as its class allows."""
        selected = self.nodes.by_name.get(storage.promised_node(claim))
        if selected is None:
            return np.zeros(self.nodes.size, bool)
        zones = self.nodes.label(ZONE).codes
        allowed = nodes_allowed_by(self.nodes, storage.classes[storage_class_of(claim)])
        near: Array = allowed & (zones == zones[selected.row])
        return near

    def _filter(self, reason: str, passing: Array) -> Filter:
        column = Column(passing)
        return Filter(reason, Scope.STATIC, lambda rows: rows.read(column), reported_together=True)


class _Matching:
    """Claims choose in turn, smallest first; each takes the smallest volume that will do."""

    def __init__(self, nodes: NodeTable, storage: Storage, claims: list[PersistentVolumeClaim]):
        self._nodes, self._storage = nodes, storage
        # This order also says which claim gives a node's reason, and is kube-scheduler's.
        self._claims = sorted(
            {claim.key: claim for claim in claims}.values(),
            key=lambda claim: -1 if storage.promised_node(claim) else size_of(claim),
        )
        self._taken: dict[VolumeKind, list[Array]] = {}  # what each claim so far chose on each row

    def refusals(self) -> tuple[Array, Array]:
        """The rows on which some claim can have no volume, and those where it lacks only space."""
        present = self._nodes.present.array
        rows, short_of_space = present.copy(), np.zeros(len(present), bool)
        for promised in filter(None, map(self._storage.promised_node, self._claims)):
            rows &= named(self._nodes, [promised])
        for claim in self._claims:
            lacking = rows & ~self._choose(claim, rows)[0]
            if lacking.any():
                provisionable = self._provisionable_for(claim, lacking)
                served = self._with_space_for(claim, provisionable)
                short_of_space |= provisionable ^ served
                rows ^= lacking ^ served
        return present ^ rows ^ short_of_space, short_of_space

    def on(self, node: NodeInfo) -> dict[str, str]:
        """For a node that refuses no claim."""
        volumes, rows = {}, named(self._nodes, [node.name])
        for claim in self._claims:
            has_one, name_on = self._choose(claim, rows)
            volumes[claim.metadata.name] = name_on(node.row) if has_one[node.row] else ""
        return volumes

    def _choose(
        self, claim: PersistentVolumeClaim, rows: Array
    ) -> tuple[Array, Callable[[int], str]]:
        """On all these rows at once: whether the claim finds a volume, and how to get its name."""
        free, kind = self._storage.free_volumes, kind_of(claim)
        if self._storage.promised_node(claim):
            return np.zeros(len(rows), bool), lambda _: ""
        if kept := free.kept_for(claim):
            return nodes_allowed_by(self._nodes, kept), lambda _: kept.key
        taken = self._taken.setdefault(kind, [])
        places = free.best(claim, rows, taken)
        taken.append(places)
        return places != NO_OFFER, lambda row: free.shelves[kind].name_at(places[row])

    def _provisionable_for(self, claim: PersistentVolumeClaim, rows: Array) -> Array:
        storage_class = self._storage.classes[storage_class_of(claim)]
        if not _provisions(storage_class):
            return np.zeros(len(rows), bool)
        return rows & nodes_allowed_by(self._nodes, storage_class)

    def _with_space_for(self, claim: PersistentVolumeClaim, rows: Array) -> Array:
        capacities, name = self._storage.capacities, storage_class_of(claim)
        is_tracked = self._storage.classes[name].provisioner in capacities.drivers
        if not (is_tracked and _is_sized(claim)):
            return rows
        return capacities.with_room(rows, name, size_of(claim))


def _is_made_for_gang(pod: Pod, storage: Storage, claim: PersistentVolumeClaim) -> bool:
    """Other pods wait for such a volume, but it is not made until the gang is bound."""
    is_for_many = not {"ReadWriteMany", "ReadOnlyMany"}.isdisjoint(claim.spec.access_modes)
    return bool(pod.gang and is_for_many and storage.promised_node(claim))


def _provisions(storage_class: StorageClass) -> bool:
    return storage_class.provisioner not in ("", "kubernetes.io/no-provisioner")


def _is_sized(claim: PersistentVolumeClaim) -> bool:
    return claim.spec.resources is not None and "storage" in claim.spec.resources.requests
