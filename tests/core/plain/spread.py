"""Topology spread constraints, a pod's own and the default ones."""

import math

from .affinity import selector_of
from .nodes import untolerated, wants
from .reading import HOST, ZONE, dig, expressions_of, selects

SYSTEM_DEFAULTS = [
    {"topologyKey": HOST, "maxSkew": 3, "whenUnsatisfiable": "ScheduleAnyway"},
    {"topologyKey": ZONE, "maxSkew": 5, "whenUnsatisfiable": "ScheduleAnyway"},
]


def default_selector(pod, world):
    """What the pod's Services and its controller select."""
    labels, expressions = {}, []
    for service in world.all("Service", pod.namespace):
        pairs = dig(service, "spec", "selector", default={})
        if pairs.items() <= pod.labels.items():
            labels |= pairs
    for owner in dig(pod.obj, "metadata", "ownerReferences", default=[]):
        kind = owner["kind"]
        if owner.get("controller") and (found := world.get(kind, owner["name"], pod.namespace)):
            selector = dig(found, "spec", "selector", default={})
            is_plain = kind == "ReplicationController"
            expressions += expressions_of({"matchLabels": selector} if is_plain else selector)
    return {"matchLabels": labels, "matchExpressions": expressions}


def uses_system_defaults(pod, args):
    return not pod.spec.get("topologySpreadConstraints") and args.get("defaultingType") != "List"


def rules_of(pod, world, args, action):
    if own := pod.spec.get("topologySpreadConstraints"):
        rules = [rule | {"labelSelector": selector_of(rule, pod)} for rule in own]
    elif expressions_of(selector := default_selector(pod, world)):
        listed = args.get("defaultConstraints", [])
        defaults = SYSTEM_DEFAULTS if uses_system_defaults(pod, args) else listed
        rules = [rule | {"labelSelector": selector} for rule in defaults]
    else:
        rules = []
    return [rule for rule in rules if rule.get("whenUnsatisfiable", "DoNotSchedule") == action]


def has_keys(node, rules):
    return all(rule["topologyKey"] in node.labels for rule in rules)


def count_on(node, rule, pod, world):
    selector = rule["labelSelector"]
    if selector is None or not expressions_of(selector):
        return 0
    return sum(
        other.namespace == pod.namespace
        and not other.terminating
        and selects(selector, other.labels)
        for other in world.pods_on(node)
    )


def count_by_domain(rule, nodes, pod, world):
    counts = {}
    for node in nodes:
        if rule.get("nodeAffinityPolicy") != "Ignore" and not wants(pod, node):
            continue
        tainted = untolerated(pod, node, ("NoSchedule", "NoExecute"))
        if rule.get("nodeTaintsPolicy") == "Honor" and tainted:
            continue
        domain = node.labels.get(rule["topologyKey"], "")
        counts[domain] = counts.get(domain, 0) + count_on(node, rule, pod, world)
    return counts


def skew(pod, node, world, args):
    reason = "node(s) didn't match pod topology spread constraints"
    rules = rules_of(pod, world, args, "DoNotSchedule")
    for rule in rules:
        if rule["topologyKey"] not in node.labels:
            return [f"{reason} (missing required label)"]
        counted = [each for each in world.nodes if has_keys(each, rules)]
        counts = count_by_domain(rule, counted, pod, world)
        least = min(counts.values()) if len(counts) >= rule.get("minDomains", 1) else 0
        here = counts.get(node.labels[rule["topologyKey"]], 0)
        if here + selects(rule["labelSelector"], pod.labels) - least > rule["maxSkew"]:
            return [reason]
    return []


def scores(pod, nodes, world, args):
    rules = rules_of(pod, world, args, "ScheduleAnyway")
    if not rules:
        return [0] * len(nodes)
    needed = [] if uses_system_defaults(pod, args) else rules
    crowding = {node: 0.0 for node in nodes if has_keys(node, needed)}
    counted = [node for node in world.nodes if has_keys(node, needed)]
    for rule in rules:
        key = rule["topologyKey"]
        counts = count_by_domain(rule, counted, pod, world)
        domains = crowding if key == HOST else {node.labels.get(key, "") for node in crowding}
        for node in crowding:
            if key == HOST:
                count = count_on(node, rule, pod, world)
            elif key in node.labels:
                count = counts.get(node.labels[key], 0)
            else:
                continue
            crowding[node] += count * math.log(len(domains) + 2) + (rule["maxSkew"] - 1)
    raw = {node: math.floor(value + 0.5) for node, value in crowding.items()}
    low, high = min(raw.values(), default=0), max(raw.values(), default=0)
    final = {node: 100 * (high + low - n) // high if high else 100 for node, n in raw.items()}
    return [final.get(node, 0) for node in nodes]
