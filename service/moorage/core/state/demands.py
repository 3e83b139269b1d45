"""What the claims without a volume ask for, so that an offer wakes only those that it suits."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator

from moorage.core.model.label_indexes import SelectorIndex
from moorage.core.state.storage_terms import Demand, VolumeKind, access_modes_of, kind_of, size_of
from moorage.wire.objects import PersistentVolume, PersistentVolumeClaim

# A size, with what else a claim asks of a volume, or with the class that could provision it.
Wanted = tuple[Demand | str, int]


def wanted_by(claim: PersistentVolumeClaim) -> tuple[Wanted, Wanted]:
    """They serve as wake keys."""
    demand, size = Demand.of(claim), size_of(claim)
    return (demand, size), (demand.kind.storage_class, size)


class Demands:
    """Every `Wanted` of the claims that name no volume."""

    def __init__(self) -> None:
        self._sizes: dict[Demand | str, list[int]] = {}  # in order, with one for each claim
        self._by_kind: dict[VolumeKind, SelectorIndex[Demand]] = {}

    def add(self, claim: PersistentVolumeClaim) -> None:
        for what, size in wanted_by(claim):
            if isinstance(what, Demand) and what not in self._sizes:
                self._by_kind.setdefault(what.kind, SelectorIndex()).add(what.selector, what)
            insort(self._sizes.setdefault(what, []), size)

    def remove(self, claim: PersistentVolumeClaim) -> None:
        for what, size in wanted_by(claim):
            sizes = self._sizes[what]
            del sizes[bisect_left(sizes, size)]
            if not sizes:
                del self._sizes[what]
            if isinstance(what, Demand) and not sizes:
                self._by_kind[what.kind].remove(what.selector, what)
                if not self._by_kind[what.kind]:
                    del self._by_kind[what.kind]

    def met_by(self, volume: PersistentVolume) -> Iterator[Wanted]:
        """A claim's selector may yet refuse the volume."""
        index = self._by_kind.get(kind_of(volume))
        for demand in index.candidates(volume.metadata.labels) if index else ():
            if not demand.access_modes & ~access_modes_of(volume):
                yield from self.between(demand, -1, size_of(volume))

    def between(self, what: Demand | str, above: int, up_to: int) -> Iterator[Wanted]:
        sizes = self._sizes.get(what, [])
        place = bisect_right(sizes, above)
        while place < len(sizes) and sizes[place] <= up_to:
            yield what, sizes[place]
            place = bisect_right(sizes, sizes[place], place)
