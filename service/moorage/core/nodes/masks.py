"""Which nodes a node selector picks, or a pod's tolerations accept, as masks over the rows."""

from collections.abc import Iterable

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.model.node_terms import NodeTerm, NodeTerms, Tolerations, tolerates
from moorage.core.model.selectors import Requirement, Selector, integer
from moorage.core.nodes.table import Categorical, NodeTable
from moorage.wire.rules import Taint


def meeting(nodes: NodeTable, requirement: Requirement) -> Array:
    """The nodes whose label meets the requirement, such as `Requirement("size", "Gt", …)`."""
    label = nodes.label(requirement.key)
    if requirement.operator in ("Gt", "Lt"):
        return _within_bound(nodes, label, requirement)
    # All values that the requirement does not name fare alike. No label can hold a NUL.
    verdicts = np.full(len(label.code_of), requirement.admits("\0"))
    for value in (None, *(label.code_of.keys() & requirement.values)):
        verdicts[label.code_of[value]] = requirement.admits(value)
    return verdicts.take(label.codes)


def _within_bound(nodes: NodeTable, label: Categorical, requirement: Requirement) -> Array:
    """`Requirement.admits` for Gt and Lt, with each node's number read once for all bounds."""
    bound = integer(min(requirement.values))
    if bound is None:
        return np.zeros(nodes.size, bool)
    above = requirement.operator == "Gt"
    within_no_bound = np.iinfo(np.int64).min if above else np.iinfo(np.int64).max

    def number(value: str | None) -> int:
        found = integer(value or "")
        return within_no_bound if found is None else found

    numbers = nodes.memo.get((label, above), lambda: label.map(number))
    return numbers > bound if above else numbers < bound


def selected_by(nodes: NodeTable, selector: Selector) -> Array:
    mask = nodes.present.array.copy()
    for requirement in selector.requirements:
        mask &= meeting(nodes, requirement)
    return mask


def labelled(nodes: NodeTable, keys: Iterable[str]) -> Array:
    """The nodes that have all these labels, with any values."""
    return selected_by(nodes, Selector(frozenset(Requirement(key, "Exists") for key in keys)))


def named(nodes: NodeTable, names: Iterable[str]) -> Array:
    mask = np.zeros(nodes.size, bool)
    mask[[nodes.by_name[name].row for name in names if name in nodes.by_name]] = True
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


def tolerated(nodes: NodeTable, tolerations: Tolerations) -> Array:
    def judge(taints: tuple[Taint, ...]) -> bool:
        return all(
            taint.effect == "PreferNoSchedule" or tolerates(tolerations, taint) for taint in taints
        )

    return nodes.memo.get(("tolerated", tolerations), lambda: nodes.by_taints(judge))
