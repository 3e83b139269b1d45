"""The labels and annotations by which other schedulers give a pod its queue and its gang.

They stay as they are, and Moorage's own annotations, which are all that the core reads, are added.
"""

from moorage.wire.fields import field_error
from moorage.wire.foreign.kai_shares import translate_gpu_share
from moorage.wire.objects import GANG_LABEL, Annotations, Metadata, Pod, check_gang_size

KAI_QUEUE = "kai.scheduler/queue"
KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
KUEUE_GANG = "kueue.x-k8s.io/pod-group-name"
LABELS = frozenset((KAI_QUEUE, KUEUE_QUEUE, KUEUE_GANG))


def translate_pod(pod: Pod) -> None:
    """Raises ValueError as `translate_marks` does."""
    meta, is_placed = pod.metadata, bool(pod.spec.node_name)
    translate_marks(meta, is_placed)
    notes = meta.annotations
    if notes and (notes.kai_gang or KAI_QUEUE in meta.labels):
        try:
            translate_gpu_share(pod, notes)
        except ValueError:
            if not is_placed:
                raise


def translate_marks(meta: Metadata, is_placed: bool) -> None:
    """Raises ValueError if a pod would be misread, unless it runs and so cannot be misplaced."""
    labels, notes = meta.labels, meta.annotations
    is_annotated = notes and (notes.kai_gang or notes.volcano_queue or notes.volcano_gang)
    if not is_annotated and LABELS.isdisjoint(labels):
        return
    meta.annotations = notes = notes or Annotations()
    notes.foreign_queue = notes.foreign_queue or labels.get(KAI_QUEUE) or notes.volcano_queue
    notes.local_queue = notes.local_queue or labels.get(KUEUE_QUEUE, "")
    try:
        if not (notes.pod_group or labels.get(GANG_LABEL)):
            _name_gang(notes, labels.get(KUEUE_GANG, ""))
    except ValueError:
        if not is_placed:
            raise


def _name_gang(notes: Annotations, kueue_gang: str) -> None:
    if not kueue_gang:
        notes.pod_group = notes.kai_gang or notes.volcano_gang
        return
    path = "metadata.annotations.kueue.x-k8s.io/pod-group-total-count"
    if not notes.kueue_size:
        raise field_error(path, f"is missing; say how many pods have this {KUEUE_GANG}")
    check_gang_size(path, notes.kueue_size)
    notes.pod_group = kueue_gang
    notes.pod_group_size = notes.pod_group_size or notes.kueue_size
    notes.required_topology = notes.required_topology or notes.kueue_required
    notes.preferred_topology = notes.preferred_topology or notes.kueue_preferred
