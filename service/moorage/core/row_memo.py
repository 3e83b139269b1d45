"""Results that are worked out node by node, and kept until the journal shows the node changed."""

from collections.abc import Hashable
from typing import TypeVar

from moorage.core.applicant import Applicant
from moorage.core.nodes import NodeTable
from moorage.core.outlook import Outlook


class RowMemo:
    BYTES_PER_ROW = 1

    def __init__(self) -> None:
        self._position = -1
        self._stamp: Hashable = None

    def changed_rows(self, nodes: NodeTable, stamp: Hashable = None) -> set[int] | None:
        """Those since the last call, or None if everything has to be done again."""
        stamp = (nodes.layout, stamp)
        changed = nodes.journal.since(self._position) if stamp == self._stamp else None
        self._position, self._stamp = nodes.journal.position, stamp
        return None if changed is None else set(changed)


M = TypeVar("M", bound=RowMemo)


def memo_for(applicant: Applicant, outlook: Outlook, kind: type[M], variant: Hashable = None) -> M:
    """One for all the pods of a class that have the same priority and outlook."""
    pod_class, nodes = applicant.pod_class, applicant.cluster.nodes
    if applicant.own or not pod_class.cache.reuse:
        return kind()
    private = outlook.holds or bool(applicant.pod.gang)
    memos = outlook.memos if private else pod_class.memos
    key = (kind.__name__, variant, applicant.pod.priority, pod_class if private else None)
    memo = memos.get(key)
    if not isinstance(memo, kind):
        memo = memos[key] = kind()
        nodes.derived_bytes += 0 if private else kind.BYTES_PER_ROW * nodes.size
    return memo
