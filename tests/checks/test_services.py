"""Properties of the parsers and edits behind the service rules."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage.checks.engine.thresholds import Thresholds
from triage.checks.services import FORMATS
from triage.checks.services.cause import Text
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


def printed(text):
    return Read(command="cat", ran="cat", stdout=text, exit_code=0)


@given(NOISE)
def test_parsers_take_any_text_and_quote_only_what_is_there(text):
    read, file = printed(text), Text("/a", printed(text))
    assert all(unit.name in text.replace("\r", "") for unit in parse_units(read))
    assert all(entry.text in text for entry in last_attempt(parse_journal(read)))
    for message in ('unexpected "}"', 'unknown directive "root"', "invalid number of arguments"):
        cause = slip(message, file, 2)
        assert all(text.count(step.old) == 1 for step in (cause.steps if cause else ()))
    for form in FORMATS:
        assert all(Quotable({0: read}).substantiated(finding) for finding in form.judge(read, Thresholds()) or ())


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
