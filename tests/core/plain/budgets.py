"""How many more pods each PodDisruptionBudget lets go."""

import math

from .reading import dig, expressions_of, selects


def covers(budget, pod):
    selector = dig(budget, "spec", "selector")
    return budget["metadata"]["namespace"] == pod.namespace and selects(selector, pod.labels)


def charged_for(pod, cluster):
    """The keys of the budgets that evicting the pod would draw on."""
    return [
        key
        for key, budget in cluster.objects["PodDisruptionBudget"].items()
        if covers(budget, pod)
        and (cluster.strict or (pod.labels and expressions_of(budget["spec"]["selector"])))
        and pod.name not in dig(budget, "status", "disruptedPods", default={})
    ]


def is_healthy(pod, cluster):
    conditions = dig(pod.obj, "status", "conditions", default=[])
    unready = any(each["type"] == "Ready" and each["status"] != "True" for each in conditions)
    return ("", pod.node) in cluster.objects["Node"] and not (
        pod.terminating or pod.marked or unready
    )


def out_of(amount, total):
    return math.ceil(int(amount[:-1]) * total / 100) if isinstance(amount, str) else amount


def allowance(key, cluster):
    budget = cluster.objects["PodDisruptionBudget"][key]
    stated = dig(budget, "status", "disruptionsAllowed")
    if stated is not None:
        return stated - sum(cluster.strict or each.present for each in cluster.charges[key])
    pods = [pod for pod in cluster.pods.values() if covers(budget, pod) and not pod.finished]
    spec = budget["spec"]
    if "maxUnavailable" in spec:
        desired = max(0, len(pods) - out_of(spec["maxUnavailable"], len(pods)))
    else:
        desired = out_of(spec.get("minAvailable", 0), len(pods))
    return sum(is_healthy(pod, cluster) for pod in pods) - desired


def breaking(pods, cluster, already=()):
    """Those of `pods` that overdraw a budget, if they go in this order after `already`."""
    budgets = cluster.objects["PodDisruptionBudget"]
    left = {key: allowance(key, cluster) for key in budgets}
    found = []
    for pod in (*already, *pods):
        keys = charged_for(pod, cluster)
        for key in keys:
            left[key] -= 1
        if pod in pods and any(left[key] < 0 for key in keys):
            found.append(pod)
    return found


def overdrawn(pods, cluster):
    """The keys of the budgets that these victims together would break."""
    keys = [key for pod in pods for key in charged_for(pod, cluster)]
    return {key for key in keys if keys.count(key) > allowance(key, cluster)}
