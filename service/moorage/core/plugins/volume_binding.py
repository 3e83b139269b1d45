"""Keeps a pod where its volumes can be reached, and finds volumes for claims that wait for it."""

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.core.columns.rows import Column
from moorage.core.model.names import ZONE
from moorage.core.model.selectors import Matcher, Selector
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.masks import named
from moorage.core.nodes.table import NodeTable
from moorage.core.plugins.base import Filter, PreFilterFailed, Scope
from moorage.core.plugins.volumes import VolumePlugin, find_claim
from moorage.core.pods.pod import Allocation, Pod, VolumeClaim
from moorage.core.state.storage import Storage, storage_class_of
from moorage.core.state.storage_topology import RowSet, as_mask, as_row_set, rows_allowed_by
from moorage.wire.objects import PersistentVolume, PersistentVolumeClaim
from moorage.wire.quantity import in_units, thousandths

_UNREACHABLE = "node(s) didn't match PersistentVolume's node affinity"
_NONE_TO_BIND = "node(s) didn't find available persistent volumes to bind"
_NO_SPACE = "node(s) did not have enough free storage"
_MISSING = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
_ALL_ROWS: RowSet = -1


class VolumeBinding(VolumePlugin):
    def pod_filters(self, pod: Pod, storage: Storage) -> Iterator[Filter]:
        claims = [self._usable(pod, storage, claim) for claim in pod.volume_claims]
        bound = [claim for claim in claims if storage.has_volume(claim)]
        unbound = [claim for claim in claims if not storage.has_volume(claim)]
        if not all(map(storage.waits_for_consumer, unbound)):
            raise PreFilterFailed("pod has unbound immediate PersistentVolumeClaims")
        volumes = [storage.volumes.get(storage.volume_name(claim.key)) for claim in bound]
        if volumes:
            reachable = as_row_set(self.nodes.present.array)
            for volume in filter(None, volumes):
                reachable &= rows_allowed_by(self.nodes, volume)
            yield self._filter(_UNREACHABLE, reachable)
            if not all(volumes):
                yield self._filter(_MISSING, ~reachable)
        for claim in unbound:
            if _is_made_for_gang(pod, storage, claim):
                yield self._filter(_NONE_TO_BIND, self._near_selected_node(storage, claim))
        if unbound := [each for each in unbound if not _is_made_for_gang(pod, storage, each)]:
            unserved, short_of_space = _Matching(self.nodes, storage, unbound).refusals()
            yield self._filter(_NONE_TO_BIND, ~unserved)
            if short_of_space:
                yield self._filter(_NO_SPACE, ~short_of_space)

    def allocate(
        self, pod: Pod, storage: Storage, node: NodeInfo, so_far: Allocation
    ) -> Allocation:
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
        return replace(so_far, volumes=_Matching(self.nodes, storage, unbound).on(node.row))

    def _usable(self, pod: Pod, storage: Storage, claim: VolumeClaim) -> PersistentVolumeClaim:
        found = find_claim(storage, pod, claim)
        subject = f'persistentvolumeclaim "{claim.name}"'
        if found.status.phase == "Lost":
            volume = found.spec.volume_name
            raise PreFilterFailed(f'{subject} bound to non-existent persistentvolume "{volume}"')
        if found.metadata.deletion_timestamp:
            raise PreFilterFailed(f"{subject} is being deleted")
        if claim.ephemeral and not _is_owned_by(found, pod):
            raise PreFilterFailed(
                f"PVC {found.key} was not created for pod {pod.key} (pod is not owner)"
            )
        return found

    def _near_selected_node(self, storage: Storage, claim: PersistentVolumeClaim) -> RowSet:
        """A volume that is made for one node is taken to reach its zone, as its class allows."""
        selected = self.nodes.by_name.get(storage.promised_node(claim))
        if selected is None:
            return 0
        zones = self.nodes.label(ZONE).codes
        allowed = rows_allowed_by(self.nodes, storage.classes[storage_class_of(claim)])
        return allowed & as_row_set(zones == zones[selected.row])

    def _filter(self, reason: str, passing: RowSet) -> Filter:
        column = Column(as_mask(passing, self.nodes.size))
        return Filter(reason, Scope.STATIC, lambda rows: rows.read(column), reported_together=True)


class _Matching:
    """Claims choose in turn, smallest first; each takes the smallest volume that will do."""

    def __init__(self, nodes: NodeTable, storage: Storage, claims: list[PersistentVolumeClaim]):
        self._nodes, self._storage = nodes, storage
        # This order also says which claim gives a node's reason, and is kube-scheduler's.
        self._claims = sorted(
            {claim.key: claim for claim in claims}.values(),
            key=lambda claim: -1 if storage.promised_node(claim) else _requested(claim),
        )

    def refusals(self) -> tuple[RowSet, RowSet]:
        """The rows on which some claim can have no volume, and those where it lacks only space."""
        present = rows = as_row_set(self._nodes.present.array)
        for promised in filter(None, map(self._storage.promised_node, self._claims)):
            rows &= as_row_set(named(self._nodes, [promised]))
        short_of_space = 0
        taken: dict[str, RowSet] = {}
        for claim in self._claims:
            if lacking := self._choose(claim, rows, taken)[1]:
                provisionable = lacking & self._provisionable_for(claim)
                served = provisionable and provisionable & self._with_space_for(claim)
                short_of_space |= provisionable ^ served
                rows ^= lacking ^ served
        return present ^ rows ^ short_of_space, short_of_space

    def on(self, row: int) -> dict[str, str]:
        """For a row that refuses no claim."""
        taken: dict[str, RowSet] = {}
        return {each.metadata.name: self._choose(each, 1 << row, taken)[0] for each in self._claims}

    def _choose(
        self, claim: PersistentVolumeClaim, rows: RowSet, taken: dict[str, RowSet]
    ) -> tuple[str, RowSet]:
        """On all these rows at once: the last volume chosen, if any, and the rows that have none.

        `taken` has, by volume, the rows on which one of the pod's claims has chosen it.
        """
        chosen, lacking = "", rows
        for volume in self._offers_to(claim):
            name = volume.key
            if here := lacking & rows_allowed_by(self._nodes, volume) & ~taken.get(name, 0):
                taken[name] = taken.get(name, 0) | here
                chosen, lacking = name, lacking ^ here
            if not lacking:
                break
        return chosen, lacking

    def _offers_to(self, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
        """The best first."""
        if self._storage.promised_node(claim):
            return []
        suitable = sorted(self._suitable(claim), key=lambda each: (_capacity(each), each.key))
        return [each for each in suitable if each.spec.claim_ref][:1] or suitable

    def _suitable(self, claim: PersistentVolumeClaim) -> Iterator[PersistentVolume]:
        wanted, size = claim.spec, _requested(claim)
        selector = wanted.selector and Matcher(Selector.of(wanted.selector))
        modes = set(wanted.access_modes)
        for volume in self._storage.volumes_of_class.get(storage_class_of(claim), {}).values():
            spec = volume.spec
            if (
                _capacity(volume) < size
                or spec.volume_mode != wanted.volume_mode
                or spec.volume_attributes_class_name != wanted.volume_attributes_class_name
                or volume.metadata.deletion_timestamp
                or volume.key in self._storage.claims_on
            ):
                continue
            if reference := spec.claim_ref:
                named_here = f"{reference.namespace}/{reference.name}" == claim.key
                if named_here and reference.uid in ("", claim.metadata.uid):
                    yield volume
            elif (
                volume.status.phase in ("", "Available")
                and (not selector or selector.matches(volume.metadata.labels))
                and modes.issubset(spec.access_modes)
            ):
                yield volume

    def _provisionable_for(self, claim: PersistentVolumeClaim) -> RowSet:
        storage_class = self._storage.classes[storage_class_of(claim)]
        if storage_class.provisioner in ("", "kubernetes.io/no-provisioner"):
            return 0
        return rows_allowed_by(self._nodes, storage_class)

    def _with_space_for(self, claim: PersistentVolumeClaim) -> RowSet:
        capacities, name = self._storage.capacities, storage_class_of(claim)
        is_sized = claim.spec.resources and "storage" in claim.spec.resources.requests
        if not is_sized or self._storage.classes[name].provisioner not in capacities.drivers:
            return _ALL_ROWS
        return capacities.rows_with_room(self._nodes, name, in_units("storage", _requested(claim)))


def _is_made_for_gang(pod: Pod, storage: Storage, claim: PersistentVolumeClaim) -> bool:
    """Other pods wait for such a volume, but it is not made until the gang is bound."""
    is_for_many = not {"ReadWriteMany", "ReadOnlyMany"}.isdisjoint(claim.spec.access_modes)
    return bool(pod.gang and is_for_many and storage.promised_node(claim))


def _requested(claim: PersistentVolumeClaim) -> int:
    resources = claim.spec.resources
    return thousandths(resources.requests.get("storage", 0)) if resources else 0


def _capacity(volume: PersistentVolume) -> int:
    return thousandths(volume.spec.capacity.get("storage", 0))


def _is_owned_by(claim: PersistentVolumeClaim, pod: Pod) -> bool:
    return any(
        owner.controller
        and (
            owner.uid == pod.uid if owner.uid and pod.uid else pod.claim_key(owner.name) == pod.key
        )
        for owner in claim.metadata.owner_references
    )
