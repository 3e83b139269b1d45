"""The samples under the page's slider."""

import asyncio
from datetime import datetime

from moorage.log.prune import prune
from moorage.log.store import open_log
from moorage.ui import timeline as sampling
from moorage.ui.timeline import Timeline
from tests.builders import at, deleted, node, pod, time_of
from tests.service.harness import run_events


async def test_a_growing_log_keeps_few_samples_and_loses_no_peak(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLES", 4)
    db = str(tmp_path / "log.db")
    await run_events(db, "default", [node("a", "2"), at(0, pod("p0", "1500m"))])
    async with open_log(db, "default", "write") as log:
        timeline = Timeline(log, asyncio.Lock())
        await timeline.catch_up()
        crowd = [pod(f"big{n}", "9") for n in range(3)]
        events = [at(n, pod(f"p{n}", "1500m", priority=n)) for n in range(1, 31)]
        events[10:10] = [*(at(10, each) for each in crowd), *(at(11, deleted(e)) for e in crowd)]
        await run_events(db, "default", events)
        await timeline.catch_up()

        samples = timeline.samples()
        assert 4 < len(samples) <= 9
        assert [each.moment for each in samples] == sorted({each.moment for each in samples})
        assert sum(each.preemptions for each in samples) == 30
        assert max(each.most_waiting for each in samples) == 4
        assert (samples[-1].seq, samples[-1].utilisation["cpu"]) == (64, 0.75)

        await prune(log, datetime.fromisoformat(time_of(20)))
        await timeline.catch_up()
        assert sum(each.preemptions for each in timeline.samples()) == 10
