import math
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.wire.quantity import format_amount, in_units, thousandths
from tests.core.plain.reading import SUFFIXES
from tests.seeded import seeded

THOUSANDTHS = [
    ("1", 1000),
    ("+1.", 1000),
    (".5", 500),
    ("-0", 0),
    ("500m", 500),
    ("0.0001", 1),
    ("1n", 1),
    ("1e3", 10**6),
    ("1E-2", 10),
    ("1E", 10**21),
    ("2G", 2 * 10**12),
    ("1.5Gi", 1536 * 2**20 * 1000),
    ("9007199254740993", 9007199254740993000),  # past what a float holds
    (2, 2000),
    (0.1, 100),
    (1.1, 1100),
    (1e-05, 1),
]
REFUSED = {
    "2GB": "write 2G or 2Gi",
    "2K": "write 2k or 2Ki",
    "512 mb": "write 512M or 512Mi",
    "": "write a number",
    ".": "write a number",
    "1\n": "write a number",
    "1_000": "write a number",
    "\N{ARABIC-INDIC DIGIT ONE}": "write a number",
    "nan": "write a number",
    "1e99999999": "write a number",
    "1" * 5000: "write a number",
    "-1": "negative",
    "9Ei": "the limit is 8Ei",
    "1e999": "the limit is 8Ei",
}


@pytest.mark.parametrize(("quantity", "amount"), THOUSANDTHS)
def test_quantities_are_exact(quantity, amount):
    assert thousandths(quantity) == amount


@pytest.mark.parametrize(("text", "remedy"), REFUSED.items(), ids=lambda text: text[:20])
def test_a_refusal_gives_the_remedy(text, remedy):
    with pytest.raises(ValueError, match=remedy):
        thousandths(text)


@seeded(300)
@given(st.decimals(0, 7, places=7), st.sampled_from(list(SUFFIXES)))
def test_every_suffix_agrees_with_fractions(number: Decimal, suffix):
    exact = Fraction(number) * SUFFIXES[suffix] * 1000
    assert thousandths(f"{number:f}{suffix}") == math.ceil(exact)


@seeded(500)
@given(st.text() | st.text("0123456789.eE+-KMGimn", max_size=12) | st.integers() | st.floats())
def test_anything_is_a_bounded_amount_or_is_refused_briefly(quantity):
    try:
        assert 0 <= thousandths(quantity) <= 2**63 * 1000
    except ValueError as error:
        assert str(error).startswith('"')
        assert len(str(error)) < 500


@seeded(200)
@given(
    st.sampled_from(["cpu", "memory", "example.com/gpu"]), st.integers(0, 999), st.integers(0, 50)
)
def test_a_formatted_amount_reads_back(resource, number, shift):
    units = number << shift
    assert in_units(resource, thousandths(format_amount(resource, units))) == units
