"""The services that a boot would start."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from triage.checks.engine import Reading, read, read_batched
from triage.checks.facts.units import GLANCE, NAME, Unit, parse_units
from triage.core.regex import Regex

_DEEPEST = 3
# They stand for a stage of the boot, and what they want has mostly done its work and gone.
_STAGES = Regex(r"(?:multi-user|graphical|default|basic|sysinit|getty|network[\w-]*|[\w-]*-fs(?:-pre)?)\.target")


class Wanted(NamedTuple):
    services: dict[str, str]  # each with the unit that wants it, or with nothing if it is enabled itself
    glanced_at: dict[str, Unit]  # the state and kind of every unit that was asked about, by name


def enabled_units() -> Reading[list[str]]:
    wants = yield from read("systemctl show -p Wants multi-user.target default.target")
    return _followed(wants.seen.replace("Wants=", " "))


def wanted_units(enabled: Iterable[str], others: Iterable[str]) -> Reading[Wanted]:
    """Follows what the enabled units want, and glances at the others too.

    systemd works out all of a unit's properties, however few are asked for, so no unit is asked about twice.
    """
    found = dict.fromkeys(enabled, "")
    units: dict[str, Unit] = {}
    unasked = {*found, *others}
    for _ in range(_DEEPEST):
        shown = yield from read_batched(f"systemctl show -p Wants,{GLANCE}", sorted(unasked), about="services")
        units |= {unit.name: unit for output in shown if output.is_whole for unit in parse_units(output)}
        parents = [units[name] for name in sorted(found) if name in units]
        newest = {name: unit.name for unit in parents for name in _wanted_by(unit) if name not in found}
        found |= newest
        unasked = newest.keys() - units.keys()
    return Wanted({name: parent for name, parent in found.items() if name.endswith(".service")}, units)


def _wanted_by(unit: Unit) -> list[str]:
    """postgresql.service only stands for its instances, so they are wanted whatever its own state."""
    names = _followed(unit["Wants"])
    return [name for name in names if unit["ActiveState"] == "active" or name.startswith(f"{unit.stem}@")]


def _followed(names: str) -> list[str]:
    units = (name for name in names.split() if name.endswith((".service", ".target")))
    return [name for name in units if re.fullmatch(NAME, name) and not _STAGES.fullmatch(name)]
