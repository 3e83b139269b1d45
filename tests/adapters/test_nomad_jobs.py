"""A job as a mock Nomad shows it, at moments that are too short to catch in the real one."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest

from moorage.adapters.nomad.jobs import Job
from moorage.adapters.nomad.pins import Copy, Pin, pins_of, with_pins
from moorage.client.orchestrator import Refused
from tests.adapters.nomad_objects import NODE_ID, group, job

PINNED = Pin(()).of([Copy(7, NODE_ID, 10, pinned=True, bound=True)])


class OneJob:
    """Holds a job that has no allocations."""

    def __init__(self, subject, evaluations=()):
        self.job, self._evaluations = subject, list(evaluations)
        self.post = AsyncMock(side_effect=self._register)

    async def get(self, path, **_):
        return {"/v1/job/web": self.job, "/v1/job/web/evaluations": self._evaluations}.get(path)

    def _register(self, path, request, namespace):
        self.job = request["Job"] | {"JobModifyIndex": self.job["JobModifyIndex"] + 1}
        return {"JobModifyIndex": self.job["JobModifyIndex"]}


async def settled(nomad):
    subject = Job(nomad, Mock(), "default", "web")
    await subject.settle()
    return subject


@pytest.mark.parametrize(("evaluations", "waits"), [([], False), ([{"Status": "failed"}], True)])
async def test_a_batch_job_that_is_half_collected_does_not_wait_again(evaluations, waits):
    dead = job(Type="batch", Status="dead")
    nomad = OneJob(with_pins(dead, {"main": PINNED}), evaluations)
    assert bool((await settled(nomad)).pods(0)) == nomad.post.called == waits


async def test_the_pins_of_many_groups_are_taken_back_at_once():
    names = "abcdefgh"
    pinned = with_pins(job(*map(group, names)), dict.fromkeys(names, PINNED))
    nomad = OneJob(pinned)
    assert len((await settled(nomad)).pods(0)) == len(names)
    assert {(pin.copies, pin.nodes) for pin in pins_of(nomad.job).values()} == {
        ((Copy(7),), frozenset())
    }
    assert nomad.post.call_count == 1


async def test_binds_that_come_together_share_one_write():
    nomad = OneJob(job(group(Count=3)))
    subject = await settled(nomad)
    names = ["default/" + pod["metadata"]["name"] for pod in subject.pods(0)]
    async with subject.lock:
        binds = [asyncio.create_task(subject.bind(name, "20", name[-1])) for name in names]
        await asyncio.sleep(0)
    outcomes = await asyncio.gather(*binds, return_exceptions=True)
    assert [type(each) for each in outcomes] == [Refused] * 3  # this Nomad places nothing
    written = [pins_of(each.args[1]["Job"])["main"].nodes for each in nomad.post.call_args_list]
    assert written == [{"n", "2", "3"}, set()]
