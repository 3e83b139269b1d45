"""A way to read input as the commands do."""

from dataclasses import dataclass

from moorage.files.inputs import Inputs
from moorage.wire.errors import InvalidEvent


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
