"""Device classes, slices and resource claims, with only the fields that Moorage needs."""

from typing import Any

from tests.builders import Object, small_pod, thing

DRIVER = "gpu.example.com"
GPU = f'device.attributes["{DRIVER}"]'
_TYPES = {bool: "bool", int: "int", str: "string"}


def selectors(*expressions: str) -> list[Object]:
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name: str = "gpu", *expressions: str) -> Object:
    return thing("DeviceClass", name, spec={"selectors": selectors(*expressions)})


def device(name: str, **attributes: Any) -> Object:
    typed = {k: v if type(v) is dict else {_TYPES[type(v)]: v} for k, v in attributes.items()}
    return {"name": name, "attributes": typed}


def gpus(count: int, **attributes: Any) -> list[Object]:
    return [device(f"gpu-{n}", **attributes) for n in range(count)]


def device_slice(pool: str, devices: list[Object], name: str = "", **spec: Any) -> Object:
    """Unless `spec` says who reaches it, it is local to the node that the pool is named for."""
    reach = {} if {"allNodes", "nodeSelector"} & spec.keys() else {"nodeName": pool}
    spec = {"driver": DRIVER, "pool": {"name": pool}, "devices": devices} | reach | spec
    return thing("ResourceSlice", name or pool, spec=spec)


def request(name: str = "gpu", *expressions: str, **terms: Any) -> Object:
    terms = {"deviceClassName": "gpu", "selectors": selectors(*expressions)} | terms
    return {"name": name, "exactly": terms}


def same(attribute: str, *requests: str) -> Object:
    return {"matchAttribute": f"{DRIVER}/{attribute}", "requests": list(requests)}


def resource_claim(name: str, *parts: Object) -> Object:
    """`parts` are requests and constraints. With none, it asks for one device."""
    requests = [each for each in parts if "name" in each] or [request()]
    constraints = [each for each in parts if "name" not in each]
    spec = {"devices": {"requests": requests, "constraints": constraints}}
    return thing("ResourceClaim", name, spec=spec)


def using(name: str, claim: str, labels: Object | None = None, **spec: Any) -> Object:
    claims = [{"name": "devices", "resourceClaimName": claim}]
    return small_pod(name, labels, resourceClaims=claims, **spec)


def claiming(name: str, *parts: Object, labels: Object | None = None, **spec: Any) -> list[Object]:
    """A claim, and then a pod of the same name that uses it."""
    return [resource_claim(name, *parts), using(name, name, labels, **spec)]
