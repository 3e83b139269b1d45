"""A pod's resource claims: whether they are ready, where they let it run, and what they get."""

from typing import NamedTuple

from . import allocator
from .reading import Unreadable, dig, name_of, same_uid, uid_of
from .slices import is_selected, nodes_that_reach

MOST_USERS = 256
UNREACHABLE = "resourceclaim not available on the node"


class Entry(NamedTuple):
    claim: str  # "" until it has been made from its template
    from_template: bool


def entries_in(obj, before):
    """By the pod's names for them. A status that names no claim says that none is needed."""
    made = {name: each.claim for name, each in before.items() if each.claim}
    for each in dig(obj, "status", "resourceClaimStatuses", default=[]):
        made[each["name"]] = each.get("resourceClaimName")
    entries = {}
    for each in dig(obj, "spec", "resourceClaims", default=[]):
        if "resourceClaimTemplateName" not in each:
            entries[each["name"]] = Entry(each.get("resourceClaimName", ""), False)
        elif made.get(each["name"], "") is not None:
            entries[each["name"]] = Entry(made.get(each["name"], ""), True)
    return entries


def check_claim(obj):
    for request in allocator.requests_in({"": obj}):
        if {each.terms.get("allocationMode") for each in request} - {None, "ExactCount", "All"}:
            raise Unreadable("no such allocationMode")


def key_of(claim):
    return claim["metadata"]["namespace"], name_of(claim)


def claims_of(pod, world):
    """Those that exist, each under the first name that the pod has for it."""
    found = {}
    for name, entry in pod.claims.items():
        claim = world.get("ResourceClaim", entry.claim, pod.namespace)
        if claim and claim not in found.values():
            found[name] = claim
    return found


def allocation_of(claim, world):
    """(devices, node selector), from its status or from one of our binds; or else None."""
    if (stated := dig(claim, "status", "allocation")) is not None:
        return dig(stated, "devices", "results", default=[]), stated.get("nodeSelector")
    assumed = world.assumed.get(key_of(claim))
    return assumed and (assumed.given["devices"], assumed.given.get("nodeSelector"))


def unallocated(pod, world):
    claims = claims_of(pod, world).items()
    return {name: claim for name, claim in claims if not allocation_of(claim, world)}


def in_use(world):
    allocations = (allocation_of(each, world) for each in world.objects["ResourceClaim"].values())
    held = [devices for devices, _ in filter(None, allocations)]
    held += [devices for pod in world.claim_users for devices in pod.kept.values()]
    return {
        (each["driver"], each["pool"], each["device"])
        for devices in held
        for each in devices
        if not each.get("adminAccess")
    }


def stands_for(consumer, pod):
    is_named = consumer.get("resource", "pods") == "pods" and consumer["name"] == pod.name
    return is_named and same_uid(consumer.get("uid"), pod.uid)


def users_of(claim, pods):
    """Those pods that name it, and then the consumers that it lists besides."""
    users = [pod for pod in pods if key_of(claim) in pod.claim_keys]
    listed = dig(claim, "status", "reservedFor", default=[])
    return users, [each for each in listed if not any(stands_for(each, pod) for pod in users)]


def is_idle(claim, pod, world):
    users, others = users_of(claim, world.claim_users)
    is_stated = dig(claim, "status", "allocation") is not None
    return is_stated and not users and all(stands_for(each, pod) for each in others)


def is_full(claim, pod, world):
    users, others = users_of(claim, world.claim_users)
    is_among_them = any(each.key == pod.key for each in users) or any(
        stands_for(each, pod) for each in others
    )
    return len(users + others) >= MOST_USERS and not is_among_them


def is_owner(pod, claim):
    return any(
        owner["uid"] == pod.uid if owner.get("uid") and pod.uid else owner["name"] == pod.name
        for owner in dig(claim, "metadata", "ownerReferences", default=[])
        if owner.get("controller")
    )


def not_ready(pod, world):
    for name, entry in pod.claims.items():
        claim = world.get("ResourceClaim", entry.claim, pod.namespace)
        key = f"{pod.namespace}/{entry.claim}"
        if not entry.claim and entry.from_template:
            return f'pod "{pod.key}": ResourceClaim not created yet'
        if not entry.claim:
            return f'resourceClaims "{name}" names no claim'
        if not claim:
            return f'could not find ResourceClaim "{key}"'
        if dig(claim, "metadata", "deletionTimestamp"):
            return f'resourceclaim "{entry.claim}" is being deleted'
        if entry.from_template and not is_owner(pod, claim):
            return f"ResourceClaim {key} was not created for pod {pod.key} (pod is not owner)"
    return None


def refusal(pod, world):
    for claim in claims_of(pod, world).values():
        if allocation_of(claim, world) and is_full(claim, pod, world):
            return f'resourceclaim "{name_of(claim)}" has {MOST_USERS} users, the most that it may'
    return allocator.refusal(unallocated(pod, world), world)


def keeps_off(claim, node, world):
    _, selector = allocation_of(claim, world) or (None, None)
    return selector is not None and not is_selected(node, selector)


def fit(pod, node, world):
    try:
        given_on(node, pod, world)
    except allocator.Refused as refused:
        return [str(refused)]
    is_kept_off = any(keeps_off(each, node, world) for each in claims_of(pod, world).values())
    return [UNREACHABLE] * is_kept_off


def given_on(node, pod, world):
    """The `claims` of a bind. Raises if they cannot be allocated there."""
    wanting, given = unallocated(pod, world), []
    picks = allocator.allocate(wanting, node, world, in_use(world)) if wanting else []
    for name, claim in claims_of(pod, world).items():
        assumed = world.assumed.get(key_of(claim))
        if name in wanting:
            given.append(as_bound(claim, [each for each in picks if each[0].claim is claim]))
        elif assumed and not assumed.pod:
            given.append(assumed.given)
    return given


def as_bound(claim, picks):
    devices = [
        {"request": each.name, "driver": device.driver, "pool": device.pool, "device": device.name}
        | ({"adminAccess": True} if each.is_admin else {})
        for each, device in picks
    ]
    others = {"nodeSelector": nodes_that_reach([each for _, each in picks]), "uid": uid_of(claim)}
    return {"claim": name_of(claim), "devices": devices} | {k: v for k, v in others.items() if v}


def to_deallocate(pod, verdicts, world):
    nodes = [node for node, reasons in verdicts.items() if reasons == [UNREACHABLE]]
    for claim in claims_of(pod, world).values():
        if is_idle(claim, pod, world) and any(keeps_off(claim, node, world) for node in nodes):
            return name_of(claim)
    return None
