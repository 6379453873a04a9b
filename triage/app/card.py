"""All that a person is shown before approving a change. Every front end draws this same card."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal

from triage.core.change import Coverage, DiscardStep, Guard, Protection, Remediation, RestoreStep, Step
from triage.core.gate.queries import abridged
from triage.core.models import CommandStep, EditStep, Model
from triage.core.place_words import in_words
from triage.core.text import one_line, plural, size_in_words, some

Tone = Literal["plain", "strong", "quiet", "added", "removed", "hunk", "warning", "alarm", "danger"]

_DIFF_TONES: dict[str, Tone] = {"+": "added", "-": "removed", "@": "hunk"}
_MOST_PATHS = 12
_SIMULATED = "These steps are only simulated. Nothing on the machine is changed."


class Line(Model):
    text: str
    tone: Tone = "plain"
    exact: bool = False  # a command or part of a file, in which every space counts
    remark: str = ""  # the end of an exact line's text, where that is words about it


class Row(Model):
    label: str
    lines: tuple[Line, ...]


def card_of(remediation: Remediation, *, dry_run: bool = False) -> list[Row]:
    alias = "" if remediation.hostname == remediation.target else f" (calls itself {one_line(remediation.hostname)})"
    rows = {
        "Host": [Line(text=remediation.target + alias, tone="strong")],
        "Why": [Line(text=remediation.rationale)],
        "Effect": [Line(text=remediation.expected_effect)] if remediation.expected_effect else [],
        "Claims to fix": list(_claims(remediation)),
        "Dry run": [Line(text=_SIMULATED, tone="warning")] if dry_run else [],
        "Steps": step_lines(remediation.steps, remediation.diffs),
        "Time limit": [Line(text=f"It is ended after {plural(remediation.time_limit, 'second')}.")]
        if remediation.only_looks
        else [],
        "Config test": list(_config_tests(remediation)),
        "Success check": [] if remediation.only_looks else list(_checks(remediation)),
        "Site checks": [_site_checks(remediation.site_checks)] if remediation.site_checks else [],
        "Protection": list(_protection(remediation.protection)),
        "Risk": [Line(text=remediation.protection.risk, tone="warning")] if remediation.protection.risk else [],
        "Not pinned": list(_not_pinned(remediation.not_pinned)),
        "Rollback": list(_rollback(remediation)),
        "Not undone": [Line(text=text) for text in _not_undone(remediation)],
        "Irreversible": [Line(text=remediation.irreversible, tone="alarm")] if remediation.irreversible.strip() else [],
        "Lock-out": [_guard(remediation, remediation.guard)] if remediation.guard else [],
        "Warning": [Line(text=text, tone="warning") for text in remediation.warnings],
        "DESTRUCTIVE": [Line(text=text, tone="danger") for text in remediation.dangers],
    }
    return [Row(label=label, lines=tuple(lines)) for label, lines in rows.items() if lines]


def step_lines(steps: Sequence[Step], diffs: Sequence[str]) -> list[Line]:
    lines = []
    for number, (step, diff) in enumerate(zip(steps, diffs, strict=True), start=1):
        match step:
            case CommandStep():
                lines.append(_command(f"{number}. ", step.command))
            case EditStep():
                lines.append(_exact(f"{number}. {'edit' if step.old else 'create'} {step.path}", "strong"))
                lines += map(_diff_line, diff.split("\n")[2:-1])
            case RestoreStep():
                lines.append(_exact(f"{number}. put back what {step.remediation} changed", "strong"))
                verbs = {
                    "restore": step.replace,
                    "remove": step.remove,
                    "reverse its own lines in": list(step.merge),
                    "reset owner and mode of": step.reset,
                }
                lines += [_exact(f"   {verb} {path}") for verb, paths in verbs.items() for path in _some_of(paths)]
                lines += map(_diff_line, diff.split("\n")[:-1])
            case DiscardStep():
                lines += [_command(f"{number}. ", command) for command in step.commands]
    return lines


def _exact(text: str, tone: Tone = "plain", remark: str = "") -> Line:
    return Line(text=text + remark, tone=tone, exact=True, remark=remark)


def _diff_line(line: str) -> Line:
    return _exact(f"   {line}", _DIFF_TONES.get(line[:1], "plain"))


def _command(number: str, command: str) -> Line:
    return _exact(f"{number}$ " + command.replace("\n", f"\n{' ' * len(number)}> "), "strong")


def _claims(remediation: Remediation) -> Iterator[Line]:
    if remediation.claims is None or not remediation.verify or (remediation.written_by and not remediation.claims):
        return
    yield from (Line(text=f"{one_line(title)} ({one_line(key)})") for key, title in remediation.claims.items())
    if not remediation.claims:
        yield Line(text="No finding.")


def _checks(remediation: Remediation) -> Iterator[Line]:
    if not remediation.verify:
        restores = any(isinstance(step, RestoreStep) for step in remediation.steps)
        none = "None: it has no check of its own (--check READ)." if remediation.written_by else "None."
        yield Line(text="What it puts back is compared with the record of it." if restores else none)
    for check, fails in zip_longest(remediation.verify, remediation.failing):
        if check.needs_approval:
            yield _command("", check.command)
            yield _exact("", remark=f"  must {check.requirement}{'  (failed when it last ran)' if fails else ''}")
        else:
            now = "" if fails is None else "  (fails now)" if fails else "  (passes now)"
            yield _exact(abridged(check.command), remark=f"  must {check.requirement}{now}")
    if remediation.approved_checks:
        limit = plural(remediation.time_limit, "second")
        text = f"A check marked $ needs approval: yours runs it once, after the steps, for at most {limit}."
        yield Line(text=text, tone="warning")
    if remediation.failing and not any(remediation.failing) and remediation.approved_checks:
        yield Line(text="No check is known to fail now, so passing afterwards proves no cure.", tone="warning")
    elif remediation.failing and not any(remediation.failing):
        yield Line(text="Every check passes already, so passing afterwards proves no cure.", tone="warning")


def _config_tests(change: Remediation) -> Iterator[Line]:
    for test in change.config_tests:
        yield _exact(f"$ {test.command}", remark=f"  (after step {test.after_step})")
    if change.config_tests and change.protection.touched:
        yield Line(text="If it fails, no later step runs, and your approval also puts the files back.")
    elif change.config_tests:
        yield Line(text="If it fails, no later step runs.")


def _site_checks(names: Sequence[str]) -> Line:
    return Line(text=f"{some([one_line(name) for name in names], _MOST_PATHS)}: what passes before must pass after.")


def _not_undone(change: Remediation) -> Sequence[str]:
    return () if change.protection.risk else change.protection.not_undone


def _not_pinned(paths: Sequence[str]) -> Iterator[Line]:
    if paths:
        yield Line(text="A change to what these hold, from now until the steps run, will not void the approval:")
    yield from (_exact(f"  {path}") for path in _some_of(paths))


def _rollback(remediation: Remediation) -> Iterator[Line]:
    yield Line(text=remediation.rollback_plan)
    yield from (_command("", command) for command in remediation.before_restore_commands)
    if remediation.before_restore_commands and remediation.protection.touched:
        yield Line(text="(here the files are put back)", tone="quiet")
    yield from (_command("", command) for command in remediation.rollback_commands)


def _protection(protection: Protection) -> Iterator[Line]:
    coverage, paths = Coverage(protection.touched), dict.fromkeys(place.path for place in protection.touched)
    covered = [f"the owner and mode of {path}" if coverage.is_metadata_only(path) else path for path in paths]
    if protection.risk:
        yield Line(text="There is nothing to back up, since it changes no file.")
        return
    if protection.kind == "snapshot":
        yield Line(text="A snapshot. An undo restores:")
    elif protection.kind == "file_backup" and all(place.metadata_only for place in protection.touched):
        yield Line(text="A record of owners and modes, kept off the host. An undo restores no content, only:")
    elif protection.kind == "file_backup":
        yield Line(text=f"A file backup ({size_in_words(protection.size)}), kept off the host. An undo restores:")
    else:
        yield Line(text="None. No automatic rollback exists.", tone="alarm")
    yield from (_exact(f"  {path}") for path in _some_of(covered))
    yield from (_command("", snapshot.take) for snapshot in protection.snapshots)
    if protection.partial:
        yield Line(text="No automatic rollback exists for the rest.", tone="alarm")
    yield from (Line(text=why, tone="quiet") for why in protection.step_down)


def _guard(remediation: Remediation, guard: Guard) -> Line:
    if guard.obstacle:
        text = f"This changes {guard.because}, and the lock-out guard cannot be armed: {guard.obstacle}."
        return Line(text=text, tone="alarm")
    reverts = ["restores the files"] if remediation.protection.touched else []
    reverts += ["runs the rollback commands"] if remediation.rollback_commands else []
    return Line(
        text=f"This changes {guard.because}, so a guard is armed first. Unless a fresh login works within "
        f"{plural(guard.seconds, 'second')}, the target reverts by itself: it {' and '.join(reverts)}."
    )


def _some_of(paths: Sequence[str]) -> list[str]:
    more = [f"... and {len(paths) - _MOST_PATHS:,} more"] if len(paths) > _MOST_PATHS else []
    return [*(one_line(in_words(path)) for path in paths[:_MOST_PATHS]), *more]
