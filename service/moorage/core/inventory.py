"""All the objects of a pool at one moment, to be compared with those of another."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from moorage.core.engine import Engine
from moorage.core.pods.pod import Pod
from moorage.core.pods.template import Template
from moorage.core.views import view_of
from moorage.wire import objects as wire
from moorage.wire.changes import leaves
from moorage.wire.pods import PodSpec


class Inventory:
    """It is quick to take, and can be read as the engine goes on."""

    def __init__(self, engine: Engine) -> None:
        cluster = engine.machine.cluster
        cluster.ledger.follow()
        self.config = engine.config
        self.pods = dict(cluster.pods)
        self.objects = {kind: dict(stored) for kind, stored in cluster.objects.items()}
        self._rules: dict[Template, dict[str, object]] = {}
        self._suspects = cluster.suspects.names.copy()
        entries = cluster.ledger.books.entries
        self._queues = {key: each.leaf.name for key, each in entries.items() if each.leaf}

    def of_kind(self, kind: str) -> Mapping[str, Pod | wire.AnyObject]:
        return self.pods if kind == "Pod" else self.objects[kind]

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
        if pod.template not in self._rules:
            self._rules[pod.template] = _rules_of(pod.template.written)
        return {
            "uid": view.uid,
            "state": view.state,
            "node": view.node,
            "reservedNode": view.reserved_node,
            "heldNode": view.held_node,
            "queue": view.queue,
            "priority": view.priority,
            "policy": view.policy,
            "deleting": pod.terminating,
            **{f"labels.{name}": each for name, each in view.labels.items()},
            **{f"requests.{name}": each for name, each in view.requests.items()},
            **{f"devices.{name}": each for name, each in (view.devices or {}).items()},
            **self._rules[pod.template],
        }

    def _derived(self, kind: str, key: str) -> object:
        return self._queues.get(key) if kind == "Pod" else kind == "Node" and key in self._suspects


def fields_of(subject: wire.AnyObject) -> dict[str, object]:
    return dict(leaves("", subject))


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


def _rules_of(spec: PodSpec) -> dict[str, object]:
    unsized = replace(spec, containers=(), init_containers=(), resources=None, overhead=None)
    return dict(leaves("spec", msgspec.to_builtins(unsized)))  # which leaves out the defaults
