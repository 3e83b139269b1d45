"""One more kind of `Rows`, which writes down the arithmetic that is done on it for the kernel.

Its values are `Term`s, which stand for numbers that are not known yet. A `Term` does only what the
kernel does to the last bit as NumPy would. All else raises, such as `if`, a NumPy function or
arithmetic on integers, and then there is no record and NumPy does the work.
"""

from collections.abc import Callable, Collection
from typing import Any, NoReturn

import numpy as np

from moorage.core import kernel
from moorage.core.columns.rows import Column, Feasible, OneRow, Rows, Values

_KINDS: dict[object, type] = {np.dtype(kind): kind for kind in (float, int, bool)}


class Unrecordable(Exception):
    """The kernel cannot do this."""


def _refuse(*_: object, **__: object) -> NoReturn:
    raise Unrecordable


def _arithmetic(operation: str, reflected: bool = False) -> Callable[[Values, Values], "Term"]:
    def apply(a: Values, b: Values) -> "Term":
        if _kind(a) is not float and _kind(b) is not float:
            raise Unrecordable
        a, b = _real(a), _real(b)
        return Term(float, operation, b, a) if reflected else Term(float, operation, a, b)

    return apply


def _comparison(operation: str, reflected: bool = False) -> Callable[[Values, Values], Any]:
    def apply(a: "Term", b: Values) -> "Term":
        if a.kind is int and _kind(b) is int:
            name, b = f"whole_{operation}", b if type(b) is Term else Term(int, "constant", b)
        else:
            name, a, b = operation, _exactly_real(a), _exactly_real(b)
        return Term(bool, name, b, a) if reflected else Term(bool, name, a, b)

    return apply


def _logic(operation: str) -> Callable[[Values, Values], "Term"]:
    def apply(a: "Term", b: Values) -> "Term":
        if a.kind is not bool or _kind(b) is not bool:
            raise Unrecordable
        return Term(bool, operation, a, _real(b))

    return apply


def _function(operation: str) -> Callable[[Values], "Term"]:
    return lambda a: Term(float, operation, _real(a)) if _kind(a) is float else _refuse()


class Term:
    """An operation of the kernel on some operands. `kind` is `float`, `int` or `bool`."""

    __slots__ = ("kind", "operands", "operation")

    def __init__(self, kind: type, operation: str, *operands: Any) -> None:
        self.kind, self.operation, self.operands = kind, operation, operands

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", True)
    __sub__, __rsub__ = _arithmetic("subtract"), _arithmetic("subtract", True)
    __mul__, __rmul__ = _arithmetic("multiply"), _arithmetic("multiply", True)
    __rtruediv__ = _arithmetic("divide", True)
    __lt__, __gt__ = _comparison("less"), _comparison("less", True)
    __le__, __ge__ = _comparison("at_most"), _comparison("at_most", True)
    __eq__, __ne__ = _comparison("equal"), _comparison("unequal")
    __and__ = __rand__ = _logic("minimum")
    __or__ = __ror__ = _logic("maximum")
    __xor__ = __rxor__ = _logic("unequal")
    __abs__ = _function("absolute")
    # Python and NumPy would otherwise make up an answer to each of these.
    __bool__ = __hash__ = __str__ = __array__ = _refuse
    __array_ufunc__ = None

    def __truediv__(self, divisor: Values) -> "Term":
        # Halving is the same to the last bit, and division is by far the slowest step.
        if type(divisor) is float and divisor == 2:
            return _arithmetic("multiply")(self, 0.5)
        return _arithmetic("divide")(self, divisor)


def parameter(place: int) -> Values:
    """An integer above zero that is given each time the record is run."""
    return Term(int, "parameter", place)


def is_parameter(value: Values) -> bool:
    return type(value) is Term and value.operation == "parameter"


class RecordedRows(Rows):
    """Any rows, each of which is judged by itself."""

    zero, one = 0.0, 1.0

    floor = staticmethod(_function("floor"))
    sqrt = staticmethod(_function("sqrt"))
    minimum = staticmethod(_arithmetic("minimum"))
    maximum = staticmethod(_arithmetic("maximum"))

    def read(self, column: Column) -> Values:
        return Term(_KINDS[column.array.dtype], "read", column.array)

    def look_up(self, table: Column, positions: Values) -> Values:
        return Term(float, "look_up", _real(positions), table.array)

    def outside(self, nodes: Collection[OneRow]) -> Values:
        raise Unrecordable


class RecordedFeasible(RecordedRows, Feasible):
    """The feasible rows, whichever they will be."""

    rint = staticmethod(_function("rint"))
    log = staticmethod(_function("log"))
    lowest = staticmethod(_function("lowest"))
    highest = staticmethod(_function("highest"))

    def __init__(self) -> None:
        pass

    def count(self) -> Values:
        return Term(float, "count")

    def distinct(self, codes: Values) -> Values:
        return Term(float, "distinct", _real(codes))


def record(work: Callable[[], Values]) -> kernel.Record | None:
    """The record of what `work` does with recorded rows, or None if the kernel cannot do it."""
    if kernel.module is None:
        return None
    steps: list[tuple[object, ...]] = []
    try:
        _write(_real(work()), steps, {})
        made: kernel.Record = kernel.module.Record(tuple(steps))
    except Exception:  # a `Term` fails in many ways, and a real fault will recur under NumPy
        return None
    return made


def _write(term: Term, steps: list[tuple[object, ...]], places: dict[int, int]) -> int:
    """Add the term to `steps` after its operands, unless it is there. Returns its place."""
    place = places.get(id(term))
    if place is None:
        step = [getattr(kernel.module, term.operation)]
        for each in term.operands:
            step.append(_write(each, steps, places) if type(each) is Term else each)
        place = places[id(term)] = len(steps)
        steps.append(tuple(step))
    return place


def _kind(value: Values) -> type:
    kind: type = value.kind if type(value) is Term else type(value)
    return kind if kind is float or kind is int or kind is bool else _refuse()


def _real(value: Values) -> Term:
    kind = _kind(value)
    if type(value) is not Term:
        return Term(float, "constant", float(value))
    return Term(float, "to_real", value) if kind is int else value


def _exactly_real(value: Values) -> Term:
    """Python compares an integer with a float exactly, and NumPy rounds it first."""
    if _kind(value) is int and (type(value) is Term or float(value) != value):
        raise Unrecordable
    return _real(value)
