"""A job as a mock Nomad shows it, at moments that are too short to catch in the real one."""

from unittest.mock import AsyncMock, Mock

import pytest

from moorage.adapters.nomad.jobs import Job
from moorage.adapters.nomad.pins import Pin, pins_of, with_pins
from tests.adapters.nomad_objects import NODE_ID, group, job

PINNED = Pin(NODE_ID, 7, 10)


class OneJob:
    """Holds a job that has no allocations."""

    def __init__(self, subject, evaluations=()):
        self.job, self._evaluations = subject, list(evaluations)
        self.post = AsyncMock(side_effect=self._register)

    async def get(self, path, **_):
        return {"/v1/job/web": self.job, "/v1/job/web/evaluations": self._evaluations}.get(path)

    def _register(self, path, request, namespace):
        self.job = request["Job"] | {"JobModifyIndex": self.job["JobModifyIndex"] + 1}


async def settled(nomad):
    subject = Job(nomad, Mock(), "default", "web")
    await subject.settle()
    return subject


@pytest.mark.parametrize(("evaluations", "waits"), [([], False), ([{"Status": "failed"}], True)])
async def test_a_batch_job_that_is_half_collected_does_not_wait_again(evaluations, waits):
    dead = job(Type="batch", Status="dead", Stop=False)
    nomad = OneJob(with_pins(dead, {"main": PINNED}), evaluations)
    assert bool((await settled(nomad)).pods()) == nomad.post.called == waits


async def test_the_pins_of_many_groups_are_taken_back_at_once():
    names = "abcdefgh"
    pinned = with_pins(job(*map(group, names), Stop=False), dict.fromkeys(names, PINNED))
    nomad = OneJob(pinned)
    assert len((await settled(nomad)).pods()) == len(names)
    assert set(pins_of(nomad.job).values()) == {Pin("moorage", 7)}
    assert nomad.post.call_count == 1
