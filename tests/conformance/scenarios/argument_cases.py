"""Directed cases for plugin arguments, the order of filters, and owners other than ReplicaSets."""

from __future__ import annotations

from . import objects as k8s
from .objects import GPU, HOST, PREFERRED, REQUIRED, ZONE, Obj, pod, three_nodes
from .script import Cases, Script

case = Cases()

WEB = {"app": "web"}


def profile(**fields: object) -> Obj:
    return {"profiles": [{"schedulerName": "default-scheduler", **fields}]}


def arguments(plugin: str, **args: object) -> Obj:
    return profile(pluginConfig=[{"name": plugin, "args": args}])


def plugins(*names: str) -> list[Obj]:
    return [{"name": name} for name in names]


def replicas_of_every_owner(s: Script) -> None:
    s.add(*three_nodes(), k8s.node("no-zone"))
    for kind in ("ReplicaSet", "StatefulSet", "ReplicationController"):
        name = kind.lower()
        replica = k8s.owned(pod({"app": name, "tier": "gold"}), name, kind)
        s.place("n2", replica)
        s.place("n2", pod({"app": name}))
        s.ask(replica)
        owner = s.stage.add(k8s.replica_set(name, "default", {"app": name}, kind))
        for _ in range(4):
            s.submit(replica)
        service = s.stage.add(k8s.service("gold", "default", {"tier": "gold"}))
        s.ask(replica, k8s.owned(pod({"app": name}), name, kind, controller=False))
        s.stage.delete(owner)
        s.ask(replica)
        s.stage.delete(service)
    own = [k8s.spread(HOST, k8s.selecting(tier="gold"), hard=False)]
    s.add(k8s.service("web", "default", WEB))
    s.ask(pod(WEB), pod(WEB, topologySpreadConstraints=own))


@case("arguments")
def system_defaults_for_every_owner(s: Script) -> None:
    replicas_of_every_owner(s)


def default_rules(*rules: Obj) -> Obj:
    listed = [{key: value for key, value in rule.items() if value is not None} for rule in rules]
    return arguments("PodTopologySpread", defaultingType="List", defaultConstraints=listed)


@case("arguments", default_rules(k8s.spread(ZONE, None), k8s.spread(HOST, None, 2, hard=False)))
def a_hard_default_constraint(s: Script) -> None:
    replicas_of_every_owner(s)


@case("arguments", default_rules(*(k8s.spread(key, None, hard=False) for key in (ZONE, HOST))))
def soft_default_constraints_need_their_keys(s: Script) -> None:
    replicas_of_every_owner(s)


@case("arguments", default_rules())
def no_default_constraints(s: Script) -> None:
    replicas_of_every_owner(s)


def in_zone(zone: str) -> Obj:
    return k8s.matching(k8s.expression(ZONE, "In", zone))


ADDED = {
    REQUIRED: {"nodeSelectorTerms": [k8s.matching(k8s.expression(ZONE, "Exists"))]},
    PREFERRED: [{"weight": 30, "preference": in_zone("zone-a")}],
}


@case("arguments", arguments("NodeAffinity", addedAffinity=ADDED))
def added_affinity(s: Script) -> None:
    s.add(*three_nodes(), k8s.node("no-zone"))
    own = {"nodeAffinity": {PREFERRED: [{"weight": 70, "preference": in_zone("zone-b")}]}}
    s.ask(pod(), pod(affinity=own), pod(nodeSelector={HOST: "no-zone"}), pod(cpu="9"))
    s.ask(pod(affinity=k8s.node_affinity(k8s.named("In", "no-zone"))))
    for name in ("n0", "n1", "n2"):
        s.place(name, pod(WEB))
    # Spreading still counts the node that the added affinity rules out.
    s.ask(pod(WEB, topologySpreadConstraints=[k8s.spread(HOST, k8s.selecting(**WEB))]))


def neighbours_with_opinions(s: Script) -> None:
    s.add(*three_nodes())
    near_web = k8s.pod_term(HOST, k8s.selecting(**WEB))
    s.place("n0", pod({"app": "db"}, affinity={"podAffinity": {REQUIRED: [near_web]}}))
    s.ask(pod(WEB))
    s.place("n1", pod(affinity={"podAffinity": {PREFERRED: [k8s.weighted(20, near_web)]}}))
    s.place("n2", pod(affinity={"podAntiAffinity": {PREFERRED: [k8s.weighted(7, near_web)]}}))
    near_db = k8s.pod_term(ZONE, k8s.selecting(app="db"))
    s.ask(pod(WEB), pod(WEB, affinity={"podAffinity": {REQUIRED: [near_db]}}))
    for side in ("podAffinity", "podAntiAffinity"):
        s.ask(pod(WEB, affinity={side: {PREFERRED: [k8s.weighted(5, near_db)]}}))


@case("arguments", arguments("InterPodAffinity", hardPodAffinityWeight=0))
def required_affinity_that_weighs_nothing(s: Script) -> None:
    neighbours_with_opinions(s)


@case("arguments", arguments("InterPodAffinity", hardPodAffinityWeight=50))
def required_affinity_that_weighs_much(s: Script) -> None:
    neighbours_with_opinions(s)


@case("arguments", arguments("InterPodAffinity", ignorePreferredTermsOfExistingPods=True))
def preferences_of_running_pods_ignored(s: Script) -> None:
    neighbours_with_opinions(s)


IGNORED = {"ignoredResources": [GPU, "cpu", "hugepages-2Mi"], "ignoredResourceGroups": ["lab.test"]}


@case("arguments", arguments("NodeResourcesFit", **IGNORED))
def ignored_resources(s: Script) -> None:
    s.add(*three_nodes())
    for name in (GPU, "example.com/fpga", "lab.test/probe", "deep.lab.test/probe"):
        s.ask(pod(containers=[k8s.asking({name: "1"})]))
    s.ask(pod(cpu="9"), pod(containers=[k8s.asking({"cpu": "1", "hugepages-2Mi": "2Mi"})]))


def pods_that_fail_many_filters(s: Script) -> None:
    tainted = [k8s.taint("busy", "", "NoSchedule")]
    s.add(*three_nodes(), k8s.node("tainted", taints=tainted), k8s.node("shut", unschedulable=True))
    listener = [k8s.asking({"cpu": "3"}, ports=[k8s.host_port(80)])]
    for name in ("n0", "n2", "tainted"):
        s.place(name, pod(WEB, containers=listener))
    shy = {"podAntiAffinity": {REQUIRED: [k8s.pod_term(ZONE, k8s.selecting(**WEB))]}}
    s.ask(pod(containers=listener, affinity=shy, nodeSelector={ZONE: "zone-a"}))
    s.ask(pod(cpu="9", nodeSelector={ZONE: "zone-b"}), pod(containers=listener), pod())
    s.ask(pod(cpu="9", affinity=k8s.node_affinity(k8s.named("In", "n1"))))


FIRST = plugins("InterPodAffinity", "NodeResourcesFit")


@case("arguments", profile(plugins={"filter": {"enabled": FIRST}}))
def filters_named_again_run_first(s: Script) -> None:
    pods_that_fail_many_filters(s)


@case("arguments", profile(plugins={"filter": {"enabled": FIRST, "disabled": plugins("*")}}))
def only_two_filters(s: Script) -> None:
    pods_that_fail_many_filters(s)


TAINTS = plugins("TaintToleration")


@case("arguments", profile(plugins={"filter": {"enabled": TAINTS, "disabled": TAINTS}}))
def a_filter_disabled_and_enabled_runs_last(s: Script) -> None:
    pods_that_fail_many_filters(s)


@case("arguments", profile(plugins={"multiPoint": {"enabled": FIRST, "disabled": FIRST[1:]}}))
def filters_named_again_everywhere(s: Script) -> None:
    pods_that_fail_many_filters(s)


@case("arguments", profile(plugins={"multiPoint": {"disabled": plugins("NodeAffinity")}}))
def no_node_affinity(s: Script) -> None:
    pods_that_fail_many_filters(s)
