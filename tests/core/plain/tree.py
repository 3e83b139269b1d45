"""The tree of queues, and what each is promised and allowed."""

from .reading import dig, exact, rounded, seconds
from .resources import plus

DEEPEST = 64


class Tree:
    """Queues go by their names, and None is the top."""

    def __init__(self, objects, numbered):
        self.numbered = numbered
        self.specs = {key[1]: obj.get("spec") or {} for key, obj in objects["Queue"].items()}
        for spec in list(self.specs.values()):
            if spec.get("inCohort") and spec.get("parent"):
                self.specs.setdefault(spec["parent"], {"cohort": True})

    def stated(self, name, field):
        return rounded(exact(self.specs[name].get(field)), self.numbered)

    def parent(self, name):
        return self.specs[name].get("parent") or None

    def children(self, name):
        return [each for each in self.specs if self.parent(each) == name]

    def path(self, name):
        """The queue and all those above it; none if it is unknown or cut off from the top."""
        path = []
        while name is not None:
            if name in path or name not in self.specs or len(path) == DEEPEST:
                return []
            path.append(name)
            name = self.parent(name)
        return path

    def takes_pods(self, name):
        return bool(self.path(name)) and not (self.specs[name].get("cohort") or self.children(name))

    def weight(self, name):
        return self.specs[name].get("weight", 1)

    def guarantee(self, name):
        own, below = self.stated(name, "guarantee"), {}
        for child in self.children(name) if self.path(name) else ():
            below = plus(below, self.guarantee(child))
        return plus(below, own) if self.specs[name].get("cohort") else below | own

    def limit(self, name):
        limit = self.stated(name, "limit")
        if self.specs[name].get("cohort") and not self.parent(name):
            for resource, amount in self.guarantee(name).items():
                limit[resource] = min(amount, limit.get(resource, amount))
        return limit

    def min_runtime(self, name):
        stated = [self.specs[each].get("minRuntime") for each in self.path(name)]
        return next((seconds(each) for each in stated if each), 0)

    def counted(self, config, known):
        """The resources that are shared out. `known` are all that pods or nodes name."""
        listed = dig(config, "sharing", "resources")
        guaranteed = {
            resource
            for name in self.specs
            for resource, amount in self.stated(name, "guarantee").items()
            if amount and resource != "pods"
        }
        return set(guaranteed or known if listed is None else listed) - {"pods"}
