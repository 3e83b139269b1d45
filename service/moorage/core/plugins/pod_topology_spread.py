"""Keeps the pods of a selector even across zones, hosts or other domains."""

from collections.abc import Iterator

import numpy as np

from moorage.core.columns.counts import Domains, DomainSums
from moorage.core.columns.rows import Array, Column, Feasible, Rows, Values, lowest
from moorage.core.model.names import HOSTNAME
from moorage.core.nodes.domains import domains_by_node
from moorage.core.nodes.masks import labelled, tolerated
from moorage.core.plugins.base import Filter, Plugin, RelativeScore, Scope
from moorage.core.plugins.node_affinity import required_by, requirement_key
from moorage.core.plugins.shape import Shape
from moorage.core.pods.rules import Spread

_UNEVEN = "node(s) didn't match pod topology spread constraints"
_UNLABELLED = f"{_UNEVEN} (missing required label)"


class PodTopologySpread(Plugin):
    def filters(self, shape: Shape) -> Iterator[Filter]:
        hard = [each for each in shape.spreads if each.hard]
        keys = _keys(hard)
        for spread in hard:
            yield from self._labelled(spread.constraint.topology_key)
            yield self._within_skew(shape, spread, keys)

    def score(self, shape: Shape) -> RelativeScore | None:
        soft = [each for each in shape.spreads if not each.hard]
        if not soft:
            return None
        # Under the system's rules, a node without a zone is still scored by its host.
        needed = frozenset() if shape.spreads_by_system_default else _keys(soft)
        scored = self._having(needed)
        parts = [self._crowding(shape, spread, needed) for spread in soft]

        def relative(rows: Feasible) -> Values:
            if scored is None:
                return _normalise(parts, rows)
            chosen = rows.read(scored)
            scores = np.zeros(len(chosen))
            if chosen.any():
                scores[chosen] = _normalise(parts, rows.within(scored))
            return scores

        reads = [each for part in parts for each in (part.counts.source, part.labelled) if each]
        return RelativeScore(relative, reads, recordable=scored is None)

    def _labelled(self, key: str) -> Iterator[Filter]:
        yield from self.static_filter(
            _UNLABELLED, lambda: labelled(self.nodes, [key]), shared_by=key
        )

    def _having(self, keys: frozenset[str]) -> Column | None:
        """The nodes with all these labels, or None if that is all of them."""

        def compute() -> Column | None:
            mask = labelled(self.nodes, keys)
            return Column(mask) if (self.nodes.present.array & ~mask).any() else None

        return self.nodes.memo.get((self.name, keys), compute)

    def _within_skew(self, shape: Shape, spread: Spread, keys: frozenset[str]) -> Filter:
        domains = self._domains(shape, spread, keys)
        counts = spread.pod_set.members_by_node.over(self.nodes.memo, domains)
        enough_domains = len(domains.populated) >= spread.constraint.min_domains
        slack = spread.constraint.max_skew - shape.counts_itself(spread)

        def passes(rows: Rows) -> Values:
            most = counts.least() + slack if enough_domains else slack
            return counts.test(lambda count: count <= most, rows)

        def most_by_domain(members: Array, evicts: bool) -> Values:
            now = counts.sums.array
            fullest = now + np.bincount(domains.counted_in.array, members, domains.length)
            emptiest = lowest(fullest.take(domains.populated)) if enough_domains else 0
            return np.maximum(emptiest + spread.constraint.max_skew - (0 if evicts else now), 0)

        return Filter(
            _UNEVEN,
            Scope.TOPOLOGY,
            passes,
            watches=(spread.pod_set.members_by_node,),
            domains=lambda: [self._domains(shape, spread, keys)],
            most_by_domain=most_by_domain if shape.counts_itself(spread) else None,
        )

    def _crowding(self, shape: Shape, spread: Spread, needed: frozenset[str]) -> "_Crowding":
        key = spread.constraint.topology_key
        # By host, each node is its own domain, whatever its label says and whoever may use it.
        by_node = key == HOSTNAME
        domains = domains_by_node(self.nodes) if by_node else self._domains(shape, spread, needed)
        counts = spread.pod_set.members_by_node.over(self.nodes.memo, domains)
        return _Crowding(counts, spread.constraint.max_skew, self._having(frozenset([key])))

    def _domains(self, shape: Shape, spread: Spread, needed: frozenset[str]) -> Domains:
        nodes, constraint = self.nodes, spread.constraint
        by_affinity = constraint.node_affinity_policy == "Honor"
        by_taints = constraint.node_taints_policy == "Honor"
        # Where the label is not needed, nodes without it make up one more domain.
        label = nodes.label(constraint.topology_key, None if needed else "")

        def compute() -> Domains:
            counted = labelled(nodes, needed)
            if by_affinity:
                counted &= nodes.memo.get(requirement_key(shape), lambda: required_by(nodes, shape))
            if by_taints:
                counted &= tolerated(nodes, shape.rules.tolerations)
            return Domains(label.codes * nodes.present.array, counted)

        included = (by_affinity and requirement_key(shape), by_taints and shape.rules.tolerations)
        return nodes.memo.get((self.name, constraint.topology_key, needed, included), compute)


class _Crowding:
    """What one soft constraint holds against each node."""

    def __init__(self, counts: DomainSums, max_skew: int, labelled: Column | None) -> None:
        self.counts, self.labelled, self._offset = counts, labelled, float(max_skew - 1)

    def of(self, rows: Feasible) -> Values:
        domains = self.counts.domains
        occupied = rows.count() if domains.per_node else rows.distinct(rows.read(domains.codes))
        crowding = self.counts.of(rows) * rows.log(occupied + 2)
        crowding += self._offset
        return crowding * rows.read(self.labelled) if self.labelled else crowding


def _normalise(parts: list[_Crowding], rows: Feasible) -> Values:
    crowding = parts[0].of(rows)
    for part in parts[1:]:
        crowding += part.of(rows)
    crowding = rows.rint(crowding)
    least, most = rows.lowest(crowding), rows.highest(crowding)
    # Where no node is crowded at all, this makes each score 100, and not 0 over 0.
    idle = most == 0
    return rows.floor((most + least + idle - crowding) * 100.0 / (most + idle))


def _keys(spreads: list[Spread]) -> frozenset[str]:
    return frozenset(each.constraint.topology_key for each in spreads)
