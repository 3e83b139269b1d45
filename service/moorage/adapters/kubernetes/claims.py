"""Settles the claims of a bind. The volume controller, or a provisioner, does the rest."""

import asyncio
import time

import msgspec

from moorage.adapters.kubernetes.api import Api, path_of
from moorage.adapters.kubernetes.errors import ApiError
from moorage.adapters.kubernetes.mirror import Mirror
from moorage.client import Bind
from moorage.client.orchestrator import Refused
from moorage.client.shapes import Json
from moorage.core.model.node_terms import required_terms
from moorage.wire.volumes import VolumeAffinity

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
_PATIENCE_S = 600  # kube-scheduler's default
_FIRST_POLL_S, _LONGEST_POLL_S = 0.1, 2.0
_MOST_CONFLICTS = 5


class Claims:
    """Those of one bind. A volume's name is "" where one is to be provisioned."""

    def __init__(self, api: Api, mirror: Mirror, decision: Bind) -> None:
        self._api, self._mirror, self._decision = api, mirror, decision
        self._node, namespace = decision.node, decision.pod.partition("/")[0]
        self._volumes = {f"{namespace}/{name}": v for name, v in (decision.volumes or {}).items()}

    async def settle(self) -> None:
        """Return once every claim is bound: a pod bound sooner is stuck if provisioning fails."""
        for key, volume in self._volumes.items():
            await self._ask_for(key, volume)
        deadline, pause_s = time.monotonic() + _PATIENCE_S, _FIRST_POLL_S
        # Each is looked at every time, as one may be given back while another is still pending.
        while pending := [k for k, v in self._volumes.items() if not await self._is_bound(k, v)]:
            if not self._pod_waits():
                raise Refused("the pod stopped waiting while its claims were being bound")
            if time.monotonic() > deadline:
                raise Refused(f"claim {pending[0]} was not bound within {_PATIENCE_S} s")
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_POLL_S)

    async def _ask_for(self, key: str, volume: str) -> None:
        for conflicts in range(_MOST_CONFLICTS + 1):
            claim = await self._read("persistentvolumeclaims", key)
            try:
                await (self._reserve(volume, claim) if volume else self._select_node(key, claim))
                return
            except ApiError as error:  # that another wrote the object is no fault of the node's
                if error.status != 409 or conflicts == _MOST_CONFLICTS:
                    raise

    async def _reserve(self, name: str, claim: Json) -> None:
        volume = await self._read("persistentvolumes", name)
        if volume["spec"].get("claimRef"):
            _check_holder(volume, claim)
            return
        patch = _annotation(volume, _BOUND_BY_CONTROLLER, "yes")
        reference = {"apiVersion": "v1", "kind": "PersistentVolumeClaim"} | _reference(claim)
        await self._patch("persistentvolumes", name, patch | {"spec": {"claimRef": reference}})

    async def _select_node(self, key: str, claim: Json) -> None:
        # Nothing will be provisioned on a node that has been deleted.
        is_promised = _annotations(claim).get(_SELECTED_NODE) in self._mirror.node_labels
        if not (is_promised or claim["spec"].get("volumeName")):
            patch = _annotation(claim, _SELECTED_NODE, self._node)
            await self._patch("persistentvolumeclaims", key, patch)

    async def _is_bound(self, key: str, chosen: str) -> bool:
        """Raises once it is plain that the claim will not be of use on the node."""
        if (labels := self._mirror.node_labels.get(self._node)) is None:
            raise Refused(f"the node was deleted while claim {key} was being bound")
        claim = await self._read("persistentvolumeclaims", key)
        bound_to = claim["spec"].get("volumeName")
        if chosen and bound_to and bound_to != chosen:
            raise Refused(f"claim {key} was bound to {bound_to} instead of {chosen}")
        if not (chosen or bound_to):
            # A provisioner that cannot serve the node asks for another by removing the annotation.
            if _annotations(claim).get(_SELECTED_NODE) != self._node:
                raise Refused(f"claim {key} cannot be provisioned on {self._node}")
            return False
        volume = await self._read("persistentvolumes", chosen or bound_to)
        _check_holder(volume, claim)
        _check_reach(volume, labels)
        return bool(bound_to) and _BIND_COMPLETED in _annotations(claim)

    def _pod_waits(self) -> bool:
        return self._mirror.waits(self._decision.pod, self._decision.uid)

    async def _read(self, resource: str, key: str) -> Json:
        return await self._api.call("GET", path_of(resource, key), wanted=self._pod_waits)

    async def _patch(self, resource: str, key: str, patch: Json) -> None:
        await self._api.call("PATCH", path_of(resource, key), patch, wanted=self._pod_waits)


def _check_holder(volume: Json, claim: Json) -> None:
    name, holder = volume["metadata"]["name"], volume["spec"].get("claimRef")
    if not holder:
        raise Refused(f"volume {name} is no longer reserved for its claim")
    if any(holder.get(key, value) != value for key, value in _reference(claim).items()):
        raise Refused(f"volume {name} belongs to another claim")


def _check_reach(volume: Json, node_labels: dict[str, str]) -> None:
    """A provisioner may make the volume in another zone than the one that it was asked for."""
    name = volume["metadata"]["name"]
    try:
        affinity = msgspec.convert(volume["spec"].get("nodeAffinity", {}), VolumeAffinity)
    except msgspec.ValidationError as error:
        raise Refused(f"the node affinity of volume {name} cannot be read: {error}") from None
    terms = required_terms(affinity.required)
    # kube-scheduler ignores `matchFields` here.
    if terms is not None and not any(term.labels.matches(node_labels) for term in terms):
        raise Refused(f"the node affinity of volume {name} excludes the node")


def _reference(claim: Json) -> Json:
    return {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}


def _annotations(subject: Json) -> Json:
    return subject["metadata"].get("annotations") or {}


def _annotation(subject: Json, key: str, value: str) -> Json:
    """A patch that applies only to the version that was read."""
    version = subject["metadata"]["resourceVersion"]
    return {"metadata": {"resourceVersion": version, "annotations": {key: value}}}
