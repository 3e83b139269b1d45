"""The page that `simulate --report` writes."""

import sys

import numpy as np
import pytest

from moorage.report import check_installed, render, steps
from moorage.simulation.figures import Figures, Run, Timeline, Wait
from moorage.wire.errors import MoorageError
from moorage.wire.wording import length

MARKUP = "</script><b>$x^$&lt研"


def figures(started=10, wait=90):
    return Figures(
        10, started, 10 - started, 0, 7200, Wait(wait, wait, wait, wait), {"cpu": 0.5, MARKUP: 0.25}
    )


def run(name, queues, started=10):
    timeline = Timeline([0, 60, 7200], [3, 0, 0], [1, 4, 0], {"cpu": [0.1, 0.5, 0]})
    return Run(name, figures(started), queues, timeline)


def test_the_page_needs_nothing_and_keeps_names_as_text(browser, tmp_path):
    queues = {f"q{n}": figures(wait=n) for n in range(500)} | {MARKUP: figures(started=7, wait=0)}
    file = tmp_path / "report.html"
    file.write_text(render([run(MARKUP, queues, started=7), run("other", {})]), encoding="utf-8")
    assert file.stat().st_size < 250_000
    page, seen = browser.new_page(viewport={"width": 375, "height": 800}), []
    page.on("request", lambda request: seen.append(request.url))
    page.on("console", lambda line: seen.append(line.text))  # as for a request that was blocked
    page.goto(file.as_uri())
    assert seen == [file.as_uri()]
    alert = page.locator(".alert").inner_text()
    assert alert.startswith(f"3 of 10 pods never started in the run “{MARKUP}”.")
    assert page.locator("b").count() == 1
    means = page.locator("figure", has_text="Mean wait").locator("text").all_text_contents()
    assert means[:3] == [MARKUP, "q499", "q498"]
    assert "8m 19s" in means
    assert page.locator("details tbody tr").count() == 501
    assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.mark.parametrize("times", [[], [0]])
def test_a_run_in_which_nothing_happened(times):
    nothing = Figures(0, 0, 0, 0, 0, Wait(0, 0, 0, 0), {})
    assert "No time passed" in render([Run("a", nothing, {}, Timeline(times, times, times, {}))])


def test_a_long_timeline_keeps_its_peaks_and_its_area():
    times = np.cumsum(np.random.default_rng(1).integers(0, 3, 50_000)).astype(float)
    values = [1] * len(times)
    values[np.flatnonzero(np.diff(times) == 1)[777]] = 1001
    values[np.flatnonzero(np.diff(times) == 0)[777]] = 5000  # for no time at all
    peaks, means = steps.peaks(times, values), steps.means(times, values)
    assert len(peaks.values) == len(means.values) == steps.MOST_STEPS
    assert set(peaks.values) == {1, 1001}
    assert means.values @ np.diff(means.edges) == pytest.approx(times[-1] - times[0] + 1000)


def test_lengths_of_time():
    seconds = (0, 41.24, 59.97, 3599.7, 5400, 86_399, 90_000)
    assert [length(each) for each in seconds] == [
        "0s",
        "41.2s",
        "1m",
        "1h",
        "1h 30m",
        "1d",
        "1d 1h",
    ]


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(MoorageError, match=r"pip install '\.\[report\]'"):
        check_installed()
