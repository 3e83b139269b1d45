"""What a pod says about devices."""

from moorage.client.shapes import Json
from moorage.wire.devices import WHOLE
from moorage.wire.quantity import thousandths

_NUMBERS = "moorage/devices"


def resource_claim_names(pod: Json) -> tuple[str, ...]:
    """A claim from a template is named in the status, once its controller has made it."""
    statuses = pod.get("status", {}).get("resourceClaimStatuses", ())
    made = {each["name"]: each.get("resourceClaimName") for each in statuses}
    entries = pod["spec"].get("resourceClaims", ())
    names = (each.get("resourceClaimName") or made.get(each["name"]) for each in entries)
    return tuple(dict.fromkeys(filter(None, names)))


def fractional_requests(pod: Json) -> tuple[str, ...]:
    """An API server allows them only of cpu and the like, and of names under kubernetes.io."""
    spec = pod["spec"]
    containers = (*spec.get("containers", ()), *spec.get("initContainers", ()))
    requests = (each.get("resources", {}).get("requests", {}) for each in containers)
    return tuple(
        name
        for amounts in (*requests, spec.get("overhead", {}))
        for name, amount in amounts.items()
        if "kubernetes.io/" in name and not _is_whole(amount)
    )


def without_device_numbers(pod: Json) -> Json:
    """No kubelet reads the annotation, so it says nothing of the devices that the pod has."""
    meta = pod["metadata"]
    if _NUMBERS not in (meta.get("annotations") or ()):
        return pod
    annotations = {key: each for key, each in meta["annotations"].items() if key != _NUMBERS}
    return pod | {"metadata": meta | {"annotations": annotations}}


def _is_whole(amount: str) -> bool:
    try:
        return thousandths(amount) % WHOLE == 0
    except ValueError:
        return False
