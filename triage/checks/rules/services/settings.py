"""A program that rejects its own settings: which file, which line, and what that line should be."""

import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command, read
from triage.checks.facts.journal import ERROR, Entry
from triage.checks.facts.paths import is_plain
from triage.checks.facts.texts import Text
from triage.checks.facts.unit_files import files_of, setting, sources_of
from triage.checks.repairs import edits
from triage.checks.repairs.copies import json_error, reverted
from triage.checks.repairs.restarts import withdraw
from triage.checks.repairs.spelling import meant
from triage.checks.rules.services.attempt import Attempt
from triage.core.gate.secret_paths import is_secret

_REJECTS = re.compile(
    r"(?i)syntax|pars(?:e|ing)|invalid|unknown|unexpected|unrecogni|malformed|bad |illegal|expect|unterminated|config"
    r"|decode|must be|not set|not a |required|missing|KeyError|ValueError|unbound|not found"
)
_VALUE = re.compile(r"""['"\u2018]([^'"\s\u2019]{2,80})['"\u2019]|[:=] ?([\w.-]{2,80})$|(?<!\S)(--[\w-]++)""")
_UNSET = re.compile(r"KeyError: '(\w++)'|(\w++):? (?:parameter (?:null or )?|is )?(?:not set|unbound)")

Place = tuple[Text, int]  # line 0 is the file as a whole


def misconfigured(attempt: Attempt) -> Reading[Cause | None]:
    unit, entries = attempt.unit, attempt.own_words
    if not entries:
        return None
    complaints = [entry for entry in entries if _REJECTS.search(entry.text) or ERROR.search(entry.text)] or entries[:1]
    sources = yield from sources_of(unit)
    places = yield from _suspect_lines(attempt, complaints, sources)
    wholes = [(file, 0) for file in sorted(sources, key=_is_code) if file.path not in unit.file_paths]
    for file, number in [*places, *wholes]:
        cause = _blamed(file, number, complaints[0], attempt)
        if file.path in unit.file_paths[1:] and file.path.startswith("/etc/"):
            name = file.line(number).partition("=")[0].strip()
            edit = withdraw(file, name) if name.startswith("Exec") else edits.comment_out(file, number)
            return cause.mended(f"Take that {name} out of the drop-in {file.path}", edit)
        if mended := _slip(cause, file, complaints[0]) or (yield from reverted(cause, file, number)):
            return mended
    if places and any(_REJECTS.search(entry.text) for entry in complaints):
        return _blamed(*places[0], complaints[0], attempt)
    return None


def _blamed(file: Text, number: int, complaint: Entry, attempt: Attempt) -> Cause:
    where = f"{file.path} line {number}" if number else file.path
    summary = f'{where} is at fault: it says "{complaint.text.strip()[:200]}"'
    advice = f"Correct {file.path}, then restart {attempt.unit.name}."
    return Cause(summary, complaint.evidence + file.quote(number), advice)


def _suspect_lines(attempt: Attempt, complaints: Sequence[Entry], sources: Sequence[Text]) -> Reading[list[Place]]:
    """The likeliest first. A traceback names the code that noticed the fault, but the fault is in the settings."""
    places: list[Place] = []
    for entry in complaints:
        places += yield from _pointed_at(entry, attempt)
    for file in sources:
        if not _is_code(file):
            places += [(file, number) for number in _lines_setting(file, complaints[0], attempt)]
    places += [(file, error.lineno) for file in sources if (error := json_error(file.path, file.content))]
    return sorted(places, key=lambda place: _unlikeliness(*place))


def _unlikeliness(file: Text, number: int) -> tuple[bool, bool]:
    return _is_code(file), not number


def _is_code(file: Text) -> bool:
    return file.content.startswith("#!") or file.path.endswith((".py", ".js", ".rb", ".pl", ".sh"))


def _pointed_at(entry: Entry, attempt: Attempt) -> Reading[list[Place]]:
    nearby = attempt.entries[attempt.entries.index(entry) :][:2]
    any_line = re.search(
        r"(?i)\bline:? ++(\d{1,9})\b", " ".join(near.text for near in nearby if "File " not in near.text)
    )
    numbers = {}
    for path in attempt.paths_named_in(entry):
        if not re.match(r"/(?:usr/)?(?:lib|s?bin)/", path) and not is_secret(path):
            line = re.search(rf"{re.escape(path)}['\"]?(?::|, | )\s?(?:line )?(\d{{1,9}})\b", entry.text) or any_line
            numbers[path] = int(line[1]) if line else 0
    if (shell := re.match(r"(/\S+): (?:line )?(\d{1,9}): (?!/)", entry.text)) and is_plain(shell[1]):
        numbers[shell[1]] = int(shell[2])
    places = []
    for path, number in list(numbers.items())[:3]:
        content = yield from read(command("grep", "-I", "-D", "skip", "-m", 2000, "", path))
        is_empty = content.exit_code == 1 and (yield from read(command("test", "-s", path))).exit_code == 1
        if content.ok or is_empty:
            places.append((Text(path, content), number))
    return places


def _lines_setting(file: Text, entry: Entry, attempt: Attempt) -> list[int]:
    """The lines that set a value of which the program complains."""
    words = {"".join(groups) for groups in _VALUE.findall(entry.text.strip())} - {attempt.unit.stem}
    values = sorted(re.escape(word) for word in words if not word.startswith("/"))
    patterns = (rf"^(?!\s*+(?:[#;]|Description)).*(?<![\w/.-]){value}(?![\w/.-])" for value in values)
    return [number for pattern in patterns for number in file.matching(pattern)[-1:]]


def _slip(cause: Cause, file: Text, complaint: Entry) -> Cause | None:
    """The faults that have only one reading."""
    shell_reads_it = _is_code(file) or "env" in file.path
    if "\r\n" in file.content and (shell_reads_it or re.search(r"\\r|\^M|blob data|: not found", complaint.text)):
        cause = replace(cause, summary=f"{file.path} has Windows (CRLF) line endings; {cause.summary}")
        return cause.mended(f"Give {file.path} Unix line endings", edits.to_unix(file.path))
    return _wrong_comma(cause, file) or _misspelt_variable(cause, file, complaint)


def _wrong_comma(cause: Cause, file: Text) -> Cause | None:
    if not (error := json_error(file.path, file.content)):
        return None
    end = error.pos + 1 if error.doc.startswith(",", error.pos) else error.pos
    before = error.doc[:end].rstrip()
    number, rest = before.count("\n") + 1, error.doc[len(before) :]
    for change, start in (("Remove the extra", before.removesuffix(",")), ("Add the missing", f"{before},")):
        if not json_error(file.path, start + rest):
            line = (start + rest).split("\n")[number - 1].removesuffix("\r")
            return cause.mended(f"{change} comma in {file.path} line {number}", edits.rewrite(file, {number: line}))
    return None


def _misspelt_variable(cause: Cause, file: Text, complaint: Entry) -> Cause | None:
    unset = _UNSET.search(complaint.text)
    names = re.findall(r"^[^\w\n#]*+(?:export )?(\w++)\"?\s*+[=:]", file.content, re.MULTILINE)
    if not unset or (wanted := unset[1] or unset[2]) in names or not (wrong := meant(wanted, names)):
        return None
    number = min(file.matching(rf"^[^#]*\b{wrong}\b"), default=0)
    cause = replace(cause, summary=f"{file.path} line {number} has {wrong}, a misspelling of {wanted}")
    return cause.mended(f"Correct {wrong} to {wanted} in {file.path}", edits.substitute(file, number, wrong, wanted))


def overridden(attempt: Attempt) -> Reading[Cause | None]:
    """The command that failed is one that a local drop-in put there."""
    unit = attempt.unit
    dropins = [file for file in (yield from files_of(unit))[1:] if file.path.startswith("/etc/")]
    for name in ("ExecStartPre", "ExecStart"):
        failed = re.search(r"argv\[\]=(\S++).* ; code=exited ; status=[1-9]", unit[name])
        if not failed or not (place := setting(dropins, name, failed[1])):
            continue
        file, number = place
        advice = f"Find out what that command needs, or take it out of {file.path}."
        cause = Cause(f"`{file.line(number).strip()}` from the drop-in {file.path} fails", file.quote(number), advice)
        for last in attempt.own_words[:1]:
            cause = replace(
                cause.citing(*last.evidence), summary=f'{cause.summary}, saying "{last.text.strip()[:200]}"'
            )
        # A check that has something to say may be right to stop the start.
        may_be_right = name == "ExecStartPre" and attempt.own_words
        if may_be_right or not (yield from read(command("find", file.path, "-mmin", "-1440"))).seen:
            return cause
        return cause.mended(f"Take {name} out of {file.path}, changed today", withdraw(file, name))
    return None
