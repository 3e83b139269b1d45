"""Everything that a pod takes up by being on a node."""

from collections.abc import Collection, Hashable

from moorage.core.columns.counts import NodeCounts, NodesUsing
from moorage.core.columns.rows import OneRow
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.pods.pod import Pod
from moorage.core.state.changes import ClaimKey, WakeKey, claim_wake_key
from moorage.core.state.pod_sets import PodSets
from moorage.core.state.storage import Attachment, Storage
from moorage.wire.devices import DeviceNumbers

Attachments = frozenset[Attachment]


def attached(attachment: Attachment) -> Hashable:
    """The attachment's name among the things that nodes use. It is also its wake key."""
    return "attached", attachment


def can_be_watched(key: WakeKey) -> bool:
    """Whether it is of a kind that `Occupancy.touched_by` gives."""
    return key.of_pod_set if isinstance(key, NodeCounts) else isinstance(key, ClaimKey)


class Occupancy:
    """Keeps the counts that plugins read: resources, devices, sets of pods, ports and volumes."""

    def __init__(self, nodes: NodeTable, pod_sets: PodSets, storage: Storage) -> None:
        self._nodes, self._pod_sets_of, self._storage = nodes, pod_sets.of, storage
        self.nodes_using = NodesUsing()  # ports, disks, claims and attachments
        self._attached: dict[str, NodeCounts] = {}  # by driver: the distinct volumes
        self._attachments: dict[str, Attachments] = {}  # by pod, as they were counted
        self.given_devices: dict[str, DeviceNumbers] = {}  # by pod, in open transactions

    def count(
        self, pod: Pod, node: NodeInfo, sign: int, attachments: Attachments | None = None
    ) -> Attachments | None:
        """Put the pod on the node, or with a `sign` of -1 take it off.

        Taking it off returns its attachments, if it has volumes. To undo that, give them back.
        """
        template, rules = pod.template, pod.template.rules
        if sign > 0:
            node.pods[pod.key] = pod
        else:
            del node.pods[pod.key]
        self._nodes.load(node, template.requests, sign)
        if template.devices:
            numbers = pod.devices or self.given_devices.get(pod.key)
            self._nodes.load_devices(node, pod.key, template.devices, numbers, sign)
        if pod.key in self._pod_sets_of:
            for pod_set in self._pod_sets_of[pod.key]:
                pod_set.members_by_node.add(node, sign)
        for term in rules.terms:
            term.pod_set.term_owners.add(node, sign * term.weight)
        for thing in rules.uses:
            self.nodes_using.add(thing, node, sign)
        if pod.volume_claims or template.spec.volumes:
            return self._count_volumes(pod, node, sign, attachments)
        return None

    def touched_by(self, pod: Pod) -> dict[WakeKey, int]:
        """The counts through which the pod can matter beyond its node, and what it adds to each."""
        added: dict[WakeKey, int] = {}
        for pod_set in self._pod_sets_of.get(pod.key, ()):
            added[pod_set.members_by_node] = 1
        for term in pod.template.rules.terms:
            owners = term.pod_set.term_owners
            added[owners] = added.get(owners, 0) + term.weight
        for claim in pod.volume_claims:
            added[claim_wake_key(pod.claim_key(claim.name))] = 1
        return added

    def nodes_in(self, key: WakeKey) -> Collection[OneRow]:
        """The nodes whose pods add to a count that can be watched."""
        return key.by_node if isinstance(key, NodeCounts) else self.nodes_using.of(key)

    def attach(self, attachment: Attachment, node: NodeInfo, sign: int) -> None:
        """A volume counts once, however many pods and VolumeAttachments have it on the node."""
        if self.nodes_using.add(attached(attachment), node, sign):
            self.attached_by(attachment.driver).add(node, sign)

    def attached_by(self, driver: str) -> NodeCounts:
        return self._attached.get(driver) or self._attached.setdefault(driver, NodeCounts())

    def drivers_in_use(self) -> list[str]:
        return [name for name, each in self._attached.items() if each.by_node]

    def drop_idle_drivers(self) -> None:
        self._attached = {name: self._attached[name] for name in self.drivers_in_use()}

    def _count_volumes(
        self, pod: Pod, node: NodeInfo, sign: int, attachments: Attachments | None
    ) -> Attachments:
        if sign < 0:
            attachments = self._attachments.pop(pod.key)
        else:
            if attachments is None:
                attachments = self._storage.attachments(pod)
            self._attachments[pod.key] = attachments
        for claim in pod.volume_claims:
            self.nodes_using.add(claim_wake_key(pod.claim_key(claim.name)), node, sign)
        for each in attachments:
            self.attach(each, node, sign)
        return attachments
