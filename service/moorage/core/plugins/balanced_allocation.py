"""Prefers nodes whose resources the pod would leave about equally used."""

from collections.abc import Callable

from moorage.core.columns.rows import Rows, Values
from moorage.core.model.requests import Amounts
from moorage.core.nodes.resource import Resource
from moorage.core.plugins.base import Plugin, Score
from moorage.core.plugins.node_resources_fit import scored_among
from moorage.core.pods.template import Template

Part = tuple[Resource, float]  # with what the pod would add


class NodeResourcesBalancedAllocation(Plugin):
    def size_score(self, template: Template) -> Score | None:
        requests = template.requests.amounts
        names, usual = self.nodes.memo.get((self, *requests), lambda: self._compared(requests))
        if not names:
            return None
        parts = [(self.nodes.resource(name), requests.get(name, 0) * 1.0) for name in names]
        evenness = _evenness_of_two(*parts) if usual else _evenness(parts)
        return Score(evenness, resources_only=True, recordable=True)

    def _compared(self, requests: Amounts) -> tuple[list[str], bool]:
        """The resources that count, and whether they are two that every node has."""
        names = [each.name for each in scored_among(self.profile.balance.resources, requests)]
        present = self.nodes.present.array
        everywhere = all(self.nodes.resource(name).capacity.array[present].all() for name in names)
        return [] if requests.keys().isdisjoint(names) else names, everywhere and len(names) == 2


def _fraction(rows: Rows, resource: Resource, wanted: float) -> Values:
    used = rows.read(resource.used) + wanted
    used /= rows.read(resource.divisor)
    return rows.minimum(used, rows.one)


def _evenness_of_two(first: Part, second: Part) -> Callable[[Rows], Values]:
    """The same score, to the last bit, in a third of the operations."""

    def evenness(rows: Rows) -> Values:
        gap = _fraction(rows, *first)
        gap -= _fraction(rows, *second)
        score = 2.0 - abs(gap)
        score *= 50.0
        return rows.floor(score)

    return evenness


def _evenness(parts: list[Part]) -> Callable[[Rows], Values]:
    """By the standard deviation of the fractions in use, among the resources that a node has."""

    def evenness(rows: Rows) -> Values:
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
        deviation = (most - least) * 0.5 * (count == 2) + of_many * (count > 2)
        return rows.floor((1.0 - deviation) * 100.0)

    return evenness
