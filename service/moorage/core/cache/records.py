"""Records of a class's arithmetic, which the kernel runs in place of NumPy.

Recording costs as much as judging all the nodes a few times. So a total is recorded once for all
the sizes that name the same resources: the size hooks are shown a template whose amounts are
parameters. A hook that needs to know more of it than that raises, and leaves its classes to NumPy.
"""

from functools import partial
from types import SimpleNamespace
from typing import cast

from moorage.core.cache.compiled import CompiledShape, CompiledSize
from moorage.core.cache.evaluate import cached_total
from moorage.core.cache.pipeline import Pipeline
from moorage.core.columns.recording import (
    RecordedRows,
    Unrecordable,
    parameter,
    record,
)
from moorage.core.columns.rows import Values
from moorage.core.kernel import Record
from moorage.core.model.requests import Requests
from moorage.core.nodes.table import NodeTable
from moorage.core.pods.template import Template

_LARGEST_PARAMETER = 2**63 - 1


def record_of_total(
    nodes: NodeTable, pipeline: Pipeline, shape: CompiledShape, requests: Requests
) -> tuple[Record | None, tuple[int, ...]]:
    """The record of `cached_total`, with the parameters that stand for these requests."""
    amounts, scored = requests.amounts, requests.scored
    parameters = (*amounts.values(), *scored.values())
    if not shape.total_is_recordable or max(parameters) > _LARGEST_PARAMETER:
        return None, ()
    names = (*amounts, None, *scored)
    if names not in shape.records:
        # Most shapes add nothing to a total but their eligible nodes, which are often the same.
        owner = shape if shape.node_filters or shape.node_scores else shape.eligible
        shape.records[names] = nodes.memo.get(
            (owner, pipeline, names),
            partial(record, partial(_total, nodes, pipeline, shape, requests)),
        )
    return shape.records[names], parameters


def _total(nodes: NodeTable, pipeline: Pipeline, shape: CompiledShape, like: Requests) -> Values:
    requests = SimpleNamespace(
        amounts={name: parameter(i) for i, name in enumerate(like.amounts)},
        scored={name: parameter(i) for i, name in enumerate(like.scored, len(like.amounts))},
    )
    size = CompiledSize(nodes, pipeline, cast(Template, SimpleNamespace(requests=requests)))
    if not all(score.recordable for _, _, score in size.scores):
        raise Unrecordable
    return cached_total(shape, size, RecordedRows())
