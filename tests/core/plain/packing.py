"""The Fragmentation score of a node and of a choice of devices, in some world."""

from . import fragmentation
from .devices import free_on
from .resources import used


def scores(pod, nodes, world, args):
    return [score(pod, node, world) for node in nodes]


def score(pod, node, world):
    pods, free = world.pods_on(node), {}
    spare = {each: node.allocatable.get(each, 0) - used(each, pods) for each in fragmentation.HOST}
    for name in world.mixes:
        unnumbered = [each.requests.get(name) for each in pods if not world.numbers_of(each)]
        amounts = filter(None, unnumbered)
        free[name] = fragmentation.beside_unnumbered(free_on(name, node, world), amounts)
    return fragmentation.node_score(world.mixes, pod.requests, node, world.nodes, spare, free)


def best_first(choices, pod, node, world):
    free = {name: free_on(name, node, world) for name in world.mixes}

    def merit(way):
        return fragmentation.choice_score(world.mixes, pod.requests, node, world.nodes, free, way)

    return sorted(choices, key=merit, reverse=True)
