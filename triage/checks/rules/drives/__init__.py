"""Drives, arrays, pools and volumes."""

from triage.checks.engine.check import Check, Format
from triage.checks.rules.drives import raid, raid_cards, smart, volumes, zfs

CHECKS: tuple[Check, ...] = (smart.CHECK, raid.CHECK, raid_cards.CHECK, zfs.CHECK, volumes.CHECK)
FORMATS: tuple[Format, ...] = (smart.FORMAT, *raid.FORMATS, raid_cards.FORMAT, zfs.FORMAT, *volumes.FORMATS)
