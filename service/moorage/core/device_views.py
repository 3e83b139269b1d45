"""Read-only views of who has which devices, resource claims and pool resources."""

from collections import defaultdict
from enum import IntEnum
from functools import cached_property
from typing import Literal

from moorage.core.engine import Engine
from moorage.core.model.resource_kinds import in_devices
from moorage.core.model.rounding import fractions_in, rounding_text
from moorage.core.nodes.info import NodeInfo
from moorage.core.state.claims.slices import DeviceId, is_unsupported
from moorage.core.views import Amounts, DeviceView, View, devices_of_claim
from moorage.wire.devices import WHOLE
from moorage.wire.objects import ResourceClaim, ResourceSlice
from moorage.wire.resource_claims import AllocatedDevice, DeviceRequest, SliceSpec


class ClaimView(View):
    claim: str
    state: Literal["pending", "allocated", "deleting", "missing"]
    requests: tuple[DeviceRequest, ...]
    devices: tuple[AllocatedDevice, ...]
    pods: list[str]  # the unfinished ones that name it


class ClaimUse(IntEnum):
    """The furthest that any unfinished pod that names the claim has come."""

    NONE = 0
    WAITING = 1
    BOUND = 2


class PoolResourceView(View):
    resource: str
    capacity: int
    used: int
    holders: dict[str, int]  # bound and reserved pods
    waiting: int  # the other pods that request it


class PodDevices(View):
    """What one pod has or asks for, besides room on a node."""

    numbered: list[DeviceView]
    claims: list[ClaimView]
    unmade_claims: list[str]  # the entries of its `resourceClaims` that wait for their template
    pool_resources: list[PoolResourceView]
    rounded_up: Amounts  # the fractions that it requests of resources that are counted whole


class NodeDevices:
    """It remembers what it has looked up, so use it only while the engine stays as it is."""

    def __init__(self, engine: Engine) -> None:
        self._cluster = engine.machine.cluster

    def of(self, name: str) -> list[DeviceView]:
        return self.numbered(name) + self.in_slices(name)

    def numbered(self, name: str) -> list[DeviceView]:
        nodes = self._cluster.nodes
        if not (node := nodes.by_name.get(name)):
            return []
        return [each for resource in nodes.devices for each in _numbered(node, resource)]

    def in_slices(self, name: str) -> list[DeviceView]:
        """Only those of the slices that name the node, since any other is not its own."""
        claims, views = self._cluster.resource_claims, []
        for spec in self._slices.get(name, ()):
            for device in spec.devices:
                claim = self._claims.get((spec.driver, spec.pool.name, device.name), "")
                users = map(self._cluster.pods.__getitem__, sorted(claims.users.get(claim, ())))
                pods: Amounts = {pod.key: 1 for pod in users if pod.node}
                used, unusable = int(bool(claim)), is_unsupported(device)
                views.append(DeviceView(spec.driver, device.name, used, pods, claim, unusable))
        return views

    def nodes_with_slices(self) -> list[NodeInfo]:
        return list(filter(None, map(self._cluster.nodes.by_name.get, self._slices)))

    @cached_property
    def _slices(self) -> dict[str, list[SliceSpec]]:
        """By node, of each pool's newest generation."""
        pools: defaultdict[tuple[str, str, str], list[SliceSpec]] = defaultdict(list)
        for _, each in sorted(self._cluster.objects["ResourceSlice"].items()):
            if isinstance(each, ResourceSlice) and (spec := each.spec) and spec.node_name:
                pools[spec.node_name, spec.driver, spec.pool.name].append(spec)
        by_node: defaultdict[str, list[SliceSpec]] = defaultdict(list)
        for (node, _, _), specs in sorted(pools.items()):
            newest = max(spec.pool.generation for spec in specs)
            by_node[node] += [spec for spec in specs if spec.pool.generation == newest]
        return by_node

    @cached_property
    def _claims(self) -> dict[DeviceId, str]:
        kept = {
            (each.driver, each.pool, each.device): key
            for key, by_user in sorted(self._cluster.resource_claims.kept.items())
            for devices in by_user.values()
            for each in devices
        }
        return kept | {
            (each.driver, each.pool, each.device): key
            for key in sorted(self._cluster.resource_claims.claims)
            for each in devices_of_claim(self._cluster, key) or ()
            if not each.admin_access
        }


def _numbered(node: NodeInfo, resource: str) -> list[DeviceView]:
    """A pod that was reported on a full node has numbers that the node lacks. Those come last."""
    holders: dict[int, dict[str, int]] = {n: {} for n in range(node.device_count(resource))}
    for key, pod in node.pods.items() if resource in node.devices else ():
        for number in (pod.devices or {}).get(resource, ()):
            holders.setdefault(number, {})[key] = min(pod.template.devices[resource], WHOLE)
    return [
        DeviceView(
            resource=resource,
            device=number,
            used=in_devices(sum(pods.values())),
            pods={key: in_devices(amount) for key, amount in sorted(pods.items())},
            unusable=number >= node.device_count(resource),
        )
        for number, pods in sorted(holders.items())
    ]


def claim_views(engine: Engine) -> list[ClaimView]:
    """By name."""
    return [claim_view(engine, k) for k in sorted(engine.machine.cluster.resource_claims.claims)]


def claim_view(engine: Engine, key: str) -> ClaimView:
    cluster = engine.machine.cluster
    users = sorted(cluster.resource_claims.users.get(key, ()))
    if not (claim := cluster.resource_claims.claims.get(key)):
        return ClaimView(key, "missing", (), (), users)
    devices = devices_of_claim(cluster, key)
    view = ClaimView(key, "pending", claim.spec.devices.requests, devices or (), users)
    if claim.metadata.deletion_timestamp:
        view.state = "deleting"
    elif devices is not None:
        view.state = "allocated"
    return view


def claim_objects(engine: Engine) -> list[ResourceClaim]:
    return list(engine.machine.cluster.resource_claims.claims.values())


def claim_object(engine: Engine, key: str) -> ResourceClaim | None:
    return engine.machine.cluster.resource_claims.claims.get(key)


def use_of_claim(engine: Engine, key: str) -> ClaimUse:
    claims = engine.machine.cluster.resource_claims
    if claims.has_bound_users(key):
        return ClaimUse.BOUND
    return ClaimUse.WAITING if key in claims.users else ClaimUse.NONE


def pods_with_claims(engine: Engine) -> list[str]:
    return sorted(set[str]().union(*engine.machine.cluster.resource_claims.users.values()))


def pool_resource_names(engine: Engine) -> list[str]:
    return sorted(engine.machine.cluster.ledger.pool.limit)


def pool_resource_views(engine: Engine) -> list[PoolResourceView]:
    """By name."""
    cluster = engine.machine.cluster
    capacities = cluster.ledger.pool.limit
    views = {name: PoolResourceView(name, n, 0, {}, 0) for name, n in sorted(capacities.items())}
    for key, pod in cluster.pods.items() if views else ():
        for name, amount in () if pod.finished else pod.template.pooled.items():
            if pod.reservation or pod.node in cluster.nodes.by_name:
                views[name].holders[key] = amount
                views[name].used += amount
            elif pod.waiting:
                views[name].waiting += 1
    return list(views.values())


def why_rounded(engine: Engine, name: str, thousandths: int) -> str | None:
    """The warning about that fraction of a resource, unless the resource is numbered."""
    kinds = engine.machine.cluster.nodes.kinds
    if name in kinds.numbered:
        return None
    return rounding_text(name, thousandths / WHOLE, name in kinds.pooled)


def pod_devices(engine: Engine, key: str) -> PodDevices | None:
    """None if there is nothing to tell."""
    cluster = engine.machine.cluster
    pod = cluster.pods.get(key)
    if not pod or pod.finished:
        return None
    spec, numbered = pod.template.spec, cluster.nodes.kinds.numbered
    fractions = {name: n / WHOLE for name, n in fractions_in(spec).items() if name not in numbered}
    if not (pod.devices or pod.resource_claims or pod.template.pooled or fractions):
        return None
    return PodDevices(
        numbered=[each for each in NodeDevices(engine).numbered(pod.node) if key in each.pods],
        claims=[claim_view(engine, each) for each in pod.resource_claim_keys],
        unmade_claims=[each.entry for each in pod.resource_claims if not each.claim],
        pool_resources=[
            v for v in pool_resource_views(engine) if v.resource in pod.template.pooled
        ],
        rounded_up=fractions,
    )
