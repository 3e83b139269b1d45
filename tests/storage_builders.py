"""Short ways to write storage objects, for tests and benchmarks. Sizes are in bytes."""

from typing import Any

from tests.builders import Object, thing


def local_class(name: str = "local") -> Object:
    """A class whose volumes are made by hand, and chosen when a pod is bound."""
    provisioner, mode = "kubernetes.io/no-provisioner", "WaitForFirstConsumer"
    return thing("StorageClass", name, provisioner=provisioner, volumeBindingMode=mode)


def volume(
    name: str, size: int, on: Object | None = None, labels: Object | None = None, **spec: Any
) -> Object:
    """`on` has the labels of the nodes that it reaches."""
    if on:
        wanted = [{"key": key, "operator": "In", "values": [value]} for key, value in on.items()]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": wanted}]}}
    offered = {"storageClassName": "local", "capacity": {"storage": size}}
    return thing("PersistentVolume", name, labels, spec=offered | spec)


def claim(name: str, size: int, **spec: Any) -> Object:
    asked = {"storageClassName": "local", "resources": {"requests": {"storage": size}}}
    return thing("PersistentVolumeClaim", name, spec=asked | spec)


def mounting(*claims: str) -> list[Object]:
    """A pod's `volumes`."""
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
