"""The audit notices each kind of drift, and a transaction refuses what would cause some."""

import pytest
from msgspec.structs import replace

from moorage.core.audit import audit
from moorage.core.engine import Engine
from moorage.core.model.errors import BrokenInvariant
from moorage.core.model.requests import Requests
from moorage.core.model.selectors import EVERYTHING
from moorage.core.pods.pod import Allocation
from moorage.core.pods.pod_set import Role, query_in
from moorage.core.state.timers import TimerKind
from moorage.core.state.transaction import Transaction
from tests.builders import avoiding, group, member, node, pod, thing
from tests.core.test_cache import feed

WEB = {"app": "web"}


@pytest.fixture
def engine():
    engine = Engine()
    claim = [{"persistentVolumeClaim": {"claimName": "data"}}]
    feed(
        engine,
        node("a"),
        node("b"),
        thing("StorageClass", "disks", provisioner="driver"),
        thing("PersistentVolumeClaim", "data", spec={"storageClassName": "disks"}),
        thing("PersistentVolume", "disk", spec={"csi": {"driver": "driver"}}),
        pod("web", labels=WEB, nodeName="a", affinity=avoiding(WEB), volumes=claim),
        pod("keeper", "9", preemptionPolicy="NonPreemptible", volumes=claim),
        group(2),
        member("member"),
        *(pod(f"small{n}", "10m") for n in range(3)),
    )
    audit(engine)
    return engine


def the_set(cluster):
    (only,) = cluster.pod_sets.by_query.values()
    return only


DRIFTS = {
    "bound_by_priority": lambda c: c.bound_by_priority.update({7: 1}),
    "unreported": lambda c: c.unreported.add("default/keeper"),
    "claim_users": lambda c: c.claim_users["default/data"].remove("default/web"),
    "gangs": lambda c: setattr(c.gangs.by_key["default/job"], "bound", 1),
    "members_by_node": lambda c: the_set(c).members_by_node.add(c.nodes.by_name["b"], 1),
    "term_owners": lambda c: the_set(c).term_owners.add(c.nodes.by_name["a"], -1),
    "nodes_using": lambda c: c.occupancy.nodes_using.add("port", c.nodes.by_name["b"], 1),
    "attached": lambda c: c.occupancy.attached_by("driver").add(c.nodes.by_name["b"], 1),
    "totals": lambda c: c.nodes.load(c.nodes.by_name["b"], Requests({"cpu": 1}, {"cpu": 1}), 1),
    "the columns": lambda c: c.nodes.resource("cpu").free.array.fill(0),
    "timers": lambda c: c.timers.set(TimerKind.FAILED_BIND, "", 5),
    "old record": lambda c: c.pods.update({"default/web": replace(c.pods["default/web"])}),
    "the lanes": lambda c: c.changes.left.append("default/keeper"),
}


@pytest.mark.parametrize("name", DRIFTS)
def test_an_audit_names_the_index_that_has_drifted(engine, name):
    DRIFTS[name](engine.machine.cluster)
    with pytest.raises(BrokenInvariant, match=f"at event 12 and decision 5, .*{name}"):
        audit(engine)


def test_nested_transactions_leave_nothing_behind_even_after_an_error(engine):
    cluster = engine.machine.cluster
    web, keeper = cluster.pods["default/web"], cluster.pods["default/keeper"]
    a, b = cluster.nodes.by_name.values()
    with pytest.raises(ZeroDivisionError), Transaction(cluster, journalled=True) as outer:
        outer.place(keeper, b, Allocation({"data": "disk"}))
        # The bound pod shares the claim, for which another volume is assumed just now.
        with Transaction(cluster) as inner:
            inner.remove(web, a)
            assert web.key not in a.pods
        assert cluster.non_preemptible_use["default"]["cpu"] == 9000
        assert cluster.storage.volume_name("default/data") == "disk"
        raise ZeroDivisionError
    assert not cluster.storage.assumed_volumes
    audit(engine)


def totals(engine):
    pod_class = next(iter(engine.classes))
    return pod_class.totals(pod_class.shape())


# Each with whether it is allowed in a journalled transaction.
WORK = {
    "put": (lambda e: e.machine.cluster.put(e.machine.cluster.pods["default/web"], None), False),
    "class_of": (lambda e: e.classes.class_of(e.machine.cluster.pods["default/web"]), False),
    "a new set": (
        lambda e: e.machine.cluster.pod_sets.get(query_in("", EVERYTHING, Role.REPELS)),
        False,
    ),
    "totals": (totals, True),
    "reclaimable room": (lambda e: e.loop.reclaimables.of(9), True),
}


@pytest.mark.parametrize("journalled", [False, True])
@pytest.mark.parametrize(("work", "follows_the_journal"), WORK.values(), ids=WORK)
def test_work_that_a_transaction_would_spoil_is_refused(
    engine, work, follows_the_journal, journalled
):
    with Transaction(engine.machine.cluster, journalled):
        if journalled and follows_the_journal:
            assert work(engine) is not None
        else:
            with pytest.raises(BrokenInvariant, match="not allowed inside"):
                work(engine)
