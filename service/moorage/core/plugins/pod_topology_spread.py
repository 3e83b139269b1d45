"""Keeps the pods of a selector even across zones, hosts or other domains."""

import math
from collections.abc import Iterator

import numpy as np

from moorage.core.node_masks import labelled, tolerated
from moorage.core.nodes import HOSTNAME
from moorage.core.plugins.base import Check, Plugin, Reach, Score
from moorage.core.plugins.node_affinity import required_by, requirement_key
from moorage.core.rows import Array, Column, Rows, SomeRows, Values, highest, lowest
from moorage.core.shape import Shape
from moorage.core.tally import Domains, DomainSums, domains_by_node
from moorage.core.template import Spread

_UNEVEN = "node(s) didn't match pod topology spread constraints"
_UNLABELLED = f"{_UNEVEN} (missing required label)"


class PodTopologySpread(Plugin):
    def checks(self, shape: Shape) -> Iterator[Check]:
        hard = [each for each in shape.spreads if each.hard]
        for spread in hard:
            yield from self._labelled(spread.constraint.topology_key)
            yield self._within_skew(shape, spread, _keys(hard))

    def score(self, shape: Shape) -> Score | None:
        soft = [each for each in shape.spreads if not each.hard]
        if not soft:
            return None
        # Under the system's rules, a node without a zone is still scored by its host.
        needed = frozenset() if shape.spreads_by_system_default else _keys(soft)
        scored = self._having(needed)
        parts = [self._crowding(shape, spread, needed) for spread in soft]

        def relative(rows: Rows) -> Values:
            if scored is None:
                return _normalise(parts, rows)
            feasible = rows.read(self.nodes.row_numbers)
            chosen = rows.read(scored)
            scores = np.zeros(len(feasible))
            if chosen.any():
                scores[chosen] = _normalise(parts, SomeRows(rows.size, feasible[chosen]))
            return scores

        return Score(relative, relative=True)

    def _labelled(self, key: str) -> Iterator[Check]:
        yield from self.node_check(_UNLABELLED, key, lambda: labelled(self.nodes, [key]))

    def _having(self, keys: frozenset[str]) -> Column | None:
        """The nodes with all these labels, or None if that is all of them."""

        def compute() -> Column | None:
            mask = labelled(self.nodes, keys)
            return Column(mask) if (self.nodes.present.array > mask).any() else None

        return self.nodes.memo((self.name, keys), compute)

    def _within_skew(self, shape: Shape, spread: Spread, keys: frozenset[str]) -> Check:
        domains = self._domains(shape, spread, keys)
        counts = spread.selection.seated.over(self.nodes, domains)
        enough_domains = len(domains.populated) >= spread.constraint.min_domains
        slack = spread.constraint.max_skew - shape.counts_itself(spread)

        def passes(rows: Rows) -> Values:
            emptiest = lowest(counts.sums.array.take(domains.populated)) if enough_domains else 0
            return counts.at_most(emptiest + slack, rows)

        return Check(_UNEVEN, Reach.DOMAIN, passes, (spread.selection.seated,))

    def _crowding(self, shape: Shape, spread: Spread, needed: frozenset[str]) -> "_Crowding":
        key = spread.constraint.topology_key
        # By host, each node is its own domain, whatever its label says and whoever may use it.
        by_host = key == HOSTNAME
        domains = domains_by_node(self.nodes) if by_host else self._domains(shape, spread, needed)
        counts = spread.selection.seated.over(self.nodes, domains)
        return _Crowding(counts, spread.constraint.max_skew, self._having(frozenset([key])))

    def _domains(self, shape: Shape, spread: Spread, needed: frozenset[str]) -> Domains:
        nodes, constraint = self.nodes, spread.constraint
        by_affinity = constraint.node_affinity_policy == "Honor"
        by_taints = constraint.node_taints_policy == "Honor"

        def compute() -> Domains:
            counted = labelled(nodes, needed)
            if by_affinity:
                counted &= required_by(nodes, shape)
            if by_taints:
                counted &= tolerated(nodes, shape.rules.tolerations)
            # Where the label is not needed, nodes without it make up one more domain.
            codes = nodes.label(constraint.topology_key, None if needed else "").codes
            return Domains(codes * nodes.present.array, counted)

        included = (by_affinity and requirement_key(shape), by_taints and shape.rules.tolerations)
        return nodes.memo((self.name, constraint.topology_key, needed, included), compute)


class _Crowding:
    """What one soft constraint holds against each node."""

    def __init__(self, counts: DomainSums, max_skew: int, labelled: Column | None) -> None:
        self._counts, self._offset, self._labelled = counts, float(max_skew - 1), labelled

    def of(self, rows: Rows, count: int) -> Array:
        counts, domains = self._counts, self._counts.domains
        crowding: Array
        # Scalar math.log, because the last bit of np.log differs between processors.
        if domains.per_node:
            crowding = counts.of(rows) * math.log(count + 2)
            crowding += self._offset
        else:
            codes = rows.read(domains.codes)
            weight = math.log(_distinct(codes, len(domains.populated)) + 2)
            crowding = (counts.sums.array * weight + self._offset).take(codes, mode="clip")
        return crowding * rows.read(self._labelled) if self._labelled else crowding


def _distinct(codes: Array, at_most: int) -> int:
    return int(np.count_nonzero(np.bincount(codes)))


def _normalise(parts: list[_Crowding], rows: Rows) -> Values:
    count = len(rows.positions) if isinstance(rows, SomeRows) else rows.size
    crowding = parts[0].of(rows, count)
    for part in parts[1:]:
        crowding += part.of(rows, count)
    np.rint(crowding, out=crowding)
    least, most = lowest(crowding), highest(crowding)
    if least == most:
        return 100
    np.subtract(most + least, crowding, out=crowding)
    crowding *= 100.0
    crowding /= most
    return np.floor(crowding, out=crowding)


def _keys(spreads: list[Spread]) -> frozenset[str]:
    return frozenset(each.constraint.topology_key for each in spreads)
