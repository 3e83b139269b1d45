"""What the shared loop needs of an orchestrator, and how an orchestrator says no."""

from typing import NoReturn, Protocol, runtime_checkable

from moorage.wire.decisions import Bind, Decision, Hold, Preempt, Rejected, Unschedulable, Victim
from moorage.wire.errors import MoorageError


class Refused(Exception):
    """The orchestrator did not carry out a decision. Moorage is told, and decides again."""


class Disconnected(MoorageError):
    """The orchestrator's state is no longer known, so the loop connects again and syncs."""


class Orchestrator(Protocol):
    """One connection. A sync repeats open decisions, so acting on one twice must change nothing."""

    async def follow(self) -> NoReturn:
        """Put every object in the outbox, call its `end_listing`, then put each change in it."""

    async def bind(self, decision: Bind) -> None:
        """Start the pod on its node, or raise Refused."""

    async def evict(self, victim: Victim, decision: Preempt) -> None:
        """Stop the victim, or raise Refused. Its end is reported as any other change."""

    async def explain(self, decision: Preempt | Hold | Unschedulable | Rejected) -> None:
        """Show why a pod waits, where the orchestrator's users will look."""


@runtime_checkable
class LooksAhead(Protocol):
    """An orchestrator that needs to know of a decision before its turn to be carried out."""

    def foresee(self, decision: Decision) -> None:
        """Called for every decision, in order."""


def why_it_waits(decision: Preempt | Hold | Unschedulable | Rejected) -> str:
    """A hold alone has no `message`."""
    if not isinstance(decision, Hold):
        return decision.message
    when = f"by {decision.until}" if decision.until else "once pods that state no run time end"
    return f"has a hold on {decision.node}, and expects to start {when}"
