"""Which nodes a node selector picks, or a pod's tolerations accept, as masks over the rows."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from moorage.core.nodes import Coded, NodeTable
from moorage.core.rows import Array
from moorage.core.selectors import NOTHING, Requirement, Selector, integer
from moorage.wire import rules as wire
from moorage.wire.rules import Taint, Toleration


class NodeTerm(NamedTuple):
    labels: Selector
    names: frozenset[Requirement]

    @classmethod
    def of(cls, written: wire.NodeSelectorTerm | None) -> "NodeTerm":
        if written is None or not (written.match_expressions or written.match_fields):
            return cls(NOTHING, frozenset())
        labels = Selector(frozenset(map(Requirement.of, written.match_expressions)))
        return cls(labels, frozenset(map(Requirement.of, written.match_fields)))


# A node has to meet one of the terms. None where nothing is required.
NodeTerms = frozenset[NodeTerm] | None
Preferences = tuple[tuple[int, NodeTerm], ...]
# The key, effect and value of each. An empty key or effect, or None for the value, stands for any.
Tolerations = frozenset[tuple[str, str, str | None]]


def required_terms(written: wire.NodeSelector | None) -> NodeTerms:
    if written is None:
        return None
    return frozenset(map(NodeTerm.of, written.node_selector_terms))


def preferred_terms(written: wire.NodeAffinity | None) -> Preferences:
    preferred = written.preferred if written else ()
    return tuple((each.weight, NodeTerm.of(each.preference)) for each in preferred)


def meeting(nodes: NodeTable, requirement: Requirement) -> Array:
    label = nodes.label(requirement.key)
    if requirement.operator in ("Gt", "Lt"):
        return _within_bound(nodes, label, requirement)
    # All values that the requirement does not name fare alike. No label can hold a NUL.
    verdicts = np.full(len(label.code_of), requirement.admits("\0"))
    for value in (None, *(label.code_of.keys() & requirement.values)):
        verdicts[label.code_of[value]] = requirement.admits(value)
    return verdicts.take(label.codes)


def _within_bound(nodes: NodeTable, label: Coded, requirement: Requirement) -> Array:
    """`Requirement.admits` for Gt and Lt, with each node's number read once for all bounds."""
    bound = integer(min(requirement.values))
    if bound is None:
        return np.zeros(nodes.size, bool)
    above = requirement.operator == "Gt"
    within_no_bound = np.iinfo(np.int64).min if above else np.iinfo(np.int64).max

    def number(value: str | None) -> int:
        found = integer(value or "")
        return within_no_bound if found is None else found

    numbers = nodes.memo((label, above), lambda: label.map(number))
    return numbers > bound if above else numbers < bound


def selected_by(nodes: NodeTable, selector: Selector) -> Array:
    mask = nodes.present.array.copy()
    for requirement in selector.requirements:
        mask &= meeting(nodes, requirement)
    return mask


def labelled(nodes: NodeTable, keys: Iterable[str]) -> Array:
    return selected_by(nodes, Selector(frozenset(Requirement(key, "Exists") for key in keys)))


def named(nodes: NodeTable, names: Iterable[str]) -> Array:
    mask = np.zeros(nodes.size, bool)
    mask[[nodes.hosts[name].row for name in names if name in nodes.hosts]] = True
    return mask


def selected_by_term(nodes: NodeTable, term: NodeTerm) -> Array:
    mask = selected_by(nodes, term.labels)
    for each in term.names:
        mask &= named(nodes, each.values) == (each.operator == "In")
    return mask


def selected_by_any(nodes: NodeTable, terms: NodeTerms) -> Array:
    if terms is None:
        return nodes.present.array
    mask = np.zeros(nodes.size, bool)
    for term in terms:
        mask |= selected_by_term(nodes, term)
    return mask


def tolerations_of(written: Iterable[Toleration]) -> Tolerations:
    return frozenset(
        (each.key, each.effect, None if each.operator == "Exists" else each.value)
        for each in written
    )


def tolerates(tolerations: Tolerations, taint: Taint) -> bool:
    return bool(tolerations) and not tolerations.isdisjoint(
        product((taint.key, ""), (taint.effect, ""), (None, taint.value))
    )


def tolerated(nodes: NodeTable, tolerations: Tolerations) -> Array:
    def judge(taints: tuple[Taint, ...]) -> bool:
        return all(
            taint.effect == "PreferNoSchedule" or tolerates(tolerations, taint) for taint in taints
        )

    return nodes.memo(("tolerated", tolerations), lambda: nodes.by_taints(judge))
