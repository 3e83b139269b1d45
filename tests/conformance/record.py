"""Record the conformance corpus from the real kube-scheduler (see README.md)."""

from __future__ import annotations

import argparse
import gzip
import json
from collections import Counter
from pathlib import Path

from .control_plane import ControlPlane
from .recorder import barrier
from .recorder.api import Api, Obj
from .recorder.live_stage import LiveStage, SubmittedStage
from .recorder.scheduler_log import SchedulerLog
from .scenarios import TOPICS, Scenario, scenarios

# Besides the log, these change only timing: victims are evicted within the scheduling attempt,
# and a pod that failed is not tried again before the recorder has removed it.
FLAGS = (
    "-v=10",
    "--logging-format=json",
    "--feature-gates=SchedulerAsyncPreemption=false,SchedulerPopFromBackoffQ=false",
)
SETTINGS = {
    "percentageOfNodesToScore": 100,
    "podInitialBackoffSeconds": 3600,
    "podMaxBackoffSeconds": 3600,
}
DEFAULT_CONFIG = {"profiles": [{"schedulerName": "default-scheduler"}]}


class Recorder:
    """Plays scenarios on one control plane, restarting kube-scheduler for each new config."""

    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.api = Api(plane.port, plane.token, plane.tls)
        self.unseen: set[str] = set()
        barrier.install(self.api)
        self._start_scheduler(None)

    def record(self, scenario: Scenario) -> Obj:
        if scenario.config != self.config:
            self.log.close()
            self.plane.stop("kube-scheduler")
            self._start_scheduler(scenario.config)
        make_stage = SubmittedStage if scenario.as_submitted else LiveStage
        stage = make_stage(self.api, self.log, self.barrier, self.unseen)
        try:
            scenario.play(stage)
        except Exception as error:
            raise RuntimeError(f"{scenario.name} failed at step {len(stage.steps)}") from error
        stage.clear()
        return {"name": scenario.name, "config": scenario.config, "steps": stage.steps}

    def _start_scheduler(self, config: Obj | None) -> None:
        profiles = [*(config or DEFAULT_CONFIG)["profiles"], barrier.PROFILE]
        self.plane.start_scheduler(SETTINGS | {"profiles": profiles}, *FLAGS)
        self.config = config
        self.log = SchedulerLog(self.plane.log("kube-scheduler"))
        self.barrier = barrier.Barrier(self.api, self.log, self._metrics)

    def _metrics(self) -> str:
        return self.plane.fetch(f"{self.plane.scheduler_url}/metrics").decode()


def write(path: Path, recordings: list[Obj]) -> None:
    lines = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in recordings)
    path.write_bytes(gzip.compress(lines.encode(), mtime=0))


def summary(recordings: list[Obj]) -> str:
    steps = [step for each in recordings for step in each["steps"] if "pod" in step]
    mix = Counter(step["expect"]["outcome"] for step in steps)
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in sorted(mix.items()))
    return f"{len(recordings)} scenarios, {len(steps)} pod steps: {outcomes}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--count", type=int, default=20, help="random scenarios for each topic")
    parser.add_argument("--random-only", action="store_true", help="leave out the directed cases")
    parser.add_argument("topics", nargs="*", metavar="topic", help=", ".join(TOPICS))
    args = parser.parse_intermixed_args()
    if unknown := set(args.topics) - set(TOPICS):
        parser.error(f"unknown topics: {', '.join(sorted(unknown))}")
    args.out.mkdir(parents=True, exist_ok=True)
    with ControlPlane() as plane:
        recorder = Recorder(plane)
        for topic in args.topics or TOPICS:
            chosen = scenarios(topic, args.seed, args.count, directed=not args.random_only)
            recordings = [recorder.record(scenario) for scenario in chosen]
            write(args.out / f"{topic}.jsonl.gz", recordings)
            print(f"{topic}: {summary(recordings)}", flush=True)


if __name__ == "__main__":
    main()
