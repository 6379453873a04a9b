"""Diffs, and taking a change back out of a text."""

import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage.core.lines import take_back
from triage.core.names import journaled_name, system_name
from triage.remediation.diff import diff

TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "\n", "d"]), max_size=12).map("".join)


@pytest.mark.parametrize(
    ("before", "after", "now", "result", "lost"),
    [
        ("a b c", "a B c", "a B c d", "a b c d", None),
        ("a b c", "a B c", "A B C", "A b C", None),
        ("a b c", "a c", "a c d", "a b c d", None),
        ("a b", "a", "a c", "a b c", None),
        ("a b", "a", "a b c", "a b c", None),
        ("a", "a b", "z a b c", "z a c", None),
        ("a b c", "a B c", "a b c d", "a b c d", None),
        ("a b c", "a B c", "a X c d", "a b c d", ["X"]),
        ("a b=1", "a b=2", "a b=3 k l", "a b=1 k l", ["b=3"]),
        ("a b=1", "a b=2", "a k l b=3", "a k l b=1", ["b=3"]),
        ("a b ", "a B ", "a\r B\r c\r ", "a\r b\r c\r ", None),
        ("a b c", "a B c", "a c", "a b c", []),
        ("a d", "a b c d", "a b X c d", "a d", ["X"]),
    ],
)
def test_only_its_own_lines_are_taken_back(before, after, now, result, lost):
    taken = take_back(*(it.replace(" ", "\n") for it in (before, after, now)))
    assert (taken.text.replace("\n", " "), taken.lost if taken.overlaps else None) == (result, lost)


@given(TEXTS, TEXTS)
def test_with_one_change_only_the_result_is_exact(one, other):
    assert take_back(one, other, other) == (one, False, [])
    assert take_back(one, one, other) == (other, False, [])


@given(TEXTS, TEXTS, st.lists(st.tuples(st.integers(0, 12), st.integers(0, 999)), unique_by=lambda it: it[1]))
def test_no_later_line_vanishes_unreported(before, after, insertions):
    lines = after.split("\n")
    for place, number in insertions:
        lines.insert(place, str(number))
    taken = take_back(before, after, "\n".join(lines))
    assert {str(number) for _, number in insertions} <= {*taken.text.split("\n"), *taken.lost}


def test_a_diff_is_a_unified_one():
    before = [f"{number}\n" for number in range(30)]
    after = ["new\n", *before[:9], "nine\n", *before[10:29]]
    for old, new in ((before, after), ([], after), (before, [])):
        assert diff("a", "b", "".join(old), "".join(new)) == "".join(difflib.unified_diff(old, new, "a", "b"))


@pytest.mark.parametrize("new", ["debug=0", "debug=0\nlevel=2", "x" * 900])
def test_of_an_enormous_line_only_what_is_around_the_change_is_shown(new):
    before = f"{'n' * 50_000}\n{'a,' * 100_000}debug=1{',z' * 100_000}\n"
    shown = diff("f", "f", before, before.replace("debug=1", new))
    assert all(it in shown for it in ("a,debug=1,z", *new.split("\n"), "characters unchanged]"))
    assert len(shown) < 1500 + len(new)


def test_two_changes_far_apart_in_one_line_are_both_shown():
    middle = ",".join(f"key{number}" for number in range(9000))
    shown = diff("f", "f", f"a=1,{middle},z=1\n", f"a=2,{middle},z=2\n")
    assert ("+a=2," in shown, ",z=2\n" in shown, len(shown) < 1000) == (True, True, True)


@given(st.lists(st.binary(max_size=3) | st.sampled_from(["é".encode(), "\U0010fee9".encode()])).map(b"".join))
def test_any_name_survives_the_journal(raw):
    journaled = journaled_name(raw.decode(errors="surrogateescape")).encode().decode()
    assert system_name(journaled).encode(errors="surrogateescape") == raw
