"""What a LimitRange, a RuntimeClass and a resize make of a pod's spec."""

import copy

from .reading import dig, name_of, thousandths


def was_admitted(obj):
    return bool(dig(obj, "status", "qosClass"))


def defaults_in(namespace, objects):
    """The default requests and limits of a container."""
    requests, limits = {}, {}
    ranges = [each for key, each in objects["LimitRange"].items() if key[0] == namespace]
    for each in sorted(ranges, key=name_of):
        for item in reversed(dig(each, "spec", "limits", default=[])):
            if item["type"] == "Container":
                highest = item.get("max", {}) | item.get("default", {})
                limits = highest | limits
                requests = item.get("min", {}) | highest | item.get("defaultRequest", {}) | requests
    return {"requests": requests, "limits": limits} if requests else None


def resize_of(obj):
    """What the status says that each container has, by name, and whether the spec is refused."""
    status = obj.get("status") or {}
    held = {
        each["name"]: [each["resources"].get("requests", {}), each.get("allocatedResources", {})]
        for each in status.get("containerStatuses", []) + status.get("initContainerStatuses", [])
        if "resources" in each
    }
    conditions = [(each["type"], each.get("reason")) for each in status.get("conditions", [])]
    return held, ("PodResizePending", "Infeasible") in conditions


def asked(holder):
    return dig(holder, "resources", "limits", default={}) | dig(
        holder, "resources", "requests", default={}
    )


def filled_in(pod):
    """The spec that counts."""
    if not (pod.defaults or pod.scheduling or pod.resize[0]):
        return pod.written
    spec = copy.deepcopy(pod.written)
    main, inits = spec.get("containers", []), spec.get("initContainers", [])
    if pod.defaults:
        for name, limit in dig(spec, "resources", "limits", default={}).items():
            if not any(name in asked(each) for each in main + inits):
                spec["resources"].setdefault("requests", {}).setdefault(name, limit)
        for each in main + inits:
            each["resources"] = {
                "requests": pod.defaults["requests"] | asked(each),
                "limits": pod.defaults["limits"] | dig(each, "resources", "limits", default={}),
            }
    held, infeasible = pod.resize
    for each in main + [each for each in inits if each.get("restartPolicy") == "Always"]:
        if each.get("name") in held:
            stated = held[each["name"]] + ([] if infeasible else [asked(each)])
            most = {
                name: max((amounts.get(name, 0) for amounts in stated), key=thousandths)
                for name in set().union(*stated)
            }
            each["resources"] = {"requests": most}
    if pod.scheduling:
        selector = pod.scheduling.get("nodeSelector", {})
        spec["nodeSelector"] = selector | spec.get("nodeSelector", {})
        spec["tolerations"] = spec.get("tolerations", []) + pod.scheduling.get("tolerations", [])
    return spec


def conflicts_with_runtime(pod):
    wanted = dig(pod.scheduling or {}, "nodeSelector", default={})
    return any(pod.spec["nodeSelector"][key] != value for key, value in wanted.items())
