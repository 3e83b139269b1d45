"""Draws pods toward others and keeps them apart, by their own terms and by those of others."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import and_

import numpy as np

from moorage.core.columns.counts import Domains, DomainSums, NodeCounts
from moorage.core.columns.rows import Array, Rows, Values, highest, lowest
from moorage.core.model.names import HOSTNAME
from moorage.core.nodes.domains import domains_by_label
from moorage.core.nodes.masks import labelled
from moorage.core.plugins.base import Filter, Plugin, RelativeScore, Scope
from moorage.core.plugins.shape import Shape
from moorage.core.pods.pod_set import PodSet, Role

_NOT_NEAR = "node(s) didn't match pod affinity rules"
_TOO_NEAR = "node(s) didn't match pod anti-affinity rules"
_UNWELCOME = "node(s) didn't satisfy existing pods anti-affinity rules"


def _some(count: Values) -> Values:
    return count > 0


def _none(count: Values) -> Values:
    return count == 0


def _one_to_a_domain(sums: DomainSums, _: Array, evicts: bool) -> Array:
    most = np.where(evicts | _none(sums.sums.array), 1.0, 0.0)
    most[0] = np.inf
    return most


class InterPodAffinity(Plugin):
    def filters(self, shape: Shape) -> Iterator[Filter]:
        rules = shape.rules
        if rules.meets_all_requires:
            yield from self._near(shape, rules.meets_all_requires)
        if rules.meets_all_repels and self.config.anti_affinity_match == "all":
            keys = tuple(term.topology for term in rules.repels)
            yield self._apart(
                _TOO_NEAR, rules.meets_all_repels.members_by_node, partial(self._sharing_all, keys)
            )
        else:
            for term in rules.repels:
                domains = partial(domains_by_label, self.nodes, term.topology)
                apart = self._apart(_TOO_NEAR, term.pod_set.members_by_node, domains)
                repels_itself = term.pod_set in shape.pod_sets
                if term.topology == HOSTNAME:
                    apart.repels = term.pod_set
                    apart.exclusive_in = term.pod_set if repels_itself else None
                if repels_itself:
                    sums = self._sums(term.pod_set.members_by_node, term.topology)
                    apart.most_by_domain = partial(_one_to_a_domain, sums)
                yield apart
        for pod_set in shape.pod_sets:
            if pod_set.query.role is Role.REPELS:
                domains = partial(domains_by_label, self.nodes, pod_set.query.subject)
                yield self._apart(_UNWELCOME, pod_set.term_owners, domains)

    def score(self, shape: Shape) -> RelativeScore | None:
        arguments, prefers = self.profile.pod_affinity, shape.rules.prefers
        if arguments.ignore_preferred_terms_of_existing_pods and not prefers:
            return None
        weight_of = {Role.PREFERS: 1, Role.REQUIRES: arguments.hard_pod_affinity_weight}
        parts = [(self._sums(t.pod_set.members_by_node, t.topology), t.weight) for t in prefers]
        parts += [
            (self._sums(each.term_owners, each.query.subject), weight_of[each.query.role])
            for each in shape.pod_sets
            if weight_of.get(each.query.role)
        ]

        def relative(rows: Rows) -> Values:
            pull: Values = sum(sums.of(rows) * weight for sums, weight in parts)
            least, most = lowest(pull), highest(pull)
            return np.floor(100 * ((pull - least) / (most - least))) if most > least else 0

        return RelativeScore(relative, [sums.source for sums, _ in parts]) if parts else None

    def _near(self, shape: Shape, wanted: PodSet) -> Iterator[Filter]:
        keys = frozenset(term.topology for term in shape.rules.requires)
        yield from self.static_filter(_NOT_NEAR, lambda: labelled(self.nodes, keys), shared_by=keys)
        counts = [self._sums(wanted.members_by_node, key) for key in keys]
        may_go_first = wanted in shape.pod_sets

        def passes(rows: Rows) -> Values:
            if may_go_first and not any(sums.total for sums in counts):
                return True
            return reduce(and_, [sums.test(_some, rows) for sums in counts])

        yield Filter(
            _NOT_NEAR,
            Scope.TOPOLOGY,
            passes,
            watches=(wanted.members_by_node,),
            domains=lambda: [domains_by_label(self.nodes, key) for key in sorted(keys)],
        )

    def _apart(self, reason: str, counts: NodeCounts, find: Callable[[], Domains]) -> Filter:
        domains = find()
        sums = counts.over(self.nodes.memo, domains)
        if domains.per_node:
            return Filter(
                reason,
                Scope.NODE_PODS,
                lambda rows: sums.test(_none, rows),
                helped_by=(),
                domains=lambda: [find()],
            )
        return Filter(
            reason,
            Scope.TOPOLOGY,
            lambda rows: not sums.total or sums.test(_none, rows),
            watches=(counts,),
            domains=lambda: [find()],
        )

    def _sums(self, counts: NodeCounts, key: str) -> DomainSums:
        return counts.over(self.nodes.memo, domains_by_label(self.nodes, key))

    def _sharing_all(self, keys: tuple[str, ...]) -> Domains:
        def combine() -> Domains:
            codes = np.stack([self.nodes.label(key).codes for key in keys])
            combined = np.unique(codes, axis=1, return_inverse=True)[1].ravel() + 1
            return Domains(combined * labelled(self.nodes, keys), self.nodes.present.array)

        return self.nodes.memo.get((self.name, keys), combine)
