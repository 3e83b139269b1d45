"""PodDisruptionBudgets: whom each covers, and how many victims it still allows."""

from collections.abc import Container, Iterator

from moorage.core.model.selectors import EVERYTHING, Selector
from moorage.core.pods.pod import Pod
from moorage.core.pods.pod_set import PodSet, Role, query_in
from moorage.core.state.pod_sets import PodSets
from moorage.wire.objects import PodDisruptionBudget


class Budget:
    """One PodDisruptionBudget, with the victims that its status does not know of yet."""

    def __init__(self, source: PodDisruptionBudget, pod_set: PodSet) -> None:
        self.key = source.key
        self.source = source
        self.pod_set = pod_set
        # The victims named since the status last changed: those still present, and the others.
        self.named: set[str] = set()
        self.gone = 0
        self.healthy = 0  # of its members


class Budgets:
    """Every budget by its key. Each has a `PodSet` of the pods that it selects."""

    def __init__(self, pods: dict[str, Pod], nodes: Container[str], pod_sets: PodSets) -> None:
        self._pods, self._nodes, self._pod_sets = pods, nodes, pod_sets
        self.by_key: dict[str, Budget] = {}
        self.version = 0  # changes with whom the budgets cover

    def set(self, key: str, new: PodDisruptionBudget | None) -> None:
        old = self.by_key.get(key)
        if old and new and old.source.spec.selector == new.spec.selector:
            budget = old
            self.version += (
                old.source.status.disrupted_pods.keys() != new.status.disrupted_pods.keys()
            )
        else:
            self.version += 1
            if old:
                self._pod_sets.drop(self.by_key.pop(key).pod_set)
            if new is None:
                return
            selector = Selector.of(new.spec.selector)
            query = query_in(key.partition("/")[0], selector, Role.BUDGET, key)
            budget = self.by_key[key] = Budget(new, self._pod_sets.get(query))
            budget.healthy = sum(self._is_healthy(self._pods[k]) for k in budget.pod_set.members)
        same_status = old and old.source.status == new.status
        budget.named, budget.gone = (old.named, old.gone) if old and same_status else (set(), 0)
        budget.source = new

    def count(self, pod: Pod, sign: int) -> None:
        """The record of a pod that is in some set enters the indexes, or leaves them."""
        if self._is_healthy(pod):
            for budget in self.selecting(pod):
                budget.healthy += sign

    def selecting(self, pod: Pod) -> list[Budget]:
        queries = [each.query for each in self._pod_sets.of[pod.key]]
        return [self.by_key[each.subject] for each in queries if each.role is Role.BUDGET]

    def covering(self, pod: Pod, strict: bool) -> Iterator[Budget]:
        """Unlike the eviction API, kube-scheduler skips unlabelled pods and empty selectors."""
        if not (strict or pod.labels):
            return
        for pod_set in self._pod_sets.of.get(pod.key, ()):
            if pod_set.query.role is Role.BUDGET and (strict or pod_set.selector != EVERYTHING):
                budget = self.by_key[pod_set.query.subject]
                if pod.key.partition("/")[2] not in budget.source.status.disrupted_pods:
                    yield budget

    def charge(self, victim: Pod, strict: bool) -> tuple[str, ...]:
        """Count the victim against the budgets that cover it, and return their keys."""
        budgets = list(self.covering(victim, strict))
        for budget in budgets:
            budget.named.add(victim.key)
        return tuple(sorted(budget.key for budget in budgets))

    def discharge(self, victim: Pod, gone: bool) -> None:
        """The pod is a victim no more: it has `gone`, or else its eviction failed."""
        for budget in filter(None, map(self.by_key.get, victim.charged_budgets)):
            if victim.key in budget.named:
                budget.named.remove(victim.key)
                budget.gone += gone

    def allowance(self, budget: Budget, strict: bool) -> int:
        stated = budget.source.status.disruptions_allowed
        if stated is not None:
            return stated - len(budget.named) - (budget.gone if strict else 0)
        spec, expected, healthy = budget.source.spec, len(budget.pod_set.members), budget.healthy
        if spec.max_unavailable is not None:
            return healthy - max(expected - _count(spec.max_unavailable, expected), 0)
        return healthy - _count(spec.min_available or 0, expected)

    def _is_healthy(self, pod: Pod) -> bool:
        return pod.node in self._nodes and pod.ready and not (pod.terminating or pod.evicting)


def _count(amount: int | str, expected: int) -> int:
    if isinstance(amount, str) and amount.endswith("%"):
        return -(-int(amount[:-1]) * expected // 100)
    return int(amount)
