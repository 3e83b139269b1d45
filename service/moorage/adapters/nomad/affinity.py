"""A group's constraints, affinities and spreads as a pod's placement rules."""

from collections.abc import Iterator
from typing import NamedTuple

from moorage.adapters.nomad.constraints import DISTINCT, Constraint, label_of
from moorage.adapters.nomad.pins import NODE_ID, blocks, users_constraints
from moorage.client.shapes import Json

# Not a valid name in Nomad, so no job's pods, and no quota meant for them, can be in it.
UNMANAGED_NAMESPACE = "nomad:unmanaged"
COPY_LABEL = "nomad/copy"

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_EACH_NODE = "kubernetes.io/hostname"  # Moorage fills it in with the node's unique name


class Rules(NamedTuple):
    """What one pod must heed beyond its job's own rules. Nodes are given by ID."""

    apart: bool = False  # from the group's other allocations, even if its count is 1
    replaces: str = ""  # the pod of the copy that it need not keep apart from
    on_node: str = ""
    off_node: str = ""
    shunned_node: str = ""


def group_labels(namespace: str, job_id: str, group_name: str) -> dict[str, str]:
    return _job_labels(namespace, job_id) | {"nomad/group": group_name}


def placement_rules(job: Json, group: Json, rules: Rules) -> Json:
    """Fields of the pod's spec."""
    of_job = _job_labels(job["Namespace"], job["ID"])
    of_group = group_labels(job["Namespace"], job["ID"], group["Name"])
    domains = [(key, of_job) for key in _distinct_domains(job)]
    if group["Count"] > 1 or rules.apart:
        keys = dict.fromkeys([_EACH_NODE, *_distinct_domains(group)])
        domains += [(key, of_group) for key in keys]
    but = [{"key": COPY_LABEL, "operator": "NotIn", "values": [rules.replaces]}]
    apart = [
        {
            "topologyKey": key,
            "labelSelector": {
                "matchLabels": labels,
                "matchExpressions": but if rules.replaces else [],
            },
            "namespaces": [job["Namespace"], UNMANAGED_NAMESPACE],
        }
        for key, labels in domains
    ]
    peers = {"matchLabels": of_group if group["Count"] > 1 else of_job}
    spread = {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": peers}
    spreads = [each for block in (job, group) for each in block.get("Spreads") or ()]
    return {
        "affinity": {
            "nodeAffinity": _node_affinity(job, group, rules),
            "podAntiAffinity": {_REQUIRED: apart} if apart else None,
        },
        "topologySpreadConstraints": [
            spread | {"topologyKey": key}
            for key in dict.fromkeys(label_of(each["Attribute"]) for each in spreads)
            if key
        ],
    }


def computed_constraints(job: Json, group: Json) -> set[Constraint]:
    """Those that nodes must be labelled for before the pod is sent."""
    used = [*_required(job, group), *(each for each, _ in _preferred(job, group))]
    return {each for each in used if each.computed_label}


def _job_labels(namespace: str, job_id: str) -> dict[str, str]:
    return {"nomad/namespace": namespace, "nomad/job": job_id}


def _node_affinity(job: Json, group: Json, rules: Rules) -> Json:
    required, preferred = list(_required(job, group)), list(_preferred(job, group))
    if rules.on_node:
        required.append(Constraint(NODE_ID, "=", rules.on_node))
    if rules.off_node:
        required.append(Constraint(NODE_ID, "!=", rules.off_node))
    if rules.shunned_node:
        preferred.append((Constraint(NODE_ID, "=", rules.shunned_node), -100))
    return {
        _REQUIRED: {
            "nodeSelectorTerms": [{"matchExpressions": [each.requirement() for each in required]}]
        },
        _PREFERRED: [
            {
                "weight": abs(weight),
                "preference": {"matchExpressions": [each.requirement(negated=weight < 0)]},
            }
            for each, weight in preferred
        ],
    }


def _required(job: Json, group: Json) -> Iterator[Constraint]:
    if "*" not in job["Datacenters"]:
        yield Constraint.in_datacenters(job["Datacenters"])
    if job["NodePool"] != "all":
        yield Constraint("${node.pool}", "=", job["NodePool"])
    for driver in dict.fromkeys(task["Driver"] for task in group["Tasks"]):
        yield Constraint(f"${{driver.{driver}}}", "=", "healthy")
    for block in blocks(job, group):
        for rule in users_constraints(block):
            if rule["Operand"] == "distinct_property":
                yield Constraint(rule["LTarget"], "is_set", "")
            elif rule["Operand"] not in DISTINCT:
                yield Constraint.of(rule)


def _preferred(job: Json, group: Json) -> Iterator[tuple[Constraint, int]]:
    for block in blocks(job, group):
        for rule in block.get("Affinities") or ():
            yield Constraint.of(rule), rule["Weight"]


def _distinct_domains(block: Json) -> Iterator[str]:
    for rule in users_constraints(block):
        if rule["Operand"] == "distinct_hosts" and rule["RTarget"] != "false":
            yield _EACH_NODE
        elif rule["Operand"] == "distinct_property" and (key := label_of(rule["LTarget"])):
            yield key
