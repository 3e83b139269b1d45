"""How many more victims each disruption budget allows, during one attempt."""

from collections import Counter
from collections.abc import Iterable, Iterator

from moorage.core.pods.pod import Pod
from moorage.core.state.budgets import Budget
from moorage.core.state.cluster import Cluster


class Allowances(dict[Budget, int]):
    """A budget's allowance is worked out when it is first asked for."""

    def __init__(self, cluster: Cluster) -> None:
        self._budgets = cluster.budgets
        self.strict = cluster.config.preemption.budgets == "strict"
        self.any_budget = bool(cluster.budgets.by_key)

    def __missing__(self, budget: Budget) -> int:
        self[budget] = allowed = self._budgets.allowance(budget, self.strict)
        return allowed

    def covering(self, pod: Pod) -> Iterator[Budget]:
        return self._budgets.covering(pod, self.strict)

    def spend(self, victim: Pod, count: int = 1) -> None:
        for budget in self.covering(victim):
            self[budget] -= count

    def broken_by(self, victims: Iterable[Pod]) -> list[str]:
        """The keys of the budgets that allow fewer victims than these."""
        named = Counter(budget for pod in victims for budget in self.covering(pod))
        return sorted(budget.key for budget, count in named.items() if count > self[budget])
