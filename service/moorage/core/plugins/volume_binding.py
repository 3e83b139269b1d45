"""Keeps a pod where its volumes can be reached, and finds volumes for claims that wait for it."""

from collections.abc import Iterator

from moorage.core.node_masks import named
from moorage.core.nodes import Host, NodeTable
from moorage.core.plugins.base import Check, Plugin, Reach, Refused
from moorage.core.plugins.volume_restrictions import find_claim
from moorage.core.pod import Claim, Pod
from moorage.core.rows import Column
from moorage.core.selectors import Matcher, Selector
from moorage.core.storage import Storage, class_of
from moorage.core.storage_topology import RowSet, as_mask, as_row_set, rows_allowed_by
from moorage.wire.objects import PersistentVolume, PersistentVolumeClaim
from moorage.wire.quantity import thousandths

_UNREACHABLE = "node(s) didn't match PersistentVolume's node affinity"
_NONE_TO_BIND = "node(s) didn't find available persistent volumes to bind"
_MISSING = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"


class VolumeBinding(Plugin):
    def own_checks(self, pod: Pod) -> Iterator[Check]:
        storage = self.cluster.storage
        claims = [self._usable(pod, claim) for claim in pod.claims]
        bound = [claim for claim in claims if storage.has_volume(claim)]
        unbound = [claim for claim in claims if not storage.has_volume(claim)]
        if not all(map(storage.waits_for_consumer, unbound)):
            raise Refused("pod has unbound immediate PersistentVolumeClaims")
        volumes = [storage.volumes.get(storage.volume_name(claim.key)) for claim in bound]
        if volumes:
            reachable = as_row_set(self.nodes.present.array)
            for volume in filter(None, volumes):
                reachable &= rows_allowed_by(self.nodes, volume)
            yield self._check(_UNREACHABLE, reachable)
            if not all(volumes):
                yield self._check(_MISSING, ~reachable)
        if unbound:
            yield self._check(_NONE_TO_BIND, _Matching(self.nodes, storage, unbound).feasible())

    def settle(self, pod: Pod, host: Host) -> dict[str, str] | None:
        """The `volumes` of a bind to a node that has passed the checks."""
        storage = self.cluster.storage
        claims = [storage.claims[pod.claim_key(claim.name)] for claim in pod.claims]
        unbound = [claim for claim in claims if not storage.has_volume(claim)]
        return _Matching(self.nodes, storage, unbound).on(host.row) if unbound else None

    def _usable(self, pod: Pod, claim: Claim) -> PersistentVolumeClaim:
        found = find_claim(self.cluster.storage, pod, claim)
        subject = f'persistentvolumeclaim "{claim.name}"'
        if found.status.phase == "Lost":
            volume = found.spec.volume_name
            raise Refused(f'{subject} bound to non-existent persistentvolume "{volume}"')
        if found.metadata.deletion_timestamp:
            raise Refused(f"{subject} is being deleted")
        if claim.ephemeral and not _is_owned_by(found, pod):
            raise Refused(f"PVC {found.key} was not created for pod {pod.key} (pod is not owner)")
        return found

    def _check(self, reason: str, passing: RowSet) -> Check:
        column = Column(as_mask(passing, self.nodes.size))
        return Check(reason, Reach.NODE, lambda rows: rows.read(column), jointly=True)


class _Matching:
    """Claims choose in turn, smallest first; each takes the smallest volume that will do."""

    def __init__(self, nodes: NodeTable, storage: Storage, claims: list[PersistentVolumeClaim]):
        self._nodes, self._storage = nodes, storage
        self._claims = sorted({claim.key: claim for claim in claims}.values(), key=_requested)

    def feasible(self) -> RowSet:
        rows = as_row_set(self._nodes.present.array)
        taken: dict[str, RowSet] = {}
        for claim in self._claims:
            rows = self._choose(claim, rows, taken)[1]
        return rows

    def on(self, row: int) -> dict[str, str] | None:
        chosen: dict[str, str] = {}
        taken: dict[str, RowSet] = {}
        for claim in self._claims:
            chosen[claim.metadata.name], served = self._choose(claim, 1 << row, taken)
            if not served:
                return None
        return chosen

    def _choose(
        self, claim: PersistentVolumeClaim, rows: RowSet, taken: dict[str, RowSet]
    ) -> tuple[str, RowSet]:
        """On all these rows at once: the last volume chosen, if any, and the rows that serve it.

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
        return chosen, rows ^ (lacking & ~self._provisionable_for(claim))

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
        for volume in self._storage.volumes_of_class.get(class_of(claim), {}).values():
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
        storage_class = self._storage.classes[class_of(claim)]
        if storage_class.provisioner in ("", "kubernetes.io/no-provisioner"):
            return 0
        rows = rows_allowed_by(self._nodes, storage_class)
        promised = self._storage.promised_node(claim)
        return rows & as_row_set(named(self._nodes, [promised])) if promised else rows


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
