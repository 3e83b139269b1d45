"""Objects that an API server accepts."""

from tests.builders import api_node, thing

SELECTED_NODE = "volume.kubernetes.io/selected-node"


def node(name, cpu=2):
    room = {"cpu": str(cpu), "memory": "8Gi"}
    return api_node(name, room)


def pod(name, cpu=1, labels=None, **spec):
    container = {
        "name": "main",
        "image": "app",
        "env": [{"name": "PASSWORD", "value": "hunter2"}],
        "resources": {"requests": {"cpu": str(cpu)}},
    }
    spec = {"schedulerName": "moorage", "containers": [container]} | spec
    return thing("Pod", name, labels, spec=spec)


def claim(name, storage_class):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
        "resources": {"requests": {"storage": "1Gi"}},
    }
    return thing("PersistentVolumeClaim", name, spec=spec)


def volume(name, storage_class, on, **spec):
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [on]}
    spec |= {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
        "capacity": {"storage": "1Gi"},
        "local": {"path": "/mnt/disk"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    return thing("PersistentVolume", name, spec=spec)


def using(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def budget(name, **labels):
    spec = {"minAvailable": 0, "selector": {"matchLabels": labels}}
    return thing("PodDisruptionBudget", name, spec=spec)


def definition(api_version, kind, scope):
    """Of a custom resource that takes any field."""
    (group, version), plural = api_version.split("/"), f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [served | {"schema": schema}],
    }
    return thing("CustomResourceDefinition", f"{plural}.{group}", spec=spec)
