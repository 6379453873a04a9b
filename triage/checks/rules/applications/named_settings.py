"""From a message that names any setting to the line that sets it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from triage.checks.engine import Cause, Reading
from triage.checks.facts.complaints import Complaint
from triage.checks.facts.texts import Place, last_match
from triage.checks.repairs.applications import older_copies, reworded, then_renewed
from triage.checks.rulebook.applications import APP_SETTING
from triage.checks.rules.applications.subject import Subject
from triage.core.regex import Regex

_NAME = Regex(r"(?<![\w/.$-])(?=[\w.]{0,60}?_)[A-Za-z][\w.]{3,60}+(?![\w/(])")
_SECRET = Regex(r"(?i)pass|pw|secret|key|token|auth|credential")
_MOST_NAMES = 20  # the latest messages' come first


def names_in(said: list[Complaint]) -> dict[str, list[Complaint]]:
    """Each word that has the shape of a setting's name, with the messages that hold it."""
    found: dict[str, list[Complaint]] = {}
    for complaint in said:
        for name in dict.fromkeys(_names(complaint)):
            found.setdefault(name, []).append(complaint)
    return dict(sorted(found.items(), key=lambda pair: pair[1][-1].age)[:_MOST_NAMES])


def _names(complaint: Complaint) -> Iterator[str]:
    words = complaint.words.partition(' File "')[0]
    return (name.rstrip(".") for name in _NAME.findall(words) if not _SECRET.search(name))


def examine(subject: Subject) -> Reading[None]:
    for name, said in names_in(subject.unexplained if subject.case.symptom else []).items():
        sets_it = rf"(?i)^\s*+(?:[Ee]nvironment=\"?|export )?[\"']?{re.escape(name)}[\"']?\s*+[=:]"
        if place := last_match(subject.settings.texts, sets_it):
            cause = Cause(f"it complains of {name}, which {place.where} sets: `{place.line.strip()}`", place.evidence)
            return (
                yield from subject.report(APP_SETTING, (yield from _as_before(subject, cause, place, sets_it)), said)
            )


def _as_before(subject: Subject, cause: Cause, place: Place, sets_it: str) -> Reading[Cause]:
    earlier = last_match((yield from older_copies(place.file))[::-1], sets_it)
    if not earlier or earlier.line == place.line or earlier.line.endswith(",") != place.line.endswith(","):
        return cause
    cause = replace(cause, detail=f"The earlier copy {earlier.where} has `{earlier.line.strip()}`.")
    mended = cause.mended(f"Take {place.where} back from {earlier.path}", reworded(place, earlier.line))
    return then_renewed(mended, subject.service)
