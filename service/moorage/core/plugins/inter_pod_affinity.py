"""Draws pods toward others and keeps them apart, by their own terms and by those of others."""

from collections.abc import Iterator
from functools import reduce
from operator import and_

import numpy as np

from moorage.core.node_masks import labelled
from moorage.core.plugins.base import Check, Plugin, Reach, RelativeScore
from moorage.core.rows import Rows, Values, highest, lowest
from moorage.core.selections import Role, Selection
from moorage.core.shape import Shape
from moorage.core.tally import Domains, DomainSums, Tally, domains_by_label

_NOT_NEAR = "node(s) didn't match pod affinity rules"
_TOO_NEAR = "node(s) didn't match pod anti-affinity rules"
_UNWELCOME = "node(s) didn't satisfy existing pods anti-affinity rules"


def _some(count: Values) -> Values:
    return count > 0


def _none(count: Values) -> Values:
    return count == 0


class InterPodAffinity(Plugin):
    def checks(self, shape: Shape) -> Iterator[Check]:
        rules = shape.rules
        if rules.meets_all_requires:
            yield from self._near(shape, rules.meets_all_requires)
        if rules.meets_all_repels and self.cluster.config.anti_affinity_match == "all":
            keys = tuple(term.topology for term in rules.repels)
            yield self._apart(_TOO_NEAR, rules.meets_all_repels.seated, self._sharing_all(keys))
        else:
            for term in rules.repels:
                domains = domains_by_label(self.nodes, term.topology)
                yield self._apart(_TOO_NEAR, term.selection.seated, domains)
        for selection in shape.selections:
            if selection.query.role is Role.REPELS:
                domains = domains_by_label(self.nodes, selection.query.subject)
                yield self._apart(_UNWELCOME, selection.holders, domains)

    def score(self, shape: Shape) -> RelativeScore | None:
        arguments, prefers = self.profile.pod_affinity, shape.rules.prefers
        if arguments.ignore_preferred_terms_of_existing_pods and not prefers:
            return None
        weight_of = {Role.PREFERS: 1, Role.REQUIRES: arguments.hard_pod_affinity_weight}
        parts = [(self._sums(t.selection.seated, t.topology), t.weight) for t in prefers]
        parts += [
            (self._sums(each.holders, each.query.subject), weight_of[each.query.role])
            for each in shape.selections
            if weight_of.get(each.query.role)
        ]

        def relative(rows: Rows) -> Values:
            pull: Values = sum(sums.of(rows) * weight for sums, weight in parts)
            least, most = lowest(pull), highest(pull)
            return np.floor(100 * ((pull - least) / (most - least))) if most > least else 0

        return RelativeScore(relative, [sums.source for sums, _ in parts]) if parts else None

    def _near(self, shape: Shape, wanted: Selection) -> Iterator[Check]:
        keys = frozenset(term.topology for term in shape.rules.requires)
        yield from self.node_check(_NOT_NEAR, keys, lambda: labelled(self.nodes, keys))
        counts = [self._sums(wanted.seated, key) for key in keys]
        may_go_first = wanted in shape.selections

        def passes(rows: Rows) -> Values:
            if may_go_first and not any(sums.total for sums in counts):
                return True
            return reduce(and_, [sums.holding(_some, rows) for sums in counts])

        yield Check(_NOT_NEAR, Reach.DOMAIN, passes, (wanted.seated,))

    def _apart(self, reason: str, tally: Tally, domains: Domains) -> Check:
        sums = tally.over(self.nodes, domains)
        if domains.per_node:
            return Check(reason, Reach.ROW, lambda rows: sums.holding(_none, rows))
        return Check(
            reason, Reach.DOMAIN, lambda rows: not sums.total or sums.holding(_none, rows), (tally,)
        )

    def _sums(self, tally: Tally, key: str) -> DomainSums:
        return tally.over(self.nodes, domains_by_label(self.nodes, key))

    def _sharing_all(self, keys: tuple[str, ...]) -> Domains:
        def combine() -> Domains:
            codes = np.stack([self.nodes.label(key).codes for key in keys])
            combined = np.unique(codes, axis=1, return_inverse=True)[1].ravel() + 1
            return Domains(combined * labelled(self.nodes, keys), self.nodes.present.array)

        return self.nodes.memo((self.name, keys), combine)
