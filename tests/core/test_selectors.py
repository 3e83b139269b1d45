import math
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.core.model.label_indexes import LabelIndex, SelectorIndex
from moorage.core.model.selectors import InvalidSelector, Likeness, Matcher, parse_selector
from moorage.wire.fields import quoted
from tests.seeded import seeded

LABELS = {"app": "web", "example.com/size": "12", "empty": ""}
MATCHES = {
    "": True,
    "app": True,
    "!app": False,
    "!canary": True,
    "app=web": True,
    " app == web ": True,
    "app=we": False,
    "app!=web": False,
    "canary!=yes": True,
    "empty=": True,
    "canary=": False,
    "app in (db, web)": True,
    "app in(db)": False,
    "app notin (db,web)": False,
    "canary notin (yes)": True,
    "app in (db,web),!canary": True,
    "app in (db,web), canary": False,
    "example.com/size>9": True,
    "example.com/size>12": False,
    "example.com/size<13": True,
    "app>1": False,
}


@pytest.mark.parametrize(("text", "matches"), MATCHES.items())
def test_string_syntax(text, matches):
    assert parse_selector(text).matches(LABELS) is matches


@pytest.mark.parametrize("text", ["app=web*", "app=~web", "app=^web$", "app like web", "a in (.+)"])
def test_patterns_are_refused_with_the_alternatives(text):
    with pytest.raises(InvalidSelector, match=r"add a label.*SQL tables"):
        parse_selector(text)


@pytest.mark.parametrize("text", ["app in (a", "app,", ",", "=web", "!", "!a=b", "size>big", "a b"])
def test_malformed_text_is_refused_and_quoted(text):
    with pytest.raises(InvalidSelector) as caught:
        parse_selector(text)
    assert f'"{text}"' in str(caught.value)


@seeded(500)
@given(st.text() | st.lists(st.sampled_from([*"a1 ,()!=<>*\0", " in ", " notin "])).map("".join))
def test_any_text_is_read_to_its_end_or_is_refused_by_name(text):
    try:
        parse_selector(text)
    except InvalidSelector as error:
        assert str(error).startswith(f"selector {quoted(text)}: ")
    else:
        # If reading stopped early, a pattern at the end would pass unseen.
        with pytest.raises(InvalidSelector):
            parse_selector(f"{text}*")


def as_number(value):
    return int(value) if value and value.isdecimal() else math.nan


# What each form of clause asks of its label's value, which is None if the label is absent.
MEANINGS = {
    "K": lambda value: value is not None,
    "!K": lambda value: value is None,
    "K=x": lambda value: value == "x",
    "K=2": lambda value: value == "2",
    "K!=x": lambda value: value != "x",
    "K!=2": lambda value: value != "2",
    "K in (x,3)": lambda value: value in ("x", "3"),
    "K notin (1,2,02)": lambda value: value not in ("1", "2", "02"),
    "K>1": lambda value: as_number(value) > 1,
    "K>2": lambda value: as_number(value) > 2,
    "K<2": lambda value: as_number(value) < 2,
    "K<3": lambda value: as_number(value) < 3,
}
CLAUSES = [form.replace("K", key) for key in "ab" for form in MEANINGS]
# Every value that the clauses can tell apart, such as a spelling of 2 that none of them names.
VALUES = (None, "x", "other", "0", "1", "2", "02", "002", "3", "4")
EVERY_LABELLING = [
    {key: value for key, value in zip("ab", values, strict=True) if value is not None}
    for values in product(VALUES, repeat=2)
]
selectors = st.lists(st.sampled_from(CLAUSES), max_size=3).map(",".join).map(parse_selector)


@seeded(200)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(list(MEANINGS))), max_size=4))
def test_a_selector_asks_what_each_of_its_clauses_means(clauses):
    selector = parse_selector(",".join(form.replace("K", key) for key, form in clauses))
    for labels in EVERY_LABELLING:
        expected = all(MEANINGS[form](labels.get(key)) for key, form in clauses)
        assert selector.matches(labels) is expected


@seeded(200)
@given(selectors, selectors)
def test_a_matcher_agrees_with_its_selector(first, second):
    matcher = Matcher(first & second)
    for labels in EVERY_LABELLING:
        assert matcher.matches(labels) is (first.matches(labels) and second.matches(labels))


@seeded(100)
@given(st.lists(st.sampled_from([c for c in CLAUSES if not {"<", ">"} & {*c}]), max_size=6))
def test_labels_that_are_alike_meet_the_same_selectors(clauses):
    chosen = [parse_selector(each) for each in clauses]
    likeness, verdicts = Likeness(chosen), {}
    for labels in EVERY_LABELLING:
        met = [each.matches(labels) for each in chosen]
        assert verdicts.setdefault(likeness.of(labels), met) == met


@seeded(60)
@given(st.lists(selectors, max_size=5))
def test_both_indexes_find_every_match_once_and_empty_out(chosen):
    labellings = {str(number): labels for number, labels in enumerate(EVERY_LABELLING)}
    forward, reverse = LabelIndex(), SelectorIndex()
    for name, labels in labellings.items():
        forward.add(name, "", labels)
    for number, selector in enumerate(chosen):
        reverse.add(selector, number)
    for number, selector in enumerate(chosen):
        candidates = list(forward.candidates([selector, *chosen[:1]]))
        for name, labels in labellings.items():
            if selector.matches(labels):
                assert candidates.count(name) == reverse.candidates(labels).count(number) == 1
    for number, selector in enumerate(chosen):
        reverse.remove(selector, number)
    for name, labels in labellings.items():
        forward.remove(name, "", labels)
    assert not reverse
    assert not any(forward.by_key.values())
