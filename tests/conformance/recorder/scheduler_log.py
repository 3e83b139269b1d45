"""Reads kube-scheduler's decisions from its JSON log (`-v=10 --logging-format=json`)."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .api import Obj

PATIENCE_SECONDS = 60
SUMMARY = re.compile(r"0/(\d+) nodes are available: (.*?)\.(?: |$)")


def reason_counts(message: str) -> dict[str, int]:
    """Parse a failure message. A pre-filter rejection has no count: it counts for every node."""
    found = SUMMARY.match(message)
    if found is None:
        raise ValueError(f"unknown failure message: {message}")
    nodes, text = found.groups()
    if not re.match(r"\d+ ", text):
        return {text: int(nodes)}
    parts = (part.split(" ", 1) for part in re.split(r", (?=\d+ )", text))
    return {reason: int(count) for count, reason in sorted(parts, key=lambda part: part[1])}


class SchedulerLog:
    """Follows the log; each line is read once."""

    def __init__(self, path: Path) -> None:
        self.file = path.open("rb")

    def close(self) -> None:
        self.file.close()

    def wait_for(self, message: str, **fields: Any) -> Obj:
        return next(
            entry
            for entry in self._entries(message)
            if entry["msg"] == message and fields.items() <= entry.items()
        )

    def outcome(
        self,
        pod: Obj,
        bind_volumes: Callable[[], None] = lambda: None,
        watch: Callable[[Obj], None] = lambda _: None,
    ) -> Obj:
        """Wait for the end of the pod's first scheduling attempt and describe it.

        `bind_volumes` is called if the attempt waits for the volume controller, and `watch` is
        shown each line about the pod. One whose resource claims are not ready gets no attempt: it
        is "held".
        """
        reference = {key: pod["metadata"][key] for key in ("name", "namespace")}
        scores: dict[str, dict[str, int]] = {}
        victims: list[str] = []
        node = failure = error = ""
        for entry in self._entries(f"a decision on {reference}"):
            if entry.get("pod") != reference:
                continue
            watch(entry)
            match entry["msg"]:
                case "Status after running PreEnqueue plugin":
                    return {"outcome": "held"}
                case "pod is not schedulable after being updated":
                    return {"outcome": "held"}
                case "Plugin scored node for pod":
                    scores.setdefault(entry["node"], {})[entry["plugin"]] = entry["score"]
                case "Calculated node's final score for pod":
                    if sum(scores.setdefault(entry["node"], {}).values()) != entry["score"]:
                        raise RuntimeError(f"plugin scores do not add up: {entry}")
                case "Trying to bind volumes for pod":
                    bind_volumes()
                case "Successfully bound pod to node":
                    return _bind(entry, scores)
                case "Preemptor Pod preempted victim Pod":
                    node = entry["node"]
                    victims.append("{namespace}/{name}".format(**entry["victim"]))
                case "Unable to schedule pod; no fit; waiting":
                    failure = entry["err"]
                case "Error scheduling pod; retrying":
                    error = entry["err"]
                    if not error.startswith('running "DynamicResources" filter plugin'):
                        raise RuntimeError(f"kube-scheduler failed: {entry}")
                case "Updating pod condition and nominated node name":
                    # Only now is the pod back in the queue, where a deletion will find it.
                    if entry.get("nominatedNodeName", "") != node:
                        raise RuntimeError(f"nomination without victims: {entry}")
                    break
        if error:
            return {"outcome": "unschedulable", "message": error}
        if victims:
            return {"outcome": "preempt", "node": node, "victims": sorted(victims)}
        return {"outcome": "unschedulable", "message": failure, "reasons": reason_counts(failure)}

    def _entries(self, awaited: str) -> Iterator[Obj]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            line = self.file.readline()
            if not line.endswith(b"\n"):
                self.file.seek(-len(line), 1)
                time.sleep(0.001)
            elif line.startswith(b"{"):
                yield json.loads(line)
        raise TimeoutError(f"kube-scheduler never logged {awaited}")


def _bind(entry: Obj, scores: dict[str, dict[str, int]]) -> Obj:
    feasible = sorted(scores) or [entry["node"]]
    if len(feasible) != entry["feasibleNodes"]:
        raise RuntimeError(f"scores for {feasible} do not match {entry}")
    outcome = {"outcome": "bind", "node": entry["node"], "feasible": feasible}
    return outcome | ({"scores": {node: scores[node] for node in feasible}} if scores else {})
