"""Results that are worked out node by node, and kept until the journal shows the node changed."""

from collections.abc import Hashable

from moorage.core.nodes.table import NodeTable


class RowMemo:
    """A reader of the journal. Its subclass keeps the results, and redoes the changed rows."""

    BYTES_PER_ROW = 1

    def __init__(self) -> None:
        self._position = -1
        self._stamp: Hashable = None

    def changed_rows(self, nodes: NodeTable, stamp: Hashable = None) -> set[int] | None:
        """The rows changed since the last call. None if all are out of date, as on a new stamp."""
        stamp = (nodes.layout, stamp)
        changed = nodes.journal.since(self._position) if stamp == self._stamp else None
        self._position, self._stamp = nodes.journal.position, stamp
        return None if changed is None else set(changed)
