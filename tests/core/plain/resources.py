"""What a pod asks for, whether it fits, and the scores that look at resources."""

import math
from fractions import Fraction
from itertools import pairwise

from .reading import WHOLE, dig, exact, rounded

ASSUMED = exact({"cpu": "100m", "memory": "200Mi"})
BASIC = ("cpu", "memory", "ephemeral-storage")
USUAL = [{"name": "cpu"}, {"name": "memory"}]


def plus(first, second):
    return {name: first.get(name, 0) + second.get(name, 0) for name in first | second}


def larger(first, second):
    return {name: max(first.get(name, 0), second.get(name, 0)) for name in first | second}


def stated(holder):
    return exact(dig(holder, "resources", "limits")) | exact(dig(holder, "resources", "requests"))


def requests_of(pod, assumed=None):
    requests = rounded(unrounded_requests(pod, assumed), pod.numbered)
    for name in pod.numbered:
        if requests.get(name, 0) > WHOLE:
            requests[name] += -requests[name] % WHOLE
    return requests


def unrounded_requests(pod, assumed=None):
    """`assumed` stands in for what a container does not state."""
    spec, assumed = pod.spec, assumed or {}
    sidecars, peak, named = {}, {}, set()
    for container in spec.get("initContainers") or []:
        named |= stated(container).keys()
        running = plus(sidecars, assumed | stated(container))
        peak = larger(peak, running)
        if container.get("restartPolicy") == "Always":
            sidecars = running
    total = sidecars
    for container in spec.get("containers") or [{}]:
        named |= stated(container).keys()
        total = plus(total, assumed | stated(container))
    total = larger(total, peak)
    total |= {
        name: amount
        for name, amount in stated(spec).items()
        if name not in named or "hugepages-" in name
    }
    total |= exact(dig(spec, "resources", "requests"))
    return plus(total, exact(pod.overhead))


def scored_requests(pod):
    if stated(pod.spec):
        return requests_of(pod, {key: n for key, n in ASSUMED.items() if key not in pod.requests})
    return requests_of(pod, ASSUMED)


def used(name, pods):
    return sum(pod.requests.get(name, 0) for pod in pods)


def total(pods):
    return {name: used(name, pods) for pod in pods for name in pod.requests}


def is_ignored(name, args, world):
    if name in world.pool:
        return True
    extended = "/" in name and "kubernetes.io/" not in name
    return extended and (
        name in args.get("ignoredResources", ())
        or name.split("/")[0] in args.get("ignoredResourceGroups", ())
    )


def fit(pod, node, world, args):
    residents, reasons = world.pods_on(node), []
    if len(residents) + 1 > node.allocatable.get("pods", math.inf):
        reasons.append("Too many pods")
    for name, amount in pod.requests.items():
        free = node.allocatable.get(name, 0) - used(name, residents)
        if amount > 0 and amount > free and not is_ignored(name, args, world):
            reasons.append(f"Insufficient {name}")
    return reasons


def usages(pod, node, world, resources, measure):
    """(requested with the pod, allocatable, weight) of each resource that counts."""
    pods = [measure(each) for each in (pod, *world.pods_on(node))]
    for resource in resources or USUAL:
        name = resource["name"]
        if node.allocatable.get(name) and (name in BASIC or pod.requests.get(name)):
            requested = sum(each.get(name, 0) for each in pods)
            yield requested, node.allocatable[name], resource.get("weight") or 1


def on_shape(shape, percent):
    points = [(point["utilization"], point["score"] * 10) for point in shape]
    if percent <= points[0][0]:
        return points[0][1]
    for (x0, y0), (x1, y1) in pairwise(points):
        if percent <= x1:
            return y0 + int(Fraction((y1 - y0) * (percent - x0), x1 - x0))
    return points[-1][1]


def allocation_score(pod, node, world, strategy):
    kind, total, weights = strategy.get("type", "LeastAllocated"), 0, 0
    found = usages(pod, node, world, strategy.get("resources"), scored_requests)
    for requested, allocatable, weight in found:
        requested = min(requested, allocatable)
        if kind == "LeastAllocated":
            score = (allocatable - requested) * 100 // allocatable
        else:
            score = requested * 100 // allocatable
        if kind == "RequestedToCapacityRatio":
            score = on_shape(strategy["requestedToCapacityRatio"]["shape"], score)
            if score == 0:
                continue
        total, weights = total + score * weight, weights + weight
    if weights and kind == "RequestedToCapacityRatio":
        return math.floor(Fraction(total, weights) + Fraction(1, 2))
    return total // weights if weights else 0


def fit_scores(pod, nodes, world, args):
    return [allocation_score(pod, node, world, args.get("scoringStrategy", {})) for node in nodes]


def balance_scores(pod, nodes, world, args):
    resources = args.get("resources") or USUAL
    if not any(pod.requests.get(each["name"]) for each in resources):
        return [0] * len(nodes)
    scores = []
    for node in nodes:
        found = usages(pod, node, world, resources, lambda each: each.requests)
        scores.append(int((1 - deviation([min(a / b, 1) for a, b, _ in found])) * 100))
    return scores


def deviation(shares):
    """In the order of kube-scheduler's arithmetic, because the last bit can change the score."""
    if len(shares) <= 2:
        return abs(shares[0] - shares[-1]) / 2 if shares else 0
    total = squares = 0.0
    for share in shares:
        total += share
    mean = total / len(shares)
    for share in shares:
        squares += (share - mean) * (share - mean)
    return math.sqrt(squares / len(shares))


def least_requested_scores(pod, nodes, world, args):
    scores = []
    for node in nodes:
        percents = [
            used(name, world.pods_on(node)) * 100 // node.allocatable[name]
            for name in ("cpu", "memory")
            if node.allocatable.get(name)
        ]
        scores.append(max(0, 100 - sum(percents) // 2))
    return scores


def limit_scores(pod, nodes, world, args):
    limits = {}
    for container in pod.spec.get("containers") or []:
        limits = plus(limits, exact(dig(container, "resources", "limits")))
    for container in pod.spec.get("initContainers") or []:
        limits = larger(limits, exact(dig(container, "resources", "limits")))
    limits = rounded(limits | exact(dig(pod.spec, "resources", "limits")))
    return [
        100 * any(0 < limits.get(n, 0) <= node.allocatable.get(n, 0) for n in ("cpu", "memory"))
        for node in nodes
    ]
