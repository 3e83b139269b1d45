"""Numbered devices: whether pods fit on a node's, and which ones a reported pod has.

Such a resource is counted in thousandths. A pod that is only imagined on a node has no numbers.
"""

import json
from collections import Counter
from functools import cache
from itertools import count, islice, product

from .reading import WHOLE, Unreadable, annotation, exact, offered_by
from .resources import unrounded_requests

MOST_DEVICES = 256


def pieces_of(amount):
    """What goes on each of the devices that a request takes."""
    return [WHOLE] * (amount // WHOLE) or [amount]


def device_requests(pod):
    return {name: pod.requests[name] for name in sorted(pod.numbered) if pod.requests.get(name)}


def device_count(name, node):
    return min(node.allocatable.get(name, 0) // WHOLE, MOST_DEVICES)


def loads_of(name, numbers):
    """By device, given each pod's numbers."""
    loads = Counter()
    for pod, devices in numbers.items():
        for number in devices.get(name, ()):
            loads[number] += min(pod.requests[name], WHOLE)
    return loads


def free_on(name, node, world):
    loads = loads_of(name, {pod: world.numbers_of(pod) for pod in world.pods_on(node)})
    return tuple(max(0, WHOLE - loads[number]) for number in range(device_count(name, node)))


@cache
def can_be_packed(pieces, free):
    return not pieces or any(
        can_be_packed(pieces[1:], tuple(sorted([*free[:at], left - pieces[0], *free[at + 1 :]])))
        for at, left in enumerate(free)
        if left >= pieces[0]
    )


def all_fit(name, node, world):
    """Whether there is any way to give numbers to the pods on the node that have none."""
    amounts = [pod.requests.get(name) for pod in world.pods_on(node) if not world.numbers_of(pod)]
    pieces = [piece for amount in amounts if amount for piece in pieces_of(amount)]
    return can_be_packed(tuple(sorted(pieces, reverse=True)), free_on(name, node, world))


def fit(pod, node, world):
    for name, amount in device_requests(pod).items():
        if not all_fit(name, node, world.adding(pod, node)):
            where = "on any one device" if amount < WHOLE else "as whole devices"
            return [f"Insufficient {name} {where}"]
    return []


def choices(pod, node, world):
    """The numbers that the pod could have beside the pods that have theirs, the best first."""
    asked, options = device_requests(pod), []
    for name, amount in asked.items():
        free = free_on(name, node, world)
        fitting = [number for number, left in enumerate(free) if left >= min(amount, WHOLE)]
        if amount < WHOLE:
            options.append([[number] for number in sorted(fitting, key=free.__getitem__)])
        else:
            options.append([fitting[: amount // WHOLE]] if len(fitting) >= amount // WHOLE else [])
    return [dict(zip(asked, numbers, strict=True)) for numbers in product(*options)]


# Pods that are reported on a node


def annotated(obj):
    """None if it has no such annotation."""
    return json.loads(annotation(obj, "moorage/devices") or "null")


def matches(numbers, amount):
    return len(numbers) == len(set(numbers)) == len(pieces_of(amount))


def is_guessed(pod):
    return not pod.bind_devices and pod.annotated_devices is None


def review(pods, node_named):
    """Bring the numbers of the pods that are on nodes in line with what they now request."""
    bound = [pod for pod in pods if pod.node and (pod.numbered or pod.devices)]
    for pod in bound:
        pod.devices = {name: each for name, each in pod.devices.items() if pod.requests.get(name)}
    for pod in sorted(bound, key=lambda pod: (is_guessed(pod), pod.bound_order)):
        neighbours = [each for each in bound if each.node == pod.node and each is not pod]
        pod.devices = devices_of(pod, neighbours, node_named(pod.node))


def devices_of(pod, neighbours, node):
    """`node` is None if it is unknown."""
    sources = pod.bind_devices, pod.annotated_devices or {}, pod.devices
    found = {}
    for name, amount in device_requests(pod).items():
        known = [each[name] for each in sources if matches(each.get(name, ()), amount)]
        loads = loads_of(name, {other: other.devices for other in neighbours})
        offered = device_count(name, node) if node else MOST_DEVICES
        found[name] = (
            known[0] if known else resized(pod.devices.get(name, []), amount, loads, offered)
        )
    return found


def resized(kept, amount, loads, offered):
    """It keeps the first of its devices, and takes any more as a bind would."""
    if len(kept) >= (wanted := len(pieces_of(amount))):
        return kept[:wanted]
    loads = loads + Counter(dict.fromkeys(kept, WHOLE))
    return kept + usual_numbers(amount - WHOLE * len(kept), loads, offered)


def usual_numbers(amount, loads, offered):
    fitting = (number for number in count() if loads[number] + min(amount, WHOLE) <= WHOLE)
    if amount >= WHOLE:
        return list(islice(fitting, amount // WHOLE))
    enough = islice(fitting, max(loads, default=0) + 2)
    return [min(enough, key=lambda number: (number >= offered, -loads[number]))]


# What is rejected


def check_node(obj, numbered):
    for name, amount in exact(offered_by(obj)).items():
        if name in numbered and (amount % WHOLE or amount > MOST_DEVICES * WHOLE):
            raise Unreadable("no number of devices")


def check_pod(pod):
    asked, stated = unrounded_requests(pod), annotated(pod.obj) or {}
    for name, amount in device_requests(pod).items():
        if asked[name] != amount:
            raise Unreadable("more than one device, but no whole number")
        if pod.written.get("nodeName") and name in stated and not matches(stated[name], amount):
            raise Unreadable("the annotation does not match the request")
