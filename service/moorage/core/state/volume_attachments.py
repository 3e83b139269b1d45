"""VolumeAttachments, which count against a node's limit after their pods have gone."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from moorage.core.state.changes import OBJECTS
from moorage.core.state.cluster import Cluster
from moorage.core.state.key_index import index_key
from moorage.core.state.occupancy import attached
from moorage.core.state.storage import Attachment
from moorage.wire.objects import VolumeAttachment
from moorage.wire.volumes import AttachmentSpec


class VolumeAttachments:
    """Each counts in `Occupancy` for as long as its node and its CSI volume are known."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._specs: dict[str, AttachmentSpec] = {}
        self.on_node: dict[str, set[str]] = {}
        self.of_volume: dict[str, set[str]] = {}

    def set(self, key: str, new: VolumeAttachment | None) -> None:
        with self.recounting([key]):
            if old := self._specs.pop(key, None):
                self._index(key, old, False)
            if new:
                self._specs[key] = new.spec
                self._index(key, new.spec, True)

    @contextmanager
    def recounting(self, keys: Iterable[str]) -> Iterator[None]:
        """Leave these out of the counts while they, their node or their volume change."""
        keys = list(keys)
        for key in keys:
            self._count(key, -1)
        yield
        for key in keys:
            self._count(key, 1)

    def _index(self, key: str, spec: AttachmentSpec, present: bool) -> None:
        index_key(self.on_node, spec.node_name, key, present)
        index_key(self.of_volume, spec.source.persistent_volume_name, key, present)

    def _count(self, key: str, sign: int) -> None:
        cluster, spec = self._cluster, self._specs.get(key)
        if spec is None or not spec.attacher:
            return
        node = cluster.nodes.by_name.get(spec.node_name)
        volume = cluster.storage.volumes.get(spec.source.persistent_volume_name)
        if node and volume and volume.spec.csi:
            attachment = Attachment(spec.attacher, volume.spec.csi.volume_handle or volume.key)
            cluster.occupancy.attach(attachment, node, sign)
            cluster.nodes.journal.append(node.row)
            cluster.changes.room_freed(node)
            cluster.changes.notify(node)
            cluster.changes.notify(OBJECTS)
            cluster.changes.notify(attached(attachment))
