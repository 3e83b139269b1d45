"""What `moorage simulate` prints."""

from collections.abc import Iterator, Sequence

import msgspec

from moorage.cli.options import Format
from moorage.cli.printing import Table, print_json_lines
from moorage.replay.wording import in_order
from moorage.simulation.figures import Figures, Run
from moorage.wire.wording import length


def print_runs(runs: Sequence[Run], output: Format) -> None:
    if output is Format.JSON:
        print_json_lines(
            {"name": run.name, **msgspec.structs.asdict(run.figures), "queues": run.queues}
            for run in runs
        )
        return
    used = {name for run in runs for name, share in run.figures.utilization.items() if share}
    columns = [dict(_cells(run.figures, in_order(used))) for run in runs]
    Table("", *(run.name for run in runs)).print(
        [label, *(column[label] for column in columns)] for label in columns[0]
    )
    if queues := sorted({queue for run in runs for queue in run.queues}):
        print()
        counts = ("PODS", "NEVER STARTED", "WAITING", "EVICTIONS")
        Table("QUEUE", "RUN", *counts, "MEAN WAIT", "MEDIAN", "P95", "LONGEST").print(
            [queue, run.name, *(text for _, text in _counts_and_waits(run.queues[queue]))]
            for queue in queues
            for run in runs
            if queue in run.queues
        )


def _counts_and_waits(figures: Figures) -> Iterator[tuple[str, str]]:
    yield "Pods", f"{figures.pods:,}"
    yield "  never started", f"{figures.pods - figures.started:,}"
    yield "  waiting at the end", f"{figures.waiting:,}"
    yield "Evictions", f"{figures.evictions:,}"
    least = "≥ " if figures.waiting else ""
    yield "Wait, mean", least + length(figures.wait.mean)
    yield "Wait, median", length(figures.wait.p50)
    yield "Wait, 95th percentile", length(figures.wait.p95)
    yield "Wait, longest", least + length(figures.wait.max)


def _cells(figures: Figures, resources: Sequence[str]) -> Iterator[tuple[str, str]]:
    yield from _counts_and_waits(figures)
    yield "Makespan", length(figures.makespan)
    for name in resources:
        yield f"Use of {name}", f"{figures.utilization.get(name, 0):.1%}"
