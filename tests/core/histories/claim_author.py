"""Writes a history of a pool with resource claims, playing their controller and drivers too."""

import copy

from tests.core.plain.reading import dig, name_of
from tests.core.plain.resource_claims import users_of
from tests.core.plain.slices import DRIVER

from . import resource_claims as claims
from .device_author import DeviceAuthor
from .dice import NAMESPACES, make


class ClaimAuthor(DeviceAuthor):
    def __init__(self, theme, dice):
        super().__init__(theme, dice)
        self.specs = [claims.claim_spec(dice) for _ in range(dice.randint(2, 5))]
        churn = self.equipment.churn
        self.changes |= {
            self.put_slice: 1.5 * churn,
            self.put_class: churn / 2,
            self.put_claim: churn,
            self.delete_claim_object: churn / 2,
            self.record_allocations: 4,
            self.clear_allocations: 2,
            self.allocate_elsewhere: churn,
            self.make_missing_claims: 2,
            self.fail_first_user: churn,
        }

    def config(self):
        is_off = self.dice.chance(0.03)
        off = {"plugins": {"multiPoint": {"disabled": [{"name": "DynamicResources"}]}}}
        return super().config() | ({"profiles": [off]} if is_off else {})

    def set_the_scene(self):
        for name in dict.fromkeys(claims.CLASSES):
            self.put_class(name)
        for index in range(self.theme.nodes):
            self.send("ADDED", claims.resource_slice(self.dice, f"n{index}", part=0))
        self.put_slice()
        for name in claims.SHARED_CLAIMS:
            self.put_claim(name)
        super().set_the_scene()

    def template(self):
        def entry(name):
            shared = {"resourceClaimName": dice.choice(claims.SHARED_CLAIMS)}
            return {"name": name} | dice.pick(shared, {"resourceClaimTemplateName": "template"})

        dice, pod = self.dice, super().template()
        if dice.chance(self.equipment.claims):
            pod["spec"]["resourceClaims"] = [entry(name) for name in "ab"[: dice.pick(1, 1, 1, 2)]]
            pod["metadata"]["namespace"] = "default"
        return pod

    def send(self, change, obj=None, **fields):
        super().send(change, obj, **fields)
        if change == "ADDED" and obj["kind"] == "Pod" and self.dice.chance(0.9):
            self.make_missing_claims()

    def make_missing_claims(self):
        dice = self.dice
        for pod in list(self.cluster.pods.values()):
            statuses = []
            for name in (name for name, e in pod.claims.items() if e.from_template and not e.claim):
                uid = pod.uid if dice.chance(0.97) else "stranger"
                owner = {"kind": "Pod", "name": pod.name, "uid": uid, "controller": True}
                self.put_claim(f"{pod.name}-{name}", pod.namespace, {"ownerReferences": [owner]})
                made = dice.maybe(0.97, resourceClaimName=f"{pod.name}-{name}")
                statuses.append({"name": name, **made})
            if statuses and not pod.finished:
                status = pod.obj.get("status", {}) | {"resourceClaimStatuses": statuses}
                self.send("MODIFIED", pod.obj | {"status": status})

    def put_class(self, name=None):
        self.send("ADDED", claims.device_class(self.dice, name or self.dice.choice(claims.CLASSES)))

    def put_slice(self):
        node = self.some_node() if self.dice.chance(0.6) else None
        self.send("ADDED", claims.resource_slice(self.dice, node, part=self.dice.pick(0, 1)))

    def put_claim(self, name=None, namespace="default", meta=None):
        dice = self.dice
        if not name:
            name, namespace = dice.choice(claims.SHARED_CLAIMS), dice.choice(NAMESPACES)
        meta = (meta or {}) | dice.maybe(0.7, uid=f"u{next(self.uids)}")
        meta |= dice.maybe(0.02, deletionTimestamp="2026-01-01T00:00:00Z")
        spec = dice.choice(self.specs) if dice.chance(0.8) else claims.claim_spec(dice)
        self.send("ADDED", make("ResourceClaim", name, namespace, meta, spec=spec))

    def some_object(self, kind):
        known = list(self.cluster.objects[kind].values())
        return copy.deepcopy(self.dice.choice(known)) if known else None

    def delete_claim_object(self):
        if obj := self.some_object(self.dice.pick("DeviceClass", "ResourceSlice", "ResourceClaim")):
            self.send("DELETED", make(obj["kind"], name_of(obj), obj["metadata"]["namespace"]))

    def record_allocations(self):
        """As an adapter does before it starts a pod."""
        for key, assumed in list(self.cluster.assumed.items()):
            if self.dice.chance(0.6):
                claim, given = self.cluster.objects["ResourceClaim"][key], assumed.given
                allocation = {"devices": {"results": given["devices"]}}
                allocation |= {k: given[k] for k in given.keys() & {"nodeSelector"}}
                users, _ = users_of(claim, self.cluster.world().claim_users)
                status = {"allocation": allocation, "reservedFor": self.consumers(users)}
                self.send("MODIFIED", claim | {"status": status})

    def consumers(self, pods):
        listed = [pod for pod in pods if self.dice.chance(0.6)]
        return [{"resource": "pods", "name": pod.name, "uid": pod.uid} for pod in listed]

    def clear_allocations(self):
        bound = self.cluster.world().claim_users
        for claim in list(self.cluster.objects["ResourceClaim"].values()):
            is_unused = claim.get("status") and not users_of(claim, bound)[0]
            if is_unused and self.dice.chance(0.7):
                unreserved = dig(claim, "status", "allocation")
                status = self.dice.maybe(0.3 * bool(unreserved), allocation=unreserved)
                self.send("MODIFIED", claim | {"status": status})

    def allocate_elsewhere(self):
        """Another scheduler has given a claim a device, and the claim may be unreadable too."""
        dice, node = self.dice, self.some_node()
        if not (claim := self.some_object("ResourceClaim")):
            return
        result = {
            "request": "r0",
            "driver": DRIVER,
            "pool": node,
            "device": f"d0{dice.randrange(4)}",
        }
        own = {"key": "metadata.name", "operator": "In", "values": [node]}
        allocation = {"devices": {"results": [result]}}
        allocation["nodeSelector"] = {"nodeSelectorTerms": [{"matchFields": [own]}]}
        users, _ = users_of(claim, self.cluster.pods.values())
        claim["status"] = {"allocation": allocation, "reservedFor": self.consumers(users[:1])}
        if dice.chance(0.15):
            unreadable = {"deviceClassName": "gpu", "allocationMode": "Some"}
            claim["spec"] = {"devices": {"requests": [{"name": "r0", "exactly": unreadable}]}}
            claim["metadata"] |= dice.maybe(0.4, name="odd")
            claim |= dice.maybe(0.3, status={})
        self.send("MODIFIED", claim)

    def fail_first_user(self):
        if pod := self.some_pod(lambda pod: pod.bind and pod.bind["claims"]):
            self.send(
                "BIND_FAILED", make("Pod", pod.name, pod.namespace, spec={"nodeName": pod.node})
            )
