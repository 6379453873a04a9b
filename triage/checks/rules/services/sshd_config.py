"""Mends what sshd rejects in its configuration, without locking anybody out."""

import re

from triage.checks.engine import Cause, Reading, command
from triage.checks.facts.config_tests import Complaint
from triage.checks.facts.texts import Place
from triage.checks.repairs import edits
from triage.checks.repairs.copies import reverted
from triage.checks.repairs.spelling import meant
from triage.core.regex import Regex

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
_SHUTS_OUT = Regex(
    r"(?i)\s*+(?:(?:Allow|Deny)(?:Users|Groups)|Port|ListenAddress|ForceCommand|ChrootDirectory|AuthenticationMethods"
    r"|AuthorizedKeysFile|(?:PermitRootLogin|PubkeyAuthentication)\W++no)\b"
)


def mended(cause: Cause, complaint: Complaint, place: Place | None) -> Reading[Cause]:
    if key := complaint.open_key:
        return cause.mended("Close the host keys to other users", command("chmod", "600", key))
    if not place:
        return cause
    corrected = _corrected(place.line, complaint.message)
    if corrected and not _SHUTS_OUT.match(corrected):
        edit = edits.rewrite(place.file, {place.number: corrected})
        return cause.mended(f"Correct {place.where} to `{corrected.strip()}`", edit)
    if earlier := (yield from reverted(cause, *place)):
        return earlier
    keyword = "".join(place.line.split()[:1])
    if keyword.lower() == "match" or meant(keyword, ["Match"]):
        return cause  # the lines below it would then apply to everyone
    # The line has never been in force, so without it sshd goes on as it does now.
    return cause.mended(f"Comment out {place.where}", edits.comment_out(*place))


def _corrected(line: str, message: str) -> str | None:
    if unknown := re.match(r"Bad configuration option: (\S+)", message):
        keyword = meant(unknown[1], _KEYWORDS)
        return line.replace(unknown[1], keyword, 1) if keyword else None
    if odd := re.search(r'(?:unsupported option "|argument: )([\w-]+)', message):
        value = _VALUES.get(odd[1].lower()) or meant(odd[1], ["yes", "no", "prohibit-password"])
        return value.join(line.rsplit(odd[1], 1)) if value else None
    return None
