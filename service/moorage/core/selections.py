"""The sets of pods that rules speak of, each with its members and where they are.

A pod's labels matter only through the selections that they put it in. Classes are keyed on those,
so labels that nobody selects split nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum, auto
from itertools import count
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from moorage.core.selectors import EVERYTHING, LabelIndex, Labels, Selector, SelectorIndex
from moorage.core.tally import Tally

if TYPE_CHECKING:
    from moorage.core.nodes import Host
    from moorage.core.pod import Pod

NAMESPACE_LABEL = "kubernetes.io/metadata.name"


class Role(Enum):
    REPELS = auto()  # a required anti-affinity term
    REQUIRES = auto()  # a required affinity term
    PREFERS = auto()  # a preferred term of either kind
    ALL_TERMS = auto()  # several required terms at once
    SPREADS = auto()  # leaves out terminating pods
    SERVICE = auto()
    BUDGET = auto()


# Being in one of these changes no pod's class, unless it is the pod's own spread, which is older
# than the pod.
UNREAD_ROLES = (Role.BUDGET, Role.SPREADS)


class Clause(NamedTuple):
    selector: Selector
    namespaces: frozenset[str]
    namespace_selector: Selector | None = None


class Query(NamedTuple):
    role: Role
    clauses: frozenset[Clause]  # a member meets all of them
    subject: str = ""  # a term's topology key, or the key of the Service or budget


def query_in(namespace: str, selector: Selector, role: Role, subject: str = "") -> Query:
    return Query(role, frozenset([Clause(selector, frozenset([namespace]))]), subject)


class Selection:
    __slots__ = ("holders", "members", "number", "query", "seated", "selector")

    def __init__(self, query: Query, number: int) -> None:
        self.query = query
        self.number = number
        self.selector = EVERYTHING
        for clause in query.clauses:
            self.selector &= clause.selector
        self.members: set[str] = set()
        self.seated = Tally()  # the members on each node
        self.holders = Tally()  # the pods on each node that have this as a term, by its weight

    def namespaces(self) -> Iterable[str | None]:
        """Where members can be; None stands for anywhere."""
        for clause in sorted(self.query.clauses, key=lambda each: sorted(each.namespaces)):
            if clause.namespace_selector is None:
                return clause.namespaces
        return [None]


class Selections:
    MEMO_ENTRIES = 4096

    def __init__(
        self,
        pods: dict[str, Pod],
        hosts: dict[str, Host],
        on_member_change: Callable[[Pod], None],
    ) -> None:
        self._pods, self._hosts, self._on_member_change = pods, hosts, on_member_change
        self.by_query: dict[Query, Selection] = {}
        self.of: dict[str, tuple[Selection, ...]] = {}  # by pod; absent if it is in none
        self.namespace_labels: dict[str, Labels] = {}
        self._labels = LabelIndex(
            lambda: ((key, pod.labels) for key, pod in pods.items() if not pod.finished)
        )
        self._by_namespace: dict[str | None, SelectorIndex[Selection]] = {}
        self._memo: dict[tuple[object, ...], tuple[Selection, ...]] = {}
        self._numbers = count()

    def get(self, query: Query) -> Selection:
        """Never call this within a trial: it counts the pods where they really are."""
        if selection := self.by_query.get(query):
            return selection
        selection = self.by_query[query] = Selection(query, next(self._numbers))
        self._memo.clear()
        for namespace in selection.namespaces():
            index = self._by_namespace.setdefault(namespace, SelectorIndex())
            index.add(selection.selector, selection)
        for key in self._labels.candidates(selection.selector):
            pod = self._pods[key]
            if self._includes(selection, pod):
                selection.members.add(key)
                self.of[key] = (*self.of.get(key, ()), selection)
                if pod.node in self._hosts:
                    selection.seated.add(self._hosts[pod.node], 1)
                if query.role not in UNREAD_ROLES:
                    self._on_member_change(pod)
        return selection

    def drop(self, selection: Selection) -> None:
        del self.by_query[selection.query]
        self._memo.clear()
        for namespace in selection.namespaces():
            if index := self._by_namespace.get(namespace):
                index.remove(selection.selector, selection)
                if not index.slots:
                    del self._by_namespace[namespace]
        for key in selection.members:
            self.of[key] = tuple(each for each in self.of[key] if each is not selection)
            if not self.of[key]:
                del self.of[key]
            if selection.query.role not in UNREAD_ROLES:
                self._on_member_change(self._pods[key])

    def keep_only(self, used: set[Selection]) -> None:
        """Services and budgets are dropped with their objects, not here."""
        for selection in list(self.by_query.values()):
            if selection not in used and selection.query.role not in (Role.SERVICE, Role.BUDGET):
                self.drop(selection)
        anchors = (each.selector.anchor() for each in self.by_query.values())
        for key in self._labels.by_key.keys() - {anchor.key for anchor in anchors if anchor}:
            del self._labels.by_key[key]

    def learn(self, pod: Pod) -> None:
        if self._labels.by_key:
            self._labels.add(pod.key, pod.labels)
        if self.by_query and (matching := self.matching(pod)):
            self.of[pod.key] = matching
            for selection in matching:
                selection.members.add(pod.key)

    def forget(self, pod: Pod) -> None:
        if self._labels.by_key:
            self._labels.remove(pod.key, pod.labels)
        for selection in self.of.pop(pod.key, ()):
            selection.members.remove(pod.key)

    def label_namespace(self, name: str, labels: Labels | None) -> None:
        """The namespace's pods have to be forgotten before, and learnt again after."""
        self._memo.clear()
        if labels:
            self.namespace_labels[name] = labels
        else:
            self.namespace_labels.pop(name, None)

    def selects_namespaces(self) -> bool:
        return any(c.namespace_selector for query in self.by_query for c in query.clauses)

    def matching(self, pod: Pod) -> tuple[Selection, ...]:
        key = (pod.namespace, pod.terminating, *pod.labels.items())
        found = self._memo.get(key)
        if found is None:
            if len(self._memo) >= self.MEMO_ENTRIES:
                self._memo.clear()
            indexes = filter(None, map(self._by_namespace.get, (pod.namespace, None)))
            candidates = [each for index in indexes for each in index.candidates(pod.labels)]
            candidates.sort(key=attrgetter("number"))
            found = self._memo[key] = tuple(s for s in candidates if self._includes(s, pod))
        return found

    def _includes(self, selection: Selection, pod: Pod) -> bool:
        if pod.terminating and selection.query.role is Role.SPREADS:
            return False
        return selection.selector.matches(pod.labels) and all(
            self._covers(clause, pod.namespace) for clause in selection.query.clauses
        )

    def _covers(self, clause: Clause, namespace: str) -> bool:
        if namespace in clause.namespaces:
            return True
        if clause.namespace_selector is None:
            return False
        labels = {NAMESPACE_LABEL: namespace, **self.namespace_labels.get(namespace, {})}
        return clause.namespace_selector.matches(labels)
