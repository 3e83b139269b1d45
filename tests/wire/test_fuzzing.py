"""No record stops a cycle or spoils the log, and no configuration raises anything but its error."""

import copy
import json
from datetime import UTC, datetime

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from moorage.core.cycle import Cycle, OpenCycle, fold
from moorage.core.engine import Engine
from moorage.core.snapshot import capture, restore
from moorage.wire.config import parse_config
from moorage.wire.decisions import MAX_TEXT_BYTES
from moorage.wire.errors import InvalidConfig
from moorage.wire.events import parse_event
from tests.core.histories import THEMES, scenery, write_history
from tests.core.histories.dice import Dice
from tests.seeded import seeded

ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1,
    1.5,
    2**31 - 1,
    2**63 - 1,
    2**64,
    1e308,
    [],
    {},
    [None],
    [[]],
    {"": {}},
    "",
    " ",
    "/",
    "a/b",
    "\0",
    "\x1b[31m",
    "é" * 390,
    "x" * 5000,
    "*",
    "8Ei",
    "1n",
    "100%",
    "²",
    "0001-01-01T00:00:00+14:00",
    "9999-12-31T23:59:59-14:00",
    "pods",
    "Pod",
    "Node",
    "DELETED",
]
NOW = datetime(2026, 1, 5, tzinfo=UTC)


def places(value):
    """(container, key) for everything within `value`."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def spoil(dice, document):
    document = copy.deepcopy(document)
    container, key = dice.choice(list(places(document)))
    odd = copy.deepcopy(dice.choice(ODD_VALUES))
    if isinstance(container, dict) and dice.chance(0.2):
        container[str(odd)] = container.pop(key)
    else:
        container[key] = odd
    return document


def check_cycles(batches, config=None):
    engine, standby = Engine(), Engine()
    for records in batches:
        cycle = OpenCycle(engine, NOW, config=config)
        for record in records:
            cycle.take(parse_event(record), "fuzz")
        row = msgspec.json.encode(cycle.close(1000))
        logged = msgspec.json.decode(row, type=Cycle)
        assert len(logged.events) == len(records)
        assert not logged.full
        assert b"\\u0000" not in row.replace(b"\\\\", b"")
        for decision in logged.decisions:
            assert len(getattr(decision, "message", "").encode()) <= MAX_TEXT_BYTES
        fold(standby, logged)
    state = b"".join(capture(engine))
    assert b"".join(capture(standby)) == b"".join(capture(restore([*capture(engine)]))) == state


def spoilt_batches(dice, share):
    theme = dice.choice([each for each in THEMES.values() if each.nodes < 10])
    return [
        [json.dumps(spoil(dice, e) if dice.chance(share) else e).encode() for e in round_.events]
        for round_ in write_history(theme, dice.random())[:8]
    ]


@seeded(40)
@given(st.integers().map(Dice))
def test_histories_with_odd_values_in_any_field(dice):
    check_cycles(spoilt_batches(dice, 0.5))


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "object", "kind", "metadata", "name"]), inner)
    ),
    max_leaves=8,
)


@seeded(150)
@given(st.lists(st.binary() | json_values.map(json.dumps).map(str.encode), max_size=3))
def test_any_bytes(records):
    check_cycles([records])


@seeded(25)
@given(st.integers().map(Dice))
def test_configurations_with_odd_values_in_any_field(dice):
    batches = spoilt_batches(dice, 0)[:2]
    for _ in range(12):
        try:
            config = parse_config(spoil(dice, scenery.config(dice, profiles=1)))
        except InvalidConfig as error:
            assert str(error)
        else:
            check_cycles(batches, config)
