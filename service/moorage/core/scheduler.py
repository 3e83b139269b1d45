"""The scheduler as a library."""

from collections.abc import Mapping
from typing import Any

from moorage.core.engine import Engine
from moorage.core.model.explanation import Explanation
from moorage.core.views import QueueView, queue_views
from moorage.wire.config import parse_config
from moorage.wire.decisions import Decision
from moorage.wire.events import Event, parse_event


class Scheduler:
    """Takes events and gives decisions. It does no I/O and reads no clock."""

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        self._engine = Engine()
        self._engine.configure(parse_config(config))

    def apply(self, event: bytes | str | Mapping[str, Any]) -> None:
        """Take one event, or a bare object, as JSON or as a mapping. May raise `InvalidEvent`."""
        parsed = parse_event(event)
        if type(parsed) is Event and parsed.time:
            self._engine.accept_time(parsed.time)
        _, error = self._engine.accept(parsed)
        if error:
            raise error

    def schedule(self) -> list[Decision]:
        """Decide until no waiting pod can do anything more."""
        return self._engine.schedule()

    def explain(self, pod: bytes | str | Mapping[str, Any]) -> Explanation:
        """Every node's verdict on a pod object, or on a known "namespace/name". Changes nothing."""
        return self._engine.explain(pod)

    def queues(self) -> list[QueueView]:
        """Each queue's guarantee, limit, demand, entitlement and usage, by its name."""
        return queue_views(self._engine)
