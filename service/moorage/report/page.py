"""What the page shows, and in what order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.resources import files

import numpy as np

from moorage.replay.wording import in_order
from moorage.report import charts, steps
from moorage.report.tables import WAITS, queues_table, run_name, runs_table, text
from moorage.simulation.figures import Run, Timeline
from moorage.wire.wording import length

_MOST_RESOURCES = 6
_MOST_QUEUE_BARS = 30
_MOST_OPEN_ROWS = 40
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>Moorage simulation</title>
"""


def page(runs: Sequence[Run]) -> str:
    style = files("moorage.report").joinpath("page.css").read_text(encoding="utf-8")
    use: dict[str, float] = {}
    for run in runs:
        for name, share in run.figures.utilization.items():
            use[name] = max(share, use.get(name, 0))
    used = sorted((name for name in in_order(use) if use[name]), key=lambda name: -use[name])
    charted = in_order(used[:_MOST_RESOURCES])
    with charts.drawing():
        parts = [
            f"{_HEAD}<style>\n{style}</style>\n<main>\n<h1>Moorage simulation</h1>",
            *_alerts(runs),
            runs_table(runs, in_order(used)),
            *_side_by_side(runs, charted),
            *_over_time(runs, charted),
            *_by_queue(runs),
            "</main>\n</html>\n",
        ]
    return "\n".join(parts)


def _alerts(runs: Sequence[Run]) -> Iterator[str]:
    for run in runs:
        if never := run.figures.pods - run.figures.started:
            yield (
                f'<p class="alert"><b>{never:,} of {run.figures.pods:,} pods never started</b> in '
                f"the run “{text(run.name)}”. Each counts with its whole wait.</p>"
            )


def _side_by_side(runs: Sequence[Run], resources: Sequence[str]) -> Iterator[str]:
    waits = {
        title: [getattr(run.figures.wait, field) for run in runs] for field, title in WAITS.items()
    }
    shown = {"Wait": charts.bars(waits, length)}
    if use := {name: [run.figures.utilization.get(name) for run in runs] for name in resources}:
        shown["Use, over the whole run"] = charts.bars(use, "{:.1%}".format, least=1)
    yield from _section(runs, "The runs side by side" if runs[1:] else "The run", shown.items())


def _over_time(runs: Sequence[Run], resources: Sequence[str]) -> Iterator[str]:
    times = [np.array(run.timeline.times, np.float64) for run in runs]
    seconds = max(each.max(initial=0) for each in times)
    if not seconds:
        yield "<h2>Over time</h2><p>No time passed: nothing arrived or ended after the start.</p>"
        return

    def chart(values: Callable[[Timeline], Sequence[float] | None], is_share: bool) -> str:
        reduce = steps.means if is_share else steps.peaks
        lines = [
            reduce(each, values(run.timeline) or [0] * len(each))
            for run, each in zip(runs, times, strict=True)
        ]
        return charts.over_time(lines, seconds, is_share)

    def use_of(name: str) -> str:
        return chart(lambda timeline: timeline.use.get(name), is_share=True)

    shown = {
        "Waiting pods": chart(lambda timeline: timeline.waiting, is_share=False),
        "Running pods": chart(lambda timeline: timeline.running, is_share=False),
        **{f"Use of {name}": use_of(name) for name in resources},
    }
    note = "Use is the share of all nodes' room that bound pods request."
    if any(len(each) > steps.MOST_STEPS + 1 for each in times):
        note += f" In each of {steps.MOST_STEPS} intervals, pods are the peak and use is the mean."
    yield from _section(runs, "Over time", shown.items(), note)


def _by_queue(runs: Sequence[Run]) -> Iterator[str]:
    worst: dict[str, tuple[bool, float, float]] = {}
    for run in runs:
        for name, each in run.queues.items():
            badness = (each.started < each.pods, each.wait.p95, each.wait.mean)
            worst[name] = max(badness, worst.get(name, badness))
    if not worst:
        return
    queues = sorted(sorted(worst), key=worst.__getitem__, reverse=True)
    charted = queues[: max(_MOST_QUEUE_BARS // max(len(runs), 2), 3)]

    def chart(field: str) -> str:
        def wait(run: Run, name: str) -> float | None:
            return getattr(run.queues[name].wait, field) if name in run.queues else None

        return charts.bars({name: [wait(run, name) for run in runs] for name in charted}, length)

    note = "Queues with pods that never started come first, and then those with the longest waits."
    if len(charted) < len(queues):
        note += f" The charts have the first {len(charted)} of {len(queues):,}."
    shown = [(f"{WAITS[field]} wait", chart(field)) for field in ("mean", "p95")]
    yield from _section(runs, "Waits by queue", shown, note)
    is_open = len(queues) * len(runs) <= _MOST_OPEN_ROWS
    yield f"<details{' open' * is_open}><summary>The figures of every queue</summary>"
    yield f"{queues_table(runs, queues)}</details>"


def _section(
    runs: Sequence[Run], title: str, shown: Iterable[tuple[str, str]], note: str = ""
) -> Iterator[str]:
    yield f"<section><h2>{title}</h2>"
    if note:
        yield f"<p>{note}</p>"
    if len(runs) > 1:
        names = "".join(f"<li>{run_name(runs, index)}</li>" for index in range(len(runs)))
        yield f'<ul class="legend">{names}</ul>'
    yield '<div class="charts">'
    for caption, svg in shown:
        yield f'<figure class="card"><figcaption>{text(caption)}</figcaption>{svg}</figure>'
    yield "</div></section>"
