"""Nomad checks a write's index before it commits it, so two writes can both pass the check."""

import asyncio
from contextlib import suppress

import pytest

from moorage.adapters.nomad.api import JobChanged, open_api
from moorage.adapters.nomad.job_api import JobApi
from moorage.adapters.nomad.pins import pins_of, with_pins
from tests.orchestrators.nomad.jobs import group, job
from tests.orchestrators.nomad_cluster import ADDRESS


def what_users_set(stored):
    (main,) = stored["TaskGroups"]
    return main["Tasks"][0]["Config"]["args"][-1], main["Count"], stored["Stop"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [("submit", ("new", 1, False)), ("scale", ("old", 2, False)), ("stop", ("old", 1, True))],
)
async def test_a_users_write_outlasts_a_pin_written_at_that_moment(
    nomad, monkeypatch, change, expected
):
    monkeypatch.setenv("NOMAD_TOKEN", nomad.adapter_token)
    old, new = (nomad.parse(job("web", group(script=each))) for each in ("old", "new"))
    request = {
        "submit": ("POST", "/v1/jobs", {"Job": new}),
        "scale": ("POST", "/v1/job/web/scale", {"Count": 2, "Target": {"Group": "main"}}),
        "stop": ("DELETE", "/v1/job/web"),
    }[change]
    old["TaskGroups"][0]["Update"] = {"MaxParallel": 0}  # a deployment would refuse the scaling

    async def pin(adapter, read, delay_s):
        await asyncio.sleep(delay_s)
        with suppress(JobChanged):
            await adapter.register(with_pins(read, pins_of(read)))

    async with open_api(ADDRESS) as api:
        adapter = JobApi(api, "default", "web")
        for number in range(40):
            nomad.call("POST", "/v1/jobs", {"Job": old})
            read, _ = await adapter.read()
            await asyncio.gather(
                asyncio.to_thread(nomad.call, *request), pin(adapter, read, number % 4 / 1000)
            )
            assert what_users_set(nomad.call("GET", "/v1/job/web")) == expected
