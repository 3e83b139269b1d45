"""Records of a class's arithmetic, which the kernel runs in place of NumPy.

Recording costs as much as judging all the nodes a few times. So a total is recorded once for all
the sizes that name the same resources: the size hooks are shown a template whose amounts are
parameters. A hook that needs to know more of it than that raises, and leaves its classes to NumPy.
"""

from collections.abc import Callable, Hashable
from functools import partial
from types import SimpleNamespace
from typing import cast

from moorage.core.cache.compiled import CompiledShape, CompiledSize
from moorage.core.cache.evaluate import cached_total
from moorage.core.cache.pipeline import Pipeline
from moorage.core.cache.similar_sizes import SimilarSizes
from moorage.core.columns.recording import (
    RecordedRows,
    Term,
    Unrecordable,
    parameter,
    record,
)
from moorage.core.columns.rows import Values
from moorage.core.model.requests import Requests
from moorage.core.nodes.table import NodeTable
from moorage.core.pods.template import Template

_LARGEST_PARAMETER = 2**63 - 1


class RecordedTotal:
    """`cached_total` for all the sizes that name the same resources."""

    def __init__(self, nodes: NodeTable, total: Callable[[], Values]) -> None:
        # The term is kept and not `total`, which would make a cycle through the shape.
        terms: list[Term] = []

        def keep_term() -> Values:
            terms.append(total())
            return terms[0]

        self.record = record(keep_term)
        self.similar_sizes = SimilarSizes(nodes, terms[0]) if self.record else None
        self.nbytes = 2 * self.record.nbytes if self.record else 0  # with the terms


def recorded_total(
    nodes: NodeTable, pipeline: Pipeline, shape: CompiledShape, requests: Requests
) -> tuple[RecordedTotal | None, tuple[int, ...]]:
    """With the parameters that stand for these requests."""
    amounts, scored = requests.amounts, requests.scored
    if scored is amounts:
        names: Hashable = (*amounts,)
        parameters = (*amounts.values(),)
    else:
        names, parameters = (*amounts, None, *scored), (*amounts.values(), *scored.values())
    if not shape.total_is_recordable or max(parameters) > _LARGEST_PARAMETER:
        return None, parameters
    if names not in shape.recorded:
        # Most shapes add nothing to a total but their eligible nodes, which are often the same.
        owner = shape if shape.node_filters or shape.node_scores else shape.eligible
        make = partial(RecordedTotal, nodes, partial(_total, nodes, pipeline, shape, requests))
        shape.recorded[names] = nodes.memo.get((owner, pipeline, names), make)
    return shape.recorded[names], parameters


def _total(nodes: NodeTable, pipeline: Pipeline, shape: CompiledShape, like: Requests) -> Values:
    amounts = scored = {name: parameter(i) for i, name in enumerate(like.amounts)}
    if like.scored is not like.amounts:
        scored = {name: parameter(i) for i, name in enumerate(like.scored, len(amounts))}
    requests = SimpleNamespace(amounts=amounts, scored=scored)
    size = CompiledSize(nodes, pipeline, cast(Template, SimpleNamespace(requests=requests)))
    if size.costly_scores or not all(score.recordable for _, _, score in size.scores):
        raise Unrecordable
    return cached_total(shape, size, RecordedRows())
