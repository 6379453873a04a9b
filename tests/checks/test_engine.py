"""What the engine does for every rule."""

import random

import pytest

from tests.support.cases import identity_of, output, swept
from triage import Cause, Check, Impact, Rule, Verification, read, replay
from triage.app.replay import gate_for, recorded_session
from triage.checks.engine import Fact, first_of, lines_of, read_batched, separately
from triage.checks.engine.sweep import sweep
from triage.checks.thresholds import Thresholds
from triage.core.outcome import outcome_of
from triage.core.reader import Reader
from triage.core.redaction import Redactor
from triage.transports.recorded import RecordedMachine

PRESENT = Rule("test.present", Impact.DEGRADED, title="{subject} is there")
ABSENT = Rule("test.absent", Impact.DEGRADED, title="{subject} is not there")
WHOLE = "alpha 1\nbeta 2\n"
NOT_WHOLE = {
    "cut": ({"stdout": "alpha 1\n\n[... 9,000 bytes cut ...]\nbeta 2\n", "cut": True}, "only part was read"),
    "timed out": ({"stdout": WHOLE, "timed_out": True}, "timed out"),
    "denied": ({"stdout": WHOLE, "stderr": "cat: Permission denied", "exit_code": 1}, "permission denied"),
    "partly unparsed": (WHOLE + "gamma\n", "could not be understood (gamma)"),
}


def table():
    output = yield from read("cat /table", about="the table")
    for line in lines_of(output.seen):
        if line and len(line.split()) != 2:
            output.mark_unparsed(line)
    if not output.ok:
        output.mark_unanswered()
    return Fact({line.split()[0]: output.quote(line) for line in lines_of(output.seen) if line}, [output])


def examine(case):
    def present():
        rows = (yield from table()).seen
        case.report(PRESENT.finding("alpha", Cause(evidence=rows["alpha"])))

    def absent():
        rows = (yield from table()).whole
        case.report(ABSENT.finding("delta", Cause(evidence=rows["beta"])))

    yield from separately([absent(), present()])


def only_reads(case):
    yield from table()


def test_a_whole_fact_shows_what_is_there_and_what_is_not():
    assert set(replay(Check("test", examine), {"cat /table": WHOLE})) == {"test.present:alpha", "test.absent:delta"}


@pytest.mark.parametrize("trouble", NOT_WHOLE)
def test_a_fact_that_is_not_whole_shows_only_what_is_there_and_is_one_gap(trouble):
    answer, reason = NOT_WHOLE[trouble]
    state = swept([Check("one", examine), Check("other", only_reads)], {"cat /table": answer})
    assert list(state.findings) == ["test.present:alpha"]
    assert [(gap.check, reason in gap.reason) for gap in state.gaps] == [("the table", True)]


@pytest.mark.parametrize(
    ("answer", "level"),
    [(WHOLE, "self_care"), *((NOT_WHOLE[name][0], "routine") for name in ("cut", "partly unparsed"))],
)
def test_what_went_unread_forbids_self_care(answer, level):
    assert outcome_of(swept([Check("test", only_reads)], {"cat /table": answer})).level == level


def test_a_cause_that_cannot_see_gives_way_to_the_next():
    def lines(path):
        output = yield from read(f"cat {path}")
        return Cause(path, output.quote(*output.lines))

    def diagnose(case):
        case.report(PRESENT.finding("it", (yield from first_of([lines("/large"), lines("/small")]))))

    outputs = {"cat /large": {"stdout": WHOLE, "cut": True}, "cat /small": WHOLE}
    assert replay(Check("test", diagnose), outputs, unchecked=["test"])["test.present:it"].title.endswith("/small")


def test_any_number_of_arguments_is_read_in_commands_that_the_gate_takes():
    paths = [f"/srv/a folder/{number}" for number in range(5000)]

    def batched(case):
        yield from read_batched("ls -d", paths)

    reads = swept([Check("test", batched)], {"ls -d ...": ""}).reads.values()
    assert ([read.refusal for read in reads if read.refusal], len(reads) < 20) == ([], True)
    assert sum(read.command.count("/srv/") for read in reads) == len(paths)


@pytest.mark.parametrize(
    ("steps", "verify", "offered"),
    [
        (["rm /x"], Verification(command="test ! -e /x"), True),
        (["rm /x"], None, False),
        (["rm /x", None], Verification(command="test ! -e /x"), False),
        (["rm /[REDACTED]"], Verification(command="test ! -e /x"), False),
    ],
)
def test_a_fix_is_offered_only_when_it_is_whole_and_can_be_checked(steps, verify, offered):
    assert bool(PRESENT.finding("x", Cause().mended("Remove it", *steps, verify=verify)).fix) is offered


@pytest.mark.parametrize(
    ("outputs", "unchecked", "complaint"),
    [
        ({}, ["the table"], "No answer is recorded for: cat /table"),
        ({"cat /table": WHOLE, "cat /other": ""}, [], "Never read: cat /other"),
        ({"cat /table": None}, [], "Unexpected gap in `the table`"),
        ({"cat /table": WHOLE}, ["the table"], "Expected a gap in `the table`"),
    ],
)
def test_a_replay_fails_on_a_case_that_does_not_fit_its_check(outputs, unchecked, complaint):
    with pytest.raises(AssertionError, match=complaint):
        replay(Check("test", only_reads), outputs, unchecked=unchecked)


@pytest.mark.parametrize(
    ("before", "after", "cleared"),
    [
        (WHOLE, "beta 2\n", True),
        (WHOLE + "noise\n", "beta 2\nnoise\n", True),
        ({"stdout": WHOLE, "cut": True}, {"stdout": "beta 2\n", "cut": True}, False),
        ("noise\n" + WHOLE, "noise\nalpha-1\n", False),
        ("noise\n" + WHOLE, "noise\nbreak 1\n", False),
    ],
)
def test_a_finding_is_cleared_only_by_a_check_that_sees_as_much_as_it_did(before, after, cleared, home):
    def look(case):
        rows = (yield from table()).seen
        assert "break" not in rows
        if "alpha" in rows:
            case.report(PRESENT.finding("alpha", Cause(evidence=rows["alpha"])))

    identity = identity_of({})
    session = recorded_session(home, identity)
    for answer in (before, after):
        reader = Reader(session, RecordedMachine({"cat /table": answer}), gate_for(identity), Redactor(), 30)
        assessed = sweep(reader, [Check("the table", look)], Thresholds())
    assert bool(assessed.cleared) is cleared


@pytest.mark.parametrize("seed", range(8))
def test_lines_that_are_taken_a_few_at_a_time_are_the_same_lines(seed, monkeypatch):
    monkeypatch.setattr("triage.checks.engine.output._SPLIT_AT_ONCE", seed)
    chance = random.Random(seed)
    for length in range(40):
        text = "".join(chance.choices("a\n\r\f", k=length))
        assert list(output(text).seen_lines()) == lines_of(text)


def test_a_check_spends_no_round_trip_on_what_is_known(monkeypatch):
    def reading(*commands):
        def examine(case):
            for asked in commands:
                yield from read(asked)

        return Check(commands[-1], examine)

    batches, run_reads = [], RecordedMachine.run_reads
    monkeypatch.setattr(
        RecordedMachine, "run_reads", lambda self, asked: batches.append(len(asked)) or run_reads(self, asked)
    )
    swept([reading("id", "uptime", "date"), reading("uptime", "id", "uptime", "id", "hostname")], {})
    assert batches == [2, 2]
