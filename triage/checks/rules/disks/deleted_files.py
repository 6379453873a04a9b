"""Deleted files, whose space comes back only when they are closed."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from triage.checks.engine import Case, Cause, Format, Output, Reading, Unrecognised, command, gather
from triage.checks.facts.files import File, stat_files
from triage.checks.facts.open_files import DELETED, OpenFile, open_files, parse_lsof
from triage.checks.facts.processes import Process, processes
from triage.checks.facts.space import Usage
from triage.checks.repairs.stateful import restartable_units
from triage.checks.rulebook.disks import DISK_DELETED_OPEN
from triage.checks.rules.disks.culprit import DATA_FILE, Culprit, Survey, freeing
from triage.checks.rules.disks.logs import is_log
from triage.core.text import size_in_words, some

_REOPENS_ON = {"nginx": "USR1", "rsyslogd": "HUP", "syslog-ng": "HUP", "apache2": "USR1", "httpd": "USR1"}


def held_open(survey: Survey, usage: Usage) -> Reading[list[Culprit]]:
    listed, table = yield from gather(open_files([DELETED]), processes())
    if not survey.case.identity.root:
        survey.case.unchecked("deleted files held open", "only root sees other users' open files; run with --sudo.")
    by_path: dict[str, OpenFile] = {}
    for opened in listed.whole:
        if opened.path.endswith(DELETED) and opened.pid in table.seen and survey.is_on(opened.path, usage):
            by_path.setdefault(opened.path.removesuffix(DELETED), opened)
    files = yield from stat_files(opened.link for opened in by_path.values())
    held: dict[int, dict[str, File]] = {}
    for path, opened in by_path.items():
        if (file := files.get(opened.link)) and file.is_regular and not file.links:  # not merely named "(deleted)"
            held.setdefault(opened.pid, {})[path] = replace(file, evidence=(*opened.evidence, *file.evidence))
    restartable = restartable_units(table)
    return [_holder(usage, table.seen[pid], own, restartable) for pid, own in held.items()]


def _holder(usage: Usage, holder: Process, files: Mapping[str, File], restartable: Collection[str]) -> Culprit:
    """`files` are links in /proc, by the name that each file had."""
    name = max(files, key=lambda name: files[name].on_disk)
    file, amount = files[name], sum(file.on_disk for file in files.values()) // 1024
    cause = Cause(
        f"{holder} holds the deleted file {name} open",
        file.evidence,
        f"Make {holder.name} reopen its files, or restart it cleanly; do not kill -9 it.",
        f"{name} was deleted, but still takes {size_in_words(file.on_disk)} because {holder} has it open.",
    )
    why = f"The space of {name} comes back when {holder.name} closes it."
    # The signal goes to the unit's main process, which may be a supervisor unless the unit is the program's own.
    has_its_own_unit = holder.service and holder.program.startswith(holder.service.removesuffix(".service"))
    if is_log(name) and has_its_own_unit and (signal := _REOPENS_ON.get(holder.program)):
        step = command("systemctl", "kill", "--kill-who=main", f"--signal={signal}", holder.service)
        cause = freeing(cause, usage, amount, f"Make {holder.service} reopen its logs", step, why=why)
    elif is_log(name):
        logs = {path: log for path, log in files.items() if is_log(path) and log.on_disk >= file.on_disk / 20}
        cause = _emptied(cause, usage, logs)
    elif data := next(filter(DATA_FILE.search, files), None):
        advice = f"If it is needed, copy it from {files[data].path} before {holder.name} stops."
        cause = replace(cause, advice=f"{data} looks like live data. {advice}")
    elif holder.unit in restartable:
        step = command("systemctl", "restart", holder.service)
        cause = freeing(cause, usage, amount, f"Restart {holder.service} to release {name}", step, why=why)
    return Culprit(amount, cause)


def _emptied(cause: Cause, usage: Usage, logs: Mapping[str, File]) -> Cause:
    steps = []
    for name, link in logs.items():
        # By the time that the fix is approved, the descriptor may belong to another file.
        is_still_the_log = f"readlink {link.path} | {command('grep', '-xF', name + DELETED)}"
        steps += [is_still_the_log, f"truncate -s 0 {link.path}"]
    amount = sum(link.on_disk for link in logs.values()) / 1024
    why = (
        "Its writer goes on undisturbed, and loses nothing that it holds in memory. It will grow again until reopened."
    )
    return freeing(cause, usage, amount, f"Empty the deleted log {some(list(logs))}", *steps, why=why)


def _judge_lsof(case: Case, output: Output) -> None:
    if DELETED not in output.stdout:
        raise Unrecognised
    for file in parse_lsof(output):
        if file.size >= 2**30:
            cause, size = Cause(evidence=file.evidence), size_in_words(file.size)
            case.report(DISK_DELETED_OPEN.finding(file.path, cause, program=file.program, pid=file.pid, size=size))


FORMAT = Format("lsof +L1", r"^lsof\b", r"^COMMAND ++PID .*NLINK|^.{0,120}? REG .{0,4200}\(deleted\)$", _judge_lsof)
