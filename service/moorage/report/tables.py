"""The figures of the runs and of their queues, as tables."""

from collections.abc import Callable, Iterable, Sequence
from html import escape

from moorage.report.charts import look_of
from moorage.simulation.figures import Figures, Run
from moorage.wire.wording import length, plain

WAITS = {"mean": "Mean", "p50": "Median", "p95": "95th percentile", "max": "Longest"}


def text(name: str) -> str:
    return escape(plain(name))


def run_name(runs: Sequence[Run], index: int) -> str:
    colour, dashes = look_of(index)
    return f'<i style="border-top:3px {dashes} {colour}"></i>{text(runs[index].name)}'


def runs_table(runs: Sequence[Run], resources: Sequence[str]) -> str:
    rows = [
        _row([_name(title), *(cell(run.figures) for run in runs)]) for title, cell in _CELLS.items()
    ]
    rows.append(_row([_name("Makespan"), *(_cell(length(run.figures.makespan)) for run in runs)]))
    for name in resources:
        cells = [_cell(f"{run.figures.utilization.get(name, 0):.1%}") for run in runs]
        rows.append(_row([_name(f"Use of {text(name)}"), *cells]))
    return _table([""], [run_name(runs, index) for index in range(len(runs))], rows)


def queues_table(runs: Sequence[Run], queues: Sequence[str]) -> str:
    rows, several = [], len(runs) > 1
    for queue in queues:
        having = [index for index, run in enumerate(runs) if queue in run.queues]
        for index in having:
            names = [_name(text(queue) if index == having[0] else "")]
            names += [_name(text(runs[index].name))] * several
            rows.append(
                _row([*names, *(cell(runs[index].queues[queue]) for cell in _CELLS.values())])
            )
    return _table(["Queue", *["Run"] * several], _CELLS, rows)


def _marked_unless_zero(count: int) -> str:
    return f'<td class="bad">{count:,}</td>' if count else _cell("0")


def _wait(field: str) -> Callable[[Figures], str]:
    return lambda figures: _cell(length(getattr(figures.wait, field)))


_CELLS: dict[str, Callable[[Figures], str]] = {
    "Pods": lambda figures: _cell(f"{figures.pods:,}"),
    "Never started": lambda figures: _marked_unless_zero(figures.pods - figures.started),
    "Waiting at the end": lambda figures: _marked_unless_zero(figures.waiting),
    "Evictions": lambda figures: _cell(f"{figures.evictions:,}"),
    **{f"{title} wait": _wait(field) for field, title in WAITS.items()},
}


def _cell(content: str) -> str:
    return f"<td>{content}</td>"


def _name(content: str) -> str:
    return f"<th>{content}</th>"


def _row(cells: Iterable[str]) -> str:
    return f"<tr>{''.join(cells)}</tr>\n"


def _table(names: Iterable[str], figures: Iterable[str], rows: Iterable[str]) -> str:
    """The first two are the headings of the columns."""
    head = _row([*map(_name, names), *(f'<th class="figure">{each}</th>' for each in figures)])
    return f'<div class="card"><table><thead>{head}</thead>{"".join(rows)}</table></div>'
