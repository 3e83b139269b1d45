"""The labels of the namespaces, and what a rule's choice of namespaces comes to in an index."""

from collections import Counter

from moorage.core.model.label_indexes import NAMESPACE_KEY, LabelIndex, SelectorIndex
from moorage.core.model.selectors import EVERYTHING, Labels, Requirement, Selector
from moorage.core.pods.pod_set import Clause, Query

NAME_LABEL = "kubernetes.io/metadata.name"


class Namespaces:
    """A namespace needs no object. Without one, its only label is its name."""

    def __init__(self) -> None:
        self._labels: dict[str, Labels] = {}
        self._label_index: LabelIndex[str] = LabelIndex()
        self._uses: Counter[Selector] = Counter()  # of each namespace selector, by the queries
        self._selectors: SelectorIndex[Selector] = SelectorIndex()

    def labels(self, name: str) -> Labels:
        return self._labels.get(name) or {NAME_LABEL: name}

    def set_labels(self, name: str, labels: Labels) -> None:
        if old := self._labels.pop(name, None):
            self._label_index.remove(name, "", old)
        if labels:
            self._labels[name] = new = {NAME_LABEL: name, **labels}
            self._label_index.add(name, "", new)

    def is_selected_otherwise(self, name: str, labels: Labels) -> bool:
        """Whether these labels would change what some query says of the namespace."""
        old, new = self.labels(name), {NAME_LABEL: name, **labels}
        concerned = self._selectors.candidates(old) + self._selectors.candidates(new)
        return any(each.matches(old) != each.matches(new) for each in concerned)

    def count_query(self, query: Query, sign: int) -> None:
        for selector in filter(None, [each.namespace_selector for each in query.clauses]):
            if selector not in self._uses:
                self._selectors.add(selector, selector)
            self._uses[selector] += sign
            if not self._uses[selector]:
                del self._uses[selector]
                self._selectors.remove(selector, selector)

    def with_namespace(self, name: str, labels: Labels) -> Labels:
        """A pod's labels, with those of its namespace in the form that `lasting_scope` asks for."""
        own = {NAMESPACE_KEY + key: value for key, value in self.labels(name).items()}
        return {**labels, NAMESPACE_KEY: name, **own}

    def lasting_scope(self, clause: Clause) -> Selector:
        """Something that the clause's pods all meet, however the namespaces are labelled."""
        if clause.namespace_selector is None:
            return _within(clause.namespaces)
        if clause.namespaces:
            return EVERYTHING
        # An empty key would become the one that stands for the namespace's name.
        anchors = [each for each in clause.namespace_selector.anchors() if each.key]
        return Selector(frozenset(each._replace(key=NAMESPACE_KEY + each.key) for each in anchors))

    def present_scope(self, clause: Clause) -> Selector:
        """The namespaces that the clause's pods may be in just now."""
        names = set(clause.namespaces)
        if selector := clause.namespace_selector:
            anchors = [r for r in selector.anchors() if r.key != NAME_LABEL or r.operator == "In"]
            if not anchors:
                return EVERYTHING
            names.update(self._label_index.candidates([selector]))
            names.update(*[each.values for each in anchors if each.key == NAME_LABEL])
        return _within(frozenset(names))


def _within(names: frozenset[str]) -> Selector:
    return Selector(frozenset([Requirement(NAMESPACE_KEY, "In", names)]))
