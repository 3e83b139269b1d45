"""The compiled kernel gives NumPy's answers to the last bit, and refuses what it cannot do."""

import contextlib
import math
import operator
import random
import weakref
from collections import Counter

import numpy as np
import pytest

from moorage.core.columns.intervals import upper_bound
from moorage.core.columns.recording import RecordedFeasible, RecordedRows, parameter, record
from moorage.core.columns.rows import AllRows, Column, Feasible, first_of_best

pytestmark = pytest.mark.usefixtures("compiled_kernel")

ARITHMETIC = [operator.add, operator.sub, operator.mul]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
LOGIC = [operator.and_, operator.or_, operator.xor]
HUGE = 2**62  # beside it, a float cannot tell one integer from the next


class Table:
    """Columns of each type, with many equal values and many that need rounding."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.size = size = int(rng.choice([1, 7, 256, 257, 700]))
        reals = [rng.normal(0, 100, size), rng.integers(-6, 6, size) / 2, rng.random(size)]
        self.reals = [Column(each) for each in reals]
        self.wholes = [Column(rng.integers(0, 4, size) + base) for base in (0, HUGE, HUGE)]
        self.truths = Column(rng.random(size) < 0.5)
        self.curve = Column(rng.random(5))


class Expression:
    """Random arithmetic, which is the same for any kind of `Rows`."""

    def __init__(self, seed, table, rows, amounts):
        self.dice, self.table, self.rows, self.amounts = random.Random(seed), table, rows, amounts
        self.earlier = []

    def real(self, depth):
        dice, rows = self.dice, self.rows
        if not depth:
            return rows.read(dice.choice(self.table.reals))
        if self.earlier and dice.random() < 0.1:
            return dice.choice(self.earlier)
        a = self.real(depth - 1)
        forms = [
            lambda: dice.choice(ARITHMETIC)(*self.either_way(a, self.operand(depth - 1))),
            lambda: dice.choice([rows.minimum, rows.maximum])(a, self.operand(depth - 1)),
            lambda: self.operand(depth - 1) / (abs(a) + 0.1),
            lambda: a / dice.choice([2.0, 3.0, 7]),
            lambda: rows.floor(a),
            lambda: rows.sqrt(abs(a)),
            lambda: rows.look_up(self.table.curve, rows.minimum(rows.maximum(a, -9.0), 9.0)),
        ]
        if isinstance(rows, Feasible):
            forms += [
                lambda: rows.rint(a),
                lambda: a - dice.choice([rows.lowest, rows.highest])(self.real(depth - 1)),
                lambda: a * rows.log(rows.count() + 2),
                lambda: a + rows.distinct(rows.read(self.table.wholes[0])),
            ]
        self.earlier.append(dice.choice(forms)())
        return self.earlier[-1]

    def operand(self, depth):
        forms = [self.real, self.real, self.truth, self.whole, lambda _: self.dice.random()]
        return self.dice.choice(forms)(depth)

    def whole(self, _):
        return self.dice.choice([*self.amounts, 3, *map(self.rows.read, self.table.wholes)])

    def truth(self, depth):
        dice, rows = self.dice, self.rows
        if not depth:
            return rows.read(self.table.truths)
        forms = [
            lambda: (COMPARISONS, self.real(depth - 1), dice.choice([1, self.real(depth - 1)])),
            lambda: (COMPARISONS, rows.read(dice.choice(self.table.wholes)), self.whole(0)),
            lambda: (LOGIC, self.truth(depth - 1), dice.choice([True, self.truth(depth - 1)])),
        ]
        operations, a, b = dice.choice(forms)()
        return dice.choice(operations)(*self.either_way(a, b))

    def either_way(self, a, b):
        return (a, b) if self.dice.random() < 0.5 else (b, a)


def test_random_arithmetic_is_numpys_to_the_last_bit():
    amounts, rows = (2, HUGE + 1), RecordedRows()
    for seed in range(600):
        table = Table(seed)
        wanted = Expression(seed, table, AllRows(table.size), amounts).real(4)
        got = Expression(seed, table, rows, [parameter(0), parameter(1)]).real(4)
        # A total has only 16 bits, so the kernel is asked whether its answer is NumPy's.
        made = record(lambda: (got == rows.read(Column(wanted))) + 1.0)  # noqa: B023
        totals = np.zeros(table.size, np.uint16)
        some = np.random.default_rng(seed).integers(0, table.size, seed % 300)
        made.refresh(totals, some, amounts)
        assert (totals == 2 * np.isin(np.arange(table.size), some)).all(), seed
        made.refresh(totals, None, amounts)
        assert (totals == 2).all(), seed


def test_random_arithmetic_that_compares_rows_is_numpys_to_the_last_bit():
    rows = RecordedFeasible()
    for seed in range(600):
        table = Table(seed)
        totals = np.random.default_rng(seed).integers(0, 2, table.size).astype(np.uint16)
        totals[0] = 1
        feasible, wanted = Feasible(totals), np.zeros(table.size)
        wanted[feasible.positions] = Expression(seed, table, feasible, []).real(4)
        last = feasible.positions[-1]
        wanted[last] = np.nextafter(wanted[last], np.inf)
        got = Expression(seed, table, rows, []).real(4)
        made = record(lambda: got != rows.read(Column(wanted)))  # noqa: B023
        assert made.choose(totals, None, []) == last, f"{seed}: not the first row that differs"


def test_no_parameters_within_a_range_give_more_than_its_upper_bound():
    rows, bounded = RecordedRows(), 0
    for seed in range(1000):
        table, dice = Table(seed), random.Random(seed)
        term = Expression(seed, table, rows, [parameter(0), parameter(1)] * 3).real(4)
        # The parameters are near the values that they are compared with.
        ends = (*sorted(dice.choices(range(5), k=2)), *sorted(dice.choices(range(1, 200), k=2)))
        amounts = dice.randint(*ends[:2]), dice.randint(*ends[2:])
        wanted = Expression(seed, table, AllRows(table.size), [*amounts] * 3).real(4)
        made = record(lambda: upper_bound(term) >= rows.read(Column(wanted)))  # noqa: B023
        if made and upper_bound(term) is not term:
            totals, bounded = np.zeros(table.size, np.uint16), bounded + 1
            made.refresh(totals, None, ends)
            assert totals.all(), seed
    assert bounded > 150


def test_the_logarithm_of_any_count_of_nodes_is_pythons():
    counts, rows = np.arange(2.0, 50_000), RecordedFeasible()
    wanted = Column(np.array([math.log(int(each)) for each in counts]))
    made = record(lambda: rows.log(rows.read(Column(counts))) == rows.read(wanted))
    totals = np.zeros(len(counts), np.uint16)
    made.refresh(totals, None, ())
    assert totals.all()


def test_the_best_row_is_the_first_of_equals_with_or_without_cells():
    for seed in range(200):
        rng, rows = np.random.default_rng(seed), RecordedFeasible()
        size = int(rng.integers(1, 900))
        given = Column(
            rng.choice([0.0, 65533, 65534], size) * (rng.random(size) < rng.random() ** 4)
        )
        totals = np.empty(size, np.uint16)
        best = record(lambda: rows.read(given)).refresh(totals, None, ())  # noqa: B023
        assert best == first_of_best(given.array), seed
        ceilings = totals + rng.integers(0, 2, size, np.uint16)
        assert record(lambda: rows.read(given)).best_under(ceilings, ()) == best, seed  # noqa: B023

        zones, exceptions = rng.integers(0, 3, size), rng.integers(0, size, seed % 9)
        bonus = Column(rng.integers(0, 3, 3)[zones] * 1.0)
        bonus.array[exceptions] = rng.integers(0, 3, len(exceptions))
        cells = (zones == np.arange(3)[:, None]).astype(np.uint16)
        made = record(lambda: rows.read(bonus))  # noqa: B023
        wanted = first_of_best((totals + bonus.array) * (totals > 0))
        assert made.choose(totals, cells, exceptions.tolist()) == wanted, seed
        assert made.choose(totals, None, []) == wanted, seed


UNRECORDABLE = {
    "if": lambda real, whole: 1.0 if real > 0 else 0.0,
    "min": lambda real, whole: min(real, 1.0),
    "a NumPy function": lambda real, whole: np.floor(real),
    "np.where": lambda real, whole: np.where(real > 0, 1.0, 0.0),
    "an array": lambda real, whole: np.ones(3) + real,
    "an index": lambda real, whole: np.ones(3).take(whole),
    "a method": lambda real, whole: real.max(),
    "a key": lambda real, whole: {0: 1.0}.get(whole, 0.0),
    "text": lambda real, whole: f"{whole}" == "0",
    "integers, which may wrap": lambda real, whole: whole * 100 > 0,
    "an integer against a float": lambda real, whole: whole < real,
    "a float against a huge integer": lambda real, whole: real < HUGE + 1,
    "more than 64 bits": lambda real, whole: whole < 2**63,
    "a sum of truths, which is their `or`": lambda real, whole: (real > 0) + (real > 1),
    "bits": lambda real, whole: whole & 1,
    "inversion": lambda real, whole: ~(real > 0),
    "a narrow column": lambda *_: RecordedRows().read(Column(np.ones(3, np.float32))),
    "a column with gaps": lambda *_: RecordedRows().read(Column(np.ones(6)[::2])),
    "a list of nodes": lambda *_: RecordedRows().outside([]),
}


@pytest.mark.parametrize("work", UNRECORDABLE.values(), ids=UNRECORDABLE)
def test_what_the_kernel_would_not_do_as_numpy_does_is_not_recorded(work):
    real, whole = (RecordedRows().read(Column(np.zeros(3, kind))) for kind in (float, int))
    assert record(lambda: real + whole) is not None
    assert record(lambda: work(real, whole)) is None


TOTALS = np.ones(4, np.uint16)
MISUSES = {
    "no such row": lambda made: made.refresh(TOTALS, np.array([4]), ()),
    "there is no such": lambda made: made.choose(TOTALS, TOTALS, [-1]),
    "too short": lambda made: made.refresh(np.ones(5, np.uint16), None, ()),
    "column is too": lambda made: made.choose(np.ones(5, np.uint16), None, []),
    "wrong type": lambda made: made.refresh(np.ones(4, np.uint8), None, ()),
    "of the wrong": lambda made: made.refresh(TOTALS, np.array([0], np.int32), ()),
    "read-only": lambda made: made.refresh(np.frombuffer(bytes(8), np.uint16), None, ()),
    "in no cell": lambda made: made.choose(TOTALS, TOTALS * 0, []),
    "is missing": lambda _: record(lambda: parameter(1)).refresh(TOTALS, None, (1,)),
    "other rows": lambda _: record(RecordedFeasible().count).refresh(TOTALS, None, ()),
}


@pytest.mark.parametrize("message", MISUSES)
def test_a_call_that_does_not_suit_the_record_is_refused(message):
    made = record(lambda: RecordedRows().read(Column(np.ones(4))))
    with pytest.raises(ValueError, match=message):
        MISUSES[message](made)


def test_any_list_of_steps_is_refused_or_runs_within_its_arrays(compiled_kernel):
    dice, ran = random.Random(0), Counter()
    wild = np.resize([np.nan, np.inf, -np.inf, 1e300, -1.0, 3.0], 300)
    arrays = [wild, wild[:0], wild[:9], np.full(300, -HUGE), np.ones(300, bool), wild[::2]]
    operands = [*range(-1, 6), *range(4), 1e300, 2**70, None, *arrays]
    for _ in range(300):
        steps, operations = ((compiled_kernel.read, wild),), dice.sample(range(-1, 30), 8)
        for _ in range(60):
            longer = (*steps, (dice.choice(operations), *dice.choices(operands, k=2)))
            try:
                made, steps = compiled_kernel.Record(longer), longer
            except (ValueError, TypeError, OverflowError):
                continue
            guarded = np.ones(302, np.uint16)
            with contextlib.suppress(ValueError):
                assert 0 <= made.choose(guarded[1:-1], None, []) < 300
                ran["choose"] += 1
            with contextlib.suppress(ValueError):
                assert -1 <= made.refresh(guarded[1:-1], None, (1, 2)) < 300
                assert -1 <= made.best_under(guarded[1:-1], (1, 2)) < 300
                ran["refresh"] += 1
            assert guarded[0] == guarded[-1] == 1
    assert min(ran["choose"], ran["refresh"]) > 300


def test_a_record_keeps_its_columns_alive_and_no_longer():
    array = np.ones(4)
    alive = weakref.ref(array)
    made = record(lambda: RecordedRows().read(Column(alive())))
    del array
    assert alive() is not None
    del made
    assert alive() is None
