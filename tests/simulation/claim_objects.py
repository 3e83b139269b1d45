"""A node with cards, and the claims and pods that want them."""

from tests.builders import large_node, pinned_to, small_pod, thing

DRIVER = "fpga.example.com"
ONE_CARD = {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "card"}}]}}
FROM_TEMPLATE = [{"name": "fpga", "resourceClaimTemplateName": "one"}]
CARD_CLASS = thing("DeviceClass", "card")
TEMPLATE = thing("ResourceClaimTemplate", "one", spec={"spec": ONE_CARD})


def with_cards(node, count=1, **device):
    devices = [{"name": f"card-{n}"} | device for n in range(count)]
    spec = {"driver": DRIVER, "pool": {"name": node}, "nodeName": node, "devices": devices}
    return [large_node(node), thing("ResourceSlice", node, spec=spec)]


def claim(name, on=None, users=(), owner=None):
    """`on` is the node whose first card it has."""
    subject = thing("ResourceClaim", name, spec=ONE_CARD)
    if on:
        results = [{"request": "r", "driver": DRIVER, "pool": on, "device": "card-0"}]
        [selector] = pinned_to(on)["nodeAffinity"].values()
        subject["status"] = {
            "allocation": {"devices": {"results": results}, "nodeSelector": selector},
            "reservedFor": [{"resource": "pods", "name": each} for each in users],
        }
    if owner:
        subject["metadata"]["ownerReferences"] = [
            {"kind": "Pod", "name": owner, "controller": True}
        ]
    return subject


def user(name, claim, **spec):
    return small_pod(name, resourceClaims=[{"name": "fpga", "resourceClaimName": claim}], **spec)
