"""Faults in how a unit is defined: a mask, a change that systemd has not read, and its syntax."""

import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine.cause import Cause
from triage.checks.engine.reading import Reading, command, read
from triage.checks.facts.files import exists
from triage.checks.facts.paths import is_plain
from triage.checks.facts.texts import Text, text_of
from triage.checks.facts.unit_files import files_of, setting, value_of
from triage.checks.facts.units import Unit
from triage.checks.repairs import edits
from triage.checks.repairs.programs import located
from triage.checks.repairs.spelling import meant
from triage.checks.rules.services.attempt import Attempt
from triage.checks.rules.services.states import REJECTED

_WORDS = """
    Unit Service Install Timer Socket Description After Before Requires Wants Type ExecStart ExecStartPre ExecStartPost
    ExecStop ExecReload Restart RestartSec User Group WorkingDirectory Environment EnvironmentFile PIDFile WantedBy
    RuntimeDirectory StateDirectory RemainAfterExit OnCalendar OnBootSec OnActiveSec OnUnitActiveSec Persistent
    ListenStream minutely hourly daily weekly monthly yearly
""".split()  # noqa: SIM905
_MISSPELT = re.compile(r"Unknown (?:key|key name|lvalue|section) '([^']++)'|calendar specification, ignoring: (\w++)$")
_TEMPLATED = re.compile(r"[%$\\\"']")


def masked(attempt: Attempt) -> Reading[Cause | None]:
    unit = attempt.unit
    if unit["LoadState"] != "masked":
        return None
    advice = f"If it is off on purpose, disable {unit.name} or accept this finding."
    cause = Cause("nothing can start it until it is unmasked", unit.quote("LoadState"), advice)
    template = re.sub(r"@.*\.", "@.", unit.name)
    packaged = (f"{prefix}/lib/systemd/system/{template}" for prefix in ("", "/usr", "/usr/local"))
    if unit["FragmentPath"].startswith("/etc/") and not (yield from read(command("ls", "-d", *packaged))).seen:
        return replace(cause, advice=f"The mask has replaced its only unit file. Put {unit['FragmentPath']} back.")
    return unmasking(cause, unit)


def unmasking(cause: Cause, unit: Unit) -> Cause:
    options = ["--runtime"] if unit["UnitFileState"] == "masked-runtime" else []
    return cause.mended(f"Unmask {unit.name}", command("systemctl", "unmask", *options, unit.name))


def outdated(attempt: Attempt) -> Reading[Cause | None]:
    """systemd still tries what the files said before somebody corrected them."""
    unit = attempt.unit
    files = (yield from files_of(unit)) if unit["NeedDaemonReload"] == "yes" else []
    if not files or not all(file.output.ok for file in files):
        return None
    loaded = {name: unit[name].lstrip("!") for name in ("User", "Group", "WorkingDirectory")}
    loaded["EnvironmentFile"] = unit["EnvironmentFiles"].rpartition("\n")[2].partition(" (")[0]
    loaded["ExecStart"] = "".join(unit.command_lines[-1:]) if unit["ExecStart"] else ""
    for name, value in loaded.items():
        written = " ".join(value_of(files, name).split()).lstrip("-+!@")
        if written != value and not _TEMPLATED.search(written):
            file, number = setting(files, name) or (files[0], 0)
            summary = f"{file.path} was changed without a daemon-reload, so systemd still uses {name}={value}"
            cause = Cause(summary, unit.quote("NeedDaemonReload") + file.quote(number))
            return cause.mended(f"Have systemd read the changed definition of {unit.name}")
    return None


def rejected(attempt: Attempt) -> Reading[Cause | None]:
    return (yield from invalid(attempt.unit)) if attempt.unit["LoadState"] in REJECTED else None


def invalid(unit: Unit) -> Reading[Cause | None]:
    """Why systemd refuses the unit's files as they are on disk."""
    verified = yield from read(command("systemd-analyze", "verify", unit.name))
    lines = [line for line in verified.text.splitlines() if unit.name in line]
    fatal = next((line for line in lines if re.search("Refusing|fatal error|Invalid section|Unbalanced", line)), "")
    if not fatal:
        return None
    advice = f"Correct it, check with `systemd-analyze verify {unit.name}`, and run `systemctl daemon-reload`."
    if "more than one ExecStart" in fatal and (cause := _two_starts((yield from files_of(unit)))):
        return cause.citing(*verified.quote(fatal))
    for line in lines:
        if (place := re.match(r"(/[^:]++):(\d{1,9}): (.*)", line)) and is_plain(place[1]):
            file, number, message = (yield from text_of(place[1])), int(place[2]), place[3]
            evidence = file.quote(number) + verified.quote(line)
            cause = Cause(f"systemd rejects {file.path} line {number}: {message}", evidence, advice)
            return (yield from _corrected(cause, message, file, number))
    return Cause(f"systemd rejects {unit['FragmentPath']}: {fatal}", verified.quote(fatal), advice)


def _two_starts(files: Sequence[Text]) -> Cause | None:
    if not (place := setting(files[1:], "ExecStart")):
        return None
    file, number = place
    cause = Cause(f"the drop-in {file.path} adds a second ExecStart without clearing the first", file.quote(number))
    edit = edits.rewrite(file, {number: f"ExecStart=\n{file.line(number)}"})
    return cause.mended(f"Clear the first ExecStart in {file.path}", edit)


def _corrected(cause: Cause, message: str, file: Text, number: int) -> Reading[Cause]:
    if (odd := _MISSPELT.search(message)) and (right := meant(odd[1] or odd[2], _WORDS)):
        return cause.mended(f"Correct that to {right}", edits.substitute(file, number, odd[1] or odd[2], right))
    if header := re.fullmatch(r"Invalid section header '(\[\w++)'", message):
        return cause.mended(f"Close the header {header[1]}]", edits.substitute(file, number, header[1], f"{header[1]}]"))
    if relative := re.search(r"(?:nor an absolute path|path is not absolute)[^:]*+: (\S++)", message):
        name, folder = relative[1].removeprefix("./"), value_of([file], "WorkingDirectory").rstrip("/")
        for path in (f"{folder}/{name}", f"/{name}", (yield from located(name)) or ""):
            if is_plain(path) and (yield from exists(path)):
                line = re.sub(rf"=\s*{re.escape(relative[1])}", f"={path}", file.line(number))
                return cause.mended(f"Give the full path {path} in {file.path}", edits.rewrite(file, {number: line}))
    return cause
