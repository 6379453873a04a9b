"""The services that a boot would start."""

import re

from triage.checks.engine import Reading, read, read_batched
from triage.checks.facts.units import NAME, Unit, parse_units
from triage.core.regex import Regex

_DEEPEST = 3
# They stand for a stage of the boot, and what they want has mostly done its work and gone.
_STAGES = Regex(r"(?:multi-user|graphical|default|basic|sysinit|getty|network[\w-]*|[\w-]*-fs(?:-pre)?)\.target")


def wanted_units() -> Reading[dict[str, str]]:
    """Each with the unit that wants it, or with nothing if it is enabled itself."""
    wants = yield from read("systemctl show -p Wants multi-user.target default.target")
    newest = found = dict.fromkeys(_followed(wants.seen.replace("Wants=", " ")), "")
    for _ in range(_DEEPEST):
        shown = yield from read_batched("systemctl show -p Wants,Id,ActiveState", sorted(newest), about="services")
        parents = [unit for output in shown if output.is_whole for unit in parse_units(output)]
        newest = {name: unit.name for unit in parents for name in _wanted_by(unit) if name not in found}
        found = found | newest
    return {name: parent for name, parent in found.items() if name.endswith(".service")}


def _wanted_by(unit: Unit) -> list[str]:
    """postgresql.service only stands for its instances, so they are wanted whatever its own state."""
    names = _followed(unit["Wants"])
    return [name for name in names if unit["ActiveState"] == "active" or name.startswith(f"{unit.stem}@")]


def _followed(names: str) -> list[str]:
    units = (name for name in names.split() if name.endswith((".service", ".target")))
    return [name for name in units if re.fullmatch(NAME, name) and not _STAGES.fullmatch(name)]
