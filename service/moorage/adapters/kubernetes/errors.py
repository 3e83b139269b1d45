"""What an API server's failures mean: a refusal, or only a request to come again later."""

import re
from typing import Any

import msgspec

from moorage.client.orchestrator import Disconnected, Refused

_NOT_IN_ROLE = re.compile(r'cannot \w+ resource "')


class ApiError(Refused):
    """The API server answered with a failure."""

    def __init__(self, status: int, message: str) -> None:
        is_role = status == 403 and _NOT_IN_ROLE.search(message)
        remedy = "; apply deploy/kubernetes-rbac.yaml of this release" if is_role else ""
        super().__init__(f"{message} (HTTP {status}){remedy}")
        self.status = status


class Busy(ApiError):
    """It says nothing about the request. `pause_s` is None if the server named no time."""

    def __init__(self, status: int, message: str, pause_s: int | None) -> None:
        super().__init__(status, message)
        self.pause_s = pause_s


class _Cause(msgspec.Struct):
    reason: str = ""


class _Details(msgspec.Struct, rename="camel"):
    causes: list[_Cause] = []
    retry_after_seconds: int | None = None


class Status(msgspec.Struct):
    code: int = 0
    message: str = ""
    details: _Details = msgspec.field(default_factory=_Details)


def error_in_answer(code: int, retry_after: str, body: bytes) -> ApiError:
    """Throttling, and a proxy on the way, answer in plain text."""
    try:
        status = msgspec.json.decode(body, type=Status)
    except ValueError:
        status = Status()
    status.code = code
    status.message = (status.message or body[:1024].decode(errors="replace")).strip()
    if retry_after.isdecimal():
        status.details.retry_after_seconds = int(retry_after)
    return _error_of(status)


def error_in_watch(subject: Any) -> ApiError:
    return _error_of(msgspec.convert(subject, Status))


def cannot(verb: str, kind: str, error: ApiError) -> Disconnected:
    if error.status == 410:
        return Disconnected(f"the {verb} of {kind} objects expired")
    return Disconnected(f"cannot {verb} {kind} objects: {error}")


def _error_of(status: Status) -> ApiError:
    pause_s = status.details.retry_after_seconds
    # A budget refuses an eviction with a 429 too, and so do webhooks that guard a pod.
    is_verdict = status.message.startswith("admission webhook") or any(
        cause.reason == "DisruptionBudget" for cause in status.details.causes
    )
    if not is_verdict and (status.code == 429 or (status.code >= 500 and pause_s is not None)):
        return Busy(status.code, status.message, pause_s)
    return ApiError(status.code, status.message)
