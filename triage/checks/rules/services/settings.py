"""A program that rejects its own settings: which file, which line, and what that line should be."""

import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command, read, together
from triage.checks.facts.files import stat_files
from triage.checks.facts.journal import ERROR, Entry
from triage.checks.facts.texts import Place, Text, last_match, text_of
from triage.checks.facts.unit_files import Setting, files_of, readable, setting, sources_of
from triage.checks.repairs import edits
from triage.checks.repairs.copies import json_error, reverted, with_right_comma
from triage.checks.repairs.restarts import withdrawn
from triage.checks.repairs.spelling import meant
from triage.checks.rules.services.attempt import Attempt
from triage.core.gate.secret_paths import is_secret
from triage.core.regex import Regex

_REJECTS = Regex(
    r"(?i)syntax|pars(?:e|ing)|invalid|unknown|unexpected|unrecogni|malformed|bad |illegal|expect|unterminated|config"
    r"|decode|must be|not set|not a |required|missing|KeyError|ValueError|unbound|not found"
)
_VALUE = Regex(r"""['"\u2018]([^'"\s\u2019]{2,80})['"\u2019]|[:=] ?([\w.-]{2,80})$|(?<!\S)(--[\w-]++)""")
_UNSET = Regex(r"KeyError: '(\w++)'|(\w++):? (?:parameter (?:null or )?|is )?(?:not set|unbound)")


def misconfigured(attempt: Attempt) -> Reading[Cause | None]:
    unit, entries = attempt.unit, attempt.own_words
    if not entries:
        return None
    complaints = [entry for entry in entries if _REJECTS.search(entry.text) or ERROR.search(entry.text)] or entries[:1]
    sources = yield from sources_of(unit)
    places = yield from _suspect_lines(attempt, complaints, sources)
    wholes = [Place(file, 0) for file in sorted(sources, key=_is_code) if file.path not in unit.file_paths]
    for place in [*places, *wholes]:
        cause = _blamed(place, complaints[0], attempt)
        if place.path in unit.file_paths[1:] and place.path.startswith("/etc/"):
            return withdrawn(cause, Setting(*place))
        if mended := _slip(cause, place.file, complaints[0]) or (yield from reverted(cause, *place)):
            return mended
    if places and any(_REJECTS.search(entry.text) for entry in complaints):
        return _blamed(places[0], complaints[0], attempt)
    return None


def _blamed(place: Place, complaint: Entry, attempt: Attempt) -> Cause:
    summary = f'{place.where} is at fault: it says "{complaint.text.strip()[:200]}"'
    advice = f"Correct {place.path}, then restart {attempt.unit.name}."
    return Cause(summary, complaint.evidence + place.evidence, advice)


def _suspect_lines(attempt: Attempt, complaints: Sequence[Entry], sources: Sequence[Text]) -> Reading[list[Place]]:
    """The likeliest first. A traceback names the code that noticed the fault, but the fault is in the settings."""
    places: list[Place] = []
    for entry in complaints:
        places += yield from _pointed_at(entry, attempt)
    values = {"".join(groups) for groups in _VALUE.findall(complaints[0].text.strip())} - {attempt.unit.stem}
    for file in sources:
        if not _is_code(file):
            places += filter(None, (_last_setting(file, value) for value in sorted(values) if value[0] != "/"))
    places += [Place(file, error.lineno) for file in sources if (error := json_error(file.path, file.content))]
    return sorted(places, key=lambda place: (_is_code(place.file), not place.number))


def _last_setting(file: Text, value: str) -> Place | None:
    return last_match([file], rf"^(?!\s*+(?:[#;]|Description)).*(?<![\w/.-]){re.escape(value)}(?![\w/.-])")


def _is_code(file: Text) -> bool:
    return file.content.startswith("#!") or file.path.endswith((".py", ".js", ".rb", ".pl", ".sh"))


def _pointed_at(entry: Entry, attempt: Attempt) -> Reading[list[Place]]:
    """The files that a complaint names. The number of the line may follow in the next entry."""
    nearby = [near.text for near in attempt.entries[attempt.entries.index(entry) :][:2] if "File " not in near.text]
    any_line = re.search(r"(?i)\bline:? ++(\d{1,9})\b", " ".join(nearby))
    numbers = {}
    for path in attempt.paths_named_in(entry):
        if not re.match(r"/(?:usr/)?(?:lib|s?bin)/", path):
            line = re.search(rf"{re.escape(path)}['\"]?(?::|, | )\s?(?:line )?(\d{{1,9}})\b", entry.text) or any_line
            numbers[path] = int(line[1]) if line else 0
    if shell := re.match(r"(/\S+): (?:line )?(\d{1,9}): (?!/)", entry.text):
        numbers[shell[1]] = int(shell[2])
    files = yield from readable(numbers)
    if numbers and not files:  # to grep, an empty file is like a binary
        emptied = [path for path, file in (yield from stat_files(numbers)).items() if file.is_regular and not file.size]
        files = yield from together(text_of(path) for path in emptied if not is_secret(path))
    return [Place(file, numbers[file.path]) for file in files]


def _slip(cause: Cause, file: Text, complaint: Entry) -> Cause | None:
    """The faults that have only one reading."""
    shell_reads_it = _is_code(file) or "env" in file.path
    if "\r\n" in file.content and (shell_reads_it or re.search(r"\\r|\^M|blob data|: not found", complaint.text)):
        cause = replace(cause, summary=f"{file.path} has Windows (CRLF) line endings; {cause.summary}")
        return cause.mended(f"Give {file.path} Unix line endings", edits.to_unix(file.path))
    return with_right_comma(cause, file) or _misspelt_variable(cause, file, complaint)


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
        advice = f"Find out what that command needs, or take it out of {place.path}."
        cause = Cause(f"`{place.line.strip()}` from the drop-in {place.path} fails", place.evidence, advice)
        for last in attempt.own_words[:1]:
            summary = f'{cause.summary}, saying "{last.text.strip()[:200]}"'
            cause = replace(cause.citing(*last.evidence), summary=summary)
        # A check that has something to say may be right to stop the start.
        may_be_right = name == "ExecStartPre" and attempt.own_words
        if may_be_right or not (yield from read(command("find", place.path, "-mmin", "-1440"))).seen:
            return cause
        return withdrawn(replace(cause, detail="That drop-in was changed today."), place)
    return None
