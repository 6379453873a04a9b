"""Every sign against its own example and near miss; the files that hold them; and the matcher."""

import re
from pathlib import Path

import pytest

from tests.support.cases import explained
from triage.checks import signs
from triage.checks.engine import Output
from triage.checks.facts.log import Line, Log
from triage.checks.rulebook.kernel import KERNEL_SEGFAULTS
from triage.checks.signs.matching import events_in, fixed_part, troubles_in
from triage.checks.signs.sign import HOUR, Sign, parse_signs
from triage.core.events import Read

FOLDER = Path(signs.__file__).parent
DECLARED = {
    f"{path.relative_to(FOLDER)} {number} {sign.rule.key}": sign
    for path in sorted(FOLDER.rglob("*.toml"))
    for number, sign in enumerate(parse_signs(path), 1)
}
FILE = """\
[parts]
PID = '\\d+'

[[sign]]
rule = "kernel.segfaults"
patterns = ['worker ${PID} died$']
kept = "6 hours"
example = "worker 7 died"
near_miss = "worker 7 done"
"""


def log_of(messages, age=0, pasted=True):
    source = Output(Read(command="cat log", ran="cat log", stdout="\n".join(messages), exit_code=0))
    return Log("server", [Line(message, message, source, age) for message in messages], pasted)


@pytest.mark.parametrize("name", DECLARED)
def test_a_sign_knows_its_example_and_spares_its_near_miss(name):
    sign = DECLARED[name]
    assert sign.near_miss.strip()
    assert events_in(log_of(sign.example.splitlines() * sign.least), [sign])
    assert events_in(log_of(sign.near_miss.splitlines() * sign.least), [sign]) == []


@pytest.mark.parametrize("name", [name for name in DECLARED if name.startswith("kernel/")])
def test_a_kernel_signs_example_gives_its_rules_finding(name):
    sign = DECLARED[name]
    paste = "".join(f"[ 5120.000000] {line}\n" for line in sign.example.splitlines() * sign.least)
    assert sign.rule.subjects_in(explained(paste).findings)


@pytest.mark.parametrize("text", [FILE, "\ufeff" + FILE.replace("\n", "\r\n")])
def test_a_file_gives_its_signs(tmp_path, text):
    (tmp_path / "mine.toml").write_bytes(text.encode())
    expected = Sign(KERNEL_SEGFAULTS, (r"worker \d+ died$",), "worker 7 died", "worker 7 done", kept=6 * HOUR)
    assert parse_signs(tmp_path / "mine.toml") == [expected]


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("kernel.segfaults", "kernel.segfault", "kernel.segfault"),
        ("${PID}", "${PIT}", "PIT"),
        ("6 hours", "6 moons", "moon"),
        ("kept", "keep", "keep"),
        ("['worker ${PID} died$']", "'died'", "must be a list"),
        ("[[sign]]", "[[sign]", "line 4"),
    ],
)
def test_a_faulty_sign_is_refused_with_its_file_and_its_fault(tmp_path, right, wrong, named):
    (tmp_path / "mine.toml").write_text(FILE.replace(right, wrong))
    with pytest.raises(RuntimeError, match=f"mine.toml .*{named}"):
        parse_signs(tmp_path / "mine.toml")


def test_the_fixed_part_of_each_pattern_is_a_run_of_its_top_level_literals():
    for pattern in (pattern for sign in DECLARED.values() for pattern in sign.patterns):
        parsed = re._parser.parse(pattern)
        literals = "".join(chr(value) if kind.name == "LITERAL" else "\0" for kind, value in parsed)
        assert (fixed_part(pattern) in literals, parsed.state.flags & re.IGNORECASE) == (True, 0), pattern


@pytest.mark.parametrize(
    ("count", "age", "details"),
    [
        (1, 0, []),
        (2, 0, ["The server log has 2 lines about it."]),
        (2, 3 * HOUR, ["The server log has 2 lines about it, the last 3 hours ago."]),
        (2, 25 * HOUR, []),
    ],
)
def test_the_matcher_serves_any_live_log(count, age, details):
    sign = Sign(KERNEL_SEGFAULTS, ("worker died",), example="worker died", near_miss="worker done", least_live=2)
    log = log_of([sign.example] * count, age, pasted=False)
    troubles = troubles_in(log, events_in(log, [sign]))
    assert [(trouble.subject, trouble.cause().detail) for trouble in troubles] == [("server", text) for text in details]
