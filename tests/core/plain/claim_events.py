"""What events do to resource claims, beyond storing them."""

from dataclasses import replace

from .reading import dig, same_uid, uid_of
from .resource_claims import claims_of, is_idle, key_of


def left_of_rejected(rejected, known):
    """It holds its devices for as long as it says that it has them. None is no claim at all."""
    status = rejected.get("status", {})
    if "allocation" not in status:
        return known if known and "spec" in known else None
    if not (known and same_uid(uid_of(known), uid_of(rejected))):
        known = {"kind": "ResourceClaim", "metadata": rejected["metadata"]}
    return known | {"status": status}


def status_of(claim):
    return dig(claim, "status", "allocation"), dig(claim, "status", "reservedFor", default=[])


def keep_devices(claim, cluster):
    """The claim is about to go. Each pod that is on a node with it keeps what a bind gave it."""
    key = key_of(claim)
    devices = cluster.assumed[key].given["devices"] if key in cluster.assumed else []
    for pod in cluster.pods.values():
        if pod.node and key in pod.claim_keys:
            pod.kept[key] = [*pod.kept.get(key, ()), *devices]


def still_assumed(cluster):
    """What a bind gave a claim stands while the claim has a user on a node."""
    for pod in cluster.pods.values():
        pod.kept = {key: of for key, of in pod.kept.items() if pod.node and key in pod.claim_keys}
    found = {}
    for key, assumed in cluster.assumed.items():
        users = [pod for pod in cluster.pods.values() if pod.node and key in pod.claim_keys]
        if users and key in cluster.objects["ResourceClaim"]:
            found[key] = assumed if assumed.pod in users else replace(assumed, pod=None)
    return found


def report_again(pods, cluster):
    """A pod with an idle claim gets another `unschedulable`, which may ask to deallocate that."""
    for pod in pods:
        if pod.claims and cluster.is_waiting(pod) and not (pod.reserved or cluster.hold_of(pod)):
            world = cluster.world()
            pod.reported &= not any(is_idle(c, pod, world) for c in claims_of(pod, world).values())


def report_users_again(keys, cluster):
    report_again([pod for pod in cluster.pods.values() if pod.claim_keys & keys], cluster)
