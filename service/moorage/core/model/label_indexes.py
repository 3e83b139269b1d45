"""Finding what a selector selects, and the selectors that select some labels, without a scan.

Neither index goes by one requirement alone, since any one may be shared by the whole pool.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Generic, TypeVar

from moorage.core.model.selectors import Labels, Requirement, Selector

T = TypeVar("T", bound=Hashable)
_Slot = tuple[str, str | None]  # a label's key and value; None if any value may do

# A selector asks for a namespace as if that were a label. No real key can hold a NUL.
NAMESPACE_KEY = "\0"


class LabelIndex(Generic[T]):
    """From a selector to the names of what it may select.

    Every label is indexed from the start, or the first selector with a new key would cost a scan.
    """

    def __init__(self) -> None:
        # Names are kept in dicts, which take less memory than sets and have an order.
        self.by_namespace: dict[str, dict[T, None]] = {}
        self.by_key: dict[str, dict[str, dict[T, None]]] = {NAMESPACE_KEY: self.by_namespace}

    def add(self, name: T, namespace: str, labels: Labels) -> None:
        try:
            self.by_namespace[namespace][name] = None
        except KeyError:
            self.by_namespace[namespace] = {name: None}
        for key in labels:
            try:
                self.by_key[key][labels[key]][name] = None
            except KeyError:
                self.by_key.setdefault(key, {})[labels[key]] = {name: None}

    def remove(self, name: T, namespace: str, labels: Labels) -> None:
        names = self.by_namespace[namespace]
        del names[name]
        if not names:
            del self.by_namespace[namespace]
        for key in labels:
            by_value = self.by_key[key]
            names = by_value[labels[key]]
            del names[name]
            if not names:
                del by_value[labels[key]]
                if not by_value:
                    del self.by_key[key]

    def having(self, requirement: Requirement) -> Collection[dict[T, None]]:
        """In groups, the names with one of the values of an In or NotIn, or else with the key."""
        by_value = self.by_key.get(requirement.key, {})
        if requirement.operator not in ("In", "NotIn"):
            return by_value.values()
        return [by_value[value] for value in sorted(by_value.keys() & requirement.values)]

    def candidates(self, selectors: Iterable[Selector]) -> Collection[T]:
        """What any of the selectors may select, each name once."""
        found: dict[T, None] = {}
        for anchors in dict.fromkeys(tuple(each.anchors()) for each in selectors):
            found.update(self._having_all(anchors or [Requirement(NAMESPACE_KEY, "Exists")]))
        return found

    def _having_all(self, anchors: Iterable[Requirement]) -> Mapping[T, None]:
        """It starts from the rarest, and narrows that by each that names a single value."""
        choices = sorted(map(self.having, anchors), key=len)
        rarest, fewest = choices[0], sum(map(len, choices[0]))
        for groups in choices[1:]:
            if len(groups) < fewest and (count := sum(map(len, groups))) < fewest:
                rarest, fewest = groups, count
        names: Iterable[T] = (name for group in rarest for name in group)
        for groups in choices:
            if len(groups) == 1 and groups is not rarest:
                names = filter(next(iter(groups)).__contains__, names)
        return dict.fromkeys(names)


class SelectorIndex(Generic[T]):
    """From labels to the items whose selectors may match them.

    It is a trie, with a level for each of a selector's anchors and a branch for each value.
    """

    __slots__ = ("items", "slots")
    # A branch takes 400 bytes. Past the first limit, a requirement is filed under its key alone.
    MOST_PATHS = 32
    MOST_LEVELS = 8

    def __init__(self) -> None:
        self.items: dict[T, None] = {}
        self.slots: dict[_Slot, SelectorIndex[T]] = {}

    def __bool__(self) -> bool:
        return bool(self.items or self.slots)

    def add(self, selector: Selector, item: T) -> None:
        self._file(self._levels_of(selector), item, present=True)

    def remove(self, selector: Selector, item: T) -> None:
        self._file(self._levels_of(selector), item, present=False)

    def candidates(self, labels: Labels) -> list[T]:
        slots: list[_Slot] = [*labels.items(), *dict.fromkeys(labels).items()]
        found: list[T] = []
        reached = [self]
        for branch in reached:
            found += branch.items
            if below := branch.slots:
                reached += [below[slot] for slot in slots if slot in below]
        return found

    def _file(self, levels: list[list[_Slot]], item: T, present: bool) -> None:
        if levels:
            for slot in levels[0]:
                branch = self.slots.get(slot) or self.slots.setdefault(slot, SelectorIndex())
                branch._file(levels[1:], item, present)
                if not branch:
                    del self.slots[slot]
        elif present:
            self.items[item] = None
        else:
            del self.items[item]

    def _levels_of(self, selector: Selector) -> list[list[_Slot]]:
        levels: list[list[_Slot]] = []
        paths = 1
        for key, operator, values in selector.anchors()[: self.MOST_LEVELS]:
            if operator == "In" and paths * len(values) <= self.MOST_PATHS:
                levels.append([(key, value) for value in sorted(values)])
                paths *= len(values)
            else:
                levels.append([(key, None)])
        return levels
