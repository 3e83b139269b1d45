"""Keeps a pod where its resource claims can have their devices, and allocates those."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial

import numpy as np
from msgspec.json import encode
from msgspec.structs import replace

from moorage.core.columns.rows import Array, Column
from moorage.core.model.node_terms import only_labels, required_terms
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.masks import selected_by_any
from moorage.core.plugins.base import Filter, Plugin, PreFilterFailed, Scope, Supply
from moorage.core.pods.pod import Allocation, Pod, PodClaim
from moorage.core.state.changes import WakeKey
from moorage.core.state.claims.demand import Problem
from moorage.core.state.claims.outcomes import Outcomes
from moorage.core.state.claims.search import MANY
from moorage.core.state.claims.store import (
    DEVICES_OFFERED,
    DEVICES_TAKEN,
    MAX_CLAIM_USERS,
    device_class_wake_key,
    resource_claim_wake_key,
)
from moorage.wire.decisions import AllocatedClaim
from moorage.wire.resource_claims import AllocatedDevice, ResourceClaimSpec, SliceSpec
from moorage.wire.rules import NodeSelector, NodeSelectorTerm, Requirement

_UNREACHABLE = "resourceclaim not available on the node"


class DynamicResources(Plugin):
    applies_if_set = ("resource_claims",)

    def not_ready(self, pod: Pod) -> str:
        for each in pod.resource_claims if self.profile.allocates_claims else ():
            if reason := self._why_unusable(pod, each):
                return reason
        return ""

    def pod_filters(self, pod: Pod) -> Iterator[Filter]:
        if not self.profile.allocates_claims:
            return
        if reason := self.not_ready(pod):
            raise PreFilterFailed(reason)
        store, keys = self.resource_claims, pod.resource_claim_keys
        unallocated = store.unallocated(pod)
        allocated = [key for key in keys if key not in unallocated]
        for key in allocated:
            if store.is_full_without(key, pod):
                name = store.claims[key].metadata.name
                raise PreFilterFailed(
                    f'resourceclaim "{name}" has {MAX_CLAIM_USERS} users, the most that it may'
                )
        if unallocated:
            outcomes = self._outcomes(unallocated)
            if outcomes.demand.problem:
                raise PreFilterFailed(_reason(outcomes.demand.problem, pod, unallocated))
            for problem, passing in outcomes.refusals():
                yield _filter(_reason(problem, pod, unallocated), passing)
        # The idle ones come first, so that each is asked about a node that it refuses.
        for key in sorted(allocated, key=lambda key: not store.is_idle_but_for(key, pod)):
            yield from self._where_allocated(pod, key)

    def allocate(self, pod: Pod, node: NodeInfo, so_far: Allocation) -> Allocation:
        if not self.profile.allocates_claims:
            return so_far
        store, given = self.resource_claims, dict[str, AllocatedClaim]()
        if unallocated := store.unallocated(pod):
            picks = self._outcomes(unallocated).on(node)
            for place, key in enumerate(unallocated):
                own = [(a, s.spec, at) for a, s, at in picks if a.claim == place]
                devices = [
                    AllocatedDevice(a.name, s.driver, s.pool.name, s.devices[at].name, is_admin)
                    for a, s, at in own
                    for is_admin in [a.terms.admin_access]
                ]
                metadata, selector = store.claims[key].metadata, _reaching([s for _, s, _ in own])
                given[key] = AllocatedClaim(metadata.name, tuple(devices), selector, metadata.uid)
        keys = pod.resource_claim_keys
        for key in keys:
            if (assumed := store.assumed.get(key)) and not assumed.pod:
                given[key] = assumed.allocated
        return replace(so_far, claims=tuple([given[key] for key in keys if key in given]))

    def likeness(self, pod: Pod) -> Hashable:
        """A claim that is the pod's alone, and is yet to be allocated, counts only by its spec."""
        if not self.profile.allocates_claims:
            return ()
        store, parts = self.resource_claims, list[Hashable]()
        if len(pod.resource_claim_keys) != len(pod.resource_claims):
            return pod.key
        for each in pod.resource_claims:
            key = pod.claim_key(each.claim)
            is_own = len(store.users.get(key, ())) == 1 and not self._why_unusable(pod, each)
            if is_own and not store.is_allocated(key):
                parts.append((each.entry, encode(store.claims[key].spec)))
            elif each.from_template or (key in store.claims and store.is_reserved_for(key, pod)):
                return pod.key
            else:
                parts.append((each.entry, key))
        return tuple(parts)

    def wake_keys(self, pod: Pod) -> Iterator[WakeKey]:
        if not self.profile.allocates_claims:
            return
        yield from map(resource_claim_wake_key, pod.resource_claim_keys)
        if outcomes := self._outcomes_if_usable(pod):
            yield from map(device_class_wake_key, outcomes.demand.classes)
            if not outcomes.demand.problem:
                yield DEVICES_OFFERED
                # The loss of a device can end a reservation or a hold, or lead a gang elsewhere.
                if pod.reservation or pod.hold or pod.gang or outcomes.in_doubt() is not None:
                    yield DEVICES_TAKEN

    def supplies(self, pod: Pod) -> Iterator[Supply]:
        store = self.resource_claims
        if self.profile.allocates_claims and self._outcomes_if_usable(pod):
            unallocated = store.unallocated(pod)
            supply = self._supply_for(unallocated)
            for key in pod.resource_claim_keys:
                yield replace(supply, holds_until=resource_claim_wake_key(key))
            if pod.gang and (own := [key for key in unallocated if len(store.users[key]) == 1]):
                yield replace(self._supply_for(own), is_used_up=True)

    def _supply_for(self, keys: list[str]) -> Supply:
        specs = [self.resource_claims.claims[key].spec for key in keys]
        return Supply(f"\0{encode(specs).decode()}", 1, partial(self._most_copies, specs))

    def _most_copies(self, specs: Sequence[ResourceClaimSpec]) -> Array:
        outcomes = self.resource_claims.outcomes_of(specs)
        if outcomes.demand.problem:  # one more turn makes the pod wait for its class instead
            return np.full(self.nodes.size, MANY)
        return outcomes.most_copies()

    def _outcomes(self, keys: list[str]) -> Outcomes:
        store = self.resource_claims
        return store.outcomes_of([store.claims[key].spec for key in keys])

    def _outcomes_if_usable(self, pod: Pod) -> Outcomes | None:
        if self.not_ready(pod):
            return None
        store = self.resource_claims
        unallocated = store.unallocated(pod)
        allocated = (key for key in pod.resource_claim_keys if key not in unallocated)
        if not unallocated or any(store.is_full_without(key, pod) for key in allocated):
            return None
        return self._outcomes(unallocated)

    def _why_unusable(self, pod: Pod, entry: PodClaim) -> str:
        if not entry.claim and entry.from_template:
            return f'pod "{pod.key}": ResourceClaim not created yet'
        if not entry.claim:
            return (
                f'resourceClaims "{entry.entry}" names no claim; '
                "give it a resourceClaimName or a resourceClaimTemplateName"
            )
        key = pod.claim_key(entry.claim)
        claim = self.resource_claims.claims.get(key)
        if claim is None:
            return f'could not find ResourceClaim "{key}"'
        if claim.metadata.deletion_timestamp:
            return f'resourceclaim "{entry.claim}" is being deleted'
        if entry.from_template and not pod.owns(claim.metadata):
            return f"ResourceClaim {key} was not created for pod {pod.key} (pod is not owner)"
        return ""

    def _where_allocated(self, pod: Pod, key: str) -> Iterator[Filter]:
        store = self.resource_claims
        claim = store.claims[key]
        allocation = claim.status.allocation or store.assumed[key].allocated
        if (terms := required_terms(allocation.node_selector)) is not None:
            yield replace(
                _filter(_UNREACHABLE, selected_by_any(self.nodes, terms)),
                only_labels=only_labels(terms),
                deallocate=claim.metadata.name if store.is_idle_but_for(key, pod) else "",
            )


def _filter(reason: str, passing: Array) -> Filter:
    column = Column(passing)
    return Filter(reason, Scope.STATIC, lambda rows: rows.read(column))


def _reason(problem: Problem, pod: Pod, unallocated: list[str]) -> str:
    """It calls a claim what the pod does, since the pods of a lane have only that in common."""
    text = f"{problem.text} ({problem.detail})" if problem.detail else problem.text
    if problem.claim is None:
        return text
    key = unallocated[problem.claim]
    entry = next(each.entry for each in pod.resource_claims if pod.claim_key(each.claim) == key)
    return f'claim "{entry}": {text}'


def _reaching(slices: list[SliceSpec]) -> NodeSelector | None:
    """The nodes that reach all of these. A slice's selector has one term."""
    if name := next((each.node_name for each in slices if each.node_name), ""):
        own = Requirement(key="metadata.name", operator="In", values=(name,))
        return NodeSelector((NodeSelectorTerm(match_fields=(own,)),))
    terms = [each.node_selector.node_selector_terms[0] for each in slices if each.node_selector]
    labels = {encode(rule): rule for term in terms for rule in term.match_expressions}
    fields = {encode(rule): rule for term in terms for rule in term.match_fields}
    term = NodeSelectorTerm(tuple(labels.values()), tuple(fields.values()))
    return NodeSelector((term,)) if terms else None
