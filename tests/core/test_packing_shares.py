"""The search for an arrangement of shares, against trying every one."""

from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from moorage.core.model.packing import fit_together
from tests.seeded import seeded

TENTHS = st.integers(1, 10).map(lambda tenths: 100 * tenths)


def fit_in_some_way(free, amounts):
    parts = [min(amount, 1000) for amount in amounts for _ in range(-(-amount // 1000))]
    return any(
        all(
            sum(part for part, at in zip(parts, places, strict=True) if at == number) <= left
            for number, left in enumerate(free)
        )
        for places in product(range(len(free)), repeat=len(parts))
    )


@seeded(400)
@given(
    st.lists(st.just(1000) | TENTHS, max_size=3),
    st.lists(TENTHS, max_size=5),
    st.sampled_from([[], [], [], [2000]]),
)
def test_shares_fit_if_any_arrangement_does(free, amounts, more):
    assert fit_together(free, amounts + more) == fit_in_some_way(free, amounts + more)


def test_shares_fit_that_best_fit_would_not_place():
    assert fit_together([1000, 1000], [500, 400, 300, 300, 300, 200])


def test_hundreds_of_shares_of_a_few_sizes_fill_a_node():
    assert fit_together([1000] * 16, [100] * 80 + [50] * 80 + [25] * 160)
