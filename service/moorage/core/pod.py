"""A pod as the scheduler knows it.

Records are immutable: a change is a new record given to `Cluster.put`. So every index is kept in
one place, and a snapshot needs only a list of the records.
"""

from typing import NamedTuple

import msgspec

from moorage.core.template import Template

DEFAULT_POLICY = "PreemptLowerPriority"
_EVICTING = (DEFAULT_POLICY, "NonPreemptible")
_PROTECTED = ("NonPreemptible", "NonPreemptiblePreemptNever")
_ARRIVAL_BITS = 64
_FIRST_BACKOFF_US, _LONGEST_BACKOFF_US = 1_000_000, 60_000_000


class Claim(NamedTuple):
    name: str
    ephemeral: bool


class Reservation(NamedTuple):
    node: str
    victims: tuple[int, ...]  # by `bound_order`, which no later pod of the same name shares
    since_us: int


class Backoff(NamedTuple):
    failures: int = 0
    until_us: int = 0  # 0 once it is over

    def after_failure(self, now_us: int) -> "Backoff":
        length_us = min(_FIRST_BACKOFF_US << min(self.failures, 6), _LONGEST_BACKOFF_US)
        return Backoff(self.failures + 1, now_us + length_us)

    def at(self, now_us: int) -> "Backoff":
        return self if now_us < self.until_us else Backoff(self.failures)


class Pod(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    key: str
    namespace: str
    uid: str
    labels: dict[str, str]
    template: Template
    arrival: int  # the log position of its first event
    since_us: int  # when it last began to wait
    waiting: bool = False
    priority: int = 0
    policy: str = DEFAULT_POLICY
    ranked: bool = True  # False while its PriorityClass is unknown

    node: str = ""
    bound_order: int = 0
    bind_seq: int = 0  # of our latest bind
    bind_stands: bool = False  # the pod is where that bind put it
    reservation: Reservation | None = None
    reported: bool = False

    # Its own, so that they do not split classes.
    pin: str = ""
    claims: tuple[Claim, ...] = ()
    gang: str = ""
    controller: tuple[str, str] | None = None  # kind and key

    annotated_policy: str = ""
    first_labels: dict[str, str] | None = None  # set once `labels` differ from those at arrival
    terminating: bool = False
    finished: bool = False
    ready: bool = True
    start_us: int | None = None

    owed: bool = False  # a sync showed that its bind or preempt has to be said again
    settled: dict[str, str] | None = None  # the `volumes` of its bind
    backoffs: dict[str, Backoff] | None = None  # by node
    marked: bool = False
    charged: tuple[str, ...] = ()  # the budgets that it was named against
    spared: Backoff | None = None
    set_aside: bool = False  # the core failed on it, so it is held until it changes or is synced

    @property
    def order(self) -> int:
        """Its place in the queue: by priority, then by arrival."""
        return (-self.priority << _ARRIVAL_BITS) + self.arrival

    @property
    def evicts(self) -> bool:
        return self.policy in _EVICTING

    @property
    def protected(self) -> bool:
        return self.policy in _PROTECTED

    @property
    def age(self) -> tuple[int, int]:
        """Lower is older. One that has not started is newest, in order of binding."""
        return (1, self.bound_order) if self.start_us is None else (0, self.start_us)

    @property
    def importance(self) -> tuple[int, tuple[int, int], int]:
        """Lower is more important."""
        return -self.priority, self.age, self.bound_order

    @property
    def avoided(self) -> tuple[str, ...]:
        """The nodes that it keeps off for now."""
        return tuple(node for node, each in (self.backoffs or {}).items() if each.until_us)

    @property
    def timers_us(self) -> list[int]:
        backoffs = [*(self.backoffs or {}).values(), self.spared]
        return [each.until_us for each in backoffs if each and each.until_us]

    def claim_key(self, name: str) -> str:
        return f"{self.namespace}/{name}"


def priority_at(order: int) -> int:
    return -(order >> _ARRIVAL_BITS)
