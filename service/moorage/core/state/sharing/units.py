"""The units that are bound or reserved, and what is known of those that wait."""

from collections.abc import Container
from typing import NamedTuple

import msgspec

from moorage.core.model.requests import Amounts
from moorage.core.pods.pod import NON_PREEMPTIBLE, Pod
from moorage.core.state.sharing.amounts import Pairs, requested
from moorage.core.state.sharing.queue import Queue

WalkKey = tuple[int, int, int]


class RunningUnit(msgspec.Struct, eq=False, gc=False):
    """A pod, or the pods of a gang that are evicted or reserved as one. See `running_unit`."""

    pods: dict[str, Pod]
    leaf: Queue | None
    priority: int
    amounts: Amounts
    key: WalkKey
    is_bound: bool
    non_preemptible: bool
    # A minimum has these two for all the pods that would go with it.
    takes_non_preemptible: bool
    is_spared: bool
    minimum: "RunningUnit | None"  # its gang's, if it is another unit of an indivisible gang
    age: tuple[int, int] = (0, 0)  # the least of its pods', if they are in a gang
    further: "dict[str, RunningUnit] | None" = None  # set if it is such a minimum
    counted: Pairs = ()
    borrowing: bool = False
    protected_until_us: int = 0  # 0 once its minimum run time is over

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


def running_unit(
    pods: list[Pod], leaf: Queue | None, priority: int, minimum: RunningUnit | None = None
) -> RunningUnit:
    first = pods[0]
    non_preemptible = first.policy in NON_PREEMPTIBLE
    unit = RunningUnit(
        {first.key: first},
        leaf,
        priority,
        first.template.requests.amounts,
        walk_key(priority, first.seniority, minimum),
        bool(first.node),
        non_preemptible,
        non_preemptible,
        is_spared(first),
        minimum,
    )
    if first.gang:
        unit.age = min([pod.age for pod in pods])
    if len(pods) > 1:
        unit.pods, unit.amounts = {pod.key: pod for pod in pods}, requested(pods)
        unit.key = walk_key(priority, min([pod.seniority for pod in pods]), minimum)
        unit.non_preemptible = unit.takes_non_preemptible = any(p.non_preemptible for p in pods)
    return unit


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


class Assignment(msgspec.Struct, frozen=True, gc=False):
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
