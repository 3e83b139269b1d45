"""Short ways to write objects and to play them."""

from tests.core.plain.reading import HOST, REQUIRED
from tests.core.plain.records import GROUP_LABEL
from tests.core.schedulers import RealScheduler


def node(name, cpu="4", memory="8Gi", labels=None, **spec):
    meta = {"name": name, "labels": labels or {}}
    status = {"allocatable": {"cpu": cpu, "memory": memory}}
    return {"kind": "Node", "metadata": meta, "spec": spec, "status": status}


def pod(name, cpu="1", labels=None, **spec):
    spec = {"containers": [{"resources": {"requests": {"cpu": cpu}}}]} | spec
    return {"kind": "Pod", "metadata": {"name": name, "labels": labels or {}}, "spec": spec}


def member(name, cpu="1", **spec):
    return pod(name, cpu, {GROUP_LABEL: "job"}, **spec)


def group(minimum):
    return {"kind": "PodGroup", "metadata": {"name": "job"}, "spec": {"minMember": minimum}}


def deleted(obj):
    return {"type": "DELETED", "object": obj}


def avoiding(labels):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": labels}}
    return {"podAntiAffinity": {REQUIRED: [term]}}


def pinned_to(name):
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}


def play(scheduler, *events):
    for event in events:
        scheduler.apply(event)
    return scheduler.schedule()


def decide(*events, config=None):
    return play(RealScheduler(config), *events)
