"""Runs the checks against a machine, and journals what the rules conclude."""

import re
from collections.abc import Sequence

from triage.checks.base import Case, Check
from triage.checks.causes import consolidated
from triage.checks.reading import Reading, together
from triage.checks.registry import SWEEPS
from triage.checks.thresholds import Thresholds
from triage.core.errors import Refused
from triage.core.events import Assessed, Event, FindingDropped, Read
from triage.core.evidence import substantiated
from triage.core.models import Finding, Gap, Identity
from triage.core.reader import Probe, Reader
from triage.core.state import State


def sweep(reader: Reader, thresholds: Thresholds, after: str = "", checks: Sequence[Check] | None = None) -> Assessed:
    """`after` names the remediation that prompts a second look."""
    state = reader.session.state
    assert state.identity
    checks = checks or SWEEPS.get(reader.transport.sweep or "", ())
    checks = [check for check in checks if check.rerun or not after]
    symptom = state.created.symptom
    cases = {
        check: Case(
            state.identity,
            thresholds,
            symptom,
            suspected=bool(check.symptoms and re.search(check.symptoms, symptom, re.IGNORECASE)),
            earlier=[finding for finding in state.findings.values() if finding.check == check.name],
        )
        for check in checks
    }
    _drive(together(_examined(check, case) for check, case in cases.items()), reader)

    findings: list[Finding] = []
    dropped: list[Event] = []
    for check, case in sorted(cases.items(), key=lambda item: not item[1].suspected):
        for finding in case.findings:
            try:
                findings.append(substantiated(_filed(finding, check, state.identity), state.reads))
            except Refused as refusal:
                dropped.append(FindingDropped(title=finding.title, reason=str(refusal)))
                reason = f"a rule fired ({finding.title}) but could not prove it. Look at that yourself."
                case.unchecked(check.name, reason, emergency=True)
    rerun = {check.name for check in checks}
    standing = [finding for finding in state.open_findings if finding.check not in rerun]
    fired = dict.fromkeys(finding.key for case in cases.values() for finding in case.findings)
    silent = [it for it in state.findings.values() if it.check in rerun and it.key not in fired]
    gaps = {check.name: tuple(case.gaps) for check, case in cases.items() if case.gaps}
    assessed = Assessed(
        checks=tuple(check.name for check in checks),
        findings=tuple(consolidated(findings, symptom, standing)),
        fired=tuple(fired),
        gaps=gaps,
        overview={label: text for case in cases.values() for label, text in case.overview.items()},
        after=after,
        cleared=tuple(it.key for it in silent if _could_look(it, gaps.get(it.check, ()), state, after)),
    )
    reader.session.record(*dropped, assessed)
    return assessed


def _could_look(finding: Finding, gaps: Sequence[Gap], state: State, after: str) -> bool:
    """Whether its check sees all that it saw when it found this. A rule that went blind has not been satisfied."""
    when_found = next(it for it in reversed(state.assessments) if finding.key in it.fired)
    blind_then = {gap.check for gap in when_found.gaps.get(finding.check, ())}
    # Its own fix may leave nothing to look at. Another change that stops a server has not renewed its certificate.
    aimed_at = bool(after) and finding.key in (state.remediations[after].remediation.fixes or ())
    return all(gap.check in blind_then or (aimed_at and not gap.applicable) for gap in gaps)


def _filed(finding: Finding, check: Check, identity: Identity) -> Finding:
    """The hardware checks know a mounted system's disks by where the live system has them."""
    holds_it = identity.mounted_at in finding.endangers
    endangers = ("/",) * holds_it if identity.mounted_at else finding.endangers
    return finding.model_copy(update={"check": check.name, "endangers": endangers})


def _examined(check: Check, case: Case) -> Reading[None]:
    try:
        yield from check.examine(case)
    except Exception as error:  # odd output must cost one check, and must never pass for health
        reason = f"its output could not be understood ({type(error).__name__}: {error}). Please report this."
        case.unchecked(check.name, reason, emergency=check.emergency)


def _drive(reading: Reading[list[None]], reader: Reader) -> None:
    """Answers each round of probes. No command runs twice in a sweep, even in one that is resumed."""
    state = reader.session.state
    source = f"sweep:{len(state.assessments)}"
    known: dict[str, Read] = {read.command: read for read in state.reads.values() if read.source == source}
    try:
        probes: list[Probe] = next(reading)
        while True:
            new = {probe.command: probe for probe in probes if probe.command not in known}
            known |= zip(new, reader.read(list(new.values()), source), strict=True)
            probes = reading.send([known[probe.command] for probe in probes])
    except StopIteration:
        return
