"""What a scenario is, and the moves it can make."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Protocol

from . import claim_controller
from .objects import Obj, make

Case = Callable[["Script"], None]


class Stage(Protocol):
    """A cluster with a scheduler."""

    def live(self, kind: str) -> list[Obj]:
        """The objects of a kind that exist now, oldest first."""

    def add(self, obj: Obj) -> Obj:
        """Create an object, with its status."""

    def patch(self, obj: Obj, patch: Obj) -> Obj:
        """Apply a JSON merge patch to the status, to a pod's containers, or to the rest."""

    def terminate(self, pod: Obj) -> Obj:
        """Start a graceful deletion, which never ends by itself."""

    def delete(self, obj: Obj) -> None:
        """Remove an object at once."""

    def submit(self, pod: Obj) -> Obj:
        """Get the scheduler's answer. Victims, and a pod that was not bound, are then deleted.

        A pod that was added with a scheduling gate has its gate lifted. One that was added with
        resource claims gets its `status`, which names them.
        """


@dataclass(frozen=True)
class Scenario:
    name: str
    config: Obj | None
    play: Callable[[Stage], None]
    as_submitted: bool = False  # record new objects without what the API server fills in


def running_since(minute: int) -> Obj:
    moment = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)
    return {"phase": "Running", "startTime": moment.strftime("%Y-%m-%dT%H:%M:%SZ")}


class Script:
    """Turns pod templates into numbered pods on a stage."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.numbers = itertools.count()

    def add(self, *objects: Obj) -> list[Obj]:
        return [self.stage.add(obj) for obj in objects]

    def place(self, node: str, template: Obj, started: int | None = None) -> Obj:
        """Add a pod that is already bound."""
        pod = self._instance("b", template) | {"spec": template["spec"] | {"nodeName": node}}
        return self.stage.add(pod if started is None else pod | {"status": running_since(started)})

    def submit(self, template: Obj, started: int | None = None) -> Obj:
        pod = self._instance("p", template)
        outcome = self.stage.submit(claim_controller.generate(self.stage, pod))
        if outcome["outcome"] != "bind":
            claim_controller.release(self.stage, pod)
        elif started is not None:
            self.stage.patch(pod, {"status": running_since(started)})
        return outcome

    def ask(self, *templates: Obj) -> None:
        """Submit pods in turn, deleting each afterwards so that it does not affect the next."""
        for template in templates:
            pod = self._instance("p", template)
            if self.stage.submit(claim_controller.generate(self.stage, pod))["outcome"] == "bind":
                self.stage.delete(pod)
            claim_controller.release(self.stage, pod)

    def relabel(self, obj: Obj, labels: dict[str, str | None]) -> None:
        self.stage.patch(obj, {"metadata": {"labels": labels}})

    def _instance(self, prefix: str, template: Obj) -> Obj:
        name = f"{prefix}{next(self.numbers)}"
        return template | {"metadata": template["metadata"] | {"name": name}}


class Cases(list[Scenario]):
    """A list of directed scenarios, filled by using it as a decorator factory."""

    def __init__(self, *, as_submitted: bool = False) -> None:
        super().__init__()
        self.as_submitted = as_submitted

    def __call__(self, topic: str, config: Obj | None = None) -> Callable[[Case], Case]:
        def register(case: Case) -> Case:
            def play(stage: Stage) -> None:
                stage.add(make("Namespace", "default"))
                case(Script(stage))

            name = f"{topic}/{case.__name__.replace('_', '-')}"
            self.append(Scenario(name, config, play, self.as_submitted))
            return case

        return register
