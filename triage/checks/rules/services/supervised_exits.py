"""A program that ended with a status that supervisor expects: a job that is done, or a worker left lying."""

import re

from triage.checks.engine import Case, Cause, Reading, command, unless_incomplete
from triage.checks.facts.supervisor import Event, Program, Section, section_of
from triage.checks.facts.texts import Place
from triage.checks.repairs import edits
from triage.checks.rules.services.log_news import words_shared
from triage.core.models import EditStep
from triage.core.regex import Regex

_ONE_OFF = Regex(
    r"(?i)migrat|(?<![a-z])(?:init|setup|seed|once|one.?(?:shot|off|time)|bootstrap|warm|collectstatic|install|prepare"
    r"|backup|restore|clean)"
)
_LASTING = Regex(r"(?i)work|queue|consum|listen|serve|daemon|celery|sidekiq|horizon|corn\b|uwsgi|schedul|beat")
_RESTARTS = "autorestart=true"


def is_named(case: Case, program: Program) -> bool:
    return program.group.lower() in re.findall(r"[\w-]+", case.symptom.lower())


def is_one_off(words: str) -> bool:
    return _ONE_OFF.search(words) is not None


def left_lying(case: Case, program: Program, ending: Event | None) -> Reading[Cause | None]:
    """None for what looks like a job that is done, unless the symptom names it. A job must not be run again."""
    summary = "it exited with a status that supervisor expects, and so was not started again"
    advice = f"If it should keep running, set {_RESTARTS} in its section, and run `supervisorctl update`."
    evidence = ending.line.evidence if ending else ()
    if not (section := (yield from unless_incomplete(section_of(program.name)))):
        return Cause(summary, evidence, advice) if is_named(case, program) else None
    settings = section.settings
    words = f"{program.name} {settings.get('command', '')}"
    is_a_job = is_one_off(words) or settings.get("startsecs") == "0" or settings.get("autostart", "").lower() == "false"
    is_lasting = not is_a_job and _LASTING.search(words) is not None
    is_undeclared = not is_a_job and settings.get("autorestart", "").lower() != "false"
    if not (is_lasting or is_undeclared or is_named(case, program)):
        return None
    place = Place(section.file, section.numbers.get("autorestart", 0))
    setting = f"has `{place.line.strip()}`" if place.number else f"does not set {_RESTARTS}"
    cause = Cause(f"{summary}: {place.where} {setting}", (*evidence, *place.evidence), advice)
    if not (is_lasting or (is_undeclared and words_shared(case, words))):
        return cause
    cause = cause.mended(f"Set {_RESTARTS} for {program.group}", _restarting(section))
    return cause.then(command("supervisorctl", "update", program.group))


def _restarting(section: Section) -> EditStep | None:
    if number := section.numbers.get("autorestart"):
        return edits.rewrite(section.file, {number: _RESTARTS})
    number = min(section.numbers.values(), default=0)  # a value may go on below its line, so this goes above
    return edits.rewrite(section.file, {number: f"{_RESTARTS}\n{section.file.line(number)}"})
