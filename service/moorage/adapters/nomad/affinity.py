"""A group's constraints, affinities and spreads as a pod's placement rules."""

from collections.abc import Iterator

from moorage.adapters.nomad.constraints import DISTINCT, Constraint, label_of
from moorage.adapters.nomad.pins import blocks, users_constraints
from moorage.client.shapes import Json

# Not a valid name in Nomad, so no job's pods, and no quota meant for them, can be in it.
UNMANAGED_NAMESPACE = "nomad:unmanaged"

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_EACH_NODE = "kubernetes.io/hostname"  # Moorage fills it in with the node's unique name


def job_labels(namespace: str, job_id: str) -> dict[str, str]:
    return {"nomad/namespace": namespace, "nomad/job": job_id}


def placement_rules(job: Json, group: Json) -> Json:
    """Fields of the pod's spec."""
    required = [each.requirement() for each in _required(job, group)]
    preferred = [
        {
            "weight": abs(weight),
            "preference": {"matchExpressions": [each.requirement(negated=weight < 0)]},
        }
        for each, weight in _preferred(job, group)
    ]
    of_job = {"matchLabels": job_labels(job["Namespace"], job["ID"])}
    namespaces = [job["Namespace"], UNMANAGED_NAMESPACE]
    apart = [
        {"topologyKey": key, "labelSelector": of_job, "namespaces": namespaces}
        for key in _distinct_domains(job)
    ]
    spread = {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": of_job}
    spreads = [each for block in (job, group) for each in block.get("Spreads") or ()]
    return {
        "affinity": {
            "nodeAffinity": {
                _REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": required}]},
                _PREFERRED: preferred,
            },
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


def _distinct_domains(job: Json) -> Iterator[str]:
    """On a group these rules would keep its copies apart, and a group has one copy."""
    for rule in job.get("Constraints") or ():
        if rule["Operand"] == "distinct_hosts" and rule["RTarget"] != "false":
            yield _EACH_NODE
        elif rule["Operand"] == "distinct_property" and (key := label_of(rule["LTarget"])):
            yield key
