"""A pod's node selector and node affinity, and the affinity that its profile adds."""

from collections.abc import Iterable, Iterator

import numpy as np

from moorage.core.node_masks import (
    NodeTerms,
    named,
    preferred_terms,
    required_terms,
    selected_by,
    selected_by_any,
    selected_by_term,
)
from moorage.core.nodes import NodeTable
from moorage.core.plugins.base import Check, Plugin, Reach, Refused, RelativeScore
from moorage.core.pod import Pod
from moorage.core.rows import Array, Column, Rows, Values, highest
from moorage.core.shape import Shape

_NOT_NAMED = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
_NO_MATCH = "node(s) didn't match Pod's node affinity/selector"
_NO_MATCH_FOR_PROFILE = "node(s) didn't match scheduler-enforced node affinity"


def required_by(nodes: NodeTable, shape: Shape) -> Array:
    rules = shape.rules
    mask = selected_by(nodes, rules.node_selector) & selected_by_any(nodes, rules.required_nodes)
    return mask & named(nodes, [shape.pin]) if shape.pin else mask


def requirement_key(shape: Shape) -> object:
    return shape.rules.node_selector, shape.rules.required_nodes, shape.pin


class NodeAffinity(Plugin):
    def checks(self, shape: Shape) -> Iterator[Check]:
        names = _only_names(shape.rules.required_nodes)
        if names is not None:
            if not names:
                raise Refused("pod affinity terms conflict")
            for check in self.node_check(_NOT_NAMED, names, lambda: named(self.nodes, names)):
                check.early = True
                yield check
        added = self.profile.node_affinity.added_affinity
        if added and added.required:
            terms = required_terms(added.required)
            yield from self.node_check(
                _NO_MATCH_FOR_PROFILE, terms, lambda: selected_by_any(self.nodes, terms)
            )
        yield from self.node_check(
            _NO_MATCH, requirement_key(shape), lambda: required_by(self.nodes, shape)
        )

    def own_checks(self, pod: Pod) -> Iterable[Check]:
        if not pod.pin:
            return ()
        pinned = [self.nodes.hosts[pod.pin]] if pod.pin in self.nodes.hosts else []
        early = self.name in self.profile.pre_filters
        reason = _NOT_NAMED if early else _NO_MATCH
        return [Check(reason, Reach.NODE, lambda rows: rows.outside(pinned) ^ True, early=early)]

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

        weights = self.nodes.memo((self.name, preferences), add_up)

        def relative(rows: Rows) -> Values:
            met = rows.read(weights)
            return np.floor(100 * met / (highest(met) or 1))

        return RelativeScore(relative, [weights])


def _only_names(terms: NodeTerms) -> frozenset[str] | None:
    """The nodes that can match at all, if every term names its nodes."""
    names: set[str] = set()
    for term in terms or ():
        lists = [each.values for each in term.names if each.operator == "In"]
        if not lists:
            return None
        names |= frozenset.intersection(*lists)
    return frozenset(names) if terms else None
