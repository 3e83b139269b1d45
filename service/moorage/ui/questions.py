"""What the page asks about one log."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from moorage.core.model.names import pod_key
from moorage.log.store import Log
from moorage.replay.history import History, Moment
from moorage.ui.moments import find_moment, label_of
from moorage.ui.panels import node_panel, pod_panel, queue_panel
from moorage.ui.scene import scene_at
from moorage.ui.search import search
from moorage.ui.timeline import Timeline
from moorage.wire.errors import MoorageError

LISTED = 50


class Query(NamedTuple):
    parameters: Mapping[str, str]
    is_abandoned: Callable[[], bool]  # the page no longer waits for the answer

    def get(self, name: str) -> str:
        return self.parameters.get(name, "")


class _Reader:
    """Answers one question at a time, as they share its engines."""

    def __init__(self, log: Log, playheads: int) -> None:
        self._history, self.turn = History(log, playheads=playheads), asyncio.Lock()

    async def answer(
        self, query: Query, work: Callable[[History, Moment], Awaitable[object]]
    ) -> object:
        def stop_if_abandoned(*_: object) -> None:
            if query.is_abandoned():
                raise MoorageError("the question was withdrawn")

        async def attempt() -> object:
            return await work(history, await find_moment(history, query.get("at")))

        async with self.turn:
            history = await self._history.refresh()
            history.progress = stop_if_abandoned
            return await history.in_spite_of_pruning(attempt)


class Questions:
    def __init__(self, log: Log) -> None:
        self.log, self._scenes = log, _Reader(log, playheads=1)
        # A story can take seconds, and the slider must not wait for it. One engine stays at the
        # slider, and one at the chosen pod's decision.
        self._stories = _Reader(log, playheads=2)
        self.timeline = Timeline(log, self._scenes.turn, self._stories.turn)
        self.leader: str | None = None  # "" if the pool has been served, and has none now
        self.head = 0

    async def overview(self, query: Query) -> object:
        """The chart is left out if the page has that `version` of it."""
        timeline, chart, log = self.timeline, self.timeline.chart, self.log
        version = f"{log.id} {chart.start.cycle} {chart.playhead.moment.cycle}" if chart else ""
        about: dict[str, object] = {
            "pool": log.pool,
            "database": log.database.name,
            "log": log.id,
            "leader": self.leader,
            "now": None if self.leader is None else datetime.now(UTC),
            "start": chart.start if chart else Moment(0),
            "head": max(self.head, chart.playhead.moment.cycle if chart else 0),
            "error": timeline.error,
            "shareRead": timeline.share_read,
            "version": version,
        }
        if chart and version != query.get("version"):
            lanes = {"counts": chart.lanes(None), "resources": chart.lanes("")}
            about["chart"] = {"columns": chart.columns(), **lanes}
        return about

    async def shares(self, query: Query) -> object:
        """One queue's usage and entitlement over time. The chart may have grown meanwhile."""
        if not (chart := self.timeline.chart):
            return {"columns": [], "resources": {}}
        return {"columns": chart.columns(), "resources": chart.lanes(query.get("name"))}

    async def moment(self, query: Query) -> object:
        async def named(history: History, moment: Moment) -> Moment:
            return (await label_of(history, moment))[0]

        return await self._scenes.answer(query, named)

    async def scene(self, query: Query) -> object:
        return await self._scenes.answer(query, partial(scene_at, listed=_listed(query)))

    async def search(self, query: Query) -> object:
        async def matches(history: History, moment: Moment) -> object:
            engine, chart = await history.state_at(moment), self.timeline.chart
            return search(engine, chart.names if chart else None, query.get("text"))

        return await self._scenes.answer(query, matches)

    async def queue(self, query: Query) -> object:
        panel = partial(queue_panel, name=query.get("name"), listed=_listed(query))
        return await self._scenes.answer(query, panel)

    async def pod(self, query: Query) -> object:
        panel = partial(pod_panel, key=pod_key(query.get("name")), uid=query.get("uid") or None)
        return await self._stories.answer(query, panel)

    async def node(self, query: Query) -> object:
        panel = partial(node_panel, name=query.get("name"), is_whole=bool(query.get("whole")))
        return await self._stories.answer(query, panel)


def _listed(query: Query) -> int:
    text = query.get("listed")
    return int(text) if re.fullmatch(r"[1-9][0-9]{0,8}", text) else LISTED
