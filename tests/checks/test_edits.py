"""Properties of the edits and corrections that repairs are made of."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage.checks.engine import Output
from triage.checks.facts.texts import Text
from triage.checks.repairs.edits import rewrite
from triage.checks.repairs.spelling import meant
from triage.core.events import Read

LINES = st.lists(st.text("ab ;", max_size=3), min_size=1, max_size=8)


@given(LINES, st.integers(0, 7))
def test_a_rewrite_changes_its_line_and_no_other(lines, index):
    index %= len(lines)
    text = "\n".join(lines) + "\n"
    edit = rewrite(Text("/a", Output(Read(command="cat", ran="cat", stdout=text, exit_code=0))), {index + 1: "new"})
    assert edit or not text.strip()
    if edit:
        assert text.replace(edit.old, edit.new).splitlines() == [*lines[:index], "new", *lines[index + 1 :]]


@pytest.mark.parametrize(
    ("word", "right"),
    [("dayly", "daily"), ("wekely", "weekly"), ("spoll", "spool"), ("app3", None), ("sometimes", None)],
)
def test_a_correction_is_never_a_guess(word, right):
    assert meant(word, ["daily", "weekly", "spool", "app1", "app2"]) == right


@pytest.mark.parametrize(
    ("word", "other", "right"),
    [
        ("tenant2", "tenant1", None),
        ("shard-12.db", "shard-21.db", None),
        ("tennant1", "tenant1", "tenant1"),
        ("app-1.2", "app-1.3", "app-1.3"),
        ("5018", "5081", "5081"),
    ],
)
def test_a_numbered_neighbour_is_no_misspelling(word, other, right):
    assert meant(word, [other]) == right
