"""Finding the `RowMemo` that a pod may share with others."""

from collections.abc import Hashable
from typing import TypeVar

from moorage.core.cache.row_memo import RowMemo
from moorage.core.placement.context import PodContext

_Memo = TypeVar("_Memo", bound=RowMemo)
_MOST_PRIVATE_MEMOS = 32  # a gang may have as many classes as members


def memo_for(context: PodContext, kind: type[_Memo], variant: Hashable = None) -> _Memo:
    """The memo of that kind, shared with as many other pods as would fill it alike."""
    pod_class, private = context.pod_class, context.reservations.differ_by_pod
    if (context.per_pod_stages and not _are_of_its_class(context)) or not pod_class.cache.reuse:
        return kind()
    memos = context.reservations.memos if private else pod_class.memos
    key = (kind.__name__, variant, context.level, pod_class if private else None)
    memo = memos.get(key)
    if not isinstance(memo, kind):
        memo = memos[key] = kind()
        if not private:
            context.cluster.nodes.memo.charge(kind.BYTES_PER_ROW * context.cluster.nodes.size)
        elif len(memos) > _MOST_PRIVATE_MEMOS:
            del memos[next(iter(memos))]
    return memo


def _are_of_its_class(context: PodContext) -> bool:
    """Whether its own filters are those of every pod of its class, and read only the nodes."""
    pod, plugins = context.pod, context.pod_class.per_pod_plugins
    return all(each.likeness(pod) == () and not list(each.wake_keys(pod)) for each in plugins)
