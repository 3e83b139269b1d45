"""On three brokers and a replicated database, silent failures lose and repeat no decision."""

import pytest
from aiokafka.protocol.admin import AlterConfigsRequest

from moorage.client import Client
from moorage.kafka.brokers import Brokers
from moorage.kafka.topics import ensure_topics
from scripts.replicated_services import KafkaCluster, PostgresPair
from tests.service.connection_faults import drop_kafka, drop_standby_database
from tests.service.failover_faults import freeze_decisions_leader, freeze_primary
from tests.service.harness import Topics, eventually
from tests.service.trial import ReplicatedTrial


@pytest.fixture(scope="module")
def cluster(kafka):
    """Asks for the shared broker only to be skipped where none can be had."""
    cluster = KafkaCluster()
    for each in (*cluster.brokers, cluster.controller):
        each.properties["default.replication.factor"] = 1  # too few for min.insync.replicas
    with cluster:
        yield cluster


async def partition_of(topics, name):
    """A broker that has just woken may not know the topic yet."""

    def look():
        return topics.admin.list_topics(timeout=60).topics.get(name)

    return (await eventually(look, f"the topic {name}")).partitions[0]


async def test_decisions_resume_while_the_fault_lasts(cluster, postgres):
    faults = [freeze_decisions_leader, freeze_primary, drop_kafka, drop_standby_database]
    with PostgresPair() as pair:
        audit = await ReplicatedTrial(cluster, pair, seed=1).run(faults)
    assert {"bind", "rejected"} <= {decision["type"] for decision in audit.decisions}


async def test_a_client_outlasts_a_frozen_broker_and_topics_do_not_lose_a_replica_to_it(
    cluster, pool
):
    async with Client(cluster.hosts, pool=pool) as client:
        await client.submit_pod("before")
        topics = Topics(cluster.hosts, pool)
        frozen = cluster.brokers[(await partition_of(topics, topics.events)).leader]
        frozen.freeze()
        try:
            await client.submit_pod("after")
            await ensure_topics(Brokers(cluster.hosts), f"{pool}-new")
        finally:
            frozen.thaw()
    assert len((await partition_of(topics, f"moorage.{pool}-new.events")).replicas) == 3


async def test_topics_get_the_clusters_default_where_that_meets_its_minimum(cluster, pool, caplog):
    topics = Topics(cluster.hosts, pool)
    every_broker = (4, "", [("min.insync.replicas", "1")])  # the admin clients need a broker's name
    async with Brokers(cluster.hosts).connections() as connections:
        await connections.force_metadata_update()
        broker = connections.cluster.controller.nodeId
        answer = await connections.send(broker, AlterConfigsRequest([every_broker]))
    assert answer.resources[0][0] == 0
    await ensure_topics(Brokers(cluster.hosts), pool)
    assert len((await partition_of(topics, topics.events)).replicas) == 1
    assert f"{topics.events} has one replica" in caplog.text
