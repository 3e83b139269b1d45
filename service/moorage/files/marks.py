"""Warnings about labels and annotations, where a wrong key or place is valid and does nothing."""

import re
from collections.abc import Iterator
from typing import Any

from moorage.files.documents import Document, object_of
from moorage.files.spelling import closest
from moorage.simulation.manifests import INHERITED_LABELS
from moorage.wire.events import only
from moorage.wire.foreign.pods import KUEUE_GANG, LABELS
from moorage.wire.objects import ANNOTATION_KEYS, GANG_LABEL, Metadata
from moorage.wire.sharing import QUEUE_LABEL

_PREFIX = "moorage/"
_OF_KUEUES_GANG = [key for key in ANNOTATION_KEYS if key.startswith("kueue.")]
# The part of a pod's metadata in which each key is read.
_HOMES = dict.fromkeys((QUEUE_LABEL, GANG_LABEL, *LABELS), "labels")
_HOMES |= dict.fromkeys(ANNOTATION_KEYS, "annotations")
del _HOMES["gpu-memory"]  # it is a common label too
_NEEDS_POD_GROUP = "give the pods a PodGroup"
_WITHOUT_COUNTERPART = {
    "kai.scheduler/batch-min-member": _NEEDS_POD_GROUP,
    "kai.scheduler/topology-required-placement": _NEEDS_POD_GROUP,
    "kai.scheduler/topology-preferred-placement": _NEEDS_POD_GROUP,
    "scheduling.volcano.sh/group-min-member": _NEEDS_POD_GROUP,
    "kueue.x-k8s.io/podset-slice-required-topology": "give each slice a PodGroup",
    "kueue.x-k8s.io/priority-class": "give the pods a priorityClassName",
}
_OF_A_SCHEDULER = re.compile(r"moorage/|kueue\.|kai\.|scheduling\.|pod-group-name")


def may_have_idle_marks(document: Document, meta: Metadata) -> bool:
    """A quick test that clears most pods, so that their JSON need not be decoded again."""
    if document.kind != "Pod" or not isinstance(document.content, bytes):
        return True
    keys = document.content.decode(errors="replace") if meta.annotations else " ".join(meta.labels)
    return _OF_A_SCHEDULER.search(keys) is not None


def idle_marks(document: Document) -> Iterator[str]:
    """`path: problem; remedy` for a pod or a workload manifest."""
    subject = object_of(document.data())
    if document.kind == "Pod":
        yield from _on_pod(subject, "metadata")
        return
    template = subject["spec"]["template"]
    for part, key in _marks(subject):
        is_inherited = part == "labels" and key in INHERITED_LABELS
        if key in _WITHOUT_COUNTERPART:
            yield f"metadata.{part}.{key}: is ignored; {_WITHOUT_COUNTERPART[key]}"
        elif key in _HOMES and not is_inherited and (_HOMES[key], key) not in _marks(template):
            remedy = f"move it to spec.template.metadata.{_HOMES[key]}"
            yield f"metadata.{part}.{key}: does not reach the pods; {remedy}"
    yield from _on_pod(template, "spec.template.metadata")


def _on_pod(pod: dict[str, Any], path: str) -> Iterator[str]:
    marks = _marks(pod)
    for part, key in marks:
        place = f"{path}.{part}.{key[:100]}"
        if _HOMES.get(key, part) != part:
            form = "a label" if part == "labels" else "an annotation"
            yield f"{place}: is ignored as {form}; move it to {path}.{_HOMES[key]}"
        elif key in _OF_KUEUES_GANG and ("labels", KUEUE_GANG) not in marks:
            yield f"{place}: is ignored without the label {KUEUE_GANG}; add it"
        elif key in _WITHOUT_COUNTERPART:
            yield f"{place}: is ignored; {_WITHOUT_COUNTERPART[key]}"
        elif key not in _HOMES and key.startswith(_PREFIX):
            names = [each.removeprefix(_PREFIX) for each in _HOMES if each.startswith(_PREFIX)]
            if meant := closest(key.removeprefix(_PREFIX), names):
                yield f"{place}: is not read; did you mean {_PREFIX}{meant}?"


def _marks(subject: dict[str, Any]) -> list[tuple[str, str]]:
    """The part and the key of each label and annotation."""
    parts = only(subject.get("metadata"), "labels", "annotations")
    return [(part, key) for part, keys in parts.items() if isinstance(keys, dict) for key in keys]
