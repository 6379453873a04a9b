"""Faults in how a unit is defined: a mask, a change that systemd has not read, and its syntax."""

import re
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command, read
from triage.checks.facts.unit_files import files_of, setting, value_of
from triage.checks.facts.units import Unit
from triage.checks.repairs.unit_syntax import invalid
from triage.checks.rules.services.attempt import Attempt
from triage.checks.rules.services.states import REJECTED

_TEMPLATED = re.compile(r"[%$\\\"']")


def masked(attempt: Attempt) -> Reading[Cause | None]:
    unit = attempt.unit
    if unit["LoadState"] != "masked":
        return None
    advice = f"If it is off on purpose, disable {unit.name} or accept this finding."
    cause = Cause("nothing can start it until it is unmasked", unit.quote("LoadState"), advice)
    template = re.sub(r"@.*\.", "@.", unit.name)
    packaged = (f"{prefix}/lib/systemd/system/{template}" for prefix in ("", "/usr", "/usr/local"))
    if unit["FragmentPath"].startswith("/etc/") and not (yield from read(command("ls", "-d", *packaged))).seen:
        return replace(cause, advice=f"The mask has replaced its only unit file. Put {unit['FragmentPath']} back.")
    return unmasking(cause, unit)


def unmasking(cause: Cause, unit: Unit) -> Cause:
    options = ["--runtime"] if unit["UnitFileState"] == "masked-runtime" else []
    return cause.mended(f"Unmask {unit.name}", command("systemctl", "unmask", *options, unit.name))


def outdated(attempt: Attempt) -> Reading[Cause | None]:
    """systemd still tries what the files said before somebody corrected them."""
    unit = attempt.unit
    files = (yield from files_of(unit)) if unit["NeedDaemonReload"] == "yes" else []
    if not files or not all(file.output.ok for file in files):
        return None
    loaded = {name: unit[name].lstrip("!") for name in ("User", "Group", "WorkingDirectory")}
    loaded["EnvironmentFile"] = unit["EnvironmentFiles"].rpartition("\n")[2].partition(" (")[0]
    loaded["ExecStart"] = "".join(unit.command_lines[-1:]) if unit["ExecStart"] else ""
    for name, value in loaded.items():
        written = " ".join(value_of(files, name).split()).lstrip("-+!@")
        if written != value and not _TEMPLATED.search(written):
            file, number = setting(files, name) or (files[0], 0)
            summary = f"{file.path} was changed without a daemon-reload, so systemd still uses {name}={value}"
            cause = Cause(summary, unit.quote("NeedDaemonReload") + file.quote(number))
            return cause.mended(f"Have systemd read the changed definition of {unit.name}")
    return None


def rejected(attempt: Attempt) -> Reading[Cause | None]:
    return (yield from invalid(attempt.unit)) if attempt.unit["LoadState"] in REJECTED else None
