"""Tells the operator of fractions that are rounded up, once for each resource."""

import logging
from collections.abc import Iterable

from moorage.core.device_views import why_rounded
from moorage.core.engine import Engine
from moorage.core.model.rounding import FractionFinder
from moorage.wire.events import Event

logger = logging.getLogger(__name__)

_MOST_RESOURCES = 100


class RoundingWarnings:
    def __init__(self) -> None:
        self._finder = FractionFinder()
        self._warned: set[str] = set()

    def look_at(self, engine: Engine, events: Iterable[Event]) -> None:
        for event in events:
            if (subject := event.object) and (fractions := self._finder.found_in(subject)):
                for name, amount in fractions.items():
                    is_new = name not in self._warned and len(self._warned) < _MOST_RESOURCES
                    if is_new and (text := why_rounded(engine, name, amount)):
                        self._warned.add(name)
                        logger.warning("%s", text, extra={"object": subject.key})
