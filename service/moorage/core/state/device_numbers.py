"""The devices of a pod that is reported on a node, and the checks on what a pod says of them."""

from msgspec.structs import replace

from moorage.core.nodes.devices import Devices, numbers_needed, usual_numbers
from moorage.core.pods.pod import Pod
from moorage.core.state.cluster import Cluster
from moorage.wire.devices import MAX_DEVICES, WHOLE, DeviceNumbers, read_device_numbers


def with_devices(cluster: Cluster, pod: Pod) -> Pod:
    """Those of its bind, or else of its annotation, or else any that it had and the usual ones."""
    devices: DeviceNumbers = {}
    if pod.node and not pod.finished:
        kept = pod.devices or {}
        stated = read_device_numbers(pod.annotated_devices) if pod.annotated_devices else {}
        for name, amount in pod.template.devices.items():
            for source in (pod.bind_devices or {}, stated, kept):
                if _are_enough(numbers := source.get(name, []), amount):
                    break
            else:
                numbers = _usual(cluster, pod, name, amount, kept.get(name, []))
            devices[name] = numbers
    return pod if devices == (pod.devices or {}) else replace(pod, devices=devices or None)


def problem_with_devices(cluster: Cluster, pod: Pod) -> str:
    if name := pod.template.uneven:
        return (
            f"resources.requests.{name}: the pod asks for more than one device, but for no whole "
            "number of them; ask for a whole number, or for a share below 1 such as 500m"
        )
    stated = read_device_numbers(pod.annotated_devices) if pod.annotated_devices else {}
    for name, amount in pod.template.devices.items() if pod.node else ():
        if name in stated and not _are_enough(stated[name], amount):
            return (
                f"metadata.annotations.moorage/devices: {stated[name]} does not match the request "
                f"for {cluster.nodes.kinds.text(name, amount)} {name}; name each device once"
            )
    return ""


def _are_enough(numbers: list[int], amount: int) -> bool:
    return len(numbers) == len(set(numbers)) == numbers_needed(amount)


def _usual(cluster: Cluster, pod: Pod, name: str, amount: int, kept: list[int]) -> list[int]:
    """A pod whose request has changed keeps the first of its devices, and takes any more."""
    count = numbers_needed(amount)
    if len(kept) >= count:
        return kept[:count]
    node, in_use = cluster.nodes.by_name.get(pod.node), Devices()
    if node:
        in_use = node.devices.get(name, in_use)
    for other in map(cluster.pods.__getitem__, cluster.on_unknown_node.get(pod.node, ())):
        if other.devices and name in other.devices:
            in_use.add(other.key, other.template.devices[name], other.devices[name], 1)
    offered = node.device_count(name) if node else MAX_DEVICES
    more = usual_numbers(in_use.loads, offered, amount - WHOLE * len(kept))
    return [*kept, *more][:count]
