"""Finding the best node for a size that is new, from what is known of sizes close to it.

Sizes that agree in the leading bits of each amount share a *ceiling* for each node: the highest
total that any of them could have there. Ceilings follow the journal as a class's totals do. Only
the few nodes whose ceiling could beat the best so far are then judged for the size itself.
"""

from functools import cached_property

import numpy as np

from moorage.core.columns.intervals import upper_bound
from moorage.core.columns.recording import RecordedRows, Term, record
from moorage.core.columns.rows import Array, Values
from moorage.core.kernel import Record
from moorage.core.nodes.table import NodeTable

_HIGHEST_TOTAL = float(np.iinfo(np.uint16).max)
_BYTES_PER_RANGE = 256


class SimilarSizes:
    """The ceilings of one recorded total. They hold only until a node object changes."""

    LEADING_BITS = 3
    # Ceilings cost twice as much as totals, so they pay only where few rows change between uses.
    # To be made at all they need a quarter of this, or they would be dropped again too often.
    MOST_CHANGED_SHARE = 0.125

    def __init__(self, nodes: NodeTable, total: Term) -> None:
        self._nodes, self._total = nodes, total
        # By the ends of each amount's range: when it was last used, and any ceilings as of then.
        self._ranges: dict[tuple[int, ...], tuple[int, Array | None]] = {}

    def ceilings(self, amounts: tuple[int, ...]) -> Array | None:
        """For each row, a number that its total does not pass. None if that would not pay."""
        nodes, ends = self._nodes, self._ends(amounts)
        position, ceilings = self._ranges.get(ends, (-1, None))
        if position < 0:
            nodes.memo.charge(_BYTES_PER_RANGE)
        changed = nodes.journal.since(position)
        most = self.MOST_CHANGED_SHARE * nodes.size / (4 if ceilings is None else 1)
        if changed is None or len(changed) > most or not self._record:
            ceilings = None
        elif ceilings is None:
            ceilings = np.empty(nodes.size, np.uint16)
            nodes.memo.charge(ceilings.nbytes)
            self._record.refresh(ceilings, None, ends)
        else:
            self._record.refresh(ceilings, changed, ends)
        self._ranges[ends] = nodes.journal.position, ceilings
        return ceilings

    def trusted_ceilings(self, amounts: tuple[int, ...]) -> dict[int, int]:
        """By row, those that `ceilings` would not work out again. It is for audits."""
        position, ceilings = self._ranges.get(self._ends(amounts), (-1, None))
        return self._nodes.journal.unchanged(position, ceilings)

    def _ends(self, amounts: tuple[int, ...]) -> tuple[int, ...]:
        ends: list[int] = []
        for amount in amounts:
            low_bits = (1 << amount.bit_length()) - 1 >> self.LEADING_BITS
            ends += amount & ~low_bits, amount | low_bits
        return tuple(ends)

    @cached_property
    def _record(self) -> Record | None:
        def ceiling() -> Values:
            rows = RecordedRows()
            return rows.minimum(rows.maximum(upper_bound(self._total), 0.0), _HIGHEST_TOTAL)

        made = record(ceiling)
        self._nodes.memo.charge(made.nbytes if made else 0)
        return made
