"""`moorage run`."""

from __future__ import annotations

import sys
import time
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from moorage.cli.options import DEFAULT_POOL, ConfigFile, Files, Format, OptionalDb, Output, Pool
from moorage.cli.printing import DecisionPrinter, Progress, counted, note, note_ignored, warn

if TYPE_CHECKING:
    from moorage.core.cycle import Cycle
    from moorage.core.engine import Engine
    from moorage.files.inputs import Inputs

NoEvict = Annotated[
    bool, typer.Option("--no-evict", help="Leave victims running until the input deletes them.")
]


def run(
    files: Files,
    db: OptionalDb = None,
    config: ConfigFile = None,
    pool: Pool = DEFAULT_POOL,
    output: Output = Format.TABLE,
    no_evict: NoEvict = False,
) -> None:
    """Schedule files of objects, events and manifests.

    With --db the log is kept, for explain, get and replay, and a later run goes on from it.

    \b
    Examples:
      moorage run examples/cluster.yaml --db demo.db
      kubectl get nodes,pods -A -o json | moorage run - manifests/
      moorage run trace.jsonl --config bin-packing.yaml -o json
    """
    import asyncio

    from moorage.files.config import load_config
    from moorage.files.feed import Feed
    from moorage.server.offline import run_offline

    settings = load_config(config) if config else None
    report = _Report(output)
    feed = Feed(files, report.progress.warn)

    def on_loaded(engine: Engine) -> None:
        feed.inputs.assume(host.node for host in engine.cluster.nodes.hosts.values())

    running = run_offline(
        feed.chunks(),
        report.add,
        db=db,
        pool=pool,
        config=settings,
        evict=not no_evict,
        on_loaded=on_loaded,
    )
    report.progress.show("reading")
    try:
        engine = asyncio.run(running)
    finally:
        report.progress.clear()
    feed.raise_if_cut_short()
    _warn_of_idle_input(engine, feed.inputs)
    if output is Format.TABLE or sys.stderr.isatty():
        report.summarise(engine, feed.inputs)
    if report.counts["rejected"]:
        raise typer.Exit(1)


class _Report:
    def __init__(self, output: Format) -> None:
        self.progress = Progress()
        self.counts: Counter[object] = Counter()  # by type of decision
        self._events = 0
        self._printer = DecisionPrinter(output)
        self._started = time.monotonic()

    async def add(self, cycles: list[Cycle]) -> None:
        decisions = [each for cycle in cycles for each in cycle.decisions]
        self.counts.update(each.__struct_config__.tag for each in decisions)
        self._events += sum(len(cycle.events) for cycle in cycles)
        self.progress.clear()
        self._printer.print(decisions)
        self.progress.show(self._so_far())

    def summarise(self, engine: Engine, inputs: Inputs) -> None:
        cluster = engine.cluster
        note("")
        note(f"{self._so_far()}, in {time.monotonic() - self._started:.1f} s.")
        bound = sum(bool(pod.node) and not pod.finished for pod in cluster.pods.values())
        nodes = counted(len(cluster.nodes.hosts), "node")
        note(f"At the end: {counted(bound, 'pod')} on {nodes}, {len(cluster.waiting):,} waiting.")
        note_ignored(inputs.ignored)

    def _so_far(self) -> str:
        return (
            f"{counted(self._events, 'event')}: {counted(self.counts['bind'], 'bind')}, "
            f"{counted(self.counts['preempt'], 'preemption')}, {self.counts['rejected']:,} rejected"
        )


def _warn_of_idle_input(engine: Engine, inputs: Inputs) -> None:
    """What would otherwise look like a run that went well, or like a full cluster."""
    cluster = engine.cluster
    if not (inputs.saw_nodes or cluster.nodes.hosts):
        warn(
            "the input has no nodes, so no pod can be placed; "
            "add a file of Node objects, as from `kubectl get nodes -o yaml`"
        )
    passed_over = Counter(
        pod.template.spec.scheduler_name
        for pod in cluster.pods.values()
        if not (pod.node or pod.finished or cluster.profile_for(pod.template.spec.scheduler_name))
    )
    for name, count in passed_over.most_common(3):
        warn(
            f"{counted(count, 'pod')} left alone: no profile has the schedulerName {name}; "
            "add one to the configuration"
        )
    if engine.sync:
        warn(
            f"{inputs.last_sync or 'the log'}: nothing is scheduled after SYNC_BEGIN; "
            "end the listing with SYNC_END"
        )
