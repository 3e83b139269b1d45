"""What `kubectl describe pod` shows of Moorage: events, conditions and the nominated node."""

import logging
import time
from datetime import UTC, datetime

from moorage.adapters.kubernetes.api import Api, path_of
from moorage.adapters.kubernetes.errors import ApiError
from moorage.adapters.kubernetes.retries import StillWanted, always
from moorage.client.shapes import Json

# What is next to be done for the pod waits behind its event, and clusters often throttle events.
_EVENT_PATIENCE_S = 3

log = logging.getLogger(__name__)


class Notices:
    """For one pod. A notice that cannot be written changes no placement, so it is only logged."""

    def __init__(self, api: Api, scheduler_name: str, pod: str, uid: str) -> None:
        self._api, self._scheduler_name, self._pod, self._uid = api, scheduler_name, pod, uid

    async def event(self, severity: str, reason: str, message: str) -> None:
        namespace, _, name = self._pod.partition("/")
        subject = {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name}
        now = _now()
        event = {
            "metadata": {"generateName": f"{name[:40].rstrip('.-')}-"},
            "involvedObject": subject | {"uid": self._uid},
            "type": severity,
            "reason": reason,
            "message": message,
            "source": {"component": self._scheduler_name},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        path = path_of("events", f"{namespace}/").rstrip("/")
        deadline = time.monotonic() + _EVENT_PATIENCE_S
        await self._write("POST", path, event, lambda: time.monotonic() < deadline)

    async def waits(self, reason: str, message: str, nomination: Json, holds: StillWanted) -> None:
        """Autoscalers act on the condition, so it is tried for as long as the reason `holds`."""
        condition = _condition("PodScheduled", "False", reason, message)
        await self._status({"conditions": [condition]} | nomination, holds)
        if holds():
            await self.event("Warning", "FailedScheduling", message)

    async def disrupted(self, message: str) -> None:
        """What a Job's `podFailurePolicy` reads to tell a preemption from a crash."""
        condition = _condition("DisruptionTarget", "True", "PreemptionByScheduler", message)
        await self._status({"conditions": [condition]}, always)

    async def _status(self, status: Json, wanted: StillWanted) -> None:
        # A uid cannot be changed, so naming it keeps the patch off a successor of the same name.
        patch = {"metadata": {"uid": self._uid}, "status": status}
        await self._write("PATCH", f"{path_of('pods', self._pod)}/status", patch, wanted)

    async def _write(self, method: str, path: str, body: Json, wanted: StillWanted) -> None:
        try:
            await self._api.call(method, path, body, wanted=wanted)
        except ApiError as error:
            if error.status != 404:
                log.warning("cannot write a notice about %s: %s", self._pod, error)


def _condition(kind: str, status: str, reason: str, message: str) -> Json:
    return {
        "type": kind,
        "status": status,
        "reason": reason,
        "message": message,
        "lastTransitionTime": _now(),
    }


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
