"""Full pools of GPUs or licences, and events that should cost no more in a larger one.

Each case is given a count of nodes, and as many pods wait. It returns the events that prepare the
pool, and those to be watched, one to a cycle. Tests count their work, and benchmarks time it.
"""

from tests.builders import GROUP_LABEL, deleted, group, queue, thing

GPU, LICENCE = "nvidia.com/gpu", "example.com/licence"
CONFIG = {"devices": {"numbered": [GPU]}}
WATCHED = 4
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def machines(count):
    status = {"allocatable": {"cpu": "64", GPU: "4"}}
    return [thing("Node", f"n{n}", status=status) for n in range(count)]


def asking(name, requests, labels=None, **spec):
    requests = {"cpu": "1"} | requests
    return thing("Pod", name, labels, spec={"resources": {"requests": requests}} | spec)


def on_every_device(count, request):
    places = [(n, part) for n in range(count) for part in range(4)]
    return [asking(f"b{n}-{part}", {GPU: request}, nodeName=f"n{n}") for n, part in places]


def of_distinct_sizes(count, requests, labels=lambda n: None):
    return [asking(f"w{n}", {"cpu": f"{1000 + n}m"} | requests, labels(n)) for n in range(count)]


def ends(prefix="b"):
    return [deleted(asking(f"{prefix}{n}-0", {})) for n in range(WATCHED)]


def without_devices():
    return [asking(f"c{n}-0", {}, nodeName=f"n{n}") for n in range(WATCHED)]


def licensed(count, labels=lambda n: None):
    holders = [asking(f"b{n}-0", {LICENCE: "1"}, labels(n), nodeName=f"n{n}") for n in range(count)]
    waiting = of_distinct_sizes(count, {LICENCE: "1"}, labels)
    licences = thing("PoolResource", LICENCE, spec={"capacity": count})
    return [licences, *machines(count), *holders, *without_devices(), *waiting]


def in_queues(count):
    queues = [queue(f"q{n}", minRuntime="7d") for n in range(count // 4)]
    return [*queues, *licensed(count, lambda n: {"moorage/queue": f"q{n % len(queues)}"})]


def preemptors(request):
    return [asking(f"p{n}", {GPU: request}, priority=9) for n in range(WATCHED)]


@case
def share_ends(count):
    """A share ends, while others wait for which every node has room in all, but on no device"""
    waiting = of_distinct_sizes(count, {GPU: "600m"})
    return [*machines(count), *on_every_device(count, "600m"), *waiting], ends()


@case
def pod_ends_beside_shares(count):
    """The same, but the pod that ends had no device"""
    return [*share_ends(count)[0], *without_devices()], ends("c")


@case
def whole_device_preempts(count):
    """A pod evicts another for a whole device"""
    return [*machines(count), *on_every_device(count, "1")], preemptors("1")


@case
def share_preempts(count):
    """A share evicts another, though every node has room for it in all"""
    return [*machines(count), *on_every_device(count, "600m")], preemptors("600m")


@case
def no_eviction_clears_a_device(count):
    """A pod could evict enough on every node, but a more important share is on each device"""
    kept = on_every_device(count, "100m")
    for each in kept:
        each["metadata"]["name"] += "-kept"
        each["spec"]["priority"] = 99
    pairs = zip(on_every_device(count, "900m"), kept, strict=True)
    return [*machines(count), *[each for pair in pairs for each in pair]], preemptors("1")


@case
def two_devices_are_cleared_of_shares(count):
    """A pod evicts the shares of two devices, where the sums ask for only one victim"""
    return [*machines(count), *on_every_device(count, "600m")], preemptors("2")


@case
def pod_ends_beside_gang_of_shares(count):
    """A pod without a device ends, while a gang waits that has room in all, but on no devices"""
    members = [asking(f"m{n}", {GPU: "600m"}, {GROUP_LABEL: "job"}) for n in range(count)]
    running = [*on_every_device(count, "600m"), *without_devices()]
    return [*machines(count), *running, group(count), *members], ends("c")


@case
def licence_is_given_back(count):
    """A licence is given back, while pods of distinct sizes wait for one"""
    return licensed(count), ends()


@case
def pod_ends_beside_licences(count):
    """The same, but the pod that ends had none"""
    return licensed(count), ends("c")


@case
def licence_is_given_back_in_queues(count):
    """A licence is given back, and there is a queue for every four pods that wait"""
    return in_queues(count), ends()


@case
def pod_ends_beside_licences_in_queues(count):
    """The same, but the pod that ends had none"""
    return in_queues(count), ends("c")


@case
def licence_preempts(count):
    """A pod evicts the holder of a licence"""
    return licensed(count), [asking(f"p{n}", {LICENCE: "1"}, priority=9) for n in range(WATCHED)]
