"""What the runner hands to its user."""

from collections.abc import Callable, Generator
from typing import Any, Literal, Unpack

from moorage.client.runner.records import JobCancelled, Submission, Unit
from moorage.client.shapes import PodKeywords
from moorage.wire.decisions import Hold
from moorage.wire.errors import MoorageError

State = Literal["waiting", "running", "succeeded", "failed", "cancelled"]
AddMember = Callable[[str, Any, PodKeywords], "Job"]


class Job:
    """Await it for its result, as often as you like. Cancelling the wait leaves the job alone."""

    def __init__(
        self, name: str, submission: Submission, give_up: Callable[[Unit, MoorageError], None]
    ) -> None:
        self.name = name
        self._submission, self._give_up = submission, give_up

    def __await__(self) -> Generator[Any, None, Any]:
        yield from self._submission.done.wait().__await__()
        if error := self._submission.error:
            raise error.with_traceback(None)
        return self._submission.result

    def __repr__(self) -> str:
        return f"<Job {self.name} {self.state}>"

    @property
    def state(self) -> State:
        error = self._submission.error
        if not self._submission.done.is_set():
            return "running" if self.node else "waiting"
        if error is None:
            return "succeeded"
        return "cancelled" if isinstance(error, JobCancelled) else "failed"

    @property
    def node(self) -> str | None:
        run = self._submission.run
        return run.node.name if run and run.node else None

    @property
    def reason(self) -> str:
        """Why it waits, once Moorage has said."""
        return self._submission.reason

    @property
    def hold(self) -> Hold | None:
        """The decision that keeps room for it, with the `node` and the time it is held `until`."""
        run = self._submission.run
        return run.hold if run else None

    def cancel(self) -> None:
        """Stop the job, and the rest of its gang. Awaiting it raises once all have stopped."""
        if not self._submission.done.is_set():
            self._give_up(self._submission.unit, JobCancelled(f"{self.name} was cancelled"))


class Gang:
    """Collects a gang's members, inside `with runner.gang(name)`."""

    def __init__(self, add: AddMember) -> None:
        self._add: AddMember | None = add

    def submit(self, name: str, payload: Any = None, **keywords: Unpack[PodKeywords]) -> Job:
        if self._add is None:
            raise MoorageError("the gang is complete; submit its members inside the `with` block")
        return self._add(name, payload, keywords)

    def close(self) -> None:
        self._add = None
