"""The units that are bound or reserved, and what is known of those that wait."""

from collections.abc import Container
from typing import NamedTuple

from moorage.core.model.requests import Amounts
from moorage.core.pods.pod import Pod
from moorage.core.state.sharing.amounts import Pairs, requested
from moorage.core.state.sharing.queue import Queue

WalkKey = tuple[int, int, int]


class RunningUnit:
    """A pod, or the pods of a gang that are evicted or reserved as one."""

    __slots__ = (
        "age",
        "amounts",
        "borrowing",
        "counted",
        "further",
        "is_bound",
        "is_spared",
        "key",
        "leaf",
        "minimum",
        "non_preemptible",
        "pods",
        "priority",
        "protected_until_us",
        "takes_non_preemptible",
    )

    def __init__(
        self,
        pods: list[Pod],
        leaf: Queue | None,
        priority: int,
        minimum: "RunningUnit | None" = None,
    ) -> None:
        first = pods[0]
        self.leaf, self.priority, self.is_bound = leaf, priority, bool(first.node)
        self.minimum = minimum  # its gang's, if it is another unit of an indivisible gang
        self.further: dict[str, RunningUnit] | None = None  # set if it is such a minimum
        self.borrowing = False
        self.protected_until_us = 0  # 0 once its minimum run time is over
        self.counted: Pairs = ()
        self.pods = {first.key: first}
        self.amounts: Amounts = first.template.requests.amounts
        self.non_preemptible, self.age = first.non_preemptible, first.age
        seniority = first.seniority
        if len(pods) > 1:
            self.pods, self.amounts = {pod.key: pod for pod in pods}, requested(pods)
            self.non_preemptible = any(pod.non_preemptible for pod in pods)
            self.age = min(pod.age for pod in pods)
            seniority = min(pod.seniority for pod in pods)
        self.key = walk_key(priority, seniority, minimum)
        # A minimum sets these for all the pods that would go with it.
        self.is_spared, self.takes_non_preemptible = is_spared(first), self.non_preemptible

    @property
    def is_indivisible(self) -> bool:
        return self.is_bound and (self.further is not None or self.minimum is not None)

    @property
    def is_exposed(self) -> bool:
        """Whether a queued unit that outranks it might evict it, by itself or with its minimum."""
        is_shielded = self.is_spared or self.takes_non_preemptible
        return self.is_bound and not (is_shielded or (self.protected_until_us and not self.minimum))

    def taken(self) -> list[Pod]:
        """The pods that evicting it names."""
        further = (self.further or {}).values()
        return [pod for unit in (self, *further) for pod in unit.pods.values()]


def is_spared(pod: Pod) -> bool:
    """Whether nobody may evict it just now."""
    return not pod.priority_known or bool(pod.eviction_backoff and pod.eviction_backoff.until_us)


def walk_key(priority: int, seniority: int, minimum: RunningUnit | None) -> WalkKey:
    """A gang's other units come after its minimum, since their coverage rests on that one's."""
    if minimum is None:
        return -priority, seniority, -1
    return -priority, max(seniority, minimum.key[1]), seniority


def counted_part(amounts: Amounts, counted: Container[str]) -> Pairs:
    return tuple([pair for pair in amounts.items() if pair[0] in counted])


class Assignment(NamedTuple):
    """Where a waiting pod waits. A pod that is simply outside has none."""

    leaf: Queue | None
    priority: int  # its unit's
    blocker: str = ""  # why it cannot act; it is then in no gang's party
    may_hold: bool = False  # it has waited for long enough


class Ask(NamedTuple):
    """All that decides whether a waiting unit of a leaf is covered."""

    priority: int
    counted: Pairs
    non_preemptible: bool
    gang: str
    seniority: int | None  # of its first hold
    reserved: str  # the key of a member that has a reservation
