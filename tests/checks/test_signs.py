"""Every sign, wherever it is declared, against its own example and near miss; and the matcher."""

import pkgutil
import re
from importlib import import_module

import pytest

from tests.support.cases import explained
from triage.checks import signs
from triage.checks.engine import Output
from triage.checks.facts.log import Line, Log
from triage.checks.rulebook.kernel import KERNEL_SEGFAULTS
from triage.checks.signs import kernel
from triage.checks.signs.matching import events_in, fixed_part, troubles_in
from triage.checks.signs.sign import HOUR, Sign
from triage.core.events import Read

DECLARED = {
    f"{found.name.removeprefix(signs.__name__)[1:]} {number} {sign.rule.key}": sign
    for found in pkgutil.walk_packages(signs.__path__, f"{signs.__name__}.")
    if not found.ispkg
    for number, sign in enumerate(vars(import_module(found.name)).get("SIGNS", ()), 1)
}


def log_of(messages, age=0, pasted=True):
    source = Output(Read(command="cat log", ran="cat log", stdout="\n".join(messages), exit_code=0))
    return Log("server", [Line(message, message, source, age) for message in messages], pasted)


@pytest.mark.parametrize("name", DECLARED)
def test_a_sign_knows_its_example_and_spares_its_near_miss(name):
    sign = DECLARED[name]
    assert sign.near_miss.strip()
    assert events_in(log_of(sign.example.splitlines() * sign.least), [sign])
    assert events_in(log_of(sign.near_miss.splitlines() * sign.least), [sign]) == []


@pytest.mark.parametrize("name", [name for name in DECLARED if name.startswith("kernel.")])
def test_a_kernel_signs_example_gives_its_rules_finding(name):
    sign = DECLARED[name]
    assert sign in kernel.SIGNS
    paste = "".join(f"[ 5120.000000] {line}\n" for line in sign.example.splitlines() * sign.least)
    assert sign.rule.subjects_in(explained(paste).findings)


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
