"""The annotations by which a pod of KAI's asks for part of a GPU."""

import re

from msgspec.structs import replace

from moorage.wire.devices import WHOLE
from moorage.wire.fields import MAX_AMOUNTS, field_error, quoted
from moorage.wire.foreign.kai import GPU
from moorage.wire.objects import Annotations, Pod
from moorage.wire.pods import PodSpec, Resources
from moorage.wire.quantity import thousandths
from moorage.wire.totals import amounts_in

_PATH = "metadata.annotations.gpu-"
_FRACTION = re.compile(r"0?\.[0-9]{1,30}|1(\.0{1,30})?")


def translate_gpu_share(pod: Pod, notes: Annotations) -> None:
    """`gpu-fraction` becomes a request. Raises ValueError for what no request can say."""
    fraction, spec, status = notes.kai_gpu_fraction, pod.spec, pod.status
    if not (fraction or notes.kai_gpu_memory):
        return
    if status and status.qos_class:
        # Only KAI's own binder hands out the share, and has another pod request the whole GPU.
        problem = f"under Kubernetes the pod would get no GPU; request {GPU} instead"
        raise field_error(_PATH + ("fraction" if fraction else "memory"), problem)
    if notes.kai_gpu_memory:
        raise field_error(f"{_PATH}memory", "a GPU's memory is not known; write gpu-fraction")
    if notes.kai_gpu_count not in ("", "1"):
        problem = f"a share is of one GPU; request whole ones, as {GPU}"
        raise field_error(f"{_PATH}fraction-num-devices", problem)
    if not (_FRACTION.fullmatch(fraction) and 0 < thousandths(fraction) <= WHOLE):
        raise field_error(
            f"{_PATH}fraction", f'{quoted(fraction)} is no share; write one like "0.5"'
        )
    if any(thousandths(each.get(GPU, 0)) for each in amounts_in(spec)):
        raise field_error(f"{_PATH}fraction", f"the pod requests {GPU} too; keep one of the two")
    may_be_report = not (spec.containers or spec.resources) and (spec.node_name or status)
    if not may_be_report:
        pod.spec = _requesting(spec, fraction)
        notes.kai_gpu_fraction = ""  # an event may be read again, as `send` and then `serve` do


def _requesting(spec: PodSpec, fraction: str) -> PodSpec:
    """A copy, since replicas share their spec."""
    if not spec.containers:
        return replace(spec, resources=_with_share(spec.resources, fraction))
    first, *others = spec.containers
    first = replace(first, resources=_with_share(first.resources, fraction))
    return replace(spec, containers=(first, *others))


def _with_share(resources: Resources | None, fraction: str) -> Resources:
    resources = resources or Resources()
    if len(resources.requests) >= MAX_AMOUNTS:  # the log could not be read back
        raise field_error(f"{_PATH}fraction", "is one kind of resource too many; ask for fewer")
    return replace(resources, requests=resources.requests | {GPU: fraction})
