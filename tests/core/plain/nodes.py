"""Rules about the node itself: cordons, taints, labels, ports and images."""

from .reading import PREFERRED, REQUIRED, dig, selects_node

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
MIB = 1024 * 1024


def tolerates(pod, taint):
    for toleration in pod.spec.get("tolerations") or []:
        if any(toleration.get(part) not in (None, "", taint[part]) for part in ("key", "effect")):
            continue
        if toleration.get("operator") == "Exists":
            return True
        if toleration.get("value", "") == taint.get("value", ""):
            return True
    return False


def untolerated(pod, node, effects):
    taints = dig(node.obj, "spec", "taints", default=[])
    return [taint for taint in taints if taint["effect"] in effects and not tolerates(pod, taint)]


def cordon(pod, node, world, args):
    if dig(node.obj, "spec", "unschedulable") and not tolerates(pod, CORDON):
        return ["node(s) were unschedulable"]
    return []


def taints(pod, node, world, args):
    if untolerated(pod, node, ("NoSchedule", "NoExecute")):
        return ["node(s) had untolerated taint(s)"]
    return []


def out_of_100(counts):
    return [100 * count // max(counts) if count else 0 for count in counts]


def taint_scores(pod, nodes, world, args):
    counts = [len(untolerated(pod, node, ("PreferNoSchedule",))) for node in nodes]
    return [100 - score for score in out_of_100(counts)]


def admits(required, node):
    if required is None:
        return True
    terms = required.get("nodeSelectorTerms") or []
    return any(selects_node(term, node.labels, node.name) for term in terms)


def wants(pod, node):
    pairs = (pod.spec.get("nodeSelector") or {}).items()
    return all(node.labels.get(key) == value for key, value in pairs) and admits(
        dig(pod.spec, "affinity", "nodeAffinity", REQUIRED), node
    )


def named_nodes(pod):
    """The nodes that the pod's terms name, or None if some term names none."""
    terms = dig(pod.spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
    if not terms:
        return None
    names = set()
    for term in terms:
        fields = term.get("matchFields") or []
        lists = [set(each["values"]) for each in fields if each["operator"] == "In"]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names


def affinity(pod, node, world, args):
    if not admits(dig(args, "addedAffinity", REQUIRED), node):
        return ["node(s) didn't match scheduler-enforced node affinity"]
    return [] if wants(pod, node) else ["node(s) didn't match Pod's node affinity/selector"]


def affinity_scores(pod, nodes, world, args):
    terms = dig(pod.spec, "affinity", "nodeAffinity", PREFERRED, default=[])
    terms = terms + dig(args, "addedAffinity", PREFERRED, default=[])
    sums = [
        sum(t["weight"] for t in terms if selects_node(t["preference"], node.labels, node.name))
        for node in nodes
    ]
    return out_of_100(sums)


def host_ports(pod):
    inits = pod.spec.get("initContainers") or []
    sidecars = [each for each in inits if each.get("restartPolicy") == "Always"]
    for container in sidecars + (pod.spec.get("containers") or []):
        for port in container.get("ports") or []:
            number = port.get("hostPort") or (pod.spec.get("hostNetwork") and port["containerPort"])
            if number:
                yield (port.get("protocol") or "TCP", number), port.get("hostIP") or "0.0.0.0"


def ports(pod, node, world, args):
    for port, address in host_ports(pod):
        for resident in world.pods_on(node):
            for taken, where in host_ports(resident):
                if port == taken and (address == where or "0.0.0.0" in (address, where)):
                    return ["node(s) didn't have free ports for the requested pod ports"]
    return []


def image_size(node, name):
    for image in dig(node.obj, "status", "images", default=[]):
        if name in image["names"]:
            return image.get("sizeBytes", 0)
    return None


def image_scores(pod, nodes, world, args):
    containers = (pod.spec.get("initContainers") or []) + (pod.spec.get("containers") or [])
    least, most = 23 * MIB, 1000 * MIB * max(1, len(containers))
    scores = []
    for node in nodes:
        total = 0
        for container in containers:
            name = container.get("image", "")
            name += "" if ":" in name.rsplit("/")[-1] else ":latest"
            if size := image_size(node, name):
                holders = sum(image_size(other, name) is not None for other in world.nodes)
                total += int(size * (holders / len(world.nodes)))
        scores.append(100 * (min(max(total, least), most) - least) // (most - least))
    return scores
