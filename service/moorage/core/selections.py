"""The sets of pods that rules speak of, each with its members and where they are.

A pod's labels matter only through the selections that they put it in. Classes are keyed on those,
so labels that nobody selects split nothing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from itertools import count
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from moorage.core.selectors import LabelIndex, Labels, Likeness, Matcher, Selector, SelectorIndex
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
# These come and go with their objects, and list their members. The others do not, as one pod can
# bring dozens that each hold every pod of the pool.
_OBJECT_ROLES = (Role.SERVICE, Role.BUDGET)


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
    __slots__ = (
        *("_matcher", "_scopes", "holders", "members", "namespace"),
        *("number", "query", "seated", "selector"),
    )

    def __init__(self, query: Query, number: int) -> None:
        self.query = query
        self.number = number
        self.selector = Selector.all_of(clause.selector for clause in query.clauses)
        self._matcher = Matcher(self.selector)
        scopes = {(clause.namespaces, clause.namespace_selector) for clause in query.clauses}
        self._scopes = [(names, selector and Matcher(selector)) for names, selector in scopes]
        # The one namespace that members can be in, or None. An entry in the index of each of
        # many would multiply them by the selector's values.
        only = [min(names) for names, selector in scopes if len(names) == 1 and not selector]
        self.namespace = min(only, default=None)
        self.members: set[str] = set()  # only of a Service or a budget
        self.seated = Tally()  # the members on each node
        self.holders = Tally()  # the pods on each node that have this as a term, by its weight

    def includes(self, pod: Pod, namespace_labels: Labels) -> bool:
        if pod.terminating and self.query.role is Role.SPREADS:
            return False
        return all(
            pod.namespace in names or (matcher and matcher.matches(namespace_labels))
            for names, matcher in self._scopes
        ) and self._matcher.matches(pod.labels)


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
        self._namespace_labels: dict[str, Labels] = {}
        self._labels = LabelIndex(
            lambda: ((key, pod.labels) for key, pod in pods.items() if not pod.finished)
        )
        self._by_namespace: dict[str | None, SelectorIndex[Selection]] = {}
        self._memo: dict[tuple[object, ...], tuple[Selection, ...]] = {}
        self._numbers = count()
        self._unfilled: list[Selection] | None = None  # within `together`

    def get(self, query: Query) -> Selection:
        """Never call this within a trial: it counts the pods where they really are."""
        if selection := self.by_query.get(query):
            return selection
        selection = self.by_query[query] = Selection(query, next(self._numbers))
        self._memo.clear()
        index = self._by_namespace.setdefault(selection.namespace, SelectorIndex())
        index.add(selection.selector, selection)
        if self._unfilled is None:
            self._fill([selection])
        else:
            self._unfilled.append(selection)
        return selection

    @contextmanager
    def together(self) -> Iterator[None]:
        """The selections that are made within get their members at the end, in one pass."""
        unfilled = self._unfilled = []
        try:
            yield
        finally:
            self._unfilled = None
            if unfilled:
                self._fill(unfilled)

    def drop(self, selection: Selection) -> None:
        """For that of a Service or a budget."""
        self._drop({selection}, selection.members)

    def keep_only(self, used: set[Selection]) -> None:
        """Services and budgets are dropped with their objects, not here."""
        unused = {s for s in self.by_query.values() if s.query.role not in _OBJECT_ROLES} - used
        if unused:
            self._drop(unused, list(self.of))
        anchors = (each.selector.anchor() for each in self.by_query.values())
        for key in self._labels.by_key.keys() - {anchor.key for anchor in anchors if anchor}:
            del self._labels.by_key[key]

    def learn(self, pod: Pod) -> None:
        if self._labels.by_key:
            self._labels.add(pod.key, pod.labels)
        if self.by_query and (matching := self.matching(pod)):
            self.of[pod.key] = matching
            for selection in matching:
                if selection.query.role in _OBJECT_ROLES:
                    selection.members.add(pod.key)

    def forget(self, pod: Pod) -> None:
        if self._labels.by_key:
            self._labels.remove(pod.key, pod.labels)
        for selection in self.of.pop(pod.key, ()):
            selection.members.discard(pod.key)

    def namespace_labels(self, name: str) -> Labels:
        return self._namespace_labels.get(name) or {NAMESPACE_LABEL: name}

    def relabels_namespace(self, name: str, labels: Labels) -> bool:
        return {NAMESPACE_LABEL: name, **labels} != self.namespace_labels(name)

    def label_namespace(self, name: str, labels: Labels) -> None:
        """The namespace's pods have to be forgotten before, and learnt again after."""
        self._memo.clear()
        self._namespace_labels.pop(name, None)
        if self.relabels_namespace(name, labels):
            self._namespace_labels[name] = {NAMESPACE_LABEL: name, **labels}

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
            found = self._including(pod, candidates)
            # Pods with unlike labels share one tuple, if they are in the same selections.
            found = self._memo[key] = self._memo.setdefault(found, found)
        return found

    def _including(self, pod: Pod, selections: list[Selection]) -> tuple[Selection, ...]:
        labels = self.namespace_labels(pod.namespace)
        return tuple([each for each in selections if each.includes(pod, labels)])

    def _fill(self, new: list[Selection]) -> None:
        """Match once for pods that are alike, and count once for those that join the same."""
        selectors = [each.selector for each in new]
        likeness = Likeness(selectors)
        joined_by: dict[Hashable, list[Pod]] = {}
        joining: dict[tuple[Selection, ...], list[Pod]] = {}
        for pod in map(self._pods.__getitem__, self._labels.candidates(selectors)):
            alike = (pod.namespace, pod.terminating, likeness.of(pod.labels))
            if alike not in joined_by:
                joined_by[alike] = joining.setdefault(self._including(pod, new), [])
            joined_by[alike].append(pod)
        joining.pop((), None)
        for joined, pods in joining.items():
            self._join(pods, joined)

    def _join(self, pods: list[Pod], joined: tuple[Selection, ...]) -> None:
        seated = Counter(filter(None, [self._hosts.get(pod.node) for pod in pods]))
        for selection in joined:
            for host, number in seated.items():
                selection.seated.add(host, number)
            if selection.query.role in _OBJECT_ROLES:
                selection.members.update([pod.key for pod in pods])
        longer: dict[tuple[Selection, ...], tuple[Selection, ...]] = {}
        read = _any_read(joined)
        for pod in pods:
            before = self.of.get(pod.key, ())
            self.of[pod.key] = longer.get(before) or longer.setdefault(before, before + joined)
            if read:
                self._on_member_change(pod)

    def _drop(self, dropped: set[Selection], keys: Collection[str]) -> None:
        """`keys` are those of all their members, and perhaps of other pods in `of`."""
        self._memo.clear()
        for selection in dropped:
            del self.by_query[selection.query]
            if index := self._by_namespace.get(selection.namespace):
                index.remove(selection.selector, selection)
                if not index.slots:
                    del self._by_namespace[selection.namespace]
        shorter: dict[tuple[Selection, ...], tuple[tuple[Selection, ...], bool]] = {}
        for key in keys:
            before = self.of[key]
            if before not in shorter:
                kept = tuple([each for each in before if each not in dropped])
                shorter[before] = kept, _any_read(dropped.intersection(before))
            self.of[key], read = shorter[before]
            if not self.of[key]:
                del self.of[key]
            if read:
                self._on_member_change(self._pods[key])


def _any_read(selections: Iterable[Selection]) -> bool:
    return any(each.query.role not in UNREAD_ROLES for each in selections)
