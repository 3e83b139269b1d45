"""What the arrival, change or deletion of a node does."""

from collections.abc import Iterable

from moorage.core.nodes.info import allocatable_of
from moorage.core.state.cluster import Cluster
from moorage.core.state.pod_events import PodEvents
from moorage.core.state.storage_events import StorageEvents
from moorage.wire import objects as wire
from moorage.wire.devices import MAX_DEVICES, WHOLE
from moorage.wire.errors import InvalidEvent
from moorage.wire.fields import quoted
from moorage.wire.quantity import thousandths

MAX_RESOURCES = 1024


class NodeEvents:
    """Keeps the table of nodes in step with their objects."""

    def __init__(self, cluster: Cluster, pod_events: PodEvents, storage: StorageEvents) -> None:
        self._cluster, self._pod_events, self._storage = cluster, pod_events, storage

    def check_resources(self, node: wire.Node) -> None:
        """Kinds of resource are limited, because each takes columns over all the nodes."""
        nodes, problem = self._cluster.nodes, ""
        stated = node.status.allocatable or node.status.capacity
        if len(nodes.resources.keys() | allocatable_of(node, nodes.kinds)) > MAX_RESOURCES:
            problem = (
                f"status.allocatable: the nodes would offer more than {MAX_RESOURCES} kinds of "
                "resource; use one name for one kind on every node"
            )
        for name in sorted(nodes.kinds.numbered.intersection(stated)):
            if (amount := thousandths(stated[name])) % WHOLE or amount > MAX_DEVICES * WHOLE:
                problem = (
                    f"status.allocatable.{name}: {quoted(stated[name])} is no number of devices; "
                    f"write a whole number up to {MAX_DEVICES}, or take it out of devices.numbered"
                )
        if problem:
            named = {"object": {"kind": node.kind, "metadata": {"name": node.key}}}
            raise InvalidEvent(problem, node.kind, node.key, named)

    def note_absent(self, names: Iterable[str] | None = None) -> None:
        """Of these, or else of all that claims are promised to, the unknown ones are gone."""
        cluster = self._cluster
        for name in sorted(cluster.storage.promised_to if names is None else names):
            if name not in cluster.nodes.by_name and not self._pod_events.early_rules:
                self._storage.node_came_or_went(name, is_gone=True)

    def change(self, name: str, written: wire.Node | None) -> None:
        cluster, nodes = self._cluster, self._cluster.nodes
        node, attachments = nodes.by_name.get(name), self._storage.attachments
        if written and node:
            if nodes.update(node, written):
                cluster.changes.node_changed(node)
        elif written:
            with (
                cluster.reindexing(cluster.on_unknown_node.get(name, ())),
                attachments.recounting(attachments.on_node.get(name, ())),
            ):
                node = nodes.add(written)
            cluster.changes.node_changed(node)
            self._storage.node_came_or_went(name, is_gone=False)
        elif node:
            with (
                cluster.reindexing([*node.pods, *node.reserved]),
                attachments.recounting(attachments.on_node.get(name, ())),
            ):
                nodes.remove(node)
            cluster.changes.node_deleted(node)
            self.note_absent([name])
