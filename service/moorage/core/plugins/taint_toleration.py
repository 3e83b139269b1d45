"""Refuses nodes with a taint that the pod does not tolerate, and avoids those that ask it to."""

from collections.abc import Iterable

from moorage.core.columns.rows import Column
from moorage.core.model.node_terms import tolerates
from moorage.core.nodes.masks import tolerated
from moorage.core.plugins.base import Filter, Plugin, RelativeScore, Score
from moorage.core.plugins.node_affinity import percent_of_highest
from moorage.core.plugins.shape import Shape


class TaintToleration(Plugin):
    def filters(self, shape: Shape) -> Iterable[Filter]:
        tolerations = shape.rules.tolerations
        return self.static_filter(
            "node(s) had untolerated taint(s)",
            lambda: tolerated(self.nodes, tolerations),
            shared_by=tolerations,
        )

    def score(self, shape: Shape) -> Score | RelativeScore:
        tolerations = shape.rules.tolerations

        def count_objections() -> Column | None:
            counts = self.nodes.by_taints(
                lambda taints: sum(
                    taint.effect == "PreferNoSchedule" and not tolerates(tolerations, taint)
                    for taint in taints
                )
            )
            return Column(counts.astype(float)) if counts[self.nodes.present.array].any() else None

        objections = self.nodes.memo.get((self.name, tolerations), count_objections)
        if objections is None:
            return Score(lambda rows: 100, constant=True)
        return RelativeScore(
            lambda rows: 100 - percent_of_highest(rows, objections), [objections], recordable=True
        )
