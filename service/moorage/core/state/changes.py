"""What has happened to the state since the scheduling loop last looked.

The state only takes notes here. The loop reads them between turns, to keep its pending pods in
step and to wake the parked ones that may have been helped.
"""

from collections.abc import Hashable
from typing import NamedTuple

from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Pod

# Something that a parked pod can wait on: a NodeCounts, a NodeInfo, or one of the keys below.
WakeKey = Hashable
NODES, BUDGETS, STORAGE_CLASSES = "nodes", "budgets", "storage classes"
BUDGET_SELECTORS = "budget selectors"  # whom they cover; BUDGETS is any change to any of them
OBJECTS = "objects"  # any object but a pod, or the set of suspect nodes
ANY_POD = "any pod"  # a pod on any node, or a reservation
LOWEST_PRIORITY = "lowest priority"  # of the bound pods, which decides whether to look for victims
SHARES = "shares"  # any queue's usage, entitlement or load
OVERDRAWN = "overdrawn"  # the same, under a limit that is too low for all the reservations
TOPOLOGIES = "topologies"  # any Topology object
HOLDS = "holds"  # any hold, or against whom it stands
ANYTHING = "anything"  # notified along with every other key
_MOST_MOVES_NOTED = 1024


class ClaimKey(NamedTuple):
    claim: str


def claim_wake_key(key: str) -> WakeKey:
    return ClaimKey(key)


def free_volumes_wake_key(storage_class: str) -> WakeKey:
    return ("free volumes", storage_class)


def quota_wake_key(namespace: str) -> WakeKey:
    return ("quota", namespace)


def pool_wake_key(resource: str) -> WakeKey:
    return ("pool", resource)


def guarantee_wake_key(leaf: str) -> WakeKey:
    return ("guarantee", leaf)


def budget_wake_key(key: str) -> WakeKey:
    return ("budget", key)


def gang_wake_key(key: str) -> WakeKey:
    return ("gang", key)


def resource_wake_key(name: str) -> WakeKey:
    return ("resource", name)


class Move(NamedTuple):
    """A bound pod or a reservation came to a node, left it, or changed there."""

    pod: Pod
    node: NodeInfo
    sign: int  # what that adds to the node after evictions: 0 if a named victim has left


class Notes:
    """The changes that may help a parked pod."""

    __slots__ = (
        "changed_nodes",
        "freed_nodes",
        "moved_gangs",
        "nodes_to_evict_on",
        "notified",
        "shifted_pods",
    )

    def __init__(self) -> None:
        self.freed_nodes: set[NodeInfo] = set()  # a pod that did not fit there may fit now
        self.nodes_to_evict_on: set[NodeInfo] = set()  # one that could not preempt there may now
        self.changed_nodes: set[NodeInfo] = set()  # the node object is new or different
        # For each key, the moves that were all that changed, or else None.
        self.notified: dict[WakeKey, list[Move] | None] = {}
        self.moved_gangs: set[str] = set()  # their reservations may count against other pods now
        self.shifted_pods: set[str] = set()  # bound or reserved, and outranked by other pods now


class Changes:
    """Its size is bounded by the pool and by what is watched, even if nobody reads it."""

    def __init__(self) -> None:
        # A waiting pod that has changed is in both: it leaves its lane, and enters another.
        self.left: list[str] = []
        # If `Arrivals` has just copied a pod's record from a model, that model is the value.
        self.entered: dict[str, Pod | None] = {}
        self.listening = False  # while no pod is parked, nothing else is worth noting
        self.lapses = 0  # how often it has stopped listening
        self.watched: dict[WakeKey, int] = {}  # with the number of watchers
        self.notes: Notes | None = None
        self.changed_holds: set[str] = set()  # by their leaves' names
        self.any_hold_ended = False

    def stopped_waiting(self, key: str) -> None:
        if key in self.entered:
            del self.entered[key]
        else:
            self.left.append(key)

    def requeue(self, pod: Pod) -> None:
        """The pod's record is the same, but its class or its gang's state may be another."""
        if pod.waiting:
            self.stopped_waiting(pod.key)
            self.entered[pod.key] = None
            if pod.hold:
                self.changed_holds.add(pod.hold.queue)

    def hold_ended(self, leaf: str) -> None:
        self.changed_holds.discard(leaf)
        self.any_hold_ended = True

    def listen(self, listening: bool) -> None:
        self.listening = listening
        if not listening:
            self.notes, self.lapses = None, self.lapses + 1

    def watch(self, key: WakeKey) -> None:
        self.watched[key] = self.watched.get(key, 0) + 1

    def unwatch(self, key: WakeKey) -> None:
        if left := self.watched.pop(key) - 1:
            self.watched[key] = left

    def notify(self, key: WakeKey, move: Move | None = None) -> None:
        if key in self.watched:
            notified = self._open_notes().notified
            moves = notified.setdefault(key, [])
            if move is None or moves is None or len(moves) == _MOST_MOVES_NOTED:
                notified[key] = None
            else:
                moves.append(move)
        if ANYTHING in self.watched:
            self._open_notes().notified[ANYTHING] = None

    def victims_changed(self, node: NodeInfo) -> None:
        """The node has no more free room than before, but other pods may be evicted for it."""
        if self.listening:
            self._open_notes().nodes_to_evict_on.add(node)

    def room_freed(self, node: NodeInfo) -> None:
        if self.listening:
            self._open_notes().freed_nodes.add(node)

    def gang_moved(self, gang: str) -> None:
        """The gang has reservations, and its place in the queue may be another."""
        if self.listening:
            self._open_notes().moved_gangs.add(gang)

    def pod_shifted(self, key: str) -> None:
        if self.listening:
            self._open_notes().shifted_pods.add(key)

    def node_changed(self, node: NodeInfo) -> None:
        if self.listening:
            self._open_notes().changed_nodes.add(node)
            self.room_freed(node)
            for key in (node, NODES, OBJECTS):
                self.notify(key)
            for name in node.allocatable:
                self.notify(resource_wake_key(name))

    def node_deleted(self, node: NodeInfo) -> None:
        if self.notes:
            self.notes.freed_nodes.discard(node)
            self.notes.nodes_to_evict_on.discard(node)
            self.notes.changed_nodes.discard(node)
        for key in (node, NODES, OBJECTS):
            self.notify(key)

    def take_notes(self) -> Notes:
        notes, self.notes = self._open_notes(), None
        return notes

    def _open_notes(self) -> Notes:
        if self.notes is None:
            self.notes = Notes()
        return self.notes
