"""One walk over an expression's syntax tree, before it is ever evaluated.

It bounds the cost on the largest possible device, and notes what is read of a device. It also
mends two things in the tree: an unknown domain becomes an empty map, as in Kubernetes, and a loop
takes a map's keys in order, where the library's own order differs from run to run.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from moorage.core.model.cel import extents
from moorage.core.model.cel.extents import SCALAR, BadExpression, Extent, either, list_of, map_of
from moorage.core.model.cel.messages import Expr, Message
from moorage.core.model.cel.reads import SECTIONS, Path, qualified

MOST_COST = 200_000

_TEXT = Extent(128)  # wire/ allows no longer name or value, and no more than 32 of them
_DOMAIN = map_of(32, _TEXT.chars, _TEXT)
_SECTION = map_of(32, _TEXT.chars, _DOMAIN)
_DEVICE = map_of(3, 10, _SECTION._replace(chars=_TEXT.chars))
_TYPES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}
_NAMESPACES = ("optional", "strings")
# Only the keys go to Python: the library crashes if it has to hand over an optional value.
_IN_ORDER = "cel.bind(it, 0, type(it) == type({}) ? in_order(it.map(key, key)) : it)"
_OR_EMPTY = "0[?0].orValue({})"
_NOT_A_QUANTITY = 'compares a capacity with a plain value; write one as in quantity("40Gi")'
_EQUALITIES = ("_==_", "_!=_")
_OF_ONE_VALUE = {
    *("_<_", "_<=_", "_>_", "_>=_", "@in", "compareTo", "isGreaterThan", "isLessThan"),
    *("contains", "startsWith", "endsWith", "matches", "lowerAscii", "upperAscii"),
}


class _Value(NamedTuple):
    extent: Extent
    path: Path | None = None  # if it is part of the device, and has yet to count as read
    text: str | None = None  # if it is a literal string


_Scope = Mapping[str, _Value]


class Analysis:
    """It changes the tree in place, and raises `BadExpression`."""

    def __init__(self, tree: Message, parse: Callable[[str], Message]) -> None:
        self._parse = parse
        self._times = 1  # how often the part in hand may be evaluated
        self.cost = 0
        self.reads: set[Path] = set()  # each with all that is under it
        self.compared: dict[Path, frozenset[str]] = {}  # attributes, with the texts tested for
        self.slip = ""  # it completes "selector 0 …"
        self._read(tree, {})

    def _charge(self, cost: int) -> None:
        self.cost += cost * self._times
        if self.cost > MOST_COST:
            raise BadExpression("could cost too much; use fewer nested loops, or shorter text")

    def _read(self, node: Message, scope: _Scope) -> _Value:
        return self._used(self._walk(node, scope))

    def _used(self, value: _Value) -> _Value:
        if value.path is not None:
            self.reads.add(value.path)
        return value._replace(path=None)

    def _walk(self, node: Message, scope: _Scope) -> _Value:
        self._charge(1)
        if node.HasField("ident"):
            return self._variable(node.ident.name, scope)
        if node.HasField("select"):
            return self._select(node, scope)
        if node.HasField("call"):
            return self._call(node, scope)
        if node.HasField("loop"):
            return self._loop(node.loop, scope)
        if node.HasField("list"):
            elements = [self._read(each, scope).extent for each in node.list.elements]
            return _Value(list_of(len(elements), either(elements)))
        if node.HasField("struct"):
            return self._map(node.struct, scope)
        text = node.constant.text if node.constant.HasField("text") else None
        return _Value(Extent(len(text or node.constant.data)), text=text)

    def _variable(self, name: str, scope: _Scope) -> _Value:
        if name in scope:
            return scope[name]
        if name.removeprefix(".") == "device":
            return _Value(_DEVICE, ())
        if name in _TYPES:
            return _Value(SCALAR)
        raise BadExpression(f"names {name}, which is unknown; begin with device")

    def _map(self, literal: Message, scope: _Scope) -> _Value:
        if literal.message_name:
            raise BadExpression(f"builds a {literal.message_name}; use a plain value")
        keys = either([self._read(each.key, scope).extent for each in literal.entries])
        values = either([self._read(each.value, scope).extent for each in literal.entries])
        self._charge(len(literal.entries) * keys.weight)
        return _Value(map_of(len(literal.entries), max(keys.chars, 1), values))

    def _select(self, node: Message, scope: _Scope) -> _Value:
        select = node.select
        operand = self._walk(select.operand, scope)
        if select.test_only:
            return self._presence(operand, select.field)
        part = self._part(operand, select.field)
        if _is_section(operand):
            self._default_to_empty(node, select.operand, Expr(constant={"text": select.field}))
        return part

    def _call(self, node: Message, scope: _Scope) -> _Value:
        call = node.call
        function, arguments = call.function.removeprefix("."), list(call.args)
        if function in ("_[_]", "_[?_]", "_?._"):
            operand, key = self._walk(arguments[0], scope), self._read(arguments[1], scope)
            self._charge(key.extent.weight)
            if function != "_[_]" and operand.path == ():
                operand = self._used(operand)
            part = self._part(operand, key.text)
            if function == "_[_]" and _is_section(operand):
                self._default_to_empty(node, *arguments)
            return part
        if (namespace := call.target.ident.name.removeprefix(".")) in _NAMESPACES:
            function = f"{namespace}.{function}"
        elif call.HasField("target"):
            arguments.insert(0, call.target)
        given = [self._walk(each, scope) for each in arguments]
        if function == "@in" and given[1].path is not None:
            given[1] = self._presence(given[1], given[0].text)
        if function in _EQUALITIES:
            for own, other in ((0, 1), (1, 0)):
                if arguments[other].HasField("constant"):
                    given[own] = self._compared(given[own], [arguments[other]])
        elif function == "@in" and arguments[1].HasField("list"):
            given[0] = self._compared(given[0], arguments[1].list.elements)
        elif function in _OF_ONE_VALUE and given:
            self._expect_one_value(given[0])
        sizes = [self._used(each).extent for each in given]
        result, cost = extents.of_call(function, sizes, given[-1].text if given else None)
        self._charge(cost)
        return _Value(result)

    def _compared(self, value: _Value, others: Sequence[Message]) -> _Value:
        """Of an attribute that is tested against literal texts, only which it equals is read."""
        self._expect_one_value(value)
        path = value.path
        if not path or value.extent != _TEXT:
            return value
        if path[0] == "capacity":
            if any(each.HasField("constant") for each in others):
                self.slip = self.slip or _NOT_A_QUANTITY
            return value
        if None in path or not all(each.constant.HasField("text") for each in others):
            return value
        texts = frozenset([each.constant.text for each in others])
        self.compared[path] = texts | self.compared.get(path, texts)
        return value._replace(path=None)

    def _expect_one_value(self, value: _Value) -> None:
        if value.path and len(value.path) == 2:
            self._note_slip(*value.path)

    def _note_slip(self, section: str | None, key: str | None) -> None:
        domain, name = qualified("DOMAIN", (key or "NAME")[: _TEXT.chars])
        remedy = f'write device.{section}["{domain}"].{name}'
        self.slip = self.slip or f"has a name where only a domain goes; {remedy}"

    def _part(self, operand: _Value, key: str | None) -> _Value:
        if operand.path == () and key not in SECTIONS:
            if key == "driver":
                return _Value(_TEXT)
            if key is not None:
                raise BadExpression(f"reads device.{key}; use driver, attributes or capacity")
            operand = self._used(operand)
        if operand.path and _is_section(operand) and key and "/" in key:
            self._note_slip(operand.path[0], key)
        path = None if operand.path is None else (*operand.path, key)[:3]
        return _Value(operand.extent.element, path)

    def _presence(self, operand: _Value, key: str | None) -> _Value:
        """Which domains a device has always counts as read."""
        if operand.path and not _is_section(operand):
            self._used(self._part(operand, key))
        return _Value(SCALAR)

    def _loop(self, loop: Message, scope: _Scope) -> _Value:
        over = self._read(loop.range, scope).extent
        initial = self._walk(loop.initial, scope)
        if loop.variable == "#unused":  # it is how cel.bind is written
            return self._walk(loop.result, {**scope, loop.accumulator: initial})
        if ordering := extents.of_ordering(over):
            self._charge(ordering)
            ordered = self._parse(_IN_ORDER)
            ordered.loop.initial.CopyFrom(loop.range)
            loop.range.CopyFrom(ordered)
        inside = {**scope, loop.accumulator: initial, loop.variable: _Value(over.loop_variable)}
        times, self._times = self._times, self._times * max(over.items, 1)
        self._read(loop.condition, inside)
        # A step adds at most what the first one does, which is one element.
        once = self._read(loop.step, inside).extent
        total = once._replace(items=once.items * over.items)
        self._charge(total.items)
        self._times = times
        return self._walk(loop.result, {**scope, loop.accumulator: _Value(total)})

    def _default_to_empty(self, node: Message, section: Message, domain: Message) -> None:
        mended = self._parse(_OR_EMPTY)
        for argument, given in zip(mended.call.target.call.args, (section, domain), strict=True):
            argument.CopyFrom(given)
        node.CopyFrom(mended)


def _is_section(value: _Value) -> bool:
    return value.path is not None and len(value.path) == 1
