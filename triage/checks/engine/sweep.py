"""Runs checks against a machine, and journals what their rules conclude."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from traceback import extract_tb

from triage.checks.engine.check import Case, Check
from triage.checks.engine.lead import Lead, with_causes_named
from triage.checks.engine.output import Incomplete, Memo, Output
from triage.checks.engine.ranking import consolidated
from triage.checks.engine.reading import Reading
from triage.checks.thresholds import Thresholds
from triage.core.errors import Refused
from triage.core.events import Assessed, Event, FindingDropped, Read
from triage.core.evidence import Quotable
from triage.core.models import Finding, Gap, Identity, Level
from triage.core.reader import Probe, Reader
from triage.core.regex import Regex
from triage.core.state import State
from triage.core.text import one_line

BROKE = "the check broke"
UNPROVEN = "a rule fired"
_MOST_ROUNDS = 300
_NOT_A_CHECK = Regex(r"/triage/checks/(?:engine/|plugins\.py)|/pydantic/|/lib/python[\d.]+/(?!\w+-packages/)|^<")


def sweep(
    reader: Reader,
    checks: Sequence[Check],
    thresholds: Thresholds,
    after: str = "",
    first: Sequence[Check] = (),
    *,
    weighs_symptom: bool = True,
) -> Assessed:
    """`after` names the remediation that prompts a second look. The others follow the leads of the `first` checks."""
    state = reader.session.state
    source = f"sweep:{len(state.assessments)}"
    fresh = (read for seq, read in state.reads.items() if seq > state.alerts.stale_before)
    known = {read.command: read for read in fresh if read.source == source}
    outputs: dict[str, list[Output]] = {}

    def run(checks: Sequence[Check], leads: Sequence[Lead]) -> dict[Check, Case]:
        cases = {
            check: _case_for(check, state, thresholds, after, leads) for check in checks if check.rerun or not after
        }
        readings = (examined(check, case, outputs.setdefault(check.name, [])) for check, case in cases.items())
        answer(readings, reader, source, known)
        return cases

    leading = run(first, ())
    leads = [lead for case in leading.values() if not _is_accepted(case, state) for lead in case.leads]
    cases = run(checks, leads) | leading
    findings, dropped = _proven(cases, state)

    names = [check.name for check in cases]
    standing = [finding for finding in state.open_findings if finding.check not in names]
    fired = dict.fromkeys(finding.key for case in cases.values() for finding in case.findings)
    # A fault may only have moved into the part that was cut.
    uncut = [name for name in names if not any(output.cut for output in outputs[name])]
    silent = [finding for finding in state.findings.values() if finding.check in uncut and finding.key not in fired]
    gaps = {check.name: tuple(dict.fromkeys(case.gaps)) for check, case in cases.items() if case.gaps}
    findings = with_causes_named(consolidated(findings, _symptom(state, leads), standing), leads)
    new = [finding.key for finding in findings if finding.key not in state.findings]
    led: tuple[str, ...] = ()
    if weighs_symptom and state.symptom and new:
        shown_anyway = _shown_without_symptom(cases, leads, reader, source, known)
        led = tuple(key for key in new if key not in shown_anyway)
    assessed = Assessed(
        checks=tuple(names),
        findings=tuple(findings),
        fired=tuple(fired),
        gaps=gaps,
        overview={label: text for case in cases.values() for label, text in case.overview.items()},
        after=after,
        cleared=tuple(
            finding.key for finding in silent if _could_look(finding, gaps.get(finding.check, ()), state, after)
        ),
        suspected=tuple(check.name for check, case in cases.items() if case.suspected),
        led=led,
    )
    reader.session.record(*dropped, assessed)
    return assessed


def _case_for(check: Check, state: State, thresholds: Thresholds, after: str, leads: Sequence[Lead]) -> Case:
    assert state.identity
    symptom = _symptom(state, leads if check.follows_leads else ())
    return Case(
        state.identity,
        thresholds,
        symptom,
        suspected=check.is_suspected_by(symptom),
        earlier=[finding for finding in state.findings.values() if finding.check == check.name],
        emergency=check.emergency,
        since_change=(datetime.now(UTC) - state.changed_at).total_seconds() if state.changed_at else math.inf,
        unproven=[finding for finding in _unproven(state, after) if finding.check == check.name],
    )


def _symptom(state: State, leads: Sequence[Lead]) -> str:
    return "\n".join(filter(None, [state.symptom, *(lead.symptom for lead in leads)]))


def _shown_without_symptom(
    cases: dict[Check, Case], leads: Sequence[Lead], reader: Reader, source: str, known: dict[str, Read]
) -> set[str]:
    """The keys that a plain sweep would find, or find an effect of. Nearly all of its reads are known by now."""
    plain = {}
    for check, case in cases.items():
        if case.findings:
            symptom = "\n".join(lead.symptom for lead in leads if lead.symptom and check.follows_leads)
            plain[check] = Case(case.identity, case.thresholds, symptom, suspected=check.is_suspected_by(symptom))
    answer((examined(check, case, []) for check, case in plain.items()), reader, source, known)
    return {key for case in plain.values() for finding in case.findings for key in (finding.key, *finding.caused_by)}


def _is_accepted(case: Case, state: State) -> bool:
    return any(state.acceptance_of(finding) for finding in (*case.findings, *case.earlier))


def _unproven(state: State, after: str) -> list[Finding]:
    """What a change has left open, but for that at which it was aimed with a check that failed before."""
    change = state.remediations.get(after)
    claimed = change.remediation.fixes or () if change and change.check_failed_before else ()
    return [finding for finding in state.open_findings if finding.key not in claimed] if state.changed_at else []


def examined(check: Check, case: Case, outputs: list[Output]) -> Reading[None]:
    """Whatever becomes of the check, each thing that it could not read in full is listed."""
    try:
        yield from _supervised(check.examine(case), outputs)
    except Incomplete:
        pass
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # it must cost one check, and must never pass for health
        remedy = f"Mend or uninstall the plug-in {check.plugin}." if check.plugin else "Please report this."
        case.unchecked(check.name, f"{BROKE} ({describe_error(error)}). {remedy}", emergency=True)
    for output in outputs:
        if not output.is_whole and not output.accounted_for:
            case.unchecked(output.about or check.name, output)


def describe_error(error: BaseException) -> str:
    """With the last line of a check's own that led to it."""
    message = one_line(str(error), 200)
    if "'generator' object" in message:
        message += "; is a `yield from` missing?"
    frames = [frame for frame in extract_tb(error.__traceback__) if not _NOT_A_CHECK.search(frame.filename)]
    place = f", at {Path(frames[-1].filename).name} line {frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}: {message}{place}"


def _supervised(reading: Reading[None], outputs: list[Output]) -> Reading[None]:
    """Passes a check's reads on, and keeps what comes back."""
    try:
        probes = next(reading)
        for _ in range(_MOST_ROUNDS):
            if not isinstance(probes, list) or not all(map(_is_probe, probes)):
                raise TypeError("it must ask for its reads with `yield from read(...)`, each command as one string")
            answers = yield probes
            outputs += answers
            probes = reading.send(answers)
    except StopIteration:
        return
    raise RuntimeError(f"it still asked for reads after {_MOST_ROUNDS} rounds")


def _is_probe(asked: object) -> bool:
    if not isinstance(asked, Probe) or not isinstance(asked.timeout, int | float | None):
        return False
    return isinstance(asked.command, str) and isinstance(asked.purpose, str) and bool(asked.command.strip())


def answer(
    readings: Iterable[Reading[None]], reader: Reader, source: str, known: dict[str, Read], purpose: str = ""
) -> None:
    """Answers each round of probes. No command runs twice, and none that is `known` runs at all."""
    identity = reader.session.state.identity
    as_root = bool(identity and identity.root)
    memo: Memo = {}

    def advanced(reading: Reading[None], outputs: list[Output] | None = None) -> list[Probe]:
        """What it asks next that needs the machine, or nothing once it has ended. It waits for no other read."""
        with suppress(StopIteration):
            probes = next(reading) if outputs is None else reading.send(outputs)
            while all(probe.command in known for probe in probes):
                probes = reading.send(outputs_for(probes))
            return probes
        return []

    def outputs_for(probes: Sequence[Probe]) -> list[Output]:
        return [Output(known[probe.command], about=probe.purpose, as_root=as_root, memo=memo) for probe in probes]

    waiting = {reading: probes for reading in readings if (probes := advanced(reading))}
    while waiting:
        asked = (probe for probes in waiting.values() for probe in probes if probe.command not in known)
        new = {probe.command: replace(probe, purpose=purpose) if purpose else probe for probe in asked}
        known |= zip(new, reader.read(list(new.values()), source), strict=True)
        going_on = {reading: advanced(reading, outputs_for(probes)) for reading, probes in waiting.items()}
        waiting = {reading: probes for reading, probes in going_on.items() if probes}


def _proven(cases: dict[Check, Case], state: State) -> tuple[list[Finding], list[Event]]:
    """The findings whose quotes the journal holds, and a record of the others."""
    assert state.identity
    quotable = Quotable(state.reads)
    findings: list[Finding] = []
    dropped: list[Event] = []
    first_hand = {finding.key for check, case in cases.items() if not check.defers for finding in case.findings}
    for check in sorted(cases, key=lambda check: not cases[check].suspected):
        for finding in cases[check].findings:
            if check.defers and finding.key in first_hand and finding.level is not Level.EMERGENCY:
                continue
            try:
                findings.append(quotable.substantiated(_filed(finding, check, state.identity)))
            except Refused as refusal:
                dropped.append(FindingDropped(title=finding.title, reason=str(refusal)))
                reason = f"{UNPROVEN} ({finding.title}) but could not prove it: {refusal}"
                cases[check].unchecked(check.name, reason, emergency=True)
    return findings, dropped


def _filed(finding: Finding, check: Check, identity: Identity) -> Finding:
    endangers = finding.endangers
    if identity.mounted_at:  # the hardware checks know a mounted system's disks by where the live system has them
        endangers = ("/",) if identity.mounted_at in endangers else ()
    return finding.model_copy(update={"check": check.name, "endangers": endangers})


def _could_look(finding: Finding, gaps: Sequence[Gap], state: State, after: str) -> bool:
    """Whether its check sees all that it saw when it found this. A rule that went blind has not been satisfied."""
    when_found = next(assessed for assessed in reversed(state.assessments) if finding.key in assessed.fired)
    gaps_then = when_found.gaps.get(finding.check, ())
    blind_then = {gap.check for gap in gaps_then}
    if any(gap.reason.startswith(BROKE) or (gap.emergency and gap not in gaps_then) for gap in gaps):
        return False
    # Its own fix may leave nothing to look at. Another change that stops a server has not renewed its certificate.
    aimed_at = bool(after) and finding.key in (state.remediations[after].remediation.fixes or ())
    return all(gap.check in blind_then or (aimed_at and not gap.applicable) for gap in gaps)
