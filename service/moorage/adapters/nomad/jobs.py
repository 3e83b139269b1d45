"""One job: keeping its pins right, and starting, replacing or stopping one of its copies."""

import asyncio
import logging
import math
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from moorage.adapters.nomad.affinity import computed_constraints
from moorage.adapters.nomad.allocations import failure_of, has_started, is_live
from moorage.adapters.nomad.api import Api, JobChanged
from moorage.adapters.nomad.attempts import next_uid
from moorage.adapters.nomad.constraints import Constraint
from moorage.adapters.nomad.groups import Group
from moorage.adapters.nomad.job_api import JobApi
from moorage.adapters.nomad.mapping import copy_pod, node_name, unmanaged_pod
from moorage.adapters.nomad.pins import Copy, Pin, pins_of, with_pins
from moorage.adapters.nomad.refusals import may_rewrite, refusal
from moorage.adapters.nomad.updates import Replacement, next_to_replace, why_held
from moorage.client.orchestrator import Refused
from moorage.client.outbox import Outbox
from moorage.client.shapes import Json

_MAX_REWRITES = 8

log = logging.getLogger(__name__)


class Job:
    """Between a write and its outcome the job looks wrong, so hold `lock` around every call.

    `bind` takes it itself, and `note_wait` needs none.
    """

    def __init__(self, api: Api, outbox: Outbox, namespace: str, job_id: str) -> None:
        self.lock = asyncio.Lock()
        self.name = f"{namespace}/{job_id}"
        self._nomad = JobApi(api, namespace, job_id)
        self._outbox, self._namespace = outbox, namespace
        self._job: Json = {}
        self._allocations: list[Json] = []
        self._pins: dict[str, Pin] = {}
        self._groups: dict[str, Group] = {}
        self._refusal: str | None = None
        self._replacements: dict[str, Replacement] = {}  # these three are by group
        self._why_held: dict[str, str] = {}
        self._why_not_placed: dict[str, str] = {}
        self._binds: dict[tuple[str, str], str] = {}  # a node's ID for each pod and uid

    @property
    def exists(self) -> bool:
        return bool(self._job or self._allocations)

    @property
    def arrival(self) -> int:
        return int(self._job.get("CreateIndex", 0))

    def pods(self, now_ms: float) -> list[Json]:
        pods, accounted_for = [], set()
        for group, number in self._copies():
            state = group.states[number]
            if group.is_decided(number) and (state.allocation or group.waits(number)):
                accounted_for |= {each["ID"] for each in group.allocations_of(state)}
                pods.append(group.pod(number, now_ms))
        others = [each for each in self._allocations if each["ID"] not in accounted_for]
        asked = [pod for each in self._replacements.values() for pod in each.pods()]
        # An allocation that its pod has left behind comes first, so that its room is never free.
        return [unmanaged_pod(each) for each in others if is_live(each)] + pods + asked

    def undecided_pods(self) -> set[tuple[str, str]]:
        """The pods of which nothing may be said until the job is rewritten."""
        return {
            (self._namespace, group.pod_name(number))
            for group, number in self._copies()
            if not group.is_decided(number)
        }

    def next_start_ms(self, now_ms: float) -> float:
        """When the delay of a copy that waits next comes to an end."""
        starts = (group.start_ms(number) for group, number in self._copies() if group.waits(number))
        return min((each for each in starts if each > now_ms), default=math.inf)

    def computed_constraints(self) -> set[Constraint]:
        groups = self._groups.values()
        return {each for group in groups for each in computed_constraints(self._job, group.spec)}

    async def settle(self) -> None:
        """Read the job, and rewrite it until its pins are as they should be."""
        await self._read()
        if self._unwritten_refusal() or any(
            group.is_due or group.unjudged or group.needs_write_off or group.has_surplus
            for group in self._groups.values()
        ):
            await self._correct_pins()
        await self._plan_replacements()

    async def bind(self, pod: str, uid: str, node_id: str) -> None:
        # Binds that come while the job is busy share one write, and so one version.
        self._binds[pod, uid] = node_id
        async with self.lock:
            try:
                if (pod, uid) in self._binds:
                    await self.settle()
                    await self._replace(uid, node_id)
                    await self._pin_waiting()
            finally:
                self._binds.pop((pod, uid), None)
            waiting = [g.name for g, number in self._copies(pod, uid) if g.waits(number)]
            waiting += [name for name, each in self._replacements.items() if each.has(uid)]
            if waiting:
                why = self._why_not_placed.get(waiting[0]) or "the node is not available"
                raise Refused(f"Nomad did not place it: {why}")

    async def stop(self, pod: str, uid: str) -> None:
        await self.settle()
        for group, number in self._copies(pod, uid):
            state = group.states[number]
            if state.running:
                # Still pinned, it would be replaced where it is.
                await self._write({group.name: group.pin({number: state.released().copy})})
                await self._nomad.stop(state.running)
                await self._nomad.evaluated()  # the allocation is marked only by its evaluation

    def note_wait(self, uid: str) -> bool:
        """Whether that was a replacement, which may have another way to try."""
        waiting = [each for each in self._replacements.values() if each.has(uid)]
        for each in waiting:
            each.note_wait(uid)
        return bool(waiting)

    def _copies(self, pod: str = "", uid: str = "") -> Iterator[tuple[Group, int]]:
        """The copies that Moorage places; given a pod, only the one that is that pod."""
        for group in self._groups.values():
            for number, state in enumerate(group.states):
                if not pod or (uid == str(state.copy.attempt) and pod == self._key(group, number)):
                    yield group, number

    def _key(self, group: Group, number: int) -> str:
        return f"{self._namespace}/{group.pod_name(number)}"

    async def _read(self) -> None:
        job, self._allocations = await self._nomad.read()
        self._job, self._pins, self._groups = job, pins_of(job) if job else {}, {}
        why = refusal(job, self._pins) if self._pins else None
        if why and why != self._refusal and not job["Stop"]:
            log.warning("refusing job %s: %s", self.name, why)
        self._refusal = None if job.get("Stop") else why
        if not why and not job.get("Periodic"):
            for spec in job.get("TaskGroups", ()):
                if pin := self._pins.get(spec["Name"]):
                    self._groups[spec["Name"]] = Group(job, spec, pin, self._allocations)

    async def _correct_pins(self) -> None:
        for _ in range(_MAX_REWRITES):
            # Until Nomad has acted on the last write, its allocations say nothing about it.
            await self._nomad.evaluated()
            await self._read()
            await self._stop_surplus()
            await self._write_off_failed()
            for group in self._groups.values():
                await self._find_outdated(group)
            due = self._unwritten_refusal()
            if not due and not any(group.is_due for group in self._groups.values()):
                return
            with suppress(JobChanged):
                await self._write(due)
        raise Refused("the job keeps changing")

    async def _stop_surplus(self) -> None:
        if any(group.has_surplus for group in self._groups.values()):
            await self._nomad.evaluate()
            await self._nomad.evaluated()
            await self._read()

    async def _write_off_failed(self) -> None:
        """Only once their nodes are unpinned, or Nomad would try those again at once."""
        groups = self._groups.values()
        if any(g.needs_write_off for g in groups) and not any(g.has_new_failure for g in groups):
            await self._nomad.write_off_failed()
            await self._nomad.evaluated()
            await self._read()

    def _unwritten_refusal(self) -> dict[str, Pin]:
        """`nomad job status` shows the value of the constraint that keeps a job waiting."""
        if not (why := self._refusal) or not may_rewrite(self._job, self._pins):
            return {}
        return {name: pin.of((), why) for name, pin in self._pins.items() if pin.refusal != why}

    async def _find_outdated(self, group: Group) -> None:
        """Only Nomad can say which allocations it would restart, and it gives only their number."""
        unknown = [list(group.unjudged.items())]
        while unknown and (some := unknown.pop()):
            pin = group.stored.of(Copy(0, each["NodeID"], pinned=True) for _, each in some)
            job = with_pins(self._job, self._pins | {group.name: pin})
            kept = await self._nomad.count_kept(job, group.name)
            if 0 < kept < len(some):
                unknown += [some[: len(some) // 2], some[len(some) // 2 :]]
                continue
            for number, _ in some:
                group.states[number] = group.states[number].judged(outdated=not kept)

    async def _plan_replacements(self) -> None:
        replacements, held = {}, {}
        for name, group in self._groups.items():
            number = next_to_replace(group.states)
            # Nomad takes a copy for outdated while one that is stopping shares its node.
            if number is None or group.any_stopping:
                continue
            deployment = await self._nomad.deployment()
            if why := why_held(self._job, deployment, group.states, group.stored.max_parallel):
                held[name] = why
                if why != self._why_held.get(name):
                    log.info("the update of %s waits: %s (group %s)", self.name, why, name)
            elif old := group.states[number].running:
                new = Replacement(self._job, group.spec, group.pod_name(number), old)
                before = self._replacements.get(name)
                replacements[name] = before if before and before.is_like(new) else new
        self._replacements, self._why_held = replacements, held

    async def _replace(self, uid: str, node_id: str) -> None:
        for name in [name for name, each in self._replacements.items() if each.has(uid)]:
            group = self._groups[name]
            if (number := next_to_replace(group.states)) is not None:
                # If Nomad refuses, this copy is found empty, and takes the old allocation back.
                new = self._pinned(Copy(next_uid(self._job)), node_id)
                await self._place({name: group.pin({number: new})}, replacing=name)

    async def _pin_waiting(self) -> None:
        binds, self._binds = self._binds, {}
        pinned: dict[str, dict[int, Copy]] = {}
        for group, number in self._copies():
            copy = group.states[number].copy
            node_id = binds.pop((self._key(group, number), str(copy.attempt)), None)
            if node_id and group.waits(number):
                bound = replace(self._pinned(copy, node_id), bound=True)
                pinned.setdefault(group.name, {})[number] = bound
        self._binds |= binds  # those of replacements have a write each
        if pinned:
            await self._place({name: self._groups[name].pin(each) for name, each in pinned.items()})

    def _pinned(self, copy: Copy, node_id: str) -> Copy:
        since = self._job["JobModifyIndex"]
        return replace(copy, node=node_id, since=since, pinned=True, outdated=False)

    async def _place(self, changed: dict[str, Pin], *, replacing: str = "") -> None:
        await self._write(changed, replacing=replacing)
        self._why_not_placed = await self._nomad.evaluated()
        # Nomad accepts a pin that does not fit, and would start the copy whenever it did.
        await self.settle()

    async def _write(self, changed: dict[str, Pin], *, replacing: str = "") -> None:
        """Every group at once, since each pod is undecided until its uid is written."""
        pins = self._pins | {name: group.pin() for name, group in self._groups.items()} | changed
        await self._nomad.register(with_pins(self._job, pins, replacing=replacing))
        for group, number in self._copies():
            if failed := group.states[number].failed:
                self._report_failure(group, number, failed)

    def _report_failure(self, group: Group, number: int, failed: Json) -> None:
        pod, attempt = self._key(group, number), group.stored.copies[number].attempt
        node, why = node_name(failed["NodeName"], failed["NodeID"]), failure_of(failed)
        log.warning("%s failed on %s: %s", pod, node, why)
        if not has_started(failed):
            self._outbox.bind_failed(pod, str(attempt), node, why)
            return
        # It did start, so neither the node nor the bind is to blame.
        ended = copy_pod(self._job, group.spec, number, attempt, [failed])
        self._outbox.put(ended)
        self._outbox.delete(ended, why)
        if group.states[number].copy.given_up:
            log.warning("%s has failed, and its reschedule block allows no more runs", pod)
