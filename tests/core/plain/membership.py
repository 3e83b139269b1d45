"""Which queue a pod is in."""

from .reading import annotation, dig, labels_of

QUEUE_LABEL = "moorage/queue"
OUTSIDE = None
NO_QUEUE = False  # it names one that it cannot have, and waits


def is_critical(priority, config):
    return (priority or 0) >= dig(config, "preemption", "criticalPriority", default=2e9)


def namespace_queue(pod, objects):
    namespace = objects["Namespace"].get(("", pod.namespace))
    return namespace and labels_of(namespace).get(QUEUE_LABEL)


def named_queue(pod, objects):
    """A name, OUTSIDE if it gives none, or NO_QUEUE if its LocalQueue leads nowhere."""
    group = dig(objects["PodGroup"].get(pod.gang, {}), "spec", default={})
    if name := group.get("queue") or pod.labels.get(QUEUE_LABEL):
        return name
    if objects["Queue"]:
        if name := group.get("foreignQueue") or annotation(pod.obj, "moorage/foreign-queue"):
            return name
        if local := annotation(pod.obj, "moorage/local-queue"):
            found = objects["LocalQueue"].get((pod.namespace, local), {})
            return dig(found, "spec", "clusterQueue") or NO_QUEUE
    return namespace_queue(pod, objects) or OUTSIDE


def own_leaf(pod, cluster, tree):
    """A leaf, OUTSIDE or NO_QUEUE, whatever the rest of its gang is in."""
    if is_critical(pod.priority, cluster.config):
        return OUTSIDE
    if pod.node:
        return pod.queue if tree.takes_pods(pod.queue) else OUTSIDE
    name = named_queue(pod, cluster.objects)
    if not name:
        return name
    allowed = namespace_queue(pod, cluster.objects)
    is_forbidden = allowed and allowed not in tree.path(name)
    return name if tree.takes_pods(name) and not is_forbidden else NO_QUEUE
