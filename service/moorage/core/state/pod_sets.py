"""Which pods are in which sets, kept up to date as pods and rules come and go.

A pod's labels matter only through the sets that they put it in. Classes are keyed on those sets,
so labels that nobody selects split no class.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from operator import attrgetter

from moorage.core.model.label_indexes import LabelIndex, SelectorIndex
from moorage.core.model.selectors import Labels, Likeness, Selector
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Pod
from moorage.core.pods.pod_set import OBJECT_ROLES, UNREAD_ROLES, PodSet, Query, Role, query_in
from moorage.core.state.changes import Changes
from moorage.core.state.namespaces import Namespaces
from moorage.core.state.open_transactions import OpenTransactions


class PodSets:
    """Every `PodSet` in use, indexed from a query to its pods and from a pod to its sets."""

    MEMO_ENTRIES = 4096

    def __init__(
        self,
        pods: dict[str, Pod],
        nodes: dict[str, NodeInfo],
        changes: Changes,
        transactions: OpenTransactions,
    ) -> None:
        self._pods, self._nodes = pods, nodes
        self._changes, self._transactions = changes, transactions
        self._services: dict[str, PodSet] = {}
        self.by_query: dict[Query, PodSet] = {}
        self.of: dict[str, tuple[PodSet, ...]] = {}  # by pod; absent if it is in none
        self.namespaces = Namespaces()
        self._labels: LabelIndex[str] = LabelIndex()  # of the pods that have not finished
        self._selectors: SelectorIndex[PodSet] = SelectorIndex()
        self._forget_matches()
        self._numbers = count()
        self._unfilled: list[PodSet] | None = None  # within `together`

    def get(self, query: Query) -> PodSet:
        # A new set counts pods where their records say they are, which a transaction ignores.
        self._transactions.refuse_any("making a set of pods")
        if pod_set := self.by_query.get(query):
            return pod_set
        pod_set = self.by_query[query] = PodSet(query, next(self._numbers))
        self._selectors.add(self._filed_under(pod_set), pod_set)
        self.namespaces.count_query(query, 1)
        if self._unfilled is None:
            self._fill([pod_set])
        else:
            self._unfilled.append(pod_set)
        return pod_set

    @contextmanager
    def together(self) -> Iterator[None]:
        """The sets that are made within the `with` get their members at the end, in one pass."""
        unfilled = self._unfilled = []
        try:
            yield
        finally:
            self._unfilled = None
            if unfilled:
                self._fill(unfilled)

    def set_service(self, key: str, selector: Labels) -> None:
        """An empty selector stands for a Service that is gone, as neither selects any pod."""
        query = query_in(key.partition("/")[0], Selector.of(selector), Role.SERVICE, key)
        if key in self._services and self._services[key].query != query:
            self.drop(self._services.pop(key))
        if selector:
            self._services[key] = self.get(query)

    def drop(self, pod_set: PodSet) -> None:
        """Only the set of a Service or a budget can be dropped singly: it lists its members."""
        self._drop({pod_set}, pod_set.members)

    def keep_only(self, used: set[PodSet]) -> None:
        """Services and budgets are dropped with their objects, not here."""
        unused = {s for s in self.by_query.values() if s.query.role not in OBJECT_ROLES} - used
        if unused:
            self._drop(unused, list(self.of))

    def add(self, pod: Pod) -> None:
        self._labels.add(pod.key, pod.namespace, pod.labels)
        if self.by_query and (matching := self.matching(pod)):
            self.of[pod.key] = matching
            for pod_set in matching:
                if pod_set.query.role in OBJECT_ROLES:
                    pod_set.members.add(pod.key)

    def remove(self, pod: Pod) -> None:
        self._labels.remove(pod.key, pod.namespace, pod.labels)
        for pod_set in self.of.pop(pod.key, ()):
            pod_set.members.discard(pod.key)

    def in_namespace(self, namespace: str) -> Collection[str]:
        """The keys of its pods that have not finished."""
        return self._labels.by_namespace.get(namespace, ())

    def moved_by_labels(self, namespace: str, labels: Labels) -> Collection[str]:
        """The keys of the pods that may be in other sets once their namespace has these labels."""
        pods = self.in_namespace(namespace)
        return pods if pods and self.namespaces.is_selected_otherwise(namespace, labels) else ()

    def label_namespace(self, name: str, labels: Labels) -> None:
        """The pods that this moves have to be removed before it, and added again after."""
        self._forget_matches()
        self.namespaces.set_labels(name, labels)

    def matching(self, pod: Pod) -> tuple[PodSet, ...]:
        key = (pod.namespace, pod.terminating, *pod.labels.items())
        found = self._memo.get(key)
        if found is None:
            if self._misses_left == 0:
                self._forget_matches()
            self._misses_left -= 1
            labels = self.namespaces.with_namespace(pod.namespace, pod.labels)
            candidates = self._selectors.candidates(labels)
            candidates.sort(key=attrgetter("number"))
            found = self._including(pod, candidates)
            # Pods with unlike labels share one tuple, if they are in the same sets.
            found = self._memo[key] = self._memo.setdefault(found, found)
            self._memo_keys.add(key, pod.namespace, pod.labels)
        return found

    def _forget_matches(self) -> None:
        self._memo: dict[tuple[object, ...], tuple[PodSet, ...]] = {}
        self._memo_keys: LabelIndex[tuple[object, ...]] = LabelIndex()  # for a new set to find
        self._misses_left = self.MEMO_ENTRIES

    def _filed_under(self, pod_set: PodSet) -> Selector:
        scopes = map(self.namespaces.lasting_scope, pod_set.query.clauses)
        return Selector.all_of([pod_set.selector, *scopes])

    def _including(self, pod: Pod, pod_sets: list[PodSet]) -> tuple[PodSet, ...]:
        facts = (pod.namespace, self.namespaces.labels(pod.namespace), pod.labels, pod.terminating)
        return tuple([each for each in pod_sets if each.includes(*facts)])

    def _fill(self, new: list[PodSet]) -> None:
        """Find the new sets' members. Pods that no selector tells apart are matched only once."""
        selectors = [
            Selector.all_of(
                [each.selector, *map(self.namespaces.present_scope, each.query.clauses)]
            )
            for each in new
        ]
        for key in self._memo_keys.candidates(selectors):
            self._memo.pop(key, None)
        likeness = Likeness(each.selector for each in new)
        joined_by: dict[Hashable, list[Pod]] = {}
        joining: dict[tuple[PodSet, ...], list[Pod]] = {}
        for pod in map(self._pods.__getitem__, self._labels.candidates(selectors)):
            alike = (pod.namespace, pod.terminating, likeness.of(pod.labels))
            if alike not in joined_by:
                joined_by[alike] = joining.setdefault(self._including(pod, new), [])
            joined_by[alike].append(pod)
        joining.pop((), None)
        for joined, pods in joining.items():
            self._join(pods, joined)

    def _join(self, pods: list[Pod], joined: tuple[PodSet, ...]) -> None:
        on_nodes = Counter(filter(None, [self._nodes.get(pod.node) for pod in pods]))
        for pod_set in joined:
            for node, number in on_nodes.items():
                pod_set.members_by_node.add(node, number)
            if pod_set.query.role in OBJECT_ROLES:
                pod_set.members.update([pod.key for pod in pods])
        longer: dict[tuple[PodSet, ...], tuple[PodSet, ...]] = {}
        read = _any_read(joined)
        for pod in pods:
            before = self.of.get(pod.key, ())
            self.of[pod.key] = longer.get(before) or longer.setdefault(before, before + joined)
            if read:
                self._changes.requeue(pod)

    def _drop(self, dropped: set[PodSet], keys: Collection[str]) -> None:
        """`keys` are those of all their members, and perhaps of other pods in `of`."""
        self._forget_matches()
        for pod_set in dropped:
            del self.by_query[pod_set.query]
            self._selectors.remove(self._filed_under(pod_set), pod_set)
            self.namespaces.count_query(pod_set.query, -1)
        shorter: dict[tuple[PodSet, ...], tuple[tuple[PodSet, ...], bool]] = {}
        for key in keys:
            before = self.of[key]
            if before not in shorter:
                kept = tuple([each for each in before if each not in dropped])
                shorter[before] = kept, _any_read(dropped.intersection(before))
            self.of[key], read = shorter[before]
            if not self.of[key]:
                del self.of[key]
            if read:
                self._changes.requeue(self._pods[key])


def _any_read(pod_sets: Iterable[PodSet]) -> bool:
    return any(each.query.role not in UNREAD_ROLES for each in pod_sets)
