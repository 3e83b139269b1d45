"""Cases for `growth`, in which an object or a pod arrives among many objects or many pods.

Each is given the factor of size, and returns the events that prepare a scheduler and the events
that are timed, each in a cycle of its own.
"""

from collections.abc import Callable
from typing import Any

from tests.builders import (
    GROUP_LABEL,
    HOST,
    REQUIRED,
    ZONE,
    Object,
    avoiding,
    deleted,
    group,
    large_node,
    node,
    pod,
    priority_class,
    service,
    small_pod,
    thing,
)
from tests.storage_builders import claim, local_class, mounting, volume

Case = tuple[list[Object], list[Object]]
TIMED = range(20)
COMPONENT, INSTANCE = "app.kubernetes.io/component", "app.kubernetes.io/instance"


def _nodes(count: int) -> list[Object]:
    return [large_node(f"n{n}", {ZONE: f"z{n % 3}"}) for n in range(count)]


def _server(n: int) -> Object:
    return {COMPONENT: "server", INSTANCE: f"a{n}"}


def _running(count: int, labels: Callable[[int], Object] = _server, **spec: Any) -> list[Object]:
    pods = [pod(f"old{n}", "0", labels(n), nodeName=f"n{n % 100}", **spec) for n in range(count)]
    return _nodes(100) + pods


def _waiting(count: int) -> list[Object]:
    return [node("n"), *(pod(f"w{n}", "8") for n in range(count))]


def _in_namespace(name: str, subject: Object) -> Object:
    return subject | {"metadata": subject["metadata"] | {"namespace": name}}


def _budget(name: str, labels: Object, **status: Any) -> Object:
    spec = {"selector": {"matchLabels": labels}, "maxUnavailable": "50%"}
    return thing("PodDisruptionBudget", name, spec=spec, status=status)


def services(factor: int) -> Case:
    """A pod arrives among 300 or 3,000 Services and budgets that all select one common label."""
    count = range(300 * factor)
    objects = [f(f"s{n}", _server(n)) for n in count for f in (service, _budget)]
    return _nodes(100) + objects, [small_pod(f"p{n}", _server(n)) for n in TIMED]


def tenants_terms(factor: int) -> Case:
    """A pod arrives among 300 or 3,000 terms that differ only in the namespaces they select."""

    def term(n: int) -> Object:
        selectors = {"labelSelector": {}, "namespaceSelector": {"matchLabels": {"tenant": f"t{n}"}}}
        return {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST} | selectors]}}

    owners = [pod(f"old{n}", "0", nodeName="n0", affinity=term(n)) for n in range(300 * factor)]
    return _nodes(100) + owners, [small_pod(f"p{n}", _server(n)) for n in TIMED]


def new_service(factor: int) -> Case:
    """A Service for one pod arrives among 2,000 or 20,000, which all have one of its labels."""
    return _running(2000 * factor), [service(f"s{n}", _server(n)) for n in TIMED]


def new_key(factor: int) -> Case:
    """A budget arrives among 2,000 or 20,000 pods, and selects by a key that none did before."""
    return _running(2000 * factor), [_budget(f"b{n}", {f"key{n}": "yes"}) for n in TIMED]


def new_term(factor: int) -> Case:
    """A pod with an anti-affinity term of its own arrives among 2,000 or 20,000 pods."""
    return _running(2000 * factor), [pod(f"p{n}", affinity=avoiding(_server(n))) for n in TIMED]


def tenants_service(factor: int) -> Case:
    """A Service arrives in one of 2,000 or 20,000 namespaces, whose pods have the same labels."""
    web = {"app": "web"}
    pods = [pod("web", "0", web, nodeName=f"n{n % 100}") for n in range(2000 * factor)]
    spread = [_in_namespace(f"t{n}", each) for n, each in enumerate(pods)]
    return _nodes(100) + spread, [_in_namespace(f"t{n}", service("web", web)) for n in TIMED]


def budget_status(factor: int) -> Case:
    """The disrupted pods change in the status of a budget for 2,000 or 20,000 pods."""
    updates = [
        _budget("b", {COMPONENT: "server"}, disruptionsAllowed=n, disruptedPods={f"old{n}": ""})
        for n in TIMED
    ]
    return [*_running(2000 * factor), _budget("b", {COMPONENT: "server"})], updates


def budget_allowance(factor: int) -> Case:
    """A pod preempts a member of a budget that has no status, and 2,000 or 20,000 members."""
    victims = [pod(f"v{n}", "64", _server(n), nodeName=f"n{n}") for n in range(100)]
    others = _running(2000 * factor, priority=9)
    budget = _budget("b", {COMPONENT: "server"})
    on_spare = [each | {"spec": each["spec"] | {"nodeName": "spare"}} for each in others[100:]]
    prepared = [*others[:100], node("spare", "0"), *on_spare, *victims, budget]
    return prepared, [pod(f"p{n}", priority=5) for n in TIMED]


def replica_sets(factor: int) -> Case:
    """A ReplicaSet arrives while 2,000 or 20,000 pods of others wait."""
    selectors = [{"selector": {"matchLabels": _server(n)}} for n in TIMED]
    return _waiting(2000 * factor), [thing("ReplicaSet", f"r{n}", spec=selectors[n]) for n in TIMED]


def namespace_label(factor: int) -> Case:
    """A label that no term selects changes on a namespace of 2,000 or 20,000 pods."""
    selectors = {"labelSelector": {}, "namespaceSelector": {"matchLabels": {"team": "a"}}}
    shy = pod("shy", affinity={"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST} | selectors]}})
    updates = [thing("Namespace", "default", {"revision": str(n)}) for n in TIMED]
    return [*_running(2000 * factor), shy], updates


def priority_classes(factor: int) -> Case:
    """A PriorityClass arrives while 2,000 or 20,000 pods of no class wait."""
    return _waiting(2000 * factor), [priority_class(f"c{n}", n) for n in TIMED]


def default_priority(factor: int) -> Case:
    """The default PriorityClass changes while 2,000 or 20,000 pods run."""
    updates = [priority_class("usual", n) | {"globalDefault": True} for n in TIMED]
    return _running(2000 * factor), updates


def runtime_class(factor: int) -> Case:
    """The overhead changes in the RuntimeClass of 2,000 or 20,000 running pods."""
    first, *updates = [
        thing("RuntimeClass", "vm", overhead={"podFixed": {"memory": n + 1}}) for n in range(21)
    ]
    return [first, *_running(2000 * factor, runtimeClassName="vm")], updates


def pod_groups(factor: int) -> Case:
    """A PodGroup arrives while 50 or 500 gangs of unlike members wait."""
    gangs = [
        each
        for n in range(50 * factor)
        for each in (
            group(2, f"g{n}"),
            pod(f"small{n}", "2", {GROUP_LABEL: f"g{n}"}),
            pod(f"large{n}", "3", {GROUP_LABEL: f"g{n}"}),
        )
    ]
    return [node("n"), *gangs], [group(2, f"new{n}") for n in TIMED]


def sync_of_services(factor: int) -> Case:
    """A sync of the Services begins or ends among 2,000 or 20,000 pods."""
    sync: list[Object] = [{"type": "SYNC_BEGIN", "kinds": ["Service"]}, {"type": "SYNC_END"}]
    return _running(2000 * factor), sync * 10


def _local(count: int, nodes: int = 1000) -> list[Object]:
    """Volumes of distinct sizes, each on one node."""
    volumes = [
        volume(f"v{n}", 1000 + n, {HOST: f"n{n % nodes}"}, {"disk": "ssd" if n % 2 else "hdd"})
        for n in range(count)
    ]
    return [*_nodes(nodes), local_class(), *volumes]


def _claiming(objects: list[Object], each: int = 1, **spec: Any) -> Case:
    names = [[f"c{n}-{k}" for k in range(each)] for n in TIMED]
    claims = [claim(name, 1000 + 7 * n, **spec) for n in TIMED for name in names[n]]
    return objects + claims, [small_pod(f"p{n}", volumes=mounting(*names[n])) for n in TIMED]


def local_volumes(factor: int) -> Case:
    """A pod with a claim arrives among 1,000 or 10,000 local volumes of distinct sizes."""
    return _claiming(_local(1000 * factor))


def local_volumes_on_many_nodes(factor: int) -> Case:
    """A pod with two claims arrives among 500 or 5,000 nodes, with two local volumes each."""
    return _claiming(_local(1000 * factor, 500 * factor), each=2)


def selected_volumes(factor: int) -> Case:
    """A pod arrives whose claim selects half of 1,000 or 10,000 local volumes by label."""
    return _claiming(_local(1000 * factor), selector={"matchLabels": {"disk": "ssd"}})


def zonal_volumes(factor: int) -> Case:
    """A pod with two claims arrives among 1,000 or 10,000 volumes that each reach a zone."""
    volumes = [volume(f"v{n}", 1000 + n, {ZONE: f"z{n % 3}"}) for n in range(1000 * factor)]
    return _claiming([*_nodes(1000), local_class(), *volumes], each=2)


def kept_volumes(factor: int) -> Case:
    """A pod with a claim arrives among 1,000 or 10,000 volumes that each name a claim."""
    volumes = [
        volume(f"v{n}", 5000, {HOST: f"n{n % 1000}"}, claimRef={"name": f"c{n}-0"})
        for n in range(1000 * factor)
    ]
    return _claiming([*_nodes(1000), local_class(), *volumes])


def _provisioned(nodes: int) -> list[Object]:
    """Nodes on which a CSI driver states how much room it has, and how many volumes it attaches."""
    driver = thing("CSIDriver", "lvm", spec={"storageCapacity": True})
    limit = {"drivers": [{"name": "lvm", "allocatable": {"count": 16}}]}
    objects = [*_nodes(nodes), local_class() | {"provisioner": "lvm"}, driver]
    for n in range(nodes):
        objects += [thing("CSINode", f"n{n}", spec=limit), _capacity(n, 1000 + n)]
    return objects


def _capacity(n: int, size: int) -> Object:
    place = {"storageClassName": "local", "nodeTopology": {"matchLabels": {HOST: f"n{n}"}}}
    return thing("CSIStorageCapacity", f"room{n}", capacity=size, **place)


def capacities(factor: int) -> Case:
    """A pod with a claim arrives among 500 or 5,000 nodes that each state their capacity."""
    return _claiming(_provisioned(500 * factor))


def _after_node_changes(case: Case) -> Case:
    changed = [large_node(f"n{n}", {ZONE: "moved"}) for n in TIMED]
    return case[0], [each for pair in zip(changed, case[1], strict=True) for each in pair]


def volumes_after_node_change(factor: int) -> Case:
    """By turns, a node changes and a pod with a claim arrives, among 1,000 or 10,000 volumes."""
    return _after_node_changes(local_volumes(factor))


def capacities_after_node_change(factor: int) -> Case:
    """By turns, a node changes and a pod with a claim arrives, among 500 or 5,000 capacities."""
    return _after_node_changes(capacities(factor))


def volume_churn(factor: int) -> Case:
    """A volume arrives or is deleted among 1,000 or 10,000 others."""
    new = [volume(f"new{n}", 1500, {HOST: f"n{n}"}) for n in TIMED]
    return _local(1000 * factor), [*new, *map(deleted, new)]


def storage_classes(factor: int) -> Case:
    """A StorageClass arrives among 2,000 or 20,000 claims of another."""
    claims = [claim(f"c{n}", 1) for n in range(2000 * factor)]
    return [local_class(), *claims], [local_class(f"new{n}") for n in TIMED]


def shared_claim(factor: int) -> Case:
    """A label changes on a claim that 2,000 or 20,000 running pods use."""
    shared = claim("shared", 1, volumeName="v")
    updates = [shared | {"metadata": {"name": "shared", "labels": {"n": str(n)}}} for n in TIMED]
    return [volume("v", 1), shared, *_running(2000 * factor, volumes=mounting("shared"))], updates


def _unserved(count: int, objects: list[Object]) -> list[Object]:
    claims = [claim(f"c{n}", 10_000 + n) for n in range(count)]
    return objects + claims + [small_pod(f"w{n}", volumes=mounting(f"c{n}")) for n in range(count)]


def small_volume(factor: int) -> Case:
    """A volume arrives that is too small for any of 200 or 2,000 pods that wait for one."""
    volumes = [volume(f"new{n}", 1, {HOST: f"n{n}"}) for n in TIMED]
    return _unserved(200 * factor, _local(0, 100)), volumes


def large_volume(factor: int) -> Case:
    """A volume arrives that would do for any of 200 or 2,000 pods that wait for one."""
    volumes = [volume(f"new{n}", 50_000, {HOST: f"n{n}"}) for n in TIMED]
    return _unserved(200 * factor, _local(0, 100)), volumes


def node_without_volumes(factor: int) -> Case:
    """A node with no volume arrives while 200 or 2,000 pods wait for one."""
    return _unserved(200 * factor, _local(0, 100)), [large_node(f"new{n}") for n in TIMED]


def node_out_of_reach(factor: int) -> Case:
    """A node arrives while 200 or 2,000 pods wait whose volumes are on nodes that are gone."""
    prepared = _nodes(100)
    for n in range(200 * factor):
        bound = claim(f"c{n}", 1, volumeName=f"v{n}")
        bound["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        prepared += [volume(f"v{n}", 1, {HOST: f"gone{n}"}), bound]
        prepared.append(small_pod(f"w{n}", volumes=mounting(f"c{n}")))
    return prepared, [large_node(f"new{n}") for n in TIMED]


def capacity_update(factor: int) -> Case:
    """A node's capacity grows, but not enough for any of 200 or 2,000 pods that wait."""
    return _unserved(200 * factor, _provisioned(100)), [_capacity(n, 2000) for n in TIMED]


CASES: dict[str, Callable[[int], Case]] = {
    each.__name__: each
    for each in (
        services,
        tenants_terms,
        new_service,
        new_key,
        new_term,
        tenants_service,
        budget_status,
        budget_allowance,
        replica_sets,
        namespace_label,
        priority_classes,
        default_priority,
        runtime_class,
        pod_groups,
        sync_of_services,
        local_volumes,
        local_volumes_on_many_nodes,
        selected_volumes,
        zonal_volumes,
        kept_volumes,
        capacities,
        volumes_after_node_change,
        capacities_after_node_change,
        volume_churn,
        storage_classes,
        shared_claim,
        small_volume,
        large_volume,
        node_without_volumes,
        node_out_of_reach,
        capacity_update,
    )
}
