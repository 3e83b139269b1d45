"""The scenarios of each topic: directed edge cases, then seeded random stories."""

from __future__ import annotations

import random
from collections.abc import Iterator
from functools import partial

from . import (
    admission_cases,
    argument_cases,
    capacity_cases,
    device_cases,
    node_cases,
    pod_cases,
    policy_cases,
    resize_cases,
    selector_cases,
    storage_cases,
    volume_cases,
)
from .capacity_features import Capacity
from .device_features import Devices
from .node_features import Images, NodeSelection, Ports, Resources, Taints
from .objects import Obj
from .pod_features import Namespaces, Owners, PodAffinity, Priorities, Spread
from .profiles import random_config
from .resize_features import Resizing
from .script import Scenario, Stage
from .story import Feature, Story
from .volume_features import Volumes

__all__ = ["TOPICS", "Scenario", "scenarios"]

Features = dict[type[Feature], float]

# topic: {feature: share of the pods that it dresses, and weight of its changes}
# Features dress a pod in this order. Resources replaces the containers, so it must come first.
TOPICS: dict[str, Features] = {
    "resources": {Resources: 0.95},
    "node-selection": {NodeSelection: 1},
    "taints": {Taints: 1},
    "ports": {Ports: 0.9},
    "images": {Images: 1},
    "pod-affinity": {Namespaces: 1, PodAffinity: 1},
    "spread": {Namespaces: 0.05, NodeSelection: 0.25, Taints: 0.25, Owners: 0.7, Spread: 0.65},
    "volumes": {Namespaces: 0.05, Volumes: 0.95},
    "strategies": {
        Resources: 0.7,
        NodeSelection: 0.2,
        Taints: 0.3,
        Images: 0.3,
        PodAffinity: 0.25,
        Spread: 0.2,
    },
    "preemption": {Namespaces: 0.05, Ports: 0.25, PodAffinity: 0.35, Spread: 0.2, Priorities: 1},
    "mixed": {
        Namespaces: 0.4,
        Resources: 0.35,
        NodeSelection: 0.3,
        Taints: 0.3,
        Ports: 0.2,
        Images: 0.4,
        PodAffinity: 0.4,
        Owners: 0.35,
        Spread: 0.3,
        Volumes: 0.2,
    },
    "devices": {Namespaces: 0.02, NodeSelection: 0.1, Taints: 0.1, Spread: 0.1, Devices: 0.95},
    "capacity": {NodeSelection: 0.1, Capacity: 0.95},
    "resize": {Resizing: 1},
    # Directed cases only.
    "storage": {},
    "arguments": {},
    "admission": {},
}
DIRECTED = [
    *node_cases.case,
    *pod_cases.case,
    *volume_cases.case,
    *policy_cases.case,
    *storage_cases.case,
    *argument_cases.case,
    *device_cases.case,
    *selector_cases.case,
    *capacity_cases.case,
    *resize_cases.case,
    *admission_cases.case,
]


def scenarios(topic: str, seed: int, count: int, *, directed: bool) -> Iterator[Scenario]:
    if directed:
        yield from (case for case in DIRECTED if case.name.startswith(f"{topic}/"))
    if not TOPICS[topic]:
        return
    for index in range(count):
        name = f"{topic}/random-{index}"
        features, config = TOPICS[topic], None
        if topic == "mixed" and index % 2:
            features = features | {Priorities: 1}
        if topic in ("devices", "resize") and index % 5 == 4:
            features = {Priorities: 1} | features
        if topic == "strategies" or (topic == "mixed" and index % 5 == 4):
            config = random_config(random.Random(f"{seed} {name} config"))
        yield Scenario(name, config, partial(_tell, f"{seed} {name}", features, config))


def _tell(seed: str, features: Features, config: Obj | None, stage: Stage) -> None:
    story = Story(stage, seed, features)
    if config:
        story.scheduler_names = [profile["schedulerName"] for profile in config["profiles"]]
    story.play()
