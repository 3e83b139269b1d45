"""The tables of `get pods` and `get nodes`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from moorage.cli.printing import Table
from moorage.replay.device_wording import given_text, use_text
from moorage.replay.wording import amounts, clock, taint_text
from moorage.wire.quantity import format_amount

if TYPE_CHECKING:
    from moorage.core.views import NodeView, PodView


def print_pods(pods: list[PodView]) -> None:
    has_queues = any(pod.queue for pod in pods)
    queue = ["QUEUE"] if has_queues else []
    devices = ["DEVICES"] if any(pod.devices or pod.claims for pod in pods) else []
    headings = ["POD", "STATE", "NODE", *queue, "PRIORITY", "QUEUED", "REQUESTS", *devices]
    Table(*headings, "REASON").print(
        (
            pod.pod,
            pod.state,
            pod.node or "-",
            *([pod.queue or "-"] if has_queues else []),
            pod.priority,
            clock(pod.queued),
            amounts(pod.requests) or "-",
            *([_devices_text(pod) or "-"] if devices else []),
            pod.reason,
        )
        for pod in pods
    )


def _devices_text(pod: PodView) -> str:
    claims = {name: [one.device for one in each] for name, each in (pod.claims or {}).items()}
    return given_text(pod.devices or {}, claims)


def print_nodes(nodes: list[NodeView]) -> None:
    devices = ["DEVICES"] if any(node.devices for node in nodes) else []
    Table("NODE", "PODS", "CPU", "MEMORY", "OTHER", "TAINTS", *devices).print(
        _node_row(node) + ([use_text(node.devices or ()) or "-"] if devices else [])
        for node in nodes
    )


def use_of(node: NodeView) -> dict[str, str]:
    return {
        name: f"{format_amount(name, node.requested[name])}/{format_amount(name, offered)}"
        for name, offered in node.allocatable.items()
        if offered
    }


def _node_row(node: NodeView) -> list[object]:
    use = use_of(node)
    usual = [use.pop("pods", node.requested["pods"]), use.pop("cpu", "-"), use.pop("memory", "-")]
    taints = ["cordoned"] if node.cordoned else []
    taints += ["suspect"] if node.suspect else []
    taints += map(taint_text, node.taints)
    other = ", ".join(f"{name} {text}" for name, text in use.items())
    return [node.node, *usual, other or "-", ", ".join(taints) or "-"]
