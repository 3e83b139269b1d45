"""Queues and settings that are valid, but that cannot do in this pool what they seem to."""

from collections.abc import Iterator
from typing import NamedTuple

from moorage.core.device_views import pool_resource_names
from moorage.core.engine import Engine
from moorage.core.model.requests import PODS
from moorage.core.standing import strays
from moorage.core.views import QueueView, queue_views, usage_of
from moorage.wire.fields import quoted
from moorage.wire.quantity import format_amount

_MOST_LISTED = 8


class Pitfall(NamedTuple):
    queue: str  # "" for the configuration
    problem: str
    is_counted: bool = False  # it changes which resources are counted, and so concerns every queue

    @property
    def text(self) -> str:
        return f"queue {self.queue}: {self.problem}" if self.queue else self.problem


def pitfalls(engine: Engine) -> Iterator[Pitfall]:
    queues, usage, listed = queue_views(engine), usage_of(engine), engine.config.sharing.resources
    offered = sorted(name for name, amount in usage.allocatable.items() if amount)
    pooled = pool_resource_names(engine)

    def is_absent(name: str) -> bool:
        return bool(offered) and name != PODS and name not in (*offered, *pooled)

    settings = {"sharing.resources": listed, "devices.numbered": engine.config.devices.numbered}
    for setting, names in settings.items():
        for name in filter(is_absent, names or ()):
            problem = f"no node has {quoted(name)}; {_remedy(name, offered + pooled)}"
            yield Pitfall("", f"the configuration's {setting}: {problem}", True)
    # A parent has its children's guarantees, and the remedy lies with them.
    passed_up = {(each.parent, name) for each in queues for name in each.guarantee}
    for queue in queues:
        for name in filter(is_absent, {**queue.guarantee, **queue.limit}):
            if (queue.queue, name) in passed_up:
                continue
            is_counted = listed is None and bool(queue.guarantee.get(name))
            term = "guarantee" if queue.guarantee.get(name) else "limit"
            problem = f"its {term} names {quoted(name)}, which no node has"
            if is_counted:
                problem += ", and only resources with a guarantee are shared fairly"
            if term == "guarantee" or name in queue.limit:
                remedy = _remedy(name, offered + pooled)
                yield Pitfall(queue.queue, f"{problem}; {remedy}", is_counted)
        yield from _beyond_limit(queue)
    for name, count, why in strays(engine):
        pods = "1 running pod is" if count == 1 else f"{count:,} running pods are"
        remedy = "make it a leaf again, or submit the work to one"
        yield Pitfall(name, f"{pods} outside, beyond any limit, as {why}; {remedy}")


def _beyond_limit(queue: QueueView) -> Iterator[Pitfall]:
    for name, limit in queue.limit.items():
        if (guarantee := queue.guarantee.get(name, 0)) > limit:
            problem = f"its guarantee of {name}, {format_amount(name, guarantee)}, is above its "
            problem += (
                f"limit, {format_amount(name, limit)}, which wins; lower one or raise the other"
            )
            yield Pitfall(queue.queue, problem)


def _remedy(name: str, offered: list[str]) -> str:
    meant = [each for each in offered if _last_word(each) == _last_word(name)]
    if meant:
        return f"did you mean {meant[0]}?"
    rest = ", …" if len(offered) > _MOST_LISTED else ""
    return f"write one of {', '.join(offered[:_MOST_LISTED])}{rest}"


def _last_word(name: str) -> str:
    """The same for `nvidia.com/gpu`, `requests.gpu` and `GPUs`."""
    return name.replace("/", ".").rpartition(".")[2].lower().removesuffix("s")
