import os

import pytest

from tests.orchestrators.nomad_cluster import ADDRESS, NomadCluster
from tests.orchestrators.programs import Moorage


@pytest.fixture(scope="package")
def cluster():
    """With ACLs, so that every test also tries the policy in the docs."""
    with NomadCluster(acl=os.environ.get("MOORAGE_NOMAD_ACL") != "off") as cluster:
        yield cluster


@pytest.fixture
def nomad(cluster):
    yield cluster
    cluster.clear()


@pytest.fixture
def moorage(nomad, kafka, postgres, pool, tmp_path):
    with Moorage(tmp_path, kafka, postgres, pool, "nomad", "--address", ADDRESS) as moorage:
        moorage.adapter.environment["NOMAD_TOKEN"] = nomad.adapter_token
        moorage.start_adapter()
        yield moorage


@pytest.fixture
def running(nomad, moorage):
    """Waits until a job has so many running allocations, and returns them."""

    def wait(name, count=1):
        def found():
            state = ("run", "running")
            every = nomad.allocations(name)
            live = [a for a in every if (a["DesiredStatus"], a["ClientStatus"]) == state]
            return live if len(live) == count else None

        return moorage.until(found)

    return wait
