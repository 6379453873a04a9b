"""Why systemd refuses the files of a unit, whatever its type. The caller adds the reload and the success check."""

import re
from collections.abc import Sequence

from triage.checks.engine import Cause, Reading, command, first_of, read
from triage.checks.facts.files import exists
from triage.checks.facts.paths import is_plain
from triage.checks.facts.texts import Text, text_of
from triage.checks.facts.unit_files import files_of, setting
from triage.checks.facts.units import Unit
from triage.checks.repairs import edits
from triage.checks.repairs.programs import located
from triage.checks.repairs.spelling import meant
from triage.core.regex import Regex

_WORDS = """
    Unit Service Install Timer Socket Description After Before Requires Wants Type ExecStart ExecStartPre ExecStartPost
    ExecStop ExecReload Restart RestartSec User Group WorkingDirectory Environment EnvironmentFile PIDFile WantedBy
    RuntimeDirectory StateDirectory RemainAfterExit OnCalendar OnBootSec OnActiveSec OnUnitActiveSec Persistent
    ListenStream minutely hourly daily weekly monthly yearly
""".split()  # noqa: SIM905
_MISSPELT = Regex(r"Unknown (?:key|key name|lvalue|section) '([^']++)'|calendar specification, ignoring: (\w++)$")
_FATAL = Regex("Refusing|fatal error|Invalid section|Unbalanced")


def invalid(unit: Unit) -> Reading[Cause | None]:
    """Judges its files as they are on disk, which may not be as systemd has loaded them."""
    verified = yield from read(command("systemd-analyze", "verify", unit.name))
    lines = [line for line in verified.text.splitlines() if unit.name in line]
    if not (fatal := next(filter(_FATAL.search, lines), None)):
        return None
    if "more than one ExecStart" in fatal and (cause := _two_starts((yield from files_of(unit)))):
        return cause.citing(*verified.quote(fatal))
    advice = f"Correct it, check with `systemd-analyze verify {unit.name}`, and run `systemctl daemon-reload`."
    for line in lines:
        if (place := re.match(r"(/[^:]++):(\d{1,9}): (.*)", line)) and is_plain(place[1]):
            path, number, message = place[1], int(place[2]), place[3]
            cause = Cause(f"systemd rejects {path} line {number}: {message}", verified.quote(line), advice)
            return (yield from first_of([_corrected(cause, path, number, message)])) or cause
    return Cause(f"systemd rejects {unit['FragmentPath']}: {fatal}", verified.quote(fatal), advice)


def _two_starts(files: Sequence[Text]) -> Cause | None:
    if not (place := setting(files[1:], "ExecStart")):
        return None
    file, number = place
    cause = Cause(f"the drop-in {file.path} adds a second ExecStart without clearing the first", file.quote(number))
    edit = edits.rewrite(file, {number: f"ExecStart=\n{file.line(number)}"})
    return cause.mended(f"Clear the first ExecStart in {file.path}", edit)


def _corrected(cause: Cause, path: str, number: int, message: str) -> Reading[Cause]:
    file = yield from text_of(path)
    cause = cause.citing(*file.quote(number))
    if (odd := _MISSPELT.search(message)) and (right := meant(odd[1] or odd[2], _WORDS)):
        return cause.mended(f"Correct that to {right}", edits.substitute(file, number, odd[1] or odd[2], right))
    if header := re.fullmatch(r"Invalid section header '(\[\w++)'", message):
        return cause.mended(
            f"Close the header {header[1]}]", edits.substitute(file, number, header[1], f"{header[1]}]")
        )
    relative = re.search(r"(?:nor an absolute path|path is not absolute)[^:]*+: (\S++)", message)
    if relative and (full := (yield from _full_path(relative[1].removeprefix("./"), file))):
        line = re.sub(rf"=\s*{re.escape(relative[1])}", f"={full}", file.line(number))
        return cause.mended(f"Give the full path {full} in {path}", edits.rewrite(file, {number: line}))
    return cause


def _full_path(name: str, file: Text) -> Reading[str | None]:
    folders = [file.line(number).partition("=")[2].strip() for number in file.matching(r"^\s*+WorkingDirectory\s*+=")]
    for folder in (*folders[-1:], ""):
        path = f"{folder.rstrip('/')}/{name}"
        if is_plain(path) and (yield from exists(path)):
            return path
    return (yield from located(name))
