"""A pool that numbers its devices, under a mock Nomad: the real one here has no devices."""

from unittest.mock import Mock

import pytest
from msgspec.structs import replace

import moorage
from moorage.adapters.nomad.cluster import Cluster
from moorage.adapters.nomad.mapping import copy_pod, node_object
from moorage.client.orchestrator import Refused
from tests.adapters.nomad_objects import NODE_ID, group, job, node, task
from tests.adapters.test_nomad_jobs import OneJob

GPUS = {"Vendor": "nvidia", "Type": "gpu", "Name": "T4", "Instances": [{"Healthy": True}] * 3}
TRAINING = job(group(Tasks=[task(Devices=[{"Name": "gpu", "Count": 2}])]))


async def written_for(decision):
    nomad = OneJob(TRAINING)
    cluster = Cluster(nomad, Mock())
    cluster._node_ids[decision.node] = NODE_ID
    with pytest.raises(Refused, match="Nomad did not place it"):
        await cluster.bind(decision)
    return nomad.post.call_args_list[0].args[1]["Job"]


async def test_numbers_change_nothing_that_nomad_is_told_and_are_warned_of_once(caplog):
    scheduler = moorage.Scheduler({"devices": {"numbered": ["device/gpu"]}})
    scheduler.apply(node_object(node(devices=[GPUS])))
    scheduler.apply(copy_pod(TRAINING, TRAINING["TaskGroups"][0], 0, 20))
    [bind] = scheduler.schedule()
    assert bind.devices == {"device/gpu": [0, 1]}
    without = await written_for(replace(bind, devices=None))
    assert NODE_ID in str(without)
    assert "picks its own" not in caplog.text
    assert await written_for(bind) == await written_for(bind) == without
    assert caplog.text.count("the cluster picks its own device/gpu devices") == 1
