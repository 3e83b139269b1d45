"""A claim's `status.allocation`: what a bind says, and the `config` that Moorage never sees."""

import msgspec

from moorage.adapters.kubernetes.known_claims import results_of
from moorage.client.orchestrator import Refused
from moorage.client.shapes import Json, key_of
from moorage.core.model.node_terms import required_terms
from moorage.wire.decisions import AllocatedClaim
from moorage.wire.resource_claims import AllocatedDevice
from moorage.wire.rules import NodeSelector


def requests_by_class(claim: Json, given: AllocatedClaim) -> dict[str, list[str]]:
    """Of the requests and alternatives that have been given devices."""
    classes = {}
    for request in claim["spec"].get("devices", {}).get("requests", ()):
        if "exactly" in request:
            classes[request["name"]] = request["exactly"]["deviceClassName"]
        for each in request.get("firstAvailable", ()):
            classes[f"{request['name']}/{each['name']}"] = each["deviceClassName"]
    found: dict[str, list[str]] = {}
    for name in dict.fromkeys(each.request for each in given.devices):
        if name not in classes:
            raise Refused(f"resource claim {key_of(claim)} has no request {name}")
        found.setdefault(classes[name], []).append(name)
    return found


def allocation_of(claim: Json, given: AllocatedClaim, classes: dict[str, Json]) -> Json:
    """A driver lets later entries of `config` win, so the claim's follow the classes'."""
    config = [
        entry | {"source": "FromClass", "requests": requests}
        for name, requests in requests_by_class(claim, given).items()
        for entry in classes[name]["spec"].get("config", ())
    ]
    served = {each.request for each in given.devices}
    served |= {name.partition("/")[0] for name in served}
    config += [
        entry | {"source": "FromClaim"}
        for entry in claim["spec"].get("devices", {}).get("config", ())
        if not entry.get("requests") or not served.isdisjoint(entry["requests"])
    ]
    allocation = {"devices": {"results": msgspec.to_builtins(given.devices), "config": config}}
    if given.node_selector:
        allocation["nodeSelector"] = msgspec.to_builtins(given.node_selector)
    return allocation


def has_devices_of(claim: Json, given: AllocatedClaim) -> bool:
    return msgspec.convert(results_of(claim), tuple[AllocatedDevice, ...]) == given.devices


def reaches(allocation: Json, node: str, labels: dict[str, str]) -> bool:
    try:
        selector = msgspec.convert(allocation.get("nodeSelector"), NodeSelector | None)
    except msgspec.ValidationError:
        return False
    terms = required_terms(selector)
    return terms is None or any(term.matches(node, labels) for term in terms)
