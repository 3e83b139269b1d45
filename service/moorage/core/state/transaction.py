"""Trying something out on the real state, and undoing it afterwards."""

from collections.abc import Callable, Iterable
from typing import Self

import numpy as np

from moorage.core.columns.counts import DomainSums, NodeCounts
from moorage.core.columns.rows import Array
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Allocation, Pod
from moorage.core.pods.pod_set import PodSet
from moorage.core.state.claims.store import AssumedClaim
from moorage.core.state.cluster import Cluster
from moorage.core.state.storage import AssumedVolume


class Transaction:
    """Moves pods on and off nodes until its `with` ends, and then undoes everything.

    A transaction is never committed: only a decision changes the state for good. Transactions
    nest. Filters see the moves at once. Cached results see them only if the transaction is
    `journalled`, which costs a refresh of each row that it touches; reading them inside one that
    is not raises an error.
    """

    __slots__ = ("_cluster", "_journalled", "_undo")

    def __init__(self, cluster: Cluster, journalled: bool = False) -> None:
        self._cluster, self._journalled = cluster, journalled
        self._undo: list[tuple[Callable[..., object], tuple[object, ...]]] = []

    def __enter__(self) -> Self:
        self._cluster.transactions.append(self._journalled)
        return self

    def __exit__(self, *_: object) -> None:
        self._cluster.transactions.pop()
        while self._undo:
            step, arguments = self._undo.pop()
            step(*arguments)

    def add(self, pod: Pod, node: NodeInfo) -> None:
        """Put the pod on the node, unless it is there."""
        if pod.key not in node.pods:
            occupancy = self._cluster.occupancy
            occupancy.count(pod, node, 1)
            self._undo.append((occupancy.count, (pod, node, -1)))
            if self._journalled:
                self.note_change(node)

    def remove(self, pod: Pod, node: NodeInfo) -> None:
        """Take the pod off the node, if it is there."""
        if pod.key in node.pods:
            occupancy = self._cluster.occupancy
            attachments = occupancy.count(pod, node, -1)
            self._undo.append((occupancy.count, (pod, node, 1, attachments)))
            if self._cluster.holds.by_leaf:
                self._cluster.ledger.trial.removed.append((pod, node))
                self._undo.append((self._cluster.ledger.trial.removed.pop, ()))
            if self._journalled:
                self.note_change(node)

    def assume(self, pods: Iterable[Pod]) -> None:
        """Put each pod that has a reservation on its node, and take each bound one off its own."""
        nodes = self._cluster.nodes.by_name
        for pod in pods:
            if pod.reservation:
                self.add(pod, nodes[pod.reservation.node])
            else:
                self.remove(pod, nodes[pod.node])

    def shift(self, counts: NodeCounts, rows: Array, amounts: Array) -> None:
        """Add to the counts' sums over domains, as pods in those rows would, but move no pod."""
        for sums in counts.all_sums():
            added = np.bincount(sums.domains.counted_in.array[rows], amounts, sums.domains.length)
            added[0] = 0
            _add_to(sums, added)
            self._undo.append((_add_to, (sums, -added)))

    def settle_claims(self, pod: Pod, node: NodeInfo, allocation: Allocation) -> None:
        storage = self._cluster.storage
        for name, volume in (allocation.volumes or {}).items():
            key = pod.claim_key(name)
            self._undo.append((storage.assume, (key, storage.assumed_volumes.get(key))))
            storage.assume(key, AssumedVolume(volume, node.name))
        claims = self._cluster.resource_claims
        for each in allocation.claims:
            key = pod.claim_key(each.claim)
            self._undo.append((claims.assume, (key, claims.assumed.get(key), True)))
            claims.assume(key, AssumedClaim(each, pod.key), is_trial=True)

    def give(self, pod: Pod, node: NodeInfo, choice: Allocation) -> None:
        """The pod has been placed on the node, and now gets one of its plugins' `choices`."""
        if choice.devices:
            occupancy = self._cluster.occupancy
            self.remove(pod, node)
            occupancy.given_devices[pod.key] = choice.devices
            self._undo.append((occupancy.given_devices.pop, (pod.key,)))
            self.add(pod, node)

    def place(self, pod: Pod, node: NodeInfo, allocation: Allocation) -> None:
        """Do as a bind would: the pod settles its claims too, and takes its share of each limit."""
        cluster = self._cluster
        if allocation.volumes or allocation.claims:
            self.settle_claims(pod, node, allocation)
        if pod.resource_claims:
            cluster.resource_claims.index_trial_user(pod, True)
            self._undo.append((cluster.resource_claims.index_trial_user, (pod, False)))
        self.add(pod, node)
        if cluster.ledger.is_used:
            cluster.ledger.trial.place(pod, node, 1)
            self._undo.append((cluster.ledger.trial.place, (pod, node, -1)))
        if pod.non_preemptible:
            cluster.count_non_preemptible(pod, 1)
            self._undo.append((cluster.count_non_preemptible, (pod, -1)))

    def evict(self, victims: Iterable[Pod]) -> None:
        """Take bound pods off their nodes, and out of what counts against their limits."""
        nodes, ledger = self._cluster.nodes.by_name, self._cluster.ledger
        for pod in victims:
            self.remove(pod, nodes[pod.node])
            if ledger.is_used and (limits := ledger.limits_over(pod, ledger.leaf_of(pod))):
                ledger.trial.evict(pod, limits, 1)
                self._undo.append((ledger.trial.evict, (pod, limits, -1)))

    def introduce(self, pod: Pod, pod_sets: tuple[PodSet, ...]) -> None:
        """Have a pod that is only supposed be counted in these sets, if it is put on a node."""
        of_pod = self._cluster.pod_sets.of
        if pod.key in of_pod:
            self._undo.append((of_pod.__setitem__, (pod.key, of_pod[pod.key])))
        else:
            self._undo.append((of_pod.__delitem__, (pod.key,)))
        of_pod[pod.key] = pod_sets

    def on_undo(self, step: Callable[..., object], *arguments: object) -> None:
        """For a change that the caller has made to something of its own."""
        self._undo.append((step, arguments))

    def note_change(self, node: NodeInfo) -> None:
        """Have cached results for the node worked out again, now and after the undoing."""
        journal = self._cluster.nodes.journal
        journal.append(node.row)
        self._undo.append((journal.append, (node.row,)))


def _add_to(sums: DomainSums, by_domain: Array) -> None:
    sums.sums.array += by_domain
    sums.total += int(by_domain.sum())
