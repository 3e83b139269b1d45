"""How large a volume each storage class can provision, and for which nodes."""

from moorage.core.nodes.table import NodeTable
from moorage.core.state.storage_topology import RowSet, rows_allowed_by
from moorage.wire.objects import CSIStorageCapacity
from moorage.wire.quantity import in_units, thousandths


class Capacities:
    """The CSIStorageCapacity objects, and the drivers for which they count."""

    def __init__(self) -> None:
        self.drivers: set[str] = set()
        # By class and key, each with the largest volume that it allows, in bytes.
        self._by_class: dict[str, dict[str, tuple[int, CSIStorageCapacity]]] = {}

    def add(self, new: CSIStorageCapacity) -> None:
        size = new.capacity if new.maximum_volume_size is None else new.maximum_volume_size
        largest = -1 if size is None else in_units("storage", thousandths(size))
        self._by_class.setdefault(new.storage_class_name, {})[new.key] = largest, new

    def remove(self, old: CSIStorageCapacity) -> None:
        del self._by_class[old.storage_class_name][old.key]
        if not self._by_class[old.storage_class_name]:
            del self._by_class[old.storage_class_name]

    def rows_with_room(self, nodes: NodeTable, storage_class: str, size_bytes: int) -> RowSet:
        """One object has to cover the volume. Nothing is added up, and a bind uses nothing up."""
        rows = 0
        for largest, source in self._by_class.get(storage_class, {}).values():
            if largest >= size_bytes:
                rows |= rows_allowed_by(nodes, source)
        return rows
