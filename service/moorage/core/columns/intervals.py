"""Interval arithmetic on recorded terms: the most that one can be, for any parameters in a range.

It is exact in spite of rounding, because rounding never reverses the order of two numbers.
"""

from functools import reduce

from moorage.core.columns.recording import Term, Unrecordable, parameter

Interval = tuple[Term, Term]  # the same term twice, if it depends on no parameter

_RISING = ("add", "minimum", "maximum", "floor", "to_real")
_ORDERING = ("less", "at_most", "whole_less", "whole_at_most")
_ZERO, _ONE = Term(float, "constant", 0.0), Term(float, "constant", 1.0)


def upper_bound(term: Term) -> Term:
    """In place of each parameter it has two: the least and the most that the parameter may be."""
    return _interval(term, {})[1]


def _interval(term: Term, known: dict[int, Interval]) -> Interval:
    if id(term) not in known:
        operands = [_interval(each, known) for each in term.operands if type(each) is Term]
        if term.operation == "parameter":
            place = 2 * term.operands[0]
            known[id(term)] = parameter(place), parameter(place + 1)
        elif all(low is high for low, high in operands):
            known[id(term)] = term, term
        else:
            known[id(term)] = _apply(term, operands[0], operands[-1])
    return known[id(term)]


def _apply(term: Term, a: Interval, b: Interval) -> Interval:
    operation = term.operation

    def of(*operands: Term) -> Term:
        return Term(term.kind, operation, *operands[: len(term.operands)])

    if operation in _RISING:
        return of(a[0], b[0]), of(a[1], b[1])
    if operation == "subtract":
        return of(a[0], b[1]), of(a[1], b[0])
    if operation in _ORDERING:
        return of(a[1], b[0]), of(a[0], b[1])
    if operation.endswith("equal"):
        return _ZERO, _ONE
    if operation == "sqrt":
        return of(_greater(a[0], _ZERO)), of(_greater(a[1], _ZERO))
    if operation == "absolute":
        return _greater(_greater(a[0], 0.0 - a[1]), _ZERO), _greater(0.0 - a[0], a[1])
    if operation == "multiply" or (operation == "divide" and b[0] is b[1]):
        corners = [of(x, y) for x in _ends(a) for y in _ends(b)]
        return reduce(_lesser, corners), reduce(_greater, corners)
    raise Unrecordable


def _ends(interval: Interval) -> tuple[Term, ...]:
    return interval[:1] if interval[0] is interval[1] else interval


def _lesser(a: Term, b: Term) -> Term:
    return Term(float, "minimum", a, b)


def _greater(a: Term, b: Term) -> Term:
    return Term(float, "maximum", a, b)
