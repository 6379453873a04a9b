"""Properties of the parsers and edits behind the service rules."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage.checks.engine.thresholds import Thresholds
from triage.checks.services import FORMATS
from triage.checks.services.access import parse_nodes
from triage.checks.services.cause import Text, meant
from triage.checks.services.crontab import jobs_in, split_files
from triage.checks.services.nginx_syntax import slip
from triage.checks.services.systemd import last_attempt, parse_journal, parse_units
from triage.core.events import Read
from triage.core.evidence import Quotable

PIECES = [
    *" \n\r\t{};#=*/-,@|é",
    *("app.service", " loaded failed failed ", "Id=", "\n   Loaded: ", "Active: failed", "ActiveState=failed"),
    *("Mar 02 10:00:01 web systemd[1]: ", "app.service: Failed with result", "Started ", "nginx: [emerg] "),
    *("644|root|root|regular file|/a", "==> /a <==\n", "* * * * * ", "99", "root", "listen 80", "server"),
]
NOISE = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
LINES = st.lists(st.text("ab ;", max_size=3), min_size=1, max_size=8)


def printed(text):
    return Read(command="cat", ran="cat", stdout=text, exit_code=0)


@given(NOISE)
def test_parsers_take_any_text_and_quote_only_what_is_there(text):
    read, file = printed(text), Text("/a", printed(text))
    assert all(unit.name in text.replace("\r", "") for unit in parse_units(read))
    assert all(entry.text in text for entry in last_attempt(parse_journal(read)))
    assert all(path in text for path in (*parse_nodes(read), *split_files(read)))
    assert all(job.command in file.line(job.number) for job in jobs_in(file))
    for message in ('unexpected "}"', 'unknown directive "root"', "invalid number of arguments"):
        cause = slip(message, file, 2)
        assert all(text.count(step.old) == 1 for step in (cause.steps if cause else ()))
    for form in FORMATS:
        assert all(Quotable({0: read}).substantiated(finding) for finding in form.judge(read, Thresholds()) or ())


@given(LINES, st.integers(0, 7))
def test_a_rewrite_changes_its_line_and_no_other(lines, index):
    index %= len(lines)
    text = "\n".join(lines) + "\n"
    edit = Text("/a", printed(text)).rewrite({index + 1: "new"})
    assert edit or not text.strip()
    if edit:
        assert text.replace(edit.old, edit.new).splitlines() == [*lines[:index], "new", *lines[index + 1 :]]


@given(st.lists(st.text("a \n", max_size=6), min_size=1, max_size=4))
def test_files_come_back_whole_from_head(contents):
    files = split_files(printed("\n".join(f"==> /{name} <==\n{text}" for name, text in enumerate(contents))))
    assert [(file.read.stdout, ended) for file, ended in files.values()] == [(it, it[-1:] == "\n") for it in contents]


@pytest.mark.parametrize(
    ("word", "right"), [("dayly", "daily"), ("wekely", "weekly"), ("app3", None), ("sometimes", None)]
)
def test_a_correction_is_never_a_guess(word, right):
    assert meant(word, ["daily", "weekly", "app1", "app2"]) == right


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


@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("srv-a.mount", "/srv/a"),
        (r"mnt-old\x2ddisk.mount", "/mnt/old-disk"),
        (r"caf\xc3\xa9.mount", "/café"),
        ("a.path", ""),
    ],
)
def test_a_mount_unit_spells_its_mount_point(name, point):
    assert [unit.mount_point for unit in parse_units(printed(f"Id={name}\n"))] == [point]
