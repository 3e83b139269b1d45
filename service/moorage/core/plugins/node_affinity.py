"""A pod's node selector and node affinity, and the affinity that its profile adds."""

from collections.abc import Iterable, Iterator

import numpy as np

from moorage.core.columns.rows import Array, Column, Feasible, Rows, Values
from moorage.core.model.node_terms import (
    NodeTerm,
    NodeTerms,
    only_labels,
    preferred_terms,
    required_terms,
)
from moorage.core.nodes.masks import named, selected_by, selected_by_any, selected_by_term
from moorage.core.nodes.table import NodeTable
from moorage.core.plugins.base import (
    NODE_NAME,
    Filter,
    Plugin,
    PreFilterFailed,
    RelativeScore,
    Scope,
)
from moorage.core.plugins.shape import Shape
from moorage.core.pods.pod import Pod
from moorage.core.pods.rules import Rules
from moorage.core.state.changes import WakeKey

_NOT_NAMED = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
_NO_MATCH = "node(s) didn't match Pod's node affinity/selector"
_NO_MATCH_FOR_PROFILE = "node(s) didn't match scheduler-enforced node affinity"


def required_by(nodes: NodeTable, shape: Shape) -> Array:
    rules = shape.rules
    mask = selected_by(nodes, rules.node_selector) & selected_by_any(nodes, rules.required_nodes)
    return mask & named(nodes, [shape.required_node]) if shape.required_node else mask


def requirement_key(shape: Shape) -> object:
    return shape.rules.node_selector, shape.rules.required_nodes, shape.required_node


def percent_of_highest(rows: Feasible, column: Column) -> Values:
    values = rows.read(column)
    most = rows.highest(values)
    return rows.floor(100 * values / (most + (most == 0)))


class NodeAffinity(Plugin):
    applies_if_set = ("required_node",)

    def filters(self, shape: Shape) -> Iterator[Filter]:
        names = _only_names(shape.rules.required_nodes)
        if names is not None:
            if not names:
                raise PreFilterFailed("pod affinity terms conflict")
            for each in self.static_filter(
                _NOT_NAMED, lambda: named(self.nodes, names), names, [(NODE_NAME, names)]
            ):
                each.pre_filter = True
                yield each
        added = self.profile.node_affinity.added_affinity
        if added and added.required:
            terms = required_terms(added.required)
            yield from self.static_filter(
                _NO_MATCH_FOR_PROFILE, lambda: selected_by_any(self.nodes, terms), shared_by=terms
            )
        yield from self.static_filter(
            _NO_MATCH,
            lambda: required_by(self.nodes, shape),
            requirement_key(shape),
            _only_labels(shape.rules),
        )

    def pod_filters(self, pod: Pod) -> Iterable[Filter]:
        node = self.nodes.by_name.get(pod.required_node)
        pre_filter = self.name in self.profile.pre_filters
        reason = _NOT_NAMED if pre_filter else _NO_MATCH

        def is_that_node(rows: Rows) -> Values:
            return rows.outside([node] if node else []) ^ True

        only = [(NODE_NAME, frozenset([pod.required_node]))]
        return [Filter(reason, Scope.STATIC, is_that_node, only_labels=only, pre_filter=pre_filter)]

    def wake_keys(self, pod: Pod) -> Iterable[WakeKey]:
        return ()

    def score(self, shape: Shape) -> RelativeScore | None:
        added = preferred_terms(self.profile.node_affinity.added_affinity)
        preferences = (*added, *shape.rules.preferred_nodes)
        if not preferences:
            return None

        def add_up() -> Column:
            weights = np.zeros(self.nodes.size)
            for weight, term in preferences:
                weights += weight * selected_by_term(self.nodes, term)
            return Column(weights)

        weights = self.nodes.memo.get((self.name, preferences), add_up)

        return RelativeScore(
            lambda rows: percent_of_highest(rows, weights), [weights], recordable=True
        )


def _only_labels(rules: Rules) -> list[tuple[str, frozenset[str]]]:
    if not (rules.node_selector.requirements or rules.required_nodes):
        return []
    return only_labels([NodeTerm(rules.node_selector, frozenset())]) + only_labels(
        rules.required_nodes or ()
    )


def _only_names(terms: NodeTerms) -> frozenset[str] | None:
    """The nodes that can match at all, if every term names its nodes."""
    names: set[str] = set()
    for term in terms or ():
        lists = [each.values for each in term.names if each.operator == "In"]
        if not lists:
            return None
        names |= frozenset.intersection(*lists)
    return frozenset(names) if terms else None
