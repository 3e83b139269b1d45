"""What has happened since parked pods were last looked at. `parking` says what each may wake."""

from collections.abc import Hashable

from moorage.core.nodes import Host
from moorage.core.queue import Lane

# A topic is anything that a parked lane can watch: a Tally, a Host, or one of these.
Topic = Hashable
NODES, BUDGETS, STORAGE_CLASSES, ANYTHING = "nodes", "budgets", "storage classes", "anything"
FOR_ALL = -(1 << 128)


def claim_topic(key: str) -> Topic:
    return ("claim", key)


def free_volumes_topic(storage_class: str) -> Topic:
    return ("free volumes", storage_class)


def quota_topic(namespace: str) -> Topic:
    return ("quota", namespace)


def gang_topic(key: str) -> Topic:
    return ("gang", key)


def resource_topic(name: str) -> Topic:
    return ("resource", name)


class Changes:
    def __init__(self) -> None:
        self.listening = False  # nothing is noted while nothing is parked
        self.watchers: dict[Topic, dict[Lane, None]] = {}
        self.noted = False  # whether any of the following holds anything
        self.eased: set[Host] = set()  # a pod that did not fit there may fit now
        self.described: set[Host] = set()  # the node itself is new or different
        # The earliest turn from which each change is seen: a pod that holds a reservation
        # does not see those made later in the queue.
        self.stirred: dict[Topic, int] = {}
        self.gangs: set[str] = set()  # whose turn may have moved, with their reservations

    def stir(self, topic: Topic, seen_from: int = FOR_ALL) -> None:
        if topic in self.watchers:
            self.stirred[topic] = min(seen_from, self.stirred.get(topic, seen_from))
            self.noted = True
        if ANYTHING in self.watchers:
            self.stirred[ANYTHING] = FOR_ALL
            self.noted = True

    def ease(self, host: Host) -> None:
        if self.listening:
            self.eased.add(host)
            self.noted = True

    def move_turn(self, gang: str) -> None:
        if self.listening:
            self.gangs.add(gang)
            self.noted = True

    def describe(self, host: Host) -> None:
        if self.listening:
            self.described.add(host)
            self.ease(host)
            for topic in (host, NODES, *map(resource_topic, host.allocatable)):
                self.stir(topic)

    def clear(self) -> None:
        self.noted = False
        self.eased.clear()
        self.described.clear()
        self.stirred.clear()
        self.gangs.clear()
