"""What the runner knows of its nodes, jobs and attempts.

A `Unit` has one or more `Submission`s, and each of those has at most one `Run` at a time. The user
sees a submission through a `Job`, and a run that is on a node as an `Attempt`.
"""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from typing import Any

from moorage.client.runner.work import Attempt
from moorage.client.shapes import GangKeywords, Json
from moorage.wire.decisions import Hold
from moorage.wire.errors import MoorageError


class JobFailed(MoorageError):
    """The job, or its gang, has no retries left. The last error is the `__cause__`."""


class JobCancelled(MoorageError):
    """The job or its gang was cancelled, or the runner was closed."""


@dataclass(eq=False)
class Node:
    name: str
    object: Json
    is_clean: bool = False  # nothing runs there that Moorage does not count
    is_silent: bool = False
    is_cordoned: bool = False
    heard: asyncio.Event = field(default_factory=asyncio.Event)
    listed: asyncio.Event = field(default_factory=asyncio.Event)  # by `existing`, at least once
    needs_cleaning: asyncio.Event = field(default_factory=asyncio.Event)
    runs: dict[Run, None] = field(default_factory=dict)
    stale: list[Attempt] = field(default_factory=list)  # given up, and perhaps still running there

    # These are for `blame`.
    starts: int = 0
    refused_since_start: set[Unit] = field(default_factory=set)  # at most two are kept
    closed_since_s: float | None = None  # set while it takes no jobs
    last_busy_s: float = float("-inf")

    @property
    def is_in_pool(self) -> bool:
        return self.is_clean and not self.is_silent


@dataclass(eq=False)
class Unit:
    """A gang, or a lone job: what is started, stopped and tried again as a whole."""

    gang: str  # "" for a lone job
    retries: float
    terms: GangKeywords = field(default_factory=GangKeywords)
    is_submitted: bool = True  # False for work from before a restart, until it is submitted again
    unfinished: dict[Submission, None] = field(default_factory=dict)
    placed: dict[Run, None] = field(default_factory=dict)  # the attempts that are on a node
    is_stopping: bool = False  # until all of it has stopped and it is in the queue again
    pause: asyncio.TimerHandle | None = None
    pause_s: float = 0
    failures: int = 0
    error: MoorageError | None = None  # set once it is not to be tried again

    # These are for `blame`.
    refused_by: set[str] = field(default_factory=set)
    refused_while_working: set[tuple[str, int]] = field(default_factory=set)  # node, and its starts
    last_refused_s: float = 0


@dataclass(eq=False)
class Submission:
    """One job, through all of its attempts."""

    key: str  # "namespace/name"
    pod: Json  # with no uid
    payload: Any
    unit: Unit
    run: Run | None = None
    reason: str = ""  # why it waits
    result: Any = None
    error: MoorageError | None = None
    done: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(eq=False)
class Run:
    """One pod, from when Moorage is told of it until its room is free."""

    job: Submission
    pod: Json
    node: Node | None = None
    hold: Hold | None = None  # while that is its last decision
    attempt: Attempt | None = None
    task: asyncio.Task[None] | None = None
    stop_wanted: asyncio.Event = field(default_factory=asyncio.Event)
    may_be_stopped: bool = False  # a `stop` raised, but may have worked all the same
    bind_seq: int = 0
    sync_id: str = ""  # of the connection on which that bind came
    refusal: tuple[str, str] | None = None  # the node and the reason, until Moorage is told

    @property
    def uid(self) -> str:
        return str(self.pod["metadata"]["uid"])
