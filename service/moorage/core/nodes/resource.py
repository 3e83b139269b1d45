"""How much of one resource each node has, and how much of it is requested."""

import numpy as np

from moorage.core.columns.rows import Column


class Resource:
    """The totals of one resource as columns, with zeros for the nodes that offer none.

    `free` is exact, but -1 for any excess. The columns for scores are floats, which NumPy divides
    far faster, and which are exact up to 81 TiB a node.
    """

    COLUMNS = ("allocatable", "capacity", "divisor", "free", "spare_x100", "used")
    __slots__ = (*COLUMNS, "load_cells", "stated_by")

    def __init__(self, size: int) -> None:
        self.stated_by = 0
        self.allocatable = Column(np.zeros(size, np.int64))
        self.free = Column(np.zeros(size, np.int64), follows_pods=True)
        self.capacity = Column(np.zeros(size))
        self.divisor = Column(np.ones(size))  # the capacity, or 1 where there is none
        self.used = Column(np.zeros(size), follows_pods=True)
        # This is the capacity less the scored requests, times 100.
        self.spare_x100 = Column(np.zeros(size), follows_pods=True)
        self.load_cells = self.free.cells, self.used.cells, self.spare_x100.cells

    def offer(self, row: int, allocatable: int) -> None:
        """`NodeTable.load` fills in what is requested, but only where something is offered."""
        self.allocatable.cells[row] = self.capacity.cells[row] = allocatable
        self.divisor.cells[row] = allocatable or 1
        self.free.cells[row] = self.used.cells[row] = self.spare_x100.cells[row] = 0
