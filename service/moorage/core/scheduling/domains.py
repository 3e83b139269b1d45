"""The racks, blocks and other domains in which a gang with a topology is tried."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.state.cluster import Cluster
from moorage.wire.objects import Topology
from moorage.wire.sharing import GangTopology

OUT_OF_DOMAIN = "node(s) were outside the domain that the gang requires"
_WHOLE_CLUSTER = -1  # as a level


class GangDomains:
    """Levels are numbered from the widest."""

    def __init__(self, cluster: Cluster, gang: str, wanted: GangTopology, but: str) -> None:
        self._nodes, self.required_key = cluster.nodes, wanted.required
        self._keys = keys = _levels(cluster, wanted)
        self._required = keys.index(wanted.required) if wanted.required else _WHOLE_CLUSTER
        preferred = keys.index(wanted.preferred) if wanted.preferred else _WHOLE_CLUSTER
        self._narrowest = max(preferred, self._required)
        units = cluster.ledger.gangs.get(gang)
        bound = units.nodes_of if units else {}
        if but in bound:
            bound = {key: name for key, name in bound.items() if key != but}
        self._bound_rows = [cluster.nodes.by_name[name].row for name in set(bound.values())]

    @classmethod
    def of(cls, cluster: Cluster, gang: str, but: str = "") -> "GangDomains | None":
        """`but` is the key of a member that is taken not to be bound."""
        spec = cluster.gangs.specs.get(gang)
        wanted = spec.topology if spec else None
        if wanted and (wanted.required or wanted.preferred):
            return cls(cluster, gang, wanted, but)
        return None

    def allow(self, nodes: Iterable[NodeInfo]) -> bool:
        """Whether these are in one required domain with the bound members."""
        found = set(self.required_codes()[[*self._bound_rows, *[n.row for n in nodes]]].tolist())
        return len(found) <= 1 and 0 not in found

    def missing_label(self) -> str:
        """The widest level that a required domain needs, and that no node has a label for."""
        keys = self._keys[: self._required + 1]
        return next((k for level, k in enumerate(keys) if not self._codes(level).any()), "")

    def required_codes(self) -> Array:
        """For each row its required domain, or 0 if it is in none that holds the bound members."""
        return self._holding_the_bound(self._required)

    def levels(self) -> Iterator[tuple[int, Array]]:
        """In the order of trying, each with codes like the `required_codes`."""
        for level in range(self._narrowest, self._required - 1, -1):
            yield level, self._holding_the_bound(level)

    def ranks(self, level: int, copies: Array) -> Array | None:
        """Within a domain of the level: sorts rows by their subdomains' room, the most first."""
        ranks = None
        for narrower in range(level + 1, self._narrowest + 1):
            codes = self._codes(narrower)
            order = np.argsort([-room for room in room_by_domain(codes, copies)][1:], kind="stable")
            places = np.append(len(order), order.argsort())[codes]
            ranks = places if ranks is None else _numbered(ranks * (len(order) + 1) + places)
        return ranks

    def _holding_the_bound(self, level: int) -> Array:
        codes = self._codes(level)
        if self._bound_rows:
            theirs = codes[self._bound_rows]
            codes = codes * ((codes == theirs[0]) & (theirs == theirs[0]).all())
        return codes

    def _codes(self, level: int) -> Array:
        keys = self._keys[: level + 1]
        return self._nodes.memo.get(("gang domains", keys), lambda: _domains(self._nodes, keys))


def room_by_domain(codes: Array, copies: Array) -> Array:
    """The sums are exact, though a node may have room for 2**63 copies of an empty pod."""
    if copies.max(initial=0) < 2**31:
        return np.bincount(codes, copies).astype(np.int64)
    sums = np.zeros(int(codes.max()) + 1, object)
    np.add.at(sums, codes, copies.astype(object))
    return sums


def _levels(cluster: Cluster, wanted: GangTopology) -> tuple[str, ...]:
    own = tuple(dict.fromkeys(filter(None, [wanted.required, wanted.preferred])))
    for _, each in sorted(cluster.objects["Topology"].items()):
        keys = [level.node_label for level in each.spec.levels] if type(each) is Topology else []
        if set(own) <= set(keys):
            return tuple(keys)
    return own


def _domains(nodes: NodeTable, keys: Sequence[str]) -> Array:
    """They are numbered from 1, in the order of their first nodes."""
    labelled, combined = nodes.present.array, np.zeros(nodes.size, np.int64)
    for key in keys:
        codes = nodes.label(key).codes
        labelled, combined = labelled & (codes > 0), _numbered(combined * (codes.max() + 1) + codes)
    _, firsts, inverse = np.unique(combined[labelled], return_index=True, return_inverse=True)
    domains = np.zeros(nodes.size, np.intp)
    domains[labelled] = firsts.argsort().argsort()[inverse] + 1
    return domains


def _numbered(values: Array) -> Array:
    """Small numbers in the same order."""
    numbers: Array = np.unique(values, return_inverse=True)[1]
    return numbers
