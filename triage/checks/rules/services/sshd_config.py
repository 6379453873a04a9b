"""Why sshd refuses its configuration."""

import re

from triage.checks.engine import Cause, Output, Reading, command, read, together
from triage.checks.facts.config_tests import TESTS, Complaint, parse_complaints
from triage.checks.facts.texts import text_of
from triage.checks.repairs import edits
from triage.checks.repairs.copies import reverted
from triage.checks.repairs.spelling import meant
from triage.checks.rules.services.attempt import Attempt

_KEYWORDS = """
    AcceptEnv AddressFamily AllowAgentForwarding AllowGroups AllowTcpForwarding AllowUsers AuthenticationMethods
    AuthorizedKeysFile Banner ChallengeResponseAuthentication ChrootDirectory Ciphers ClientAliveCountMax
    ClientAliveInterval Compression DenyGroups DenyUsers ForceCommand GatewayPorts GSSAPIAuthentication
    HostbasedAuthentication HostKey HostKeyAlgorithms IgnoreRhosts Include KbdInteractiveAuthentication KexAlgorithms
    ListenAddress LoginGraceTime LogLevel MACs MaxAuthTries MaxSessions MaxStartups PasswordAuthentication
    PermitEmptyPasswords PermitRootLogin PermitTunnel PermitUserEnvironment Port PrintLastLog PrintMotd
    PubkeyAuthentication StrictModes Subsystem SyslogFacility TCPKeepAlive UseDNS UsePAM X11Forwarding
""".split()  # noqa: SIM905
_VALUES = {"true": "yes", "on": "yes", "false": "no", "off": "no"}
_SHUTS_OUT = re.compile(
    r"(?i)\s*+(?:(?:Allow|Deny)(?:Users|Groups)|Port|ListenAddress|ForceCommand|ChrootDirectory|AuthenticationMethods"
    r"|AuthorizedKeysFile|(?:PermitRootLogin|PubkeyAuthentication)\W++no)\b"
)
_OPEN_KEY = re.compile(r"Permissions (\d+) for '(/[\w./-]+)' are too open")
_MOST_LINES_AT_ONCE = 5


def refused(attempt: Attempt) -> Reading[Cause | None]:
    if attempt.unit.stem not in ("ssh", "sshd") or not attempt.root:
        return None
    test = yield from read(TESTS["sshd"])
    return None if test.ok else (yield from traced(test))


def traced(test: Output) -> Reading[Cause | None]:
    complaints = parse_complaints("sshd", test)
    about_lines = [complaint for complaint in complaints if complaint.path]
    causes = yield from together(map(_bad_line, about_lines[:_MOST_LINES_AT_ONCE]))
    causes += [_open_key(said, test) for said in _OPEN_KEY.finditer(test.text)]
    if causes:
        return causes[0].along_with(*causes[1:])
    if complaints:
        advice = f"Put that right, and run `{test.command}`."
        return Cause(f"sshd says: {complaints[0].message}", complaints[0].evidence, advice)
    return None


def _open_key(said: re.Match[str], test: Output) -> Cause:
    mode, path = said.groups()
    cause = Cause(f"the host key {path} has mode {mode}, so sshd will not use it", test.quote(said[0]))
    return cause.mended("Close the host keys to other users", command("chmod", "600", path))


def _bad_line(complaint: Complaint) -> Reading[Cause]:
    file = yield from text_of(complaint.path)
    number, where = complaint.number, complaint.where
    line = file.line(number)
    cause = Cause(
        f"sshd rejects {where}, `{line.strip()}`: {complaint.message}",
        (*complaint.evidence, *file.quote(number)),
        f"Correct {where}, run `{TESTS['sshd']}`, and keep this session open until a fresh login works.",
    )
    corrected = _corrected(line, complaint.message)
    if corrected and not _SHUTS_OUT.match(corrected):
        return cause.mended(f"Correct {where} to `{corrected.strip()}`", edits.rewrite(file, {number: corrected}))
    if earlier := (yield from reverted(cause, file, number)):
        return earlier
    keyword = "".join(line.split()[:1])
    if keyword.lower() == "match" or meant(keyword, ["Match"]):
        return cause  # the lines below it would then apply to everyone
    # The line has never been in force, so without it sshd goes on as it does now.
    return cause.mended(f"Comment out {where}", edits.comment_out(file, number))


def _corrected(line: str, message: str) -> str | None:
    if unknown := re.match(r"Bad configuration option: (\S+)", message):
        keyword = meant(unknown[1], _KEYWORDS)
        return line.replace(unknown[1], keyword, 1) if keyword else None
    if odd := re.search(r'(?:unsupported option "|argument: )([\w-]+)', message):
        value = _VALUES.get(odd[1].lower()) or meant(odd[1], ["yes", "no", "prohibit-password"])
        return value.join(line.rsplit(odd[1], 1)) if value else None
    return None
