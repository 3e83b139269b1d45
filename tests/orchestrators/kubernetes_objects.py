"""Objects that an API server accepts."""

from tests.builders import api_node, thing

SELECTED_NODE = "volume.kubernetes.io/selected-node"
DRIVER = "gpu.example.com"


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


def asking_for(name, resource, amount):
    subject = pod(name)
    subject["spec"]["containers"][0]["resources"]["limits"] = {resource: amount}
    return subject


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


def setting(text, *requests):
    """An entry of a class's or a claim's `config`."""
    entry = {"opaque": {"driver": DRIVER, "parameters": {"text": text}}}
    return entry | {"requests": list(requests)} if requests else entry


def gpu_class(name="gpu", **spec):
    selectors = [{"cel": {"expression": f'device.driver == "{DRIVER}"'}}]
    return thing("DeviceClass", name, spec={"selectors": selectors} | spec)


def gpus(on, count=1):
    pool = {"name": on, "generation": 1, "resourceSliceCount": 1}
    devices = [{"name": f"gpu-{number}"} for number in range(count)]
    spec = {"driver": DRIVER, "nodeName": on, "pool": pool, "devices": devices}
    return thing("ResourceSlice", on, spec=spec)


def gpu_claim(name, **devices):
    requests = [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]
    return thing("ResourceClaim", name, spec={"devices": {"requests": requests} | devices})


def claiming(*claims):
    return [{"name": name, "resourceClaimName": name} for name in claims]


def allocation(on, device="gpu-0"):
    here = {"key": "metadata.name", "operator": "In", "values": [on]}
    return {
        "devices": {
            "results": [{"request": "gpu", "driver": DRIVER, "pool": on, "device": device}]
        },
        "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [here]}]},
    }
