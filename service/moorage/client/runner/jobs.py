"""The life of jobs and gangs: what is queued, stopped, tried again or given up. Nothing here waits.

Whenever one attempt ends in any way but success, its whole unit is stopped. Once none of the unit
is left on a node, it either ends with its error or is queued again, with new uids.
"""

import asyncio
import logging
import uuid
from collections import Counter
from collections.abc import Iterable
from itertools import count
from typing import Any

from moorage.client.runner.listing import Listing
from moorage.client.runner.records import JobCancelled, JobFailed, Node, Run, Submission, Unit
from moorage.client.shapes import Json, gang_object, key_of, on_node, with_uid
from moorage.wire.errors import InvalidEvent, MoorageError

# Before a gang is queued again after a failed start. It is half of Moorage's back-off, so that the
# member is still kept off the node that refused it.
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 30.0

log = logging.getLogger(__name__)


class Jobs:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self.by_key: dict[str, Submission] = {}  # the unfinished ones
        self._gangs: set[str] = set()
        self._results: dict[str, Any] = {}  # of work from before a restart, until it is submitted
        self._held: dict[Unit, None] = {}
        self._holds = 0
        self.first_queued_s: float | None = None
        self._uid_prefix, self._uid_numbers = f"{uuid.uuid4().hex[:16]}-", count(1)

    # What the user asks for

    def submit(self, unit: Unit) -> None:
        """A job whose work is left from before a restart takes that over, and is not queued."""
        remedy = "has been submitted, and has not finished; await it, or use another name"
        if unit.gang in self._gangs:
            raise InvalidEvent(remedy, "PodGroup", unit.gang)
        for key, times in Counter(job.key for job in unit.unfinished).items():
            if times > 1 or self._is_submitted(key):
                raise InvalidEvent(remedy, "Pod", key)
        if unit.gang:
            self._gangs.add(unit.gang)
        for job in list(unit.unfinished):
            earlier, self.by_key[job.key] = self.by_key.get(job.key), job
            if earlier and (run := earlier.run):
                run.job, job.run, unit.placed[run] = job, run, None
            elif job.key in self._results:
                self._finish(job, self._results.pop(job.key), succeeded=True)
        self._queue(unit)

    def give_up(self, unit: Unit, error: MoorageError) -> None:
        if unit.unfinished and not unit.error:
            unit.error = error
            if unit not in self._held:  # or else its work may yet be found, and has to be stopped
                self.interrupt(unit)

    def abandon_all(self, error: MoorageError) -> None:
        """End every job here and now. Work that runs goes on, and holds its room."""
        for job in list(self.by_key.values()):
            if job.run and not job.run.node:
                self.drop(job.run, "the runner was closed")
            elif job.run and job.run.task:
                job.run.task.cancel()
            job.unit.error = job.unit.error or error
            self._finish(job)

    # What a restart needs

    def hold(self) -> None:
        """Queue nothing until `release`, since some node may turn out to be running it."""
        self._holds += 1

    def release(self) -> None:
        self._holds -= 1
        held, self._held = self._held, {}
        for unit in held:
            self._queue(unit)

    def made(self, uid: str) -> bool:
        return uid.startswith(self._uid_prefix)

    def may_adopt(self, key: str, unsubmitted_too: bool) -> bool:
        job = self.by_key.get(key)
        if job is None:
            return unsubmitted_too and key not in self._results
        is_placed = job.run and (job.run.node or job.run.refusal)
        return not is_placed and (job.unit in self._held or not job.unit.gang)

    def adopt(self, pod: Json, node: Node) -> Run:
        """The pod gets a new uid, since an earlier runner may have ended the one that it had."""
        key = key_of(pod)
        if key not in self.by_key:
            unit = Unit("", 0, is_submitted=False)
            self.by_key[key] = Submission(key, pod, None, unit)
            unit.unfinished[self.by_key[key]] = None
        job = self.by_key[key]
        if job.run:
            self.drop(job.run, "the job was found running")
        job.run = run = Run(job, with_uid(pod, self._new_uid()))
        self.place(run, node, run.pod)
        self._listing.put(on_node(run.pod, node.name))
        return run

    def adopt_result(self, key: str, result: Any) -> None:
        if job := self.by_key.get(key):
            self.succeed(job, result)
        else:
            self._results[key] = result

    # What becomes of attempts

    def run_of(self, key: str, uid: str) -> Run | None:
        job = self.by_key.get(key)
        return job.run if job and job.run and job.run.uid == uid else None

    def forget_holds(self) -> None:
        """Before a sync, which repeats those that still stand."""
        for run in _runs(self.by_key.values()):
            _forget_hold(run)

    def place(self, run: Run, node: Node, pod: Json) -> None:
        """`pod` is what a sync lists while the run is there."""
        run.node, run.hold, run.job.reason = node, None, ""
        node.runs[run] = run.job.unit.placed[run] = None
        self._listing.note(on_node(pod, node.name))

    def unplace(self, run: Run) -> None:
        if node := run.node:
            del node.runs[run], run.job.unit.placed[run]
            run.node, node.last_busy_s = None, asyncio.get_running_loop().time()

    def drop(self, run: Run, reason: str) -> None:
        """Free its room. Its uid is never sent again."""
        self.unplace(run)
        run.job.run = None
        _forget_hold(run)
        self._listing.delete(run.pod, reason)

    def succeed(self, job: Submission, result: Any) -> None:
        if job.run:
            self.drop(job.run, "it succeeded")
        if not job.unit.is_submitted:
            self._results[job.key] = result
        self._finish(job, result, succeeded=True)
        self._review(job.unit)

    def count_failure(self, job: Submission, what: str, cause: BaseException) -> None:
        """Members that fail because their gang is being stopped are not counted."""
        unit = job.unit
        if unit.is_stopping or any(each.stop_wanted.is_set() for each in unit.placed):
            return
        unit.failures += 1
        if unit.failures > unit.retries:
            whose = f"gang {unit.gang}" if unit.gang else "it"
            unit.error = JobFailed(f"{job.key} {what}, and {whose} has no retries left: {cause!r}")
            unit.error.__cause__ = cause
            log.error("%s", unit.error)
        else:
            log.warning("%s %s, and is tried again: %r", job.key, what, cause)

    def interrupt(self, *units: Unit) -> None:
        for unit in units:
            if not unit.is_stopping:
                unit.is_stopping = True
                for run in _runs(unit.unfinished):
                    if run.node:
                        run.stop_wanted.set()
                    elif not run.refusal:
                        self.drop(run, why_stopped(unit))
            self._review(unit)

    def _review(self, unit: Unit) -> None:
        if not unit.is_stopping or unit.placed:
            return
        # Only now, or Moorage would bind a refused member alone, beside those that are stopping.
        refused = [run for run in _runs(unit.unfinished) if run.refusal]
        for run in refused:
            self._report_refusal(run)
        if unit.pause:
            unit.pause.cancel()
        if unit.error or not unit.is_submitted:
            for job in list(unit.unfinished):
                if job.run:
                    self.drop(job.run, why_stopped(unit))
                self._finish(job)
        elif 0 < len(refused) < len(unit.unfinished):
            # The other members come back as new pods, which Moorage's back-off does not cover.
            unit.pause_s = min(2 * unit.pause_s or _FIRST_PAUSE_S, _LONGEST_PAUSE_S)
            unit.pause = asyncio.get_running_loop().call_later(
                unit.pause_s, self._queue_again, unit
            )
        else:
            self._queue_again(unit)

    def _report_refusal(self, run: Run) -> None:
        """The pod keeps its uid, and so its place in the queue and its count of preemptions."""
        (node, reason), run.refusal = run.refusal or ("", ""), None
        outbox = self._listing.outbox
        if outbox and run.sync_id == outbox.sync_id:
            run.stop_wanted.clear()
            self._listing.note(run.pod)
            outbox.bind_failed(run.job.key, run.uid, node, reason, run.bind_seq)
        else:  # a repeat of the bind may have been missed, and Moorage would then ignore this one
            self.drop(run, f"it could not start on {node}: {reason}")

    def _queue_again(self, unit: Unit) -> None:
        unit.is_stopping, unit.pause = False, None
        self._queue(unit)

    def _queue(self, unit: Unit) -> None:
        if unit.is_stopping or not unit.unfinished:
            return
        if self._holds:
            self._held[unit] = None
            return
        if self.first_queued_s is None:
            self.first_queued_s = asyncio.get_running_loop().time()
        found_in_part = 0 < len(unit.placed) < len(unit.unfinished)  # a gang, after a restart
        if unit.error or found_in_part:
            self.interrupt(unit)
            return
        if unit.gang:
            self._listing.put(_pod_group(unit))
        for job in unit.unfinished:
            if job.run is None:
                job.run = Run(job, with_uid(job.pod, self._new_uid()))
                self._listing.put(job.run.pod)

    def _finish(self, job: Submission, result: Any = None, *, succeeded: bool = False) -> None:
        unit = job.unit
        del unit.unfinished[job], self.by_key[job.key]
        job.result, job.error = result, None if succeeded else unit.error
        job.payload = None
        job.done.set()
        if unit.gang and unit.unfinished and not unit.error:
            self._listing.put(_pod_group(unit))
        elif unit.gang and not unit.unfinished:
            self._gangs.remove(unit.gang)
            self._listing.delete(_pod_group(unit))

    def _is_submitted(self, key: str) -> bool:
        return key in self.by_key and self.by_key[key].unit.is_submitted

    def _new_uid(self) -> str:
        return f"{self._uid_prefix}{next(self._uid_numbers)}"


def why_stopped(unit: Unit) -> str:
    """For Moorage's log."""
    if unit.error:
        return "it was cancelled" if isinstance(unit.error, JobCancelled) else "it was given up"
    return "its gang was stopped" if unit.is_stopping else "it was preempted"


def _pod_group(unit: Unit) -> Json:
    return gang_object(unit.gang, len(unit.unfinished), unit.terms)


def _forget_hold(run: Run) -> None:
    if run.hold:
        run.hold, run.job.reason = None, ""


def _runs(jobs: Iterable[Submission]) -> list[Run]:
    return [job.run for job in jobs if job.run]
