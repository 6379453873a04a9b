"""Judges what a service manager, a journal or a configuration test printed, with no machine to ask."""

import json
import re
from collections.abc import Iterator

from triage.checks.base import Format
from triage.checks.engine.thresholds import Thresholds
from triage.checks.services.cause import cite, cite_matching
from triage.checks.services.systemd import AVOID, ERROR, NAME, STATES, parse_journal
from triage.core.events import Read
from triage.core.models import Category, Evidence, Finding, Impact

_ROW = rf"^\W{{0,4}}({NAME}) ++(?:loaded|not-found|masked|bad-setting|error) ++(\S++) ++(\S++)"
_NO_ROWS = r"^ *+0 loaded units listed"
_HEADING = rf"^\W{{0,4}}({NAME})(?: - .*)?\n *+Loaded: "
_STEPS = {
    "200": "its working directory cannot be entered",
    "203": "its program is missing or cannot be executed",
    "209": "its output file cannot be opened",
    "216": "its group does not exist",
    "217": "its user does not exist",
    "226": "a path in its sandbox settings does not exist",
}
_REJECTED = {
    "nginx": r"^(?:nginx: |[\d/]{10} [\d:]{8} )\[emerg\] .*|^nginx: configuration file .* test failed",
    "sshd": r"^/\S*sshd_config\S*+ line \d++: (?!Deprecated|Unsupported option).*|^sshd: no hostkeys available.*",
    "apache": r"^(?:AH00526|apache2|httpd): Syntax error on line \d++ of .*",
}
_ACCEPTED = r"^nginx: configuration file .* test is successful|^Syntax OK$|^/\S*sshd_config\S*+ line \d++: Deprecated"
_OPENRC = r"^ ?([\w.@-]++) ++\[ *+(started|stopped|crashed|failed|starting|inactive)\b.*\]$"
_SUPERVISOR = r"^([\w.:@-]++) ++(RUNNING|STOPPED|STARTING|EXITED|FATAL|BACKOFF)(?: {2,}+\S.*)?$"


def _down(name: str, state: str, evidence: tuple[Evidence, ...], why: str = "") -> Finding:
    title = f"{name} {STATES[state]}" + (f": {why}" if why else "")
    return Finding(
        key=f"unit.{state}:{name}",
        title=title,
        explanation=f"{title}. Proving the cause takes its log and its files.",
        category=Category.SOFTWARE_FIXABLE,
        impact=Impact.SERVICE_DOWN,
        evidence=evidence,
        advice=f"Read the log of {name}, or run Triage against the machine. Remove the cause, then start it.",
        avoid=AVOID,
    )


def _state(active: str, sub: str) -> str | None:
    return "failed" if active == "failed" else "crash_loop" if sub.startswith("auto-restart") else None


def _why(read: Read, text: str) -> tuple[str, tuple[Evidence, ...]]:
    entries = parse_journal(read.model_copy(update={"stdout": text}))
    telling = [it for it in entries if it.by not in ("systemd", "init") and ERROR.search(it.text)]
    if telling:
        return f'it said "{telling[-1].text.strip()[:240]}"', telling[-1].evidence
    status = re.search(r"(?:status|ExecMainStatus)=(2\d\d)\b", text)
    return _STEPS.get(status[1], "") if status else "", ()


def _listing(read: Read, _: Thresholds) -> list[Finding] | None:
    if read.stdout.lstrip().startswith("["):
        rows = [(it["unit"], it["active"], it["sub"], json.dumps(it["unit"])) for it in json.loads(read.stdout)]
    else:
        rows = [(it[1], it[2], it[3], it[0]) for it in re.finditer(_ROW, read.stdout, re.MULTILINE)]
        if not rows and not re.search(_NO_ROWS, read.stdout, re.MULTILINE):
            return None
    return [_down(name, state, cite(read, line)) for name, active, sub, line in rows if (state := _state(active, sub))]


def _status(read: Read, thresholds: Thresholds) -> list[Finding] | None:
    parts = re.split(_HEADING, read.stdout, flags=re.MULTILINE)
    findings, understood = [], False
    for name, block in zip(parts[1::2], parts[2::2], strict=True):
        if not (active := re.search(r"Active: (\w++)(?: \(([^)\n]*+)\))?.*", block)):
            continue
        understood = True
        state = _state(active[1], active[2] or "")
        if state == "crash_loop" and "Result:" not in active[0] and "status=0/SUCCESS" in block:
            state = None  # it is meant to end and be started again
        if block.startswith(("bad-setting", "error")):
            state = "failed"
        elif active[1] == "inactive" and "; enabled" in block.partition("\n")[0] and "TriggeredBy" not in block:
            state = "stopped" if re.search(r"\]: (?:Stopped|Dependency failed for) ", block) else None
        elif active[1] == "active" and len(re.findall("Scheduled restart job", block)) >= thresholds.restarts:
            state = "crash_loop"
        if state:
            why, evidence = _why(read, block)
            findings.append(_down(name, state, cite(read, active[0]) + evidence, why))
    return findings if understood else None


def _system_state(read: Read, _: Thresholds) -> list[Finding] | None:
    said = re.search(r"^ *+State: (\w++)$|\A(\w++)\n\Z", read.stdout, re.MULTILINE)
    if said and (word := said[1] or said[2]) in ("degraded", "failed", "running", "active"):
        asked = re.search(r"is-(?:active|failed) ([\w@.-]+)", read.command)
        bad = word in ("degraded", "failed")
        return [_down(asked[1] if asked else "a unit", "failed", cite(read, said[0]))] if bad else []
    return None


def _shown(read: Read, thresholds: Thresholds) -> list[Finding] | None:
    findings, understood = [], False
    for block in read.stdout.split("\n\n"):
        values = dict(re.findall(r"^(\w++)=(.*)", block, re.MULTILINE))
        understood |= bool(values.keys() & {"ActiveState", "SubState", "NRestarts", "Result"})
        result = values.get("Result", "success")
        state = _state(values.get("ActiveState", "active" if result == "success" else "failed"), "")
        restarts = int(values.get("NRestarts") or 0)
        dated = values.keys() & {"ActiveEnterTimestamp", "ExecMainStartTimestamp"}  # the count may be months old
        if values.get("SubState", "").startswith("auto-restart") or (restarts >= thresholds.restarts and not dated):
            state = state or "crash_loop"
        if state:
            named = re.search(NAME, read.command)
            lines = re.findall(r"^(?:ActiveState|SubState|Result|NRestarts)=.*", block, re.MULTILINE)
            name = values.get("Id") or (named[0] if named else "the unit")
            findings.append(_down(name, state, cite(read, *lines), _why(read, block)[0]))
    return findings if understood else None


def _journal(read: Read, thresholds: Thresholds) -> list[Finding] | None:
    entries = parse_journal(read)
    failures: dict[str, list[int]] = {}
    recovered: set[str] = set()
    counted: dict[str, int] = {}
    for index, entry in enumerate(entries):
        if not entry.is_systemds:
            continue
        if failed := re.match(rf"(?:Unit )?({NAME}):? (?:Failed with result|(?:Unit )?entered failed)", entry.text):
            failures.setdefault(failed[1], []).append(index)
            recovered.discard(failed[1])
        elif again := re.match(rf"({NAME}): Scheduled restart job, restart counter is at (\d{{1,9}})", entry.text):
            counted[again[1]] = int(again[2])
        elif started := re.match(rf"(?:Started|Finished) (?:({NAME}))?", entry.text):
            # Older versions give only the description, which is enough if the log is of one unit.
            recovered.update([started[1]] if started[1] else failures if len(failures) == 1 else ())
    why, evidence = _why(read, read.stdout) if len(failures) == 1 else ("", ())
    findings = []
    for name, places in failures.items():
        looping = max(len(places), counted.get(name, 0)) >= thresholds.restarts
        if looping or name not in recovered:
            state = "crash_loop" if looping else "failed"
            findings.append(_down(name, state, entries[places[-1]].evidence + evidence, why))
    # Whatever else a log complains of is beyond these rules, and must not pass for health.
    since = max((places[-1] + 1 for places in failures.values()), default=0)
    foreign = any(it.by == "kernel" for it in entries) or any(ERROR.search(it.text) for it in entries[since:])
    return findings or ([] if any(it.is_systemds for it in entries) and not foreign else None)


def _config_test(read: Read, _: Thresholds) -> list[Finding] | None:
    if "only if the master process runs with super-user" in read.stdout and "Permission denied" in read.stdout:
        return None  # it was run without sudo, and says nothing about the configuration
    findings = [
        Finding(
            key=f"config.broken:{program}",
            title=f"{program} cannot start with its configuration: {evidence[0].quote}",
            explanation=f"If {program} is still running, it will not come back from its next restart.",
            category=Category.SOFTWARE_FIXABLE,
            impact=Impact.FAILURE_IMMINENT,
            evidence=evidence,
            advice="Correct what the message names, test again, and only then reload.",
            avoid=f"Do not restart {program} or reboot until the test passes.",
        )
        for program, pattern in _REJECTED.items()
        if (evidence := cite_matching(read, pattern))
    ]
    return findings or ([] if re.search(_ACCEPTED, read.stdout, re.MULTILINE) else None)


def other_managers(read: Read) -> Iterator[tuple[str, Finding | None]]:
    """Each service that OpenRC or supervisord lists, with a finding if it is down."""
    for pattern in (_OPENRC, _SUPERVISOR):
        for row in re.finditer(pattern, read.stdout, re.MULTILINE):
            state = {"crashed": "failed", "failed": "failed", "FATAL": "failed", "BACKOFF": "crash_loop"}.get(row[2])
            yield row[1], _down(row[1], state, cite(read, row[0])) if state else None


def _other_listing(read: Read, _: Thresholds) -> list[Finding] | None:
    rows = list(other_managers(read))
    return [finding for _, finding in rows if finding] if rows else None


FORMATS = [
    Format("systemctl status", r"^(?:systemctl\b.* status|service \S+ status)\b", _HEADING, _status),
    Format(
        "systemctl list-units",
        r"^systemctl(?: +-\S+)*(?: +list-units\b.*| *\|.*)?$",
        rf'{_ROW}|{_NO_ROWS}|\A\[\s*+\{{\s*+"unit" ?:',
        _listing,
    ),
    Format("systemctl show", r"^systemctl\b.* show\b", r"^(?:ActiveState|SubState|NRestarts)=", _shown),
    Format(
        "the state of systemd", r"^systemctl (?:is-|status$)", r"^ *+State: \w++\n *+(?:Units|Jobs):", _system_state
    ),
    Format(
        "a configuration test",
        r"^(?:nginx|sshd|apache2?ctl|httpd) +(?:-t|configtest)",
        "|".join([*_REJECTED.values(), _ACCEPTED]),
        _config_test,
    ),
    Format("a service's journal", r"^journalctl\b.* (?:-\w*u|--unit)\b", r" systemd\[1\]: ", _journal),
    Format("a list of services", r"^(?:rc-status|supervisorctl status)", f"{_OPENRC}|{_SUPERVISOR}", _other_listing),
]
