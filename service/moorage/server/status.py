"""What the process is doing. Shutdown, /readyz and /metrics all go by it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum


class Phase(StrEnum):
    """Each value is what /readyz answers."""

    STARTING = "starting"
    STANDBY = "standby"
    LEADER = "leader"
    RECOVERING = "recovering"  # from a fault in the core, while it still holds the lease
    STEPPING_DOWN = "stepping down"
    FAILING = "failing; see the service's messages"


@dataclass
class ProcessStatus:
    phase: Phase = Phase.STARTING

    @property
    def is_leader(self) -> bool:
        return self.phase in (Phase.LEADER, Phase.RECOVERING)

    @property
    def is_ready(self) -> bool:
        return self.phase in (Phase.LEADER, Phase.STANDBY)

    @contextlib.contextmanager
    def recovering(self) -> Iterator[None]:
        """A recovery that fails ends the term, so the phase does not return to `LEADER` then."""
        self.phase = Phase.RECOVERING
        yield
        self.phase = Phase.LEADER
