"""What a pod asks of a node: the terms of its node affinity, and its tolerations."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from moorage.core.model.selectors import NOTHING, Labels, Requirement, Selector
from moorage.wire import rules as wire
from moorage.wire.rules import Taint, Toleration


class NodeTerm(NamedTuple):
    """One term of a node affinity: what it asks of a node's labels, and of its name."""

    labels: Selector
    names: frozenset[Requirement]

    @classmethod
    def of(cls, written: wire.NodeSelectorTerm | None) -> "NodeTerm":
        if written is None or not (written.match_expressions or written.match_fields):
            return cls(NOTHING, frozenset())
        labels = Selector(frozenset(map(Requirement.of, written.match_expressions)))
        return cls(labels, frozenset(map(Requirement.of, written.match_fields)))

    def matches(self, name: str, labels: Labels) -> bool:
        return self.labels.matches(labels) and all(each.admits(name) for each in self.names)


# A node has to meet one of the terms. None where nothing is required.
NodeTerms = frozenset[NodeTerm] | None
Preferences = tuple[tuple[int, NodeTerm], ...]
# The key, effect and value of each. An empty key or effect, or None for the value, stands for any.
Tolerations = frozenset[tuple[str, str, str | None]]


def only_labels(terms: Iterable[NodeTerm]) -> list[tuple[str, frozenset[str]]]:
    """The keys that every term lists values for, each with all those values."""
    lists = [{r.key: r.values for r in t.labels.requirements if r.operator == "In"} for t in terms]
    keys = [key for key in (lists[0] if lists else ()) if all(key in each for each in lists)]
    return [(key, frozenset().union(*[each[key] for each in lists])) for key in keys]


def required_terms(written: wire.NodeSelector | None) -> NodeTerms:
    if written is None:
        return None
    return frozenset(map(NodeTerm.of, written.node_selector_terms))


def preferred_terms(written: wire.NodeAffinity | None) -> Preferences:
    preferred = written.preferred if written else ()
    return tuple((each.weight, NodeTerm.of(each.preference)) for each in preferred)


def tolerations_of(written: Iterable[Toleration]) -> Tolerations:
    return frozenset(
        (each.key, each.effect, None if each.operator == "Exists" else each.value)
        for each in written
    )


def tolerates(tolerations: Tolerations, taint: Taint) -> bool:
    return bool(tolerations) and not tolerations.isdisjoint(
        product((taint.key, ""), (taint.effect, ""), (None, taint.value))
    )
