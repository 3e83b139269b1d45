"""The pool resources, as a limit that is above every pod that requests one."""

from moorage.core.model.requests import Amounts
from moorage.core.pods.pod import Pod
from moorage.core.state.changes import Changes, pool_wake_key
from moorage.core.state.sharing.amounts import add, add_under
from moorage.core.state.sharing.queue import Queue
from moorage.core.state.sharing.units import RunningUnit


class Pool(Queue):
    """It is in no tree. Its `limit` is the capacities, and its sums are of those resources only."""

    def __init__(self, changes: Changes) -> None:
        super().__init__("", -1)
        self._changes = changes
        # By priority: what the bound units take that are not non-preemptible.
        self.preemptible: dict[int, Amounts] = {}

    def is_above(self, leaf: Queue | None) -> bool:
        return True

    def set_limit(self, limit: Amounts) -> None:
        for name, _ in limit.items() ^ self.limit.items():
            self._changes.notify(pool_wake_key(name))
        self.limit = limit

    def taken(self, name: str) -> int:
        """By the pods that are bound or have a reservation, victims included."""
        return self.usage.get(name, 0) + self.marked.get(name, 0)

    def count_pod(self, pod: Pod, sign: int) -> None:
        """It is bound to a known node, or has reserved one."""
        amounts = pod.template.pooled.items()
        add(self.marked if pod.evicting else self.usage, amounts, sign)
        if not pod.node:
            add(self.reserved, amounts, sign)
        elif pod.end_us is None and not pod.evicting:
            add(self.lasting, amounts, sign)

    def count_unit(self, unit: RunningUnit, sign: int) -> None:
        if unit.is_bound and not unit.non_preemptible and (amounts := self._part_of(unit)):
            add_under(self.preemptible, unit.priority, amounts, sign)

    def count_reclaimable(self, unit: RunningUnit, sign: int) -> None:
        add(self.reclaimable, self._part_of(unit), sign)

    def _part_of(self, unit: RunningUnit) -> list[tuple[str, int]]:
        return [each for each in unit.amounts.items() if each[0] in self.limit]
