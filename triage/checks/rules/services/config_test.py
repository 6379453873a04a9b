"""What nginx, sshd and Apache say of the configuration that is on disk, whether they still run or have failed."""

import re
from collections.abc import Sequence

from triage.checks.engine import (
    Case,
    Cause,
    Check,
    Format,
    Output,
    Reading,
    Unrecognised,
    command,
    read,
    read_all,
    separately,
    together,
    unless_incomplete,
)
from triage.checks.facts.config_tests import NGINX_COMPLAINT, TESTS, Complaint, nginx_complaint, parse_complaints
from triage.checks.facts.texts import Place, text_of
from triage.checks.repairs.copies import reverted
from triage.checks.rulebook.services import CONFIG_BROKEN
from triage.checks.rules.services import nginx_config, sshd_config
from triage.checks.rules.services.attempt import Attempt
from triage.core.models import Finding, Verification

_MOST_MENDED = 10
_UNITS = {"nginx": ("nginx",), "sshd": ("ssh", "sshd"), "apache": ("apache2", "httpd")}
_REJECTS = {
    "nginx": r"^(?:nginx: |[\d/]{10} [\d:]{8} )\[emerg\] |^nginx: configuration file .* test failed",
    "sshd": r"^/\S*sshd_config\S*+ line \d++: (?!Deprecated|Unsupported option)|^sshd: no hostkeys available",
    "apache": r"^(?:AH00526|apache2|httpd): Syntax error on line \d++ of ",
}
_ACCEPTS = r"^nginx: configuration file .* test is successful|^Syntax OK$|^/\S*sshd_config\S*+ line \d++: Deprecated"


def examine(case: Case) -> Reading[None]:
    if case.identity.root:
        yield from separately(_test(case, server) for server in TESTS)
        return
    # For another user, the tests fail on permissions alone.
    programs = yield from read_all(*(f"command -v {test.split()[0]}" for test in TESTS.values()))
    if installed := [server for server, program in zip(TESTS, programs, strict=True) if program.ok]:
        case.unchecked(f"the configuration of {' and '.join(installed)}", "testing it takes root; run with --sudo.")


def _test(case: Case, server: str) -> Reading[None]:
    test = yield from read(TESTS[server], about=f"the configuration of {server}")
    if test.ok or test.missing:
        return
    states = yield from read(command("systemctl", "is-active", *_UNITS[server]))
    is_stopped = not states.ok and bool(states.lines) and server != "sshd"  # a socket may start sshd for each login
    if is_stopped or "failed" in states.lines:
        return  # that is for the check of the units to judge
    if not (complaints := parse_complaints(server, test)):
        if "privilege separation directory" not in test.text:  # that is made when sshd starts
            test.mark_unanswered()
        return
    cause = yield from _explained(server, complaints)
    # sshd is not reloaded: what it runs on is known to let people in.
    reload = ["systemctl reload nginx.service"] if server == "nginx" and states.ok else []
    effect = f"`{test.command}` passes, so {server} can be restarted."
    case.report(_broken(server, cause.then(*reload, verify=Verification(command=test.command), effect=effect)))


def refused(attempt: Attempt) -> Reading[Cause | None]:
    """Why the unit of nginx or sshd will not start."""
    if not (server := {"nginx": "nginx", "ssh": "sshd", "sshd": "sshd"}.get(attempt.unit.stem)):
        return None
    said = attempt.said(NGINX_COMPLAINT)
    logged = nginx_complaint(said.text, said.evidence) if said else None
    if logged and "bind()" in logged.message and "(98:" in logged.message:
        return None  # its port is taken
    if not attempt.root:
        return (yield from _explained(server, [logged])) if logged else None
    test = yield from read(TESTS[server])
    if not test.ok and (complaints := parse_complaints(server, test)):
        return (yield from _explained(server, complaints))
    if logged and logged.path and test.ok:
        summary = "its configuration was broken at the last start, and has been mended since"
        return attempt.worth_a_start(Cause(summary, logged.evidence))
    return None


def _explained(server: str, complaints: Sequence[Complaint]) -> Reading[Cause]:
    """The test passes only once all are mended, so too many get no fix."""
    causes = None
    if len(complaints) <= _MOST_MENDED:
        causes = yield from unless_incomplete(together(_traced(server, complaint) for complaint in complaints))
    return causes[0].along_with(*causes[1:]) if causes else _as_said(server, complaints[0])


def _traced(server: str, complaint: Complaint) -> Reading[Cause]:
    place = Place((yield from text_of(complaint.path)), complaint.number) if complaint.path else None
    cause = _as_said(server, complaint).citing(*(place.evidence if place else ()))
    if server == "sshd":
        return (yield from sshd_config.mended(cause, complaint, place))
    if server == "nginx" and (proven := (yield from nginx_config.traced(complaint, place))):
        cause = proven.citing(*cause.evidence)
    if place and not cause.fix:
        return (yield from reverted(cause, *place)) or cause
    return cause


def _as_said(server: str, complaint: Complaint) -> Cause:
    advice = f"Correct {complaint.where}, and run `{TESTS[server]}` before you start or reload {server}."
    if server == "sshd":
        advice += " Keep this session open until a fresh login works."
    detail = "".join(f'Its test says "{said.quote}".' for said in complaint.evidence[:1])
    return Cause(f"{server} rejects {complaint.where}: {complaint.message}", complaint.evidence, advice, detail)


def _broken(server: str, cause: Cause) -> Finding:
    return CONFIG_BROKEN.finding(server, cause, test=TESTS[server])


def _judge(case: Case, output: Output) -> None:
    if "only if the master process runs with super-user" in output.stdout and "Permission denied" in output.stdout:
        raise Unrecognised  # it was run without sudo, and says nothing about the configuration
    for server, pattern in _REJECTS.items():
        if rejection := output.quote_matching(pattern):
            complaints = parse_complaints(server, output) or [Complaint(rejection[0].quote, rejection)]
            case.report(_broken(server, _as_said(server, complaints[0])))
    if not case.findings and not re.search(_ACCEPTS, output.stdout, re.MULTILINE):
        raise Unrecognised


CHECK = Check("server configuration", examine, r"nginx|ssh|apache|config|reload")
FORMAT = Format(
    "a configuration test",
    r"^(?:nginx|sshd|apache2?ctl|httpd) +(?:-t|configtest)",
    "|".join([*_REJECTS.values(), _ACCEPTS]),
    _judge,
)
