"""Keeps a pod where its volumes can be reached, and finds volumes for claims that wait for it."""

from collections.abc import Iterator

import numpy as np

from moorage.core.node_masks import NodeTerms, named, required_terms, selected_by, selected_by_any
from moorage.core.nodes import Host, NodeTable
from moorage.core.plugins.base import Check, Plugin, Reach, Refused
from moorage.core.plugins.volume_restrictions import find_claim
from moorage.core.pod import Claim, Pod
from moorage.core.rows import Array, Column
from moorage.core.selectors import Requirement, Selector
from moorage.core.storage import Storage, class_of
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
            reachable = self.nodes.present.array.copy()
            for volume in filter(None, volumes):
                reachable &= selected_by_any(self.nodes, _affinity(volume))
            yield _check(_UNREACHABLE, reachable)
            if not all(volumes):
                yield _check(_MISSING, ~reachable)
        if unbound:
            yield _check(_NONE_TO_BIND, _Matching(self.nodes, storage, unbound).feasible())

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


def _check(reason: str, mask: Array) -> Check:
    column = Column(mask)
    return Check(reason, Reach.NODE, lambda rows: rows.read(column), jointly=True)


class _Matching:
    """Claims choose in turn, smallest first; each takes the smallest volume that will do."""

    def __init__(self, nodes: NodeTable, storage: Storage, claims: list[PersistentVolumeClaim]):
        self._nodes, self._storage = nodes, storage
        self._claims = sorted({claim.key: claim for claim in claims}.values(), key=_requested)
        self._offers = [self._offers_to(claim) for claim in self._claims]
        self._provisionable = [self._provisionable_for(claim) for claim in self._claims]

    def feasible(self) -> Array:
        mask = np.logical_and.reduce(self._provisionable)
        for row in {row for offers in self._offers for row in offers}:
            mask[row] = self.on(row) is not None
        return np.asarray(mask)

    def on(self, row: int) -> dict[str, str] | None:
        chosen: dict[str, str] = {}
        for claim, offers, provisionable in zip(
            self._claims, self._offers, self._provisionable, strict=True
        ):
            volume = next((name for name in offers.get(row, ()) if name not in chosen.values()), "")
            if not volume and not provisionable[row]:
                return None
            chosen[claim.metadata.name] = volume
        return chosen

    def _offers_to(self, claim: PersistentVolumeClaim) -> dict[int, list[str]]:
        """By row, the best volumes: enough that the pod's other claims cannot take them all."""
        if self._storage.promised_node(claim):
            return {}
        suitable = sorted(self._suitable(claim), key=lambda each: (_capacity(each), each.key))
        set_aside = [each for each in suitable if each.spec.claim_ref][:1]
        offers: dict[int, list[str]] = {}
        seen: dict[NodeTerms, int] = {}
        for volume in set_aside or suitable:
            terms = _affinity(volume)
            seen[terms] = seen.get(terms, 0) + 1
            if seen[terms] <= len(self._claims):
                for row in _rows_in_reach(self._nodes, terms):
                    offers.setdefault(row, []).append(volume.key)
        return offers

    def _suitable(self, claim: PersistentVolumeClaim) -> Iterator[PersistentVolume]:
        wanted, size = claim.spec, _requested(claim)
        selector = Selector.of(wanted.selector or {})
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
                and selector.matches(volume.metadata.labels)
                and set(wanted.access_modes) <= set(spec.access_modes)
            ):
                yield volume

    def _provisionable_for(self, claim: PersistentVolumeClaim) -> Array:
        nodes, storage_class = self._nodes, self._storage.classes[class_of(claim)]
        mask = np.zeros(nodes.size, bool)
        if storage_class.provisioner in ("", "kubernetes.io/no-provisioner"):
            return mask
        mask |= not storage_class.allowed_topologies
        for term in storage_class.allowed_topologies:
            if expressions := term.match_label_expressions:
                wanted = (Requirement(e.key, "In", frozenset(e.values)) for e in expressions)
                mask |= selected_by(nodes, Selector(frozenset(wanted)))
        promised = self._storage.promised_node(claim)
        return mask & named(nodes, [promised]) if promised else mask


def _affinity(volume: PersistentVolume) -> NodeTerms:
    affinity = volume.spec.node_affinity
    terms = required_terms(affinity.required if affinity else None)
    # kube-scheduler ignores `matchFields` here.
    return terms and frozenset(term._replace(names=frozenset()) for term in terms)


def _rows_in_reach(nodes: NodeTable, terms: NodeTerms) -> list[int]:
    rows: list[int] = nodes.memo(
        ("reach", terms), lambda: selected_by_any(nodes, terms).nonzero()[0]
    ).tolist()
    return rows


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
