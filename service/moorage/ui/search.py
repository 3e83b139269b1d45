"""Finding pods, nodes and queues by a part of their names."""

from collections.abc import Iterable
from heapq import nsmallest
from itertools import chain, islice

from moorage.core.engine import Engine
from moorage.core.load_views import node_names
from moorage.core.model.names import pod_key
from moorage.core.views import pod_keys, queue_views
from moorage.wire.events import UPSERTS, Event
from moorage.wire.objects import Node, Pod

MATCHES = 12
_MOST_NAMES = 500_000
_MOST_RANKED = 5000  # of the names that only contain the text


class Names:
    """Of the latest pods and nodes in the log, so that one that is gone can still be found."""

    def __init__(self, engine: Engine, cycle: int) -> None:
        # Each with the last cycle in which it is known to have been there.
        self.pods = dict.fromkeys(pod_keys(engine), cycle)
        self.nodes = dict.fromkeys(node_names(engine), cycle)

    def add(self, events: Iterable[Event], cycle: int) -> None:
        for event in events:
            if isinstance(subject := event.object, Pod | Node):
                names = self.pods if isinstance(subject, Pod) else self.nodes
                if event.type in UPSERTS or subject.key in names:
                    names[subject.key] = cycle
        self.pods, self.nodes = _latest(self.pods), _latest(self.nodes)

    def forget(self, through: int, present: "Names") -> None:
        """Those that are not `present`, and of which nothing was heard after that cycle."""
        self.pods = {key: n for key, n in self.pods.items() if n > through} | present.pods
        self.nodes = {key: n for key, n in self.nodes.items() if n > through} | present.nodes


def _latest(names: dict[str, int]) -> dict[str, int]:
    if len(names) <= _MOST_NAMES:
        return names
    return dict(islice(names.items(), _MOST_NAMES // 4, None))


def search(engine: Engine, past: Names | None, text: str) -> list[tuple[str, str]]:
    """Kinds and names: the whole name first, then names that begin with the text."""
    lower, found = text.lower(), set[tuple[str, str]]()
    kinds: dict[str, Iterable[str]] = {
        "pod": chain(pod_keys(engine), reversed(past.pods) if past else ()),
        "node": chain(node_names(engine), past.nodes if past else ()),
        "queue": (each.queue for each in queue_views(engine)),
    }
    for kind, names in kinds.items():
        matches = [name for name in names if lower in name.lower()]
        whole = (name for name in matches if f"/{name}".lower().endswith(f"/{lower}"))
        found.update((kind, name) for name in chain(whole, matches[:_MOST_RANKED]))

    def rank(match: tuple[str, str]) -> tuple[object, ...]:
        kind, name = match
        short = name.rpartition("/")[2].lower()
        return (
            name != (pod_key(text) if kind == "pod" else text),
            lower not in (short, name.lower()),
            not short.startswith(lower),
            len(name),
            name,
            kind,
        )

    return nsmallest(MATCHES, found, key=rank)
