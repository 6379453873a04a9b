"""Failures before the program runs, while systemd prepares its user, folder, files and sandbox."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command, first_of, read
from triage.checks.facts.paths import is_plain, paths_in
from triage.checks.facts.permissions import EXECUTE, Account, account_names, account_of, way_to
from triage.checks.facts.texts import Text
from triage.checks.facts.unit_files import files_of, setting, value_of
from triage.checks.facts.units import Unit
from triage.checks.repairs import edits
from triage.checks.repairs.absence import is_simply_gone, lost, unmade
from triage.checks.repairs.permissions import shut_out
from triage.checks.repairs.programs import located, unrunnable
from triage.checks.repairs.restarts import withdraw
from triage.checks.repairs.spelling import meant
from triage.checks.rules.services.attempt import Attempt

_SANDBOX = "ReadWritePaths|ReadOnlyPaths|InaccessiblePaths|ReadWriteDirectories|BindPaths|BindReadOnlyPaths"


def prevented(attempt: Attempt) -> Reading[Cause | None]:
    unit = attempt.unit
    exited = attempt.said(r"code=exited,? status=(\d{1,3})", by_systemd=True)
    step = _STEPS.get(int(exited.match[1]) if exited else unit.number("ExecMainStatus"))
    if not step and not unit["EnvironmentFiles"]:
        return None
    files = yield from files_of(unit)
    # Whatever the last status was, a start without its EnvironmentFile cannot work.
    cause = yield from first_of(find(unit, files) for find in (_no_environment, step) if find)
    said = attempt.said(r"Failed at step|Failed to load environment") or exited
    return cause.citing(*said.evidence) if cause and said else cause


def foreseen(unit: Unit) -> Reading[Cause | None]:
    """What would keep a running unit from starting again."""
    files = yield from files_of(unit)
    return (yield from first_of(find(unit, files) for find in (_no_environment, _no_accounts, _bad_program)))


def _or_withdrawn(cause: Cause, files: Sequence[Text], name: str, value: str) -> Cause:
    """Where a drop-in replaced a value with one that does not exist, the earlier value is the fix."""
    if cause.fix or not (place := setting(files[1:], name, value)):
        return cause
    dropin, _ = place
    # A package's unit is whole without drop-ins. In a local one, no earlier value could mean running as root.
    if files[0].path.startswith("/etc/") and not setting(files[: files.index(dropin)], name):
        return cause
    cause = replace(cause, summary=f"{cause.summary}; the drop-in {dropin.path} sets it")
    return cause.mended(f"Take {name} out of {dropin.path}", withdraw(dropin, name))


def _bad_program(unit: Unit, files: Sequence[Text]) -> Reading[Cause | None]:
    account = (yield from account_of(unit)) or Account()
    for name in ("ExecStartPre", "ExecStart"):
        for program in re.findall(r"path=(.*?) ; argv.*? ; ignore_errors=no", unit[name]):
            path = program if program.startswith("/") else (yield from located(program))
            if path is None:
                return Cause(f"its program {program} is not installed", unit.quote(name), f"Install {program}.")
            if cause := (yield from unrunnable(path, account, files)):
                way = yield from way_to(path)
                return _or_withdrawn(cause, files, name, path) if way and (yield from is_simply_gone(way)) else cause
    return None


def _no_accounts(unit: Unit, files: Sequence[Text]) -> Reading[Cause | None]:
    wanted = [("User", unit["User"]), ("Group", unit["Group"])]
    wanted += [("SupplementaryGroups", group) for group in value_of(files, "SupplementaryGroups").split()]
    causes, created = [], set()
    for name, value in wanted:
        # useradd makes the group of the user's name too.
        if value in created or not re.fullmatch(r"[A-Za-z_][\w.-]*", value) or (yield from _is_known(name, value)):
            continue
        cause, orphaned_id = _or_withdrawn(_no_account(unit, files, name, value), files, name, value), ""
        if not cause.fix:
            owners = yield from _owners_of_its_folders(unit, name)
            orphaned_id = owners.pop("UNKNOWN", "")
            cause = cause if orphaned_id else (yield from _renamed(cause, files, name, value, list(owners)))
        if not cause.fix:
            cause = yield from _created(cause, name, value, orphaned_id)
            created.add(value)
        causes.append(cause)
    return causes[0].along_with(*causes[1:]) if causes else None


def _is_known(name: str, value: str) -> Reading[bool]:
    return bool((yield from read(command("getent", "passwd" if name == "User" else "group", value))).stdout)


def _no_account(unit: Unit, files: Sequence[Text], name: str, value: str) -> Cause:
    kind = "user" if name == "User" else "group"
    summary = f"it runs as the {kind} {value}, which does not exist"
    advice = f"Create the {kind} {value}, or correct {name}=. Do not run it as root instead."
    if not (place := setting(files, name, value)):
        return Cause(summary, unit.quote(name), advice)
    file, number = place
    return Cause(summary, file.quote(number), advice, f"That is set in {file.path}.")


def _owners_of_its_folders(unit: Unit, name: str) -> Reading[dict[str, str]]:
    """With their ids, and without root. They show who it ran as when it last worked."""
    homes = [unit.folder, *(f"{place}/{unit.stem}" for place in ("/var/lib", "/var/log", "/srv", "/opt"))]
    stats = yield from read(command("stat", "-c", "%u %U" if name == "User" else "%g %G", *filter(is_plain, homes)))
    return {owner: number for number, owner in re.findall(r"^([1-9]\d*) (\S+)$", stats.stdout, re.MULTILINE)}


def _renamed(cause: Cause, files: Sequence[Text], name: str, value: str, owners: Sequence[str]) -> Reading[Cause]:
    right = meant(value, (yield from account_names("passwd" if name == "User" else "group")))
    if not right and len(owners) == 1:
        (right,) = owners
    if not right or right == "root" or not (place := setting(files, name, value)):
        return cause
    file, number = place
    line = re.sub(rf"(?<=[=\s]){re.escape(value)}(?!\S)", right, file.line(number))
    return cause.mended(f"Correct {value} to {right} in {file.path}", edits.rewrite(file, {number: line}))


def _created(cause: Cause, name: str, value: str, orphaned_id: str) -> Reading[Cause]:
    if name != "User":
        number = ["--gid", orphaned_id] if orphaned_id else []
        return cause.mended(f"Create the system group {value}", command("groupadd", "--system", *number, value))
    number = ["--uid", orphaned_id] if orphaned_id else []
    group = ["--gid", value] if (yield from _is_known("Group", value)) else ["--user-group"]
    step = command("useradd", "--system", *number, *group, "--no-create-home", "--shell", "/usr/sbin/nologin", value)
    return cause.mended(f"Create the system user {value}", step)


def _bad_folder(unit: Unit, files: Sequence[Text]) -> Reading[Cause | None]:
    account, role = (yield from account_of(unit)) or Account(), "its working directory"
    if not is_plain(unit.folder) or not (way := (yield from way_to(unit.folder))):
        return None
    if way.end:
        return (yield from shut_out(way, account, EXECUTE))
    cause = _or_withdrawn((yield from lost(way, role, files, search=False)), files, "WorkingDirectory", unit.folder)
    words = " ".join(unit.command_lines)
    held_its_code = f"{unit.folder}/" in words or re.search(r" (?:\./)?[\w-]+\.(?:py|sh|js|rb|jar)\b", words)
    return cause if cause.fix or held_its_code else (yield from unmade(way, role, files, account))


def _no_environment(unit: Unit, files: Sequence[Text]) -> Reading[Cause | None]:
    for path in filter(is_plain, re.findall(r"^(/.*) \(ignore_errors=no\)", unit["EnvironmentFiles"], re.MULTILINE)):
        if (way := (yield from way_to(path))) and way.missing:
            return (yield from lost(way, "its EnvironmentFile", files))
    return None


def _no_log_folder(unit: Unit, files: Sequence[Text]) -> Reading[Cause | None]:
    logs = paths_in(f"{value_of(files, 'StandardOutput')} {value_of(files, 'StandardError')}")
    return _first_unmade(map(posixpath.dirname, logs), "its log folder", unit, files)


def _no_sandbox_folder(unit: Unit, files: Sequence[Text]) -> Reading[Cause | None]:
    for line in (file.line(number) for file in files for number in file.matching(rf"^\s*+(?:{_SANDBOX})\s*+=")):
        name, _, value = line.partition("=")
        folders = (word.partition(":")[0].rstrip("/") for word in value.split())
        if cause := (yield from _first_unmade(folders, f"its {name.strip()} folder", unit, files)):
            return cause
    return None


def _first_unmade(folders: Iterable[str], role: str, unit: Unit, files: Sequence[Text]) -> Reading[Cause | None]:
    for folder in filter(is_plain, folders):
        if (way := (yield from way_to(folder))) and way.missing:
            return (yield from unmade(way, role, files, (yield from account_of(unit)) or Account()))
    return None


# By the exit status with which systemd, or a shell, says which step failed.
_STEPS = {
    126: _bad_program,
    127: _bad_program,
    200: _bad_folder,
    203: _bad_program,
    209: _no_log_folder,
    216: _no_accounts,
    217: _no_accounts,
    222: _no_log_folder,
    226: _no_sandbox_folder,
}
