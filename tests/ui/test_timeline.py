"""The columns under the page's slider, and the names of moments."""

from datetime import datetime

import pytest

from moorage.core.device_views import pool_resource_views
from moorage.core.views import queue_views, usage_of
from moorage.log.prune import prune
from moorage.log.replica import Replica
from moorage.log.store import open_log
from moorage.replay.history import WHOLE, History, Moment, Playhead
from moorage.ui import timeline as charting
from moorage.ui.moments import find_moment, label_of
from moorage.ui.timeline import Chart, Timeline
from tests.builders import at, deleted, node, pod, time_of
from tests.replay.logs import random_log, random_rows
from tests.service.harness import run_events

CHARTED = ("nodes", "changing-queues", "sharing-by-rules", "shared-devices", "pool-resources")


def values(peaks):
    return [each.value if each else 0 for each in peaks]


async def test_a_growing_log_keeps_few_columns_and_loses_no_peak(tmp_path, monkeypatch):
    monkeypatch.setattr(charting, "COLUMNS", 4)
    db = str(tmp_path / "log.db")
    await run_events(db, "default", [node("a", "2"), at(0, pod("p0", "1500m"))])
    async with open_log(db, "default", "write") as log:
        timeline = Timeline(log)
        await timeline.catch_up()
        crowd = [pod(f"big{n}", "9") for n in range(3)]
        events = [at(n, pod(f"p{n}", "1500m", priority=n)) for n in range(1, 31)]
        events[10:10] = [*(at(10, each) for each in crowd), *(at(11, deleted(e)) for e in crowd)]
        await run_events(db, "default", events)
        await timeline.catch_up()

        columns, counts = timeline.chart.columns(), timeline.chart.lanes(None)
        assert 4 < len(columns) <= 8
        assert [each.moment for each in columns] == sorted({each.moment for each in columns})
        assert sum(values(counts["preemptions"])) == 30
        assert max(values(counts["waiting"])) == 4
        assert (columns[-1].seq, timeline.chart.lanes("")["cpu"][-1][:2]) == (64, (1500, 2000))

        # A prune costs no second reading, and leaves no peak or name that cannot be gone to.
        chart, waiting = timeline.chart, counts["waiting"]
        assert {"default/p3", "default/big0"} <= chart.names.pods.keys()
        await prune(log, datetime.fromisoformat(time_of(11)))
        await timeline.catch_up()
        assert timeline.chart is chart
        start = (await History(log).refresh()).start
        left = sum(each.moment >= start for each in columns) - 1
        assert (chart.start, chart.columns()) == (start, columns[-left:])
        assert chart.lanes(None)["waiting"] == waiting[-left:]
        assert max(values(waiting[-left:])) < 4
        assert set(chart.names.pods) == {f"default/p{n}" for n in range(11, 31)}

        await run_events(db, "default", [at(31, pod("p31", "1500m", priority=31))])
        await timeline.catch_up()
        assert {len(each) for each in chart.lanes(None).values()} == {len(chart.columns())}

        # Too little is left for such wide columns.
        await prune(log, datetime.fromisoformat(time_of(29)))
        await timeline.catch_up()
        assert sum(values(timeline.chart.lanes(None)["preemptions"])) == 2
        assert len(timeline.chart.columns()) > 2


def figures_of(engine):
    """Worked out from the whole pool, by the code that `get` uses."""
    usage = usage_of(engine)
    found = {("", r): (usage.requested[r], n) for r, n in usage.allocatable.items() if n}
    found |= {
        ("", each.resource): (each.used, each.capacity) for each in pool_resource_views(engine)
    }
    for each in queue_views(engine):
        for name in {*each.limit, *each.entitlement}:
            found[each.queue, name] = each.usage.get(name, 0), each.entitlement.get(name, 0)
    return found


@pytest.mark.parametrize("theme", CHARTED)
def test_each_peak_is_the_highest_of_its_cycles_and_is_at_its_moment(theme, monkeypatch):
    monkeypatch.setattr(charting, "COLUMNS", 3)
    chart, by_cycle = Chart(Playhead(Replica()), work=300), {}
    for row, replica in random_rows(theme, 1):
        chart.read(row)
        by_cycle[row.cycle] = figures_of(replica.engine)
    ends, compared = [each.moment for each in chart.columns()], 0
    for owner in {owner for each in by_cycle.values() for owner, _ in each}:
        for name, peaks in chart.lanes(owner).items():
            for after, end, peak in zip([Moment(0), *ends[:-1]], ends, peaks, strict=True):
                stretch = [each for n, each in by_cycle.items() if after < Moment(n) <= end]
                there = [each[owner, name][0] for each in stretch if (owner, name) in each]
                assert (peak.value if peak else 0) >= max(there, default=0)
                cycle, steps = (peak and peak.moment) or end
                if peak and steps == WHOLE and (expected := by_cycle[cycle].get((owner, name))):
                    compared += 1
                    assert (peak.value, peak.out_of or 0) == pytest.approx(expected)
    assert compared


async def test_every_moment_has_a_label_of_its_own_that_leads_back_to_it():
    async with random_log(None, "default", "life", 1) as log:
        history, labels = await History(log).refresh(), []
        async for row in log.rows(0, 12):
            cycle = row.decode().cycle
            for step in range(len(cycle.events) + len(cycle.decisions) + 1)[-6:]:
                moment, label = await label_of(history, Moment(row.cycle, step))
                assert await label_of(history, await find_moment(history, label)) == (moment, label)
                labels.append(label)
        assert len(set(labels)) == len(labels)
        assert {each.split()[0] for each in labels} >= {"seq", "event", "before"}
