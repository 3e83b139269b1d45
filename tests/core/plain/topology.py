"""The domains in which a gang may be placed, and the order in which they are tried."""

import math

from .reading import dig, name_of


def levels_for(keys, world):
    """The labels, widest first."""
    for topology in sorted(world.all("Topology"), key=name_of):
        levels = [each["nodeLabel"] for each in dig(topology, "spec", "levels", default=[])]
        if all(key in levels for key in keys):
            return levels
    return keys


class Layout:
    """A level goes by its depth: how many labels its domains agree on. The cluster's is 0."""

    def __init__(self, gang, world):
        wish = gang.topology if gang else {}
        required, preferred = wish.get("required"), wish.get("preferred")
        keys = list(dict.fromkeys(filter(None, (required, preferred))))
        self.world, self.levels = world, keys and levels_for(keys, world)
        self.widest = self.levels.index(required) + 1 if required else 0
        self.narrowest = max((self.levels.index(key) + 1 for key in keys), default=0)
        self.homes = [node for pod, node in world.placed if keys and pod in gang.counting]

    def domains(self, depth, nodes):
        """Each as a list of nodes, in the order of their first nodes."""
        found = {}
        for node in nodes:
            values = tuple(node.labels.get(key) for key in self.levels[:depth])
            if None not in values:
                found.setdefault(values, []).append(node)
        return list(found.values())

    def open_domains(self, depth):
        """Those that hold all the bound members."""
        domains = self.domains(depth, self.world.nodes)
        return [each for each in domains if all(node in each for node in self.homes)]

    def required_domains(self):
        return self.open_domains(self.widest)

    def allows(self, nodes):
        return any(all(node in each for node in nodes) for each in self.required_domains())

    def describe(self, depth):
        if depth == self.widest:
            return "placed at the required level" if depth else "placed in the whole cluster"
        return f"placed {'at' if depth == self.narrowest else 'wider than'} the preferred level"

    def tries(self, room_on):
        """(depth, domain, each node's rank in it), narrowest level first and then tightest."""

        def room(domain):
            return sum(map(room_on, domain))

        for depth in range(self.narrowest, self.widest - 1, -1):
            for domain in sorted(self.open_domains(depth), key=room):
                ranks = {node: [] for node in domain}
                for deeper in range(depth + 1, self.narrowest + 1):
                    parts = sorted(self.domains(deeper, domain), key=lambda part: -room(part))
                    for node, rank in ranks.items():
                        places = (index for index, part in enumerate(parts) if node in part)
                        rank.append(next(places, math.inf))
                yield depth, domain, ranks
