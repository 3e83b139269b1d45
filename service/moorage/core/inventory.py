"""All the objects of a pool at one moment, to be compared with those of another."""

from collections.abc import Mapping

import msgspec

from moorage.core.engine import Engine
from moorage.core.model.clock import SECOND_US
from moorage.core.pods.pod import Pod
from moorage.core.pods.rules import Rules
from moorage.core.views import view_of
from moorage.wire import objects as wire
from moorage.wire.changes import leaves


class Inventory:
    """It is quick to take, and can be read as the engine goes on."""

    def __init__(self, engine: Engine) -> None:
        cluster = engine.machine.cluster
        cluster.ledger.follow()
        self.config = engine.config
        self.pods = dict(cluster.pods)
        self.objects = {kind: dict(stored) for kind, stored in cluster.objects.items()}
        self._rules: dict[Rules, dict[str, object]] = {}
        self._suspects = cluster.suspects.names.copy()
        entries = cluster.ledger.books.entries
        self._queues = {key: each.leaf.name for key, each in entries.items() if each.leaf}

    def of_kind(self, kind: str) -> Mapping[str, Pod | wire.AnyObject]:
        return self.pods if kind == "Pod" else self.objects[kind]

    def nodes_of(self, kind: str, key: str) -> set[str]:
        """Those that the object belongs to, or that a pod has reserved or holds."""
        if isinstance(subject := self.of_kind(kind).get(key), Pod):
            return {subject.node, *(e.node for e in (subject.reservation, subject.hold) if e)}
        return {node_named_by(subject)}

    def is_as_in(self, other: "Inventory", kind: str, key: str) -> bool:
        """A shortcut: False does not mean that any field differs."""
        is_same = self.of_kind(kind).get(key) is other.of_kind(kind).get(key)
        return is_same and self._derived(kind, key) == other._derived(kind, key)

    def fields(self, kind: str, key: str) -> dict[str, object]:
        """Under dotted names. A pod has those of `get pods`, and the rules in its spec."""
        if kind != "Pod":
            found = fields_of(self.objects[kind][key])
            return found | {"suspect": key in self._suspects} if kind == "Node" else found
        pod = self.pods[key]
        view = view_of(pod, self._queues.get(key, ""))
        if (rules := pod.template.rules) not in self._rules:
            self._rules[rules] = dict(leaves("spec", msgspec.to_builtins(rules.spec)))
        return {
            "uid": view.uid or None,
            "state": view.state,
            "node": view.node or None,
            "reservedNode": view.reserved_node or None,
            "heldNode": view.held_node or None,
            "queue": view.queue or None,
            "gang": view.gang or None,
            "priority": view.priority,
            "policy": view.policy,
            "deleting": pod.terminating,
            "runTimeSeconds": pod.run_time_us and pod.run_time_us // SECOND_US,
            "requiredNode": pod.required_node or None,
            "claims": [each.name for each in pod.volume_claims] + pod.resource_claim_keys,
            **{f"labels.{name}": each for name, each in view.labels.items()},
            **{f"requests.{name}": each for name, each in view.requests.items()},
            **{f"devices.{name}": each for name, each in (view.devices or {}).items()},
            **self._rules[rules],
        }

    def _derived(self, kind: str, key: str) -> object:
        return self._queues.get(key) if kind == "Pod" else kind == "Node" and key in self._suspects


def fields_of(subject: wire.AnyObject) -> dict[str, object]:
    """Without those that have their defaults."""
    return dict(leaves("", msgspec.to_builtins(subject)))


def node_named_by(subject: wire.AnyObject | None) -> str:
    """The node that the object is, or belongs to; or ""."""
    if isinstance(subject, wire.Node | wire.CSINode):
        return subject.key
    if isinstance(subject, wire.Pod | wire.ResourceSlice | wire.VolumeAttachment) and subject.spec:
        return subject.spec.node_name
    return ""


def node_object(engine: Engine, name: str) -> wire.Node | None:
    node = engine.machine.cluster.nodes.by_name.get(name)
    return node.object if node else None


def stored_object(engine: Engine, kind: str, key: str) -> wire.AnyObject | None:
    """Of any kind but Pod."""
    return engine.machine.cluster.objects[kind].get(key)


def is_suspect(engine: Engine, name: str) -> bool:
    return name in engine.machine.cluster.suspects.names


def pods_on(engine: Engine, name: str) -> list[str]:
    """The keys of the unfinished pods that are bound to the node, whether or not it is known."""
    cluster = engine.machine.cluster
    if node := cluster.nodes.by_name.get(name):
        return list(node.pods)
    return [key for key in cluster.on_unknown_node.get(name, ()) if cluster.pods[key].node == name]
