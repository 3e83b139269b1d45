"""How large a volume each storage class can provision, and for which nodes."""

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.state.reaches import Reaches
from moorage.core.state.shelf import NO_OFFER, Shelf
from moorage.core.state.storage_topology import reach_of
from moorage.wire.objects import CSIStorageCapacity
from moorage.wire.quantity import in_units, thousandths


class Capacities:
    """The CSIStorageCapacity objects, and the drivers for which they count."""

    def __init__(self, reaches: Reaches) -> None:
        self._reaches = reaches
        self.drivers: set[str] = set()
        self._by_class: dict[str, Shelf] = {}

    def add(self, new: CSIStorageCapacity) -> None:
        name = new.storage_class_name
        shelf = self._by_class.get(name) or self._by_class.setdefault(name, Shelf(self._reaches))
        shelf.add(new.key, largest_volume(new), reach_of(new), {}, traits=0)

    def remove(self, old: CSIStorageCapacity) -> None:
        self._by_class[old.storage_class_name].remove(old.key)
        if not self._by_class[old.storage_class_name].offers:
            del self._by_class[old.storage_class_name]

    def with_room(self, rows: Array, storage_class: str, size: int) -> Array:
        """One object has to cover the volume. Nothing is added up, and a bind uses nothing up."""
        if storage_class not in self._by_class:
            return np.zeros(len(rows), bool)
        has_room: Array = self._by_class[storage_class].best(rows, size) != NO_OFFER
        return has_room

    def highest_grades(self, storage_class: str, rows: int) -> Array:
        """See `Shelf.highest_grades`."""
        shelf = self._by_class.get(storage_class)
        return shelf.highest_grades(rows) if shelf else np.zeros(rows, np.int64)


def largest_volume(capacity: CSIStorageCapacity) -> int:
    """In thousandths of a byte, but rounded up to a whole one; negative if it states no size."""
    size = capacity.maximum_volume_size
    size = capacity.capacity if size is None else size
    return -1 if size is None else 1000 * in_units("storage", thousandths(size))
