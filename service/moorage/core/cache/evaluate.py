"""Running filters and scores on some rows. Every answer about a node is worked out here."""

from moorage.core.cache.compiled import CompiledShape, CompiledSize
from moorage.core.cache.pipeline import adding
from moorage.core.columns.rows import Array, Rows, SomeRows, Values
from moorage.core.model.errors import BrokenPlugin
from moorage.core.nodes.info import NodeInfo
from moorage.core.plugins.base import Filter

_LOADS_KEPT = 4


def passing(filters: list[Filter], rows: Rows) -> Values:
    """For each row, whether it passes all the filters."""
    passed: Values = True
    for each in filters:
        # NumPy is several times slower with a bool for one operand than with an array.
        verdict = each.passes(rows)
        if verdict is False:
            return False
        if verdict is not True:
            if type(verdict) is int:  # what `~` makes of a bool, which would count as a pass
                raise BrokenPlugin(f'filter "{each.reason}" gave {verdict}; write `== 0`, not `~`')
            passed = verdict if passed is True else passed & verdict
    return passed


def cached_total(shape: CompiledShape, size: CompiledSize, rows: Rows) -> Values:
    """The number that a class keeps for each row.

    It is 0 if a filter that looks no further than the node refuses the pod. Otherwise it is 1 plus
    the scores that depend on that node alone.
    """
    if type(rows) is NodeInfo and size.resources_only:
        feasible, total = _by_load(size, rows)
    else:
        feasible, total = passing(size.filters, rows), adding(size.quick_scores, rows, 1.0)
    feasible &= rows.read(shape.eligible)
    if shape.node_filters and (passed := passing(shape.node_filters, rows)) is not True:
        feasible &= passed
    if shape.node_scores:
        total = adding(shape.node_scores, rows, total)
    total *= feasible
    return _with_costly_scores(size, rows, total) if size.costly_scores else total


def _with_costly_scores(size: CompiledSize, rows: Rows, total: Array) -> Array:
    feasible = total.nonzero()[0]
    if len(feasible):
        positions = rows.positions[feasible] if isinstance(rows, SomeRows) else feasible
        total[feasible] += adding(size.costly_scores, SomeRows(rows.size, positions), 0)
    return total


def _by_load(size: CompiledSize, node: NodeInfo) -> tuple[Values, Values]:
    """Nodes of one size with the same load fare alike, and a rollout meets many in a row."""
    for load, known in size.recent_loads:
        if load == node.totals:
            return known
    known = passing(size.filters, node), adding(size.quick_scores, node, 1.0)
    size.recent_loads = [(node.totals.copy(), known), *size.recent_loads[: _LOADS_KEPT - 1]]
    return known
