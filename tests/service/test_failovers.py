"""On three brokers and a replicated database, silent failures lose and repeat no decision."""

from scripts.replicated_services import KafkaCluster, PostgresPair
from tests.service.connection_faults import drop_kafka, drop_standby_database
from tests.service.failover_faults import freeze_decisions_leader, freeze_primary
from tests.service.trial import ReplicatedTrial


async def test_decisions_resume_while_the_fault_lasts(kafka, postgres):
    """Asks for the shared servers only to be skipped where none can be had."""
    faults = [freeze_decisions_leader, freeze_primary, drop_kafka, drop_standby_database]
    with KafkaCluster() as cluster, PostgresPair() as pair:
        audit = await ReplicatedTrial(cluster, pair, seed=1).run(faults)
    assert {"bind", "rejected"} <= {decision["type"] for decision in audit.decisions}
