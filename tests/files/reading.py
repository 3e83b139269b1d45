"""Builders for input, and a way to read it as the commands do."""

from dataclasses import dataclass

from moorage.files.inputs import Inputs
from moorage.wire.errors import InvalidEvent


def pod(name, **spec):
    spec = {"resources": {"requests": {"cpu": "1"}}} | spec
    return {"kind": "Pod", "metadata": {"name": name}, "spec": spec}


def node(name, labels=None, taints=(), cpu=4):
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"taints": list(taints)},
        "status": {"allocatable": {"cpu": cpu}},
    }


def workload(kind, name="app", pod_spec=None, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec or pod("")["spec"]}
    return {"kind": kind, "metadata": {"name": name}, "spec": {"template": template} | spec}


@dataclass
class Reading:
    inputs: list
    warnings: list

    @property
    def events(self):
        return [each for each, _ in self.inputs if not isinstance(each, InvalidEvent)]

    @property
    def names(self):
        return [each.object.metadata.name for each in self.events if each.object]

    @property
    def errors(self):
        return [
            f"{at}: {each.message}" for each, at in self.inputs if isinstance(each, InvalidEvent)
        ]

    def standing(self, kind):
        """The objects of a kind that are left after all the events, by name."""
        objects = {}
        for event in self.events:
            if event.object and event.object.kind == kind:
                objects[event.object.metadata.name] = event.object
                if event.type == "DELETED":
                    del objects[event.object.metadata.name]
        return objects


def read_paths(*paths):
    warnings = []
    return Reading(list(Inputs(paths, warnings.append).read()), warnings)
