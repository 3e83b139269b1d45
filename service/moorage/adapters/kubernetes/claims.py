"""Settles the claims of a bind. The volume controller, or a provisioner, does the rest."""

import asyncio
import time
from collections.abc import Callable

from moorage.adapters.kubernetes.api import Api, path_of
from moorage.client import Bind
from moorage.client.orchestrator import Refused
from moorage.client.shapes import Json

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
_PATIENCE_S = 600  # kube-scheduler's default
_FIRST_POLL_S, _LONGEST_POLL_S = 0.1, 2.0


async def settle_claims(api: Api, decision: Bind, still_waits: Callable[[], bool]) -> None:
    """Return once every claim is bound: a pod bound sooner is stuck if provisioning fails."""
    namespace = decision.pod.partition("/")[0]
    volumes = {f"{namespace}/{name}": each for name, each in (decision.volumes or {}).items()}
    for key, volume in volumes.items():
        claim = await _read(api, "persistentvolumeclaims", key)
        if volume:
            await _reserve(api, volume, claim)
        else:
            await _select_node(api, key, claim, decision.node)
    deadline, pause_s = time.monotonic() + _PATIENCE_S, _FIRST_POLL_S
    for key, volume in volumes.items():
        while not await _is_bound(api, key, volume, decision.node):
            if not still_waits():
                raise Refused("the pod stopped waiting while its claims were being bound")
            if time.monotonic() > deadline:
                raise Refused(f"claim {key} was not bound within {_PATIENCE_S} s")
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_POLL_S)


async def _reserve(api: Api, name: str, claim: Json) -> None:
    volume = await _read(api, "persistentvolumes", name)
    reference = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
    if holder := volume["spec"].get("claimRef"):
        if any(holder.get(key, value) != value for key, value in reference.items()):
            raise Refused(f"volume {name} belongs to another claim")
        return
    patch = _annotation(volume, _BOUND_BY_CONTROLLER, "yes")
    patch["spec"] = {"claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim"} | reference}
    await api.call("PATCH", path_of("persistentvolumes", name), patch)


async def _select_node(api: Api, key: str, claim: Json, node: str) -> None:
    if _SELECTED_NODE not in _annotations(claim):
        patch = _annotation(claim, _SELECTED_NODE, node)
        await api.call("PATCH", path_of("persistentvolumeclaims", key), patch)


async def _is_bound(api: Api, key: str, volume: str, node: str) -> bool:
    claim = await _read(api, "persistentvolumeclaims", key)
    bound_to = claim["spec"].get("volumeName")
    if volume and bound_to and bound_to != volume:
        raise Refused(f"claim {key} was bound to {bound_to} instead of {volume}")
    # A provisioner that cannot serve the node asks for another by removing the annotation.
    if not volume and _annotations(claim).get(_SELECTED_NODE) != node:
        raise Refused(f"claim {key} cannot be provisioned on {node}")
    return bool(bound_to) and _BIND_COMPLETED in _annotations(claim)


async def _read(api: Api, resource: str, key: str) -> Json:
    return await api.call("GET", path_of(resource, key))


def _annotations(subject: Json) -> Json:
    return subject["metadata"].get("annotations") or {}


def _annotation(subject: Json, key: str, value: str) -> Json:
    """A patch that applies only to the version that was read."""
    version = subject["metadata"]["resourceVersion"]
    return {"metadata": {"resourceVersion": version, "annotations": {key: value}}}
