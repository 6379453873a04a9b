"""Postfix as the rules see it, and the edits and steps that its repairs share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from triage.checks.engine import Case, Cause, Step, command
from triage.checks.facts.log import Line
from triage.checks.facts.mail_queue import MOST_MESSAGES, Backlog, Message
from triage.checks.facts.postfix import Outcome, Setting
from triage.checks.repairs import edits
from triage.core.models import EditStep, Verification
from triage.core.values import value_class

RELOAD = "postfix reload"
FLUSH = "postqueue -f"
_ENOUGH_TO_LEAVE = 10  # a large queue takes longer to drain than a check may wait
_RECENT = 7200


@value_class
class Postfix:
    case: Case
    name: str
    now: float
    runs: bool
    settings: Mapping[str, Setting]
    queue: Sequence[Message]
    lines: Sequence[Line]  # of its log, the oldest first
    outcomes: Sequence[Outcome]

    def value(self, name: str) -> str:
        return self.settings[name].value if name in self.settings else ""

    def named(self, pattern: str) -> list[Setting]:
        """The settings with such names that have a value."""
        return [setting for name, setting in self.settings.items() if setting.value and re.fullmatch(pattern, name)]

    @property
    def current_lines(self) -> list[Line]:
        """Those that are recent, and newer than its last start or reload and than any change by Triage."""
        loads = [line.age for line in self.lines if re.match("reload -- |daemon started -- ", line.message)]
        since = min(_RECENT, self.case.since_change, *loads)
        return [line for line in self.lines if line.age <= since]


def changed(cause: Cause, setting: Setting, old: str, new: str) -> Cause:
    """The fix that replaces part of a setting, if its first line in main.cf has that part."""
    name, equals, value = setting.place.line.partition("=")
    line = name + equals + value.replace(old, new, 1)
    edit = edits.rewrite(setting.place.file, {setting.place.number: line.rstrip()}) if old in value else None
    return reloaded(cause, f"Set `{line.strip()}` in {setting.place.path}", edit)


def changed_everywhere(cause: Cause, postfix: Postfix, pattern: str, new: str) -> Cause:
    """In every setting that has it, since a milter is usually named twice."""
    having = [setting for setting in postfix.settings.values() if re.search(pattern, setting.value)]
    lines = {
        setting.place.number: re.sub(pattern, lambda _: new, setting.place.line)
        for setting in having
        if re.search(pattern, setting.place.line)
    }
    if not lines or any(own.place.number not in lines and "$" not in own.place.line for own in having):
        return cause
    file = having[0].place.file
    return reloaded(cause, f"Name {new} in {file.path}", edits.rewrite(file, lines))


def reloaded(cause: Cause, title: str, edit: EditStep | None) -> Cause:
    return cause.mended(title, edit, RELOAD, verify=edits.is_made(edit))


def then_flush(cause: Cause, postfix: Postfix, backlog: Backlog) -> Cause:
    """Ends the fix, if there is one, by sending what waits. A bounce empties the queue too, so the log is asked."""
    if cause.fix is None:
        return cause
    pause: list[Step] = ["sleep 2"] if cause.fix.steps else []  # until the old processes have gone
    cause = cause.then(*pause, FLUSH, effect="Postfix sends the mail that waits. None is deleted.")
    if len(postfix.queue) < MOST_MESSAGES:
        cause = cause.then(verify=_has_left(postfix, backlog))
    return cause.then(verify=_was_sent(postfix))


def as_advice(cause: Cause, caveat: str) -> Cause:
    return replace(cause, fix=None, advice=f"{caveat} Then: {cause.fix.title}." if cause.fix else caveat)


def _has_left(postfix: Postfix, backlog: Backlog) -> Verification:
    """By the time of arrival, since a message's id changes when it leaves maildrop."""
    newest = backlog.messages[-1].arrived
    as_old = sum(message.arrived <= newest for message in postfix.queue)
    leaving = min((len(backlog.messages) + 1) // 2, _ENOUGH_TO_LEAVE)
    counted = command("awk", "-F", '"arrival_time": ', f"$2 + 0 <= {newest} {{n++}} END {{print n + 0}}")
    return Verification(command=f"postqueue -j | {counted}", compare="<=", expect=str(as_old - leaving))


def _was_sent(postfix: Postfix) -> Verification | None:
    if path := postfix.value("maillog_file"):
        log = command("tail", "-n", 200, path)
    elif postfix.name.endswith(".service"):
        log = f"journalctl --since @{int(postfix.now)} --no-pager SYSLOG_FACILITY=2"
    else:
        return None
    return Verification(command=f"{log} | grep -c status=sent", compare=">=", expect="1")
