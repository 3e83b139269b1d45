"""Pools with a backlog, and events that should cost no more for a longer one.

Each case is given how many wait and how many nodes there are. It returns the events that prepare
the pool, and those to be watched, one to a cycle. Tests count their work, and benchmarks time it.
"""

from tests.builders import (
    GROUP_LABEL,
    HOST,
    ZONE,
    avoiding,
    deleted,
    gang,
    group,
    node,
    pinned_to,
    pod,
    pod_term,
    spread_over,
    thing,
)

WATCHED = 4
NOT_READY = [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]
GPU_POOL = {"pool": "gpu"}
CONFIG = {"preemption": {"budgets": "strict", "nonPreemptibleQuota": {"*": {"cpu": "16"}}}}
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def machine(number, labels=None, **spec):
    place = {ZONE: f"z{number % 3}", "rack": f"r{number // 8}"}
    return node(f"n{number}", "16", "64Gi", place | (labels or {}), **spec)


def filled(number, labels=None):
    """A node, and four pods of priority 0 that fill it."""
    pods = [pod(f"b{number}-{n}", "4", nodeName=f"n{number}") for n in range(4)]
    return [machine(number, labels), *pods]


def full(nodes, labels=None):
    return [each for number in range(nodes) for each in filled(number, labels)]


def ends(numbers=range(WATCHED), which=0):
    return [deleted(pod(f"b{number}-{which}")) for number in numbers]


def of_distinct_sizes(count, least=2001, labels=None, **spec):
    """In an order that is neither rising nor falling. One of them fits where one pod has ended."""
    return [pod(f"w{n}", f"{least + n * 997 % 1999}m", labels, **spec) for n in range(count)]


def workloads(count, **spec):
    """One pod of each of many apps, which spreads over the zones."""
    apps = [{"app": f"a{n}"} for n in range(count)]
    return [
        pod(f"w{n}", "4", app, topologySpreadConstraints=spread_over(ZONE, app, 1), **spec)
        for n, app in enumerate(apps)
    ]


def one_zone_full(waiting, nodes):
    """Each app has a pod in z0 and in z1, which have room, and a third that must go to z2."""
    pool = [e for n in range(nodes) for e in (filled(n) if n % 3 == 2 else [machine(n)])]
    running = [
        pod(f"r{n}-{zone}", "1m", {"app": f"a{n}"}, nodeName=f"n{n % (nodes // 3) * 3 + zone}")
        for n in range(waiting)
        for zone in (0, 1)
    ]
    return [*pool, *running, *workloads(waiting)]


def new_nodes(nodes, labels=None, **spec):
    """All in z0."""
    return [machine(3 * (nodes + n), labels, **spec) for n in range(WATCHED)]


@case
def unread_label(waiting, nodes):
    """A label that nobody selects changes, while zone-spread workloads wait"""
    return one_zone_full(waiting, nodes), [machine(n, {"seen": "1"}) for n in range(WATCHED)]


@case
def cordon(waiting, nodes):
    """A node is cordoned, while zone-spread workloads wait"""
    return one_zone_full(waiting, nodes), [machine(n, unschedulable=True) for n in range(WATCHED)]


@case
def node_added(waiting, nodes):
    """A node is added, while pods of distinct sizes wait"""
    return [*full(nodes), *of_distinct_sizes(waiting, least=4001)], new_nodes(nodes)


@case
def node_added_in_wrong_zone(waiting, nodes):
    """A node is added, while workloads wait for room in another zone"""
    return one_zone_full(waiting, nodes), new_nodes(nodes)


@case
def tainted_node_added(waiting, nodes):
    """A node that is not ready is added, while zone-spread workloads wait"""
    return [*full(nodes), *workloads(waiting)], new_nodes(nodes, taints=NOT_READY)


@case
def node_added_to_other_pool(waiting, nodes):
    """A node is added, while workloads wait that select another pool"""
    return [*full(nodes, GPU_POOL), *workloads(waiting, nodeSelector=GPU_POOL)], new_nodes(nodes)


@case
def node_added_beside_daemons(waiting, nodes):
    """A node is added, while pods wait that are each pinned to a full one"""
    pods = [pod(f"w{n}", affinity=pinned_to(f"n{n % nodes}")) for n in range(waiting)]
    return [*full(nodes), *pods], new_nodes(nodes)


@case
def node_added_beside_selectors(waiting, nodes):
    """A node is added, while pods wait that each select a pool of their own"""
    pods = [pod(f"w{n}", nodeSelector={"pool": f"p{n}"}) for n in range(waiting)]
    return [*full(nodes), *pods], new_nodes(nodes, GPU_POOL)


@case
def node_deleted(waiting, nodes):
    """A node is deleted, while zone-spread workloads wait"""
    return [*full(nodes), *workloads(waiting)], [deleted(machine(n)) for n in range(WATCHED)]


@case
def pod_ends(waiting, nodes):
    """A pod ends, while pods of distinct sizes wait"""
    return [*full(nodes), *of_distinct_sizes(waiting)], ends()


@case
def pod_ends_among_priorities(waiting, nodes):
    """A pod ends, while pods of distinct priorities wait"""
    pods = [pod(f"w{n}", "4", priority=-n) for n in range(waiting)]
    return [*full(nodes), *pods], ends()


@case
def pod_ends_among_workloads(waiting, nodes):
    """A pod ends, while zone-spread workloads wait"""
    return [*full(nodes), *workloads(waiting)], ends()


@case
def rival_ends(waiting, nodes):
    """A pod ends that pods of distinct sizes, one to a zone, were waiting to replace"""
    app = {"app": "db"}
    pods = of_distinct_sizes(waiting, labels=app, affinity=pod_term("podAntiAffinity", app, ZONE))
    return [*map(machine, range(nodes)), *pods], list(map(deleted, pods[:WATCHED]))


def _on_port_80(each):
    each["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return each


@case
def pod_ends_beside_port(waiting, nodes):
    """A pod ends, while pods of distinct sizes wait for a port that every node has in use"""
    pool = [e for n in range(nodes) for e in filled(n)[:2]]
    owners = [_on_port_80(pod(f"p{n}", nodeName=f"n{n}")) for n in range(nodes)]
    return [*pool, *owners, *map(_on_port_80, of_distinct_sizes(waiting))], ends()


@case
def table_grows(waiting, nodes):
    """Nodes are added until the table is laid out again, while workloads wait for another zone"""
    added = [machine(3 * (nodes + n)) for n in range(nodes // 16 + 17)]
    return one_zone_full(waiting, nodes), added


@case
def other_budget_changes(waiting, nodes):
    """A budget changes, while pods of distinct sizes wait because of another"""

    def budget(app, allowed):
        spec, status = {"selector": {"matchLabels": {"app": app}}}, {"disruptionsAllowed": allowed}
        return thing("PodDisruptionBudget", app, spec=spec, status=status)

    web = [pod(f"b{n}", "16", {"app": "web"}, nodeName=f"n{n}") for n in range(nodes)]
    pool = [*map(machine, range(nodes)), *web, budget("web", 0), budget("db", 0)]
    changes = [budget("db", n + 1) for n in range(WATCHED)]
    return [*pool, *of_distinct_sizes(waiting, priority=5)], changes


def _gangs(count, members):
    def one(name, number):
        labels = {GROUP_LABEL: name}
        pods = [pod(f"{name}-{n}", cpu, labels, **s) for n, (cpu, s) in enumerate(members(number))]
        return [group(len(pods), name), *pods]

    return [each for number in range(count) for each in one(f"g{number}", number)]


@case
def like_gangs(waiting, nodes):
    """A pod ends, while like gangs of 8 wait; every eighth end starts one"""
    gangs = [each for n in range(waiting // 2) for each in gang(f"g{n}", 8, "4")]
    return [*full(nodes), *gangs], ends(range(8))


@case
def distinct_gangs(waiting, nodes):
    """The same, with gangs of distinct sizes that each have a small launcher"""
    gangs = _gangs(waiting // 2, lambda n: [("10m", {}), *[(f"{3000 - n}m", {})] * 8])
    return [*full(nodes), *gangs], ends(range(8))


@case
def crowded_gangs(waiting, nodes):
    """A pod ends, while like gangs wait whose launchers find no room beside their workers"""
    gangs = _gangs(waiting // 2, lambda _: [("3", {}), *[("4", {})] * 7])
    fillers = [pod(f"f{n}", "4", priority=-1) for n in range(WATCHED)]
    refills = [e for pair in zip(ends(range(8, 12)), fillers, strict=True) for e in pair]
    return [*full(nodes), *ends(range(6)), *gangs], refills


@case
def rack_gangs(waiting, nodes):
    """A pod ends, while gangs wait that each need one rack"""

    def members(number):
        near = pod_term("podAffinity", {GROUP_LABEL: f"g{number}"}, "rack")
        return [("4", {"affinity": near})] * 3

    racks = range(0, min(nodes, 64), 8)
    return [*full(nodes), *_gangs(waiting // 2, members)], ends(racks)


@case
def spread_gangs(waiting, nodes):
    """A pod ends in one zone, while zone-spread gangs wait for room in another"""

    def members(number):
        spread = spread_over(ZONE, {GROUP_LABEL: f"g{number}"}, 1)
        return [("1", {"topologySpreadConstraints": spread})] * 4

    ending = [pod(f"x{n}", nodeName=f"n{3 * n}") for n in range(WATCHED)]
    pool = [*one_zone_full(0, nodes), *ending]
    return [*pool, *_gangs(waiting // 8, members)], list(map(deleted, ending))


@case
def gangs_short_of_hosts(waiting, nodes):
    """A pod ends, while gangs wait that each need more hosts than there are"""

    def members(number):
        return [("1", {"affinity": avoiding({GROUP_LABEL: f"g{number}"})})] * (WATCHED + 1)

    pool = [e for n in range(WATCHED) for e in filled(n)[:2]]
    return [*pool, *_gangs(waiting // 4, members)], ends()


@case
def gang_trickle(waiting, nodes):
    """A member arrives for a gang that lacks others"""
    podgroup, *members = gang("g", 2 * waiting + 32)
    pool = [*map(machine, range(nodes)), podgroup, *members[: waiting + 16]]
    return pool, members[waiting + 16 :][:WATCHED]


def _beside_gang(members, pool):
    """The pods that are watched bind among the gang's own nodes."""
    pods = [
        pod(f"m{n}", cpu, {GROUP_LABEL: "job"} | labels, **spec)
        for n, (cpu, labels, spec) in enumerate(members)
    ]
    running = pod("running", "1m", nodeName="n0")
    return [*pool, running, group(len(pods)), *pods], [pod(f"p{n}", "1m") for n in range(WATCHED)]


@case
def gang_without_room(waiting, nodes):
    """A pod binds, while a gang waits whose workers leave no room for its launcher"""
    size = waiting // 10 + 2
    return _beside_gang([("2", {}, {}), *[("15", {}, {})] * size], map(machine, range(size)))


@case
def gang_without_hosts(waiting, nodes):
    """A pod binds, while a gang waits whose leader may share no host with its workers"""
    size, worker = waiting // 10 + 2, {"role": "worker"}
    apart = {"affinity": avoiding(worker)}
    members = [("2", {}, apart), *[("4", worker, apart)] * size]
    return _beside_gang(members, map(machine, range(size)))


@case
def gang_without_zone(waiting, nodes):
    """A pod binds, while a zone-spread gang waits for room in one zone"""
    spread = {"topologySpreadConstraints": spread_over(ZONE, {GROUP_LABEL: "job"}, 1)}
    return _beside_gang([("1", {}, spread)] * (waiting // 10 + 3), one_zone_full(0, nodes))


@case
def gang_in_other_pool(waiting, nodes):
    """A pod binds, while a gang waits in another pool for an arrangement that does not exist"""
    size = waiting // 10 + 2
    pool = [machine(n, GPU_POOL, taints=NOT_READY) for n in range(size)]
    spec = {"nodeSelector": GPU_POOL, "tolerations": [{"operator": "Exists"}]}
    members = [(cpu, {}, spec) for cpu in ["9"] * (size - 1) + ["8"] * 2 + ["7500m"]]
    return _beside_gang(members, [*pool, machine(size)])


def _holders(count, cpu="4", labels=None, **spec):
    """They reserve the last nodes first, where the newest pods are, and name the last of those."""
    return [pod(f"h{n}", cpu, labels, priority=9, **spec) for n in range(count)]


@case
def victim_leaves(waiting, nodes):
    """A victim leaves, while plain pods hold reservations"""
    count = waiting // 2 + WATCHED
    last = range(count - 1, count - 1 - WATCHED, -1)
    return [*full(count), *_holders(count, "16")], [
        e for n in last for w in range(4) for e in ends([n], w)
    ]


def _spread_holders(count):
    """Each takes a whole node, whose one pod is its victim."""
    app = {"app": "web"}
    pool = [e for n in range(count) for e in (machine(n), pod(f"b{n}-0", "16", nodeName=f"n{n}"))]
    return [*pool, *_holders(count, "16", app, topologySpreadConstraints=spread_over(ZONE, app, 1))]


@case
def spread_victim_leaves(waiting, nodes):
    """A victim leaves, while zone-spread pods hold reservations"""
    count = waiting // 6 * 3 + 12
    return _spread_holders(count), ends(range(count - 1, count - 1 - WATCHED, -1))


@case
def spread_victim_leaves_out_of_turn(waiting, nodes):
    """The same, but the last holder's victim leaves first, so that the first takes its node"""
    return _spread_holders(waiting // 6 * 3 + 12), ends()


@case
def victim_leaves_beside_backlog(waiting, nodes):
    """One of a holder's victims leaves, while other pods wait that would fit in its room"""
    pods = [*_holders(WATCHED, "16"), *of_distinct_sizes(waiting)]
    return [*full(nodes), *pods], ends(range(nodes - WATCHED, nodes))


@case
def node_added_beside_holders(waiting, nodes):
    """A node that is not ready is added, while pods that keep to a host each hold reservations"""
    app, count = {"app": "web"}, waiting // 2 + WATCHED
    holders = _holders(count, labels=app, affinity=pod_term("podAntiAffinity", app, HOST))
    return [*full(count), *holders], new_nodes(count, taints=NOT_READY)


@case
def over_quota(waiting, nodes):
    """A pod ends, while non-preemptible pods of distinct sizes wait for their quota"""
    pods = of_distinct_sizes(waiting)
    for each in pods:
        each["metadata"]["annotations"] = {"moorage/preemption-policy": "NonPreemptible"}
    return [*map(machine, range(nodes)), *pods], list(map(deleted, pods[:WATCHED]))
