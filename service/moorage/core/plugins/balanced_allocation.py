"""Prefers nodes whose resources the pod would leave about equally used."""

from collections.abc import Callable

from moorage.core.nodes import Resource
from moorage.core.plugins.base import Plugin, Score
from moorage.core.plugins.node_resources_fit import scored_among
from moorage.core.rows import Rows, Values
from moorage.core.template import Template

Part = tuple[Resource, float]  # with what the pod would add


class NodeResourcesBalancedAllocation(Plugin):
    def size_score(self, template: Template) -> Score | None:
        requests = template.demand.requests
        names = [each.name for each in scored_among(self.profile.balance.resources, requests)]
        if requests.keys().isdisjoint(names):
            return None
        parts = [(self.nodes.resource(name), float(requests.get(name, 0))) for name in names]
        usual = len(parts) == 2 and self.nodes.memo(
            (self.name, *names), lambda: self._on_every_node(parts)
        )
        deviation = _deviation_of_two(*parts) if usual else _deviation(parts)

        def score(rows: Rows) -> Values:
            evenness = 1.0 - deviation(rows)
            evenness *= 100.0
            return rows.floor(evenness)

        return Score(score)

    def _on_every_node(self, parts: list[Part]) -> bool:
        return all(each.capacity.array[self.nodes.present.array].all() for each, _ in parts)


def _fraction(rows: Rows, resource: Resource, wanted: float) -> Values:
    used = rows.read(resource.used) + wanted
    used /= rows.read(resource.divisor)
    return rows.minimum(used, 1.0)


def _deviation_of_two(first: Part, second: Part) -> Callable[[Rows], Values]:
    """`_deviation` where all nodes have both resources, in a third of the operations."""

    def half_the_gap(rows: Rows) -> Values:
        gap = _fraction(rows, *first)
        gap -= _fraction(rows, *second)
        gap *= 0.5
        return abs(gap)

    return half_the_gap


def _deviation(parts: list[Part]) -> Callable[[Rows], Values]:
    """The standard deviation of the fractions in use, among the resources that a node has."""

    def deviation(rows: Rows) -> Values:
        fractions = [
            (_fraction(rows, resource, wanted), (rows.read(resource.capacity) > 0) * 1.0)
            for resource, wanted in parts
        ]
        count = total = squares = most = 0.0
        least = 1.0
        for fraction, has in fractions:
            count, total = count + has, total + fraction * has
            most = rows.maximum(most, fraction * has)
            least = rows.minimum(least, fraction * has + (1.0 - has))
        mean = total / rows.maximum(count, 1.0)
        for fraction, has in fractions:
            squares = squares + (fraction - mean) * (fraction - mean) * has
        # For two, kube-scheduler takes half the gap, which rounds differently from the root.
        of_many = rows.sqrt(squares / rows.maximum(count, 1.0))
        return (most - least) * 0.5 * (count == 2) + of_many * (count > 2)

    return deviation
