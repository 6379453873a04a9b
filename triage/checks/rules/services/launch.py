"""Failures before the program runs, while systemd prepares its user, folder, files and sandbox."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command, first_of, read, together
from triage.checks.facts.paths import is_plain, paths_in
from triage.checks.facts.permissions import EXECUTE, Account, account_names, account_of, way_to
from triage.checks.facts.texts import Text
from triage.checks.facts.unit_files import files_of, setting, settings, value_of
from triage.checks.facts.units import Unit
from triage.checks.repairs import edits
from triage.checks.repairs.absence import is_simply_gone, lost, unmade
from triage.checks.repairs.permissions import shut_out
from triage.checks.repairs.programs import located, unrunnable
from triage.checks.repairs.restarts import withdrawn
from triage.checks.repairs.spelling import meant
from triage.checks.rules.services.attempt import Attempt
from triage.core.models import EditStep

_EXITED = r"code=exited,? status=(\d{1,3})"
_SANDBOX = "ReadWritePaths|ReadOnlyPaths|InaccessiblePaths|ReadWriteDirectories|BindPaths|BindReadOnlyPaths"


def prevented(attempt: Attempt) -> Reading[Cause | None]:
    unit = attempt.unit
    exited = attempt.said(_EXITED, by_systemd=True)
    step = _STEPS.get(int(re.findall(_EXITED, exited.text)[0]) if exited else unit.number("ExecMainStatus"))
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
    # A package's unit is whole without drop-ins. In a local one, no earlier value could mean running as root.
    if files[0].path.startswith("/etc/") and not setting(files[: files.index(place.file)], name):
        return cause
    return withdrawn(replace(cause, summary=f"{cause.summary}; the drop-in {place.path} sets it"), place)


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
    if unit["DynamicUser"] == "yes":
        return None  # systemd makes them at each start
    # useradd makes the group of the user's name too, so a name counts once.
    missing: dict[str, str] = {}
    groups = [("SupplementaryGroups", group) for group in value_of(files, "SupplementaryGroups").split()]
    for name, value in (("User", unit["User"]), ("Group", unit["Group"]), *groups):
        if re.fullmatch(r"[A-Za-z_][\w.-]*", value) and not (yield from _is_known(name, value)):
            missing.setdefault(value, name)
    causes = yield from together(_no_account(unit, files, name, value) for value, name in missing.items())
    return causes[0].along_with(*causes[1:]) if causes else None


def _is_known(name: str, value: str) -> Reading[bool]:
    return bool((yield from read(command("getent", "passwd" if name == "User" else "group", value))).stdout)


def _no_account(unit: Unit, files: Sequence[Text], name: str, value: str) -> Reading[Cause]:
    kind, place = "user" if name == "User" else "group", setting(files, name, value)
    advice = f"Create the {kind} {value}, or correct {name}=. Do not run it as root instead."
    cause = Cause(f"it runs as the {kind} {value}, which does not exist", unit.quote(name), advice)
    if place:
        cause = replace(cause, evidence=place.evidence, detail=f"That is set in {place.path}.")
    if (cause := _or_withdrawn(cause, files, name, value)).fix:
        return cause
    owners = yield from _owners_of_its_folders(unit, name)
    if "UNKNOWN" in owners:
        return (yield from _created(cause, name, value, owners["UNKNOWN"]))
    right = meant(value, (yield from account_names("passwd" if name == "User" else "group")))
    if place and right and right != "root":
        return cause.mended(f"Correct {value} to {right} in {place.path}", _respelt(files, value, right))
    if owners:
        return replace(cause, advice=f"Its folders belong to {' and '.join(owners)}. {advice}")
    return (yield from _created(cause, name, value))


def _respelt(files: Sequence[Text], wrong: str, right: str) -> EditStep | None:
    """In all the settings that name an account, if they are in one file."""
    places = settings(files, "User|Group|SupplementaryGroups", wrong)
    changes = {place.number: re.sub(rf"(?<=[=\s]){re.escape(wrong)}(?!\S)", right, place.line) for place in places}
    return edits.rewrite(places[0].file, changes) if places[0].path == places[-1].path else None


def _owners_of_its_folders(unit: Unit, name: str) -> Reading[dict[str, str]]:
    """With their ids, and without root. They show who it ran as when it last worked."""
    homes = [unit.folder, *(f"{place}/{unit.stem}" for place in ("/var/lib", "/var/log", "/srv", "/opt"))]
    stats = yield from read(command("stat", "-c", "%u %U" if name == "User" else "%g %G", *filter(is_plain, homes)))
    return {owner: number for number, owner in re.findall(r"^([1-9]\d*) (\S+)$", stats.stdout, re.MULTILINE)}


def _created(cause: Cause, name: str, value: str, orphaned_id: str = "") -> Reading[Cause]:
    number = ["--uid" if name == "User" else "--gid", orphaned_id] if orphaned_id else []
    if name != "User":
        return cause.mended(f"Create the system group {value}", command("groupadd", "--system", *number, value))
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


def _no_folder(unit: Unit, files: Sequence[Text]) -> Reading[Cause | None]:
    """That of its log, or one that its sandbox names."""
    logs = paths_in(f"{value_of(files, 'StandardOutput')} {value_of(files, 'StandardError')}")
    roles = dict.fromkeys(map(posixpath.dirname, logs), "its log folder")
    for place in settings(files, _SANDBOX):
        roles |= {word.partition(":")[0].rstrip("/"): f"its {place.name} folder" for word in place.value.split()}
    for folder in filter(is_plain, roles):
        if (way := (yield from way_to(folder))) and way.missing:
            return (yield from unmade(way, roles[folder], files, (yield from account_of(unit)) or Account()))
    return None


# By the exit status with which systemd, or a shell, says which step failed.
_STEPS = {
    126: _bad_program,
    127: _bad_program,
    200: _bad_folder,
    203: _bad_program,
    209: _no_folder,
    216: _no_accounts,
    217: _no_accounts,
    222: _no_folder,
    226: _no_folder,
}
